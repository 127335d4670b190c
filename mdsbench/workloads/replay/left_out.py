"""What a replay leaves out of the program's work, and whether the rest is still that work."""

from collections.abc import Iterable
from dataclasses import dataclass

from mdsbench.model.recording import Request
from mdsbench.model.replay import MOST_DIFFERENT, Skipped, how_to_allow

_MOST_REASONS, _MOST_REASONS_NAMED, _LONGEST_TEXT = 50, 3, 200
_MOST_OF_THE_WAIT = 0.5
"""A few skipped requests may be what the program waited for. Times vary more than counts do."""


@dataclass(frozen=True)
class Amount:
    round_trips: float = 0
    received_bytes: float = 0
    seconds: float = 0

    @classmethod
    def of(cls, requests: Iterable[Request], share: float = 1) -> "Amount":
        """A request that got no answer counts as one round trip."""
        requests = list(requests)
        return cls(
            share * sum(max(each.round_trips, each.status is None) for each in requests),
            share * sum(each.received_bytes for each in requests),
            share * sum(each.waiting_s for each in requests if each.status is not None),
        )

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            self.round_trips + other.round_trips,
            self.received_bytes + other.received_bytes,
            self.seconds + other.seconds,
        )

    def __sub__(self, other: "Amount") -> "Amount":
        return self + Amount(-other.round_trips, -other.received_bytes, -other.seconds)


class LeftOut:
    def __init__(self) -> None:
        self._amount, self._aside = Amount(), Amount()
        self._skipped: dict[str, Skipped] = {}
        self._unknown: dict[str, None] = {}

    def add(self, example: str, reason: str, amount: Amount, unknown: Iterable[str] = ()) -> None:
        """`unknown` are the functions that the user could vouch for."""
        self._amount += amount
        self._unknown |= dict.fromkeys(unknown)
        reason = reason[:_LONGEST_TEXT]
        if reason not in self._skipped and len(self._skipped) >= _MOST_REASONS:
            reason = "is skipped for yet another reason"
        self._skipped.setdefault(reason, Skipped(reason, 0, example[:_LONGEST_TEXT])).count += 1

    def set_aside(self, amount: Amount) -> None:
        """Of what was added, this is no part of the reading. So only its time counts against it."""
        self._aside += Amount(amount.round_trips, amount.received_bytes)

    @property
    def skipped(self) -> list[Skipped]:
        return sorted(self._skipped.values(), key=lambda each: -each.count)

    @property
    def unknown_functions(self) -> list[str]:
        return list(self._unknown)[:_MOST_REASONS]

    def why_other_work(self, whole: Amount) -> str | None:
        """Says how much of `whole` is left out and why, if it is too much for a rate."""
        part, whole = self._amount - self._aside, whole - self._aside
        shares = [
            (part.round_trips / (whole.round_trips or 1), MOST_DIFFERENT, "round trips"),
            (part.received_bytes / (whole.received_bytes or 1), MOST_DIFFERENT, "bytes"),
            (part.seconds / (whole.seconds or 1), _MOST_OF_THE_WAIT, "waiting"),
        ]
        if not (over := [(share, what) for share, most, what in shares if share > most]):
            return None
        share, what = max(over)
        causes = [
            f"{each.example} {each.reason}" + (f" ({each.count:,} such)" if each.count > 1 else "")
            for each in self.skipped[:_MOST_REASONS_NAMED]
        ]
        told = f"it would leave out {share:.0%} of the program's {what}: {'; '.join(causes)}"
        return ". ".join(filter(None, [told, how_to_allow(self.unknown_functions)]))
