"""What `history` says."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdsbench.analysis.answers.problems import caveat
from mdsbench.analysis.answers.table import Table, with_interval
from mdsbench.analysis.history.gaps import Gap
from mdsbench.analysis.history.history import History, LevelChange, OddNight
from mdsbench.analysis.history.series import Series
from mdsbench.analysis.judge.differences import Difference
from mdsbench.analysis.questions.history import answer_of, names_of, size_of
from mdsbench.analysis.words import BLANK, counted, number, percent
from mdsbench.model.night import Night
from mdsbench.report.bars import bars
from mdsbench.report.report import Document, PageParts, Report

_MOST_CASES, _MOST_ROWS, _MOST_NOTES = 20, 8, 4
"""Without `--details`, only so many of the latest are shown."""


def history_report(history: History, details: bool = False) -> Report:
    first, last = (history.when(history.nights[end].started) for end in (0, -1))
    heading = [f"{counted(len(history.nights), 'saved run')}, from {first} to {last} UTC"]
    tables = [_trends(history), _changes(history), _causes(history)]
    notes = [list(_odd_notes(history)), [_gap_note(history, gap) for gap in history.gaps]]
    caveats = []
    if not details:
        limits = (_MOST_CASES, _MOST_ROWS, _MOST_ROWS)
        left_out = sum(max(0, len(t.rows) - most) for t, most in zip(tables, limits, strict=True))
        left_out += sum(max(0, len(each) - _MOST_NOTES) for each in notes)
        tables = [_last_rows(table, most) for table, most in zip(tables, limits, strict=True)]
        notes = [notes[0][-_MOST_NOTES:], _chief_gaps(history)]
        if left_out:
            caveats.append(caveat("more", f"--details has {counted(left_out, 'more line')}."))

    def page() -> PageParts:
        from mdsbench.report.html.history_chart import page_parts  # matplotlib is slow to load.

        return page_parts(history, f"{heading[0]}.")

    return Report(
        heading,
        [table for table in tables if table.rows],
        replace(answer_of(history), caveats=caveats),
        notes=[note for each in notes for note in each],
        document=lambda: history_document(history),
        rows=lambda: history_rows(history),
        page=page,
    )


def _last_rows(table: Table, most: int) -> Table:
    """The latest nights' rows, with the first of each night's before any night's second."""
    places = [sum(x[0] == row[0] for x in table.rows[:n]) for n, row in enumerate(table.rows)]
    chosen = sorted(range(len(places)), key=lambda n: (places[n], -n))[:most]
    return replace(table, rows=[table.rows[n] for n in sorted(chosen)])


def _chief_gaps(history: History) -> list[str]:
    """The latest of each kind comes before a second of any."""
    ranks, seen = {}, defaultdict[str, int](int)
    for gap in reversed(history.gaps):
        ranks[gap] = seen[gap.kind] = seen[gap.kind] + 1
    chosen = sorted(ranks, key=ranks.__getitem__)[:_MOST_NOTES]
    return [_gap_note(history, gap) for gap in history.gaps if gap in chosen]


def _trends(history: History) -> Table:
    units = {each.unit for each in history.series}
    rows = []
    for series in history.series:
        trend = history.trends.get(series)
        now = number(trend.levels[-1].rate if trend else None)
        rows.append(
            [
                series.name,
                f"{len(series.rates):,}",
                bars([each.value for each in series.rates], trend) if trend else BLANK,
                f"{now} {series.unit}" if len(units) > 1 else now,
                percent(math.sqrt(trend.noise.value) if trend and trend.noise else None),
            ]
        )
    unit = {"MB/s": "Total MB/s", "ops/s": "Operations a second"}[min(units)]
    legend = "▇ to ▁ is a third or more, and noise is from night to night"
    title = f"{unit if len(units) == 1 else 'Rates'}; {legend}"
    return Table(title, ["Case", "Nights", "Trend", "Level now", "Noise"], "lrrrr", rows)


def _changes(history: History) -> Table:
    rows = [
        [
            history.when(change.night.started),
            change.series.name,
            number(change.step.before.rate),
            number(change.step.after.rate),
            with_interval(change.step.ratio.value, change.step.ratio.high),
            "gradual" if change.step.is_gradual else _leeway(len(change.plausible)),
        ]
        for change in history.changes
    ]
    title = "Changes of level; the ratio is after over before, with its 95% interval"
    headers = ["First night", "Case", "Before", "After", "Ratio", "Night is"]
    return Table(title, headers, "llrrrl", rows)


def _leeway(nights: int) -> str:
    return "sure" if nights == 1 else f"1 of {nights}"


def _causes(history: History) -> Table:
    """What all of a night's cases have in common stands once, and without their names."""
    by_night: dict[str, list[LevelChange]] = defaultdict(list)
    for change in history.changes:
        if change.differences is not None:
            by_night[history.when(change.night.started)].append(change)
    rows = []
    for when, changes in by_night.items():
        concerned = defaultdict(list)
        for change in changes:
            for difference in change.differences or []:
                concerned[difference].append(change.series)
        # What the cases share is likelier to be the cause than what each cost is.
        for (name, old, new), cases in sorted(concerned.items(), key=lambda x: -len(x[1])):
            whose = "" if len(cases) == len(changes) else f"{names_of(history, cases)}: "
            rows.append([when, whose + name, old, new])
        if not concerned:
            rows.append([when, "nothing that was recorded", "", ""])
    title = "What else changed, from a night before to a night after"
    return Table(title, ["First night", "What", "Before", "After"], "llll", rows)


