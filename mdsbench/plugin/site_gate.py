"""`--mdsbench-gate`: each test is judged as `compare` would, and fails with the evidence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from mdsbench.analysis.answers.table import with_interval
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import SlowerSignal
from mdsbench.analysis.judge.baseline import Baselines, rate_of
from mdsbench.analysis.judge.changes import Changes, compare_with_nights
from mdsbench.analysis.judge.comparable import OWN_DATA
from mdsbench.analysis.judge.culprits import Culprit
from mdsbench.analysis.judge.runs import Change
from mdsbench.analysis.judge.signals import changes_in_gaps, costliest_signals, in_words
from mdsbench.analysis.judge.verdicts import TESTED, Outcome
from mdsbench.analysis.questions.change import blame, worsening
from mdsbench.analysis.summary import summarize
from mdsbench.analysis.words import a_few, counted, number, percent
from mdsbench.inputs.nights.archive import load_archive, load_some
from mdsbench.inputs.results import load_result
from mdsbench.model.night import Night
from mdsbench.model.objection import Objection
from mdsbench.model.plan import Plan
from mdsbench.model.result import Result
from mdsbench.plugin import gate, options

_LOOKS = 3
"""A test is judged this often at most. Each further look doubles its rounds."""
_LEAST_FURTHER_ROUNDS, _MOST_ROUNDS = 4, 1000
_LEAST_SHARE_OF_THE_ERROR = 0.2
"""More rounds are of no use once they are less than this share of a ratio's variance."""
_ROOM = 1.5
"""Further rounds are begun only if the budget would let them take this much longer."""
_MOST_SIGNALS_TOLD, _MOST_SIGNALS_NAMED = 10, 3
_WHERE_TO_LOOK = {Culprit.PATH: "the network path", Culprit.SERVER_MACHINE: "the server's machine"}
_KEY = pytest.StashKey["SiteGate"]()


