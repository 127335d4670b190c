"""Did it get slower? The answer to a run that was held against its baselines."""

from collections.abc import Iterator

from mdsbench.analysis.answers.findings import Answer, Finding, Topic
from mdsbench.analysis.answers.problems import caveat
from mdsbench.analysis.answers.winners import interval
from mdsbench.analysis.judge.changes import Changes
from mdsbench.analysis.judge.differences import cause_of_slowdown
from mdsbench.analysis.judge.verdicts import Change, Outcome, inverse
from mdsbench.analysis.words import counted, factor

_MOST_TOLD = 3


def answer_of(found: Changes) -> Answer:
    return Answer("Did it get slower?", list(_findings(found)), list(_caveats(found)))


def _findings(found: Changes) -> Iterator[Finding]:
    worse = [each for each in found.changes if each.is_worse]
    worse.sort(key=lambda each: each.ratio.value if each.ratio and not each.reason else 0)
    for change in worse[:_MOST_TOLD]:
        yield Finding(
            Topic.CHANGE, change.outcome.code, worsening(found, change), rows=[change.new]
        )
    if rest := [each.new for each in worse[_MOST_TOLD:]]:
        claim = f"The table has {counted(len(rest), 'more regression')}."
        yield Finding(Topic.CHANGE, "more-regressions", claim, rows=rest)
    if worse and (others := found.differences):
        told = "; ".join(f"{name}, from {old} to {new}" for name, old, new in others[:_MOST_TOLD])
        yield Finding(Topic.CHANGE, "also-changed", f"What also changed: {told}.")
    if found.doubt:
        yield Finding(Topic.CHANGE, "in-doubt", f"It is not settled: {found.doubt}.")
    elif not worse:
        claim = f"No case was shown to be over {100 * found.threshold:g}% slower."
        yield Finding(Topic.CHANGE, "no-regression", claim)


def worsening(found: Changes, change: Change) -> str:
    """What became of a case that has regressed or now fails."""
    new, old = change.new, change.old.latest.row
    name = found.new.labels.of(new.case)
    if change.outcome is Outcome.NOW_FAILS or change.ratio is None:
        return f'The case "{name}" now fails: {str(new.figures.reason).rstrip(".")}.'
    if change.reason:
        return f'In the case "{name}", {change.reason}.'
    longer = inverse(change.ratio)
    claim = f'The case "{name}" takes {factor(longer.value)} times as long{interval(longer)}.'
    return f"{claim} {cause_of_slowdown(found.new.result, old, new) if old else ''}".rstrip()


def _caveats(found: Changes) -> Iterator[Finding]:
    for age, summary, unmatched in (
        ("old", found.old, found.only_old),
        ("new", found.new, found.only_new),
    ):
        for row in unmatched:
            name = (summary or found.new).labels.of(row.case)
            claim = f"Not compared, from the {age} run: {name} ({row.figures.status})."
            yield caveat("not-compared", claim)
    if noisy := [change.new for change in found.too_noisy]:
        names = found.new.labels.of_all([row.case for row in noisy])
        slowdown = f"a slowdown of over {100 * found.threshold:g}%"
        yield caveat("too-noisy", f"In {names}, it is too noisy to rule out {slowdown}.", *noisy)
    if found.drift:
        claim = f"The intervals include a drift of {100 * found.drift:g}% between runs."
    elif all(change.old.noise for change in found.changes):
        claim = "The intervals include the history's own noise from night to night."
    else:
        claim = (
            "The intervals come from these runs' rounds. If two runs of an unchanged site differ "
            "by more, as they may where CPUs set the rate, state that with --drift."
        )
    yield caveat("intervals", claim)
