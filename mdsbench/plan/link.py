"""A network link as users write it: `1gbit`, or `none` for one that is not shaped."""

import re
from dataclasses import dataclass

from mdsbench.errors import MdsbenchError

UNSHAPED = "none"
_RATE_UNITS = {"gbit": 1e9, "mbit": 1e6}
_SYNTAX = re.compile(r"(?:none|(?P<rate>\d+(?:\.\d+)?) ?(?P<unit>[gm]bit)(?:/s)?)")


@dataclass(frozen=True)
class Link:
    bits_per_s: float | None

    @classmethod
    def parse(cls, text: str) -> "Link":
        match = _SYNTAX.fullmatch(text.lower())
        if not match:
            raise MdsbenchError(f"{text!r} is not a link. Write it as 1gbit, 100mbit or none")
        rate = float(match["rate"]) * _RATE_UNITS[match["unit"]] if match["rate"] else None
        if rate is not None and not 1e6 <= rate <= 25e9:
            raise MdsbenchError(f"{text!r} is out of range. Give a rate from 1mbit to 25gbit")
        return cls(rate)

    def __str__(self) -> str:
        if self.bits_per_s is None:
            return UNSHAPED
        unit = "gbit" if self.bits_per_s >= 1e9 else "mbit"
        return f"{self.bits_per_s / _RATE_UNITS[unit]:g}{unit}"
