"""One round: every client starts together, and all go on until the window's last read is done.

One group leads, and its stop rule ends the round. That is the readers, or else the writers alone.
Writers beside readers join them under load, and are timed for as long as the readers are.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from mdsbench.clients.report import ClientReport, Progress, combined
from mdsbench.clients.requests import EveryShot
from mdsbench.clients.shared_state import Stage
from mdsbench.errors import MdsbenchError
from mdsbench.hosts import sockets
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import in_parallel
from mdsbench.hosts.machine import Counters
from mdsbench.model.budget import Budget
from mdsbench.model.counters import Traffic, minus, plus
from mdsbench.model.result import Round, ServerRound, UsageSample
from mdsbench.model.roles import Role
from mdsbench.model.tally import DISCONNECTED, REFUSED, Tally
from mdsbench.runner.groups import Group
from mdsbench.runner.stopwatch import Allowance, CutError, StoppedError, Stopwatch
from mdsbench.testbeds.base import ServerState, Testbed

_SAMPLES, _LEAST_SECONDS_TO_SAMPLE = 40, 10
_POLL_SECONDS, _GLANCE_SECONDS = 0.5, 0.002
_CLOSE_SECONDS = 2.0


@dataclass
class PlayedRound:
    measured: Round
    report: ClientReport = field(default_factory=ClientReport)
    interruption: KeyboardInterrupt | StoppedError | CutError | None = None


class RoundRunner:
    def __init__(
        self,
        testbed: Testbed,
        readers: Group | None,
        writers: Group | None = None,
        on_shots: Callable[[int], None] = lambda count: None,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        """`on_shots` hears how many shots of a pass have been finished."""
        self._testbed, self._writers, self._on_shots = testbed, writers, on_shots
        self._stopwatch = stopwatch or Stopwatch(Budget(), Allowance(), {})
        self._groups = [group for group in (readers, writers) if group]
        self._lead, self._beside = self._groups[0], writers if readers else None
        self._job, self._window_s = self._lead.job, self._lead.job.task.stop.window_s
        hosts = [host.pool.host for group in self._groups for host in group.hosts]
        self._hosts = list(dict.fromkeys([*filter(None, [testbed.server]), *hosts]))
        self._round = Round(started=datetime.now().astimezone().isoformat(timespec="seconds"))
        self._start = self._sample_due = math.inf
        self._hosts_before: dict[str, Counters] = {}
        self._server_before: ServerState | None = None
        self._clients_failure: str | None = None

    def run(self) -> PlayedRound:
        measured, grace_s = self._round, _CLOSE_SECONDS
        interruption: KeyboardInterrupt | StoppedError | CutError | None = None
        try:
            self._measure()
        except MdsbenchError as error:
            measured.failure = self._crash() or str(error)
        except (KeyboardInterrupt, StoppedError) as error:
            interruption = error
        except CutError as error:
            interruption, grace_s = error, self._stopwatch.grace_s
        finally:
            reports = {group: group.dismiss(grace_s) for group in self._groups}
        report = combined(reports[self._lead])
        measured.groups = {each.job.role: each.host_rounds(own) for each, own in reports.items()}
        self._testbed.amend(measured)
        if measured.lead is Role.READERS:
            self._set_times(report.tally)
        if report.finished and not measured.load:  # The shots of a broken pass still count.
            with suppress(MdsbenchError):
                self._record_load()
        of_all = combined([each for own in reports.values() for each in own])
        measured.failure = measured.failure or of_all.tally.failure or self._crash()
        # A cause that is known, such as a server's crash, is never replaced by an inferred one.
        if measured.failure and measured.failure == self._clients_failure:
            measured.failure = self._connection_limit(of_all, report) or measured.failure
        report = replace(report, stored=of_all.stored, abandoned=of_all.abandoned)
        return PlayedRound(measured, report, interruption)

    def _set_times(self, total: Tally) -> None:
        """Give each host its time, less that in which no client of any host was at work."""
        hosts = self._round.hosts
        for host in hosts:
            host.window_s = host.window_s if self._window_s else total.wall_s
        # Each host knows only of its own rests. They must have overlapped by at least this much.
        unloaded_s = total.unloaded_s - (len(hosts) - 1) * max(host.window_s for host in hosts)
        for host in hosts:
            host.window_s -= max(0, unloaded_s)
            if self._job.task.stop.is_pass:  # Its clients give rates, since each ends on its own.
                rates = host.tally.reads_by_client
                host.tally.reads_by_client = [rate * host.window_s for rate in rates]

    def _connection_limit(self, of_all: ClientReport, of_lead: ClientReport) -> str | None:
        """Names the limit, if the server let some of our clients in and then turned others away."""
        clients, count = sum(group.size for group in self._groups), of_all.connected
        is_turned_away = of_all.tally.errors.keys() & {REFUSED, DISCONNECTED}
        if not (is_turned_away and 0 < count < clients) or of_all.suspects:
            return None
        flag = "--writers" if self._lead is self._writers else "--clients"
        room = max(0, count - (clients - self._lead.size))
        who = ", a writer," if of_lead.connected == self._lead.size else ""
        return (
            f"{count} of {clients} clients connected and the next{who} was dropped, so the server "
            "has a connection limit, which its other users share. It is `instances` or "
            "`per_source` in xinetd, `MaxConnections` in a systemd socket, or a firewall's. "
            f"Raise it, or use {flag} {room}"
        )

    def _measure(self) -> None:
        self._stopwatch.clients_start()
        self._lead.launch()
        self._wait_for(Stage.READY, self._lead)
        if not self._beside:
            self._server_before = self._testbed.server_state()
        if self._window_s:
            self._time_a_window(self._window_s)
        else:
            self._time_a_job()
        for group in self._groups:
            self._wait_for(Stage.COUNTED, group)
        self._record_load()

        for group in self._groups:
            group.stop()
        for group in self._groups:
            self._wait_for(Stage.STOPPED, group)
        server_after = self._testbed.server_state()
        self._sample(server_after)
        self._record_server(self._server_before, server_after)

    def _time_a_window(self, seconds: float) -> None:
        """Sets the window's two edges."""
        # A read that crosses the window's end is credited for time spent in a queue. Opening
        # the window with the queues already full takes the same amount off again.
        self._lead.start()
        self._wait_for(Stage.LOADED, self._lead)
        if self._beside:
            self._bring_in(self._beside)
        self._hosts_before = self._counters()  # Read now, they take no CPU from the window.
        start = self._start = max(group.soon() for group in self._groups)
        for group in self._groups:
            group.open_window(start)
        for group in self._groups:
            self._wait_for(Stage.READ_ONCE, group)
        end = max(start + seconds, *(group.soon() for group in self._groups))
        for group in self._groups:
            group.end_window(end)
        if seconds >= _LEAST_SECONDS_TO_SAMPLE:
            self._sample_due = start

    def _time_a_job(self) -> None:
        """The readers end when their work is done, and the window of any writers with them."""
        writers = self._beside
        # A job that is not repeated for a set time may be over before a writer has connected.
        is_lasting = self._job.least_s and not self._job.earlier_s
        if writers and not is_lasting:
            self._bring_in(writers)
        self._start = self._lead.start()
        time.sleep(max(0, self._start - time.monotonic()))
        self._hosts_before = self._counters()
        if not writers:
            return
        if is_lasting:
            self._bring_in(writers)
            if self._poll(Stage.COUNTED, self._lead, _GLANCE_SECONDS):
                raise MdsbenchError(
                    "the readers were done before the writers had connected. Raise --duration"
                )
        writers.open_window(writers.soon())
        self._wait_for(Stage.COUNTED, self._lead)
        writers.end_window(writers.soon())

    def _bring_in(self, writers: Group) -> None:
        writers.launch()
        self._wait_for(Stage.READY, writers)
        self._server_before = self._testbed.server_state()
        writers.start()
        self._wait_for(Stage.LOADED, writers)

    def _record_load(self) -> None:
        self._round.load = {
            host: now.load_since(self._hosts_before[host]) for host, now in self._counters().items()
        }

    def _wait_for(self, stage: Stage, group: Group) -> None:
        # Each step of each client has its limit, so this loop ends: in success or in a failure.
        while not self._poll(stage, group, _POLL_SECONDS):
            if self._window_s and time.monotonic() > self._sample_due:
                self._sample(self._testbed.server_state())
                self._sample_due = time.monotonic() + self._window_s / _SAMPLES

    def _poll(self, stage: Stage, group: Group, seconds: float) -> bool:
        """Whether the group has reached the stage. The other group may fail meanwhile too."""
        answers = {group: group.wait_for(stage, seconds)}
        for other in self._groups:
            if other is not group and other.is_launched:
                answers[other] = other.wait_for(Stage.CLOSED, _GLANCE_SECONDS)
        for own in answers.values():
            if failure := next((each.failure for each in own if each.failure), None):
                self._clients_failure = failure
                raise MdsbenchError(failure)
        progress = [each for own in answers.values() for each in own]
        self._on_shots(sum(each.shots for each in progress))
        self._testbed.round_progressed(sum(each.bytes_received for each in progress))
        if self._testbed.stop_reason:
            raise StoppedError
        self._check_the_time(progress)
        return all(each.has_reached_stage for each in answers[group])

    def _check_the_time(self, progress: list[Progress]) -> None:
        job = self._job
        # Only in a pass over shots do all cases go through the same shots in the same order.
        is_in_order = isinstance(job.task.requests, EveryShot)
        begun = max(self._lead.size, sum(each.shots_begun for each in progress))
        waits_s = job.connect_interval_s * sum(each.connections for each in progress)
        self._stopwatch.look(begun if is_in_order else 0, waits_s + (self._window_s or job.least_s))

    def _sample(self, server: ServerState | None) -> None:
        clients, after_s = self._lead.usage(), time.monotonic() - self._start
        self._round.samples.append(UsageSample(after_s, clients, server.usage if server else None))

    def _counters(self) -> dict[str, Counters]:
        return dict(in_parallel(lambda host: (host.name, host.call(Agent.counters)), self._hosts))

    def _record_server(self, before: ServerState | None, after: ServerState | None) -> None:
        if before is None or after is None:
            return
        if after.crash:
            raise MdsbenchError(after.crash)
        server = ServerRound(None, None)
        server.testbed_cpu_s = max(0, after.testbed_cpu_s - before.testbed_cpu_s)
        if before.packets and after.packets:
            server.packets = after.packets - before.packets
        # What the server did for readers and for writers cannot be told apart.
        if not self._beside:
            server.traffic = sockets.traffic(before.connections, after.connections)
        if before.usage and after.usage and not self._beside:
            server.cpu_s = after.usage.cpu_s - before.usage.cpu_s
            server.disk_bytes = minus(after.usage.disk_bytes, before.usage.disk_bytes)
        if before.others is not None and after.others is not None:
            still_open = {
                inode: old for inode, old in before.others.items() if inode in after.others
            }
            moved = sockets.traffic(still_open, after.others) or Traffic()
            server.other_connections = len(before.others | after.others)
            server.other_bytes = plus(moved.bytes_sent, moved.bytes_received)
        self._round.server = server

    def _crash(self) -> str | None:
        """A server's crash explains what the clients saw. mdsip -m may also crash as they leave."""
        with suppress(MdsbenchError):
            return self._testbed.crash()
        return None
