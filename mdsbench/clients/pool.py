"""The preloaded parent of one host's client processes, which also ends any that hangs."""

import gc
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import TypeVar, cast

import psutil

from mdsbench.clients import calls, failures
from mdsbench.clients.job import Job
from mdsbench.clients.process import ClientProcess
from mdsbench.clients.report import ClientReport, Failure, Progress, combined
from mdsbench.clients.requests import ClientIndex
from mdsbench.clients.shared_state import NONE, SharedState, Stage
from mdsbench.engines.base import Engine
from mdsbench.errors import LostError, MdsbenchError
from mdsbench.hosts import processes
from mdsbench.hosts.usage import usage_of
from mdsbench.model.counters import Software, Usage
from mdsbench.model.tally import CRASH, TIMEOUT

R = TypeVar("R")

_CHECK_PERIOD_SECONDS = 0.25
_SILENCE_SECONDS = 15
_MOST_REPORTS_APART = 64
_RECORDED_VARIABLES = ("MALLOC_", "GLIBC_TUNABLES", "LD_PRELOAD", "TCP_WINDOW_SIZE")


class NoAnswerError(LostError):
    """A probe was killed while it waited."""


@dataclass
class _Process:
    pid: int
    slots: list[int]
    stage: Stage = Stage.STARTING


