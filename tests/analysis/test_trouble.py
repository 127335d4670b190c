"""Signs of trouble, in tallies made to order and in runs through a proxy that misbehaves."""

import itertools
import json
import time

import pytest

from mdsbench import summarize
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.judge.changes import compare
from mdsbench.clients.pass_client import ShotTimes
from tests.answers import findings_of
from tests.runner.test_bad_data import Proxy, opens, options, run
from tests.support import cli
from tests.synthetic import passes, run_at, tallies
from tests.workloads.test_own_data import write_shots


@pytest.fixture
def server(serve, tmp_path):
    return serve(write_shots(tmp_path / "own"))


def codes(server, fate, **others):
    with Proxy(server, fate).running() as address:
        summary = summarize(run(address, **others))
    assert not summary.failed
    return {each.code for each in findings_of(summary)}


def alarms(result):
    return summarize(result).rows[0].remarks_of(~(Kind.NOTE | Kind.BUSY_MACHINE))


def with_shots(readings):
    """Passes in which a client read these shots, each given with its work and its seconds."""
    result, times = passes(), ShotTimes()
    for reading in readings:
        times.add(*reading)
    for tally in tallies(result.cases[0]):
        tally.slowdowns, tally.wall_s = times.slowdowns(), 10
    return result


@pytest.mark.parametrize(
    ("readings", "drifts"),
    [
        pytest.param([(n % 3, n % 3, 1 + n / 50) for n in range(30)], True, id="read again"),
        pytest.param([(1, 1, 1 + n / 5000) for n in range(5000)], True, id="read very often"),
        pytest.param([(n, "same", 1 + n / 50) for n in range(30)], True, id="like shots"),
        pytest.param([(n, n, 1 + n) for n in range(30)], False, id="ever larger shots"),
        pytest.param([(n % 9, "same", 1 + n % 9) for n in range(22)], False, id="costlier shots"),
        pytest.param([(n, "same", 1 + n) for n in range(3)], False, id="too few to tell"),
    ],
)
def test_drift_in_a_pass_is_like_work_that_takes_ever_longer(readings, drifts):
    assert [each.kind for each in alarms(with_shots(readings))] == [Kind.DRIFT] * drifts


def test_a_pass_compares_whole_shots_so_costly_signals_at_its_end_are_no_drift(server):
    def slow_last_signal(request):
        time.sleep(0.1 if b"COUNT" in request else 0)

    with Proxy(server, slow_last_signal).running() as address:
        result = run(address, shots="10-12", rounds=4)
    # Three shots that are each read once give one comparison at most.
    assert all(len(tally.slowdowns) <= 1 for tally in tallies(result.cases[0]))
    assert not summarize(result).rows[0].remarks_of(Kind.DRIFT)


def test_a_pass_that_reads_its_shots_again_stores_their_slowdowns(server):
    assert run(server, shots="10", rounds=1, duration=1).cases[0].rounds[0].tally.slowdowns


@pytest.mark.parametrize("is_the_machine", [False, True])
def test_rounds_that_slow_are_put_down_to_the_machine_if_its_cpu_slowed(is_the_machine):
    rates = [100, 90, 80, 70, 60]
    result = run_at(1, rates=rates, mode="thin")
    for tally, rate in zip(tallies(result.cases[0]), rates, strict=True):
        tally.user_s = 10 / rate if is_the_machine else 0.1
    [drift] = alarms(result)
    assert (drift.kind, "own CPU time" in drift.detail) == (Kind.DRIFT, is_the_machine)


@pytest.mark.parametrize(("reads", "starves"), [([400, 410, 390, 20], True), ([9, 8, 9, 2], False)])
def test_one_slow_client_among_four_is_starved_unless_chance_explains_it(reads, starves):
    result = passes(clients=4)
    for tally in tallies(result.cases[0]):
        tally.reads_by_client = reads
    assert [each.kind for each in alarms(result)] == [Kind.STARVED] * starves


def test_a_connection_that_drops_once_is_reported_and_fails_nothing(server):
    visits = itertools.count()
    assert "dropped" in codes(server, lambda request: opens(request, 14) and next(visits) == 1)


def test_compare_names_opening_when_opens_get_slower():
    found = compare(summarize(passes()), summarize(passes(open_s=0.6)), 0.05)
    assert found.regressed
    assert "opening, ms a read" in [cost.name for cost in found.grew(found.changes[0])]


def test_advise_goes_on_without_a_shot_that_turns_bad_during_its_search(server):
    visits = itertools.count()

    def turns_bad(request):
        time.sleep(0.005)  # So that getmany wins, and is confirmed.
        return opens(request, 15) and next(visits) >= 2

    fixed = {"mode": "thin,getmany", "wire_compression": "0,", "malloc": "default,"}
    with Proxy(server, turns_bad).running() as address:
        given = options(address, shots="14-17", rounds=3, format="json", budget=60, **fixed)
        done = cli("advise", *(f"--{k.replace('_', '-')}={v}" for k, v in given.items()))
    assert done.returncode == 1, done.stderr
    advice = json.loads(done.stdout)
    assert list(advice["bad_shots"]) == ["15"]
    assert not advice["recommendation"].startswith("No advice: nothing but")
