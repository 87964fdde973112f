"""What a caller can do wrong, or ask too much of."""


class MinerError(Exception):
    """The base of every error that the miner raises on purpose."""


class InvalidInput(MinerError, ValueError):
    """An argument or a transaction is not usable. The message names it."""


class TooCoarse(MinerError):
    """The threshold is so low that the compressed history would report noise as patterns."""


class TooManyPatterns(MinerError):
    """The answer would not fit the limit on patterns."""


class TooLarge(TooManyPatterns):
    """The work would not fit `Control.memory_bytes`, however many passes it took."""


class Damaged(MinerError):
    """Stored bytes are not what was written."""


class Cancelled(MinerError):
    """`Control.cancel` was called while the search ran."""
