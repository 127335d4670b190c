"""Old kernels and control groups: what a host cannot count is blank, and safeguards stay on."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import mdsbench
from mdsbench.analysis.questions.prediction import fit_of
from mdsbench.hosts import cgroups, usage
from tests.released.support import call
from tests.support import cli, flags, measure, rows_of

LINUX_3_10, LINUX_4_1, LINUX_4_6 = 104, 136, 160
"""The sizes of their struct tcp_info."""
GB = 10**9

_SHORTEN = """
import socket
from mdsbench.hosts import sockets

get, attributes = socket.socket.getsockopt, sockets.attributes

def getsockopt(self, level, option, *size):
    value = get(self, level, option, *size)
    return value[:{size}] if (level, option) == (socket.IPPROTO_TCP, socket.TCP_INFO) else value

socket.socket.getsockopt = getsockopt
sockets.attributes = lambda data: {{k: v[:{size}] for k, v in attributes(data).items()}}
"""


@pytest.fixture
def old_kernel(tmp_path, monkeypatch):
    """Cuts tcp_info short in every Python process that starts from then on."""

    def shorten(size):
        write(tmp_path / "old", {"sitecustomize.py": _SHORTEN.format(size=size)})
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "old"), prepend=os.pathsep)

    return shorten


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("size", "counted"),
    [
        (LINUX_3_10, []),
        (LINUX_4_1, ["wire_mb_per_read"]),
        (LINUX_4_6, ["wire_mb_per_read", "rtt_ms"]),
    ],
)
def test_a_short_tcp_info_gives_what_it_has_and_blanks(old_kernel, size, counted):
    old_kernel(size)
    options = flags(workload="raw", mode="distributed", testbed="loopback", output="out.json")
    [row] = rows_of(cli("run", *options, "--format=csv").stdout)
    newer = ["wire_mb_per_read", "rtt_ms"]
    newer += ["window_limited_ms_per_read", "buffer_limited_ms_per_read"]
    assert [name for name in newer if row[name]] == counted
    assert all(float(row[name]) > 0 for name in counted)
    assert float(row["round_trips_per_read"]) == 5  # The clients count these without the kernel.
    assert all(row[name] for name in ("retransmissions", "server_send_buffer", "mb_s_total"))
    assert "kernel is too old" in row["remarks"]
    assert ("wire bytes (Linux 4.1)" in row["remarks"]) == (not counted)
    summary = mdsbench.summarize(mdsbench.load_result("out.json"))
    assert (fit_of(summary.result, summary.rows[0]) is None) == ("rtt_ms" not in counted)
    assert call("report out.json")[0] == 0


def test_a_lost_server_is_noticed_with_a_short_tcp_info(old_kernel):
    old_kernel(LINUX_3_10)
    script = (
        "import socket; from mdsbench.hosts.sockets import established\n"
        "listener = socket.create_server(('127.0.0.1', 0))\n"
        "client = socket.create_connection(listener.getsockname(), 5)\n"
        "server, _ = listener.accept()\n"
        "print(len(established())); server.close(); client.recv(1); print(len(established()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"2", b"0"]


def test_the_cap_holds_or_the_case_is_skipped_where_bytes_are_not_counted(old_kernel):
    old_kernel(LINUX_3_10)
    options = {"workload": "raw,math", "mode": "distributed", "testbed": "loopback"}
    raw, math = measure(**options, max_mb_s=2, duration=0.5).rows
    assert raw.figures.mb_s_total < 2.2
    assert math.figures.status == "skipped"
    assert "--max-mb-s cannot be enforced" in math.figures.reason


@pytest.fixture
def sleeper():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        cat.stdin.write(b"x")
        cat.stdout.read(1)
        yield psutil.Process(cat.pid)


def usage_seen_through(names, process, monkeypatch):
    """The usage of a process, on a host whose /proc has only these entries for it."""
    folder = Path("proc", str(process.pid))
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).symlink_to(f"/proc/{process.pid}/{name}")
    monkeypatch.setattr(usage, "_PROC", Path("proc"))
    return usage.usage_of([process])


def test_smaps_stands_in_for_its_rollup(sleeper, monkeypatch):
    whole = usage.usage_of([sleeper])
    seen = usage_seen_through(["smaps", "fd", "io"], sleeper, monkeypatch)
    assert seen.memory_bytes == pytest.approx(whole.memory_bytes, rel=0.2)
    assert seen.memory_bytes > 0


def test_one_unknown_figure_leaves_the_others(sleeper, monkeypatch):
    seen = usage_seen_through(["fd"], sleeper, monkeypatch)
    assert (seen.memory_bytes, seen.disk_bytes, seen.descriptors) == (None, None, 3)
    assert (seen + usage.Usage(0, 1, 1, 1)).memory_bytes is None


def test_unknown_memory_is_blank_with_the_reason(tmp_path, monkeypatch):
    hide = "from mdsbench.hosts import usage\nusage._proportional_bytes = lambda folder: None"
    write(tmp_path / "old", {"sitecustomize.py": hide})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "old"), prepend=os.pathsep)
    [row] = measure(workload="small", mode="thin", testbed="loopback").rows
    assert (row.columns["client_memory_mb"], row.columns["server_memory_mb"]) == (None, None)
    assert "the server's processes: memory" in row.columns["remarks"]


def test_a_v1_limit_on_a_slurm_job_binds_its_tasks(tmp_path):
    files = {
        "cgroup": "5:cpuset:/\n4:memory:/job/task\n3:cpu,cpuacct:/job/task\n0::/",
        "mountinfo": f"1 0 0:1 / {tmp_path}/memory rw shared:1 - cgroup cgroup rw,memory\n"
        f"2 0 0:2 / {tmp_path}/cpu rw - cgroup cgroup rw,cpu,cpuacct",
        "cpu/job/task/cpu.cfs_quota_us": -1,
        "cpu/job/task/cpuacct.usage": 10**9,
        "cpu/job/cpu.cfs_quota_us": 150_000,
        "cpu/job/cpu.cfs_period_us": 100_000,
        "cpu/job/cpuacct.usage": 7 * 10**9,
    }
    for group, limit in (("job", 8 * GB), ("job/task", 2**63 - 4096)):
        files[f"memory/{group}/memory.limit_in_bytes"] = limit
        files[f"memory/{group}/memory.usage_in_bytes"] = 5 * GB
        files[f"memory/{group}/memory.stat"] = f"inactive_file 5\ntotal_inactive_file {GB}"
    write(tmp_path, files)
    assert cgroups.free_memory_bytes(tmp_path) == 4 * GB
    assert cgroups.cpu_quota(tmp_path) == cgroups.CpuQuota(1.5, 7)


@pytest.mark.parametrize("root", ["/", "/pod"])
def test_the_tightest_v2_limit_binds_wherever_the_hierarchy_is_mounted(tmp_path, root):
    files = {
        "cgroup": f"0::{Path(root, 'job/task')}",
        "mountinfo": f"1 0 0:1 {root} {tmp_path}/fs rw - cgroup2 cgroup2 rw",
    }
    for group, limit, quota in (("", 9 * GB, 400), ("job", 4 * GB, 50), ("job/task", "max", "max")):
        files[f"fs/{group}/memory.max"] = limit
        files[f"fs/{group}/memory.current"] = 3 * GB
        files[f"fs/{group}/memory.stat"] = f"anon {GB}\nactive_file {GB}\ninactive_file {GB}"
        files[f"fs/{group}/cpu.max"] = f"{quota} 100"
        files[f"fs/{group}/cpu.stat"] = "usage_usec 2000000\nuser_usec 5"
    write(tmp_path, files)
    assert cgroups.free_memory_bytes(tmp_path) == 3 * GB
    assert cgroups.cpu_quota(tmp_path) == cgroups.CpuQuota(0.5, 2)


def test_a_host_without_control_groups_has_no_limits(tmp_path):
    assert (cgroups.free_memory_bytes(tmp_path), cgroups.cpu_quota(tmp_path)) == (None, None)
