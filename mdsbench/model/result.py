"""A result holds raw measurements and says how they were made. Figures are derived from it."""

from dataclasses import dataclass, field, replace

from mdsbench.model.axes import Case
from mdsbench.model.counters import Facts, Load, Packets, Software, Traffic, Usage
from mdsbench.model.path import SitePath
from mdsbench.model.plan import Plan
from mdsbench.model.roles import Nouns, Role
from mdsbench.model.survey import Node, Survey
from mdsbench.model.tally import Tally, merged

FORMAT = 3
"""Goes up when an older result would be misread. A new field with a default is no such change."""


@dataclass(frozen=True)
class Ceiling:
    """A link as measured without MDSplus, by one TCP connection with ample buffers."""

    round_trip_s: float
    bytes_per_s: float
    window_bytes: int | None = None
    """On a link that was shaped in user space, the most that a case's connection had in flight."""


@dataclass(frozen=True)
class Tuning:
    """What a case's profile came to."""

    sysctls: dict[str, dict[str, str]] = field(default_factory=dict)
    """What was set on each host."""
    not_applied: list[str] = field(default_factory=list)
    """Keys that could not be set."""
    untuned: list[str] = field(default_factory=list)
    """Hosts that were left as they were."""


@dataclass
class HostRound:
    host: str
    clients: int
    window_s: float
    tally: Tally


@dataclass
class ServerRound:
    """What the server did between the clients' start and their stop."""

    cpu_s: float | None
    traffic: Traffic | None
    disk_bytes: int | None = None
    other_connections: int | None = None
    other_bytes: int | None = None
    """What the server's other users held and moved meanwhile, where that can be seen."""
    testbed_cpu_s: float = 0
    """Used by the testbed's other processes: the PTDATA server, a relay and the lab's long wire."""
    packets: Packets | None = None
    """Counted only where the lab was asked to drop some."""


@dataclass(frozen=True)
class UsageSample:
    """Memory and descriptors at one moment of a long round, or at the end of any."""

    after_s: float
    clients: Usage
    server: Usage | None


@dataclass
class Round:
    groups: dict[Role, list[HostRound]] = field(default_factory=dict)
    """What each group's clients counted on each host. A round that never began has no group."""
    server: ServerRound | None = None
    samples: list[UsageSample] = field(default_factory=list)
    load: dict[str, Load] = field(default_factory=dict)
    """The load on each host."""
    sysctls: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each host's values, as they were read back after the round."""
    failure: str | None = None
    started: str = ""
    """When it began, in ISO 8601 with the offset from UTC. mdsbench 0.1.0 left it empty."""
    shots_left: list[int] = field(default_factory=list)
    """The shots that an interrupted pass has still to read."""
    turn: int | None = None
    """Rounds of two cases with the same number took turns. By default it is the round's place."""
    checked_writes: int = 0
    stored_bytes: int = 0
    """How many writes were read back and found right, and the disk space that they took."""

    @property
    def lead(self) -> Role:
        """The group that `hosts`, the rates and the tally are about: any readers, else writers."""
        return Role.WRITERS if self.groups.keys() == {Role.WRITERS} else Role.READERS

    @property
    def hosts(self) -> list[HostRound]:
        return self.groups.get(self.lead, [])

    @property
    def writers(self) -> list[HostRound]:
        return self.groups.get(Role.WRITERS, [])

    @property
    def hosts_of_all_groups(self) -> list[HostRound]:
        return [host for hosts in self.groups.values() for host in hosts]

    def with_hosts(self, hosts: list[HostRound]) -> "Round":
        """A copy in which the leading group has these hosts."""
        return replace(self, groups=self.groups | {self.lead: hosts})

    def of_group(self, role: Role) -> "Round":
        """A copy with no other group."""
        return replace(self, groups={role: self.groups[role]} if role in self.groups else {})

    @property
    def has_warm_up(self) -> bool:
        return any("warm-up" in host.tally.steps for host in self.hosts)

    @property
    def bytes_per_s(self) -> float:
        return sum(host.tally.window_bytes / host.window_s for host in self.hosts)

    @property
    def reads_per_s(self) -> float:
        return sum(host.tally.window_reads / host.window_s for host in self.hosts)

    @property
    def tally(self) -> Tally:
        return merged(host.tally for host in self.hosts)


PTDATA_STAND_IN = (
    "a stand-in for ptdata2(): it fetches uncompressed int16 counts from a separate server and "
    "calibrates them"
)


@dataclass(frozen=True)
class Work:
    """What analysis must know of a case's workload, as it was defined when the case ran."""

    kind: str = ""
    """The kind is empty in a result of mdsbench 0.1.0, until loading fills it in."""
    is_pass: bool = False
    """A round reads the plan's signals once over its shots, and its tally has a ledger of them."""
    read_bytes: int | None = None
    """The size of each read, where that is known beforehand."""
    batch_size: int = 1
    """The reads in each request, where that is fixed."""
    may_fetch_more: bool = False
    """A client that evaluates it may fetch and hold far more than the value that it returns."""
    unaffected_by: tuple[str, ...] = ()
    """The axes that make no difference to it."""
    stand_in: str | None = None
    """Says what it imitates, if it is not the real thing."""
    is_recorded: bool = False
    """A pass replays a program. Its reads are unlike each other, and a fix may leave some out."""
    reconnects: bool = False
    """Its clients make new connections within a round, whatever the case's habit."""

    @property
    def request_bytes(self) -> int | None:
        return None if self.read_bytes is None else self.read_bytes * self.batch_size


