"""Making one request: fetch it, have it checked, and back off if it fails."""

import os
import time
from pathlib import Path
from typing import Any

from mdsbench.clients import failures
from mdsbench.clients.checks import Answer, Cost, is_explained
from mdsbench.clients.connection import CalledOffError, ClientConnection
from mdsbench.clients.failures import MOST_ERRORS, MOST_ERRORS_IN_A_ROW, GaveUpError
from mdsbench.clients.job import Job
from mdsbench.clients.requests import ReadRequest
from mdsbench.clients.shared_state import StepTimer
from mdsbench.engines.base import EngineSession
from mdsbench.model.modes import MODES
from mdsbench.model.tally import Tally

_MOST_ERRORS_PER_READ = 0.1
_FIRST_BACK_OFF_SECONDS = 0.05


class Reader:
    def __init__(
        self, job: Job, connection: ClientConnection, timer: StepTimer, tally: Tally
    ) -> None:
        self._job, self._connection, self._timer, self._tally = job, connection, timer, tally
        self._fetch = self._fetch_batch if MODES[job.mode].batches else self._fetch_one
        self._reads_files = MODES[job.mode].reads_files
        self._missing: tuple[str | None, int] | None = None
        self._errors = self._errors_in_a_row = self._successes = 0
        self.answers: list[Answer] = []
        """The last request's, if the job is to make a copy of them."""

    def visit(self, request: ReadRequest) -> EngineSession | None:
        """A session for the request, or None if its shot is missing. That is asked only once."""
        if self._missing == request[:2]:
            return None
        try:
            return self._connection.visit(request)
        except Exception as error:
            if not self._job.task.checker.takes_for_missing_shot(request, error, self._tally):
                raise
        self._missing = request[:2]
        return None

    def warm_up(self, session: EngineSession, request: ReadRequest) -> int:
        """Make a request that does not count, and return its size in bytes."""
        with self._connection.step("warm-up"):
            answers = self._fetch(session, request)
        self._successes += 1
        return sum(self._job.task.checker.judge(request, answers, (0, 0), self._tally))

    def read(self, request: ReadRequest) -> tuple[float, list[int]]:
        """Make a request. Returns when it ended, and each read's size or 0."""
        job, round_trips = self._job, self._connection.round_trips
        if job.habit != "reuse" and self._successes and self._missing != request[:2]:
            self._connection.follow_habit()
        if (session := self.visit(request)) is None:
            return 0, []
        if job.evict:
            _evict(job.evict, request)
        before, began = round_trips.value, self._timer.begin_step()
        answers = (self._fetch_one if request.is_alone else self._fetch)(session, request)
        ended = self._timer.end_step()
        cost: Cost = ended - began, round_trips.value - before
        if job.task.stop.is_pass:
            self._raise_if_connection_is_lost(answers)
        if request.sets_time_context:
            self._connection.safeguard(session.clear_time_context)
        if job.copy:
            self.answers = answers
        sizes = job.task.checker.judge(request, answers, cost, self._tally)
        self._errors_in_a_row = 0
        self._successes += 1
        return ended, sizes

    def back_off(self, error: Exception) -> None:
        """Count a failed request and pause, or give up if they pile up."""
        kind, text = failures.kind_of(error), failures.describe(error)
        self._errors += 1
        self._errors_in_a_row += 1
        if self._errors_in_a_row == MOST_ERRORS_IN_A_ROW:
            raise GaveUpError(kind, f"gave up after {MOST_ERRORS_IN_A_ROW} errors in a row: {text}")
        if self._errors > max(MOST_ERRORS, _MOST_ERRORS_PER_READ * self._successes):
            raise GaveUpError(kind, f"gave up as errors piled up: {text}")
        self._tally.add_error(kind, text)
        # After an error the connection may hold half an answer, so the next read makes a new one.
        self._connection.drop()
        pause = _FIRST_BACK_OFF_SECONDS * 2 ** (self._errors_in_a_row - 1)
        if not self._timer.hold_until(time.monotonic() + pause):
            raise CalledOffError

    def _raise_if_connection_is_lost(self, answers: list[Answer]) -> None:
        errors = [part for answer in answers for part in answer if isinstance(part, Exception)]
        # A server that names the fault has answered. A client that reads files names its own.
        doubtful = [error for error in errors if self._reads_files or not is_explained(error)]
        if doubtful and self._connection.is_lost():
            raise ConnectionError(f"the connection was lost ({failures.describe(doubtful[0])})")

    def _fetch_one(self, session: EngineSession, request: ReadRequest) -> list[Answer]:
        extras = self._job.extras
        texts = request.parts(extras)[0] if extras or request.ways else request.expressions
        answer = [value_or_error(session, texts[0])]
        if extras and not isinstance(answer[0], Exception):
            answer += [value_or_error(session, each) for each in texts[1:]]
        return [answer]

    def _fetch_batch(self, session: EngineSession, request: ReadRequest) -> list[Answer]:
        extras, each = self._job.extras, 1 + len(self._job.extras)
        values = session.read_many([text for texts in request.parts(extras) for text in texts])
        self._tally.batches += 1
        return [values[at : at + each] for at in range(0, len(values), each)]


def value_or_error(session: EngineSession, expression: str, *arguments: Any) -> Any:
    try:
        return session.read(expression, *arguments)
    except Exception as error:
        return error


def _evict(folder: Path, request: ReadRequest) -> None:
    with (folder / f"{request.tree}_{request.shot:03}.datafile").open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
