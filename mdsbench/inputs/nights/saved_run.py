"""A run that pytest-benchmark saved, with `--benchmark-json` or `--benchmark-autosave`."""

import math
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.nights.fields import Amount, Positive
from mdsbench.model.axes import AXES, Case
from mdsbench.model.night import Measurement, Night, Rate, WritesMade
from mdsbench.model.options import moment

_KEPT_COLUMNS = (
    *("engine", "testbed", "own_data", "bad_shots", "missing_shots", "missing_reads"),
    *("ranged_reads", "resampled_reads"),
    *("engine_version", "client_version", "server_version"),
    *("round_trips_per_read", "open_round_trips", "wire_mb_per_read"),
)
_MACHINE = {"node": "hostname", "release": "kernel", "python_version": "python"}


class _Stats(Struct):
    """The times of a record's rounds, in seconds."""

    rounds: Annotated[int, msgspec.Meta(ge=1, lt=10**15)]
    mean: Positive
    median: Positive
    stddev: Amount
    data: list[Positive] = []


class _WriteColumns(Struct):
    writes: Amount | None = None
    late_writes: Amount | None = None
    write_mb_s_total: Positive | None = None
    write_ci_low: Positive | None = None


class _Record(Struct):
    fullname: str
    stats: _Stats
    extra_info: dict[str, Any] = {}


class _SavedRun(Struct):
    datetime: str
    benchmarks: list[_Record]
    machine_info: dict[str, Any] = {}
    commit_info: dict[str, Any] = {}


def night_of_saved_run(file: Path, content: bytes) -> Night:
    run = msgspec.json.decode(content, type=_SavedRun)
    if not run.benchmarks:
        raise MdsbenchError("it holds no benchmark")
    measurements = list(map(_measurement, run.benchmarks))
    return Night(file, moment(run.datetime), measurements, False, surroundings=_surroundings(run))


def _measurement(record: _Record) -> Measurement:
    stats, info = record.stats, record.extra_info
    if stats.data:
        variance = Rate.of(stats.data).variance
    else:
        # This is the variance of the logarithms, if those are normal.
        spread = math.log1p((stats.stddev / stats.mean) ** 2)
        variance = spread / stats.rounds if stats.rounds > 1 else None
    if not {"mb_s_total", "workload", "mode"} <= info.keys():
        return Measurement(record.fullname, None, Rate(1 / stats.median, stats.rounds, variance))
    case = msgspec.convert({k: info[k] for k in ("experiment", *AXES) if k in info}, Case)
    kept = {name: info[name] for name in _KEPT_COLUMNS if name in info}
    columns = vars(case) | msgspec.convert(kept, dict[str, str | int | float | None])
    mb_s = info["mb_s_total"] if case.clients else info.get("write_mb_s_total")
    rate = Rate(msgspec.convert(mb_s, Positive), stats.rounds, variance)
    writes = _writes(msgspec.convert(info, _WriteColumns), stats.rounds)
    return Measurement(record.fullname, case, rate, columns, "", "failed_gate" in info, writes)


def _writes(saved: _WriteColumns, rounds: int) -> WritesMade | None:
    """The low end of the interval stands for the rate, since its variance was not saved."""
    if not (saved.writes and (mb_s := saved.write_ci_low or saved.write_mb_s_total)):
        return None
    late_share = None if saved.late_writes is None else saved.late_writes / saved.writes
    return WritesMade(Rate(mb_s, rounds, 0 if saved.write_ci_low else None), late_share)


def _surroundings(run: _SavedRun) -> dict[str, str]:
    found = {name: run.machine_info.get(key) for key, name in _MACHINE.items()}
    if isinstance(cpu := run.machine_info.get("cpu"), dict):
        found |= {"cpu": cpu.get("brand_raw"), "cpus": cpu.get("count")}
    found["commit"] = str(run.commit_info.get("id") or "")[:12]
    return {name: str(value) for name, value in found.items() if value}
