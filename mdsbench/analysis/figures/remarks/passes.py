"""Remarks on passes over a user's own signals, whose values can be checked only by each other."""

from collections.abc import Iterator

from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.words import a_few
from mdsbench.model.result import CaseResult, Result, Round

_MOST_NAMED = 5


def remarks(result: Result, record: CaseResult) -> Iterator[Remark]:
    if not record.work.is_pass:
        return
    if names := _disagreements(result, record):
        yield Remark(
            "values disagree",
            f"the modes or passes disagree on {a_few(names, _MOST_NAMED)}",
            Kind.DISAGREE,
            remedy="Check that the tree paths lead to the same data, and that it is not being "
            "written",
        )
    if record.work.is_recorded:
        return
    shots = len(result.plan.shots) - len(result.bad_shots)
    for tree, absent in record.rounds[0].tally.ledger.missing_shots.items():
        if absent.count >= shots:
            yield Remark(
                f"no {tree}",
                f"no shot of tree {tree} opened. Check its name, and that {tree}_path leads to it",
                Kind.MISSING,
            )


def read_otherwise(result: Result, first: CaseResult, second: CaseResult) -> str:
    """Lists the signals that each case read alike in all its passes, but unlike the other case."""
    ours, theirs = (
        [_fingerprints(one, with_counts=not each.work.is_recorded) for one in each.rounds]
        for each in (first, second)
    )
    names = []
    for index, signal in enumerate(result.plan.signals):
        one, other = ({each.get(index, (0, 0)) for each in passes} for passes in (ours, theirs))
        if len(one) == len(other) == 1 and one != other:
            names.append(signal.name)
    return a_few(names, _MOST_NAMED)


def _disagreements(result: Result, record: CaseResult) -> list[str]:
    """The signals whose values or gaps were not the same in every pass that asked for the same."""
    alike = [
        each
        for each in result.cases
        if each.rounds and not each.failure
        if (each.case.include, each.case.requests) == (record.case.include, record.case.requests)
    ]
    if facts := result.plan.replay:  # Replayed file operations give stored bytes, and no values.
        of_files = facts.plays_files(record.case.traits)
        alike = [each for each in alike if facts.plays_files(each.case.traits) == of_files]
    rounds = [one for each in alike for one in each.rounds]
    if record.work.is_recorded:  # A mode or a fix that breaks the program spoils only its own case.
        rounds = [alike[0].rounds[0], *record.rounds]
    passes = [_fingerprints(one, with_counts=not record.work.is_recorded) for one in rounds]
    return [
        signal.name
        for index, signal in enumerate(result.plan.signals)
        if len({each.get(index, (0, 0)) for each in passes}) > 1
    ]


def _fingerprints(one_pass: Round, with_counts: bool) -> dict[int, tuple[int, int]]:
    """A replay's fix may leave out repeated reads, which add nothing to a fingerprint."""
    totals: dict[int, tuple[int, int]] = {}
    for host in one_pass.hosts:
        for index, entry in host.tally.ledger.signals.items():
            reads, fingerprint = totals.get(index, (0, 0))
            totals[index] = (
                reads + (entry.reads if with_counts else 0),
                fingerprint + entry.fingerprint,
            )
    return totals
