"""What a kind of workload provides. Nothing outside this package asks which kind it has."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from mdsbench.clients.job import Task
from mdsbench.engines.base import Engine, Target
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import Case
from mdsbench.model.plan import Plan
from mdsbench.model.recording import Shot
from mdsbench.model.result import CaseResult, Work
from mdsbench.model.settings import Settings
from mdsbench.model.tally import Tally

R = TypeVar("R")
T = TypeVar("T")

_SECONDS_OF_A_PROBE = 2


class Probe(Protocol):
    """Does untimed work on a client host, in a process that has the engine loaded."""

    def __call__(self, work: Callable[[Engine], R], timeout: float | None = None) -> R: ...


def probe_each(
    probe: Probe, work: Callable[[list[T], Engine], Iterator[R]], items: list[T]
) -> Iterator[tuple[T, R]]:
    """Yields each item with `work`'s answer, from as many probes as keep each of them short."""
    while items:
        answers = probe(partial(_answers_in_time, work, items))
        yield from zip(items, answers, strict=False)
        items = items[len(answers) :]


def _answers_in_time(
    work: Callable[[list[T], Engine], Iterator[R]], items: list[T], engine: Engine
) -> list[R]:
    answers, deadline = [], time.monotonic() + _SECONDS_OF_A_PROBE
    for answer in work(items, engine):
        answers.append(answer)
        if time.monotonic() > deadline:
            break
    return answers


class Dataset(ABC):
    """A workload's data, as one server holds it."""

    folder: Path | None = None
    """Where its trees are, if we serve them."""
    defaults: Mapping[str, Any] = {}
    """The data's values for the axes that a plan leaves open."""

    def lacks(self, case: Case) -> str | None:
        """Why the case cannot run on this data, if it cannot."""
        return None

    def sizes(self, case: Case) -> tuple[int | None, int | None]:
        """The bytes of one read's value and of its stored record, where they are known."""
        return None, None

    @abstractmethod
    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        """What the clients do in one round. `machines` has a probe for each that they run on."""

    def samples(
        self, mode: str, target: Target, probe: Probe, unread: Container[int]
    ) -> Iterator[Callable[[], str]]:
        """The reads that `doctor` tries, in none of the shots `unread`. Each says what it read, or
        raises with the reason."""
        return iter(())


@dataclass(frozen=True)
class Demand:
    """What one client will ask of the server in a round."""

    connections: int
    opens: int
    requests: int
    reads: int
    """A request may hold several."""
    evaluations: int
    """The reads that start from the tree, and not from a variable."""
    data_bytes: int
    pause_s: float


class Workload(ABC):
    """One kind of work, for one plan."""

    kind: ClassVar[str]
    chosen_by: ClassVar[str | None] = None
    """A setting that makes every case of the plan one of this kind."""
    settings: ClassVar[Sequence[str]] = ()
    """The settings that mean nothing to other kinds."""
    borrowed_axes: ClassVar[Sequence[str]] = ()
    """The axes that it takes though they are declared for another kind."""
    uses_own_paths: ClassVar[bool] = False
    """Whether the user's `<tree>_path` variables lead to its trees."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @classmethod
    @abstractmethod
    def names(cls) -> Iterable[str]:
        """The values of the axis `workload` that belong to this kind."""

    @classmethod
    def chosen_through(cls, settings: Settings) -> str | None:
        """The setting that makes this the plan's kind, if one does."""
        return cls.chosen_by if cls.chosen_by and getattr(settings, cls.chosen_by) else None

    @classmethod
    def usual_axes(cls, settings: Settings, servers: Sequence[str]) -> dict[str, list[Any]]:
        """Values for the axes that the user leaves open, where its inputs suggest some."""
        return {}

    def with_inputs(self) -> Plan:
        """The plan, with whatever this kind reads from the user's files."""
        return self.plan

    @property
    @abstractmethod
    def trees(self) -> list[str]:
        """The trees that its clients open."""

    @property
    def shots(self) -> list[int]:
        """The shots of the user's own trees that its clients open."""
        return self.plan.shots

    @property
    def follows_own_paths(self) -> bool:
        """Whether a distributed client finds these trees by the user's `<tree>_path` variables."""
        return self.uses_own_paths

    def shots_to_open(self, case: Case, numbers: Sequence[int]) -> list[Shot]:
        """The user's own trees that MDSplus will read in a round over these shots."""
        return []

    @abstractmethod
    def work(self, case: Case) -> Work:
        """The facts that the result keeps, so that analysis never asks us."""

    def reads_in_a_round(self, case: Case) -> int | None:
        """How many reads a round makes, or None where it is a timed window."""
        return None

    def demands(self, case: Case) -> list[Demand]:
        """What each client asks in a round. It is empty unless that is known request by request."""
        return []

    def why_other_work(self, case: Case, tally: Tally) -> str | None:
        """Why a round that counted this was not the work that the user asked about, if so."""
        return None

    def needs_ptdata(self, case: Case) -> bool:
        return False

    def unsupported(self, case: Case, engine: Engine) -> str | None:
        """Why the engine cannot do this work, if it cannot."""
        return None

    def prepare(self, case: Case, engine: Engine, notice: Callable[[str], None]) -> Dataset:
        """The data for a server that we start."""
        raise MdsbenchError(f"{self.kind} needs --server HOST:PORT")

    def find(self, mode: str, target: Target, probe: Probe) -> Dataset:
        """The data on a server that already runs. Raises if this mode cannot read it."""
        raise MdsbenchError(f"{self.kind} needs a server that the run starts. Drop --server")

    def record_for(self, case: Case) -> CaseResult:
        return CaseResult(case, work=self.work(case))
