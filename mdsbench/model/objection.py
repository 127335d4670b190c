"""Why a case fails its test. Every pytest run loads this, so it imports nothing heavy."""

from typing import NamedTuple


class Objection(NamedTuple):
    verdict: str
    """A few words, for the gate's table and its last line."""
    text: str
    """The test's message, with the evidence and the remedy."""
