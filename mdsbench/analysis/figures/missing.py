"""A tree or a store that is missing in every shot. Figures without it are not the user's job's."""

from collections import defaultdict

from mdsbench.analysis.words import a_few, counted, joined, sentence
from mdsbench.model.archive import BUILTIN_CANNOT
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.tally import EMPTY, NO_SUCH_NODE, PTDATA_FAILED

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
        found["getmany"] = ""
    if not (lacking := {mode: text for mode, text in found.items() if text}):
        return None
    modes = "" if len(lacking) == len(found) else f"In mode {joined(list(lacking))}, "
    text = modes + next(iter(lacking.values()))
    return text[0].upper() + text[1:]


def _missing_in(result: Result, record: CaseResult) -> str:
    plan, ledger = result.plan, record.rounds[0].tally.ledger
    shots = set(plan.shots) - result.bad_shots.keys()
    trees = [tree for tree, absent in ledger.missing_shots.items() if absent.count >= len(shots)]
    picked = set(plan.picks.nodes)
    lost = {each.name: "" for each in plan.signals if each.tree in trees}
    for position, entry in sorted(ledger.signals.items()):
        signal, reason = plan.signals[position], next(iter(entry.gaps), "")
        # A node may well be empty in a few shots running, but a function's store seldom is.
        is_ordinary = reason == EMPTY and "(" not in signal.expression
        is_ordinary |= signal.expression in picked  # The user has no name to check.
        if not (entry.reads or entry.ways or is_ordinary or reason.startswith(BUILTIN_CANNOT)):
            lost[signal.name] = reason
    absent = {shot for each in ledger.missing_shots.values() for shot in each.listed}
    subtrees = [name for name, own in result.absent_subtrees.items() if shots - absent <= set(own)]
    signals: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, reason in lost.items():
        signals[_cause_and_remedy(reason, trees, subtrees)].append(name)
    first, *others = [
        f"{cause}, so the figures leave out {len(names):,} of your "
        f"{counted(len(plan.signals), 'signal')}: {a_few(names, _MOST_NAMED)}. {remedy}."
        for (cause, remedy), names in list(signals.items())[:_MOST_NAMED]
    ] or [""]
    return " ".join([first, *map(sentence, others)])


def _cause_and_remedy(reason: str, trees: list[str], subtrees: list[str]) -> tuple[str, str]:
    """`reason` is why a signal had no value. It is empty if the signal's tree would not open."""
    if reason == PTDATA_FAILED:
        return "PTDATA failed in every shot", "Check that its server is up"
    # A node of a subtree that is down is not found, whether it is read directly or referred to.
    if not reason or (subtrees and reason == NO_SUCH_NODE):
        kind, names = ("subtree", subtrees) if reason else ("tree", trees)
        subject = joined([f"{kind} {each}" for each in names])
        paths = joined([f"{each}_path" for each in names])
        return (
            f"{subject} {'are' if names[1:] else 'is'} missing in every shot",
            f"Check the name, {paths}, and that the server which holds it is up",
        )
    remedy = "Check the names, and that the server has their functions and can reach their store"
    return f"every shot gives the same error ({reason})", remedy
