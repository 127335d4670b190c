"""Numbers and names of cases, as a sentence or a table gives them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Protocol

from mdsbench.model.axes import AXES, Case
from mdsbench.model.modes import MODES
from mdsbench.model.replay import Replayed

BLANK = "-"
_MOST_NAMED = 4


def number(value: float | None) -> str:
    """The value to three significant digits, and never with an exponent."""
    if value is None:
        return BLANK
    value = float(f"{value:.3g}") if abs(value) < 1000 else value
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def count(value: float | None) -> str:
    """A number that is usually whole, without decimals if it is."""
    return number(value).removesuffix(".00").removesuffix(".0")


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def factor(ratio: float) -> str:
    """A ratio as a sentence gives it, as in 1.04, 3.4 and 27."""
    return factors([ratio])


def factors(ratios: Iterable[float]) -> str:
    """The lowest and the highest ratio, with the decimals that the lowest needs."""
    least, *_, most = sorted([*ratios] * 2)
    decimals = 0 if least >= 10 else 1 if least >= 3 else 2
    if least < 0.1:
        decimals = 1 - math.floor(math.log10(least))
    return " to ".join(dict.fromkeys(f"{each:,.{decimals}f}" for each in (least, most)))


def span(values: Iterable[float]) -> str:
    """The lowest and the highest value, or one number if they read alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(number, (ordered[0], ordered[-1]))))


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def percent(share: float | None) -> str:
    """A share without its sign, to two significant digits."""
    return BLANK if share is None else f"{two_digits(100 * abs(share)):g}%"


def counted(amount: int, noun: str) -> str:
    return f"1 {noun}" if amount == 1 else f"{amount:,} {noun}s"


def rounds_in(counts: Sequence[int]) -> str:
    """Numbers of rounds, as in "5 rounds" or "4 to 10 rounds"."""
    least, most = min(counts), max(counts)
    return counted(most, "round") if least == most else f"{least} to {most} rounds"


def joined(words: Sequence[str]) -> str:
    """Words as a sentence lists them, as in a, b and c."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def a_few(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first names of a list, and how many are left out, as in a, b and 7 more."""
    listed = separator.join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def size(amount: float) -> str:
    """Bytes to two digits, as in 40 bytes or 1.2 MB."""
    units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "KB")]
    unit, name = next((each for each in units if two_digits(amount) >= each[0]), (1, "bytes"))
    return f"{two_digits(amount / unit):,.10g} {name}"


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{number(seconds / 3600)} h"
    return f"{number(seconds / 60)} min" if seconds >= 600 else f"{number(seconds)} s"


def brief(seconds: float) -> str:
    """A part of a run, without digits that would not matter."""
    return duration(seconds) if seconds >= 1 else f"{seconds:.2f} s"


def runs_in(numbers: Iterable[int]) -> list[list[int]]:
    """The numbers in order, with those that follow each other in one list."""
    # Along a run, a number and its position rise together.
    grouped = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    return [[each for _, each in run] for _, run in grouped]


def ranges(numbers: Iterable[int], most: int = 8) -> str:
    """Whole numbers with their runs shortened, as in 3, 7-9."""
    runs = runs_in(numbers)
    words = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(words if len(words) <= most else [*words[:most], "..."])


class Named(Protocol):
    """A case that can put each of its axes in words, as its record or its row can."""

    @property
    def case(self) -> Case: ...

    def label(self, axis: str) -> str: ...


class Labels:
    """Names a case by what sets it apart from the others of its experiment."""

    def __init__(
        self,
        records: Sequence[Named],
        ignoring: str | None = None,
        replayed: Replayed | None = None,
    ) -> None:
        """Cases that differ only on the axis `ignoring` get the same name."""
        blank = {ignoring: AXES[ignoring].default} if ignoring else {}
        self._cases = cases = list(dict.fromkeys(replace(each.case, **blank) for each in records))
        self._words = {
            (each.case.workload, axis, getattr(each.case, axis)): each.label(axis)
            for each in records
            for axis in AXES
        }
        values: dict[tuple[str, str], set[object]] = defaultdict(set)
        for case in cases:
            for axis in AXES:
                values[case.experiment, axis].add(getattr(case, axis))
        self._varying = {key for key, seen in values.items() if len(seen) > 1}
        self._one_experiment = len({case.experiment for case in cases}) == 1
        self._modes = Counter(replace(case, mode="") for case in cases)
        self._one_mode = len(cases) > 1 and len({case.mode for case in cases}) == 1
        if replayed and replayed.users:  # A capture is played so many times over, in all its modes.
            self._one_mode = True
            for case in cases:
                self._words[case.workload, "clients", case.clients] = replayed.load_of(case.clients)

    def of(self, case: Case, leaving_out: str | None = None) -> str:
        """The case's name, without its value on the axis `leaving_out`."""
        words = self._words_for(case, leaving_out)
        if not words and len(self._cases) == 1:
            words.append(case.workload)
        if not self._one_mode and leaving_out != "mode":
            words.append(case.mode)
        return ", ".join(words) or case.workload

    def without_mode(self, case: Case) -> str:
        return self.of(case, leaving_out="mode")

    def of_all(self, cases: Sequence[Case]) -> str:
        """A short name for several cases, by what they have in common if that is possible."""
        if len(cases) > 1 and set(cases) == set(self._cases):
            return "every case"
        if len(cases) > _MOST_NAMED:
            for axis in AXES:
                value = getattr(cases[0], axis)
                if [case for case in self._cases if getattr(case, axis) == value] == list(cases):
                    return self._word(cases[0], axis)
        modes = Counter(replace(case, mode="") for case in cases)
        in_every_mode = {key for key, found in modes.items() if found == self._modes[key]}
        names = dict.fromkeys(
            self.without_mode(case) if replace(case, mode="") in in_every_mode else self.of(case)
            for case in cases
        )
        if len(names) > _MOST_NAMED:
            return f"{len(cases)} cases"
        return joined([f'"{name}"' if "," in name else name for name in names])

    def _words_for(self, case: Case, leaving_out: str | None) -> list[str]:
        unsaid = {"mode", leaving_out}
        if not (case.mode and MODES[case.mode].batches):
            unsaid.add("batch")
        axes = [axis for axis in AXES if (case.experiment, axis) in self._varying]
        words = [self._word(case, axis) for axis in axes if axis not in unsaid]
        return words if self._one_experiment else [case.experiment, *words]

    def _word(self, case: Case, axis: str) -> str:
        return self._words[case.workload, axis, getattr(case, axis)]
