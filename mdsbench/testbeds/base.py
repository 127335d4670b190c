"""What a testbed provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any, ClassVar

from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import Engine, Target
from mdsbench.engines.installation import installation_at
from mdsbench.engines.mdsplus import MdsplusEngine
from mdsbench.errors import LostError, printable
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import Host, Service
from mdsbench.hosts.sockets import Snapshot
from mdsbench.model.address import UDT
from mdsbench.model.axes import Case
from mdsbench.model.budget import Budget
from mdsbench.model.copies import NO_H5PY, source_of, why_no_copy
from mdsbench.model.counters import Packets, Usage
from mdsbench.model.path import SitePath
from mdsbench.model.plan import Plan
from mdsbench.model.result import CaseResult, Ceiling, Round, Tuning
from mdsbench.model.settings import Settings
from mdsbench.model.sysctls import KEYS
from mdsbench.tuning.warnings import warnings_for
from mdsbench.workloads.archive.search import Archive, find_archive
from mdsbench.workloads.base import Dataset, Workload
from mdsbench.workloads.registry import workloads_of
from mdsbench.workloads.writes.workload import Writes


@dataclass(frozen=True)
class Context:
    """What a run gives its testbed: the plan, the engine, and ways to reach the user."""

    plan: Plan
    engine: Engine
    notice: Callable[[str], None]
    confirm: Callable[[str], bool] = lambda question: False
    budget: Budget = field(default_factory=Budget)

    @cached_property
    def workloads(self) -> dict[str, Workload]:
        return workloads_of(self.plan)

    @cached_property
    def writes(self) -> Writes:
        """The writers' workload. Readers that follow the writers have the same object."""
        shared = (each for each in self.workloads.values() if isinstance(each, Writes))
        return next(shared, None) or Writes(self.plan)

    @cached_property
    def archive(self) -> Archive | None:
        """Searches the plan's archive, if it has one, and tells the user what was found."""
        if not (given := self.plan.settings.archive):
            return None
        [workload] = set(self.workloads.values())
        archive = find_archive(given, workload.trees, workload.shots)
        functions = "".join(f", and the TDI functions in {each}" for each in archive.functions)
        self.notice(printable(f"Serving the tree path {archive.tree_path} read-only{functions}"))
        for note in archive.notes:
            self.notice(note)
        return archive

    def needs_ptdata(self, case: Case) -> bool:
        return self.workloads[case.workload].needs_ptdata(case)

    def unsupported(self, case: Case) -> str | None:
        """Why the engine cannot measure the case on any testbed, if it cannot."""
        if case.traits.reads_a_copy:
            lacks_h5py = not (
                self.plan.settings.hosts or find_spec("h5py")
            )  # Hosts have their own.
            reason = why_no_copy(case) or self.unsupported(source_of(case))
            return reason or (NO_H5PY if lacks_h5py else None)
        workloads: list[Workload] = [self.writes] if case.writers else []
        workloads += [self.workloads[case.workload]] if case.clients else []
        server = self.server_engine(case)
        reasons = (w.unsupported(case, each) for w in workloads for each in (self.engine, server))
        return self.why_no_udt(case) or next(filter(None, reasons), server.unsupported(case))

    def why_no_udt(self, case: Case) -> str | None:
        """Why the case cannot have UDT on any testbed, if it asks for it."""
        if case.transport == UDT and not case.traits.uses_server:
            return f"mode {case.mode} uses no server, and so no transport"
        if not case.uses_udt:
            return None
        if case.relay == "on":
            return "the relay carries only TCP"
        return self.engine.why_no_udt() or self.server_engine(case).why_no_udt()

    def server_engine(self, case: Case) -> Engine:
        """The engine of a server that we start for the case. The clients' may be another."""
        named = case.server_mdsplus
        return MdsplusEngine(installation_at(named)) if named else self.engine

    def warn_about_profiles(self, host: Host, only: Container[str] = KEYS) -> None:
        identity = host.call(Agent.identity)
        for name, anywhere in self.plan.profiles.items():
            whole = anywhere.on(identity)
            profile = replace(
                whole, settings={k: v for k, v in whole.settings.items() if k in only}
            )
            for warning in warnings_for(profile, host.facts.sysctls, host.facts.memory_bytes):
                self.notice(f"Profile {name} on {host.name}: {warning}")


