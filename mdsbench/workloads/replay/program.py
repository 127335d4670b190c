"""What is replayed of a recording: its connections to one server, as steps."""

import itertools
import math
import signal
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
import xxhash

from mdsbench.clients.script import Connect, FileWork, Open, Pause, Read, Step
from mdsbench.inputs.secrets.requests import Secrecy
from mdsbench.model.plan import Signal
from mdsbench.model.recording import Connection, Item, Recording, Request, RequestKind, Shot
from mdsbench.model.replay import Replayed
from mdsbench.tdi.reads import NotAReadError, UnknownFunctionError, examine
from mdsbench.workloads.replay import file_work
from mdsbench.workloads.replay.left_out import Amount, LeftOut
from mdsbench.workloads.replay.node_reads import NodeRead, Records, judged, left_out, node_reads
from mdsbench.workloads.replay.parts import with_meaning
from mdsbench.workloads.replay.screening import Refusal, Screen

_MOST_SIGNALS, _LONGEST_TEXT = 1000, 200
_OTHERS = Signal(None, "", "other requests")
LEAST_PAUSE_SECONDS = 0.002
"""A shorter sleep would overshoot, so such pauses are saved up."""
_ENDED_BY_THE_USER = 128 + signal.SIGINT


@dataclass
class Conversation:
    """One connection's steps, each with when it began and how long it took in the recording."""

    steps: list[Step] = field(default_factory=list)
    began: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def add(self, step: Step, began: float, seconds: float) -> None:
        self.steps.append(step)
        self.began.append(began)
        self.seconds.append(seconds)


