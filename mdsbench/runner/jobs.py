"""From a case to the job that its clients are given."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from mdsbench.clients import calls
from mdsbench.clients.job import Job
from mdsbench.clients.pacing import Capped, FixedRate, FlatOut, Pacing
from mdsbench.engines.base import Engine
from mdsbench.model.axes import EXTRAS, Case
from mdsbench.model.link import Link
from mdsbench.model.loss import LEAST_TIMEOUT_S, SEGMENT_BYTES
from mdsbench.model.result import CaseResult
from mdsbench.model.settings import Settings
from mdsbench.runner.groups import HostClients
from mdsbench.runner.stopwatch import Stopwatch
from mdsbench.testbeds.base import Arrangement
from mdsbench.testbeds.pools import run_probe
from mdsbench.workloads.base import Probe
from mdsbench.workloads.writes.amounts import rate_caps

R = TypeVar("R")

_LEAST_TIMEOUT_SECONDS = 20
_UNKNOWN_SIZE_TIMEOUT_SECONDS = 120
_SLOWEST_CPU_BYTES_PER_S = 5e6
_SECONDS_PER_CLIENT = 0.05
_MOST_ROUND_TRIPS, _SMALLEST_WINDOW_BYTES = 200, 8000
_TIMEOUTS_PER_LOSS = 2


def job_for(
    record: CaseResult,
    shots: Sequence[int],
    settings: Settings,
    arrangement: Arrangement,
    hosts: Sequence[HostClients],
    stopwatch: Stopwatch,
    on_bytes: Callable[[int], None],
) -> Job:
    """`on_bytes` hears what each of the workload's untimed looks has received."""
    case = record.case
    timeout = step_timeout(case, record.work.request_bytes, settings)
    machines = {
        host.pool.host.facts.machine: _counted(
            probe_on(host, arrangement, timeout, settings, stopwatch), on_bytes
        )
        for host in hosts
    }
    pacing: Pacing = FixedRate(case.rate) if case.rate else FlatOut()
    if (cap := rate_caps(case, settings)[0]) and not case.traits.reads_a_copy:
        pacing = Capped(pacing, cap)
    return Job(
        mode=case.mode,
        target=arrangement.target,
        task=arrangement.dataset.task(case, arrangement.target, shots, machines),
        pacing=pacing,
        timeout=timeout,
        connect_interval_s=arrangement.connect_interval_s,
        habit=case.habit,
        reconnects=record.reconnects,
        extras=EXTRAS[case.include],
        evict=arrangement.dataset.folder if case.cache == "cold" else None,
        has_writers_beside=bool(case.writers),
    )


def probe_on(
    host: HostClients,
    arrangement: Arrangement,
    usual_timeout: float,
    settings: Settings,
    stopwatch: Stopwatch | None = None,
) -> Probe:
    def probe(work: Callable[[Engine], R], timeout: float | None = None) -> R:
        if stopwatch:
            stopwatch.check_allowance()
        answer = run_probe(host.pool, work, timeout or usual_timeout, settings.testbed == "site")
        time.sleep(arrangement.connect_interval_s)  # That was a connection too.
        return answer

    return probe


def _counted(probe: Probe, on_bytes: Callable[[int], None]) -> Probe:
    def counted(work: Callable[[Engine], R], timeout: float | None = None) -> R:
        answer, size = probe(partial(_with_bytes_received, work), timeout)
        on_bytes(size)
        return answer

    return counted


def _with_bytes_received(work: Callable[[Engine], R], engine: Engine) -> tuple[R, int]:
    before = calls.bytes_received()
    return work(engine), calls.bytes_received() - before


def step_timeout(case: Case, size: int | None, settings: Settings) -> float:
    """Several times what a request could take with every client sharing the link or one CPU."""
    link = Link.parse(case.link)
    if settings.timeout:
        return settings.timeout
    if size is None:
        return _UNKNOWN_SIZE_TIMEOUT_SECONDS
    slowest = min(_SLOWEST_CPU_BYTES_PER_S, (link.bits_per_s or 1e12) / 8 / 3)
    sharing = case.clients * (size / slowest + _SECONDS_PER_CLIENT)
    round_trips = _MOST_ROUND_TRIPS + size / _SMALLEST_WINDOW_BYTES
    losses = case.loss_share * (_MOST_ROUND_TRIPS + size / SEGMENT_BYTES)
    stalls_s = losses * _TIMEOUTS_PER_LOSS * (LEAST_TIMEOUT_S + link.round_trip_s)
    return _LEAST_TIMEOUT_SECONDS + sharing + round_trips * link.round_trip_s + stalls_s
