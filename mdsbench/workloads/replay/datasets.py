"""A recording as one server holds it: what each case's clients are given to do there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from mdsbench.clients.checks import SignalChecker
from mdsbench.clients.job import StopRule, Task
from mdsbench.clients.script import FileHands, Hands, Read, Step
from mdsbench.engines.base import Target
from mdsbench.engines.tree_paths import Term, terms_of
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import Case
from mdsbench.workloads.base import Dataset, Probe, probe_each
from mdsbench.workloads.replay import rehearsal
from mdsbench.workloads.replay.dealing import deal
from mdsbench.workloads.replay.node_records import Fetch, NodeRecord, records_of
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
        terms = terms_of(target.tree_path) or [Term(target.server, "")]
        server = terms[0].server
        folders = ";".join(each.folder for each in terms if each.server == server)
        return _task(FileHands(hands, server=server, folders=folders if self.is_moved else None))


@dataclass
class RecordedRequests(Dataset):
    """A program's reads as expressions. It looks first at whatever could do harm on this server."""

    program: Program
    has_own_process: bool = False
    _records: dict[Fetch, NodeRecord | None] = field(default_factory=dict)
    _rehearsed: set[int] = field(default_factory=set)
    _valueless: set[int] = field(default_factory=set)

    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        probe, until = next(iter(machines.values())), self.program.time_of(case.requests)
        conversations = self.program.conversations
        if self.program.facts.is_of_files:
            conversations = self._as_signals(case, target, probe, until)
        hands = deal(conversations, case, until, self._valueless)
        # Taking a read out of a getMany may let another one in.
        while not case.traits.reads_files and self._rehearse(hands, target, probe):
            hands = deal(conversations, case, until, self._valueless)
        steps = (step for hand in hands for step in hand)
        if any(isinstance(s, Read) and s.items and s.key in self._valueless for s in steps):
            raise MdsbenchError(
                "an item of the program's own getMany has no value on this server, which would "
                "crash mdsip. Check that the server holds the same data"
            )
        return _task(Hands(hands, self.has_own_process))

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

    def _rehearse(self, hands: list[list[Step]], target: Target, probe: Probe) -> bool:
        """Returns whether any item was new."""
        scripts = rehearsal.scripts_for(hands, self._rehearsed)
        answers = probe_each(probe, partial(rehearsal.valueless_in, target), scripts)
        self._valueless.update(*(found for _, found in answers))
        self._rehearsed.update(*map(rehearsal.keys_in, scripts))
        return bool(scripts)


def _task(hands: Hands) -> Task:
    return Task(hands, StopRule(is_pass=True), SignalChecker())