class Program:
    def __init__(self, recording: Recording, server: str, allowed: frozenset[str]) -> None:
        """`allowed` has the site's own functions that the user has vouched for."""
        self.recording, self.server, self.allowed = recording, server, allowed
        self.secrecy = Secrecy(recording.traffic, allowed)
        self._signals = {_OTHERS: 0}
        self._keys: dict[Hashable, int] = {}
        self._left_out = LeftOut()
        self._sent: list[Request] = []
        self._pauses = _pauses_in(recording)
        made = [each for each in recording.connections if not each.requests[0].failed]
        here = [each for each in made if each.server == server]
        mode = _busiest((each.mode, each) for each in here) or "thin"
        self.connections = [each for each in here if each.mode == mode or recording.capture]
        mode = "thin" if recording.capture else mode  # Its distributed users need no mode.
        self._fatal_shots = _fatal_shots(recording) if mode == "thin" else set()
        self.conversations = [self._conversation(self._as_recorded(c)) for c in self.connections]
        for each in set(made) - set(self.connections):
            self._leave_out(each)
        self.why_other_work = self._left_out.why_other_work(_amount_of(here))
        """Why the replay would not be the work that the program had this server do, if so."""
        self.signals = list(self._signals)
        steps = [step for each in self.conversations for step in each.steps]
        self.trees = sorted({shot.tree for shot in shots_in(steps)})
        self.reads = [step for step in steps if isinstance(step, Read)]
        self.calls = {name for read in self.reads for name in read.expression.calls}
        self.is_of_jscope = any(each.wrapper and each.wrapper.is_of_jscope for each in self.reads)
        self.has_get_many = any(read.items for read in self.reads)
        self.workers = min(len(self.conversations) or 1, _most_at_once(self._sent))
        """The most requests that the program had under way at once."""
        if recording.capture:
            self.workers = len({(c.user, c.process, c.mode) for c in self.connections})
        asked = [step for step in steps if not isinstance(step, Pause)]
        self.facts = Replayed(
            checksum=xxhash.xxh32_hexdigest("".join(repr(_question(s)) for s in asked).encode()),
            mode=mode,
            connections=len(self.conversations),
            requests=sum(not isinstance(step, Connect) for step in asked),
            round_trips=sum(each.round_trips for each in self._sent),
            waiting_s=sum(each.seconds for each in self._sent),
            wall_s=recording.wall_s,
            skipped=self._left_out.skipped,
            unknown_functions=self._left_out.unknown_functions,
            is_of_files=mode == "distributed",
        )

    @property
    def only_writes(self) -> bool:
        requests = [request for each in self.connections for request in each.requests]
        has_reads = self.reads or any(each.kind is RequestKind.NODE for each in requests)
        return not has_reads and any(each.writes for each in requests)

    @property
    def round_trips_in_a_read(self) -> float:
        """How long its average read took, over the time of its quickest request."""
        reads = [
            each.seconds
            for each in self._sent
            if each.kind in (RequestKind.GET, RequestKind.GET_MANY)
        ]
        quickest = min((each.seconds for each in self._sent if each.seconds > 0), default=0)
        return fmean(reads) / quickest if reads and quickest else 0

    def time_of(self, requests: int) -> float:
        """When the program had made so many requests. With 0, that is all of them."""
        if not 0 < requests < self.facts.requests:
            return math.inf
        times = sorted(
            began
            for each in self.conversations
            for step, began in zip(each.steps, each.began, strict=True)
            if not isinstance(step, Connect | Pause)
        )
        return times[requests - 1]

    def node_reads(self, until: float) -> list[list[NodeRead]]:
        """Each distributed connection's reads of nodes, up to that time."""
        return [
            node_reads([each for each in connection.requests if each.started <= until])
            for connection in self.connections
        ]

    def as_signals(self, records: Records, until: float) -> tuple[list[Conversation], str | None]:
        """A distributed program's work for another mode, and why it is other work, if it is."""
        conversations, lost, whole = [], LeftOut(), Amount()
        for connection, reads in zip(self.connections, self.node_reads(until), strict=True):
            judged(reads, records)
            whole += Amount.of(request for read in reads for request in read.requests)
            for read, cause in left_out(reads):
                example, amount = read.requests[0].expression, Amount.of(read.requests)
                lost.add(example, cause.refusal, amount, cause.unknown_functions)
            conversations.append(self._conversation(self._as_signals(connection, reads)))
        return conversations, lost.why_other_work(whole)

    def _as_recorded(self, connection: Connection) -> Iterator[tuple[Request, Step | None]]:
        screen = Screen(self.allowed, self._fatal_shots)
        for request in connection.requests:
            step: Step | None = None
            refusals: list[Refusal] = []
            if request.kind is RequestKind.CONNECT:
                step = Connect(is_part_of_open=connection.mode == "distributed")
            elif _is_asked(request) and connection.mode == "thin":
                step = screen.step_for(request, refusals)
            elif _is_asked(request):
                try:
                    step = file_work.work_of(request)
                except NotAReadError as error:
                    is_thin = request.kind in (RequestKind.GET, RequestKind.GET_MANY)
                    refusals.append((request, NotAReadError("is a thin one") if is_thin else error))
            for refused, why in refusals:
                share = 1 / len(request.items) if refused is not request else 1
                unknown = why.names if isinstance(why, UnknownFunctionError) else ()
                self._left_out.add(
                    self._shown(refused), str(why), Amount.of([request], share), unknown
                )
            if refusals and not step and screen.is_aside(request):
                self._left_out.set_aside(Amount.of([request]))
            if step or not refusals:
                self._sent.append(request)
            yield request, step

    def _as_signals(
        self, connection: Connection, reads: list[NodeRead]
    ) -> Iterator[tuple[Request, Step | None]]:
        made = {id(r.requests[0]) for r in reads if not (r.is_nested or r.record.refusal)}
        requests = _by_shot(connection.requests)
        for request, following in zip(requests, [*requests[1:], None], strict=True):
            step: Step | None = None
            if request.kind is RequestKind.CONNECT:
                step = Connect(is_part_of_open=True)
            elif request.kind is RequestKind.OPEN and request.shot and not request.main_shot:
                # A client tries each term of its tree path, and a server does that by itself.
                is_tried_again = request.failed and following and following.shot == request.shot
                if not is_tried_again and file_work.is_replayed(request):
                    step = Open(request.shot, request.failed)
            elif id(request) in made:
                # A record that could be read may still have no value.
                shot, failed = request.main_shot or request.shot, request.failed or None
                step = Read(examine(request.expression), (), shot, failed, None)
            yield request, step

    def _conversation(self, requests: Iterable[tuple[Request, Step | None]]) -> Conversation:
        conversation, owed_s = Conversation(), 0.0
        for request, step in requests:
            owed_s += self._pauses[id(request)]
            if owed_s >= LEAST_PAUSE_SECONDS:
                conversation.add(Pause(owed_s), request.started, owed_s)
                owed_s = 0
            if isinstance(step, Read) or (isinstance(step, FileWork) and step.stage == "read"):
                number, key = self._signal_of(step, request), self._key_of(step, request)
                size = max(request.answer_bytes, request.received_bytes)
                step = replace(step, signal=number, key=key, received_bytes=size)
            if isinstance(step, Read):
                step = with_meaning(step, self.secrecy.masked(request))
            if step:
                seconds = request.waiting_s if self.recording.capture else request.seconds
                conversation.add(step, request.started, seconds)
        return conversation

    def _key_of(self, step: Read | FileWork, request: Request) -> int:
        return self._keys.setdefault((_question(step), request.fingerprint), len(self._keys))

    def _signal_of(self, read: Read | FileWork, request: Request) -> int:
        """Requests that differ only in their shot and their numbers are one signal."""
        name = text = request.expression[:_LONGEST_TEXT]
        if isinstance(read, Read):
            first = read.items[0] if read.items else read
            name = text = (request.expression if first.wrapper else first.expression.text)[
                :_LONGEST_TEXT
            ]
            if words := [each for each in first.arguments if isinstance(each, str)]:
                name = f"{text} with {', '.join(words)}"[:_LONGEST_TEXT]
            if read.items:
                name = f"getMany of {len(read.items)}, from {name}"
        found = Signal(read.shot.tree if read.shot else None, text, name)
        if found not in self._signals and len(self._signals) > _MOST_SIGNALS:
            found = _OTHERS
        return self._signals.setdefault(found, len(self._signals))

    def _leave_out(self, connection: Connection) -> None:
        """What another server did is no part of this one's work."""
        is_here = connection.server == self.server
        why = f"is a {connection.mode} one" if is_here else f"went to {connection.server}"
        for request in filter(_is_asked, connection.requests):
            amount = Amount.of([request] if is_here else [])
            self._left_out.add(self._shown(request), why, amount)

    def _shown(self, part: Request | Item) -> str:
        if isinstance(part, Item):
            return self.secrecy.masked_item(part).expression
        return self.secrecy.masked(part).expression or part.kind.value