@dataclass(frozen=True)
class SiteGate:
    baselines: Baselines
    threshold: float
    share: float
    """Each look's part of the error rate, so that the whole session has one chance in 20."""
    is_growing: bool
    """This session's results are saved into the history that it is judged by."""
    notice: Callable[[str], None]
    nights: Sequence[Night] = ()

    @classmethod
    def of(cls, session: pytest.Session, notice: Callable[[str], None]) -> "SiteGate | None":
        """The history is read once, before this session has added to it."""
        config = session.config
        path, output = options.path(config, "gate"), options.path(config, "output")
        if path and _KEY not in config.stash:
            since, drift = map(config.getoption, ("mdsbench_since", "mdsbench_drift"))
            is_growing = bool(output and output.resolve().is_relative_to(path.resolve()))
            if is_growing and not path.is_file():
                path.mkdir(parents=True, exist_ok=True)
            archive = (load_archive if is_growing else load_some)([path], since)
            for file, why in archive.unread.items():
                notice(f"The gate leaves out {file}: {why}")
            config.stash[_KEY] = cls(
                Baselines(archive.nights, load_result, drift),
                config.getoption("mdsbench_threshold"),
                1 / (_LOOKS * max(1, sum(map(gate.measures, session.items)))),
                is_growing,
                notice,
                archive.nights,
            )
        return config.stash.get(_KEY, None)

    def results_of(self, test: str) -> list[Path]:
        """The test's first result on each set of a site's own data, with the oldest first."""
        firsts: dict[str, Path] = {}
        for night in (each for each in self.nights if each.is_result):
            for each in night.measurements:
                if each.rate and each.test in (test, "") and (data := each.columns.get(OWN_DATA)):
                    firsts.setdefault(data, night.file)
        return list(firsts.values())

    def settle(self, result: Result, go_on: Callable[[Plan, Result], Result]) -> Changes:
        """Judge a result. While a slowdown is in doubt, have `go_on` measure more rounds first."""
        found = compare_with_nights(self.baselines, summarize(result), self.threshold, self.share)
        budget = result.plan.settings.budget
        for _ in range(_LOOKS - 1):
            so_far = max(len(each.rounds) for each in result.cases)
            rounds = min(_MOST_ROUNDS, max(2 * so_far, _LEAST_FURTHER_ROUNDS))
            if rounds <= so_far or not self._needs_more(found):
                break
            # A budget holds for all looks together, since it protects the site's other users.
            left_s = budget and budget - result.elapsed_s
            if left_s is not None and left_s < _ROOM * result.elapsed_s * (rounds / so_far - 1):
                self.notice(f"{result.plan.test}: the budget has no room for more rounds")
                break
            self.notice(f"{result.plan.test}: a slowdown is in doubt. Going on to {rounds} rounds")
            settings = replace(result.plan.settings, rounds=rounds, budget=left_s)
            result = go_on(replace(result.plan, settings=settings, settles=False), result)
            found = compare_with_nights(
                self.baselines, summarize(result), self.threshold, self.share
            )
        return found

    def objections(self, item: pytest.Item, found: Changes, row: Row) -> Iterator[Objection]:
        """Why a case that did not fail cannot pass."""
        change = change_of(found, row)
        if row.figures.status == "skipped":
            yield gate.about_skipped_case(item, row.figures.reason)
        elif not found.new.result.finished:
            remedy = "Run it again"
            if found.new.result.needed_s:
                remedy = "Give it a larger --mdsbench-budget, or fewer signals or shots"
            text = f"the run was cut short, so the gate cannot check it. {remedy}"
            yield Objection("cut short", text)
        elif change is None or change.outcome is Outcome.NOT_COMPARABLE:
            why = change.reason if change else "the baseline has no such case"
            remedy = "Measure a baseline for it with --mdsbench-output"
            if self.is_growing:
                remedy = "This run is kept, and is its baseline from now on"
            if change and (repeat := found.how_to_repeat(change, "--mdsbench-signals")):
                remedy = f"{remedy}. {repeat}" if self.is_growing else repeat
            lines = [f"the gate cannot check it: {why}. {remedy}"]
            lines += _gaps_that_changed(found, change) if change else []
            yield Objection(change.verdict if change else "no baseline", "\n  ".join(lines))
        elif is_too_slow(found, change):
            lines = [
                _verdict(found, change),
                *_evidence(found, change),
                self._remedy(found, change),
            ]
            yield Objection(_in_brief(found, change), "\n  ".join(lines))

    def _remedy(self, found: Changes, change: Change) -> str:
        suspect = found.culprit(change)
        if suspect and suspect.culprit is Culprit.MACHINE:
            return "remedy: run the gate at a time when this machine is idle"
        if change.outcome is not Outcome.REGRESSION:
            return "remedy: give the gate five nights or more, or a longer --mdsbench-duration"
        ways = [
            "undo what differs" if found.differences else "find what changed since the baseline"
        ]
        if suspect and suspect.culprit in _WHERE_TO_LOOK:
            ways = [f"look at {_WHERE_TO_LOOK[suspect.culprit]}"]
        if spared := next((x.new for x in found.changes if _avoids(found, x, change)), None):
            mb_s = number(spared.figures.mb_s_total)
            ways.append(f"read in mode {spared.case.mode}, which passes at {mb_s} MB/s")
        accept = "make this run the baseline"
        if self.is_growing:
            accept = f"give --mdsbench-since={found.new.result.started.removesuffix('+00:00')}"
        return f"remedy: {', or '.join(ways)}. To live with it, {accept}"

    def _needs_more(self, found: Changes) -> bool:
        is_decided = found.regressed and not any(
            self._is_in_doubt(found, each) for each in found.changes if is_too_slow(found, each)
        )
        if is_decided or found.new.failed or not found.new.result.finished:
            return False
        return any(x.has_doubtful_signals or self._is_in_doubt(found, x) for x in found.changes)

    def _is_in_doubt(self, found: Changes, change: Change) -> bool:
        """Whether the case may lie on either side of the threshold, and more rounds could tell."""
        ratio, old = change.net, change.old.rate
        if not (ratio and old.in_rounds) or change.outcome is Outcome.NOT_COMPARABLE:
            return False
        if change.outcome is Outcome.REGRESSION and (change.reason or change.signals):
            return False  # The writers or a signal have decided it.
        own = rate_of(change.new.record.rounds).variance
        if own is None or ratio.low is None or ratio.high is None or found.doubt_about(change):
            return True
        matters = own > _LEAST_SHARE_OF_THE_ERROR * (own + old.in_rounds.value + old.between.value)
        return matters and ratio.low < 1 - self.threshold < ratio.high


