"""Hands rounds to pytest-benchmark, which has no public call that takes a duration."""

from typing import Any

from mdsbench.analysis.summary import Row


def claim(benchmark: Any) -> None:
    """Mark the `benchmark` fixture as used, so that it neither warns nor times a second thing."""
    benchmark._mode = "mdsbench(...)"


def add_record(benchmark: Any, name: str, fullname: str, row: Row) -> None:
    record = benchmark._make_stats(1)
    record.name, record.fullname = name, fullname
    record.extra_info = benchmark.extra_info | row.columns
    for each in row.record.rounds:
        record.update(1 / each.reads_per_s)  # a gate takes larger for worse, so never a rate
