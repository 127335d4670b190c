"""Progress and notices, on standard error."""

import sys
import time
from contextlib import suppress
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TextColumn
from rich.segment import SegmentLines

from mdsbench.analysis.questions.question import question_in
from mdsbench.analysis.summary import summarize
from mdsbench.model.result import Result
from mdsbench.report.formats import rich_table
from mdsbench.runner.run import Observer
from mdsbench.testbeds.site.forecast import expected_seconds

_REDRAW_SECONDS = 0.5
_TABLE_SHARE, _TABLE_ALLOWANCE_S = 0.03, 2
"""The table may take this share of a run's time, beyond an allowance for loading its libraries."""
_LEAST_SECONDS_BETWEEN_LINES, _MOST_SECONDS_BETWEEN_LINES = 5, 60


def _seconds_loading() -> float:
    """Until now the command has only loaded its code, or waited for a CPU to do that on.

    The process's age would not do, since a shell may have run other commands in it first.
    """
    waited_ns = 0
    with suppress(OSError):  # Not every kernel counts it.
        waited_ns = int(Path("/proc/self/schedstat").read_text().split()[1])
    return time.process_time() + waited_ns / 1e9


COMMAND_BEGAN = time.monotonic() - _seconds_loading()


class ProgressBar(Observer):
    """On a terminal, draws the table so far and a bar. In a log, writes a line ever more rarely.

    The table is worked out only between rounds, since in a round the CPUs are being measured.
    """

    def __init__(self) -> None:
        self.result: Result | None = None
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = Progress(
            BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
        )
        self._live = Live(
            console=self._console,
            transient=True,
            auto_refresh=False,  # A thread that redraws would take CPU from what is measured.
            redirect_stdout=False,
        )
        self._table, self._table_s = SegmentLines([]), 0.0
        self._task = self._bar.add_task("")
        self._upcoming, self._shots = "", 0
        self._began = self._drawn = self._next_line = 0.0
        self._done: int | None = None
        """How many rounds, or shots of passes, are done. It falls when a bad shot voids rounds."""
        self._gained = 0
        """How many have been measured since this bar began, voided ones included."""

    def notice(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def confirm(self, question: str) -> bool:
        if not (sys.stdin and sys.stdin.isatty()):
            return False
        self.close()  # The next drawing would otherwise wipe out the question.
        self._console.print(f"{question} [y/N] ", end="")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def progress(self, result: Result, done: int, total: int, upcoming: str) -> None:
        if self.result is None:
            self.result, self._began = result, time.monotonic()
        if self._console.is_terminal:
            self._fill_in(result)
        self._upcoming = upcoming
        if result.plan.shots:  # A resumed pass has yet to say how far it had come.
            self._shots = _shots_in_all(result, total - done)
            done, total = _shots_done(result), self._shots
        else:
            self._advance_to(done)
        self._show(self._seconds_left(result, done, total), upcoming)

    def shots_read(self, done: int, total: int) -> None:
        if not (self.result and total):
            return
        in_all = _shots_done(self.result) + done
        self._advance_to(in_all)
        if time.monotonic() - self._drawn > _REDRAW_SECONDS:
            doing = f"{self._upcoming}: {done:,} of {total:,} shots"
            self._show(self._seconds_left(self.result, in_all, self._shots), doing)

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()

    def _fill_in(self, result: Result) -> None:
        began = time.monotonic()
        if self._table_s > _TABLE_ALLOWANCE_S + _TABLE_SHARE * (began - self._began):
            return
        table = question_in(summarize(result)).table_so_far()
        lines = self._console.render_lines(
            Group(f"So far: {table.title}", rich_table(table)), pad=False
        )
        # The bar must stay on the screen, however many cases there are.
        self._table = SegmentLines(lines[: max(0, self._console.height - 2)], new_lines=True)
        self._table_s += time.monotonic() - began

    def _advance_to(self, done: int) -> None:
        if self._done is not None:
            self._gained += max(0, done - self._done)
        self._done = done

    def _seconds_left(self, result: Result, done: int, total: int) -> float:
        """The estimate goes by the pace so far, and by the forecast until there is a pace."""
        left = max(0, total - done)
        if not self._gained:
            cases = [each.case for each in result.cases if not each.skipped]
            return expected_seconds(result.plan, cases) * left / max(1, total)
        return (time.monotonic() - self._began) / self._gained * left

    def _show(self, seconds: float, doing: str) -> None:
        now = self._drawn = time.monotonic()
        spent = now - self._began
        budget = self.result.plan.settings.budget if self.result else None
        if budget:
            seconds = min(seconds, max(0, COMMAND_BEGAN + budget - now))
        left = "about {}:{:02} left".format(*divmod(round(seconds), 60))
        if self.result and self.result.plan.settles and not budget:
            left += " or more"
        description = f"{left}  {doing}"
        self._bar.update(
            self._task,
            completed=spent,
            total=spent + seconds,
            description=description,
        )
        if self._console.is_terminal:
            self._live.start()
            self._live.update(Group(self._table, self._bar), refresh=True)
        elif now >= self._next_line:
            pause = max(_LEAST_SECONDS_BETWEEN_LINES, min(spent / 2, _MOST_SECONDS_BETWEEN_LINES))
            self._next_line = now + pause
            self.notice(f"Measuring {doing}; {left}")


class Countdown(ProgressBar):
    """The bar for work that ends with its budget, and not after a number of rounds."""

    def _seconds_left(self, result: Result, done: int, total: int) -> float:
        return result.plan.settings.budget or 0

    def _fill_in(self, result: Result) -> None:
        """A search has no table until it ends, since it drops most of its cases on the way."""


def _shots_done(result: Result) -> int:
    cases = [each for each in result.cases if not (each.skipped or each.failure)]
    return sum(each.first_pass_shots + len(result.plan.shots) * len(each.rounds) for each in cases)


def _shots_in_all(result: Result, turns_left: int) -> int:
    """All first passes together read each shot once, and every other turn reads them all."""
    cases = [each for each in result.cases if not (each.skipped or each.failure)]
    shots = len(result.plan.shots)
    unread = shots - sum(each.first_pass_shots for each in cases)
    if any(each.rounds for each in cases) or not unread:
        return _shots_done(result) + shots * turns_left
    return shots * (1 + result.plan.first_rounds * len(cases))
