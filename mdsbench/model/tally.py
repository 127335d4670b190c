"""What some clients counted in a round. Tallies merge, and never hold single reads."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace

from mdsbench.model.counters import Traffic
from mdsbench.model.latency import Histogram, Timeline

# Kinds of error that code acts on.
WRONG = "wrong value"
CHANGED = "changed value"
TIMEOUT = "timeout"
CRASH = "crash"
REFUSED = "refused"
DISCONNECTED = "disconnected"
NO_DESCRIPTORS = "out of descriptors"
NO_ROOM = "no room to write"

# Reasons for a gap that code acts on.
EMPTY = "empty"
NO_SUCH_NODE = "no such node"
PTDATA_FAILED = "ptdata2 failed"
ORDINARY_GAPS = (EMPTY, NO_SUCH_NODE, PTDATA_FAILED)
"""These mean that a shot lacks the data. Any other reason is an error."""


_MOST_SHOTS_LISTED, _MOST_SHOTS_OF_A_WAY = 1000, 20


@dataclass
class ShotCount:
    """An exact count, and the lowest shots that it counts."""

    count: int = 0
    listed: list[int] = field(default_factory=list)

    def add(self, shot: int) -> None:
        self.count += 1
        if len(self.listed) < _MOST_SHOTS_LISTED:
            self.listed.append(shot)

    def merge(self, other: "ShotCount") -> None:
        self.count += other.count
        self.listed = sorted(self.listed + other.listed)[:_MOST_SHOTS_LISTED]


@dataclass
class WayUsed:
    """How many reads of a signal took one way, and the lowest of their shots."""

    count: int = 0
    shots: list[int] = field(default_factory=list)
    tdi: str = ""
    """The time context or the subscript, as it was in the first of those shots."""

    def merge(self, other: "WayUsed") -> None:
        if not self.shots or other.shots < self.shots:
            self.tdi = other.tdi
        self.count += other.count
        self.shots = sorted(self.shots + other.shots)[:_MOST_SHOTS_OF_A_WAY]


@dataclass
class SignalTotal:
    """What became of one of a site's signals."""

    reads: int = 0
    seconds: float = 0
    data_bytes: int = 0
    round_trips: int = 0
    fingerprint: int = 0
    """The sum of a hash of each shot with its value, so the order of reading makes no odds."""
    gaps: dict[str, ShotCount] = field(default_factory=dict)
    """The shots with no value, by the reason."""
    resized: int = 0
    resizing: str = ""
    """How many answers of a replay had another size than was recorded, and one example."""
    other_bytes: int = 0
    """By how much a replay's answers differed from the recorded ones, with those that failed."""
    ways: dict[str, WayUsed] = field(default_factory=dict)
    """If a part of it was asked for: each way that it took, or reason why it took none."""
    ranged: int = 0
    resampled: int = 0
    """The reads in which the time range, and the step, were seen in effect."""

    def add_read(self, size: int, value_hash: int) -> None:
        self.reads += 1
        self.data_bytes += size
        self.fingerprint += value_hash

    def add_gap(self, reason: str, shot: int) -> None:
        self.gaps.setdefault(reason, ShotCount()).add(shot)

    def add_resized(self, example: str, count: int = 1) -> None:
        self.resized += count
        self.resizing = self.resizing or example

    def merge(self, other: "SignalTotal") -> None:
        self.add_resized(other.resizing, other.resized)
        self.other_bytes += other.other_bytes
        self.reads += other.reads
        self.seconds += other.seconds
        self.data_bytes += other.data_bytes
        self.round_trips += other.round_trips
        self.fingerprint += other.fingerprint
        self.ranged += other.ranged
        self.resampled += other.resampled
        for name, used in other.ways.items():
            self.ways.setdefault(name, WayUsed()).merge(used)
        for reason, shots in other.gaps.items():
            self.gaps.setdefault(reason, ShotCount()).merge(shots)


@dataclass
class Ledger:
    """What became of each of a site's signals and shots in a round."""

    signals: dict[int, SignalTotal] = field(default_factory=dict)
    """Each signal's entry, by its position among the plan's signals."""
    missing_shots: dict[str, ShotCount] = field(default_factory=dict)
    """The shots that would not open, by tree."""

    def add_missing_shot(self, tree: str, shot: int) -> None:
        self.missing_shots.setdefault(tree, ShotCount()).add(shot)

    def merge(self, other: "Ledger") -> None:
        for signal, entry in other.signals.items():
            self.signals.setdefault(signal, SignalTotal()).merge(entry)
        for tree, shots in other.missing_shots.items():
            self.missing_shots.setdefault(tree, ShotCount()).merge(shots)


@dataclass
class StepTotal:
    count: int = 0
    seconds: float = 0
    round_trips: int = 0


@dataclass
class UserTotal:
    """What became of a captured user. Their copies' waits add up, and the worst delay counts."""

    waiting_s: float = 0
    captured_s: float = 0
    behind_s: float = 0
    """How late their last request ended."""
    held_s: float = 0
    """How long our own safeguards held that client up."""

    @property
    def is_held_back(self) -> bool:
        return self.held_s > self.behind_s / 2

    def merge(self, other: "UserTotal") -> None:
        self.waiting_s += other.waiting_s
        self.captured_s += other.captured_s
        self.behind_s, self.held_s = max((each.behind_s, each.held_s) for each in (self, other))


