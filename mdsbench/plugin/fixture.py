"""The `mdsbench` fixture: plan, run, record, and decide the test's outcome."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.changes import Changes
from mdsbench.analysis.summary import Summary, is_measured, summarize
from mdsbench.errors import MdsbenchError, printable, unknown
from mdsbench.model.axes import AXES, Case
from mdsbench.model.objection import Objection
from mdsbench.model.plan import Plan
from mdsbench.model.profile import DEFAULT
from mdsbench.model.result import Result
from mdsbench.plugin import gate, options
from mdsbench.plugin.keeping import latest_file, nightly_file
from mdsbench.plugin.measured import Measured
from mdsbench.plugin.pinning import pinned
from mdsbench.plugin.reporter import Reporter
from mdsbench.plugin.site_gate import SiteGate, change_of, is_too_slow
from mdsbench.report.session import Entry
from mdsbench.runner.planning import load_plan, names_own_work
from mdsbench.runner.run import run
from mdsbench.runner.saving import save_result

_SUITE = "mdsbench.suite"
QUICK_CHECK = {"rounds": 1, "duration": 0.1}
"""These settings apply when benchmarks are disabled, and it only matters that reads are right."""


class Bench:
    def __init__(self, request: pytest.FixtureRequest, benchmark: BenchmarkFixture) -> None:
        self._item, self._config, self._benchmark = request.node, request.config, benchmark
        self._fullname = full_name(request)
        self._reporter = Reporter.of(request.config)
        self._calls = 0
        self.needs_every_case = True
        """If not, a gate lets a case be skipped that its baseline never measured either."""
        try:
            self._gate = SiteGate.of(request.session, self._reporter.notice)
        except (MdsbenchError, OSError) as error:
            _fail([f"the gate has no baseline: {error}"])

    def __call__(
        self,
        plan: str | os.PathLike[str] | None = None,
        /,
        *,
        experiment: str | None = None,
        **axes_and_settings: object,
    ) -> Measured:
        """Measure one case, or every combination of the lists given, or a plan.

        `plan` is a shipped plan's name or a file, and `experiment` picks one of its experiments.
        """
        __tracebackhide__ = True
        # Marked as used, the `benchmark` fixture neither warns nor times a second thing.
        self._benchmark._mode = "mdsbench(...)"
        self._calls += 1
        call = FixtureCall(plan, experiment, axes_and_settings)
        check = QUICK_CHECK if self._benchmark.disabled else {}
        typed = options.given(self._config)
        try:
            loaded, written = call.plan(check, typed), call.as_written(typed)
            summary, judged = self._measure(loaded)
        except (MdsbenchError, OSError) as error:
            _fail([str(error)])
        suffixes = suffixes_of([row.case for row in summary.rows], written)
        entries = [
            self._enter(row, self._ordinal + suffix, summary.result, judged)
            for row, suffix in zip(summary.rows, suffixes, strict=True)
        ]
        if not self._benchmark.disabled:
            self._reporter.add(entries, summary.comparisons)
        self._reporter.has_measured |= is_measured(summary.result)
        _decide(entries)
        self._refuse_nothing(summary, is_part_of_a_plan=experiment is not None)
        return Measured(summary.result, summary.rows, summary.comparisons)

    @property
    def _ordinal(self) -> str:
        return f"[call{self._calls}]" if self._calls > 1 else ""

    def _measure(self, plan: Plan) -> tuple[Summary, Changes | None]:
        """The result, and what `--mdsbench-gate` makes of it."""
        test = self._fullname + self._ordinal
        # Under a name of its own, a quick check cannot pass for a night of the real test.
        plan = replace(plan, test=f"{test} (check only)" if self._benchmark.disabled else test)
        plan = pinned(plan, self._earlier_nights(test), self._reporter.notice)
        with nightly_file(options.path(self._config, "output"), test) as file:
            result = run(plan, file, self._reporter)
            if self._gate is None:
                return summarize(result), None
            judged = self._gate.settle(
                result, lambda longer, so_far: run(longer, file, self._reporter, earlier=so_far)
            )
            too_slow = [each.new for each in judged.changes if is_too_slow(judged, each)]
            for record, row in zip(judged.new.result.cases, judged.new.rows, strict=True):
                # The row of writers alone has a record of its own.
                record.failed_gate = row.record.failed_gate = row in too_slow
            if file:
                save_result(judged.new.result, file)
            return judged.new, judged

    def _earlier_nights(self, test: str) -> Iterator[Path]:
        """The results whose picks this test should keep to, with the best first."""
        if self._gate:
            yield from self._gate.results_of(test)
        if folder := options.path(self._config, "output"):
            yield latest_file(folder, test)

    def _enter(self, row: Row, suffix: str, result: Result, judged: Changes | None) -> Entry:
        """Records a case, and finds all that stands against it."""
        name, fullname, record = self._item.name + suffix, self._fullname + suffix, None
        if row.is_ok and not row.fault and not self._benchmark.disabled:
            record = _add_record(self._benchmark, name, fullname, row)
        saved = gate.baselines(self._config, fullname)
        is_excused = row.figures.status == "skipped" and not (
            self.needs_every_case or saved or (judged and row in judged.now_skipped)
        )
        objections = []
        if row.fault:
            objections.append(Objection("could not be measured", row.fault))
        elif not is_excused:
            if gate.has_limit(self._config):
                objections += gate.objections(self._item, row.columns, saved, record)
            if self._gate and judged:
                objections += self._gate.objections(self._item, judged, row)
        bad_shots = [
            Objection(f"shot {shot} is bad", f"shot {shot} is bad: {what}")
            for shot, what in sorted(result.bad_shots.items())
        ]
        named = [each._replace(text=f"{name}: {each.text}") for each in objections]
        change = change_of(judged, row) if judged else None
        return Entry(self._item.nodeid, name, row, saved, change, bad_shots + named)

    def _refuse_nothing(self, summary: Summary, is_part_of_a_plan: bool) -> None:
        """One experiment may be skipped, as in a run of its plan, if another test measures."""
        __tracebackhide__ = True
        if is_measured(summary.result):
            return
        reasons = "; ".join(dict.fromkeys(str(row.figures.reason) for row in summary.rows))
        if is_part_of_a_plan:
            self._reporter.has_skipped = True
            pytest.skip(reasons)
        _fail([f"nothing was measured: {reasons}"])


def _decide(entries: list[Entry]) -> None:
    __tracebackhide__ = True
    if problems := [each.text for entry in entries for each in entry.objections]:
        _fail(problems)


def _add_record(benchmark: Any, name: str, fullname: str, row: Row) -> Any:
    """Hand the rounds to pytest-benchmark, which has no public call that takes a duration."""
    record = benchmark._make_stats(1)
    record.name, record.fullname = name, fullname
    record.extra_info = benchmark.extra_info | row.columns
    if row.record.failed_gate:
        record.extra_info["failed_gate"] = True
    for each in row.record.rounds:
        record.update(1 / each.reads_per_s)  # A gate takes larger for worse, so this is no rate.
    return record


def _fail(problems: list[str]) -> NoReturn:
    lines = "\n".join(dict.fromkeys(problems)).split("\n")
    raise pytest.fail.Exception("\n".join(map(printable, lines)), pytrace=False) from None


def full_name(request: pytest.FixtureRequest) -> str:
    """The node id, but for the shipped suite, whose own tells where the package is installed."""
    shipped = request.module.__name__.startswith(f"{_SUITE}.")
    return f"{_SUITE}::{request.node.name}" if shipped else str(request.node.nodeid)


def suffixes_of(cases: Sequence[Case], written: Plan) -> list[str]:
    """What sets each case apart. `written` is the test's plan, before any option overrode it.

    A gate matches records by their names, so these must be the same from night to night.
    """
    parts = (",".join(_parts(case, cases, written)) for case in cases)
    return [f"[{text}]" if text else "" for text in parts]


def _parts(case: Case, cases: Sequence[Case], written: Plan) -> Iterator[str]:
    if len(written.experiments) > 1:
        yield case.experiment
    axes = next((e.axes for e in written.experiments if e.name == case.experiment), {})
    siblings = [each for each in cases if each.experiment == case.experiment]
    for axis in AXES:
        value, listed = getattr(case, axis), axes.get(axis, [])
        values = list(dict.fromkeys(getattr(each, axis) for each in siblings))
        if len(listed) > 1 and value in listed:
            is_place = axis == "server" or "/" in str(value)
            yield f"{axis}#{listed.index(value) + 1}" if is_place else f"{axis}={value}"
        elif len(values) > 1:
            # A list that only the command line gives: the position keeps its values out of names.
            yield f"{axis}#{values.index(value) + 1}"


@dataclass(frozen=True)
class FixtureCall:
    source: str | os.PathLike[str] | None
    experiment: str | None
    options: Mapping[str, object]

    def plan(self, *overrides: Mapping[str, object]) -> Plan:
        """Each of `overrides` wins over what comes before it."""
        options = {key: value for key, value in self.options.items() if value is not None}
        for override in overrides:
            if "rounds" in override or "quick" in override:  # two ways to say one thing
                options = {k: v for k, v in options.items() if k not in ("rounds", "quick")}
            options |= override
        if self.source is None and not names_own_work(options):
            options.setdefault("workload", "raw")
        plan = load_plan(self.source, **options)
        # A gate needs as many rounds as its baseline had, so a test settles only if asked to.
        plan = replace(plan, settles=plan.settles and "budget" in options)
        # It also needs the same cases each night, so an extra experiment runs only by name.
        return plan.without_extras() if self.experiment is None else _only(plan, self.experiment)

    def as_written(self, typed: Mapping[str, object]) -> Plan:
        """The plan with the test's own axes. It may need the settings and the server in `typed`."""
        return self.plan({k: v for k, v in typed.items() if k not in AXES or k == "server"})


def _only(plan: Plan, name: str) -> Plan:
    experiments = {each.name: each for each in plan.experiments}
    if name not in experiments:
        raise unknown("experiment", name, experiments)
    chosen = replace(experiments[name], against=None)
    profiles = {each: plan.profiles[each] for each in chosen.axes.get("profile", [DEFAULT])}
    return replace(plan, experiments=[chosen], profiles=profiles)
