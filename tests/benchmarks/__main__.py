"""Runs the peers and pbv-worker in turn, checks that their answers agree, and prints the ratios."""

import argparse
from pathlib import Path

from tests.benchmarks import (
    accuracy,
    chart,
    density,
    events,
    explorer,
    export,
    interfaces,
    itemsets,
    operations,
    questions,
    sequences,
    streaming,
    waits,
)
from worker.warm_up import warm_up

SECTIONS = {
    section.__name__: section
    for section in (
        *(itemsets.closed, sequences.sequences, itemsets.kinds, itemsets.frames, itemsets.pairs),
        *(streaming.ingest, streaming.latency, interfaces.interfaces),
        *(waits.scaling, waits.library, waits.commands, export.export, explorer.explorer),
        *(operations.operations, operations.memory),
        *(events.events, events.event_ingest),
        *(
            questions.estimates,
            questions.recommendations,
            questions.recommendation_latency,
            questions.first_answers,
        ),
        streaming.second_worker,
        *(accuracy.vifci_paper, accuracy.bounds, accuracy.balancing, accuracy.error),
        *(density.density, density.density_on_kafka),
        *(sequences.smbr_paper, sequences.sequence_shapes),
    )
}
HEADINGS = {
    "closed": "Closed itemsets: from lists to objects, times the speed of PyFIM (the line)",
    "sequences": "Sequences: mining only, times the speed of effspm's HTMiner (the line)",
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", help=f"all by default, or some of: {', '.join(SECTIONS)}")
parser.add_argument("--data", type=Path, help="the folder of public data sets; without it, data is generated")
parser.add_argument("--chart", type=Path, help="write the ratios of closed and sequences to this SVG file")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - SECTIONS.keys():
    parser.error(f"there is no section {min(unknown)}")

warm_up(print)
ratios = {name: SECTIONS[name](arguments.data) for name in arguments.sections or SECTIONS}
if arguments.chart:
    arguments.chart.write_text(
        chart.draw({HEADINGS[name]: ratios[name] for name in HEADINGS if name in ratios})
    )
