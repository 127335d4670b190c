"""`--server`: a server that already runs, on loopback."""

import re
import socket
import threading
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from mdsbench.engines.choice import choose_engine
from mdsbench.fixtures import store
from mdsbench.fixtures.definition import Recipe
from tests.support import SAMPLES, background, cli, flags, measure, rows_of, wait_until, words
from tests.test_interoperability import listen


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
def relay(server, admit=lambda count: True, cut_after=10**12):
    """Stands before the server, and notes when each connection arrives."""
    arrivals = []

    def pump(source, sink):
        passed = 0
        with suppress(OSError):
            while (chunk := source.recv(65536)) and (passed := passed + len(chunk)) < cut_after:
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            for _ in range(500):
                near = listener.accept()[0]
                arrivals.append(time.monotonic())
                if admit(len(arrivals)):
                    far = socket.create_connection(server.split(":"))
                    for ends in ((near, far), (far, near)):
                        ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        threading.Thread(target=pump, args=ends, daemon=True).start()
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
    assert "thin ok reads the fixtures distributed ok reads the fixtures ptdata missing" in words(
        done.stdout
    )


def test_connections_open_no_faster_than_the_limit(server):
    with relay(server) as (address, arrivals):
        [row] = measure(
            server=address, workload="small", mode="thin", clients=6, connect_rate=10
        ).rows
    assert row.figures.status == "ok"
    assert arrivals[-1] - arrivals[-6] > 0.4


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
