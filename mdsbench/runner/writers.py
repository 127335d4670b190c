"""The writers' side of a round: a scratch shot before it, and the check and removal after it."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from mdsbench.clients.checks import KnownDigests
from mdsbench.clients.job import Job, StopRule
from mdsbench.clients.pacing import Capped, Every, FlatOut, Pacing
from mdsbench.clients.pool import NoAnswerError
from mdsbench.clients.probes import PROBE_SECONDS
from mdsbench.clients.requests import ReadRequest, Repeat
from mdsbench.clients.writer import WriteTask
from mdsbench.engines.base import Engine
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import Case
from mdsbench.model.budget import OutOfTimeError
from mdsbench.model.roles import Role
from mdsbench.model.tally import NO_ROOM, WRONG
from mdsbench.model.writes import SCRATCH_SHOT, SCRATCH_TREE
from mdsbench.runner.groups import Group, HostClients
from mdsbench.runner.jobs import probe_on, step_timeout
from mdsbench.runner.round import PlayedRound
from mdsbench.testbeds.base import Arrangement, Context
from mdsbench.workloads.writes import amounts, shot

R = TypeVar("R")

_LAST_PROBE_SECONDS = 0.5
_MAKING_SECONDS = 4 * PROBE_SECONDS
_READING_BACK_FACTOR = 20
"""Reading back may take this many times as long as writing did, as on a lopsided link."""
_NEARLY_FULL_BYTES = 1_000_000
_LEAST_WINDOW_SECONDS = 0.001
"""Beside readers, the window lasts as long as theirs does."""


class Writers:
    def __init__(
        self,
        context: Context,
        case: Case,
        arrangement: Arrangement,
        hosts: Sequence[HostClients],
    ) -> None:
        self._context, self._case, self._hosts = context, case, hosts
        self._settings, self._arrangement = context.plan.settings, arrangement
        self._target = arrangement.target
        self._probe = probe_on(hosts[0], arrangement, PROBE_SECONDS, self._settings)

    def measure(self, play: Callable[[Group], PlayedRound], readers_timeout: float) -> PlayedRound:
        """`play` runs the round with the writers' group. A lost or wrong write fails it."""
        pattern, made = self._context.writes.pattern(self._case), None
        try:
            make = partial(shot.make, self._target, self._case, self._settings, pattern)
            made = self._probe_in_time(make, _MAKING_SECONDS)
            job = self._job(made, readers_timeout)
            beside_s = amounts.longest_window_s(self._settings)
            outcome = play(Group(self._hosts, job, beside_s if self._case.clients else math.inf))
            time.sleep(self._arrangement.connect_interval_s)  # The next step connects again.
            if not (outcome.measured.failure or outcome.interruption):
                self._check(made, outcome)
        finally:
            free = self._remove(pattern.run, was_made=made is not None)
        measured = outcome.measured
        is_full = free is not None and free < amounts.write_bytes(self._case) + _NEARLY_FULL_BYTES
        if measured.failure and is_full:
            measured.writers[0].tally.add_error(NO_ROOM, measured.failure)
            measured.failure = (
                f"the disk of {made.folder} filled up while the writers wrote. Their shot was "
                "removed. Make room there, or use another scratch folder"
            )
        return outcome

    def _probe_in_time(self, work: Callable[[Engine], R], seconds: float) -> R:
        """The pool itself ends the probe with the budget, and so stays free to remove the shot."""
        budget = self._context.budget
        try:
            return self._probe(work, min(seconds, budget.left_s + _LAST_PROBE_SECONDS))
        except NoAnswerError:
            if budget.left_s:
                raise
            raise OutOfTimeError from None

    def _job(self, made: shot.ScratchShot, readers_timeout: float) -> Job:
        case, settings = self._case, self._settings
        pacing: Pacing = Every(case.write_every) if case.write_every else FlatOut()
        if cap := amounts.rate_caps(case, settings)[1]:
            pacing = Capped(pacing, cap)
        window_s = _LEAST_WINDOW_SECONDS if case.clients else settings.duration
        task = WriteTask(
            Repeat(ReadRequest(SCRATCH_TREE, SCRATCH_SHOT, ())),
            StopRule(window_s),
            KnownDigests({}),
            made.pattern,
            case.deadline_s or math.inf,
            made.when_used_up,
        )
        # The folder that the guard has passed is the only tree path that a writer ever gets.
        target = replace(
            self._target, tree_path=f"{self._target.server}::{made.folder}", writes=True
        )
        largest = amounts.disk_bytes(replace(case, writers=1), 1)
        timeout = max(readers_timeout, step_timeout(case.as_writers, largest, settings))
        interval_s = self._arrangement.connect_interval_s
        return Job(
            case.as_writers.mode, target, task, pacing, timeout, interval_s, role=Role.WRITERS
        )

    def _check(self, made: shot.ScratchShot, outcome: PlayedRound) -> None:
        measured, counts = outcome.measured, outcome.report.stored
        cap = (self._settings.max_mb_s or math.inf) * 1e6
        size = sum(counts.values()) * amounts.write_bytes(self._case)
        writing_s = max(host.tally.wall_s for host in measured.writers)
        seconds = _MAKING_SECONDS + _READING_BACK_FACTOR * writing_s + size / cap
        try:
            found = self._probe_in_time(
                partial(shot.read_back, self._target, made, counts, cap), seconds
            )
        except MdsbenchError as error:
            measured.failure = f"the writes could not be checked: {error}"
            return
        if found.fault:
            measured.writers[0].tally.add_error(WRONG, found.fault)
            measured.failure = found.fault
        else:
            measured.checked_writes = sum(counts.values())
            measured.stored_bytes = found.stored_bytes

    def _remove(self, run: str, was_made: bool) -> int | None:
        """Returns the bytes that were free, if the server says."""
        try:
            return self._probe(partial(shot.remove, self._target, run))
        except MdsbenchError as error:
            # A folder of the run's own is removed with it, whatever has become of the server.
            if was_made and self._settings.testbed == "site":
                self._context.notice(
                    f"The scratch shot is still on {self._target.server} ({error}). "
                    "The next round or run with writers removes it"
                )
            return None