def _odd_notes(history: History) -> Iterator[str]:
    groups: dict[tuple[str, bool], list[OddNight]] = defaultdict(list)
    for odd in history.odd_nights:
        groups[history.when(odd.night.started), odd.ratio < 1].append(odd)
    for (when, _), found in groups.items():
        names, size = (
            names_of(history, [x.series for x in found]),
            size_of([x.ratio for x in found]),
        )
        yield f"{when} was an odd night: {size} in {names}.{_also(found)}"


def _also(found: Sequence[OddNight]) -> str:
    differences = next((each.differences for each in found if each.differences), [])
    return "".join(
        f" It differed in {name} ({new}, not {old})." for name, old, new in differences[:1]
    )


def _gap_note(history: History, gap: Gap) -> str:
    if gap.started is None:
        return f"{gap.file} was left out: {gap.detail}."
    when = history.when(gap.started)
    if gap.kind == "missing" and gap.nights > 1:
        when = f"From {when}"
    names = f", {names_of(history, gap.series)}" if gap.series and len(history.series) > 1 else ""
    return f"{when}{names}: {gap.detail.rstrip('.')}."


def history_document(history: History) -> Document:
    """Changes, odd nights and gaps refer to cases by their position in `series`."""
    answer = answer_of(history)
    position = {series: number for number, series in enumerate(history.series)}
    return {
        "series": [_series(history, each) for each in history.series],
        "changes": [_change(each) | {"series": position[each.series]} for each in history.changes],
        "odd_nights": [
            _night(each.night)
            | {"ratio": each.ratio, "differences": _differences(each.differences)}
            | {"case": each.series.name, "series": position[each.series]}
            for each in history.odd_nights
        ],
        "gaps": [
            {
                "kind": gap.kind,
                "file": gap.file and str(gap.file),
                "started": gap.started and gap.started.isoformat(),
                "nights": gap.nights,
                "detail": gap.detail,
                "series": [position[each] for each in gap.series],
            }
            for gap in history.gaps
        ],
        "answer": answer.sentences,
        "codes": answer.codes,
    }


def history_rows(history: History) -> Iterator[Document]:
    """A row for each case and night. Only a change's first night fills the last four columns."""
    changes = {(each.series, each.night): each for each in history.changes}
    for series in history.series:
        identity = _identity(series)
        for point, night in zip(series.points, _nights(history, series), strict=True):
            change = changes.get((series, point.night))
            ratio, differences = (change.step.ratio, change.differences) if change else (None, None)
            yield {
                **identity,
                **night,
                "change_ratio": ratio and ratio.value,
                "change_ci_low": ratio and ratio.low,
                "change_ci_high": ratio and ratio.high,
                "also_changed": "; ".join(
                    f"{x.name}: {x.old} to {x.new}" for x in differences or []
                ),
            }


def _identity(series: Series) -> Document:
    case, test = series.latest.case, series.latest.test
    return {
        "case": series.name,
        "case_key": case and case.key(),
        "test": test or None,
        "unit": series.unit,
    }


def _series(history: History, series: Series) -> Document:
    trend = history.trends.get(series)
    return _identity(series) | {
        "level": trend and trend.levels[-1].rate,
        "noise": math.sqrt(trend.noise.value) if trend and trend.noise else None,
        "nights": list(_nights(history, series)),
    }


def _nights(history: History, series: Series) -> Iterator[Document]:
    trend = history.trends.get(series)
    levels = [level.rate for level in trend.levels for _ in level.nights] if trend else []
    odd, measured = set(trend.odd if trend else []), 0
    for night, each in series.points:
        status, _, reason = each.reason.partition(": ")
        yield _night(night) | {
            "status": status or ("odd" if measured in odd else "ok"),
            "reason": reason or None,
            "rate": each.rate and each.rate.value,
            "rounds": each.rate and each.rate.rounds,
            "level": each.rate and levels[measured],
            "failed_gate": each.failed_gate,
        }
        measured += bool(each.rate)


def _night(night: Night) -> Document:
    return {"file": str(night.file), "started": night.started.isoformat()}


def _change(change: LevelChange) -> Document:
    step = change.step
    return _night(change.night) | {
        "ratio": step.ratio.value,
        "ci_low": step.ratio.low,
        "ci_high": step.ratio.high,
        "before": step.before.rate,
        "after": step.after.rate,
        "earliest_file": str(change.plausible[0].file),
        "latest_file": str(change.plausible[-1].file),
        "gradual": step.is_gradual,
        "differences": _differences(change.differences),
        "case": change.series.name,
    }


def _differences(found: Sequence[Difference] | None) -> Document | None:
    return None if found is None else {name: {"old": old, "new": new} for name, old, new in found}
