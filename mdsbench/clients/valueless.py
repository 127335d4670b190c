"""Finds the expressions that give neither a value nor an error. One of them in a getMany crashes
mdsip, and for a node that depends on what the shot holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdsbench.clients.checks import is_explained
from mdsbench.clients.reader import value_or_error
from mdsbench.engines.base import EngineSession
from mdsbench.tdi.reads import MOST_CHARACTERS

_MISSING = 0
"""What TDI's kind() gives for no value. Asking for the kind keeps the data off the wire."""


def is_valueless(session: EngineSession, item: str, *arguments: Any) -> bool:
    """Raises on an error that is not the item's own."""
    kind = value_or_error(session, f"kind({item})", *arguments)
    if not isinstance(kind, Exception):
        return kind is None or int(kind) == _MISSING
    if not is_explained(kind):
        session.read("1")  # This fails too if the connection was lost.
    return False


def valueless_among(session: EngineSession, items: Sequence[str]) -> list[bool]:
    """It takes one request, unless an item does not compile."""
    if len(items) < 2:
        return [is_valueless(session, item) for item in items]
    text = "[{}]".format(",".join(f"if_error(kind({item}),1BU)" for item in items))
    kinds = value_or_error(session, text) if len(text) <= MOST_CHARACTERS else None
    if isinstance(kinds, np.ndarray) and kinds.shape == (len(items),):
        return [kind == _MISSING for kind in kinds.tolist()]
    half = len(items) // 2
    return valueless_among(session, items[:half]) + valueless_among(session, items[half:])
