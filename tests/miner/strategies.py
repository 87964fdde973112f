import random

from hypothesis import strategies as st

import miner

ALPHABET = "abcdefg"
items = st.sampled_from(ALPHABET)
baskets = st.lists(st.lists(items, max_size=6), max_size=40)


def window_of(baskets, **budget):
    pbv = miner.PBV(**budget)
    pbv.extend(baskets)
    return pbv.window()


windows = st.builds(window_of, baskets, max_columns=st.sampled_from([None, None, 4, 16]))


@st.composite
def filters(draw, shortest=1):
    chosen = draw(st.lists(items, max_size=3, unique=True))
    cut = draw(st.integers(0, min(2, len(chosen))))
    low = draw(st.sampled_from([1, 1, 2, 3]))
    high = max(low, cut, shortest, draw(st.sampled_from([99, 99, 1, 2, 3])))
    return {"include": chosen[:cut], "exclude": chosen[cut:], "min_length": low, "max_length": high}


def shop(count, seed=0, products=60, size=6):
    """Baskets of skewed, independent items."""
    draw = random.Random(seed)
    names, weights = [f"p{i}" for i in range(products)], [1 / (i + 2) for i in range(products)]
    return [draw.choices(names, weights, k=draw.randint(0, size)) for _ in range(count)]


def long_names(count, seed=0):
    draw = random.Random(seed)
    return [" ".join(draw.randbytes(4).hex() for _ in range(3)) for _ in range(count)]


def related(seed, count=300, alphabet="abcdef"):
    """Baskets in which some items follow from one or two others."""
    draw = random.Random(seed)
    odds = {item: draw.choice([0.1, 0.3, 0.5]) for item in alphabet}
    causes = [(draw.sample(alphabet, draw.choice([2, 2, 3])), draw.choice([0.6, 0.9, 1])) for _ in range(3)]
    found = [{item for item in alphabet if draw.random() < odds[item]} for _ in range(count)]
    for basket in found:
        for (effect, *cause), strength in causes:
            if basket.issuperset(cause) and draw.random() < strength:
                basket.add(effect)
    return found
