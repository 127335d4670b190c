"""A client's session: connecting within the limit on rate, opening trees, and timing both."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from mdsbench.clients import calls, failures
from mdsbench.clients.checks import is_missing_shot
from mdsbench.clients.job import Job
from mdsbench.clients.login import check_login
from mdsbench.clients.pacing import FlatOut
from mdsbench.clients.requests import ClientIndex, ReadRequest
from mdsbench.clients.script import Hands
from mdsbench.clients.shared_state import NONE, StepTimer
from mdsbench.engines.base import Engine, EngineSession
from mdsbench.engines.tree_paths import servers_of
from mdsbench.errors import MdsbenchError
from mdsbench.hosts import sockets
from mdsbench.hosts.sockets import Meter
from mdsbench.model.modes import MODES
from mdsbench.model.tally import Tally


class CalledOffError(Exception):
    """The round ended while the client waited for its turn to connect."""


class ClientConnection:
    def __init__(
        self,
        engine: Engine,
        job: Job,
        index: ClientIndex,
        timer: StepTimer,
        tally: Tally,
        meter: Meter | None,
    ) -> None:
        """There is no `meter` where other threads would blur its count."""
        self._engine, self._job, self._timer, self._tally = engine, job, timer, tally
        self._meter = meter
        self._mode = MODES[job.mode]
        # A script makes no such requests, and with every connection they would add half its cost.
        # A replay never times them, or a fix that keeps the connection would seem to save less.
        hands = job.task.requests if isinstance(job.task.requests, Hands) else None
        is_shared = job.target.shared_server and not (hands and hands.has_own_process)
        self._has_untimed_safeguards = (
            (job.reconnects or hands is not None) and is_shared and not self._mode.reads_files
        )
        self._thin_target = replace(
            job.target,
            shared_server=is_shared and not self._has_untimed_safeguards,
            opens_with_arguments=hands is not None,
        )
        self._session: EngineSession | None = None
        self._opened: tuple[str | None, int] | None = None
        self._established: set[int] = set()
        self.round_trips = calls.round_trips_of_this_thread()
        self.held_s = 0.0
        """How long it has waited for turns to connect, for untimed safeguards and for its meter.
        A read's latency leaves that out."""
        self._interval_s = index.of * job.connect_interval_s
        self._may_connect_at = time.monotonic() + index.number * job.connect_interval_s

    def visit(self, request: ReadRequest) -> EngineSession:
        """A session with the request's tree open."""
        session = self._session or self.connect()
        if self._opened != request[:2]:
            self.open(request.tree, request.shot)
        return session

    def connect(self) -> EngineSession:
        """The session that it has, or else a new one."""
        if self._session is None:
            self._session = self._connect()
        return self._session

    def open(self, tree: str | None, shot: int) -> None:
        """Opens the shot even if it is open already."""
        session, self._opened = self.connect(), None
        self._timer.enter_shot(shot)
        if tree:
            self._open(session, tree, shot)
        self._opened = tree, shot

    def leave(self) -> None:
        """Close the session as a script would, in a step."""
        if self._session:
            if self._has_untimed_safeguards:
                with suppress(Exception):
                    self.safeguard(self._session.tidy_up)
            with self.step("close"):
                self.close()

    def follow_habit(self) -> None:
        """Between reads, forget what a script with this habit would not keep."""
        if self._job.habit == "reconnect":
            self.leave()
        elif self._job.habit == "reopen":
            self._opened = None

    def close(self) -> None:
        session, self._session, self._opened = self._session, None, None
        self._established = set()
        if session is not None:
            with suppress(Exception):
                session.close()

    def drop(self) -> None:
        """Close a connection that has failed. That is no step, but it must not hang."""
        with self._metered():
            self._timer.begin_step()
            self.close()
            self._timer.end_step()

    def is_lost(self) -> bool:
        """Whether the last error was the connection's. MDSplus's own words do not tell."""
        if self._mode.reads_files:
            return not self._established <= sockets.established()
        self._timer.begin_step()
        try:
            return self._session is None or self._session.read("1") != 1
        except Exception:
            return True
        finally:
            self._timer.end_step()

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        with self._metered():
            round_trips, began = self.round_trips.value, self._timer.begin_step()
            try:
                yield
            except Exception:
                name = "missing"
                raise
            finally:
                seconds = self._timer.end_step() - began
                self._tally.add_step(
                    name, seconds, round_trips=self.round_trips.value - round_trips
                )

    def _connect(self) -> EngineSession:
        if self._mode.reads_files:  # Such a client connects when it opens a tree.
            return self._engine.connect(self._job.mode, self._job.target)
        self._timer.enter_shot(NONE)
        self.wait_for_turn()
        with self.step("connect"), failures.telling_late_from_refused():
            session = self._engine.connect(self._job.mode, self._thin_target)
        if self._has_untimed_safeguards:
            self.safeguard(session.keep_apart)
        self._timer.note_connected()
        return session

    def safeguard(self, request: Callable[[], object]) -> None:
        """Make a request of our own, which is no part of any rate."""
        round_trips, began = self.round_trips.value, time.monotonic()
        with self._timer.own_request():
            request()
        seconds = time.monotonic() - began
        self.held_s += seconds
        self._tally.safeguard_s += seconds
        self._tally.safeguard_round_trips += self.round_trips.value - round_trips

    def _open(self, session: EngineSession, tree: str, shot: int) -> None:
        if session.connects_to_open and self._mode.uses_server:
            try:
                self.wait_for_turn()
                self._try_to_open(session, tree, shot)
                self._timer.note_connected()
                return
            except CalledOffError:
                raise
            except Exception as error:
                # MDSplus reports a connection that failed just as it does a missing shot.
                self._timer.enter_shot(NONE)
                self._check_servers(tree)
                self._timer.enter_shot(shot)
                if not is_missing_shot(error):
                    raise
            self.wait_for_turn()
        self._try_to_open(session, tree, shot)

    def _try_to_open(self, session: EngineSession, tree: str, shot: int) -> None:
        with self.step("open"):
            session.open(tree, shot)
        if self._mode.reads_files and self._job.task.stop.is_pass:
            self._established = sockets.established()

    def _check_servers(self, tree: str) -> None:
        target = self._job.target
        for server in servers_of(tree, target.tree_path):
            if server in target.servers_down:
                continue
            self.wait_for_turn()
            self._timer.idle()  # The login has a time limit of its own.
            try:
                check_login(server)
            except MdsbenchError as error:
                raise ConnectionError(str(error)) from None

    @contextmanager
    def _metered(self) -> Iterator[None]:
        """Read the meter around anything that may open or close a socket."""
        self._read_meter(may_have_changed=False)
        try:
            yield
        finally:
            self._read_meter(may_have_changed=True)

    def _read_meter(self, may_have_changed: bool) -> None:
        if not self._meter:
            return
        read = partial(self._meter.read, rescan=may_have_changed, may_have_closed=may_have_changed)
        if isinstance(self._job.pacing, FlatOut):  # It would be a tenth of an open on a LAN.
            self.held_s += self._timer.aside(read)
        else:  # A paced client has time to spare, and would seem to beat its pace.
            read()

    def share_turns(self, weight: float) -> None:
        """Takes this many times an equal share of the limit on new connections."""
        self._may_connect_at += self._interval_s / weight - self._interval_s
        self._interval_s /= weight

    def wait_for_turn(self) -> None:
        """Keep to the limit on new connections."""
        if (wait_s := self._may_connect_at - time.monotonic()) > 0:
            self._tally.held_s += wait_s
            self.held_s += wait_s
            if not self._timer.hold_until(self._may_connect_at):
                raise CalledOffError
        self._may_connect_at = time.monotonic() + self._interval_s
