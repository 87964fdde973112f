import html
import json
from itertools import combinations

import numpy as np
import plotly.graph_objects as go
import pytest

import miner
from miner.figures import draw, placing
from miner.figures.parts import label
from schemas.request import QUERIES
from tests.worker.web import shop

ORDERS = list(shop.orders(4000))
QUESTIONS = {
    "itemsets": lambda pbv: miner.itemsets(pbv, limit=60),
    "single items": lambda pbv: miner.itemsets(pbv, max_length=1),
    "rules": miner.rules,
    "compare": lambda pbv: miner.compare(pbv.window(since="2026-03-16")),
    "support": lambda pbv: miner.support(pbv, [[shop.IMAGE], [shop.TEMPLATE]], step="1d"),
    "sequences": lambda pbv: miner.sequences(pbv, limit=30),
    "funnel": lambda pbv: miner.funnel(pbv, [shop.LINK, "tea", "absent"]),
    "recommend": lambda pbv: miner.recommend(pbv, [shop.IMAGE]),
}


@pytest.fixture(scope="module", params=[None, 2000], ids=["exact", "compressed"])
def pbv(request):
    pbv = miner.PBV(max_columns=request.param)
    pbv.extend(*([order[name] for order in ORDERS] for name in ("items", "timestamp", "sequence")))
    return pbv


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_answer_plots_with_its_names_as_text_and_says_if_it_is_an_estimate(pbv, question):
    results = QUESTIONS[question](pbv)
    figure = results.plot()
    text = json.dumps(figure.to_plotly_json(), default=str)
    assert isinstance(figure, go.Figure) and figure.data
    assert "&lt;" in text or "&#123;" in text
    assert not any(markup in text for markup in ("<img", "<a ", "</script", "%{x}", "$a$"))
    assert ("estimate" in figure.layout.meta["caption"]) != results.exact


def test_a_label_reads_back_letter_for_letter():
    for name in (shop.IMAGE, shop.SCRIPT, shop.TEMPLATE, shop.LINK):
        assert html.unescape(label(name)) == name
    assert label("a\nb\u202e") == r"a\nb\u202e"


@pytest.mark.parametrize("kind", QUERIES)
def test_no_results_make_an_empty_figure(kind):
    assert go.Figure(draw(kind, [], True)).data == ()


def test_a_rule_is_drawn_from_how_usual_its_consequent_is_to_its_confidence():
    rule = {"antecedent": ["a"], "consequent": ["b"], "confidence": 0.8, "lift": 4}
    _, usual, given, _ = draw("rules", [rule], True)["data"]
    assert (usual["x"], given["x"]) == ([0.2], [0.8])


def test_a_ribbon_is_as_wide_as_its_commonest_path_and_not_their_sum():
    rows = [{"elements": [["a"], ["b"]], "count": 9}, {"elements": [["a"], ["b"], ["a"]], "count": 4}]
    (flow,) = draw("sequences", rows, True)["data"]
    assert flow["node"]["label"] == ["a", "b", "a"]
    assert [flow["link"][name] for name in ("source", "target", "value")] == [[0, 1], [1, 2], [9, 4]]


def test_a_graph_keeps_names_apart_and_gives_each_cluster_a_colour():
    weights = np.kron(np.eye(6), np.ones((4, 4))) - np.eye(24)
    weights[0, 4] = weights[4, 0] = 0.1
    points = placing.place(weights, np.full(24, 10))
    assert all(abs(a - b)[0] > 68 or abs(a - b)[1] > 36 for a, b in combinations(points, 2))
    assert placing.groups(weights) == [node // 4 for node in range(24)]