def change_of(found: Changes, row: Row) -> Change | None:
    return next((each for each in found.changes if each.new is row), None)


def is_too_slow(found: Changes, change: Change) -> bool:
    """Whether it has regressed, or looks as if it had and nothing could show otherwise."""
    if change.outcome is Outcome.NOT_COMPARABLE:
        return False
    return change.outcome is Outcome.REGRESSION or bool(found.doubt_about(change))


def _avoids(found: Changes, other: Change, slow: Change) -> bool:
    """Whether `other` is the same work in a faster mode, which shows nothing of the slowdown."""
    if set(other.new.case.differing_axes(slow.new.case)) - {"batch"} != {"mode"}:
        return False
    if slow.signals and other.new.case.traits.batches:  # A getMany could hide that signal.
        return False
    is_faster = (other.new.figures.mb_s_total or 0) > (slow.new.figures.mb_s_total or 0)
    return is_faster and other.outcome in TESTED and not found.looks_slower(other)


def _verdict(found: Changes, change: Change) -> str:
    if change.outcome is Outcome.REGRESSION:
        allowed = "" if change.reason else f" A loss of {percent(found.threshold)} is allowed."
        return f"regression: {worsening(found, change)}{allowed}"
    return f"undecided, and not shown to be a regression: {found.doubt_about(change)}."


def _in_brief(found: Changes, change: Change) -> str:
    if change.outcome is not Outcome.REGRESSION:
        return (
            f"undecided, {change.verdict}" if change.outcome is Outcome.OBSTRUCTED else "undecided"
        )
    suspect = None if change.signals else found.culprit(change)
    if suspect and suspect.culprit in _WHERE_TO_LOOK:
        return f"{change.verdict} in {_WHERE_TO_LOOK[suspect.culprit]}"
    names = [found.new.result.plan.signals[x.position].name for x in _to_blame(found, change)]
    if change.signals:
        return f"regression in {a_few(names, _MOST_SIGNALS_NAMED)}"
    return f"{change.verdict}, most of all in {names[0]}" if names else change.verdict


def _to_blame(found: Changes, change: Change) -> Sequence[SlowerSignal]:
    if change.signals or not found.looks_slower(change):
        return change.signals
    return costliest_signals(change, found.new.result)


def _evidence(found: Changes, change: Change) -> Iterator[str]:
    old, new, nights = change.old, change.new.figures, change.old.nights
    yield f"now: {number(new.mb_s_total)} MB/s over {counted(new.rounds, 'round')}"
    origin = f"in {nights[0].file}"
    if len(nights) > 1:
        first, last = (f"{each.started:%Y-%m-%d}" for each in (nights[0], nights[-1]))
        origin = f"over {len(nights)} nights from {first} to {last}, noise {percent(old.noise)}"
    yield f"baseline: {number(old.rate.mb_s)} MB/s {origin}"
    if change.ratio:
        yield f"ratio: {with_interval(change.ratio.value, change.ratio.high)}"
    if cause := blame(found, change):
        yield f"cause: {cause}"
    signals = [in_words(found.new.result, each) for each in _to_blame(found, change)]
    yield from _first_of("signal", signals)
    for heading, differences in (("grew", found.grew(change)), ("differs", found.differences)):
        yield from (f"{heading}: {name}, from {then} to {now}" for name, then, now in differences)


def _gaps_that_changed(found: Changes, change: Change) -> Iterator[str]:
    return _first_of("signal", changes_in_gaps(change.old.latest, change.new, found.new.result))


def _first_of(heading: str, lines: Sequence[str]) -> Iterator[str]:
    yield from (f"{heading}: {each}" for each in lines[:_MOST_SIGNALS_TOLD])
    if rest := lines[_MOST_SIGNALS_TOLD:]:
        yield f"{heading}: and {len(rest):,} more"
