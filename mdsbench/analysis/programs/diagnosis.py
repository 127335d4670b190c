"""Why a recorded program took as long as it did, and what would shorten it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Protocol

from mdsbench.analysis.programs.clock import WallClock
from mdsbench.analysis.programs.examples import in_batches
from mdsbench.analysis.programs.excess import Excess
from mdsbench.analysis.programs.failures import Failures
from mdsbench.analysis.programs.faults import Evidence, codes_seen, faults_in
from mdsbench.analysis.programs.habit import BadHabit
from mdsbench.analysis.programs.logins import Leaks, Processes
from mdsbench.analysis.programs.missed import FailedReads, StaleContexts
from mdsbench.analysis.programs.path import NetworkPath
from mdsbench.analysis.programs.savings import Habit, Instance
from mdsbench.analysis.programs.shapes import Shape, Shapes
from mdsbench.analysis.programs.signals import Signals, WholeTrees
from mdsbench.analysis.programs.waste import Waste
from mdsbench.model.recent import Recent
from mdsbench.model.recording import (
    Connection,
    RecordedSignal,
    Recording,
    Request,
    RequestKind,
    Traffic,
)

PARTS = ("connect", "open", "round trips", "transfer", "server")
"""What a wait for MDSplus is made of. Opening includes closing."""

_MOST_SERVERS = 1000
_MODES = {RequestKind.GET: "thin", RequestKind.GET_MANY: "getmany", RequestKind.NODE: "distributed"}
_OPENING = (RequestKind.OPEN, RequestKind.OPEN_DATA, RequestKind.CLOSE)


class Masking(Protocol):
    """Knows what may be shown of a recording's requests."""

    allowed: frozenset[str]
    unknown_functions: set[str]

    def masked(self, request: Request) -> Request: ...


@dataclass
class ProgramDiagnosis:
    recording: Recording
    allowed_functions: list[str] = field(default_factory=list)
    unknown_functions: list[str] = field(default_factory=list)
    """The functions that `--allow-functions` named, and those whose arguments it would show."""
    connections: int = 0
    round_trips: int = 0
    bytes_received: int = 0
    failures: int = 0
    """The requests, and the items of getManys, that failed."""
    unanswered: int = 0
    explained_failures: int = 0
    """Those that a finding about a lost connection or a refusal accounts for."""
    modes: Counter[str] = field(default_factory=Counter)
    """How many reads the program made in each mode."""
    rtts_s: dict[str, float] = field(default_factory=dict)
    """The shortest round trip to each server that answered."""
    parts_s: dict[str, float] = field(default_factory=dict)
    """The seconds of the program's run that went on each of PARTS."""
    shapes: list[Shape] = field(default_factory=list)
    findings: list[BadHabit] = field(default_factory=list)
    habits: set[str] = field(default_factory=set)
    """The codes of the habits that it has, however little they cost."""
    in_batches: list[str] = field(default_factory=list)
    """An example that reads its signals with getMany."""
    worth_a_look: list[RecordedSignal] = field(default_factory=list)
    """The signals about which the server could tell what the traffic does not."""
    users: dict[str, "ProgramDiagnosis"] = field(default_factory=dict)
    """Of a capture: each user's own, from their first request to their last."""

    @property
    def wall_s(self) -> float:
        return self.recording.wall_s

    @property
    def waiting_s(self) -> float:
        """Several users may together wait for longer than their capture lasted."""
        waiting_s = sum(self.parts_s.values())
        return waiting_s if self.users else min(waiting_s, self.wall_s)

    @property
    def program_s(self) -> float:
        """The rest of the run, which includes the work of MDSplus's client library."""
        return self.wall_s - self.waiting_s


def diagnose(
    recording: Recording, masking: Masking, traffic: Traffic | None = None
) -> ProgramDiagnosis:
    """`traffic` stands in for the requests of a recording that was not loaded whole.

    Requests are compared as they were sent, but the diagnosis quotes only masked ones.
    """
    examination = Examination(masking)
    for connection, request in recording.traffic() if traffic is None else traffic:
        examination.add(connection, request)
    return examination.diagnosis(recording)


