"""The JSON document of a run."""

from dataclasses import asdict

from mdsbench.analysis.answers.findings import NextStep
from mdsbench.analysis.answers.observations import PREDICTION
from mdsbench.analysis.figures.endurance import periods_of
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import figures_by_signal
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.questions.upgrade import standings
from mdsbench.analysis.storage.reasons import why_slow
from mdsbench.model.plan import Plan
from mdsbench.model.result import Result
from mdsbench.report.report import Document


def run_document(question: Question) -> Document:
    """Comparisons and findings refer to cases by their position in `cases`."""
    summary = question.summary
    result, position = summary.result, {row: n for n, row in enumerate(summary.rows)}
    return {
        "plan": result.plan.name,
        "question": question.name,
        "engine": result.engine,
        "engine_version": result.engine_version,
        "testbed": result.testbed,
        "finished": result.finished,
        "notices": result.notices,
        "picked": _picked(result.plan),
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
                "winner": position[each.winner] if each.winner else None,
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
                        "task": str(task),
                        "base": position[one.base],
                        "other": position[one.other],
                        "ratio": asdict(one.ratio),
                        "outcome": one.outcome.code,
                    }
                    for task, one in each.comparisons.items()
                ],
            }
            for each in standings(summary)
        ],
        "answer": _answer(question),
        "findings": [
            {
                "topic": each.topic.name.lower(),
                "code": each.code,
                "claim": each.claim,
                "evidence": each.evidence,
                "remedy": each.remedy or None,
                "cases": [position[row] for row in each.rows],
            }
            for each in question.all_findings
        ],
        "copies": [each.document(summary.rows) for each in question.paybacks],
        "bad_shots": dict(sorted(result.bad_shots.items())),
        "links": {link: asdict(ceiling) for link, ceiling in result.ceilings.items()},
        "paths": {server: asdict(path) for server, path in result.paths.items()},
    } | question.document()


def _picked(plan: Plan) -> Document:
    picks = plan.picks
    shots = plan.shots if picks.takes_newest else []
    return {"shots": shots, "nodes": picks.nodes, "left_out": picks.left_out}


def _case(row: Row, result: Result) -> Document:
    case = row.columns | {"time_ms": row.diagnosis.time_ms, "hosts": list(map(asdict, row.hosts))}
    if row.record.work.is_pass and row.record.rounds:
        ledger = row.record.rounds[0].tally.ledger
        costs = {index: asdict(each) for index, each in figures_by_signal(row.record).items()}
        case["missing"] = {tree: asdict(shots) for tree, shots in ledger.missing_shots.items()}
        case["signals"] = [
            asdict(result.plan.signals[index])
            | asdict(entry)
            | costs.get(index, {})
            | {"why": why_slow(result, index) or None}
            for index, entry in sorted(ledger.signals.items())
        ]
    case["periods"] = [list(map(asdict, periods)) for periods in periods_of(row.record)]
    return case


def _answer(question: Question) -> Document:
    answer = question.answer
    predictions = [each.text for each in answer.findings if each.code == PREDICTION]
    return {
        "title": answer.title,
        "axis": question.axis,
        "sentences": answer.sentences,
        "codes": answer.codes,
        "caveats": [each.text for each in answer.caveats],
        "scope": answer.scope,
        "next_step": asdict(answer.next_step or NextStep("none", "", "")),
        "prediction": " ".join(predictions),
    }
