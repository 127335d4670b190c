"""The findings about a contest: which value to use, what it gains, and how sure that is."""

from collections import defaultdict
from collections.abc import Sequence

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.contest import Contest
from mdsbench.analysis.judge.verdicts import Comparison, Outcome
from mdsbench.analysis.stats import Estimate
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import (
    counted,
    duration,
    factor,
    factors,
    joined,
    number,
    rounds_in,
    sentence,
    span,
)
from mdsbench.model.axes import AXES

FASTER, TOO_SMALL = Outcome.FASTER.code, "too-small"
_TIES = (Outcome.WITHIN.code, TOO_SMALL)
_MOST_NAMED = 2


def findings_on(summary: Summary, contest: Contest, advises: bool) -> list[Finding]:
    """One finding for each way in which its comparisons came out, with the winners first.

    Only one contest on an axis `advises`, or a reader would be told to use two of its values.
    """
    ranked = sorted(contest.comparisons, key=lambda c: (not c.helps, not c.winner, not c.is_tie))
    groups: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for each in ranked:
        groups[_code(each), each.verdict].append(each)
    topic, found = Topic.MODE if contest.axis == "mode" else Topic.SETTING, list[Finding]()
    for (code, _), alike in groups.items():
        if code == FASTER:
            claim = _win(summary, contest, alike, advises)
        else:
            claim = _draw(summary, contest, code, alike, is_first=not found)
        rows = list(dict.fromkeys(row for each in alike for row in _ordered(each)))
        found.append(Finding(topic, code, claim, [_evidence(summary, c) for c in alike], rows=rows))
    return found


def times(comparisons: Sequence[Comparison]) -> str:
    return f"{factors(each.gain.value for each in comparisons)} times"


def interval(*gains: Estimate) -> str:
    """Follows a gain in a sentence."""
    ends = [end for each in gains for end in (each.low, each.high) if end]
    if gains[1:] and ends:
        return f" (95% intervals from {factor(min(ends))} up)"
    return f" (95% interval {factors(ends)})" if ends else ""


def _code(comparison: Comparison) -> str:
    if comparison.outcome in (Outcome.FASTER, Outcome.SLOWER):
        return FASTER if comparison.winner else TOO_SMALL
    return comparison.outcome.code


def _draw(
    summary: Summary, contest: Contest, code: str, alike: list[Comparison], is_first: bool
) -> str:
    """The claim about comparisons with no winner. Only a contest's first claim names its values."""
    is_all, example = len(alike) == len(contest.comparisons), alike[0]
    pair = joined([row.label(contest.axis) for row in (example.other, example.base)])
    between = f" between {pair}" if is_first else ""
    if code in _TIES:
        text = f"the difference{between} is {_size(contest, code, alike)}"
        if is_all and not AXES[contest.axis].sets_scene:
            text = f"either will do, so leave it as it is: {text}"
    elif code == Outcome.SAME_RATE.code and example.other.figures.p99_ms:
        waits = joined([number(row.figures.p99_ms) for row in (example.other, example.base)])
        text = f"at the rate offered, 99% of the reads of {pair} took under {waits} ms"
    elif example.is_noisy:
        ends = [end for each in alike for end in (each.ratio.low, each.ratio.high) if end]
        rounds = rounds_in([each.rounds for each in alike])
        room = f"after {rounds}, noise leaves room for a ratio of {factors(ends)}"
        text = f"no winner can be named{between}: {room}"
    else:
        # Failed reads are a problem of their own, which gives the errors.
        is_told = any(row.fault for row in example.sides)
        why = example.reason.rstrip(".") if is_first and not is_told else example.verdict
        text = f"no winner can be named{between}: {why}"
    if not is_all:
        return f"In {_where(summary, alike)}, {text}."
    if example.base.record.work.is_pass:
        text += f"; the job takes {span(job_s(row.record) for row in example.sides)} s"
    return sentence(text)


