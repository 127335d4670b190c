"""Something that a reader must know about a case before trusting its figures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Remark:
    short: str
    """For the table's row. It may be empty."""
    detail: str
    untested: str | None = None
    """An axis whose setting never took effect in this case."""
    blocks_verdict: bool = False
    """Something other than the server and network set the rate, so `short` is the verdict."""
