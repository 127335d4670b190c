"""What was seen of a server's users, in a form that does not grow however long it is watched."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from itertools import chain, pairwise

WATCH_FORMAT = 1
UNKNOWN, SHARED, OTHERS = "?", "(all users)", "(others)"
"""These stand for a user who could not be told, for `mdsip -m` itself, and for the least ones."""
IDLE_S = 60
MOST_CLIENTS, _MOST_SPANS, _MOST_TREES, _MOST_PEERS = 1000, 120, 20, 20


@dataclass(frozen=True)
class Spin:
    """A process that used a CPU for so long with no traffic."""

    pid: int
    seconds: float
    cpu_s: float
    has_left: bool = False
    waiting: list[str] = field(default_factory=list)
    """If it serves many: those whose requests it has not answered."""


@dataclass(frozen=True)
class Activity:
    """What one user of one host did since the last look, and what they held at this one."""

    user: str
    host: str
    logins: int = 0
    disconnects: int = 0
    busiest_minute: int = 0
    busiest_at: float = 0
    bytes: int = 0
    held_bytes: int = 0
    """These will come again in a later look, which may know better whose they are."""
    cpu_s: float | None = None
    memory: int | None = None
    idle_s: list[float] = field(default_factory=list)
    """One for each open connection."""
    spins: list[Spin] = field(default_factory=list)
    trees: list[str] = field(default_factory=list)
    peers: list[str] = field(default_factory=list)
    """The addresses of its sockets, if the log gave no host."""


_NOTHING = Activity("", "")


@dataclass(frozen=True)
class Port:
    number: int
    peak: int
    cap: int | None
    cap_setting: str


@dataclass(frozen=True)
class Server:
    host: str
    ports: list[Port]
    logs: list[str]
    forbidden_logs: list[str]
    is_root: bool
    hides_files: bool
    counts_every_end: bool
    nameless: int = 0
    """The open connections that no log names."""
    elsewhere: int = 0
    """The logins that are still served, but on no port that is watched."""


@dataclass(frozen=True)
class Look:
    at: float
    zone_s: int
    seconds: float
    clients: list[Activity]
    server: Server | None = None
    """A look at the past, through the log alone, has none."""


@dataclass(frozen=True)
class Span:
    """One client in one step of time. Its memory and connections are the least that it held."""

    bytes: int = 0
    logins: int = 0
    cpu_s: float = 0
    memory: int = 0
    connections: int = 0

    def __add__(self, other: "Span") -> "Span":
        return Span(
            self.bytes + other.bytes,
            self.logins + other.logins,
            self.cpu_s + other.cpu_s,
            min(self.memory, other.memory),
            min(self.connections, other.connections),
        )


@dataclass
class Client:
    user: str
    host: str
    last: Activity
    """What it held at the last look."""
    disconnects: int = 0
    busiest_minute: int = 0
    busiest_at: float = 0
    most_idle: int = 0
    has_a_process: bool = False
    longest_spin: Spin | None = None
    trees: list[str] = field(default_factory=list)
    """The last that it was seen to have open."""
    peers: list[str] = field(default_factory=list)
    spans: dict[int, Span] = field(default_factory=dict)

    @property
    def hosts(self) -> str:
        return ",".join(self.peers) or self.host

    @property
    def name(self) -> str:
        special = {SHARED: f"{SHARED} {self.host}", OTHERS: OTHERS}
        return special.get(self.user, f"{self.user}@{self.hosts}")

    @property
    def connections(self) -> int:
        return len(self.last.idle_s)

    @property
    def bytes(self) -> int:
        return sum(each.bytes for each in self.spans.values()) + self.last.held_bytes

    @property
    def logins(self) -> int:
        return sum(each.logins for each in self.spans.values())

    @property
    def cpu_s(self) -> float | None:
        return sum(each.cpu_s for each in self.spans.values()) if self.has_a_process else None

    def add(self, seen: Activity, shares: dict[int, tuple[float, float]]) -> None:
        """`shares` says which part of the look, from 0 to 1, falls into each step."""
        self.last, self.trees = seen, (seen.trees or self.trees)[:_MOST_TREES]
        self.peers = sorted({*self.peers, *seen.peers})[:_MOST_PEERS]
        self.disconnects += seen.disconnects
        if seen.busiest_minute > self.busiest_minute:
            self.busiest_minute, self.busiest_at = seen.busiest_minute, seen.busiest_at
        self.has_a_process |= seen.cpu_s is not None
        spins = filter(None, [self.longest_spin, *seen.spins])
        self.longest_spin = max(spins, key=lambda each: each.seconds, default=None)
        self.most_idle = max(self.most_idle, sum(each >= IDLE_S for each in seen.idle_s))
        for step, (start, end) in shares.items():
            moved, logins = (round(n * end) - round(n * start) for n in (seen.bytes, seen.logins))
            cpu_s = (seen.cpu_s or 0) * (end - start)
            self.add_span(step, Span(moved, logins, cpu_s, seen.memory or 0, len(seen.idle_s)))

    def add_span(self, step: int, span: Span) -> None:
        self.spans[step] = self.spans[step] + span if step in self.spans else span


@dataclass
class Watch:
    mdsbench_watch: int
    """The version of this format. It comes first, so that it tells the file's kind."""
    logs: list[str] = field(default_factory=list)
    """The files that were read in place of a live server."""
    server_host: str | None = None
    started: float = 0
    zone_s: int = 0
    seconds: float = 0
    step_s: float = 1
    was_cut_off: bool = False
    server: Server | None = None
    clients: list[Client] = field(default_factory=list)

    def time_at(self, seconds: float) -> datetime:
        """A moment of the watch, on the server's own clock, as its log has it."""
        zone = timezone(timedelta(seconds=self.zone_s))
        return datetime.fromtimestamp(self.started + seconds, zone)

    def add(self, look: Look) -> None:
        if not self.started:
            self.started, self.zone_s = look.at, look.zone_s
        self.seconds = max(self.seconds, look.at + look.seconds - self.started)
        self.server = look.server
        while self.seconds > _MOST_SPANS * self.step_s:
            self._double_the_step()
        shares = self._shares_of(look)
        known = {(each.user, each.host): each for each in self.clients}
        for client in known.values():
            client.last = _NOTHING
        for seen in look.clients:
            who = seen.user, seen.host
            if who not in known:
                known[who] = Client(*who, seen)
            known[who].add(seen, shares)
        self.clients = list(known.values())
        if len(known) > MOST_CLIENTS:
            self._merge_the_least()

    def _shares_of(self, look: Look) -> dict[int, tuple[float, float]]:
        start, length = max(0, look.at - self.started) / self.step_s, look.seconds / self.step_s
        steps = range(int(start), max(int(start) + 1, math.ceil(start + length)))
        edges = [0, *((step - start) / length for step in steps[1:]), 1]
        return dict(zip(steps, pairwise(edges), strict=True))

    def _double_the_step(self) -> None:
        self.step_s *= 2
        for client in self.clients:
            spans, client.spans = client.spans, {}
            for step, span in spans.items():
                client.add_span(step // 2, span)

    def _merge_the_least(self) -> None:
        """Clients choose their own names, so there is no end to how many there may be."""
        others = Client(OTHERS, OTHERS, _NOTHING)
        ranked = sorted(self.clients, key=_weight, reverse=True)
        kept = [each for each in ranked if each.user != OTHERS][: MOST_CLIENTS // 2]
        left = set(map(id, kept))
        least = [each for each in ranked if id(each) not in left]
        for step, span in chain.from_iterable(each.spans.items() for each in least):
            others.add_span(step, span)
        others.disconnects = sum(each.disconnects for each in least)
        others.last = replace(others.last, idle_s=[s for each in least for s in each.last.idle_s])
        self.clients = [*kept, others]


def _weight(client: Client) -> float:
    """Roughly the seconds that the server gave it."""
    return client.bytes / 1e8 + client.logins / 20 + (client.cpu_s or 0) + client.connections
