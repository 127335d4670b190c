"""From a case to the job that its clients are given."""

from collections.abc import Sequence
from functools import partial

from mdsbench.clients.checks import KnownDigests
from mdsbench.clients.job import Capped, Finite, FlatOut, Job, Repeat, Request, Window
from mdsbench.clients.probes import digest_if_close
from mdsbench.clients.starting import aside
from mdsbench.fixtures.definition import SHOTS, TREE, workloads
from mdsbench.plan.axes import Case
from mdsbench.plan.link import Link
from mdsbench.plan.settings import Settings
from mdsbench.runner.round import Team
from mdsbench.testbeds.base import Arrangement

_PATIENCE_SECONDS = 20
_SLOWEST_CPU_BYTES_PER_S = 5e6
_MOST_ROUND_TRIPS, _SMALLEST_WINDOW_BYTES = 200, 8000


class Jobs:
    def __init__(self, settings: Settings, connect_interval_s: float) -> None:
        self._settings, self._connect_interval_s = settings, connect_interval_s
        self._vetted: dict[tuple[Case, str], str | None] = {}

    def for_case(self, case: Case, arrangement: Arrangement, teams: Sequence[Team]) -> Job:
        assert arrangement.manifest
        node, cap = workloads()[case.workload], self._settings.max_mb_s
        facts = arrangement.manifest.workloads[case.workload]
        request = Request(TREE, SHOTS[case.compression], node.name)
        timeout = self._settings.timeout or _timeout(case, facts.data_bytes)
        digests = {facts.digest}
        if not node.is_exact:
            digests |= self._vet(case, arrangement, teams, request, timeout)
        return Job(
            mode=case.mode,
            target=arrangement.target,
            requests=Repeat(request),
            stop=Finite(case.requests) if case.requests else Window(self._settings.duration),
            pacing=Capped(cap * 1e6) if cap else FlatOut(),
            checker=KnownDigests({node.name: frozenset(digests)}),
            timeout=timeout,
            connect_interval_s=self._connect_interval_s,
        )

    def _vet(
        self,
        case: Case,
        arrangement: Arrangement,
        teams: Sequence[Team],
        request: Request,
        timeout: float,
    ) -> set[str]:
        """Check the node within tolerance, once on each machine, and accept the digests seen."""
        pools = {(case, team.pool.host.facts.machine): team.pool for team in teams}
        assert arrangement.manifest
        node, recipe = workloads()[case.workload], arrangement.manifest.recipe
        probe = partial(digest_if_close, case.mode, arrangement.target, request, node, recipe)
        for key in pools.keys() - self._vetted.keys():
            self._vetted[key] = aside(pools[key], probe, timeout)
        return {digest for key in pools if (digest := self._vetted[key])}


def _timeout(case: Case, size: int) -> float:
    """Several times what a read could take with every client sharing the link or one CPU."""
    link = Link.parse(case.link)
    slowest = min(_SLOWEST_CPU_BYTES_PER_S, (link.bits_per_s or 1e12) / 8 / 3)
    round_trips = _MOST_ROUND_TRIPS + size / _SMALLEST_WINDOW_BYTES
    return _PATIENCE_SECONDS + case.clients * size / slowest + round_trips * link.round_trip_s
