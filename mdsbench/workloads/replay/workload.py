"""The workload `replay`, which plays the reads of a recorded program again."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

from mdsbench.clients import probes
from mdsbench.clients.script import (
    Batch,
    Close,
    Connect,
    FileWork,
    Open,
    Pause,
    Read,
    Step,
    reads_in,
)
from mdsbench.engines.base import ANY_TREE, Engine, Target
from mdsbench.engines.installation import HOW_TO_GET_IT
from mdsbench.errors import MdsbenchError
from mdsbench.model.address import parse_address
from mdsbench.model.axes import AXES, Case
from mdsbench.model.modes import MODES
from mdsbench.model.plan import Plan, Signal
from mdsbench.model.recording import Recording, Shot
from mdsbench.model.replay import MOST_DIFFERENT, NEW_ERROR, NO_FIX, fix_in_words
from mdsbench.model.result import Work
from mdsbench.model.settings import Settings
from mdsbench.model.tally import Tally
from mdsbench.recording.loading import load_recording
from mdsbench.tdi.reads import function_names
from mdsbench.tdi.requests import TREE_OPEN
from mdsbench.workloads.base import Dataset, Demand, Probe, Workload
from mdsbench.workloads.own_data import why_no_own_trees
from mdsbench.workloads.replay.datasets import RecordedFiles, RecordedRequests
from mdsbench.workloads.replay.dealing import deal
from mdsbench.workloads.replay.parts import Parts, long_reads
from mdsbench.workloads.replay.program import (
    Program,
    busiest_server,
    shots_in,
    why_one_server_is_not_enough,
)
from mdsbench.workloads.replay.users import CapturedUsers, hands_of, multiplied
from mdsbench.workloads.spans import why_no_part

MOST_REQUESTS = 250_000
"""Every client host is sent all the requests of a round, and holds them in memory."""
_MOST_CLIENTS_BY_DEFAULT = 32
_CONNECTIONS_COMPARED = 3
_INSTEAD = "`mdsbench show` predicts the savings from the recording alone"


class Replay(Workload):
    kind = "recording"
    chosen_by = "replay"
    settings = ("allow_functions",)
    borrowed_axes = ("requests", "time_range", "resample")
    uses_own_paths = True

    @classmethod
    def names(cls) -> list[str]:
        return ["replay"]

    @classmethod
    def usual_axes(cls, settings: Settings, servers: Sequence[str]) -> dict[str, list[Any]]:
        program = _program_for(settings, servers)
        clients = min(program.workers, _MOST_CLIENTS_BY_DEFAULT)
        axes: dict[str, list[Any]] = {"mode": [program.facts.mode]}
        if program.recording.capture:
            if not (servers or settings.archive):
                raise MdsbenchError("name the server to play the captured users on, with --server")
            return axes | {"clients": [1]}
        if not settings.hosts:
            axes["clients"] = [clients]
        if not (servers or settings.archive) and settings.testbed in ("auto", "site"):
            if why := why_one_server_is_not_enough(program.recording, program.server):
                raise MdsbenchError(
                    f"a replay against {program.server} gives no rate, since {why}. To measure "
                    "one server's part of the work, name that server with --server"
                )
            axes["server"] = [AXES["server"].parse(program.server)]
        return axes

    @cached_property
    def program(self) -> Program:
        program = _program_for(self.plan.settings, self.plan.values("server"))
        if self.plan.replay and self.plan.replay.checksum != program.facts.checksum:
            raise MdsbenchError(
                f"{self.plan.settings.replay} has changed since the run began. Start a new run"
            )
        return program

    def with_inputs(self) -> Plan:
        facts, cases = self.program.facts, self.plan.cases()
        if any(case.habit != "reuse" for case in cases):
            raise MdsbenchError("a recording has habits of its own. Use --fix in place of --habit")
        if any(
            min(case.requests or facts.requests, facts.requests) > MOST_REQUESTS for case in cases
        ):
            raise MdsbenchError(
                f"the recording has {facts.requests:,} requests, and a round replays at most "
                f"{MOST_REQUESTS:,}. Give --requests {MOST_REQUESTS} for its first part"
            )
        if self.program.only_writes:
            raise MdsbenchError(
                "the program only writes, and a replay never does. `mdsbench show` diagnoses it"
            )
        if why := self.program.why_other_work:
            raise MdsbenchError(f"the replay gives no rate, since {why}. {_INSTEAD}")
        steps = [step for each in self.program.conversations for step in each.steps]
        if not (reads := [step for step in steps if _is_a_read(step)]):
            raise MdsbenchError("the recording asks for no value. Record a program that reads")
        if all(read.failed for read in reads if isinstance(read, Read | FileWork)):
            raise MdsbenchError(
                "every read of the recording failed, so there is nothing to measure. "
                "`mdsbench show` gives the errors. Mend the program, and record it again"
            )
        notes = list(self.program.recording.gaps)
        signals = self.program.signals
        if any(case.span for case in cases):
            signals = list(dict.fromkeys([*signals, *_long_signals(self.program)]))
        facts = replace(facts, processes=len(self.program.recording.processes))
        plan = self.plan
        if self.program.recording.capture:
            hands, waits = hands_of(self.program, cases[0].requests), defaultdict[str, float](float)
            for user, seconds in zip(hands.users, hands.captured_s, strict=True):
                waits[user] += seconds
            facts = replace(
                facts,
                users=dict(waits),
                clients_of_a_load=len(hands.hands),
                timetable_s=hands.span_s,
            )
            plan = plan if plan.replay else multiplied(plan, self.program)
        return replace(plan, signals=signals, replay=facts, notes=notes)

    @property
    def trees(self) -> list[str]:
        return self.program.trees

    @property
    def shots(self) -> list[int]:
        steps = (step for each in self.program.conversations for step in each.steps)
        return sorted({shot.number for shot in shots_in(steps)})

    @property
    def follows_own_paths(self) -> bool:
        return not self.program.facts.is_of_files

    def shots_to_open(self, case: Case, numbers: Sequence[int]) -> list[Shot]:
        if self.program.facts.plays_files(case.traits):
            return []
        return shots_in(
            step for hand in _hands(self.program, self._as_dealt(case)) for step in hand
        )

    def work(self, case: Case) -> Work:
        reconnects = any(each.connections > 1 for each in self.demands(case))
        return Work(
            self.kind, is_pass=True, may_fetch_more=True, is_recorded=True, reconnects=reconnects
        )

    def reads_in_a_round(self, case: Case) -> int:
        return sum(each.reads for each in self.demands(case))

    def demands(self, case: Case) -> list[Demand]:
        found = _demands(self.program, self._as_dealt(case))
        return [found[number % len(found)] for number in range(case.clients)]

    def effort(self, case: Case) -> int:
        """The round trips and evaluations that the case asks of the server, added up.

        A new connection takes two round trips: TCP's handshake and the login. A fix or a mode that
        leaves this count as it was has found nothing to change.
        """
        demands = _demands(self.program, self._as_dealt(case))
        return sum(2 * d.connections + d.opens + d.requests + d.evaluations for d in demands)

    def recorded_seconds(self, case: Case) -> list[float]:
        """What each request cost the program, in order, with the login or pause before it."""
        seconds, owed_s = [], 0.0
        timed = (
            zip(each.began, each.seconds, each.steps, strict=True)
            for each in self.program.conversations
        )
        for _, step_s, step in sorted(chain.from_iterable(timed), key=itemgetter(0)):
            owed_s += step_s if case.pauses == "on" or not isinstance(step, Pause) else 0
            if not isinstance(step, Connect | Pause):
                seconds.append(owed_s)
                owed_s = 0
        return seconds

    def why_other_work(self, case: Case, tally: Tally) -> str | None:
        if case.span and (why := why_no_part(self.plan.signals, case, tally)):
            return why
        demands = _demands(self.program, self._as_dealt(case))
        entries = sorted(tally.ledger.signals.values(), key=lambda each: -each.other_bytes)
        errors = tally.errors.get(NEW_ERROR)
        # Spare clients and repeated passes count their errors too, but add nothing to the ledger.
        asked = sum(step.count for name, step in tally.steps.items() if name != "connect")
        failed = errors.count / max(asked, 1) if errors else 0
        other = sum(e.other_bytes for e in entries) / (sum(d.data_bytes for d in demands) or 1)
        if other > MOST_DIFFERENT:
            what = f"its answers differ from the recorded ones by {other:.0%} of their bytes"
        elif failed > MOST_DIFFERENT:
            what = f"{failed:.0%} of its requests fail that did not when they were recorded"
        else:
            return None
        examples = [each.resizing for each in entries[:1]] + [errors.example if errors else ""]
        return (
            f"the replay is not the program's work, since {what} "
            f"({'; '.join(filter(None, examples))}). Check that the server holds the same data, "
            "or record the program again"
        )

    def unsupported(self, case: Case, engine: Engine) -> str | None:
        program = self.program
        has_files = any(each.mode == "distributed" for each in program.connections)
        if program.facts.plays_files(case.traits) or (program.recording.capture and has_files):
            if case.span:
                return "a distributed program's file operations have no times. Give --mode thin"
            if case.uses_udt or (case.server and not parse_address(case.server).is_tcp):
                return "a distributed program's file operations are replayed only over TCP"
            return self.why_idle(case)
        if case.traits.reads_files and TREE_OPEN in program.calls:
            return f"mode {case.mode} cannot follow a TreeOpen that is part of a longer expression"
        if case.span and self.plan.settings.archive and ANY_TREE not in engine.features:
            return f"a time range or resampling needs real MDSplus. {HOW_TO_GET_IT}"
        if program.facts.is_of_files and (why := _why_not_as_signals(program, case.requests)):
            return f"mode {case.mode} gives no rate, since {why}"
        return why_no_own_trees(case, engine, self.plan.settings) or self.why_idle(case)

    def why_idle(self, case: Case) -> str | None:
        """Names a change of the case's that finds nothing to change."""
        where = f"the first {case.requests:,} requests" if case.requests else "this recording"
        effort = self.effort(case)
        if case.fix != NO_FIX and effort == self.effort(replace(case, fix=NO_FIX)):
            return f"nothing in {where} gains from the fix: {fix_in_words(case.fix)}"
        if case.traits.batches and effort == self.effort(replace(case, mode="thin")):
            return f"no more reads in {where} can share a getMany"
        if case.span and not _reads_a_long_signal(self.program, case.requests):
            return f"no read in {where} is known to be of a long signal"
        return None

    def find(self, mode: str, target: Target, probe: Probe) -> Dataset:
        is_moved = bool(self.plan.settings.tree_path) or target.server != self.program.server
        if self.program.facts.plays_files(MODES[mode]):
            return RecordedFiles(self.program, is_moved)
        if MODES[mode].reads_files:
            return RecordedRequests(self.program, self._parts)
        has_batches = self.program.has_get_many
        if target.is_old and (has_batches or self.program.calls & {"settimecontext", TREE_OPEN}):
            raise MdsbenchError(
                f"{target.server} is older than MDSplus 7.79, where a getMany, a time context or a "
                "TreeOpen in an expression may harm other users. Use --mode distributed"
            )
        if has_batches or MODES[mode].batches:
            probe(partial(probes.try_get_many, target))
        has_own_process = target.shared_server and _forks(target, probe)
        is_crowded = max(self.plan.values("clients")) > self.program.workers
        if (
            self.program.is_of_jscope
            and is_crowded
            and target.shared_server
            and not has_own_process
        ):
            raise MdsbenchError(
                f"{target.server} serves all its clients in one process, which jScope's routines "
                f"may crash if several call them at once. Give --clients "
                f"{1 if self.program.recording.capture else self.program.workers}"
            )
        if self.program.recording.capture:
            return CapturedUsers(self.program, self._parts, has_own_process, is_moved=is_moved)
        return RecordedRequests(self.program, self._parts, has_own_process)

    @cached_property
    def _parts(self) -> Parts:
        return Parts(self.plan)

    def _as_dealt(self, case: Case) -> Case:
        """The case with only the axes that decide its clients' steps."""
        mode = "distributed" if self.program.facts.plays_files(case.traits) else "thin"
        names = ("clients", "batch", "requests", "fix", "pauses")
        axes = {name: getattr(case, name) for name in names}
        return Case(mode=case.mode if case.traits.batches else mode, **axes)


