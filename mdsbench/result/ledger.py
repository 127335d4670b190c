"""What became of each of a site's signals in a round."""

from dataclasses import dataclass, field

_MOST_SHOTS_LISTED = 1000


@dataclass
class Shots:
    """An exact count, and the lowest shots that it counts."""

    count: int = 0
    listed: list[int] = field(default_factory=list)

    def add(self, shot: int) -> None:
        self.count += 1
        if len(self.listed) < _MOST_SHOTS_LISTED:
            self.listed.append(shot)

    def merge(self, other: "Shots") -> None:
        self.count += other.count
        self.listed = sorted(self.listed + other.listed)[:_MOST_SHOTS_LISTED]


@dataclass
class Entry:
    reads: int = 0
    seconds: float = 0
    data_bytes: int = 0
    segments: int = 0
    fingerprint: int = 0
    """The sum of a hash of each shot with its value, so the order of reading makes no odds."""
    gaps: dict[str, Shots] = field(default_factory=dict)
    """By why there was no value."""

    def add_read(self, size: int, value_hash: int) -> None:
        self.reads += 1
        self.data_bytes += size
        self.fingerprint += value_hash

    def add_gap(self, reason: str, shot: int) -> None:
        self.gaps.setdefault(reason, Shots()).add(shot)

    def merge(self, other: "Entry") -> None:
        self.reads += other.reads
        self.seconds += other.seconds
        self.data_bytes += other.data_bytes
        self.segments += other.segments
        self.fingerprint += other.fingerprint
        for reason, shots in other.gaps.items():
            self.gaps.setdefault(reason, Shots()).merge(shots)


@dataclass
class Ledger:
    signals: dict[int, Entry] = field(default_factory=dict)
    """By position among the plan's signals."""
    missing_shots: dict[str, Shots] = field(default_factory=dict)
    """By tree."""

    def add_missing_shot(self, tree: str, shot: int) -> None:
        self.missing_shots.setdefault(tree, Shots()).add(shot)

    def merge(self, other: "Ledger") -> None:
        for signal, entry in other.signals.items():
            self.signals.setdefault(signal, Entry()).merge(entry)
        for tree, shots in other.missing_shots.items():
            self.missing_shots.setdefault(tree, Shots()).merge(shots)
