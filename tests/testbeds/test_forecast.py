"""A run at a site states upper bounds in one line, and keeps to them."""

import re
from contextlib import ExitStack
from functools import partial

import pytest

import mdsbench
from mdsbench.model.result import CaseResult, HostRound, Round
from mdsbench.model.roles import Role
from mdsbench.model.tally import Tally
from mdsbench.runner.run import Observer
from mdsbench.testbeds.base import PlannedRound
from mdsbench.testbeds.site import site
from mdsbench.testbeds.site.costs import Cost
from mdsbench.testbeds.site.forecast import Forecast, expected_seconds
from mdsbench.testbeds.site.limits import Limits
from tests.support import BRIEF, cli, measure, words
from tests.testbeds.test_site import relay, server  # noqa: F401

ELSEWHERE = "mds.example.org"
UNITS = {"s": 1, "minutes": 60, "hours": 3600, "MB": 1e6, "GB": 1e9, "TB": 1e12}
STATEMENT = re.compile(r"At most (\d+) (\w+) (\d+) connections at once and (\S+) (\w+)")


def stated(*texts):
    """Each statement's limits, as a reader would take them, with its connections at once."""
    found = []
    for text in texts:
        for seconds, time_unit, at_once, size, unit in STATEMENT.findall(text.replace(",", "")):
            limit = Cost(float(seconds) * UNITS[time_unit], float(size) * UNITS[unit])
            found.append((limit, int(at_once)))
    return found


def test_a_path_of_three_servers_counts_three_connections_for_each_client(server):  # noqa: F811
    with ExitStack() as cleanup:
        relays = [cleanup.enter_context(relay(server)) for _ in range(3)]
        first, second, third = (address for address, _ in relays)
        path = f"{first}::/none;{second}::/none;{third}::"
        options = {"workload": "small", "mode": "distributed", "clients": 2, "rounds": 3}
        summary = measure(server=third, tree_path=path, **options)
    assert summary.rows[0].figures.status == "ok"
    opened = sum(len(arrivals) for _, arrivals in relays)
    limits = stated(*summary.result.notices)
    assert opened >= 3 * 2 * 3
    assert [at_once for _, at_once in limits] == [6]


def test_a_subtrees_own_path_variable_counts_too(monkeypatch):
    monkeypatch.setenv("plant_path", "a.example.org::/d;b.example.org::/d")
    monkeypatch.setenv("part_path", "c.example.org::/d")
    options = {"tree": "plant", "signals": "S", "shots": "1", "clients": 2}
    plan = mdsbench.load_plan(server="a.example.org", mode="distributed", **options)
    assert Forecast(plan, plan.cases()).at_once == 6


@pytest.mark.parametrize(
    ("options", "least"),
    [
        # A distributed read takes 5 round trips, and there are 6 passes.
        (
            {"tree": "lab", "signals": "A,B", "shots": "1-12", "mode": "distributed"},
            Cost(6 * 24 * 5 * 0.08, 6 * 24 * 1e6),
        ),
        # Each client reads 8 MB at least 4 times in each of 10 rounds.
        ({"workload": "raw", "clients": 30}, Cost(1200 * 8 / 12, 1200 * 8e6)),
        ({"workload": "small", "requests": 600, "rate": 2, "rounds": 1}, Cost(600)),
        (
            {"workload": "small", "requests": 600, "habit": "reconnect", "connect_rate": 2},
            Cost(3000),
        ),
    ],
)
def test_no_limit_is_below_what_the_work_must_cost(options, least):
    plan = mdsbench.load_plan(server=ELSEWHERE, **options)
    [(limit, _)] = stated(*Forecast(plan, plan.cases()).statement())
    assert limit.seconds >= least.seconds
    assert limit.bytes >= least.bytes


def test_a_dry_run_gives_the_limits_and_what_to_expect():
    options = ["--workload=raw", "--mode=thin", "--requests=1000", "--quick"]
    text = words(cli("run", f"--server={ELSEWHERE}", *options, "--dry-run").stdout)
    [(limit, _)] = stated(text)
    assert 8e9 < limit.bytes < 16e9
    assert "read about 8 GB" in text


def test_the_expected_time_allows_for_a_slow_link():
    plan = mdsbench.load_plan(workload="raw", mode="thin", link="10mbit", requests=10, rounds=1)
    assert expected_seconds(plan, plan.cases()) == pytest.approx(64, rel=0.05)