@dataclass
class Errors:
    count: int
    example: str


@dataclass
class Tally:
    """In the tally of writers, each count of reads is one of writes."""

    window_reads: float = 0
    """Good reads inside the window. One that crosses an edge counts in proportion."""
    window_bytes: float = 0
    latency: Histogram = field(default_factory=Histogram)
    overdue_reads: int = 0
    """Reads that `--rate` made due inside the window, but that a stall kept from starting there.
    Each is in `latency`, with the time that it had waited when the window's last read ended."""
    late: int = 0
    """The writes in `latency` that missed their deadline."""
    timeline: Timeline = field(default_factory=Timeline)

    all_reads: int = 0
    """Good reads, with those that held the load around it. The costs below are of all these."""
    all_bytes: int = 0
    batches: int = 0
    """The getMany requests that those came in."""
    user_s: float = 0
    system_s: float = 0
    page_faults: int = 0
    disk_bytes: int = 0
    busiest_process: float = field(default=0, metadata={"merge": max})
    """The most CPUs' worth of time that one client process used."""
    traffic: Traffic | None = None
    round_trips: int = 0
    """The round trips of `all_reads`, with their logins and opens. It is 0 where not counted."""
    connections: int = 0
    """All that the clients opened in the round, also before the start. 0 where not counted."""
    reads_by_client: list[float] = field(default_factory=list)
    """Each client's part of `window_reads`, as it would be had it read until the round's end."""
    slowdowns: list[float] = field(default_factory=list)
    """Each is the time of a shot's reads late in a pass, over that of like reads early in it."""

    steps: dict[str, StepTotal] = field(default_factory=dict)
    """The steps are connect, open, warm-up, and missing, which asks for what is not there. A pass
    also has read and close, so that its steps add up to its clients' time."""
    ledger: Ledger = field(default_factory=Ledger)
    users: dict[str, UserTotal] = field(default_factory=dict)
    start_delay_s: float = field(default=0, metadata={"merge": max})
    """How long after the common start the latest client began."""
    held_s: float = 0
    """Time spent waiting for a turn to connect."""
    safeguard_s: float = 0
    safeguard_round_trips: int = 0
    """Our own requests on each new connection of clients that reconnect. They are in no step."""
    unloaded_s: float = 0
    """Time in which no client of the host was at work, for our own reasons. It is in no rate."""
    paced_s: float = 0
    """Time spent waiting for a read to fall due."""
    paused_s: float = 0
    """Time spent in a recorded program's own pauses."""
    wall_s: float = field(default=0, metadata={"merge": max})
    """The longest that a client took, from the common start or, over shots, from connecting."""
    errors: dict[str, Errors] = field(default_factory=dict)
    failure: str | None = None

    @property
    def working_s(self) -> float:
        """The time that the clients of a pass spent in its steps, and waiting as was asked."""
        return self.paced_s + self.paused_s + self.steps_s

    @property
    def steps_s(self) -> float:
        return sum(step.seconds for step in self.steps.values())

    def take(self) -> "Tally":
        """Hand over what has been counted, and start again from nothing."""
        taken = replace(self)
        vars(self).update(vars(Tally()))
        return taken

    def add_step(self, name: str, seconds: float, count: int = 1, round_trips: int = 0) -> None:
        step = self.steps.setdefault(name, StepTotal())
        step.count += count
        step.seconds += seconds
        step.round_trips += round_trips

    def add_error(self, kind: str, example: str, count: int = 1) -> None:
        self.errors.setdefault(kind, Errors(0, example)).count += count


def merged(tallies: Iterable[Tally]) -> Tally:
    tallies = list(tallies)
    total = Tally()
    for each in tallies:
        for name, combine in _NUMBERS.items():
            setattr(total, name, combine(getattr(total, name), getattr(each, name)))
        total.latency.merge(each.latency)
        total.timeline.merge(each.timeline)
        total.ledger.merge(each.ledger)
        total.reads_by_client += each.reads_by_client
        total.slowdowns += each.slowdowns
        total.failure = total.failure or each.failure
        for name, step in each.steps.items():
            total.add_step(name, step.seconds, step.count, step.round_trips)
        for name, user in each.users.items():
            total.users.setdefault(name, UserTotal()).merge(user)
        for kind, errors in each.errors.items():
            total.add_error(kind, errors.example, errors.count)
    # A sum that lacks some client's sockets would be a wrong figure, so there is none.
    sockets = [each.traffic for each in tallies if each.all_reads]
    if sockets and None not in sockets:
        total.traffic = sum(filter(None, sockets), Traffic())
    return total


_NUMBERS = {
    each.name: each.metadata.get("merge", operator.add)
    for each in fields(Tally)
    if isinstance(each.default, int | float)
}
"""How each plain number of two tallies is combined: by adding, unless its field says otherwise."""
