"""Numbers and names as a reader wants them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mdsbench.analysis.summary import setting
from mdsbench.plan.axes import AXES, Case

BLANK = "-"


def number(value: float | None) -> str:
    """Three significant digits, and never an exponent."""
    if value is None:
        return BLANK
    value = float(f"{value:.3g}") if abs(value) < 1000 else value
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def with_interval(value: float, high: float | None) -> str:
    """The interval is lopsided; this shows its wider half."""
    if high is None:
        return number(value)
    percent = 100 * (high / value - 1)
    return f"{number(value)} ±{max(percent, 0.1):.{int(percent < 0.95)}f}%"


class Labels:
    """Names a case by what sets it apart from the others of its experiment."""

    def __init__(self, cases: Sequence[Case]) -> None:
        values: dict[tuple[str, str], set[object]] = defaultdict(set)
        for case in cases:
            for axis in AXES:
                values[case.experiment, axis].add(getattr(case, axis))
        self._varying = {key for key, seen in values.items() if len(seen) > 1}
        self._one_experiment = len({case.experiment for case in cases}) == 1
        self._modes = Counter(replace(case, mode="") for case in cases)
        self._cases = len(cases)

    def without_mode(self, case: Case) -> str:
        axes = [a for a in AXES if a != "mode" and (case.experiment, a) in self._varying]
        words = [setting(axis, case) for axis in axes]
        if not self._one_experiment:
            words.insert(0, case.experiment)
        return ", ".join(words) or case.workload

    def of(self, case: Case) -> str:
        return f"{self.without_mode(case)}, {case.mode}"

    def of_all(self, cases: Sequence[Case]) -> str:
        if len(cases) == self._cases > 2:
            return "every case"
        counts = Counter(replace(case, mode="") for case in cases)
        whole = {key for key, count in counts.items() if count == self._modes[key]}
        names = [
            self.without_mode(c) if replace(c, mode="") in whole else self.of(c) for c in cases
        ]
        return "; ".join(dict.fromkeys(names))
