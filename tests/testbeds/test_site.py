"""`--server`: a server that already runs, on loopback."""

import os
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from itertools import pairwise

import psutil
import pytest

from mdsbench import load_result
from mdsbench.engines.choice import choose_engine
from mdsbench.hosts.usage import usage_of_owners
from mdsbench.model.fixtures import Recipe
from mdsbench.workloads.fixtures import store
from tests.engines.test_interoperability import listen
from tests.support import SAMPLES, background, cli, flags, measure, rows_of, wait_until, words


@contextmanager
def serving(engine="builtin"):
    with background(
        "serve", "--listen=127.0.0.1:0", f"--samples={SAMPLES}", f"--engine={engine}"
    ) as running:
        yield re.search(r"127.0.0.1:\d+", running.process.stdout.readline())[0]


@pytest.fixture(scope="module")
def server():
    with serving() as address:
        yield address


@contextmanager
def relay(server, admit=lambda count: True, cut_after=10**12, flowing=None, watch=None):
    """Stands before the server, and notes when each connection arrives.

    Before each chunk passes, `watch` is told the connection's number and its bytes so far.
    """
    arrivals = []

    def pump(source, sink, count):
        passed = 0
        with suppress(OSError):
            while (chunk := source.recv(65536)) and (passed := passed + len(chunk)) < cut_after:
                if watch:
                    watch(count, passed)
                if flowing:
                    flowing.wait(60)
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            for _ in range(500):
                near = listener.accept()[0]
                arrivals.append(time.monotonic())
                if admit(count := len(arrivals)):
                    far = socket.create_connection(server.split(":"))
                    for ends in ((near, far), (far, near)):
                        ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        threading.Thread(target=pump, args=(*ends, count), daemon=True).start()
                del near

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", arrivals


def is_reading(running):
    for process in running.processes():
        with suppress(psutil.Error):
            if process.net_connections("tcp") and process.num_ctx_switches().voluntary > 40:
                return True
    return False


def test_fixtures_are_found_with_no_further_flag(engine):
    with serving(engine) as address:
        summary = measure(server=address, workload="ptdata,math", samples=None, engine=engine)
    assert [(row.figures.status, row.case.samples) for row in summary.rows] == [("ok", SAMPLES)] * 4
    assert summary.rows[0].figures.server_cpu_ms_per_read is None


def test_what_a_sites_own_mdsip_cannot_do_is_skipped_with_the_reason(host, engine):
    fixture = store.cached(Recipe(samples=SAMPLES), choose_engine(engine), print)
    address = listen(host, choose_engine(engine), fixture.folder, {})
    rows = measure(
        server=address, workload="ptdata,raw", mode="thin", wire_compression="0,5", engine=engine
    ).rows
    assert [row.figures.status for row in rows] == ["skipped", "skipped", "ok", "skipped"]
    assert "PTDATA server" in rows[0].figures.reason
    assert "other users" in rows[3].figures.reason

    done = cli("doctor", "--server", address, "--engine", engine)
    assert done.returncode == 0
    for mode in ("thin", "distributed", "getmany", "thick"):
        assert f"{mode} ok reads the fixtures: 200,000 bytes" in words(done.stdout)
    assert "ptdata missing" in words(done.stdout)


def test_connections_open_no_faster_than_the_limit(server):
    options = {"workload": "small", "clients": "1,3", "rounds": 2, "duration": 0.01}
    with relay(server) as (address, arrivals):
        rows = measure(server=address, mode="thin", connect_rate=5, **options).rows
    assert [row.figures.status for row in rows] == ["ok", "ok"]
    assert len(arrivals) - 2 * (1 + 3) in (4, 5)  # The first look's count too.
    # Any one client may start late, and so draw near to the next.
    assert all(later - first > 0.2 for first, later in zip(arrivals, arrivals[2:], strict=False))
    assert all(later - first > 0.1 for first, later in pairwise(arrivals[:4]))


