"""The local copies that a run has begun. Each host holds the shots that its clients read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from mdsbench.clients import copy_clients
from mdsbench.clients.job import CopyPlace, Job
from mdsbench.clients.probes import PROBE_SECONDS
from mdsbench.clients.requests import EveryShot
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import Host, in_parallel
from mdsbench.hosts.private_folder import PrivateFolder
from mdsbench.model.axes import Case
from mdsbench.model.copies import source_of
from mdsbench.model.result import CaseResult, LocalCopy, Round
from mdsbench.runner.groups import HostClients
from mdsbench.runner.placement import Pools
from mdsbench.testbeds.pools import run_probe

_MOST_SECONDS_TO_FLUSH = 600


@dataclass
class Draft:
    """A copy, from before its first shot until the run ends."""

    maker: CaseResult
    """The thin clients that make it, in a first pass. They are no case of the result."""
    shots: list[int]
    folders: dict[Host, str] = field(default_factory=dict)
    by_client: dict[int, str] = field(default_factory=dict)
    """The folder on each client's host, by the client's number."""
    made: LocalCopy | None = None

    def with_place(self, job: Job) -> Job:
        """The job, for clients that make or read this copy."""
        requests = job.task.requests
        assert isinstance(requests, EveryShot)
        task = replace(job.task, requests=replace(requests, shots=self.shots))
        return replace(job, task=task, copy=CopyPlace(self.by_client, frozenset(requests.shots)))

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (MdsbenchError, OSError) as error:
            self.maker.rounds.append(Round(failure=str(error)))


class Copies:
    def __init__(self, pools: Pools, on_other_machines: bool) -> None:
        self._pools, self._on_other_machines = pools, on_other_machines
        self._private: PrivateFolder | None = None
        self._drafts: dict[Case, Draft] = {}

    def why_not(self, case: Case) -> str | None:
        """Why one of the case's hosts could not hold a copy, if so."""
        for host in self._pools.client_hosts(case):
            try:
                run_probe(host.pool, copy_clients.check_this_host, PROBE_SECONDS, at_a_site=False)
            except MdsbenchError as error:
                return f"on {host.pool.host.facts.hostname}, {error}"
        return None

    def is_made(self, case: Case, shots: list[int]) -> bool:
        """One that holds a shot which has since proved bad has the cost of another job."""
        draft = self._drafts.get(source_of(case))
        return bool(draft and draft.made and draft.made.shots == len(shots))

    def draft_for(self, record: CaseResult, shots: list[int]) -> Draft:
        """Cases that differ only in how they read the copy share one."""
        source = source_of(record.case)
        draft = self._drafts.get(source)
        if draft and draft.made and not self.is_made(record.case, shots):
            self.discard(record.case)
        if source not in self._drafts:
            draft = self._drafts[source] = Draft(CaseResult(source, work=record.work), shots)
            with draft.noting_failure():
                for host in self._pools.client_hosts(source):
                    folder = draft.folders[host.pool.host] = self._new_folder(host.pool.host)
                    draft.by_client |= {i.number: folder for own in host.processes for i in own}
        return self._drafts[source]

    def finish(self, draft: Draft, shots: list[int]) -> None:
        """`shots` are those that the maker did not find to be bad."""

        def flush(host: HostClients) -> int:
            work = partial(copy_clients.flush, draft.folders[host.pool.host])
            return run_probe(host.pool, work, _MOST_SECONDS_TO_FLUSH, at_a_site=False)

        with draft.noting_failure():
            sizes = in_parallel(flush, self._pools.client_hosts(draft.maker.case))
            draft.made = LocalCopy(draft.maker.first_pass, len(shots), sum(sizes))

    def discard(self, case: Case) -> None:
        for host, folder in self._drafts.pop(source_of(case)).folders.items():
            with suppress(MdsbenchError):  # A host that is lost removes its own.
                host.call(Agent.remove_folder, folder)

    def close(self) -> None:
        """A batch system may kill what outlasts the run, so no removal is left until then."""
        if self._private:
            self._private.close()
        else:
            in_parallel(self.discard, self._drafts)

    def _new_folder(self, host: Host) -> str:
        if self._on_other_machines:
            return host.call(Agent.new_folder)
        # Nothing that a lab's host starts can outlive the lab, to remove a folder after it.
        self._private = self._private or PrivateFolder()
        return self._private.new_folder()
