from statistics import mean

import pytest

import miner
from tests.benchmarks import quest
from tests.benchmarks.sequence_accuracy import measure

SMALL = quest.Shape(1500, 6, 3, 4, 2, items=200, planted_sequences=50, planted_itemsets=200)


def test_the_seed_alone_decides_the_data():
    assert quest.baskets(300, planted=50) == quest.baskets(300, planted=50)
    assert quest.baskets(300, planted=50) != quest.baskets(300, planted=50, seed=1)
    assert quest.sequences(SMALL) == quest.sequences(SMALL) != quest.sequences(SMALL, seed=1)


def test_baskets_have_the_asked_shape_and_hold_long_itemsets():
    baskets = quest.baskets(110_000)
    assert len(baskets) == 110_000
    assert mean(map(len, baskets)) == pytest.approx(10, rel=0.05)
    assert all(basket == sorted(set(basket)) and 1 <= basket[0] <= basket[-1] <= 1000 for basket in baskets)
    pbv = miner.PBV()
    pbv.extend(baskets[:20_000])
    assert miner.itemsets(pbv.window(), min_support=0.002, min_length=5)


@pytest.mark.parametrize("name", quest.SMBR_PAPER)
def test_the_papers_shapes_have_their_sizes_and_patterns_at_their_supports(name):
    shape, supports = quest.SMBR_PAPER[name]
    sequences = quest.sequences(shape._replace(customers=1000))
    elements = [element for sequence in sequences for element in sequence]
    assert len(sequences) == 1000 and all(sequences) and all(elements)
    assert mean(map(len, sequences)) == pytest.approx(shape.elements, rel=0.05)
    assert mean(map(len, elements)) == pytest.approx(shape.element_size, rel=0.1)
    pbv = miner.PBV()
    pbv.extend(elements, sequences=[n for n, sequence in enumerate(sequences) for _ in sequence])
    assert miner.sequences(pbv.window(), min_support=max(supports), min_length=2)


def test_estimates_of_planted_sequences_are_unbiased_and_within_their_bounds():
    report = measure(quest.sequences(SMALL), share=0.2, top=100, relabellings=12)
    assert min(report.weights) > 1 and len(report.by_length) > 1
    assert report.overall.coverage >= 0.92
    assert all(abs(row.bias) < 3 * row.standard_error for row in report.by_length.values())
