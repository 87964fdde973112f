import gc
import json
import subprocess
import sys
from itertools import product

from numba.core.dispatcher import Dispatcher

import miner
from tests.asking import reply_from
from tests.worker.kafka.expected import transactions
from worker.checkpoints.format import Origin, decode, encode
from worker.records.decoder import Decoder
from worker.records.fields import Fields
from worker.warm_up import warm_up

KINDS = ("closed", "frequent", "maximal")
SEARCHES = [
    *({"type": type, "kind": kind} for type, kind in product(("itemsets", "sequences"), KINDS)),
    {"type": "sequences", "kind": "closed", "max_gap": 3000, "include": ["p1"], "exclude": ["p2"]},
    {"type": "rules", "consequent": ["p0"], "min_lift": 1},
    {"type": "compare", "baseline": {}},
]


def test_no_request_or_batch_needs_a_kernel_that_the_warm_up_left_out():
    """In a process of its own, since other tests have loaded kernels in this one."""
    done = subprocess.run([sys.executable, "-m", __name__], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def signatures():
    compiled = (one for one in gc.get_objects() if isinstance(one, Dispatcher))
    kernels = [one for one in compiled if one.targetoptions.get("nogil") and "numba" not in one.__module__]
    return {(kernel.__module__, kernel.__name__, len(kernel.signatures)) for kernel in kernels}


def use_everything(rule):
    pbv, origin = miner.PBV(100_000, rule=rule), Origin("", rule)
    values = [json.dumps(one).encode() for one in [*transactions(5000), ["é"], "bad"]]
    pbv.extend_columns(Decoder(Fields()).decode(values).columns)
    pbv.lose(6000)
    snapshot = {0: tuple(decode(*encode(block, origin), origin) for block in pbv.blocks)}
    threshold = {"min_support": 0.99 if rule == "or" else 0.3, "accuracy": "rough", "max_length": 3}
    for interval in ({}, {"last_transactions": 50}, {"to": 0}):
        for fields in [*(search | threshold for search in SEARCHES), {"type": "support", "itemsets": [[1]]}]:
            reply_from(snapshot, fields | {"interval": interval})


if __name__ == "__main__":
    warm_up(print)
    before = signatures()
    assert not (unused := [kernel for kernel in before if not kernel[-1]]), unused
    use_everything("balanced")
    use_everything("random")
    use_everything("or")
    assert signatures() == before, signatures() - before
