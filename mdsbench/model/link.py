"""A network link as users write it: `1gbit`, `100mbit@20ms`, or `none` for no limit on rate."""

import re
from dataclasses import dataclass

from mdsbench.errors import MdsbenchError

UNSHAPED = "none"
PAYLOAD_SHARE = 1448 / 1514
"""Of a full Ethernet frame, what TCP can fill with data."""
USUAL_SHARE_OF_A_BUFFER = 0.65
"""Of TCP's buffer, what can be in flight, as the `buffers` plan measures it."""
_RATE_UNITS = {"gbit": 1e9, "mbit": 1e6}
_SYNTAX = re.compile(
    r"(?:none|(?P<rate>\d+(?:\.\d+)?) ?(?P<unit>[gm]bit)(?:/s)?)(?: ?@ ?(?P<ms>\d+(?:\.\d+)?) ?ms)?"
)


@dataclass(frozen=True)
class Link:
    bits_per_s: float | None
    round_trip_s: float = 0

    @classmethod
    def parse(cls, text: str) -> "Link":
        match = _SYNTAX.fullmatch(text.lower())
        if not match:
            raise MdsbenchError(f"{text!r} is not a link. Write it as 1gbit, 100mbit@20ms or none")
        rate = float(match["rate"]) * _RATE_UNITS[match["unit"]] if match["rate"] else None
        if rate is not None and not 1e6 <= rate <= 1e12:
            raise MdsbenchError(f"{text!r} is out of range. Give a rate from 1mbit to 1000gbit")
        round_trip_s = float(match["ms"] or 0) / 1000
        if round_trip_s > 1:
            raise MdsbenchError(f"{text!r} is out of range. Give a round trip of at most 1000ms")
        return cls(rate, round_trip_s)

    def __str__(self) -> str:
        delay = f"@{self.round_trip_s * 1000:g}ms" if self.round_trip_s else ""
        if self.bits_per_s is None:
            return UNSHAPED + delay
        unit = "gbit" if self.bits_per_s >= 1e9 else "mbit"
        return f"{self.bits_per_s / _RATE_UNITS[unit]:g}{unit}{delay}"