class Examination:
    """Takes the requests of one program, or of one user, as they come."""

    def __init__(self, masking: Masking) -> None:
        self._masking = masking
        self._counts = ProgramDiagnosis(Recording([], "", "", ""), sorted(masking.allowed))
        self._clock, self._waste, self._shapes = WallClock(), Waste(), Shapes()
        self._signals, self._leaks, self._processes = Signals(), Leaks(), Processes()
        self._failures, self._trees = Failures(), WholeTrees()
        self._failed_reads, self._contexts = FailedReads(), StaleContexts()
        self._paths: Recent[str, NetworkPath] = Recent(_MOST_SERVERS)
        self._waited_s = 0.0

    def add(self, connection: Connection, request: Request) -> None:
        self._failed_reads.add(request)  # An absent subtree may yet be why the program ended.
        request = as_the_program_saw(request)
        if (path := self._paths.get(connection.server)) is None:
            path = self._paths[connection.server] = NetworkPath()
        path.learn(connection, request)
        accounts, left_s = self._clock.accounts_for(request, bool(connection.user)), 0.0
        if not self._failures.add(connection, request):
            cost = self._waste.add(connection, request, path)
            for habit, seconds in cost.saved.items():
                accounts[habit] += seconds
            accounts["pauses"] += cost.paused_s
            self._processes.add(connection, request, cost.first_login_s)
            left_s = cost.seconds
        self._leaks.add(connection, request)
        self._trees.add(request, path)
        if request.kind is not RequestKind.DISCONNECT:
            _count(request, self._counts)
            _split_wait(request, path, accounts)
            self._waited_s += request.waiting_s
            shown = self._masking.masked(request)
            self._shapes.add(shown)
            self._contexts.add(connection, shown)
            self._signals.add(connection, shown, left_s, path.server_s(request))

    def diagnosis(self, recording: Recording) -> ProgramDiagnosis:
        diagnosis = replace(self._counts, recording=recording)
        totals = self._clock.totals()
        diagnosis.parts_s = {part: totals[part] for part in PARTS}
        diagnosis.rtts_s = {
            server: each.rtt_s for server, each in self._paths.items() if each.is_measured
        }
        diagnosis.shapes, diagnosis.explained_failures = self._shapes.ranked(), self._failures.count
        share = min(1, diagnosis.waiting_s / self._waited_s) if self._waited_s else 1
        saved = {habit: totals[habit] for habit in Habit}
        # A capture cannot tell a pause from the time between two runs of a program.
        paused_s = 0 if recording.capture else totals["pauses"]
        saved[Habit.FAILURES] += paused_s
        saved[Habit.PROCESSES] = share * self._waste.add_processes(self._processes.needless())
        for habit, first in self._waste.first.items():
            self._waste.first[habit] = Instance(
                first.connection, self._masking.masked(first.request)
            )
        ranked, leaked = self._signals.ranked(), self._leaks.count()
        excess = Excess(ranked, recording.signals, recording.wall_s, share)
        diagnosis.worth_a_look = excess.worth_a_look()
        diagnosis.habits, diagnosis.in_batches = codes_seen(self._waste), in_batches(ranked)
        failures = list(self._failures.findings(leaked, self._masking.masked))
        missed = self._failed_reads.finding(recording.exit_status, self._masking.masked)
        diagnosis.findings = [
            # A lost connection or a refusal says more than the reads that failed for it.
            *(failures or filter(None, [missed])),
            *filter(None, [self._contexts.finding()]),
            *faults_in(
                Evidence(self._waste, saved, leaked, ranked, recording.wall_s, paused_s),
                excess.findings(),
            ),
            # Its saving overlaps the others', and holds only if sizes were all that it wanted.
            *filter(None, [excess.whole_trees(*self._trees.fetched())]),
        ]
        diagnosis.unknown_functions = sorted(self._masking.unknown_functions)
        return diagnosis


def as_the_program_saw(request: Request) -> Request:
    """A tree opens though one of its subtrees is absent, so that is no failure of the program's."""
    is_of_a_subtree = request.kind is RequestKind.OPEN and request.main_shot
    if is_of_a_subtree and request.failed and request.status is not None:
        return replace(request, status=1, error="")
    return request


def _count(request: Request, diagnosis: ProgramDiagnosis) -> None:
    diagnosis.connections += request.kind is RequestKind.CONNECT
    diagnosis.round_trips += request.round_trips
    diagnosis.bytes_received += request.received_bytes
    diagnosis.failures += request.failed + sum(item.failed for item in request.items)
    diagnosis.unanswered += request.status is None and request.kind is not RequestKind.CONNECT
    if mode := _MODES.get(request.kind):
        diagnosis.modes[mode] += len(request.items) or 1


def _split_wait(request: Request, path: NetworkPath, accounts: dict[str, float]) -> None:
    if request.kind is RequestKind.CONNECT:
        accounts["connect"] += request.waiting_s
    elif request.kind in _OPENING:
        accounts["open"] += request.waiting_s
    else:
        accounts["round trips"] += path.travel_s(request)
        accounts["transfer"] += request.transfer_s
        accounts["server"] += path.server_s(request)
