"""What programs read of a history: the JSON document, and the rows of the CSV."""

import math
from collections.abc import Iterator, Sequence

from mdsbench.analysis.history.history import History, LevelChange
from mdsbench.analysis.history.series import Series
from mdsbench.analysis.judge.differences import Difference
from mdsbench.analysis.questions.history import answer_of
from mdsbench.model.night import Night
from mdsbench.report.report import Document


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
