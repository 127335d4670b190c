"""Progress and notices, on standard error."""

import sys
import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from mdsbench.result.model import Result
from mdsbench.runner.observer import Observer

_LOG_EVERY_SECONDS = 30


class ProgressBar(Observer):
    """A bar on a terminal; in a log, a line now and then."""

    def __init__(self) -> None:
        self.result: Result | None = None
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = Progress(
            BarColumn(bar_width=24),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            auto_refresh=False,  # a thread that redraws would take CPU from what is measured
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("")
        self._began = self._logged = 0.0

    def notice(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def confirm(self, question: str) -> bool:
        if not (sys.stdin and sys.stdin.isatty()):
            return False
        self._console.print(f"{question} [y/N] ", end="")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def progress(self, result: Result, done: int, total: int, upcoming: str) -> None:
        now = time.monotonic()
        if self.result is None:
            self.result, self._began = result, now
            self._bar.start()
        each = (now - self._began) / done if done else result.plan.settings.duration + 1.5
        left = "about {}:{:02} left".format(*divmod(round(each * (total - done)), 60))
        self._bar.update(
            self._task, completed=done, total=total, description=f"{left}  {upcoming}", refresh=True
        )
        if self._bar.disable and now - self._logged > _LOG_EVERY_SECONDS:
            self._logged = now
            self.notice(f"Round {done + 1} of {total}, {left}")

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
