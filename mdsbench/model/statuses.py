"""MDSplus's status codes, in words."""

from functools import cache

_SEVERITY_BITS = 3


def status_in_words(status: int) -> str:
    """MDSplus's own message, as in "%TREE-E-NODATA, No data available for this node"."""
    return _messages().get(status >> _SEVERITY_BITS, f"MDSplus status {status}")


def status_of(message: str) -> int | None:
    """The status whose message this is, or is the start of."""
    from mdsthin.exceptions import EXCEPTION_PREFIX_MAP

    known = EXCEPTION_PREFIX_MAP.get(message.partition(",")[0])
    return int(known.status) if known else None


@cache
def _messages() -> dict[int, str]:
    """A message is the same at any severity."""
    from mdsthin.exceptions import EXCEPTION_MAP

    return {status >> _SEVERITY_BITS: str(error()) for status, error in EXCEPTION_MAP.items()}
