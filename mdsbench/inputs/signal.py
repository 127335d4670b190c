"""One thing to read from each shot. Client processes import this, so it stays small."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Signal:
    tree: str | None  # lower case; None needs no open tree
    expression: str  # TDI, with $SHOT for the current shot
    name: str
