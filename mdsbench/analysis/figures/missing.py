"""A tree or a store that is missing in every shot. Figures without it are not the user's job's."""

from mdsbench.analysis.words import a_few, counted, joined
from mdsbench.model.archive import BUILTIN_CANNOT
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.tally import EMPTY, PTDATA_FAILED

_MOST_NAMED = 3


def missing_in_every_shot(result: Result) -> str | None:
    """Says which of the user's signals never had a value, and what to check."""
    if result.plan.replay:  # Its requests are checked against the recording.
        return None
    measured = [each for each in result.cases if each.work.is_pass and each.case.clients]
    found = {
        each.case.mode: _missing_in(result, each)
        for each in measured
        if each.rounds and not each.rounds[0].failure
    }
    if "thin" in found and not found["thin"]:  # The server has it all, so a getMany only failed.
        found["getmany"] = None
    if not (lacking := {mode: text for mode, text in found.items() if text}):
        return None
    modes = "" if len(lacking) == len(found) else f"In mode {joined(list(lacking))}, "
    text = modes + next(iter(lacking.values()))
    return text[0].upper() + text[1:]


def _missing_in(result: Result, record: CaseResult) -> str | None:
    plan, ledger = result.plan, record.rounds[0].tally.ledger
    shots = set(plan.shots) - result.bad_shots.keys()
    trees = [tree for tree, absent in ledger.missing_shots.items() if absent.count >= len(shots)]
    lost = {each.name: "" for each in plan.signals if each.tree in trees}
    for position, entry in sorted(ledger.signals.items()):
        signal, reason = plan.signals[position], next(iter(entry.gaps), "")
        # A node may well be empty in a few shots running, but a function's store seldom is.
        is_ordinary = reason == EMPTY and "(" not in signal.expression
        if not (entry.reads or is_ordinary or reason.startswith(BUILTIN_CANNOT)):
            lost[signal.name] = reason
    if not lost:
        return None
    absent = {shot for each in ledger.missing_shots.values() for shot in each.listed}
    subtrees = [name for name, own in result.absent_subtrees.items() if shots - absent <= set(own)]
    reasons = [each for each in dict.fromkeys(lost.values()) if each]
    if names := [f"tree {each}" for each in trees] + [f"subtree {each}" for each in subtrees]:
        cause = f"{joined(names)} {'is' if len(names) == 1 else 'are'} missing in every shot"
        paths = joined([f"{each}_path" for each in trees + subtrees])
        remedy = f"Check the name, {paths}, and that the server which holds it is up"
    elif PTDATA_FAILED in reasons:
        cause, remedy = "PTDATA failed in every shot", "Check that its server is up"
    else:
        cause = (
            f"every shot lacks {'a signal' if len(lost) == 1 else 'some signals'} ({reasons[0]})"
        )
        remedy = "Check the names, and that the server of their subtree or store is up"
    return (
        f"{cause}, so the figures leave out {len(lost):,} of your "
        f"{counted(len(plan.signals), 'signal')}: {a_few(list(lost), _MOST_NAMED)}. {remedy}."
    )
