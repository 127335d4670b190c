"""What a pytest run prints: notices as they come, and MB/s at the end."""

import io
from collections.abc import Generator, Mapping
from contextlib import nullcontext, suppress
from typing import Any

import pytest
from pytest_benchmark.session import PerformanceRegression

from mdsbench.analysis.judge.verdicts import Comparison
from mdsbench.errors import shortened
from mdsbench.plugin.gate import benchmark_session, is_set, measures
from mdsbench.report.formats import write
from mdsbench.report.session import Entry, gate_line, session_report
from mdsbench.runner.run import Observer
from mdsbench.tuning.journal import abandoned

_NAME = "mdsbench-reporter"
_LONGEST_CAUSE = 120


class Reporter(Observer):
    """Registered by the first test that uses the fixture, so other runs never meet its hooks."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.has_measured = self.has_skipped = False
        self._said: set[str] = set()
        self._entries: list[Entry] = []
        self._comparisons: list[Comparison] = []
        self._tests: list[pytest.Item] = []

    @classmethod
    def of(cls, config: pytest.Config) -> "Reporter":
        reporter: Reporter | None = config.pluginmanager.get_plugin(_NAME)
        if reporter is None:
            reporter = cls(config)
            config.pluginmanager.register(reporter, _NAME)
            if notice := abandoned():
                reporter.notice(notice)
        return reporter

    def notice(self, text: str) -> None:
        # Past the capture: a notice may say what load a site's server is about to get.
        terminal, capture = map(
            self._config.pluginmanager.get_plugin, ("terminalreporter", "capturemanager")
        )
        if terminal and text not in self._said:
            self._said.add(text)
            with capture.global_and_fixture_disabled() if capture else nullcontext():
                terminal.write_line(f"mdsbench: {text}")
                terminal.flush()

    def add(self, entries: list[Entry], comparisons: list[Comparison]) -> None:
        self._entries += entries
        self._comparisons += comparisons

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._tests = list(filter(measures, session.items))
        # pytest-benchmark fails only from the summary, which --no-summary can leave out.
        if benchmark_session(self._config).performance_regressions:
            _fail(session, "Performance has regressed")
        # A worker of xdist sees only its own share of the tests.
        if self.has_skipped and not (self.has_measured or hasattr(self._config, "workerinput")):
            _fail(session, "mdsbench measured nothing")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, Any, list[Any]]:
        with suppress(PerformanceRegression):  # already listed and counted; spare the traceback
            yield
        gated = self._not_passed(terminalreporter.stats) if is_set(self._config) else None
        if self._entries or gated:
            text = io.StringIO()
            write(session_report(self._entries, self._comparisons, gated), "table", text)
            terminalreporter.section("mdsbench", sep="-")
            terminalreporter.write(text.getvalue())
            if gated is not None:
                terminalreporter.write_line(f"\n{gate_line(self._entries, gated)}")
        return []

    def _not_passed(self, stats: Mapping[str, list[Any]]) -> dict[str, str]:
        """The measuring tests that did not pass, though no case of theirs was objected to."""
        failed = {x.nodeid: x for name in ("error", "failed") for x in stats.get(name, [])}
        told = {each.nodeid for each in stats.get("passed", [])} - failed.keys()
        told |= {each.test for each in self._entries if each.objections}
        return {
            test.name: _cause(failed[test.nodeid]) if test.nodeid in failed else "it was not run"
            for test in self._tests
            if test.nodeid not in told
        }


def _cause(report: pytest.TestReport) -> str:
    """The first sentence of a failed test's message."""
    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message.removeprefix("Failed: ") if crash else report.longreprtext
    return shortened(message.partition("\n")[0].partition(". ")[0], _LONGEST_CAUSE)


def _fail(session: pytest.Session, reason: str) -> None:
    session.shouldfail = session.shouldfail or reason
    session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
