"""`run --tune-hosts`, against a stand-in for /proc/sys."""

import signal
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench import load_plan, load_result
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.hosts.agent import Agent
from mdsbench.model.sysctls import KEYS, RECEIVE_BUFFERS, SEND_BUFFERS
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.tuner import Tuner
from mdsbench.tuning.sysctl import Sysctls
from tests.support import background, cli, flags, measure, rows_of, wait_until

FOUND = {RECEIVE_BUFFERS: "4096 131072 6291456", SEND_BUFFERS: "4096 16384 4194304"}
OPTIONS = {"workload": "small", "mode": "thin", "testbed": "loopback", "output": "out.json"}


@pytest.fixture
def sysctls(tmp_path, monkeypatch):
    (tmp_path / "sys/net/ipv4").mkdir(parents=True)
    monkeypatch.setenv("MDSBENCH_SYSCTL_ROOT", str(tmp_path / "sys"))
    monkeypatch.setenv("MDSBENCH_STATE_DIR", str(tmp_path / "state"))
    for key, value in FOUND.items():
        (tmp_path / "sys" / key.replace(".", "/")).write_text(value)
    return lambda: Sysctls().read(FOUND)


def test_nothing_changes_without_the_request(sysctls):
    done = cli("run", *flags(**OPTIONS, profile="large-buffers"))
    assert (done.returncode, sysctls()) == (2, FOUND)
    assert "--tune-hosts" in done.stderr


def test_profiles_toggle_between_rounds_and_the_host_is_restored(sysctls):
    Path("mine.conf").write_text("sudo sysctl -w net.ipv4.tcp_wmem='4096 16384 9999999'\n")
    done = cli("run", *flags(**OPTIONS, profile="default,mine.conf", tune_hosts="all", rounds=2))
    assert done.returncode == 0, done.stderr
    seen = [
        {each.sysctls["server"][SEND_BUFFERS] for each in case.rounds}
        for case in load_result("out.json").cases
    ]
    assert seen == [{FOUND[SEND_BUFFERS]}, {"4096 16384 9999999"}]
    assert sysctls() == FOUND
    assert "stands in for /proc/sys" in done.stderr
    said = "Tuned server, client, and restored every sysctl there"
    assert said in done.stderr
    assert said in load_result("out.json").notices


def test_a_congestion_control_that_only_a_stand_in_took_is_restored_and_not_tested(sysctls):
    setting = Path("sys/net/ipv4/tcp_congestion_control")
    setting.write_text("cubic")
    options = {"congestion": "default,nosuch", "tune_hosts": "server"}
    summary = measure(workload="small", mode="thin", testbed="loopback", **options)
    seen = summary.rows[1].record.rounds[0].sysctls["server"]
    assert seen["net.ipv4.tcp_congestion_control"] == "nosuch"
    assert summary.comparisons[0].verdict == "not tested"
    assert setting.read_text().strip() == "cubic"


def test_conditions_are_judged_on_the_host_that_is_tuned(sysctls, host, monkeypatch):
    Path("mine.conf").write_text(f"[sysctl]\nuname_regex=^Linux\n{SEND_BUFFERS}=1 2 3\n")
    with monkeypatch.context() as coordinator:
        coordinator.setattr("os.uname", lambda: ["Plan9"])
        plan = load_plan(workload="small", profile="mine.conf", tune_hosts="all")
    assert not plan.profiles["mine.conf"].settings
    with closing(Tuner(Context(plan, BuiltinEngine(), print), host, [host])) as tuner:
        tuner.begin()
        tuner.apply(plan.cases()[0])
        assert sysctls()[SEND_BUFFERS] == "1 2 3"


def test_the_lab_skips_a_congestion_control_that_it_may_not_use(lab):
    allowed, available = (
        set(Path(f"/proc/sys/net/ipv4/tcp_{which}_congestion_control").read_text().split())
        for which in ("allowed", "available")
    )
    if not available - allowed:
        pytest.skip("this host allows every congestion control that it has")
    for name, algorithm in (("no", min(available - allowed)), ("yes", "reno")):
        Path(f"{name}.conf").write_text(f"net.ipv4.tcp_congestion_control = {algorithm}")
    refused, ran = measure(workload="small", mode="thin", profile="no.conf,yes.conf").rows
    assert (refused.figures.status, ran.figures.status) == ("skipped", "ok")
    assert "sysctl -w net.ipv4.tcp_allowed_congestion_control" in refused.figures.reason


@pytest.mark.parametrize(("ending", "status"), [("true", 1), ("false", 2)])
def test_a_host_left_tuned_fails_the_run_and_hides_nothing(sysctls, ending, status):
    path = Sysctls().path(SEND_BUFFERS)
    jam = f"if test -e out.json; then chmod a-w {path}; {ending}; fi"
    options = flags(**OPTIONS, profile="large-buffers", tune_hosts="all", rounds=2, format="csv")
    done = cli("run", *options, "--before-round", jam)
    assert (done.returncode, rows_of(done.stdout)[0]["status"]) == (status, "ok")
    assert "still tuned" in done.stderr
    assert "restored every" not in done.stderr
    assert ("--before-round" in done.stderr) == (ending == "false")


def test_a_restore_that_was_not_seen_is_told(sysctls, host):
    notices = []
    plan = load_plan(workload="small", profile="large-buffers", tune_hosts="all")
    tuner = Tuner(Context(plan, BuiltinEngine(), notices.append), host, [host])
    tuner.begin()
    tuner.apply(plan.cases()[0])
    host.call(Agent.close)
    tuner.close()
    assert "mdsbench tuning status" in notices[-1]
    wait_until(lambda: sysctls() == FOUND)


def test_the_lab_ignores_a_stand_in(sysctls, lab):
    [row] = measure(workload="raw", mode="thin", profile="small-buffers").rows
    assert row.record.rounds[0].server.traffic.send_buffer <= 131072
    assert sysctls() == FOUND
    assert row.figures.status == "ok"


def test_a_lab_with_no_buffers_of_its_own_says_that_they_were_not_applied(lab, monkeypatch):
    monkeypatch.setitem(KEYS, RECEIVE_BUFFERS, replace(KEYS[RECEIVE_BUFFERS], host_wide=True))
    [row] = measure(workload="small", mode="thin", profile="small-buffers").rows
    assert RECEIVE_BUFFERS in row.record.tuning.not_applied


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_an_ended_run_restores_the_host(sysctls, blow):
    options = flags(**OPTIONS, profile="large-buffers", tune_hosts="all", rounds=200)
    with background("run", *options) as running:
        wait_until(Path("out.json").exists)
        assert sysctls() != FOUND
        running.process.send_signal(blow)
        running.finish()
        wait_until(lambda: not running.processes(), seconds=10)
    assert sysctls() == FOUND
