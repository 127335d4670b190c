"""`--server-cpus`, on real processes."""

import os
from contextlib import closing

import psutil
import pytest

import mdsbench
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.errors import MdsbenchError
from mdsbench.hosts import cgroups
from mdsbench.model.axes import Case
from mdsbench.model.settings import Settings
from mdsbench.testbeds import base
from mdsbench.testbeds.lab import pinning
from mdsbench.testbeds.lab.lab import Lab
from mdsbench.testbeds.loopback.loopback import Loopback
from mdsbench.testbeds.site.site import Site
from tests.support import SAMPLES, measure

CPUS = os.sched_getaffinity(0)


@pytest.fixture
def divisible(lab):
    if reason := pinning.why_not_divided(1):
        pytest.skip(reason)


def test_pinned_and_shared_cases_take_turns(divisible):
    summary = measure(workload="math", mode="thin", clients=2, server_cpus=[1, 0], rounds=2)
    pinned, shared = summary.rows
    assert pinned.is_ok and shared.is_ok
    assert not any(remark.untested == "server_cpus" for remark in pinned.remarks)
    for one in pinned.record.rounds:
        [own] = one.load["server"].pinned_to
        assert set(one.load["client1"].pinned_to) == CPUS - {own}
        assert set(one.load["client2"].pinned_to) == CPUS - {own}
    assert not any(load.pinned_to for one in shared.record.rounds for load in one.load.values())


def test_a_running_server_is_moved_and_a_process_that_strays_is_noticed(divisible):
    plan = mdsbench.load_plan(workload="raw", mode="thin", samples=SAMPLES, server_cpus=[0, 1])
    shared, pinned = plan.cases()
    before = set(psutil.Process().children(recursive=True))
    with closing(Lab(base.Context(plan, BuiltinEngine(), print))) as lab:
        lab.arrange(shared)
        lab.arrange(pinned)
        started = set(psutil.Process().children(recursive=True)) - before
        listener = max(started, key=lambda process: len(process.parents()))
        assert len(listener.cpu_affinity()) == 1
        lab.server_state()
        listener.cpu_affinity(list(CPUS))
        with pytest.raises(MdsbenchError, match="--server-cpus did not hold"):
            lab.server_state()
        lab.arrange(shared)
        assert all(set(process.cpu_affinity()) == CPUS for process in started)


@pytest.mark.parametrize(
    ("testbed", "count", "words"),
    [
        (Lab, len(CPUS), "leaves the clients no CPU"),
        (Loopback, 1, "needs the lab"),
        (Site, 1, "only to servers that the run itself starts"),
    ],
)
def test_a_case_that_cannot_be_pinned_is_skipped(testbed, count, words):
    assert words in testbed.ruled_out(Case(link="none", server_cpus=count), Settings())


def test_cpus_under_one_quota_are_not_divided(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)))
    monkeypatch.setattr(cgroups, "cpu_quota", lambda: cgroups.CpuQuota(cpus=4, used_s=0))
    assert "taskset" in pinning.why_not_divided(2)


def test_the_threads_of_a_core_stay_on_one_side(tmp_path, monkeypatch):
    for cpu, siblings in enumerate(["0,2", "1,3", "0,2", "1,3"]):
        folder = tmp_path / f"cpu{cpu}" / "topology"
        folder.mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(siblings + "\n")
    monkeypatch.setattr(pinning, "_TOPOLOGY", tmp_path)
    division = pinning.divide({0, 1, 2, 3}, 2)
    assert (division.server, division.others) == ({0, 2}, {1, 3})
