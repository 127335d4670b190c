"""Did it get slower? The answer to a run that was held against its baselines."""

from collections import defaultdict
from collections.abc import Iterator

from mdsbench.analysis.answers.findings import Answer, Finding, Topic
from mdsbench.analysis.answers.problems import caveat
from mdsbench.analysis.answers.winners import interval
from mdsbench.analysis.judge.changes import Changes
from mdsbench.analysis.judge.culprits import Culprit
from mdsbench.analysis.judge.differences import cause_of_slowdown
from mdsbench.analysis.judge.runs import Change
from mdsbench.analysis.judge.verdicts import Outcome, inverse
from mdsbench.analysis.words import counted, factor

_MOST_TOLD = 3
_CULPRITS = {
    Culprit.MACHINE: "the machine that ran mdsbench",
    Culprit.PATH: "the network path",
    Culprit.SERVER_MACHINE: "the server's machine",
    Culprit.SOFTWARE: "the software",
}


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
    yield from _culprits(found, worse)
    if worse and (others := found.differences):
        told = "; ".join(f"{name}, from {old} to {new}" for name, old, new in others[:_MOST_TOLD])
        yield Finding(Topic.CHANGE, "also-changed", f"What also changed: {told}.")
    if found.doubt:
        yield Finding(Topic.CHANGE, "in-doubt", f"It is not settled: {found.doubt}.")
    elif not worse:
        is_excused = any(each.outcome is Outcome.SLOWER_MACHINE for each in found.changes)
        opening = "Apart from that, no" if is_excused else "No"
        claim = f"{opening} case was shown to be over {100 * found.threshold:g}% slower."
        yield Finding(Topic.CHANGE, "no-regression", claim)


def _culprits(found: Changes, worse: list[Change]) -> Iterator[Finding]:
    """Each stands once, with the evidence of the worst case that it slowed."""
    excused = [each for each in found.changes if each.outcome is Outcome.SLOWER_MACHINE]
    slowed: dict[Culprit, list[Change]] = defaultdict(list)
    for change in worse + excused:
        if suspect := found.culprit(change):
            slowed[suspect.culprit].append(change)
    for culprit, changes in slowed.items():
        rows = [each.new for each in changes]
        names = found.new.labels.of_all([row.case for row in rows])
        opening = "The" if len(changes) == len(found.changes) else f"In {names}, the"
        claim = f"{opening} cause is {blame(found, changes[0])}."
        yield Finding(Topic.CHANGE, f"slower-{culprit.value}", claim, rows=rows)


def blame(found: Changes, change: Change) -> str:
    """Names the machine, the path or the software as what slowed a case, if that is known."""
    suspect = found.culprit(change)
    return f"{_CULPRITS[suspect.culprit]}: {suspect.evidence}" if suspect else ""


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
    elif all(change.machine.speed for change in found.changes if change.ratio):
        claim = (
            "The verdicts allow for the speed of the machine that ran mdsbench. If the site varies "
            "from run to run for other reasons, state by how much with --drift."
        )
    else:
        claim = (
            "The machine's speed is not known for both runs, or other work upset it, so the "
            "intervals are wider where CPUs set the rate. If the site varies for other reasons, "
            "state by how much with --drift."
        )
    yield caveat("intervals", claim)