def test_a_budget_sets_the_limits_whatever_the_work():
    options = ["--tree=lab", "--signals=A,B", "--shots=1-9000", "--budget=20s", "--max-mb-s=10"]
    text = words(cli("run", f"--server={ELSEWHERE}", *options, "--dry-run").stdout)
    [(limit, _)] = stated(text)
    assert limit.seconds == 20
    assert 200e6 <= limit.bytes < 600e6


def test_the_limits_of_a_budget_stop_even_the_first_round():
    run = Simulated(1, workload="raw", budget=20, max_mb_s=10)
    run.play(Cost(10, 1e10))
    assert (run.left, len(run.notices)) == (1, 1)
    assert "rounds read more" in run.limits.stop_reason


def test_a_run_that_comes_to_its_final_limit_stops_and_keeps_its_rounds(server, monkeypatch):  # noqa: F811
    class Hurried(Observer):
        now, last = 0, ""

        def notice(self, text):
            self.last = text

        def progress(self, result, done, total, upcoming):
            if done == 2:
                self.now = stated(*result.notices)[-1][0].seconds - 1

    observer = Hurried()
    monkeypatch.setattr(site, "Limits", partial(Limits, clock=lambda: observer.now))
    options = BRIEF | {"engine": "builtin", "workload": "small", "mode": "thin", "rounds": 3}
    result = mdsbench.run(mdsbench.load_plan(server=server, **options), observer=observer)
    [case] = result.cases
    assert (result.finished, len(case.rounds), case.failure) == (False, 2, None)
    assert "stopped short of its limit" in observer.last


class Simulated:
    """Plays rounds of a given cost to `Limits`, and fails if one passes the last stated limit."""

    def __init__(self, rounds, **options):
        plan = mdsbench.load_plan(server=ELSEWHERE, mode="thin", rounds=rounds, **options)
        [self.case] = plan.cases()
        self.notices = Forecast(plan, [self.case]).statement()
        self.used, self.left = Cost(), rounds
        self.limits = Limits(plan, [self.case], self.notices.append, lambda: self.used.seconds)

    def play(self, cost, looks=200):
        limits, before = self.limits, self.used
        limits.expect([PlannedRound(self.case)] * self.left)
        limits.clients_start()
        for look in range(1, looks + 1):
            so_far = cost * (look / looks)
            self.used, limit = before + so_far, stated(*self.notices)[-1][0]
            assert self.used.seconds <= limit.seconds
            assert self.used.bytes <= limit.bytes
            limits.round_progressed(so_far.bytes)
            if limits.stop_reason:
                return
        measured = Round({Role.READERS: [HostRound("here", 1, cost.seconds, Tally())]})
        limits.round_ended(CaseResult(self.case, [measured]), measured)
        self.left -= 1


USUAL = Cost(10, 1e9)


@pytest.mark.parametrize(
    ("excess", "cause"),
    [
        (Cost(seconds=900), "reads take longer"),
        (Cost(bytes=1e11), "rounds read more"),
    ],
)
def test_a_limit_is_raised_aloud_in_the_first_round_and_stops_a_later_one(excess, cause):
    early, late = (Simulated(3, workload="raw", requests=125) for _ in range(2))
    for _ in range(3):
        early.play(USUAL + excess)
    assert (early.left, early.limits.stop_reason) == (0, None)
    assert any(f"raised, since {cause}" in text for text in early.notices)

    late.play(USUAL)
    late.play(USUAL + excess)
    assert late.left == 2
    assert cause in late.limits.stop_reason


@pytest.mark.parametrize("looks", [1, 200])
def test_rounds_that_are_merely_noisy_are_not_cut_short(looks):
    run = Simulated(5, workload="raw", duration=10)
    run.play(USUAL)
    for _ in range(4):
        run.play(Cost(29, 2.9e9), looks)
    assert (run.left, run.limits.stop_reason) == (0, None)


def test_rounds_that_a_bad_shot_voids_get_new_limits():
    run = Simulated(2, workload="raw", requests=125)
    run.play(USUAL)
    run.play(USUAL)
    run.left = 9
    for _ in range(9):
        run.play(USUAL)
    assert (run.left, run.limits.stop_reason) == (0, None)
    assert "raised" in run.notices[-1]
