"""A recording as one server holds it: what each case's clients are given to do there."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial

from mdsbench.clients.checks import SignalChecker
from mdsbench.clients.job import StopRule, Task
from mdsbench.clients.probes import is_valueless, valueless_among
from mdsbench.clients.reader import value_or_error
from mdsbench.clients.script import Batch, Close, FileHands, Hands, Open, Read, Step
from mdsbench.engines.base import Engine, EngineSession, Target, data_of
from mdsbench.engines.tree_paths import Term, terms_of
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import Case
from mdsbench.model.spans import Span
from mdsbench.tdi.syntax import operand
from mdsbench.workloads.base import Dataset, Probe, probe_each
from mdsbench.workloads.replay.dealing import deal
from mdsbench.workloads.replay.fixes import visits_in
from mdsbench.workloads.replay.node_records import Fetch, NodeRecord, records_of
from mdsbench.workloads.replay.parts import Parts
from mdsbench.workloads.replay.program import Conversation, Program


@dataclass
class RecordedFiles(Dataset):
    """A distributed program, for clients that make its file operations again."""

    program: Program
    is_moved: bool
    """Whether the trees are to be found by the run's tree path, and not where the program did."""

    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        hands = deal(self.program.conversations, case, self.program.time_of(case.requests))
        server, folders = place_of_files(target, self.is_moved)
        return task_of(FileHands(hands, server=server, folders=folders))


def place_of_files(target: Target, is_moved: bool) -> tuple[str, str | None]:
    """The server and the folders, as `FileHands` takes them."""
    terms = terms_of(target.tree_path) or [Term(target.server, "")]
    server = terms[0].server
    folders = ";".join(each.folder for each in terms if each.server == server)
    return server, folders if is_moved else None


@dataclass
class RecordedRequests(Dataset):
    """A program's reads as expressions. It looks first at whatever could do harm on this server."""

    program: Program
    parts: Parts
    has_own_process: bool = False
    _records: dict[Fetch, NodeRecord | None] = field(default_factory=dict)
    _rehearsed: dict[Span, set[int]] = field(default_factory=lambda: defaultdict(set))
    _valueless: dict[Span, set[int]] = field(default_factory=lambda: defaultdict(set))

    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        probe, until = next(iter(machines.values())), self.program.time_of(case.requests)
        conversations = self.program.conversations
        if self.program.facts.is_of_files:
            conversations = self._as_signals(case, target, probe, until)
        if case.span and target.is_old:
            raise MdsbenchError(
                f"{target.server} is older than MDSplus 7.79, where a time context may harm "
                "other users. Drop --time-range and --resample"
            )
        valueless = self._valueless[case.span]
        in_part = partial(self.parts.applied, case, target, probe)
        hands = deal(conversations, case, until, valueless, in_part)
        # Taking a read out of a getMany may let another one in.
        while not case.traits.reads_files and self._rehearse(hands, case.span, target, probe):
            hands = deal(conversations, case, until, valueless, in_part)
        self._check_batches(hands, case.span)
        return task_of(Hands(hands, self.has_own_process))

    def _check_batches(self, hands: list[list[Step]], span: Span) -> None:
        steps, valueless = (step for hand in hands for step in hand), self._valueless[span]
        if any(isinstance(s, Read) and s.items and s.key in valueless for s in steps):
            raise MdsbenchError(
                "an item of the program's own getMany has no value on this server, which would "
                "crash mdsip. Check that the server holds the same data"
            )

    def _as_signals(
        self, case: Case, target: Target, probe: Probe, until: float
    ) -> list[Conversation]:
        reads = [read for own in self.program.node_reads(until) for read in own if read.is_named]
        new = dict.fromkeys(read.fetch for read in reads if not read.lacks_its_data)
        fetches = sorted((each for each in new if each not in self._records), key=lambda f: f[0])
        look = partial(records_of, case.mode, target, self.program.allowed)
        self._records |= probe_each(probe, look, fetches)
        conversations, why = self.program.as_signals(self._records, until)
        if why:
            raise MdsbenchError(f"mode {case.mode} gives no rate, since {why}")
        return conversations

    def _rehearse(self, hands: list[list[Step]], span: Span, target: Target, probe: Probe) -> bool:
        """Returns whether any item was new."""
        scripts = scripts_for(hands, self._rehearsed[span])
        answers = probe_each(probe, partial(valueless_in, target), scripts)
        self._valueless[span].update(*(found for _, found in answers))
        self._rehearsed[span].update(*map(keys_in, scripts))
        return bool(scripts)


def task_of(hands: Hands) -> Task:
    return Task(hands, StopRule(is_pass=True), SignalChecker())


def scripts_for(hands: list[list[Step]], seen: set[int]) -> list[list[Step]]:
    """The parts of the hands that hold an item which is not among `seen`. Each can run alone."""
    scripts, seen = [], set(seen)
    for hand in hands:
        visits = visits_in(hand)
        parts = [each.steps for each in visits] if all(v.stands_alone for v in visits) else [hand]
        for part in parts:
            if new := keys_in(part) - seen:
                scripts.append(part)
                seen |= new
    return scripts


def keys_in(steps: list[Step]) -> set[int]:
    """The reads that go in a getMany, and the recorded getManys."""
    batched = {read.key for each in steps if isinstance(each, Batch) for read in each.reads}
    return batched | {each.key for each in steps if isinstance(each, Read) and each.items}


def valueless_in(target: Target, scripts: list[list[Step]], engine: Engine) -> Iterator[set[int]]:
    """The keys of each script's reads that have no value. It runs on a client host."""
    with closing(engine.thin(target)) as session:
        for script in scripts:
            yield {key for step in script for key in _take(session, step)}


def _take(session: EngineSession, step: Step) -> list[int]:
    match step:
        case Open(shot):
            with suppress(Exception):  # The round will count it.
                session.open(*shot)
        case Close(expression, arguments):
            value_or_error(session, expression.text, *arguments)
        case Batch(reads) if not any(each.arguments for each in reads):
            found = valueless_among(session, [data_of(each.expression.text) for each in reads])
            return [each.key for each, is_so in zip(reads, found, strict=True) if is_so]
        case Batch(reads):
            return [each.key for each in reads if _has_no_value(session, each, "data")]
        case Read() if step.items:
            # The program's own getMany did not ask for the data of its items, so neither do we.
            found = [_has_no_value(session, each, "evaluate") for each in step.items]
            return [step.key] if any(found) else []
        case Read() if step.expression.sets or step.expression.changes_context:
            _has_no_value(session, step, "data")  # Later reads depend on it.
    return []


def _has_no_value(session: EngineSession, read: Read, function: str) -> bool:
    return is_valueless(session, f"{function}({operand(read.expression.text)})", *read.arguments)
