"""One client process: a single client, or several as threads."""

import os
import resource
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from mdsbench.clients.client import WindowClient
from mdsbench.clients.connection import CalledOffError
from mdsbench.clients.copy_clients import CopyMaker, CopyReader
from mdsbench.clients.file_client import FileClient
from mdsbench.clients.job import Job
from mdsbench.clients.pass_client import PassClient
from mdsbench.clients.replay_client import ReplayClient
from mdsbench.clients.report import ClientReport, Failure
from mdsbench.clients.requests import ClientIndex
from mdsbench.clients.script import FileHands, Hands, UserHands, has_file_work
from mdsbench.clients.shared_state import SharedState, Stage
from mdsbench.clients.user_client import DistributedUserClient, UserClient
from mdsbench.clients.writer import WriterClient, WriteTask
from mdsbench.engines.base import Engine
from mdsbench.errors import ProcessLimitError, explaining_process_limit
from mdsbench.hosts.processes import prepare_for_many_threads
from mdsbench.hosts.sockets import Meter
from mdsbench.model.fixtures import PTDATA_SERVER_VARIABLE
from mdsbench.model.modes import MODES
from mdsbench.model.tally import CRASH, Tally, merged


class ClientProcess:
    """Sends the pool reports, failures, and each `Stage` that all its clients have reached."""

    def __init__(
        self,
        pool: Connection,
        engine: Engine,
        job: Job,
        indices: Mapping[int, ClientIndex],
        shared: SharedState,
    ) -> None:
        """`indices` has each client by its slot in `shared`."""
        if job.target.ptdata_server:
            os.environ[PTDATA_SERVER_VARIABLE] = job.target.ptdata_server
        self.engine, self.job, self.shared = engine, job, shared
        self._pool, self._indices = pool, indices
        self._meter = Meter()
        self.own_meter = self._meter if len(indices) == 1 else None
        self._counts_traffic = self.own_meter is not None or (
            job.habit == "reuse" and not job.reconnects
        )
        self._lock = threading.RLock()
        self._reached: Counter[Stage] = Counter()
        self._last_tallies: list[Tally] = []
        self._cpu_s = self._working_s = 0.0
        self._ready = threading.Barrier(len(indices), action=self._report_ready)
        self._stopped = threading.Barrier(len(indices), action=self._report_stopped)

    def run(self) -> None:
        prepare_for_many_threads()
        first, *others = self._indices
        threads = [threading.Thread(target=self._run, args=[slot]) for slot in others]
        try:
            with explaining_process_limit():
                for thread in threads:
                    thread.start()
        except ProcessLimitError as error:
            self.fail(CRASH, str(error))
            return
        # A lone client runs on the main thread, as a user's script does: malloc treats it apart.
        self._run(first)
        for thread in threads:
            thread.join()
        self.send(Stage.CLOSED)

    def wait_for_start(self) -> float:
        self._ready.wait()
        return self._start

    def reach(self, stage: Stage) -> None:
        with self._lock:
            self._reached[stage] += 1
            if self._reached[stage] == len(self._indices):
                self.send(stage)

    def report(self, report: ClientReport, resting_cpu_s: float, working_s: float) -> None:
        """Send the finished shots of a client that has been at work for `working_s` in all."""
        with self._lock:
            self._working_s = max(self._working_s, working_s)
            self._add_costs(report.tally, resting_cpu_s)
            self.send(report)

    def finish(self, last: Tally) -> None:
        """Returns when the pool dismisses the clients."""
        self._last_tallies.append(last)
        self._stopped.wait()

    def fail(self, kind: str, reason: str) -> None:
        self.send(Failure(kind, reason))
        self._ready.abort()
        self._stopped.abort()

    def _run(self, slot: int) -> None:
        kind: type[PassClient | WindowClient | WriterClient] = WindowClient
        if isinstance(self.job.task, WriteTask):
            kind = WriterClient
        elif isinstance(hands := self.job.task.requests, UserHands):
            is_distributed = has_file_work(hands.dealt_to(self._indices[slot]))
            kind = DistributedUserClient if is_distributed else UserClient
        elif isinstance(hands, FileHands):
            kind = FileClient
        elif self.job.copy:
            kind = CopyReader if MODES[self.job.mode].reads_a_copy else CopyMaker
        elif self.job.task.stop.is_pass:
            kind = ReplayClient if isinstance(self.job.task.requests, Hands) else PassClient
        with suppress(threading.BrokenBarrierError, CalledOffError, EOFError, ConnectionError):
            kind(self, self._indices[slot], slot).run()

    def _report_ready(self) -> None:
        self._meter.take_total()
        self.send(Stage.READY)
        start = self._pool.recv()
        if start is None:
            raise threading.BrokenBarrierError
        self._start: float = start
        self._usage = resource.getrusage(resource.RUSAGE_SELF)

    def _report_stopped(self) -> None:
        tally = merged(self._last_tallies)
        if tally.all_reads:  # A pass has reported its costs with its shots.
            self._add_costs(tally)
        tally.busiest_process = self._cpu_s / max(self._working_s or tally.wall_s, 0.001)
        self.send(ClientReport(tally))
        self.send(Stage.STOPPED)
        # The connections stay open until the server's end of them has been read too.
        self._pool.recv()

    def _add_costs(self, tally: Tally, resting_cpu_s: float = 0) -> None:
        """What the process has used since it was last asked, less our own bookkeeping."""
        before, now = self._usage, resource.getrusage(resource.RUSAGE_SELF)
        self._usage = now
        user_s, system_s = now.ru_utime - before.ru_utime, now.ru_stime - before.ru_stime
        share = max(0, 1 - resting_cpu_s / max(user_s + system_s, 1e-6))
        tally.user_s, tally.system_s = share * user_s, share * system_s
        self._cpu_s += tally.user_s + tally.system_s
        tally.page_faults = now.ru_minflt - before.ru_minflt
        tally.disk_bytes = 512 * (now.ru_inblock - before.ru_inblock)
        tally.traffic = self._meter.take_total() if self._counts_traffic else None

    def send(self, message: Stage | ClientReport | Failure) -> None:
        with self._lock, suppress(ConnectionError):
            self._pool.send(message)
