"""A site's own data as the lab's server holds it."""

from collections.abc import Mapping, Sequence

from mdsbench.clients.job import Task
from mdsbench.engines.base import Target
from mdsbench.model.axes import Case
from mdsbench.workloads.archive.search import Archive
from mdsbench.workloads.base import Dataset, Probe, Workload


class ServedArchive(Dataset):
    """The workload finds its data here just as it does on a site's server, with the same checks."""

    def __init__(self, archive: Archive, workloads: Mapping[str, Workload]) -> None:
        self.folder, self._workloads = archive.folders[0], workloads
        self._found: dict[tuple[str, str], Dataset] = {}
        """The datasets so far, by the mode and the server's installation."""

    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        key = case.mode, case.server_mdsplus
        if key not in self._found:
            probe = next(iter(machines.values()))
            self._found[key] = self._workloads[case.workload].find(case.mode, target, probe)
        return self._found[key].task(case, target, shots, machines)
