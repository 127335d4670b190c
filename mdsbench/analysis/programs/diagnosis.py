"""Why a recorded program took as long as it did, and what would shorten it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Protocol

from mdsbench.analysis.examples import Samples
from mdsbench.analysis.programs.clock import WallClock
from mdsbench.analysis.programs.faults import BadHabit, Evidence, faults_in
from mdsbench.analysis.programs.path import NetworkPath
from mdsbench.analysis.programs.savings import Habit, Instance
from mdsbench.analysis.programs.shapes import Shape, Shapes
from mdsbench.analysis.programs.waste import Leaks, Waste
from mdsbench.model.recent import Recent
from mdsbench.model.recording import Recording, Request, RequestKind, Traffic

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
    modes: Counter[str] = field(default_factory=Counter)
    """How many reads the program made in each mode."""
    rtts_s: dict[str, float] = field(default_factory=dict)
    """The shortest round trip to each server that answered."""
    parts_s: dict[str, float] = field(default_factory=dict)
    """The seconds of the program's run that went on each of PARTS."""
    shapes: list[Shape] = field(default_factory=list)
    findings: list[BadHabit] = field(default_factory=list)

    @property
    def wall_s(self) -> float:
        return self.recording.wall_s

    @property
    def waiting_s(self) -> float:
        return min(sum(self.parts_s.values()), self.wall_s)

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
    diagnosis = ProgramDiagnosis(recording, sorted(masking.allowed))
    clock, waste, leaks, shapes, samples = WallClock(), Waste(), Leaks(), Shapes(), Samples()
    paths: Recent[str, NetworkPath] = Recent(_MOST_SERVERS)
    for connection, request in recording.traffic() if traffic is None else traffic:
        if (path := paths.get(connection.server)) is None:
            path = paths[connection.server] = NetworkPath()
        path.learn(connection, request)
        accounts = clock.accounts_for(request)
        for habit, seconds in waste.add(connection, request, path).items():
            accounts[habit] += seconds
        leaks.add(connection, request)
        if request.kind is not RequestKind.DISCONNECT:
            _count(request, diagnosis)
            _split_wait(request, path, accounts)
            shown = masking.masked(request)
            shapes.add(shown)
            samples.add(connection, shown)
    for habit, first in waste.first.items():
        waste.first[habit] = Instance(first.connection, masking.masked(first.request))
    diagnosis.unknown_functions = sorted(masking.unknown_functions)
    totals = clock.totals()
    diagnosis.parts_s = {part: totals[part] for part in PARTS}
    diagnosis.rtts_s = {server: each.rtt_s for server, each in paths.items() if each.is_measured}
    diagnosis.shapes = shapes.ranked()
    saved = {habit: totals[habit] for habit in Habit}
    diagnosis.findings = faults_in(Evidence(waste, saved, leaks.count(), samples, recording.wall_s))
    return diagnosis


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