class ClientPool:
    def __init__(self, engine: Engine) -> None:
        calls.restore_environment()
        self._engine = engine
        self._version = engine.load()
        self._processes: dict[Connection, _Process] = {}
        self._reports: list[ClientReport] = []
        self._failure: str | None = None
        self._shared = SharedState(0)
        processes.allow_most_descriptors()
        gc.freeze()  # or each client's collector would copy every page that it shares with us

    def software(self) -> Software:
        import numpy

        variables = {k: v for k, v in os.environ.items() if k.startswith(_RECORDED_VARIABLES)}
        return Software(self._version, numpy.__version__, variables)

    def run_probe(self, work: Callable[[Engine], R], timeout: float) -> R:
        """Do `work` in a process that is thrown away, along with its allocations."""
        ours, theirs = Pipe()
        pid = processes.fork(self._answer, theirs, work)
        theirs.close()
        try:
            if not ours.poll(timeout):
                raise NoAnswerError(f"no answer within {timeout:.0f} s")
            error, value = ours.recv()
        except EOFError:
            raise LostError("the client crashed") from None
        finally:
            processes.end(pid)
        if error:
            raise error
        return cast(R, value)

    def launch(self, job: Job, groups: Sequence[Sequence[ClientIndex]]) -> None:
        """Fork a process for each group of clients. They connect, warm up and wait."""
        self._job = job
        self._reports, self._failure = [], None
        self._connections_before = calls.connections()
        self._bytes_before = calls.bytes_received()
        self._shared = SharedState(sum(map(len, groups)))
        slots = iter(range(len(self._shared.step_began)))
        for group in groups:
            ours, theirs = Pipe()
            indices = {next(slots): index for index in group}
            pid = processes.fork(self._work, ours, theirs, job, indices)
            self._processes[ours] = _Process(pid, list(indices))
            theirs.close()

    def wait_for(self, stage: Stage, seconds: float) -> Progress:
        """Wait until all have reached `stage`, or one has failed, or `seconds` have passed."""
        deadline = time.monotonic() + seconds
        # A dead man's switch: clients stop by themselves unless the coordinator keeps asking.
        if 0 < self._shared.stop_at[0] < time.monotonic():
            self._fail(Failure(TIMEOUT, "the coordinator fell silent, so the clients stopped"))
        elif self._shared.stop_at[0]:
            self._shared.stop_at[0] = deadline + _SILENCE_SECONDS
        while True:
            reached = all(process.stage >= stage for process in self._processes.values())
            left = deadline - time.monotonic()
            if self._failure or reached or left <= 0:
                return Progress(
                    reached,
                    self._failure,
                    sum(len(report.finished) for report in self._reports),
                    calls.connections() - self._connections_before,
                    calls.bytes_received() - self._bytes_before,
                    int(sum(each for each in self._shared.shots_begun if each != NONE)),
                )
            self._listen(min(left, _CHECK_PERIOD_SECONDS))
            self._check_steps()

    def start_at(self, start: float) -> None:
        if not self._job.task.stop.window_s:
            self._shared.window_start[0] = start
        self._tell_all(start)

    def open_window_at(self, start: float) -> None:
        self._shared.window_start[0] = _still_ahead(start)

    def end_window_at(self, end: float) -> float:
        """Set the window's end, and return its length."""
        start = float(self._shared.window_start[0])
        # A start that reached us late was moved, and that must not shorten the window.
        end = _still_ahead(max(end, start + (self._job.task.stop.window_s or 0)))
        self._shared.window_end[0] = end
        return end - start

    def usage(self) -> Usage:
        clients = [psutil.Process(process.pid) for process in self._processes.values()]
        return usage_of(clients, are_new=True)

    def stop(self) -> None:
        """Have each client finish the read that it is in, and begin no other."""
        self._shared.stop_at[0] = 0
        self._shared.window_end[0] = min(self._shared.window_end[0], time.monotonic())

    def dismiss(self, grace: float) -> ClientReport:
        """Let the clients close their connections, kill any that don't, and give their report."""
        self.stop()
        self._tell_all(None)
        deadline = time.monotonic() + grace
        while self._processes and (left := deadline - time.monotonic()) > 0:
            self._listen(left)
        waiting = [slot for process in self._processes.values() for slot in process.slots]
        abandoned = any(self._shared.step_began[slot] != NONE for slot in waiting)
        for connection in list(self._processes):
            self._end(connection)
        report = combined(self._reports)
        report.abandoned = abandoned
        report.tally.connections = calls.connections() - self._connections_before
        report.connected = sum(moment != NONE for moment in self._shared.connected_at)
        return report

    def _work(
        self, ours: Connection, theirs: Connection, job: Job, indices: dict[int, ClientIndex]
    ) -> None:
        for inherited in (ours, *self._processes):
            inherited.close()
        ClientProcess(theirs, self._engine, job, indices, self._shared).run()

    def _answer(self, pool: Connection, work: Callable[[Engine], object]) -> None:
        try:
            pool.send((None, work(self._engine)))
        except MdsbenchError as error:
            pool.send((error, None))
        except Exception as error:
            pool.send((MdsbenchError(failures.describe(error)), None))

    def _listen(self, seconds: float) -> None:
        for connection in cast(list[Connection], wait(self._processes, seconds)):
            process = self._processes[connection]
            try:
                message = connection.recv()
            except (EOFError, OSError):
                ending = processes.describe_exit(self._end(connection))
                message = Failure(CRASH, f"a {self._job.role.nouns.client} {ending}")
            if isinstance(message, ClientReport):
                self._keep(message)
            elif isinstance(message, Failure):
                self._fail(message, process.slots)
            elif message is Stage.CLOSED:
                self._end(connection)
            else:
                process.stage = message

    def _check_steps(self) -> None:
        latest = time.monotonic() - self._job.timeout
        if hung := [slot for slot, began in enumerate(self._shared.step_began) if began < latest]:
            nouns = self._job.role.nouns
            reason = (
                f"a {nouns.client} or its server hung: no answer in {self._job.timeout:.3g} s. "
                f"If {nouns.request}s really take that long, raise --timeout"
            )
            self._fail(Failure(TIMEOUT, reason), hung)

    def _fail(self, failure: Failure, slots: Sequence[int] = ()) -> None:
        """Note a failure of the clients in `slots`."""
        self._failure = self._failure or failure.reason
        shots = [self._shared.shot[slot] for slot in slots if self._job.task.stop.is_pass]
        report = ClientReport(suspects={int(shot): failure for shot in shots if shot != NONE})
        if not report.suspects:
            report.tally.failure = failure.reason
            report.tally.add_error(*failure)
        self._keep(report)

    def _keep(self, report: ClientReport) -> None:
        self._reports.append(report)
        if len(self._reports) > _MOST_REPORTS_APART:
            self._reports = [combined(self._reports)]

    def _tell_all(self, message: float | None) -> None:
        for connection in self._processes:
            with suppress(ConnectionError):  # its end shows when we next listen
                connection.send(message)

    def _end(self, connection: Connection) -> int:
        connection.close()
        return processes.end(self._processes.pop(connection).pid)


def _still_ahead(edge: float) -> float:
    """An edge that reaches us late is moved: clients have already counted reads without it."""
    return max(edge, time.monotonic() + 0.005)
