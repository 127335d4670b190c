"""The arithmetic of a round, with real processes and reads that take a known time."""

import time
from dataclasses import dataclass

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

VALUE = np.zeros(1000, np.uint8)


@dataclass(frozen=True)
class ScriptedEngine(BuiltinEngine):
    """Each read notes its span in a file. Those that the script names go wrong."""

    log: str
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
        with open(self.log, "a+") as log:  # noqa: PTH123
            log.seek(0)
            action = dict(self.script).get(len(log.readlines()))
            print(began, time.monotonic(), action or "good", file=log)
        if action == "stall":
            time.sleep(2)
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


@pytest.fixture
def play(host, tmp_path, request):
    def run(clients, window, seconds, script=(), pacing=FlatOut()):  # noqa: B008
        log = tmp_path / "reads"
        engine = ScriptedEngine(str(log), seconds, script)
        pool = host.start({"PYTHONPATH": str(request.config.rootpath)}, ClientPool, engine)
        checker = KnownDigests({(1, "X"): frozenset([digest(VALUE)])})
        task = Task(Repeat(ReadRequest("t", 1, ("X",))), StopRule(window_s=window), checker)
        job = Job("thin", Target(), task, pacing, timeout=20)
        host_clients = HostClients(
            pool, [[ClientIndex(number, clients)] for number in range(clients)]
        )
        measured = RoundRunner(OneHost(host), Group([host_clients], job)).run().measured
        spans = [line.split() for line in log.read_text().splitlines()]
        return measured, [
            (float(a), float(b)) for a, b, outcome in spans[clients:] if outcome == "good"
        ]

    return run


def reads_between(spans, start, end):
    return sum(max(0, min(b, end) - max(a, start)) / (b - a) for a, b in spans)


@pytest.mark.parametrize(("window", "seconds"), [(0.5, 0.2), (0.05, 0.3)])
def test_reads_count_in_proportion_and_the_window_stretches_to_hold_one_each(play, window, seconds):
    measured, spans = play(3, window, seconds)
    [host] = measured.hosts
    # The window opens just after each client has finished its first read.
    start = sorted(end for _, end in spans)[2] + 0.01
    assert host.window_s >= window - 1e-6
    assert host.tally.latency.count >= 2 * 3  # one that ends inside, and one across the end
    assert host.tally.window_reads == pytest.approx(
        reads_between(spans, start, start + host.window_s), abs=0.3
    )
    assert host.tally.window_reads % 1
    assert measured.bytes_per_s == pytest.approx(1000 * host.tally.window_reads / host.window_s)
    assert host.tally.all_reads == len(spans)


def test_capped_clients_start_one_after_another():
    def first_read(number):
        due_times = Capped(FlatOut(), 1e6).due_times(now, ClientIndex(number, 4), lambda: 2_000_000)
        return next(due_times) - now

    now = time.monotonic()
    assert [first_read(number) for number in range(4)] == pytest.approx([8, 10, 12, 14])


def test_a_failed_read_is_counted_by_kind_and_adds_nothing(play):
    measured, spans = play(1, 0.5, 0.02, script=((3, "error"),))
    assert measured.failure is None
    assert {kind: errors.count for kind, errors in measured.tally.errors.items()} == {
        "disconnected": 1
    }
    assert measured.tally.all_reads == len(spans)


def test_reads_that_were_due_in_a_stall_across_the_windows_end_are_all_late(play):
    measured, _ = play(1, 1, 0.001, script=((10, "stall"),), pacing=FixedRate(20))
    tally = measured.tally
    assert tally.overdue_reads > 0
    assert tally.latency.count >= 20 * measured.hosts[0].window_s - 1
    assert (
        sum(count for seconds, count in tally.latency.buckets() if seconds > 1)
        > tally.overdue_reads
    )


def test_memory_that_a_read_has_freed_again_is_in_the_peak(play):
    measured, _ = play(1, 0.3, 0.02, script=((2, "hoard"),))
    usage = measured.samples[-1].clients
    assert usage.memory_bytes < 100e6 < 190e6 < usage.memory_bytes + usage.freed_bytes < 300e6


def test_one_wrong_value_in_mid_round_fails_it(play):
    measured, _ = play(2, 5, 0.02, script=((6, "wrong"), (7, "wrong")))
    assert "wrong value" in measured.failure


def test_a_client_backs_off_and_gives_up_when_errors_pile_up(play):
    measured, _ = play(1, 20, 0.001, script=tuple((n, "error") for n in range(2, 50)))
    assert "gave up after 5 errors" in measured.failure
