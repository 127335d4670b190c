import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import mdsbench
from tests.hosts.cluster.namespaces import ADDRESS, SERVER
from tests.installations import install
from tests.support import flags, rows_of, wait_until, words

NODES = ("node1", "node2", "node3")
BUFFERS = "cat /proc/sys/net/ipv4/tcp_rmem /proc/sys/net/ipv4/tcp_wmem"


def site_flags(**options):
    return flags(**{"samples": None, "server": SERVER, "connect_rate": 200, **options})


def command_lines(processes):
    """By process. One that has ended since it was listed is left out."""
    found = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found[process] = process.cmdline()
    return found


def test_the_study_runs_on_three_hosts_and_tunes_both_ends(cluster, engine):
    before = cluster.shell("server", BUFFERS)
    options = site_flags(engine=engine, hosts="node[1-3]", server_host="server", tune_hosts="all")
    with cluster.serving(engine):
        done = cluster.cli("run", *options, "--output=out.json", "--details")
    assert done.returncode == 0, done.stderr
    assert ", 12 connections at once" in done.stderr
    assert "By client host" in done.stdout

    rows = mdsbench.summarize(mdsbench.load_result("out.json")).rows
    assert [(row.figures.status, row.figures.errors) for row in rows] == [("ok", 0)] * len(rows)
    assert len(rows) == (18 if engine == "mdsplus" else 16)
    assert [(each.host, each.clients) for each in rows[2].hosts] == [(node, 2) for node in NODES]
    assert all(row.figures.server_cpu_ms_per_read > 0 for row in rows)
    assert all(0 < row.figures.start_skew_ms < 1e6 for row in rows)  # the clocks are hours apart
    tuned = rows[13].record.rounds[0].sysctls
    assert {h for h in tuned if tuned[h]["net.ipv4.tcp_wmem"].endswith("67108864")} == {
        "server",
        *NODES,
    }
    assert cluster.shell("server", BUFFERS) == before
    wait_until(lambda: not any(map(cluster.processes, NODES)))


def test_the_suite_runs_on_the_hosts_from_pytest(cluster):
    options = [f"--mdsbench-{flag[2:]}" for flag in site_flags(hosts="node1,node2")]
    command = [sys.executable, "-m", "pytest", "--pyargs", "mdsbench.suite", "-k", "indirect"]
    with cluster.serving():
        subprocess.run(
            [
                "env",
                f"PATH={cluster.environment['PATH']}",
                *cluster.on("head"),
                *command,
                *options,
                "--benchmark-json=b.json",
            ],
            check=True,
        )
    saved = [each["extra_info"] for each in json.loads(Path("b.json").read_text())["benchmarks"]]
    assert {(row["testbed"], row["round_trips_per_read"]) for row in saved} == {
        ("site", 1),
        ("site", 41),
    }


def test_several_servers_make_a_matrix_that_shows_a_slow_host(cluster):
    cluster.shell("head", "tc qdisc add dev node2 root tbf rate 10mbit burst 72000 limit 2000000")
    servers = f"{SERVER},{ADDRESS['server']}:8002"
    options = site_flags(server=servers, hosts="node1,node2", workload="raw", mode="thin")
    try:
        with cluster.serving(), cluster.serving(port=8002):
            done = cluster.cli(
                "run",
                *options,
                "--interface=eth0",
                "--control-port=7100",
                "--details",
                COLUMNS="150",
            )
    finally:
        cluster.shell("head", "tc qdisc del dev node2 root")
    matrix = done.stdout.partition("Client host against server")[2]
    assert [line.count(" ms)") for line in matrix.splitlines() if " ms)" in line] == [2, 2]
    assert "node2 read far slower" in words(done.stdout)
    assert "the server's side is unknown and untuned" in words(done.stdout)


