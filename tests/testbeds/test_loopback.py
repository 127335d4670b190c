"""Links that are shaped in user space. A link sets the least time, so only that is asserted."""

import subprocess
import sys
from contextlib import closing

import pytest

import mdsbench
from mdsbench.analysis.answers.scope import scope_of
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.model.link import PAYLOAD_SHARE, Link
from mdsbench.report.run import engine_line
from mdsbench.runner.doctor import machine
from mdsbench.runner.run import open_testbed
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.lab.lab import Lab
from mdsbench.testbeds.loopback.loopback import Loopback
from mdsbench.testbeds.loopback.shaper import SERVER_ADDRESS, Shaper
from tests.support import measure

# It prints how long it took to connect, and then to send and to get each amount.
EXCHANGES = """
import socket, sys, threading, time

listener = socket.create_server((sys.argv[1], 0))
amounts = [tuple(map(int, each.split(":"))) for each in sys.argv[2:]]

def serve():
    connection = listener.accept()[0]
    for up, down in amounts:
        assert connection.recv(up, socket.MSG_WAITALL) == b"?" * up
        connection.sendall(b"!" * down)

threading.Thread(target=serve, daemon=True).start()
began = time.monotonic()
client = socket.create_connection(listener.getsockname())
print(time.monotonic() - began)
for up, down in amounts:
    began = time.monotonic()
    client.sendall(b"?" * up)
    assert client.recv(down, socket.MSG_WAITALL) == b"!" * down
    print(time.monotonic() - began)
"""


def exchange(link, *amounts, window_bytes=1 << 30, address=SERVER_ADDRESS):
    with closing(Shaper()) as shaper:
        shaper.shape(Link.parse(link), window_bytes)
        return subprocess.run(
            [sys.executable, "-c", EXCHANGES, address, *amounts],
            env=shaper.environment(of_servers=False),
            capture_output=True,
            text=True,
            timeout=30,
        )


@pytest.mark.parametrize(
    ("link", "window_bytes", "amounts", "least_ms"),
    [
        ("100mbit", 1 << 30, ["1:1000000", "1000000:1"], [0, 83, 83]),
        # Slow start sends 10, 20, 40 and 80 segments.
        ("none@20ms", 1 << 30, ["1:1", "1:200000", "200000:1"], [20, 20, 80, 80]),
        ("none@20ms", 20_000, ["1:100000", "1:100000"], [20, 120, 100]),
    ],
)
def test_a_bare_socket_waits_for_rate_handshake_slow_start_and_window(
    link, window_bytes, amounts, least_ms
):
    done = exchange(link, *amounts, window_bytes=window_bytes)
    for seconds, least in zip(done.stdout.split(), least_ms, strict=True):
        assert 1000 * float(seconds) > 0.99 * least, done


def test_only_our_own_servers_can_be_reached():
    assert "Network is unreachable" in exchange("1gbit", "1:1", address="127.0.0.1").stderr


def test_clients_share_the_link_and_loopback_s_own_counts_are_blank(engine):
    options = {"workload": "raw", "compression": "off", "clients": 3, "engine": engine}
    summary = measure(**options, testbed="loopback", link="100mbit@2ms")
    for figures in (row.figures for row in summary.rows):
        assert figures.status == "ok"
        assert figures.link_ceiling_mb_s < 1.02 * 12.5 * PAYLOAD_SHARE
        assert figures.mb_s_total < 1.15 * 12.5 * PAYLOAD_SHARE
        assert figures.rtt_ms > 1.95
        assert figures.wire_mb_per_read == pytest.approx(0.2, rel=0.05)
        blanks = figures.client_receive_buffer, figures.server_send_buffer, figures.retransmissions
        assert blanks == (None, None, None)
    assert summary.rows[0].figures.round_trips_per_read == 1
    assert "loopback shaped in user space" in engine_line(summary.result)
    assert " at 100mbit@2ms" in scope_of(summary)
    assert not any(
        "LD_PRELOAD" in each.variables for each in summary.rows[0].record.software.values()
    )


def test_traffic_that_goes_round_the_link_gives_no_rate(monkeypatch):
    monkeypatch.setattr(Shaper, "environment", lambda self, of_servers: {})
    [row] = measure(workload="small", mode="thin", testbed="loopback", link="1gbit").rows
    assert "went round the link" in row.figures.reason
    assert row.figures.mb_s_total is None


@pytest.mark.no_server
@pytest.mark.parametrize(
    "option",
    [
        {"profile": "esnet"},
        {"loss": "1%"},
        {"queue": "256K"},
        {"congestion": "reno"},
        {"tcp_window": "64K"},
    ],
    ids=lambda option: next(iter(option)),
)
def test_what_needs_the_kernel_s_tcp_is_skipped(option):
    plan = mdsbench.load_plan(workload="raw", testbed="loopback", link="1gbit@20ms", **option)
    assert "needs the lab" in Loopback.ruled_out(plan.cases()[0], plan.settings)


@pytest.mark.parametrize(("link", "testbed"), [("1gbit", "lab"), ("1gbit,1gbit@5ms", "loopback")])
def test_a_lab_with_no_delay_gives_way_for_a_plan_that_needs_one(lab, monkeypatch, link, testbed):
    monkeypatch.setattr(Lab, "why_no_delay", "there is no /dev/net/tun")
    context = Context(mdsbench.load_plan(workload="raw", link=link), BuiltinEngine(), print)
    with closing(open_testbed(context)) as opened:
        assert opened.name == testbed


@pytest.mark.no_server
def test_doctor_lifts_ubuntu_s_restriction_for_one_program_only(monkeypatch, tmp_path):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    monkeypatch.setattr(machine, "PROC_SYS", tmp_path)
    remedy = machine._lab_remedy()
    assert "Ubuntu" in remedy and "{ userns, }" in remedy and "sysctl" not in remedy
