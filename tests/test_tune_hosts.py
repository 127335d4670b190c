"""`run --tune-hosts`, against a stand-in for /proc/sys."""

import signal
from pathlib import Path

import pytest

from mdsbench import load_result
from mdsbench.tuning.sysctl import RECEIVE_BUFFERS, SEND_BUFFERS, Sysctls
from tests.support import background, cli, flags, rows_of, wait_until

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
    [row] = rows_of(cli("run", *flags(**OPTIONS, profile="large-buffers", format="csv")).stdout)
    assert (row["status"], sysctls()) == ("skipped", FOUND)
    assert "--tune-hosts" in row["reason"]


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
