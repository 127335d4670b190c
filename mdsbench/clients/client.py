"""One client's part in a round."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from mdsbench.clients import failures
from mdsbench.clients.board import IDLE, Board, Stage
from mdsbench.clients.checks import as_array
from mdsbench.clients.job import Finite, Job, Request, Seat
from mdsbench.clients.recorder import Recorder
from mdsbench.engines.base import Engine, Session
from mdsbench.engines.modes import MODES

_MOST_ERRORS_IN_A_ROW = 5
_MOST_ERRORS = 50
_FIRST_BACK_OFF_SECONDS = 0.05
_NAP_SECONDS = 0.2


class Crew(Protocol):
    """The clients of one process, which pass each stage together."""

    def wait_for_start(self) -> float: ...

    def reach(self, stage: Stage) -> None: ...

    def wait_for_dismissal(self) -> None: ...

    def fail(self, kind: str, reason: str) -> None: ...


class _GaveUpError(Exception):
    """Its arguments are the kind of failure and the reason."""


class Client:
    def __init__(self, engine: Engine, job: Job, seat: Seat, board: Board, slot: int) -> None:
        self.recorder = Recorder()
        self._engine, self._job, self._seat, self._board = engine, job, seat, board
        self._step_began = board.step_began[slot : slot + 1]
        self._session: Session | None = None
        self._opened: tuple[str, int] | None = None
        self._errors_in_a_row = 0
        self._stage = Stage.READY
        self._warm_up_bytes = 0
        self._may_connect_at = time.monotonic() + seat.number * job.connect_interval_s

    def run(self, crew: Crew) -> None:
        try:
            requests = self._prepare()
            self._step_began[0] = IDLE
            self._read_all(requests, crew)
            self._step_began[0] = IDLE
            crew.wait_for_dismissal()
        except _GaveUpError as failure:
            crew.fail(*failure.args)
        finally:
            self._disconnect()
            self._step_began[0] = IDLE

    def _prepare(self) -> Iterator[Request]:
        """Connect, open the tree and warm up; return the requests for the round."""
        requests = self._job.requests.dealt_to(self._seat)
        if isinstance(self._job.stop, Finite):
            requests = itertools.islice(requests, self._job.stop.share(self._seat))
        if (first := next(requests, None)) is None:
            return requests
        try:
            session = self._visit(first)
            if not isinstance(self._job.stop, Finite):
                with self._step("warm-up"):
                    self._warm_up_bytes = self._check(first, session.read(first.expression))
        except _GaveUpError:
            raise
        except Exception as error:
            reason = f"a client could not start: {failures.describe(error)}"
            raise _GaveUpError(failures.kind_of(error), reason) from None
        return itertools.chain([first], requests)

    def _read_all(self, requests: Iterator[Request], crew: Crew) -> None:
        self.recorder.tally.held_s = 0
        start = crew.wait_for_start()
        time.sleep(max(0, start - time.monotonic()))
        self.recorder.tally.start_delay_s = time.monotonic() - start
        window_end, count = self._board.window_end, self.recorder.count
        inside = False
        due_times = self._job.pacing.due_times(start, self._seat, self._bytes_read)
        for request, due in zip(requests, due_times, strict=False):
            # A read's share of the window includes the wait before it, so a paced rate is exact.
            began = time.monotonic()
            if due > began and not self._wait_until(due):
                break
            if read := self._read(request):
                ended, size = read
                if inside and ended <= window_end[0]:  # nearly every read, so kept short
                    count(due, ended, size)
                    continue
                self._count_at_edge(due, began, ended, size, crew)
            inside = self._stage is Stage.READ_ONCE
            if time.monotonic() > self._board.stop_at[0]:
                break
        self._reach(Stage.COUNTED, crew)

    def _count_at_edge(self, due: float, began: float, ended: float, size: int, crew: Crew) -> None:
        start, end = self._board.window_start[0], self._board.window_end[0]
        if (overlap := min(ended, end) - max(began, start)) > 0:
            self.recorder.start = start
            self.recorder.count_part(due, ended, size, overlap / (ended - began))
        else:
            self.recorder.count_ballast(size)
        self._reach(
            Stage.COUNTED if ended > end else Stage.READ_ONCE if ended > start else Stage.LOADED,
            crew,
        )

    def _reach(self, stage: Stage, crew: Crew) -> None:
        while self._stage < stage:
            self._stage = Stage(self._stage + 1)
            crew.reach(self._stage)

    def _wait_until(self, moment: float) -> bool:
        """False if the round is called off first."""
        self._step_began[0] = IDLE
        self.recorder.tally.held_s += max(0, moment - time.monotonic())
        while (left := moment - time.monotonic()) > 0:
            if time.monotonic() > self._board.stop_at[0]:
                return False
            time.sleep(min(left, _NAP_SECONDS))
        return True

    def _bytes_read(self) -> int:
        return self._warm_up_bytes + self.recorder.tally.all_bytes

    def _read(self, request: Request) -> tuple[float, int] | None:
        """When a good read ended, and its size. The value is dropped on return."""
        try:
            session = self._visit(request)
            self._step_began[0] = time.monotonic()
            value = session.read(request.expression)
            ended = time.monotonic()
        except Exception as error:
            self._recover(error)
            return None
        self._errors_in_a_row = 0
        return ended, self._check(request, value)

    def _check(self, request: Request, value: object) -> int:
        array = as_array(value)
        if not self._job.checker.accepts(request, array):
            raise _GaveUpError(
                failures.WRONG,
                f"{request.expression} in shot {request.shot} returned a wrong value. "
                "Check the fixtures with `mdsbench trees verify`",
            )
        return array.nbytes

    def _recover(self, error: Exception) -> None:
        kind = failures.kind_of(error)
        self._errors_in_a_row += 1
        if self._errors_in_a_row == _MOST_ERRORS_IN_A_ROW:
            last = failures.describe(error)
            raise _GaveUpError(
                kind, f"gave up after {_MOST_ERRORS_IN_A_ROW} errors in a row: {last}"
            )
        tally = self.recorder.tally
        tally.add_error(kind, failures.describe(error))
        if sum(errors.count for errors in tally.errors.values()) > max(
            _MOST_ERRORS, tally.all_reads // 10
        ):
            raise _GaveUpError(kind, f"gave up as errors piled up: {failures.describe(error)}")
        # After an error the connection may hold half an answer, so the next read makes a new one.
        self._disconnect()
        self._step_began[0] = IDLE
        time.sleep(_FIRST_BACK_OFF_SECONDS * 2 ** (self._errors_in_a_row - 1))

    def _visit(self, request: Request) -> Session:
        """A session with the request's tree open."""
        if self._session is None:
            if not self._wait_until(self._may_connect_at):
                raise ConnectionError("the round was called off")
            self._may_connect_at = time.monotonic() + self._seat.of * self._job.connect_interval_s
            with self._step("connect"):
                self._session = MODES[self._job.mode].connect(self._engine, self._job.target)
        if self._opened != request[:2]:
            with self._step("open"):
                self._session.open(request.tree, request.shot)
            self._opened = request[:2]
        return self._session

    def _disconnect(self) -> None:
        session, self._session, self._opened = self._session, None, None
        if session is not None:
            self._step_began[0] = time.monotonic()
            with suppress(Exception):
                session.close()

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        began = self._step_began[0] = time.monotonic()
        yield
        self.recorder.tally.add_step(name, time.monotonic() - began)