@pytest.mark.parametrize("fault", ["coordinator killed", "worker killed", "link cut"])
def test_a_fault_leaves_no_process_and_no_changed_sysctl(cluster, fault):
    nodes = NODES[:2]
    before = [cluster.shell(node, BUFFERS) for node in nodes]
    options = site_flags(
        hosts=",".join(nodes),
        workload="raw",
        mode="thin",
        max_mb_s=5,
        duration=100,
        profile="large-buffers",
        tune_hosts="clients",
        format="csv",
    )
    with cluster.serving(), cluster.background("run", *options) as running:
        wait_until(lambda: cluster.shell("server", "ss -Htn sport = :8000").count(ADDRESS["node2"]))
        wait_until(lambda: cluster.shell("node2", BUFFERS) != before[1])
        on_node2 = command_lines(cluster.processes("node2"))
        worker = next(p for p, line in on_node2.items() if "mdsbench.hosts.cluster.worker" in line)
        assert "PRIVATE KEY" not in str(on_node2 | command_lines(running.processes()))
        if fault == "coordinator killed":
            running.process.send_signal(signal.SIGKILL)
        elif fault == "worker killed":
            worker.kill()
        else:
            cluster.shell("head", "ip link set node2 down")
        try:
            status, out, _ = running.finish()
            wait_until(
                lambda: all(p.info["name"] == "sshd" for n in nodes for p in cluster.processes(n))
            )
        finally:
            cluster.shell("head", "ip link set node2 up")
    assert [cluster.shell(node, BUFFERS) for node in nodes] == before
    if fault != "coordinator killed":
        assert status == 1
        assert "lost host node2" in rows_of(out)[0]["reason"]


def test_another_mdsbench_version_is_refused(cluster):
    Path("sitecustomize.py").write_text("import mdsbench.model as m; m.__version__ = '0.0.1'")
    setup = f"export PYTHONPATH={Path.cwd()}:$PYTHONPATH"
    done = cluster.cli("run", *site_flags(hosts="node1", remote_setup=setup))
    assert done.returncode == 2
    assert "node1 has mdsbench 0.0.1" in done.stderr


def test_doctor_checks_each_host_through_any_launcher(cluster):
    launcher = Path("enter").resolve()
    launcher.write_text(
        '#!/bin/sh\n[ "$1" = node1 ] || { echo no such host; exit 1; }\n'
        f'shift; exec {" ".join(cluster.on("node1"))} "$@"\n'
    )
    launcher.chmod(0o755)
    with cluster.serving(allow=ADDRESS["node3"]):
        done = cluster.cli(
            "doctor",
            "--hosts=node1,node9",
            f"--launcher={launcher} {{host}}",
            f"--server={SERVER}",
            COLUMNS="300",
        )
    assert done.returncode == 1
    assert "node1 ok mdsbench" in words(done.stdout)
    assert "login broken login refused" in words(done.stdout)
    assert "node9 broken cannot start a worker on node9: no such host" in words(done.stdout)


def test_installations_take_turns_on_the_hosts_and_on_the_servers_host(cluster):
    both = ",".join([install("old", "7.96.17"), install("new", "7.145.6")])
    assert (
        cluster.cli("trees", "build", "trees", *flags(rounds=None, duration=None)).returncode == 0
    )
    options = flags(engine="auto", workload="small", mode="thin", trees="trees", format="csv")
    versions = [f"--client-mdsplus={both}", f"--server-mdsplus={both}"]
    done = cluster.cli("run", *options, *versions, "--hosts=node1", "--server-host=server")
    assert done.returncode == 0, done.stderr
    admitted = f"sent from {ADDRESS['node1']}/32, this user on this host"
    assert f"mdsip on {ADDRESS['server']}" in words(done.stderr)
    assert admitted in words(done.stderr)
    assert [
        (r["client_version"], r["server_version"], r["status"]) for r in rows_of(done.stdout)
    ] == [
        (client, server, "ok")
        for client in ("7.96.17", "7.145.6")
        for server in ("7.96.17", "7.145.6")
    ]
    wait_until(lambda: not cluster.processes("server"))
