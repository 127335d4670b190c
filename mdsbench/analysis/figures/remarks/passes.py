"""Remarks on passes over a user's own signals, whose values can be checked only by each other."""

from collections import defaultdict
from collections.abc import Iterator

from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.words import a_few, counted
from mdsbench.model.archive import BUILTIN_CANNOT
from mdsbench.model.result import CaseResult, Result, Round
from mdsbench.model.tally import ORDINARY_GAPS, Ledger, ShotCount, SignalTotal

_MOST_NAMED = 5

_Failures = dict[int, dict[str, ShotCount]]
"""The shots in which each signal failed, by its position in the plan and then by the error."""
_MOST_REASONS = 4


def remarks(result: Result, record: CaseResult) -> Iterator[Remark]:
    if not record.work.is_pass:
        return
    alike = _asked_for_the_same(result, record)
    if failed := _failed_only_here(result, record, alike):
        yield _on_failures(record, failed)
    if names := _disagreements(result, record, alike):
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


def _asked_for_the_same(result: Result, record: CaseResult) -> list[CaseResult]:
    """The cases whose readers went through the same requests, this one among them."""
    alike = [
        each
        for each in result.cases
        if each.rounds and not each.failure and each.case.clients and each.work.is_pass
        if (each.case.include, each.case.requests) == (record.case.include, record.case.requests)
        if each.case.span == record.case.span
    ]
    if facts := result.plan.replay:  # Replayed file operations give stored bytes, and no values.
        of_files = facts.plays_files(record.case.traits)
        alike = [each for each in alike if facts.plays_files(each.case.traits) == of_files]
    return alike


def _on_failures(record: CaseResult, failed: dict[str, str]) -> Remark:
    by_error = defaultdict(list)
    for name, error in failed.items():
        by_error[error].append(name)
    listed = [f"{a_few(names, _MOST_NAMED)} ({error})" for error, names in by_error.items()]
    where, remedy = "in this case", "Mend those signals or leave them out, so that rates compare"
    if record.case.traits.reads_files and any("UNKNOWN_VAR" in error for error in by_error):
        remedy = (
            "This client evaluates them itself, so it needs the TDI functions that they call. "
            "Add the folder of your site's own to MDS_PATH, or leave those signals out"
        )
    elif record.case.traits.batches:
        where, remedy = "inside a getMany", "Read those signals by single gets"
    detail = f"{counted(len(failed), 'signal')} failed only {where}: {a_few(listed, _MOST_NAMED)}"
    return Remark("reads failed", detail, Kind.ERRORS, remedy=remedy, is_other_work=True)


def _failed_only_here(
    result: Result, record: CaseResult, alike: list[CaseResult]
) -> dict[str, str]:
    """Each signal that another case read better than this one ever did, with its error."""
    failures = [_failures(record, one, alike) for one in record.rounds]
    elsewhere = [_failures(each, one, alike) for each in alike for one in each.rounds]
    return {
        result.plan.signals[index].name: next(iter(reasons))
        for index, reasons in sorted(failures[0].items())
        if min(_count(each, index) for each in failures) > min(_count(e, index) for e in elsewhere)
    }


def _disagreements(result: Result, record: CaseResult, alike: list[CaseResult]) -> list[str]:
    """The signals whose values or gaps were not the same in every pass that asked for the same.

    An error is no value, so a signal is compared only among passes in which it failed alike. They
    must also have taken the same ways to a part of it, since one averages where the other picks.
    """
    passes = [(each, one) for each in alike for one in each.rounds]
    passes += [(each, each.making) for each in alike if each.making]
    if record.work.is_recorded:  # A mode or a fix that breaks the program spoils only its own case.
        passes = [passes[0], *((record, one) for one in record.rounds)]
    seen = [
        (
            each,
            _failures(each, one, alike),
            _entries(one),
            _fingerprints(one, not record.work.is_recorded),
        )
        for each, one in passes
    ]
    names = []
    for index, signal in enumerate(result.plan.signals):
        values, own = defaultdict(set), set()
        for each, failures, entries, fingerprints in seen:
            ways = entries[index].ways if index in entries else {}
            how = _failed_shots(failures, index), frozenset((n, w.count) for n, w in ways.items())
            values[how].add(fingerprints.get(index, (0, 0)))
            if each is record:
                own.add(how)
        if any(len(values[how]) > 1 for how in own):
            names.append(signal.name)
    return names


def _failures(record: CaseResult, one_pass: Round, alike: list[CaseResult]) -> _Failures:
    """The gaps that are errors, as opposed to data that the shot does not have.

    A getMany reads the same trees as single gets from its server. So whatever it says of a signal
    that they did read, that is an error.
    """
    single = next((each for each in alike if _is_unbatched_twin(each, record)), None)
    known = _entries(single.rounds[0]) if single else {}
    found: _Failures = {}
    for index, entry in _entries(one_pass).items():
        has_lost_reads = entry.reads < known.get(index, entry).reads
        errors = {r: s for r, s in entry.gaps.items() if r not in ORDINARY_GAPS or has_lost_reads}
        if errors:
            found[index] = errors
    return found


def _is_unbatched_twin(other: CaseResult, record: CaseResult) -> bool:
    if record.work.is_recorded or not record.case.traits.batches:
        return False
    return other.case.mode == "thin" and other.case.server == record.case.server


def _entries(one_pass: Round) -> dict[int, SignalTotal]:
    ledger = Ledger()
    for host in one_pass.hosts:
        ledger.merge(host.tally.ledger)
    return ledger.signals


def _count(failures: _Failures, index: int) -> int:
    return sum(shots.count for shots in failures.get(index, {}).values())


def _failed_shots(failures: _Failures, index: int) -> frozenset[int]:
    return frozenset(n for shots in failures.get(index, {}).values() for n in shots.listed)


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


def about_unreadable_signals(result: Result, record: CaseResult) -> Iterator[Remark]:
    signals = result.plan.signals
    refused: dict[str, list[str]] = defaultdict(list)
    for index, entry in sorted(record.rounds[0].tally.ledger.signals.items()):
        if reason := next((gap for gap in entry.gaps if gap.startswith(BUILTIN_CANNOT)), None):
            refused[reason.removeprefix(BUILTIN_CANNOT)].append(signals[index].name)
    if not refused:
        return
    parts = [
        f"{what} ({first}{f' and {len(rest):,} more' if rest else ''})"
        for what, (first, *rest) in refused.items()
    ]
    if len(parts) > _MOST_REASONS:
        parts[_MOST_REASONS:] = ["and more, which --format json lists"]
    yield Remark(
        "needs MDSplus",
        f"the rates leave out {sum(map(len, refused.values())):,} of your signals, since the "
        f"built-in engine cannot read {'; '.join(parts)}. Real MDSplus can",
    )
