"""Pattern mining on a bounded, time-tilted summary of a stream.

>>> import miner
>>> pbv = miner.PBV()
>>> pbv.extend([["milk", "bread"], ["milk"]])
>>> [(p.items, p.count) for p in miner.itemsets(pbv.window(), min_count=1)]
[(('milk',), 2), (('bread', 'milk'), 1)]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from miner.errors import Cancelled, InvalidInput, MinerError, TooCoarse, TooLarge, TooManyPatterns

if TYPE_CHECKING:
    from miner.questions.compare import Change, compare
    from miner.questions.funnel import Step, funnel
    from miner.questions.itemsets import Itemset, itemsets
    from miner.questions.recommend import Recommendation, recommend
    from miner.questions.results import Results
    from miner.questions.rules import AssociationRule, rules
    from miner.questions.sequences import SequentialPattern, sequences
    from miner.questions.support import Point, Support, support
    from miner.search.control import Control
    from miner.store.pbv import PBV
    from miner.store.window import Window

# These load on first use: importing numba takes longer than a client's whole request.
_MODULES = {
    "questions.compare": ("Change", "compare"),
    "questions.funnel": ("Step", "funnel"),
    "questions.itemsets": ("Itemset", "itemsets"),
    "questions.recommend": ("Recommendation", "recommend"),
    "questions.results": ("Results",),
    "questions.rules": ("AssociationRule", "rules"),
    "questions.sequences": ("SequentialPattern", "sequences"),
    "questions.support": ("Point", "Support", "support"),
    "search.control": ("Control",),
    "store.pbv": ("PBV",),
    "store.window": ("Window",),
}

__all__ = [
    "PBV",
    "AssociationRule",
    "Cancelled",
    "Change",
    "Control",
    "InvalidInput",
    "Itemset",
    "MinerError",
    "Point",
    "Recommendation",
    "Results",
    "SequentialPattern",
    "Step",
    "Support",
    "TooCoarse",
    "TooLarge",
    "TooManyPatterns",
    "Window",
    "compare",
    "funnel",
    "itemsets",
    "recommend",
    "rules",
    "sequences",
    "support",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"miner.{module}"), name))
    raise AttributeError(f"module 'miner' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
