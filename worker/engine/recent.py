"""Keeps one window for a moment. It remembers its scan, which is most of the work of a recommendation."""

from operator import is_

from miner import Window

_KEPT_S = 2.0
_MOST_ENTRIES = 4_000_000  # the scan is held outside of any request's share of the memory


class RecentWindow:
    """Any thread may call it. In a race, a window is at worst scanned again."""

    def __init__(self) -> None:
        self._window: Window | None = None
        self._unused_since_s: float | None = None

    def same_as(self, window: Window) -> Window:
        """The last one if it has the same records, and otherwise this one."""
        last, self._unused_since_s = self._window, None
        if last and _are_equal(last, window):
            return last
        is_small = sum(block.columns.entries for block in window.blocks) <= _MOST_ENTRIES
        self._window = window if is_small else None
        return window

    def expire(self, now_s: float) -> None:
        if (since_s := self._unused_since_s) is None:
            self._unused_since_s = now_s
        elif now_s - since_s > _KEPT_S:
            self._window = None


def _are_equal(one: Window, other: Window) -> bool:
    """Blocks never change, so the same objects hold the same records."""
    same_blocks = len(one.snapshot) == len(other.snapshot) and all(map(is_, one.snapshot, other.snapshot))
    same_ends = (one.low, one.high) == (other.low, other.high)
    return same_blocks and same_ends and one.catalog is other.catalog