def _win(summary: Summary, contest: Contest, alike: list[Comparison], advises: bool) -> str:
    axis, total = contest.axis, len(contest.comparisons)
    winner, loser = max((c.sides for c in alike), key=lambda pair: pair[0].figures.mb_s_total or 0)
    fast, slow = (row.label(axis) for row in (winner, loser))
    share = f" in {len(alike)} of {total} comparisons" if total > 1 else ""
    sure = interval(*(each.gain for each in alike))
    if AXES[axis].sets_scene:  # The reader cannot choose it, so there is no advice.
        return f"The total rate with {fast} is {times(alike)} that with {slow}{share}{sure}."
    if not advises:
        return f"With {slow}, it takes {times(alike)} as long as with {fast}{share}{sure}."
    gain = f"{times(alike)} as fast as {slow}"
    if any(row.fault and row.label(axis) == fast for row in summary.rows):
        return f"Do not rely on {fast} yet: it is {gain}{share}, but it also failed."
    if AXES[axis].changes_values:
        return _saving(summary, contest, alike)
    use = f"Use {fast}{' for the readers' if summary.has_writers and winner.case.clients else ''}"
    if not contest.choice or 2 * len(alike) <= total:
        return f"{use} in {_where(summary, alike)}: there it is {gain}{sure}."
    if not winner.record.work.is_pass:
        rates = " against ".join(number(row.figures.mb_s_total) for row in (winner, loser))
        return f"{use}: it is {gain}{share}{sure}{'' if share else f', at {rates} MB/s in all'}."
    quick, long = (duration(job_s(row.record)) for row in (winner, loser))
    job = f"the job takes {quick}, against {long} with {slow}"
    if total == 1:
        return f"{use}: {job}, so it is {times(alike)} as fast{sure}."
    name = summary.labels.of(winner.case, leaving_out=axis)
    return f"{use}: it is {gain}{share}{sure}; for {name}, {job}."


def _saving(summary: Summary, contest: Contest, alike: list[Comparison]) -> str:
    """Only the reader knows whether a part of the signals will do, so this gives no order."""
    winner, loser = min((each.sides for each in alike), key=lambda pair: job_s(pair[0].record))
    quick, long = job_s(winner.record), job_s(loser.record)
    fast, slow = (row.label(contest.axis) for row in (winner, loser))
    where = ""
    if contest.comparisons[1:]:
        where = f" (with {summary.labels.of(winner.case, leaving_out=contest.axis)})"
    claim = (
        f"With {fast}, the job ends {duration(long - quick)} sooner{where}: it takes "
        f"{duration(quick)}, against {duration(long)} with {slow}"
    )
    sure = interval(*(each.gain for each in alike))
    if not alike[1:]:
        return f"{claim}, so it is {times(alike)} as fast{sure}."
    share = f"{len(alike)} of {len(contest.comparisons)} comparisons"
    return f"{claim}. It is {times(alike)} as fast in {share}{sure}."


def _size(contest: Contest, code: str, alike: list[Comparison]) -> str:
    if code != TOO_SMALL:
        return "under 5%"
    faster = alike[0].sides[0].label(contest.axis)
    return f"too little to change for, with {faster} {times(alike)} as fast"


def _ordered(comparison: Comparison) -> tuple[Row, Row]:
    """The two cases, with the faster first if that is clear, or else the one that was tried."""
    is_slower = comparison.outcome is Outcome.SLOWER
    return comparison.sides if is_slower else (comparison.other, comparison.base)


def _evidence(summary: Summary, comparison: Comparison) -> str:
    # The claim has named both values, so this names only what the two cases have in common.
    name = summary.labels.of(comparison.other.case, leaving_out=comparison.axis)
    if comparison.other.record.work.stand_in:
        name += " (a stand-in)"
    if comparison.outcome is Outcome.NOT_TESTED:
        return f"{name}: {comparison.reason}."
    ratio = comparison.gain if comparison.outcome is Outcome.SLOWER else comparison.ratio
    rates = " against ".join(number(row.figures.mb_s_total) for row in _ordered(comparison))
    rates += " MB/s"
    if AXES[comparison.axis].changes_values:
        rates = " against ".join(duration(job_s(row.record)) for row in _ordered(comparison))
    return f"{name}: {rates}, ratio {factor(ratio.value)}{interval(ratio)}."


def _where(summary: Summary, comparisons: Sequence[Comparison]) -> str:
    names = [summary.labels.of(each.other.case, leaving_out=each.axis) for each in comparisons]
    if len(names) > _MOST_NAMED:
        return f'{counted(len(names), "comparison")}, such as "{names[0]}"'
    return joined([f'"{name}"' if "," in name else name for name in names])
