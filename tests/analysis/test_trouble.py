"""Real runs through a proxy that misbehaves, and what their reports say of it."""

import itertools
import json
import threading
import time
from collections import Counter

import pytest

from mdsbench import summarize
from mdsbench.analysis.judge.changes import compare
from mdsbench.engines.builtin import BuiltinEngine
from tests.answers import findings_of
from tests.engines.test_interoperability import listen
from tests.runner.test_bad_data import Proxy, opens, options, run
from tests.support import cli
from tests.workloads.test_own_data import write_shots


@pytest.fixture
def server(host, tmp_path):
    return listen(host, BuiltinEngine(), write_shots(tmp_path / "own"), {})


def codes(server, fate, **others):
    with Proxy(server, fate).running() as address:
        summary = summarize(run(address, **others))
    assert not summary.failed
    return {each.code for each in findings_of(summary)}


def test_a_connection_whose_answers_get_ever_slower_drifts(server):
    calls = Counter()

    def ever_slower(request):
        calls[threading.current_thread()] += 1
        time.sleep(0.001 * calls[threading.current_thread()])

    assert "drift" in codes(server, ever_slower, rounds=1, duration=4)


def test_one_slow_connection_among_four_is_starved(server):
    slow = set()

    def slow_from_shot_11(request):
        if opens(request, 11):
            slow.add(threading.current_thread())
        if threading.current_thread() in slow:
            time.sleep(0.2)

    assert "starved" in codes(server, slow_from_shot_11, rounds=1, clients=4, duration=1)


def test_a_connection_that_drops_once_is_reported_and_fails_nothing(server):
    visits = itertools.count()
    assert "dropped" in codes(server, lambda request: opens(request, 14) and next(visits) == 1)


def test_compare_names_opening_when_opens_get_slower(server):
    def slow_opens(request):
        time.sleep(0.1 if opens(request, *range(10, 20)) else 0)

    with Proxy(server, slow_opens).running() as address:
        found = compare(*(summarize(run(each, rounds=3)) for each in (server, address)), 0.05)
    assert found.regressed or found.doubt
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
