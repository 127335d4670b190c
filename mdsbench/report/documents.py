"""What programs read: the JSON documents, and the columns of `compare`'s CSV."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from mdsbench.analysis.answers.answer import answer_to
from mdsbench.analysis.answers.findings import findings_of
from mdsbench.analysis.figures.endurance import periods_of
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import figures_by_signal
from mdsbench.analysis.judge.changes import Changes
from mdsbench.analysis.judge.verdicts import Change
from mdsbench.analysis.questions.advice import Advice, changes
from mdsbench.analysis.questions.upgrade import standings
from mdsbench.analysis.summary import Summary
from mdsbench.model.axes import AXES
from mdsbench.model.result import Result
from mdsbench.report.adoption import adoption_lines
from mdsbench.report.advice import recommendation

Document = dict[str, Any]


def summary_document(summary: Summary, saved: Path | None = None) -> Document:
    """Comparisons and findings refer to cases by their position in `cases`."""
    result, position = summary.result, {row: n for n, row in enumerate(summary.rows)}
    return {
        "plan": result.plan.name,
        "engine": result.engine,
        "engine_version": result.engine_version,
        "testbed": result.testbed,
        "finished": result.finished,
        "notices": result.notices,
        "cases": [_case(row, result) for row in summary.rows],
        "comparisons": [
            {
                "axis": each.axis,
                "base": position[each.base],
                "other": position[each.other],
                "ratio": asdict(each.ratio),
                "verdict": each.verdict,
                "outcome": each.outcome.code,
                "bound": each.bound,
            }
            for each in summary.comparisons
        ],
        "upgrades": [
            {
                "client": each.pair.client,
                "server": each.pair.server,
                "grade": each.grade.value,
                "tasks": [
                    {
                        "task": each.task(one),
                        "base": position[one.base],
                        "other": position[one.other],
                        "ratio": asdict(one.ratio),
                        "outcome": one.outcome.code,
                    }
                    for one in each.contest.comparisons
                ],
            }
            for each in standings(summary)
        ],
        "answer": asdict(answer_to(summary, saved)),
        "findings": [
            {
                "topic": each.topic.name.lower(),
                "code": each.code,
                "claim": each.claim,
                "evidence": each.evidence,
                "remedy": each.remedy or None,
                "cases": [position[row] for row in each.rows],
            }
            for each in findings_of(summary)
        ],
        "bad_shots": dict(sorted(result.bad_shots.items())),
        "links": {link: asdict(ceiling) for link, ceiling in result.ceilings.items()},
        "paths": {server: asdict(path) for server, path in result.paths.items()},
    }


def _case(row: Row, result: Result) -> Document:
    case = row.columns | {"time_ms": row.diagnosis.time_ms, "hosts": list(map(asdict, row.hosts))}
    if row.record.work.is_pass and row.record.rounds:
        ledger = row.record.rounds[0].tally.ledger
        costs = {index: asdict(each) for index, each in figures_by_signal(row.record).items()}
        case["missing"] = {tree: asdict(shots) for tree, shots in ledger.missing_shots.items()}
        case["signals"] = [
            asdict(result.plan.signals[index]) | asdict(entry) | costs.get(index, {})
            for index, entry in sorted(ledger.signals.items())
        ]
    case["periods"] = [list(map(asdict, periods)) for periods in periods_of(row.record)]
    return case


def changes_document(found: Changes) -> Document:
    return {
        "cases": changes_columns(found),
        "only_old": [row.columns for row in found.only_old],
        "only_new": [row.columns for row in found.only_new],
        "differences": {name: {"old": old, "new": new} for name, old, new in found.differences},
        "doubt": found.doubt,
    }


def changes_columns(found: Changes) -> list[Document]:
    return [_change(found, change) for change in found.changes]


def _change(found: Changes, change: Change) -> Document:
    ratio, columns = change.ratio, change.new.columns
    return {
        **{name: columns[name] for name in ("experiment", "engine", "engine_version", *AXES)},
        "old_mb_s_total": change.old.mb_s,
        "new_mb_s_total": change.new.figures.mb_s_total,
        "ratio": ratio and ratio.value,
        "ci_low": ratio and ratio.low,
        "ci_high": ratio and ratio.high,
        "verdict": change.verdict,
        "case_key": columns["case_key"],
        "outcome": change.outcome.code,
        "bound": change.bound,
        "grew": "; ".join(f"{name}: {old} to {new}" for name, old, new in found.grew(change)),
    }


def advice_document(advice: Advice) -> Document:
    result, winner = advice.tried.result, advice.winner
    changed = {}
    if winner:
        axes = changes(advice.current.case, winner.case)
        changed = {axis: getattr(winner.case, axis) for axis in axes}
    return {
        "engine": result.engine,
        "engine_version": result.engine_version,
        "recommendation": recommendation(advice),
        "changes": changed,
        "ratio": asdict(advice.confirmation.ratio) if advice.confirmation else None,
        "adopt": adoption_lines(result, advice.current.case, winner, advice.shots)
        if winner
        else [],
        "bad_shots": dict(sorted(result.bad_shots.items())),
    }
