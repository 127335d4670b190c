"""Writers, and the readers that follow them in the shot that is being written."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from mdsbench.clients.job import StopRule, Task
from mdsbench.clients.probes import PROBE_SECONDS
from mdsbench.engines.base import WRITING, Engine, Target
from mdsbench.engines.choice import environment_for
from mdsbench.engines.installation import HOW_TO_GET_IT
from mdsbench.errors import LostError
from mdsbench.hosts.host import Host, Service
from mdsbench.model.axes import Case
from mdsbench.model.fixtures import Recipe
from mdsbench.model.plan import Plan
from mdsbench.model.result import Work
from mdsbench.model.writes import ALONE, NEWEST, SCRATCH_TREE, SEGMENT
from mdsbench.workloads.base import Dataset, Probe, Workload
from mdsbench.workloads.writes import amounts, folders, shot
from mdsbench.workloads.writes.claim import SILENCE_SECONDS, Claim
from mdsbench.workloads.writes.pattern import NewestSegments, Pattern

_RELEASE_SECONDS = 3


class Writes(Workload):
    """Every case with writers uses this, whatever its readers' workload is."""

    kind = "writes"

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._run = f"R{os.urandom(4).hex()}"
        self._folder: folders.RunFolder | None = None
        self._claims: list[Service[Claim]] = []

    @classmethod
    def names(cls) -> list[str]:
        return [ALONE, NEWEST]

    @property
    def trees(self) -> list[str]:
        return [SCRATCH_TREE]

    def work(self, case: Case) -> Work:
        return Work(self.kind, read_bytes=amounts.write_bytes(case))

    def unsupported(self, case: Case, engine: Engine) -> str | None:
        if WRITING not in engine.features:
            return f"the {engine.name} engine is read-only; writers need MDSplus. {HOW_TO_GET_IT}"
        return self.ruled_out(case)

    def ruled_out(self, case: Case) -> str | None:
        """Why no engine could run the case's writers, if none could."""
        settings = self.plan.settings
        if not case.as_writers.traits.uses_server:
            return "writers go through the server; give --write-mode thin or distributed"
        if case.workload == NEWEST and case.clients and case.write != SEGMENT:
            return f"the workload {NEWEST} reads segments, so it needs --write {SEGMENT}"
        least = amounts.least_writes(case, settings)
        if amounts.most_writes(case, settings) < least:
            return (
                f"a round needs {amounts.disk_bytes(case, least) / 1e6:,.0f} MB of disk, which is "
                f"over --scratch-mb {settings.scratch_mb:,g}; raise that, or write less"
            )
        left = amounts.rate_caps(case, settings)[0]
        if left is not None and left <= 0:
            return "the writers' pace uses up --max-mb-s; raise that, or write less"
        return None

    def pattern(self, case: Case) -> Pattern:
        """Readers that follow the writers start first, so they are given one segment to find."""
        first = int(case.workload == NEWEST and case.clients > 0)
        recipe = Recipe(case.data, case.write_size)
        most = amounts.most_writes(case, self.plan.settings)
        return Pattern(self._run, case.write, recipe, case.writers, first, most)

    def folder(self) -> Path:
        """The scratch folder of the servers that the run starts. It is made when first needed."""
        if self._folder is None:
            given = self.plan.settings.scratch
            self._folder = folders.RunFolder(Path(given) if given else folders.usual_folder())
        return self._folder.path

    def claim(self, host: Host, target: Target, probe: Probe) -> tuple[str, int | None]:
        """Takes a site's scratch folder until `close`, and empties it. Also gives its room."""
        folder, engine = probe(partial(_folder_and_engine, target))
        service = host.start(host.call(environment_for, engine), Claim, engine, target, self._run)
        if service.within(SILENCE_SECONDS + PROBE_SECONDS).call(Claim.take, folder):
            self._claims.append(service)
        else:
            service.stop()
        return folder, probe(partial(shot.look, target, self._run))

    def prepare(self, case: Case, engine: Engine, notice: Callable[[str], None]) -> Dataset:
        return _ScratchShot(self, self.folder())

    def find(self, mode: str, target: Target, probe: Probe) -> Dataset:
        return _ScratchShot(self, None)

    def close(self) -> None:
        if self._folder:
            self._folder.close()
        while self._claims:
            service = self._claims.pop()
            with suppress(LostError):  # The claim ends with its process too.
                service.within(_RELEASE_SECONDS).call(Claim.release)
            service.stop()


def _folder_and_engine(target: Target, engine: Engine) -> tuple[str, Engine]:
    """A probe, which also gives the engine as it is installed on the probe's host."""
    return shot.find_folder(target, engine), engine


class _ScratchShot(Dataset):
    def __init__(self, writes: Writes, folder: Path | None) -> None:
        self._writes, self.folder = writes, folder

    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        newest = NewestSegments(self._writes.pattern(case))
        return Task(newest, StopRule(window_s=self._writes.plan.settings.duration), newest)
