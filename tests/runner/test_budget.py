"""A budget ends a command, whatever is slow. Each slow thing here would outlast the test."""

import json
import threading
import time
from pathlib import Path

import pytest

import mdsbench
from mdsbench.model.budget import Budget
from mdsbench.runner.run import Observer
from mdsbench.runner.stopwatch import Allowance, CutError, Pace, Stopwatch
from tests.runner.test_bad_data import Proxy
from tests.support import background, cli, flags, rows_of, words
from tests.testbeds.test_site import relay, server  # noqa: F401
from tests.workloads.test_own_data import own  # noqa: F401

FIXTURE = {"workload": "small", "mode": "thin", "testbed": "loopback"}
BUSY = "its mdsip may still be busy"


def test_a_round_that_cannot_fit_is_not_begun_and_the_run_says_what_it_needs():
    done = cli("run", *flags(**FIXTURE, duration=1000, budget=100))
    assert done.returncode == 1
    assert "the rest need --budget 22m or more" in done.stderr


def test_a_run_that_its_budget_ended_goes_on_with_a_new_one():
    slow_once = "echo >> calls; test $(wc -l < calls) != 3 || sleep 1000"
    options = flags(**FIXTURE, rounds=4, before_round=slow_once, output="r.json")
    with background("run", *options, "--budget=15") as running:
        status, out, _ = running.finish()
        assert not running.processes()
    before = mdsbench.load_result("r.json")
    assert (status, before.finished, len(before.cases[0].rounds)) == (0, False, 2)
    assert "--resume r.json --budget" in words(out)

    assert cli("run", "--resume=r.json", "--budget=100").returncode == 0
    after = mdsbench.load_result("r.json")
    assert (after.finished, after.needed_s, len(after.cases[0].rounds)) == (True, None, 4)


@pytest.mark.parametrize("command", ["run", "advise"])
def test_a_budget_that_ends_in_the_first_look_fails_and_says_so(server, command):  # noqa: F811
    with relay(server, flowing=threading.Event()) as (address, _):
        done = cli(command, *flags(server=address, workload="small", budget=4))
    assert done.returncode == 2
    assert "ended during the set-up" in done.stderr


def test_a_request_that_outlasts_the_budget_is_no_failure_but_is_told(own):  # noqa: F811
    flowing, notices = threading.Event(), []
    flowing.set()

    class Stalling(Observer):
        notice = notices.append

        def shots_read(self, done, total):
            if done:
                flowing.clear()

    with relay(own["server"], flowing=flowing) as (address, _):
        options = own | {"server": address, "mode": "thin", "rate": 20, "timeout": 1000}
        plan = mdsbench.load_plan(**options, engine="builtin", rounds=1, budget=12)
        result = mdsbench.run(plan, observer=Stalling())
        flowing.set()
    [record] = result.cases
    assert (record.rounds, result.bad_shots, result.finished) == ([], {}, False)
    assert record.cut and result.needed_s
    assert sum(BUSY in each for each in notices) == 1


def test_a_hopeless_case_is_cut_short_and_the_quick_one_has_its_rounds(own):  # noqa: F811
    with Proxy(
        own["server"], lambda request: time.sleep(3 * (b"WAVE" in request))
    ).running() as slow:
        options = own | {"server": f"{slow},{own['server']}", "mode": "thin"}
        done = cli("run", *flags(**options, rounds=3, budget=24, output="r.json"), "--format=csv")
    behind, quick = rows_of(done.stdout)
    assert (done.returncode, quick["rounds"], behind["mb_s_total"]) == (0, "3", "")
    assert "cut short, having taken at least" in behind["reason"]
    assert "so the round was cut short" in words(cli("show", "r.json").stdout)


def test_advice_that_there_was_no_time_for_names_the_budget_that_it_needs():
    once = "test -e first && sleep 1000; touch first"
    done = cli("advise", *flags(**FIXTURE, before_round=once, budget=12, format="json"))
    advice = json.loads(done.stdout)
    assert Path("first").exists() and not advice["changes"]
    assert "The whole search needs --budget" in advice["recommendation"]


def test_advise_fails_if_nothing_was_measured():
    done = cli("advise", *flags(**FIXTURE, before_round="sleep 1000", budget=10))
    assert done.returncode == 2
    assert "Give --budget" in done.stderr


@pytest.mark.parametrize(
    ("seconds", "shots_begun", "imposed_s", "slowdown"),
    [(6, 1, 0, 3), (6, 2, 0, None), (6, 1, 2, None), (30, 3, 0, 5), (1.9, 0, 0, None)],
)
def test_a_trial_is_judged_against_the_same_work(
    monkeypatch, seconds, shots_begun, imposed_s, slowdown
):
    [rival] = mdsbench.load_plan(**FIXTURE).cases()
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    stopwatch = Stopwatch(Budget(), Allowance(), {rival: Pace(6, {1: 0, 2: 2, 3: 4})})
    stopwatch.clients_start()
    monkeypatch.setattr(time, "monotonic", lambda: seconds)
    try:
        stopwatch.look(shots_begun, imposed_s)
    except CutError:
        assert stopwatch.cut(3, 3).slowdown == slowdown
    else:
        assert slowdown is None