def test_a_server_that_freezes_stops_the_run_and_finished_rounds_are_kept(server, engine):
    thawed = threading.Event()
    thawed.set()

    def freeze_in_round_two(count, passed):
        """The first look makes four connections. No round can end before its third read has."""
        if count == 4 + 2 and passed > 2.5 * 4 * SAMPLES:
            thawed.clear()

    # The fourth connection would measure the path, and might then be joined by a fifth.
    freezing = relay(server, lambda count: count != 4, flowing=thawed, watch=freeze_in_round_two)
    with freezing as (address, _):
        options = {"workload": "raw", "mode": "thin", "rounds": 3, "timeout": 2}
        options |= {"engine": engine, "server": address, "output": "out.json", "format": "csv"}
        with background("run", *flags(**options)) as running:
            status, out, errors = running.finish()
            thawed.set()
            assert not running.processes()
    assert status == 1
    assert "hung" in errors and "may still be busy" in errors
    assert (rows_of(out)[0]["status"], rows_of(out)[0]["rounds"]) == ("ok", "1")
    assert not load_result("out.json").finished


def test_the_load_is_capped_and_the_verdict_says_so(server):
    summary = measure(server=server, workload="raw", clients=2, max_mb_s=2, duration=0.5)
    assert all(row.figures.mb_s_total < 2.2 for row in summary.rows)
    assert summary.comparisons[0].verdict == "held back by --max-mb-s"


def test_many_clients_need_a_yes_before_the_server_is_touched(server):
    with relay(server) as (address, arrivals):
        options = flags(
            server=address,
            workload="small",
            mode="thin",
            clients=33,
            workers="thread",
            connect_rate=500,
        )
        refused = cli("run", *options)
        assert (refused.returncode, arrivals) == (2, [])
        assert "--yes" in refused.stderr
        assert cli("run", *options, "--yes").returncode == 0


def test_the_run_stops_when_failures_pile_up(server):
    with relay(server, admit=lambda count: count <= 3) as (address, _):
        done = cli(
            "run",
            *flags(
                server=address,
                workload="small",
                mode="thin",
                compression="on,off",
                clients="1,2,3",
                format="csv",
            ),
        )
    assert done.returncode == 1
    assert sorted(row["status"] for row in rows_of(done.stdout)) == ["failed"] * 3 + ["skipped"] * 3
    assert "3 failures in a row" in done.stdout


def test_serving_on_the_network_needs_allowed_addresses():
    done = cli("serve", "--listen", "0.0.0.0:0")
    assert done.returncode == 2
    assert "--allow" in done.stderr


def test_a_worker_on_the_server_tells_our_traffic_from_other_users(server):
    pytest.importorskip("distributed")
    other = flags(
        server=server, workload="raw", mode="thin", duration=60, max_mb_s=5, output="other.json"
    )
    with background("run", *other) as rival:
        wait_until(lambda: is_reading(rival))
        options = {"server_host": "here", "launcher": "env HOST={host}", "duration": 0.5}
        [row] = measure(server=server, workload="small", mode="thin", **options).rows
    [one] = row.record.rounds
    assert one.server.traffic.bytes_sent == pytest.approx(448 * one.tally.all_reads, abs=448)
    assert one.server.other_bytes >= 4 * SAMPLES
    assert "other users moved" in row.columns["remarks"]


def test_only_a_process_that_serves_us_alone_is_charged():
    ours, other = socket.socketpair()
    inodes = [{os.fstat(end.fileno()).st_ino} for end in (ours, other)]
    # We keep a copy of both, as systemd does.
    with ours, other, subprocess.Popen(["sleep", "60"], stdin=ours) as alone:
        usage = usage_of_owners(*inodes)
        alone.kill()
        alone.wait()
        assert usage.cpu_s < time.process_time()
        assert usage_of_owners(*inodes) is None  # as with mdsip -m


def test_a_hosts_traffic_is_counted_once(lab):
    """The relay's host also carries every byte over its loopback."""
    [row] = measure(workload="raw", mode="thin", relay="on").rows
    load = row.record.rounds[0].load["server"]
    assert load.received_bytes_per_s < load.sent_bytes_per_s / 4


@pytest.mark.parametrize("flag", ["--signals=ip", "--shots=1"])
def test_doctor_refuses_what_it_cannot_check_without_a_server(flag):
    done = cli("doctor", flag)
    assert done.returncode == 2
    assert "Add --server" in done.stderr
