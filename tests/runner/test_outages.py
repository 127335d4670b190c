"""A server that goes away stops a run, and takes none of its rounds with it."""

import threading
from pathlib import Path

import psutil
import pytest

import mdsbench
from mdsbench.runner.run import Observer
from tests.runner.test_faults import ends_of_a_connection
from tests.support import background, cli, flags, wait_until
from tests.testbeds.test_site import relay, server  # noqa: F401
from tests.workloads.test_own_data import own  # noqa: F401

DOWN_IN_ROUND_3 = "echo >> calls; test $(wc -l < calls) != 3 || touch down"


def is_up(count):
    return not Path("down").exists()


def test_a_run_keeps_its_rounds_and_goes_on_once_the_server_is_back(server):  # noqa: F811
    with relay(server, admit=is_up) as (address, _):
        options = {"server": address, "workload": "small", "mode": "thin", "rounds": 4}
        done = cli("run", *flags(**options, before_round=DOWN_IN_ROUND_3, output="r.json"))
        before = mdsbench.load_result("r.json")
        Path("down").unlink()
        assert cli("run", "--resume=r.json").returncode == 0
    assert (done.returncode, before.finished, before.cases[0].failure) == (1, False, None)
    assert "no longer lets us in" in done.stderr
    assert "2 rounds" in done.stdout
    after = mdsbench.load_result("r.json").cases[0].rounds
    assert (len(after), after[:2]) == (4, before.cases[0].rounds)


@pytest.mark.parametrize("hangs", [False, True])
def test_a_death_in_a_pass_is_no_bad_shot(own, hangs):  # noqa: F811
    class Gate:
        is_shut, released = False, threading.Event()

        def wait(self, timeout):
            if self.is_shut and hangs:
                self.released.wait(timeout)
            elif self.is_shut:
                raise ConnectionError

    class Killer(Observer):
        rounds = 0

        def progress(self, result, done, total, upcoming):
            self.rounds = len(result.cases[0].rounds)

        def shots_read(self, done, total):
            Gate.is_shut |= bool(self.rounds and done)

    with relay(own["server"], lambda count: hangs or not Gate.is_shut, flowing=Gate()) as (at, _):
        options = own | {"server": at, "mode": "thin", "rate": 25, "timeout": 3, "rounds": 3}
        result = mdsbench.run(mdsbench.load_plan(**options, engine="builtin"), observer=Killer())
        Gate.released.set()
    [record] = result.cases
    assert (result.finished, result.bad_shots, record.failure) == (False, {}, None)
    assert len(record.rounds) == 1
    assert 0 < len(record.unfinished.shots_left) < 10
    assert not hangs or any("may still be busy" in each for each in result.notices)


def test_advise_saves_what_it_had_measured(server):  # noqa: F811
    with relay(server, admit=is_up) as (address, _):
        options = {"server": address, "workload": "small", "output": "r.json"}
        done = cli("advise", *flags(**options, before_round=DOWN_IN_ROUND_3))
    assert done.returncode == 2
    assert "saved in r.json" in done.stderr
    cases = mdsbench.load_result("r.json").cases
    assert sum(len(each.rounds) for each in cases) == 2
    assert not any(each.failure for each in cases)


def test_the_doctor_says_when_it_has_left_a_request_behind(server):  # noqa: F811
    class Gate:
        def wait(self, timeout):
            if len(arrivals) > 1:
                released.wait(timeout)

    released = threading.Event()
    with relay(server, flowing=Gate()) as (address, arrivals):
        done = cli("doctor", f"--server={address}", "--engine=builtin", "--timeout=1")
        released.set()
    assert "ps -C mdsip" in done.stderr


@pytest.mark.parametrize("victim", ["listener", "host"])
def test_losing_our_own_server_or_a_host_keeps_the_rounds_too(victim):
    options = {"workload": "small", "mode": "thin", "testbed": "loopback", "duration": 0.5}
    with background("run", *flags(**options, rounds=200, output="r.json")) as running:
        wait_until(Path("r.json").exists)
        if victim == "listener":
            wait_until(lambda: ends_of_a_connection(running))["listener"].kill()
        else:
            for agent in psutil.Process(running.process.pid).children():
                agent.kill()
        status, _, errors = running.finish()
    result = mdsbench.load_result("r.json")
    assert (status, result.finished, result.cases[0].failure) == (1, False, None)
    assert result.cases[0].rounds and "The run stopped" in errors
