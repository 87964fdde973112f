"""pbv demo"""

from typing import Annotated

import typer

EXAMPLE = "  pbv demo --stay"


def demo(
    stay: Annotated[bool, typer.Option("--stay", help="Keep it up afterwards, to try commands.")] = False,
) -> None:
    """Stream a generated shop through an embedded broker and a worker, and show real answers."""
    from worker.demo.tour import tour

    tour(stay)
