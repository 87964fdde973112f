"""pbv demo"""

from typing import Annotated

import typer

EXAMPLE = "  pbv demo --stay"


def demo(
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep the shop streaming, and serve the explorer.")
    ] = False,
) -> None:
    """Stream a generated shop through an embedded broker and a worker, and show real answers."""
    from worker.cli.tour import tour

    tour(stay)
