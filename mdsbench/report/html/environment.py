"""Where and how a result was measured."""

from collections import defaultdict
from collections.abc import Iterable

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.words import count, number
from mdsbench.model.result import Result

_SETTINGS = ("rounds", "duration", "timeout", "seed", "max_mb_s", "tune_hosts", "tree_path")
"""The user's commands, such as the launcher, are left out: they may hold secrets."""


def tables(result: Result) -> list[Table]:
    every = [_run(result), _hosts(result), _software(result), _profiles(result), _sysctls(result)]
    return [table.trimmed() for table in every if table.rows]


def _run(result: Result) -> Table:
    settings = {name: getattr(result.plan.settings, name) for name in _SETTINGS}
    rows = [
        ["mdsbench", result.mdsbench],
        ["Started", result.started],
        *([["Took", f"{result.elapsed_s:,.0f} s"]] if result.elapsed_s else []),
        *(
            [f"--{name.replace('_', '-')}", str(value)]
            for name, value in settings.items()
            if value is not None
        ),
    ]
    return Table("The run", ["What", "Value"], "ll", rows)


def _hosts(result: Result) -> Table:
    rows = _by_host(
        (host, (f.hostname, f.cpu, count(f.cpus), number(f.memory_bytes / 1e9), f.kernel, f.python))
        for host, f in result.hosts.items()
    )
    headers = ["Hosts", "Machine", "CPU", "CPUs", "Memory\nGB", "Kernel", "Python"]
    return Table("Hosts", headers, "lllrrll", rows)


def _software(result: Result) -> Table:
    rows = _by_host(
        (host, (s.engine_version, s.numpy, " ".join(f"{k}={v}" for k, v in s.variables.items())))
        for record in result.cases
        for host, s in record.software.items()
    )
    return Table("The clients' software", ["Hosts", "Engine", "numpy", "Variables"], "llll", rows)


def _profiles(result: Result) -> Table:
    rows = _by_host(
        (host, (record.case.profile, key, value))
        for record in result.cases
        for host, values in record.tuning.sysctls.items()
        for key, value in values.items()
    )
    return Table("What the profiles set", ["Hosts", "Profile", "Key", "Value"], "llll", rows)


def _sysctls(result: Result) -> Table:
    rows = _by_host(
        (host, setting) for host, facts in result.hosts.items() for setting in facts.sysctls.items()
    )
    rows.sort(key=lambda row: row[1])
    if len({row[0] for row in rows}) == 1:
        rows = [["", *row[1:]] for row in rows]
    return Table("TCP settings, as found", ["Hosts", "Key", "Value"], "lll", rows)


def _by_host(entries: Iterable[tuple[str, tuple[str, ...]]]) -> list[list[str]]:
    """Hosts that are alike share a row."""
    alike: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for host, cells in entries:
        alike[cells][host] = None
    return [[", ".join(hosts), *cells] for cells, hosts in alike.items()]