def _forks(target: Target, probe: Probe) -> bool:
    """Whether each connection gets a process of its own. The safeguards for a shared process
    would add two round trips to each of the program's connections."""
    ids = {probe(partial(probes.process_id, target)) for _ in range(_CONNECTIONS_COMPARED)}
    return len(ids - {None}) == _CONNECTIONS_COMPARED


def _program_for(settings: Settings, servers: Sequence[str]) -> Program:
    allowed = function_names(settings.allow_functions or "")
    path, version = Path(str(settings.replay)), None
    with suppress(OSError, ValueError):  # Loading it will say what is wrong.
        status = path.stat()
        version = status.st_ino, status.st_mtime_ns, status.st_size
    recording = _recording(path, version)
    if not recording.connections:
        raise MdsbenchError(f"{path} holds no connection. `mdsbench show` says why that can be")
    known = {each.server for each in recording.connections}
    server = next((each for each in servers if each in known), None) or busiest_server(recording)
    return _program(path, version, server, allowed)


# A workload is made anew wherever a plan is looked at, so what takes long is kept in caches.


@functools.lru_cache(maxsize=1)
def _recording(path: Path, version: object) -> Recording:
    return load_recording(path)


@functools.lru_cache(maxsize=1)
def _program(path: Path, version: object, server: str, allowed: frozenset[str]) -> Program:
    return Program(_recording(path, version), server, allowed)


