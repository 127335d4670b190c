"""The arithmetic of a round, with real processes and reads that note when they were made."""

import math
import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from mdsbench.clients.checks import KnownDigests, digest
from mdsbench.clients.job import Job, StopRule, Task
from mdsbench.clients.pacing import Capped, FixedRate, FlatOut
from mdsbench.clients.pool import ClientPool
from mdsbench.clients.requests import ClientIndex, ReadRequest, Repeat
from mdsbench.engines.base import Target
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.runner.groups import Group, HostClients
from mdsbench.runner.round import RoundRunner
from mdsbench.testbeds.base import Testbed as Base
from tests.support import wait_until

VALUE = np.zeros(1000, np.uint8)


@dataclass(frozen=True)
class ScriptedEngine(BuiltinEngine):
    """Each read notes its span in a file. Those that the script names go wrong."""

    folder: Path
    seconds: float
    script: tuple = ()
    connects_to_open = False

    def thin(self, target):
        return self

    def open(self, tree, shot):
        pass

    def close(self):
        pass

    def read(self, expression):
        began = time.monotonic()
        time.sleep(self.seconds)
        if (self.folder / "stall").exists():
            (self.folder / "stalled").touch()
            wait_until(lambda: not (self.folder / "stall").exists())
        with (self.folder / "reads").open("a+") as log:
            log.seek(0)
            action = dict(self.script).get(len(log.readlines()))
            print(os.getpid(), began, time.monotonic(), action or "good", file=log)
        if action == "hoard":
            np.ones(200_000_000, np.uint8)
        if action == "error":
            raise ConnectionResetError
        return VALUE + (action == "wrong")


class OneHost(Base):
    server = None

    def __init__(self, host):
        self.clients = [host]

    def server_state(self):
        return None

    unsupported = prepare = arrange = round_ended = None


def window_of(pool):
    """The edges as the clients got them, which is later than asked if the word was slow."""
    return pool._shared.window_start[0], pool._shared.window_end[0]


class Stalling(Group):
    """Holds a read from half a second before the window's end until over a second after it."""

    def end_window(self, end):
        if end == math.inf:
            return
        Path("stall").touch()
        wait_until(Path("stalled").exists)
        super().end_window(max(end, time.monotonic() + 0.5))
        _, end = self.hosts[0].pool.call(window_of)
        wait_until(lambda: time.monotonic() > end + 1.2)
        Path("stall").unlink()


@dataclass
class Read:
    """Its client timed it from between `earliest` and `began` to between `ended` and `latest`."""

    earliest: float
    began: float
    ended: float
    latest: float

    def least_share(self, start, end):
        return overlap(self.began, self.ended, start, end) / (self.latest - self.earliest)

    def most_share(self, start, end):
        return min(1, overlap(self.earliest, self.latest, start, end) / (self.ended - self.began))


def overlap(began, ended, start, end):
    return max(0, min(ended, end) - max(began, start))


def good_reads(log):
    """Those of all clients, without the first of each, which only warms it up."""
    by_client = {}
    for pid, began, ended, outcome in map(str.split, log.read_text().splitlines()):
        by_client.setdefault(pid, []).append((float(began), float(ended), outcome))
    reads = []
    for own in by_client.values():
        next_starts = [began for began, _, _ in own[1:]] + [math.inf]
        for n, (began, ended, outcome) in enumerate(own):
            if n and outcome == "good":
                reads.append(Read(own[n - 1][1], began, ended, next_starts[n]))
    return reads


@pytest.fixture
def play(host, tmp_path, request):
    def run(clients, window, seconds, script=(), pacing=FlatOut(), group=Group):  # noqa: B008
        engine = ScriptedEngine(tmp_path, seconds, script)
        pool = host.start({"PYTHONPATH": str(request.config.rootpath)}, ClientPool, engine)
        checker = KnownDigests({(1, "X"): frozenset([digest(VALUE)])})
        task = Task(Repeat(ReadRequest("t", 1, ("X",))), StopRule(window_s=window), checker)
        job = Job("thin", Target(), task, pacing, timeout=20)
        host_clients = HostClients(
            pool, [[ClientIndex(number, clients)] for number in range(clients)]
        )
        measured = RoundRunner(OneHost(host), group([host_clients], job)).run().measured
        return measured, good_reads(tmp_path / "reads"), pool.call(window_of)

    return run


@pytest.mark.parametrize(("window", "seconds"), [(0.5, 0.2), (0.05, 0.3)])
def test_reads_count_in_proportion_and_the_window_stretches_to_hold_one_each(play, window, seconds):
    measured, reads, (start, end) = play(3, window, seconds)
    [host] = measured.hosts
    assert host.window_s == pytest.approx(end - start)
    assert host.window_s >= window - 1e-6
    assert host.tally.latency.count >= 2 * 3  # one that ends inside, and one across the end
    # A busy machine widens these bounds, and a right count stays between them.
    assert sum(read.least_share(start, end) for read in reads) <= host.tally.window_reads
    assert sum(read.most_share(start, end) for read in reads) >= host.tally.window_reads
    assert host.tally.window_reads % 1
    assert measured.bytes_per_s == pytest.approx(1000 * host.tally.window_reads / host.window_s)
    assert host.tally.all_reads == len(reads)


def test_a_lone_client_begins_no_read_after_its_last_one_that_counts(play):
    measured, reads, (_, end) = play(1, 0.1, 0.04)
    assert sum(read.ended > end for read in reads) <= 1
    assert measured.tally.all_reads == len(reads)


def test_capped_clients_start_one_after_another():
    def first_read(number):
        due_times = Capped(FlatOut(), 1e6).due_times(now, ClientIndex(number, 4), lambda: 2_000_000)
        return next(due_times) - now

    now = time.monotonic()
    assert [first_read(number) for number in range(4)] == pytest.approx([8, 10, 12, 14])


def test_a_failed_read_is_counted_by_kind_and_adds_nothing(play):
    measured, reads, _ = play(1, 0.5, 0.02, script=((3, "error"),))
    assert measured.failure is None
    assert {kind: errors.count for kind, errors in measured.tally.errors.items()} == {
        "disconnected": 1
    }
    assert measured.tally.all_reads == len(reads)


def test_reads_that_were_due_in_a_stall_across_the_windows_end_are_all_late(play):
    measured, *_ = play(1, 1, 0.001, pacing=FixedRate(20), group=Stalling)
    tally = measured.tally
    assert tally.overdue_reads > 0
    assert tally.latency.count >= 20 * measured.hosts[0].window_s - 1
    assert (
        sum(count for seconds, count in tally.latency.buckets() if seconds > 1)
        > tally.overdue_reads
    )


def test_memory_that_a_read_has_freed_again_is_in_the_peak(play):
    measured, *_ = play(1, 0.3, 0.02, script=((2, "hoard"),))
    usage = measured.samples[-1].clients
    assert usage.memory_bytes < 100e6 < 190e6 < usage.memory_bytes + usage.freed_bytes < 300e6


def test_one_wrong_value_in_mid_round_fails_it(play):
    measured, *_ = play(2, 60, 0.02, script=((6, "wrong"), (7, "wrong")))
    assert "wrong value" in measured.failure


def test_a_client_backs_off_and_gives_up_when_errors_pile_up(play):
    measured, *_ = play(1, 60, 0.001, script=tuple((n, "error") for n in range(2, 50)))
    assert "gave up after 5 errors" in measured.failure
