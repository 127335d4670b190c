"""What `advise --replay` says of the fixes that it measured."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from mdsbench.analysis.figures.budget import ample_budget
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.replay import what_was_left_out
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.analysis.programs.proof import Proof, Saving, in_words
from mdsbench.analysis.questions.advice import HELD_CLIENTS, WORTH_IT
from mdsbench.analysis.words import BLANK, counted, duration, joined, number
from mdsbench.report.layout import engine_line
from mdsbench.report.table import Ending, Layout, Table
from mdsbench.report.tables import replay

_VERDICTS = {Outcome.FASTER: "faster", Outcome.SLOWER: "slower", Outcome.ONE_ROUND: "one round"}


def lay_out_proof(proof: Proof, details: bool = False) -> Layout:
    recorded = proof.tried.rows[0]
    cells = [[recorded.case.experiment, number(proof.recorded_s), BLANK, BLANK, ""]]
    cells += [
        [
            each.row.case.experiment,
            number(proof.recorded_s - each.seconds),
            number(each.seconds),
            _interval(each) or BLANK,
            _VERDICTS.get(each.comparison.outcome, each.comparison.verdict),
        ]
        for each in proof.savings
    ]
    pauses = "with" if recorded.case.pauses == "on" else "without"
    title = f"Seconds for the replay, {pauses} the program's own pauses"
    table = Table(title, ["Fix", "Takes", "Saves", "95% interval", "Verdict"], "lrrrl", cells)
    others = [each for each in replay.tables(proof.tried) if details and each.rows]
    conditions = [
        engine_line(proof.tried.result),
        counted(recorded.case.clients, "client"),
        counted(recorded.figures.rounds, "round"),
    ]
    heading = [
        f"Fixes for a program that made {counted(proof.facts.requests, 'request')}",
        ", ".join(conditions),
    ]
    ending = Ending(recommendation(proof), list(_caveats(proof)), example=proof.example)
    return Layout(heading, [*others, table.trimmed()], ending=ending)


def recommendation(proof: Proof) -> str:
    if not (winner := proof.winner):
        return _without_a_winner(proof)
    # On a server that is slower now, a saving may be more than the whole program took.
    whole = f"the program's {duration(proof.facts.wall_s)}"
    if proof.recorded_s > proof.facts.wall_s:
        whole = f"the replay's {duration(proof.recorded_s)}"
    text = (
        f"{_sentence(winner)}: that saves {duration(winner.seconds)} of {whole} "
        f"(95% interval {_interval(winner)} s)."
    )
    if winner.row.case.traits.reads_files and "reconnects" in winner.codes:
        text += " A distributed client stays connected while one of its trees is open."
    alone = next((each for each in proof.savings if each.is_proved and len(each.codes) == 1), None)
    if alone and len(winner.codes) > 1:
        name = alone.row.case.experiment
        text += f" The best single change is to {name}, which saves {duration(alone.seconds)}."
    if proof.rival:
        text += f" {_unproved(proof.rival)}"
    return text


def proof_document(proof: Proof) -> dict[str, Any]:
    """It has every key of `advise`'s document on signals."""
    result, winner, recorded = proof.tried.result, proof.winner, proof.tried.rows[0]
    changed = {}
    if winner:
        new, old = winner.row.columns, recorded.columns
        changed = {axis: new[axis] for axis in ("fix", "mode") if new[axis] != old[axis]}
    return {
        "engine": result.engine,
        "engine_version": result.engine_version,
        "recommendation": recommendation(proof),
        "changes": changed,
        "ratio": asdict(winner.comparison.ratio) if winner else None,
        "adopt": proof.example,
        "bad_shots": {},
        "saves_s": winner.seconds if winner else None,
        "recorded_s": proof.recorded_s,
        "requests_replayed": recorded.case.requests or proof.facts.requests,
        "fixes": [
            {
                "code": "+".join(each.codes),
                "fix": each.row.case.fix,
                "mode": each.row.case.mode,
                "saves_s": each.seconds,
                "low_s": each.low,
                "high_s": each.high,
                "outcome": each.comparison.outcome.code,
            }
            for each in proof.savings
        ],
        "replay": asdict(proof.facts),
        "caveats": list(_caveats(proof)),
    }


def _without_a_winner(proof: Proof) -> str:
    if len(proof.tried.rows) == 1:
        return "Keep the program as it is: it has no habit that a fix would change."
    if needed_s := proof.tried.result.needed_s:
        seemed = [s for s in proof.savings if s.comparison.ratio.value >= WORTH_IT][:1]
        hints = [
            f"To {s.row.case.experiment} seemed to save {duration(s.seconds)}. " for s in seemed
        ]
        return (
            f"No advice yet: the budget ended before each fix had its rounds. {''.join(hints)}"
            f"Give --budget {ample_budget(needed_s)} or more."
        )
    if not (proof.savings or any(row.record.cut for row in proof.tried.rows)):
        return "No advice: no fix could be tried."
    best = next(iter(proof.savings), None)
    if best and best.comparison.reason and best.comparison.ratio.value >= WORTH_IT:
        return f"No advice. {_unproved(best)}"
    if proof.rival:
        return f"No advice. {_unproved(proof.rival)}"
    return f"Keep the program as it is: no fix made it {WORTH_IT - 1:.0%} faster."


def _unproved(saving: Saving) -> str:
    why = saving.comparison.reason or "that is within noise. Give more --rounds"
    name = joined(saving.row.case.experiment.split(" + "))
    return f"To {name} seemed to save {duration(saving.seconds)}, but {why}."


def _caveats(proof: Proof) -> Iterator[str]:
    recorded, *others = proof.tried.rows
    if part := recorded.case.requests:
        yield (
            f"The first {part:,} of {proof.facts.requests:,} requests were replayed, and the "
            "seconds are scaled to the whole. A larger --budget replays more."
        )
    if any(s.is_open and (s.low or 0) > 0 for s in proof.savings):
        yield (
            f"An interval is for one fix alone. A verdict allows for all {len(proof.savings)} "
            "that were tried, and so needs more."
        )
    if proof.was_held:
        yield HELD_CLIENTS
    yield from what_was_left_out(proof.tried.result.plan)
    for remark in recorded.remarks:
        if remark.kind is Kind.ERRORS or remark.short == "changed sizes":
            yield f"With the recorded habits, {remark.detail.rstrip('.')}."
    for row in others:
        if reason := row.figures.reason or row.fault:
            yield f"No figure for {in_words(recorded.case, row.case)}: {reason.rstrip('.')}."


def _sentence(saving: Saving) -> str:
    words = joined(saving.row.case.experiment.split(" + "))
    return words[0].upper() + words[1:]


def _interval(saving: Saving) -> str:
    return "" if saving.low is None else f"{number(saving.low)} to {number(saving.high)}"