@functools.lru_cache(maxsize=16)
def _why_not_as_signals(program: Program, requests: int) -> str | None:
    return program.as_signals({}, program.time_of(requests))[1]


def _hands(program: Program, case: Case) -> list[list[Step]]:
    """The case's steps, as far as the recording alone tells them."""
    if program.recording.capture:
        return list(map(list, hands_of(program, case.requests).hands))
    conversations, until = program.conversations, program.time_of(case.requests)
    if program.facts.is_of_files and not program.facts.plays_files(case.traits):
        conversations, _ = program.as_signals({}, until)
    return deal(conversations, case, until)


@functools.lru_cache(maxsize=1)
def _long_signals(program: Program) -> list[Signal]:
    return list(dict.fromkeys(each for _, each in long_reads(_hands(program, Case(clients=1)))))


@functools.lru_cache(maxsize=16)
def _reads_a_long_signal(program: Program, requests: int) -> bool:
    return any(long_reads(_hands(program, Case(clients=1, requests=requests))))


@functools.lru_cache(maxsize=256)
def _demands(program: Program, case: Case) -> list[Demand]:
    return list(map(_demand_of, _hands(program, case)))


def _is_a_read(step: Step) -> bool:
    return isinstance(step, Read) or (isinstance(step, FileWork) and step.stage == "read")


def _demand_of(hand: list[Step]) -> Demand:
    reads = [read for step in hand for read in reads_in(step)]
    files = [step for step in hand if isinstance(step, FileWork)]
    file_operations = sum(len(each.operations) for each in files)
    return Demand(
        connections=sum(isinstance(step, Connect) for step in hand),
        opens=sum(isinstance(step, Open) for step in hand),
        requests=sum(isinstance(step, Read | Batch | Close) for step in hand) + file_operations,
        reads=sum(len(read.items) or 1 for read in reads) + sum(map(_is_a_read, files)),
        evaluations=sum(not read.expression.uses for read in reads),
        data_bytes=sum(r.received_bytes for r in reads) + sum(f.received_bytes for f in files),
        pause_s=sum(step.seconds for step in hand if isinstance(step, Pause)),
    )
