"""The history that an engine answers from."""

from collections.abc import Callable, Iterable

from miner import Control, Window
from miner.host import Block, Catalog
from worker.errors import RequestError

Snapshot = dict[int, tuple[Block, ...]]
Ends = dict[int, int]


class Source:
    """History that is complete, as a file's is. One that follows a topic overrides the methods."""

    grows = False

    def __init__(
        self,
        snapshot: Snapshot,
        has_times: bool = True,
        catalog: Catalog | None = None,
        fields: Iterable[str] = (),
    ) -> None:
        """`fields` are those that were named, whether or not any record has had a value for them."""
        self._snapshot, self.has_times = snapshot, has_times
        self.catalog, self.fields = catalog, tuple(fields)

    def snapshot(self) -> Snapshot:
        return self._snapshot

    def ends(self) -> Ends | None:
        """Asks where the input ends now. None if that cannot be found out at the moment."""
        return {}

    def ask_for_ends(self) -> Callable[[float], Ends | None] | None:
        """Like `ends`, but returns at once, with the function that waits so many seconds for them.

        None if they cannot be asked for in this way.
        """
        return None

    def reached(self) -> Ends:
        """How far any snapshot from now on reaches, at least."""
        return {}

    def wait_for(self, ends: Ends, timeout_s: float) -> bool:
        """Whether the snapshot got there in time."""
        return True

    def lag(self, ends: Ends | None) -> int | None:
        """How many offsets the snapshot is short of these ends, or else of the latest, if those are known."""
        return 0

    def exact_blocks(self, windows: list[Window], control: Control, room_bytes: int) -> list[Block]:
        """The windows' snapshot, with the original input in place of their compressed blocks."""
        raise RequestError("history_unavailable", "There is no input to read again. Use accuracy estimate.")