@dataclass(frozen=True)
class Arrangement:
    """A testbed as it stands ready for one case."""

    target: Target
    dataset: Dataset
    tuning: Tuning = field(default_factory=Tuning)
    server_is_seen: bool = True
    connect_interval_s: float = 0
    """The least time between two new connections, over all clients."""
    notes: list[str] = field(default_factory=list)
    """What a reader must know about how the case reaches its trees."""
    server_versions: list[str] = field(default_factory=list)
    """What each server that the case reads from says of its release."""


@dataclass(frozen=True)
class ServerState:
    usage: Usage | None
    connections: Snapshot | None
    others: Snapshot | None = None
    """The connections of the server's other users."""
    crash: str | None = None
    testbed_cpu_s: float = 0
    """The CPU time used so far by the testbed's own processes, other than the server."""
    packets: Packets | None = None


@dataclass(frozen=True)
class PlannedRound:
    case: Case
    shots: int = 0
    """How many of the plan's shots it reads."""
    is_first_pass: bool = False


class Testbed(ABC):
    name: ClassVar[str]
    defaults: Mapping[str, Any] = {}
    """This testbed's values for the axes that a plan leaves open."""

    clients: list[Host]
    server: Host | None
    stop_reason: str | None = None
    """Why no more rounds may run here."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.ceilings: dict[str, Ceiling] = {}
        """What plain TCP achieves on each link, once `prepare` has measured it."""
        self.paths: dict[str, SitePath] = {}
        """The measured path to each of a site's servers, by address."""
        self.server_versions: dict[str, str] = {}
        self.idle_pools: dict[str, Service[ClientPool]] = {}
        """By installation, those that the set-up started on the first client host."""

    @property
    def hosts(self) -> list[Host]:
        return [self.server, *self.clients] if self.server else list(self.clients)

    @property
    def writers(self) -> list[Host]:
        """The writers' hosts. Readers fill the hosts from the first, so these are from the last."""
        return self.clients[::-1]

    @classmethod
    def ruled_out(cls, case: Case, settings: Settings) -> str | None:
        """Why the case cannot run here, as far as that is known without starting anything."""
        return None

    def unsupported(self, case: Case) -> str | None:
        """Why the case cannot run here, if it cannot."""
        return self.ruled_out(case, self._context.plan.settings)

    @abstractmethod
    def prepare(self, cases: list[Case]) -> None:
        """Do whatever may be refused, before any round starts."""

    def expect(self, rounds: Sequence[PlannedRound]) -> None:  # noqa: B027
        """Learn, before each round, which are still to come. A search cannot say."""

    @abstractmethod
    def arrange(self, case: Case) -> Arrangement:
        """Set up the links, sysctls and servers for a round of the case."""

    @abstractmethod
    def server_state(self) -> ServerState | None:
        """Counters from the server's side, if we can see it."""

    def crash(self) -> str | None:
        """What went wrong with a server that we started, if anything did."""
        return None

    def looked(self, received_bytes: int) -> None:  # noqa: B027
        """Learn what an untimed look before a round has used. It may set `stop_reason` too."""

    def round_progressed(self, received_bytes: int) -> None:  # noqa: B027
        """Learn what the running round has used so far. Setting `stop_reason` ends the round."""

    def amend(self, measured: Round) -> None:  # noqa: B027
        """Correct what the clients counted in a round, where the testbed knows better."""

    def outage(self, record: CaseResult, measured: Round) -> str | None:
        """What has gone away, if a round failed for that reason and not through its case."""
        try:
            for host in self.hosts:
                host.call(Agent.clock)
        except LostError as error:
            return str(error)
        # A listener that forks serves no request itself, so no case can have crashed it.
        forks = record.case.server_model == "process" and not record.case.uses_udt
        if forks and record.rounds and "listener died" in (measured.failure or ""):
            return "the server died"
        return None

    @abstractmethod
    def round_ended(self, record: CaseResult, measured: Round) -> None:
        """React to a finished round: restart servers, back off, or set `stop_reason`."""

    def close(self) -> None:
        for host in self.hosts:
            host.close()