@dataclass(frozen=True)
class Cut:
    """What a round had shown when it was cut short. It is in no rate."""

    round_s: float
    """How long a whole round would take at that pace, had its shots in hand just ended."""
    slowdown: float | None = None
    rival: Case | None = None
    """It had taken at least `slowdown` times as long as `rival` took for the same reads."""


@dataclass(frozen=True)
class LocalCopy:
    making: Round | None
    """The pass in which thin clients read and stored the values, if they found any."""
    shots: int
    size_bytes: int
    """That of its files, on all hosts together."""


@dataclass
class CaseResult:
    case: Case
    rounds: list[Round] = field(default_factory=list)
    first_pass: Round | None = None
    """Over this case's own block of a site's shots, before any other case had read them."""
    first_pass_shots: int = 0
    was_warmed: bool = False
    """Whether the signals were read before that pass, as they are for a getMany or a time range."""
    unfinished: Round | None = None
    """A pass that was interrupted, with the shots that it finished. It is in no comparison."""
    skipped: str | None = None
    """Why the case was skipped, if it was."""
    server_host: str | None = None
    """The server's name among the result's hosts, if we could see it in this case."""
    tree_paths: list[str] = field(default_factory=list)
    """Where a distributed or local client found a site's trees."""
    notes: list[str] = field(default_factory=list)
    """What a reader must know about how the case reached its trees."""
    data_bytes: int | None = None
    stored_bytes: int | None = None
    """The size of the fixture node that was read, as a value and as it is stored."""
    tuning: Tuning = field(default_factory=Tuning)
    software: dict[str, Software] = field(default_factory=dict)
    """What ran on each client host."""
    work: Work = field(default_factory=Work)
    server_versions: list[str] | None = None
    """What each server that the case read from said of its release. None means unasked."""
    failed_gate: bool = False
    """The pytest gate found it too slow, so it must not become part of a baseline."""
    cut: Cut | None = None
    """Set while a budget has cut the case short and it has no finished round."""
    scale: float | None = None
    """What turns the seconds of this part of a recording into those of the whole."""
    copy: LocalCopy | None = None
    """What a case of mode hdf5 read. A run that is resumed makes it again."""

    def label(self, axis: str) -> str:
        """One axis of the case, in words."""
        if axis in self.work.unaffected_by:
            return f"{axis} {getattr(self.case, axis)} (no effect)"
        return self.case.label(axis)

    @property
    def lead(self) -> Role:
        """The group that the rates of its rounds are about."""
        return self.rounds[0].lead if self.rounds else Role.READERS

    @property
    def nouns(self) -> Nouns:
        return self.lead.nouns

    @property
    def making(self) -> Round | None:
        """The pass that made its copy, if it read one."""
        return self.copy.making if self.copy else None

    @property
    def reconnects(self) -> bool:
        return self.case.habit == "reconnect" or self.work.reconnects

    @property
    def failure(self) -> str | None:
        return next((each.failure for each in self.rounds if each.failure), None)


@dataclass
class Yardsticks:
    """The seconds that a fixed piece of work took, each time that it was done between rounds."""

    clients: list[float] = field(default_factory=list)
    """Each is the mean over the clients' machines."""
    server: list[float] = field(default_factory=list)
    """This stays empty unless the server's machine is seen, and runs no client."""

    def __post_init__(self) -> None:
        if not all(1e-9 < each < 1e9 for each in (*self.clients, *self.server)):
            raise ValueError("a yardstick's time is out of all range")


@dataclass
class Result:
    format: int
    mdsbench: str
    started: str
    """UTC, in ISO 8601."""
    plan: Plan
    engine: str
    engine_version: str
    testbed: str
    hosts: dict[str, Facts]
    server_host: str | None
    """The server's name in `hosts`, if we can see its side."""
    cases: list[CaseResult]
    server_versions: dict[str, str] = field(default_factory=dict)
    """The version of each of a site's servers, by its address."""
    ceilings: dict[str, Ceiling] = field(default_factory=dict)
    """What plain TCP carried on each shaped link."""
    paths: dict[str, SitePath] = field(default_factory=dict)
    """The path to each of a site's servers, by its address."""
    bad_shots: dict[int, str] = field(default_factory=dict)
    """The shots that crashed or hung a reader or the server, each with what happened. No round
    holds any of their reads."""
    absent_subtrees: dict[str, list[int]] = field(default_factory=dict)
    """The shots in which each subtree of a site's trees was not found."""
    survey: Survey | None = None
    """What `survey` learnt of the trees. The cases then read its sample."""
    nodes: dict[int, Node] = field(default_factory=dict)
    """How the slowest signals are stored: the costliest node of each, by the signal's position."""
    yardsticks: Yardsticks = field(default_factory=Yardsticks)
    notices: list[str] = field(default_factory=list)
    finished: bool = False
    elapsed_s: float = 0
    needed_s: float | None = None
    """If the budget ended too soon: about the least that a command needs to finish the work."""

    @property
    def is_shaped_in_user_space(self) -> bool:
        return any(each.window_bytes for each in self.ceilings.values())

    @property
    def has_links(self) -> bool:
        return self.testbed == "lab" or self.is_shaped_in_user_space
