"""The workload `replay`, which plays the reads of a recorded program again."""

import functools
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mdsbench.clients import probes
from mdsbench.clients.checks import SignalChecker
from mdsbench.clients.job import StopRule, Task
from mdsbench.clients.script import Batch, Close, Connect, Hands, Open, Pause, Read, Step, reads_in
from mdsbench.engines.base import Engine, Target
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.secrets.requests import outline
from mdsbench.inputs.tdi_reads import function_names
from mdsbench.model.axes import AXES, Case
from mdsbench.model.modes import MODES
from mdsbench.model.plan import Plan
from mdsbench.model.recording import Recording
from mdsbench.model.replay import NO_FIX, fix_in_words
from mdsbench.model.result import Work
from mdsbench.model.settings import Settings
from mdsbench.recording.loading import load_recording
from mdsbench.workloads.base import Dataset, Demand, Probe, Workload
from mdsbench.workloads.own_data import why_no_own_trees
from mdsbench.workloads.replay.dealing import deal
from mdsbench.workloads.replay.program import Program, busiest_server

MOST_REQUESTS = 250_000
"""Every client host is sent all the requests of a round, and holds them in memory."""
_MOST_CLIENTS_BY_DEFAULT = 32
_MOST_REASONS_NAMED = 3


class Replay(Workload):
    kind = "recording"
    chosen_by = "replay"
    settings = ("allow_functions",)
    borrowed_axes = ("requests",)
    uses_own_paths = True

    @classmethod
    def names(cls) -> list[str]:
        return ["replay"]

    @classmethod
    def usual_axes(cls, settings: Settings, servers: Sequence[str]) -> dict[str, list[Any]]:
        program = _program_for(settings, servers)
        clients = min(program.workers, _MOST_CLIENTS_BY_DEFAULT)
        axes: dict[str, list[Any]] = {"mode": [program.facts.mode]}
        if not settings.hosts:
            axes["clients"] = [clients]
        if not (servers or settings.archive) and settings.testbed in ("auto", "site"):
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
        if not self.program.reads:
            named = facts.skipped[:_MOST_REASONS_NAMED]
            why = [f"{outline(each.example)} {each.reason}" for each in named]
            cause = "; ".join(why) or "it asks for no value"
            remedy = facts.how_to_allow or "Record a program that reads"
            raise MdsbenchError(f"the recording has no read to replay ({cause}). {remedy}")
        if all(read.failed for read in self.program.reads):
            raise MdsbenchError(
                "every read of the recording failed, so there is nothing to measure. "
                "`mdsbench show` gives the errors. Mend the program, and record it again"
            )
        notes = list(self.program.recording.gaps)
        return replace(self.plan, signals=self.program.signals, replay=facts, notes=notes)

    @property
    def trees(self) -> list[str]:
        return self.program.trees

    @property
    def shots(self) -> list[int]:
        steps = (step for each in self.program.conversations for step in each.steps)
        return sorted({step.shot.number for step in steps if isinstance(step, Open)})

    def work(self, case: Case) -> Work:
        reconnects = any(each.connections > 1 for each in self.demands(case))
        return Work(
            self.kind, is_pass=True, may_fetch_more=True, is_recorded=True, reconnects=reconnects
        )

    def reads_in_a_round(self, case: Case) -> int:
        return sum(each.reads for each in self.demands(case))

    def demands(self, case: Case) -> list[Demand]:
        found = _demands(self.program, _as_dealt(case))
        return [found[number % len(found)] for number in range(case.clients)]

    def effort(self, case: Case) -> int:
        """A count of round trips and evaluations, which any fix lowers if it does anything."""
        demands = _demands(self.program, _as_dealt(case))
        return sum(2 * d.connections + d.opens + d.requests + d.evaluations for d in demands)

    def unsupported(self, case: Case, engine: Engine) -> str | None:
        if case.traits.reads_files and "treeopen" in self.program.calls:
            return f"mode {case.mode} cannot follow a TreeOpen that is part of a longer expression"
        return why_no_own_trees(case, engine, self.plan.settings) or self.why_idle(case)

    def why_idle(self, case: Case) -> str | None:
        """Names a change of the case's that finds nothing to change."""
        where = f"the first {case.requests:,} requests" if case.requests else "this recording"
        effort = self.effort(case)
        if case.fix != NO_FIX and effort == self.effort(replace(case, fix=NO_FIX)):
            return f"nothing in {where} gains from the fix: {fix_in_words(case.fix)}"
        if case.traits.batches and effort == self.effort(replace(case, mode="thin")):
            return f"no more reads in {where} can share a getMany"
        return None

    def find(self, mode: str, target: Target, probe: Probe) -> Dataset:
        if MODES[mode].reads_files:
            return _Recorded(self.program)
        has_batches = self.program.has_get_many
        if target.is_old and (has_batches or self.program.calls & {"settimecontext", "treeopen"}):
            raise MdsbenchError(
                f"{target.server} is older than MDSplus 7.79, where a getMany, a time context or a "
                "TreeOpen in an expression may harm other users. Use --mode distributed"
            )
        if has_batches or MODES[mode].batches:
            probe(partial(_check_get_many, target))
        return _Recorded(self.program)


@dataclass
class _Recorded(Dataset):
    program: Program

    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        hands = Hands(deal(self.program.conversations, case))
        return Task(hands, StopRule(is_pass=True), SignalChecker())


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


def _as_dealt(case: Case) -> Case:
    """The case with only the axes that decide its clients' steps."""
    mode = case.mode if case.traits.batches else "thin"
    names = ("clients", "batch", "requests", "fix", "pauses")
    return Case(mode=mode, **{name: getattr(case, name) for name in names})


@functools.lru_cache(maxsize=256)
def _demands(program: Program, case: Case) -> list[Demand]:
    return list(map(_demand_of, deal(program.conversations, case)))


def _demand_of(hand: list[Step]) -> Demand:
    reads = [read for step in hand for read in reads_in(step)]
    return Demand(
        connections=sum(isinstance(step, Connect) for step in hand),
        opens=sum(isinstance(step, Open) for step in hand),
        requests=sum(isinstance(step, Read | Batch | Close) for step in hand),
        reads=sum(len(read.items) or 1 for read in reads),
        evaluations=sum(not read.expression.uses for read in reads),
        data_bytes=sum(read.received_bytes for read in reads),
        pause_s=sum(step.seconds for step in hand if isinstance(step, Pause)),
    )


def _check_get_many(target: Target, engine: Engine) -> None:
    with closing(engine.thin(target)) as session:
        probes.check_get_many(session)