def shots_in(steps: Iterable[Step]) -> list[Shot]:
    """The shots that the steps open."""
    opens = (each for each in steps if isinstance(each, Open | FileWork) and not each.failed)
    return list(dict.fromkeys(each.shot for each in opens if each.shot))


def busiest_server(recording: Recording) -> str:
    return _busiest((each.server, each) for each in recording.connections)


def why_one_server_is_not_enough(recording: Recording, server: str) -> str | None:
    others = LeftOut()
    made = [each for each in recording.connections if not each.requests[0].failed]
    for each in made:
        if each.server != server:
            others.add("a connection", f"went to {each.server}", _amount_of([each]))
    return others.why_other_work(_amount_of(made))


def _amount_of(connections: Iterable[Connection]) -> Amount:
    return Amount.of(request for each in connections for request in each.requests)


def _fatal_shots(recording: Recording) -> set[Shot]:
    """The shots that were open when a server stopped answering. Opening one may crash it again."""
    status = recording.exit_status
    if status is None or status < 0 or status == _ENDED_BY_THE_USER:
        return set()  # It was the program that stopped listening.
    fatal = set()
    for connection in recording.connections:
        pairs = itertools.pairwise(connection.requests)
        if lost := next(((a, b) for a, b in pairs if b.status is None), None):
            # Damage may show only as the server leaves the shot, and so in the open after it.
            fatal |= {each.shot for each in lost if each.shot}
    return fatal


def _busiest(named: Iterable[tuple[str, Connection]]) -> str:
    """The name whose connections kept the program waiting longest for answers."""
    waited: dict[str, float] = defaultdict(float)
    for name, connection in named:
        waited[name] += sum(each.seconds for each in connection.requests if _is_asked(each))
    return max(waited, key=waited.__getitem__, default="")


def _is_asked(request: Request) -> bool:
    return request.kind not in (RequestKind.CONNECT, RequestKind.DISCONNECT, RequestKind.EVENT)


def _question(step: Step) -> Hashable:
    """What a step asks, without what the recording says of its answer."""
    if isinstance(step, Open):
        return step.shot
    if isinstance(step, FileWork):
        return tuple((each.opcode, each.file, each.words) for each in step.operations)
    if isinstance(step, Read):
        text, arguments = step.sent
        sent = (np.asarray([] if each is None else each) for each in arguments)
        return step.shot, text, *((a.dtype.str, a.shape, a.tobytes()) for a in sent)
    return type(step).__name__


def _pauses_in(recording: Recording) -> dict[int, float]:
    """How long each request's thread had been at its own work before it, by the request's id."""
    idle_since: dict[int, float] = {}
    pauses = {}
    for _, request in recording.traffic():
        since = idle_since.get(request.thread, request.started)
        pauses[id(request)] = max(0, request.started - since)
        idle_since[request.thread] = request.ended
    return pauses


def _by_shot(requests: list[Request]) -> list[Request]:
    """A distributed program may read several open trees by turns, and our client holds only one."""
    groups: list[list[Request]] = []
    latest: dict[Shot | None, list[Request]] = {}
    for request in requests:
        shot = request.main_shot or request.shot
        if request.kind is RequestKind.NODE and shot in latest:
            latest[shot].append(request)
            continue
        groups.append([request])
        if request.kind is RequestKind.OPEN and not (request.failed or request.main_shot):
            latest[shot] = groups[-1]
    return list(itertools.chain.from_iterable(groups))


def _most_at_once(requests: list[Request]) -> int:
    edges = sorted(edge for each in requests for edge in ((each.started, 1), (each.ended, -1)))
    return max([1, *itertools.accumulate(change for _, change in edges)])
