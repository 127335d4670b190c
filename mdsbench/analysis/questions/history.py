"""Which night did it change? The answer to a history."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mdsbench.analysis.answers.findings import Answer, Finding, Topic
from mdsbench.analysis.history.history import History, LevelChange, OddNight
from mdsbench.analysis.history.levels import LEAST_NIGHTS
from mdsbench.analysis.history.series import Series
from mdsbench.analysis.words import counted, joined, percent

_MOST_NAMED = 3
_GAPS = {
    "damaged": "file{} that could not be used",
    "missing": "missing night{}",
    "failed": "failure{}",
    "skipped": "skip{}",
    "cut-short": "run{} cut short",
    "plan-changed": "change{} of plan",
}


def answer_of(history: History) -> Answer:
    is_long = any(len(each.rates) >= 2 * LEAST_NIGHTS for each in history.trends)
    parts = {
        "changed": _changed(history) if history.changes else (),
        "latest-night": _latest(history),
        "steady" if is_long else "too-early": () if history.changes else _steady(history),
        "also-noted": _the_rest(history),
        "failed-gate": _failed_gate(history),
    }
    claims = {code: " ".join(sentences) for code, sentences in parts.items()}
    findings = [Finding(Topic.CHANGE, code, claim) for code, claim in claims.items() if claim]
    return Answer("Which night did it change?", findings)


def names_of(history: History, cases: Sequence[Series]) -> str:
    if len(cases) == len(history.series) > 1:
        return "every case"
    if len(cases) > _MOST_NAMED:
        return counted(len(cases), "case")
    names = [each.name for each in cases]
    return "; ".join(names) if any("," in name for name in names) else joined(names)


def size_of(ratios: Sequence[float]) -> str:
    """Ratios on one side of 1, as in "8% to 10% slower"."""
    sizes = dict.fromkeys(percent(each) for each in sorted(abs(each - 1) for each in ratios))
    least, most = next(iter(sizes)), next(reversed(sizes))
    size = least if least == most else f"{least} to {most}"
    return f"{size} {'slower' if ratios[0] < 1 else 'faster'}"


def _changed(history: History) -> Iterator[str]:
    """Tells of the night that moved the cases most. The table has the others."""
    rooms = [{history.when(night.started) for night in x.plausible} for x in history.changes]

    def along_with(change: LevelChange) -> list[LevelChange]:
        """One change of each case that may lie on the same night, and goes the same way."""
        when, is_slower = history.when(change.night.started), change.step.ratio.value < 1
        alike = {
            each.series: each
            for each, room in zip(history.changes, rooms, strict=True)
            if when in room and (each.step.ratio.value < 1) == is_slower
        }
        return list((alike | {change.series: change}).values())

    def weight(change: LevelChange) -> tuple[float, int]:
        size = math.fsum(abs(math.log(each.step.ratio.value)) for each in along_with(change))
        return size, -len(change.plausible)

    clearest = max(history.changes, key=weight)
    main, night, nights = along_with(clearest), clearest.night, clearest.plausible
    main.sort(key=lambda each: history.series.index(each.series))
    what = f"{names_of(history, [each.series for each in main])} became"
    size = size_of([each.step.ratio.value for each in main])
    if clearest.step.is_gradual:
        yield f"Around {history.when(night.started)}, {what} {size}, gradually."
    else:
        yield f"On {history.when(night.started)}, {what} {size}."
        yield f"The first run at the new level is {night.file}."
        if len(nights) > 1:
            first, last = (history.when(each.started) for each in (nights[0], nights[-1]))
            yield f"The noise leaves room for any night from {first} to {last}."
    for name, old, new in (clearest.differences or [])[:1]:
        yield f"What also changed then: {name}, from {old} to {new}."
    if others := [each for each in history.changes if each not in main]:
        last = history.when(others[-1].night.started)
        yield f"The history has {counted(len(others), 'other change')}, most recently on {last}."


def _steady(history: History) -> Iterator[str]:
    long = {s: trend for s, trend in history.trends.items() if len(s.rates) >= 2 * LEAST_NIGHTS}
    if not long:
        most = max(len(each.rates) for each in history.series)
        yield f"It is too early to tell: a change takes {2 * LEAST_NIGHTS} nights to show."
        yield f"No case has more than {most}."
        return
    most = max(len(each.rates) for each in long)
    yield f"No case is shown to have changed in {counted(most, 'night')}."
    noise = max(math.sqrt(trend.noise.value) for trend in long.values() if trend.noise)
    yield f"Nights differ by up to {percent(noise)}, and a step within that noise could go unseen."
    if short := [each for each in history.series if each not in long]:
        yield f"There are too few nights to tell for {names_of(history, short)}."


def _latest(history: History) -> Iterator[str]:
    """Odd nights at the very end are the news, if there is any."""
    latest: dict[Series, list[OddNight]] = defaultdict(list)
    for odd in history.odd_nights:
        if odd.is_latest and odd.ratio < 1:
            latest[odd.series].append(odd)
    if latest:
        count = max(map(len, latest.values()))
        nights = "night was" if count == 1 else f"{count} nights were"
        size = size_of([each.ratio for found in latest.values() for each in found])
        yield (
            f"The latest {nights} {size} in {names_of(history, list(latest))}. "
            f"That counts as a change once {LEAST_NIGHTS} nights agree."
        )


def _failed_gate(history: History) -> Iterator[str]:
    """The gate can fail on one night, long before a history can show a change."""
    newest = {each.test: night for night in history.nights for each in night.measurements}
    failed = [
        series
        for series in history.series
        if series.points[-1].measurement.failed_gate
        and series.points[-1].night is newest[series.latest.test]
    ]
    if failed:
        yield f"The gate found the latest night too slow in {names_of(history, failed)}."


def _the_rest(history: History) -> Iterator[str]:
    counts = Counter[str]()
    counts["odd night{}"] = len({history.when(each.night.started) for each in history.odd_nights})
    for gap in history.gaps:
        counts[_GAPS[gap.kind]] += gap.nights
    if parts := [f"{n:,} {noun.format('s' if n > 1 else '')}" for noun, n in counts.items() if n]:
        yield f"Also noted: {joined(parts)}."
