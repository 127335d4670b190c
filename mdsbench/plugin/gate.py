"""No gate may pass what it has not checked, as `--benchmark-compare-fail` would on its own."""

from collections.abc import Iterator, Mapping
from typing import Any

import pytest

from mdsbench.model.objection import Objection

Columns = Mapping[str, Any]


def is_set(config: pytest.Config) -> bool:
    return has_limit(config) or bool(config.getoption("mdsbench_gate"))


def has_limit(config: pytest.Config) -> bool:
    """Whether pytest-benchmark's own gate is set."""
    return bool(config.getoption("benchmark_compare_fail", None))


def measures(item: pytest.Item) -> bool:
    return "mdsbench" in getattr(item, "fixturenames", ())


def benchmark_session(config: pytest.Config) -> Any:
    return config.pluginmanager.get_plugin("pytest-benchmark")


def refusal(config: pytest.Config) -> str | None:
    """Why this run's gate could check nothing at all, which is known before measuring."""
    if not is_set(config):
        return None
    session = benchmark_session(config)
    if hasattr(config, "workerinput"):
        return "the gate checks nothing under xdist, which turns benchmarks off. Run with -n 0"
    if session.disabled:
        return "the gate checks nothing with --benchmark-disable. Drop it, or the gate"
    if has_limit(config) and not session.compared_mapping:
        return (
            "the gate has no baseline. Save one with --benchmark-json=FILE, "
            "and name it with --benchmark-compare=FILE"
        )
    return None


def baselines(config: pytest.Config, fullname: str) -> list[Columns]:
    """A case's columns in each of the saved runs that are being compared."""
    runs = benchmark_session(config).compared_mapping.values()
    return [run[fullname].get("extra_info", {}) for run in runs if fullname in run]


def objections(
    item: pytest.Item, now: Columns, saved: list[Columns], record: Any
) -> Iterator[Objection]:
    """Why a case cannot pass pytest-benchmark's gate. `record` is the one that it was given."""
    if now["status"] == "skipped":
        yield about_skipped_case(item, now["reason"])
    elif not saved:
        remedy = _way_out(item, "Save a new baseline")
        text = f"the baseline has no such case, so the gate cannot check it. {remedy}"
        yield Objection("no baseline", text)
    elif differences := _differences(now, saved):
        for each in differences:
            text = f"the gate cannot compare them: {each}. Match it, or save a new baseline"
            yield Objection("not comparable", text)
    else:
        yield from _over_the_limit(benchmark_session(item.config), record)


def _over_the_limit(session: Any, record: Any) -> Iterator[Objection]:
    """pytest-benchmark checks this only at the end, when the test has been counted as passed."""
    for run in session.compared_mapping.values():
        for check in session.compare_fail if record.fullname in run else ():
            if failure := check.fails(record, run[record.fullname]["stats"]):
                text = f"regression: {failure}. Mend it, or save a new baseline"
                yield Objection(f"regression of the {check.field} time", text)


def about_skipped_case(item: pytest.Item, reason: str | None) -> Objection:
    return Objection("skipped", f"the gate cannot check a skipped case: {reason}. {_way_out(item)}")


def _differences(now: Columns, saved: list[Columns]) -> list[str]:
    from mdsbench.analysis.judge.comparable import mismatches  # Every pytest run loads us.

    return [str(each) for then in saved for each in mismatches(then, now)]


def fail_skipped(item: pytest.Item, report: pytest.TestReport) -> None:
    """Fail a test that a marker, `--benchmark-skip` or its own code kept from the gate."""
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
    vars(report).pop("wasxfail", None)  # or pytest would not count the failure
    report.outcome = "failed"
    report.longrepr = (
        f"the gate cannot check a skipped test: {reason.removeprefix('Skipped: ').rstrip('.')}. "
        f"{_way_out(item)}"
    )


def _way_out(item: pytest.Item, remedy: str = "Make it run") -> str:
    return f"{remedy}, or leave the test out with -k 'not {item.name}'"
