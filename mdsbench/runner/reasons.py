"""Learns how the slowest signals are stored, so that an answer can say why they are slow."""

from functools import partial
from itertools import chain, zip_longest

from mdsbench.analysis.figures.steps import figures_by_signal
from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import Target
from mdsbench.hosts.host import Service
from mdsbench.model.budget import Budget
from mdsbench.model.modes import MODES
from mdsbench.model.result import Result
from mdsbench.probes.picking import ClientPaths, storage_of
from mdsbench.probes.walk import SHOTS_WALKED, Source
from mdsbench.runner.exploring import rationed
from mdsbench.testbeds.base import Testbed
from mdsbench.testbeds.pools import run_probe
from mdsbench.testbeds.site.safeguards import wait_to_connect

_MOST_SIGNALS = 200
_LEAST_SECONDS, _MOST_SECONDS, _SHARE_OF_THE_TIME_LEFT = 0.3, 8, 0.1
_PATIENCE = 2.5
"""A probe is killed when it has taken this many times as long as it may."""


def look_at_slow_signals(
    result: Result,
    mode: str,
    target: Target,
    pool: Service[ClientPool],
    testbed: Testbed,
    budget: Budget,
) -> None:
    """Fills `result.nodes`, from the files that a case has read."""
    plan, rankings = result.plan, []
    for record in result.cases:
        timed = {n: each.ms_per_read or 0 for n, each in figures_by_signal(record).items()}
        rankings.append(sorted(filter(timed.get, timed), key=lambda n: -timed[n]))
    slowest = dict.fromkeys(n for n in chain(*zip_longest(*rankings)) if n is not None)
    in_trees = [n for n in slowest if plan.signals[n].tree]
    signals = {n: plan.signals[n] for n in in_trees[:_MOST_SIGNALS]}
    seconds = min(_MOST_SECONDS, _SHARE_OF_THE_TIME_LEFT * budget.left_s)
    is_site = testbed.name == "site"
    if not signals or seconds < _LEAST_SECONDS or budget.left_s < 2 / plan.settings.connect_rate:
        return
    source = ClientPaths(target) if MODES[mode].reads_files else Source(target)
    shots = sorted(set(plan.shots) - result.bad_shots.keys())[-SHOTS_WALKED:]
    work = rationed(partial(storage_of, source, signals, shots), seconds, plan.settings)
    if is_site:
        wait_to_connect(plan.settings)
    result.nodes, size = run_probe(pool, work, _PATIENCE * seconds, is_site)
    testbed.looked(size)
