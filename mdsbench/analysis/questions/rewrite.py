"""What did the rewrite save? One recorded run of a program against another."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mdsbench.analysis.answers.findings import Answer, Finding, Topic
from mdsbench.analysis.answers.problems import caveat
from mdsbench.analysis.judge.reads import BY_ANOTHER, MOST_READS, Fate, Reads, Verdict, verdicts_on
from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis
from mdsbench.analysis.programs.failures import REFUSED_WRITES
from mdsbench.analysis.programs.missed import STALE_CONTEXT
from mdsbench.analysis.words import a_few, counted, duration, joined, number, ranges

LOSSES = (Fate.FAILS, Fate.GONE, Fate.RESIZED)
_LEAST_S = 0.1
_MOST_NAMED = 2
_OTHER_DISTANCE, _LEAST_DISTANCE_S = 1.5, 0.0005
"""The shortest round trip on one path varies by less than these, from run to run."""


@dataclass(frozen=True)
class RecordedRun:
    path: Path
    diagnosis: ProgramDiagnosis
    reads: Reads

    @property
    def steps_s(self) -> dict[str, float]:
        return self.diagnosis.parts_s | {"program": self.diagnosis.program_s}

    @property
    def codes(self) -> list[str]:
        return list(dict.fromkeys(each.code for each in self.diagnosis.findings))

    @property
    def rtt_s(self) -> float:
        return max(self.diagnosis.rtts_s.values(), default=0)

    @property
    def overlap(self) -> float:
        """How many seconds its threads waited in each second of waiting."""
        waited_s = sum(each.seconds for each in self.diagnosis.shapes)
        return max(1, waited_s / self.diagnosis.waiting_s) if self.diagnosis.waiting_s else 1


@dataclass(frozen=True)
class Rewrite:
    before: RecordedRun
    after: RecordedRun
    threshold: float
    drift: float = 0

    @property
    def saved_s(self) -> float:
        return self.before.diagnosis.wall_s - self.after.diagnosis.wall_s

    @cached_property
    def counted_s(self) -> float:
        """What the counts save at one pace for both runs. Noise cannot touch them."""
        by_bytes = max(self.runs, key=lambda run: run.diagnosis.bytes_received)
        by_logins = max(self.runs, key=lambda run: run.diagnosis.connections)
        byte_s = _each_s(by_bytes, "transfer", by_bytes.diagnosis.bytes_received)
        login_s = _each_s(by_logins, "connect", by_logins.diagnosis.connections)

        def cost_s(run: RecordedRun) -> float:
            made = run.diagnosis
            trips_s = (made.round_trips - made.connections) * self.before.rtt_s
            all_s = trips_s + made.connections * login_s + made.bytes_received * byte_s
            return all_s / run.overlap

        return cost_s(self.before) - cost_s(self.after)

    @property
    def mended_s(self) -> float:
        """What the findings that went had cost. It counts only if the requests changed too."""
        old, new = ({(s.text, s.requests) for s in run.diagnosis.shapes} for run in self.runs)
        gone = (
            each for each in self.before.diagnosis.findings if each.code not in self.after.codes
        )
        return sum(each.saves_s for each in gone) if old != new else 0

    @property
    def runs(self) -> tuple[RecordedRun, RecordedRun]:
        return self.before, self.after

    @property
    def regained(self) -> int:
        """The new reads of a program that fails less often. They take time, and are no harm."""
        fails_less = self.after.diagnosis.failures < self.before.diagnosis.failures
        return len(self.verdicts[Fate.NEW]) if fails_less else 0

    @property
    def allowed_s(self) -> float:
        """How much longer it may take: the margin, and the regained reads at the old pace."""
        kept = len(self.verdicts[Fate.SAME]) + len(self.verdicts[Fate.PART])
        return self.margin_s + self.before.diagnosis.wall_s * self.regained / max(kept, 1)

    @property
    def new_failures(self) -> list[Finding]:
        """Those that do harm although every read is still made."""
        codes = {REFUSED_WRITES, STALE_CONTEXT} - set(self.before.codes)
        return [each for each in self.after.diagnosis.findings if each.code in codes]

    @property
    def margin_s(self) -> float:
        """A smaller change is none."""
        return max(_LEAST_S, (self.threshold + 2 * self.drift) * self.before.diagnosis.wall_s)

    @cached_property
    def verdicts(self) -> dict[Fate, list[Verdict]]:
        found: dict[Fate, list[Verdict]] = {fate: [] for fate in Fate}
        for verdict in verdicts_on(self.before.reads, self.after.reads):
            found[verdict.fate].append(verdict)
        return found

    @property
    def lost(self) -> int:
        return sum(len(self.verdicts[fate]) for fate in LOSSES)

    @property
    def reads_the_same(self) -> bool:
        """Whether they have reads in common, and none is known to be lost."""
        return not self.lost and bool(self.verdicts[Fate.SAME] or self.verdicts[Fate.PART])

    @property
    def regressed(self) -> bool:
        is_slower = max(self.saved_s, self.counted_s) < -self.allowed_s and not self.other_setting
        is_harmed = bool(self.lost or self.now_fails or self.new_failures)
        return not self.incomplete and (is_harmed or is_slower)

    @property
    def doubt(self) -> str | None:
        """Why it is not settled that the rewrite did no harm."""
        if self.regressed:
            return None
        if self.incomplete or self.other_setting:
            return self.incomplete or f"{self.other_setting}. Record both in the same setting"
        if unknown := len(self.verdicts[Fate.UNKNOWN]):
            return f"cannot tell what became of {counted(unknown, 'read')}. Check its own output"
        if not self.reads_the_same:
            return f"{self.before.path} has no read that could be compared"
        if self.saved_s < -self.allowed_s:
            return "it took longer, but that may be noise. Record both again, or give --drift"
        return None

    @property
    def other_setting(self) -> str | None:
        old, new = (sorted(run.diagnosis.rtts_s) for run in (self.before, self.after))
        near, far = sorted([self.before.rtt_s, self.after.rtt_s])
        then, now = (f"{number(1000 * run.rtt_s)} ms away" for run in (self.before, self.after))
        if old and new and old != new:
            servers = [a_few(each, _MOST_NAMED) for each in (old, new)]
            return f"the server was {servers[0]} ({then}), and is now {servers[1]} ({now})"
        if near and far > max(_OTHER_DISTANCE * near, near + _LEAST_DISTANCE_S):
            return f"the server was {then}, and is now {now}"
        return None

    @property
    def now_fails(self) -> bool:
        old, new = (run.diagnosis.recording.exit_status for run in (self.before, self.after))
        return bool(new and not old)

    @property
    def incomplete(self) -> str | None:
        for run in (self.before, self.after):
            recording = run.diagnosis.recording
            if not run.diagnosis.shapes:
                return f"{run.path} holds no request. `mdsbench show` says why that can be"
            if reasons := recording.gaps + recording.unseen:
                return f"{run.path} may hold only part of the work. {reasons[0].rstrip('.')}"
            if run.reads.is_cut_short:
                return f"{run.path} has over {MOST_READS:,} different reads. Record a shorter run"
        return None


def _each_s(run: RecordedRun, step: str, count: int) -> float:
    return run.steps_s[step] * run.overlap / max(count, 1)


def answer_of(rewrite: Rewrite) -> Answer:
    """A loss comes before the seconds, since it may be all that saved them."""
    reads, seconds = _on_the_reads(rewrite), _on_the_seconds(rewrite)
    findings = [reads, seconds] if rewrite.lost else [seconds, reads]
    if rewrite.regained and not rewrite.lost:
        old, new = (run.diagnosis.failures for run in rewrite.runs)
        more = counted(rewrite.regained, "more read")
        claim = f"Its failures fell from {old:,} to {new:,}, and it makes {more}."
        findings.insert(0, Finding(Topic.CHANGE, "fails-less", claim))
    findings[:0] = (Finding(e.topic, e.code, e.claim) for e in rewrite.new_failures)
    if rewrite.now_fails:
        status = rewrite.after.diagnosis.recording.exit_status
        claim = f"The program now fails, with status {status}."
        findings.insert(0, Finding(Topic.PROBLEM, "now-fails", claim))
    findings += _on_the_findings(rewrite)
    return Answer("What did the rewrite save?", findings, list(_caveats(rewrite)))


def _on_the_seconds(rewrite: Rewrite) -> Finding:
    saved_s, whole = rewrite.saved_s, duration(rewrite.before.diagnosis.wall_s)
    if abs(saved_s) <= rewrite.margin_s:
        claim = f"It takes as long as before, to within {duration(rewrite.margin_s)} of {whole}."
        return Finding(Topic.CHANGE, "no-change", claim)
    sign = 1 if saved_s > 0 else -1
    before, after = rewrite.before.steps_s, rewrite.after.steps_s
    step = max(before, key=lambda each: sign * (before[each] - after[each]))
    where = f"most of all in {'the program itself' if step == 'program' else step}"
    backed_s = max(rewrite.counted_s, rewrite.mended_s) if saved_s > 0 else -rewrite.counted_s
    is_backed = backed_s > rewrite.margin_s and not rewrite.other_setting
    amount = duration(abs(saved_s))
    if saved_s > 0:
        claim = f"It {'saves' if is_backed else 'seems to save'} {amount} of {whole}, {where}."
    else:
        claim = f"It {'takes' if is_backed else 'seems to take'} {amount} longer, {where}."
    code = ("faster" if saved_s > 0 else "slower") if is_backed else "in-doubt"
    return Finding(Topic.CHANGE, code, claim)


def _on_the_reads(rewrite: Rewrite) -> Finding:
    counts = {fate: len(found) for fate, found in rewrite.verdicts.items()}
    total = counted(sum(counts.values()) - counts[Fate.NEW], "read")
    if rewrite.lost:
        code, claim = (
            "other-reads",
            f"It does not read the same: {rewrite.lost:,} of {total} differ.",
        )
    elif counts[Fate.UNKNOWN] or not rewrite.reads_the_same:
        kept = counts[Fate.SAME] + counts[Fate.PART]
        code, claim = "reads-in-doubt", f"It is known to make {kept:,} of its {total} still."
    elif counts[Fate.PART]:
        some = f"{counts[Fate.PART]:,} of them " if counts[Fate.SAME] else ""
        code, claim = "reads-in-part", f"It still makes its {total}, but {some}only in part."
    elif served := sum(each.detail == BY_ANOTHER for each in rewrite.verdicts[Fate.SAME]):
        code, claim = "same-reads", f"Its {total} are still served, {served:,} by other reads."
    else:
        code, claim = "same-reads", f"It still makes its {total}."
    evidence = [
        f"{fate.capitalize()}: {_listed(found)}"
        for fate, found in rewrite.verdicts.items()
        if found and fate is not Fate.SAME
    ]
    return Finding(Topic.PROBLEM if rewrite.lost else Topic.CHANGE, code, claim, evidence)


def _listed(verdicts: list[Verdict]) -> str:
    by_name: dict[str, list[Verdict]] = defaultdict(list)
    for each in verdicts:
        by_name[each.read.name].append(each)
    names: list[str] = []
    for name, alike in by_name.items():
        shots = {each.read.shot.number for each in alike if each.read.shot}
        where = f" in {ranges(shots, 3)}" if shots else ""
        names.append(
            name + where + (f" ({alike[0].detail})" if alike[0].detail and not names else "")
        )
    return a_few(names, _MOST_NAMED, "; ")


def _on_the_findings(rewrite: Rewrite) -> Iterator[Finding]:
    old, new = rewrite.before.codes, rewrite.after.codes
    had = rewrite.before.diagnosis.habits
    lists = {
        "gone": [each for each in old if each not in new],
        "new": [each for each in new if each not in old and each not in had],
        "there before, but named only now": [each for each in new if each in had - set(old)],
        "still there": [each for each in new if each in old],
    }
    if told := "; ".join(f"{how}: {joined(codes)}" for how, codes in lists.items() if codes):
        yield Finding(Topic.CHANGE, "findings", f"Findings {told}.")


def _caveats(rewrite: Rewrite) -> Iterator[Finding]:
    if other := rewrite.other_setting:
        yield caveat("other-server", f"Not all is the rewrite's doing: {other}.")
    if rewrite.incomplete:
        yield caveat("incomplete", f"Not all was compared: {rewrite.incomplete}.")
    old, new = (run.diagnosis.recording.host for run in (rewrite.before, rewrite.after))
    if old != new:
        yield caveat("other-host", f"It ran on {old}, and now on {new}.")
    counted_s = rewrite.counted_s
    counts = f"and by themselves {'save' if counted_s > 0 else 'cost'} {duration(abs(counted_s))}"
    if abs(counted_s) < _LEAST_S:
        counts = "and explain no change"
    if min(rewrite.saved_s, rewrite.mended_s) > rewrite.margin_s >= counted_s:
        counts += f", but the findings that went had cost {duration(rewrite.mended_s)}"
    yield caveat(
        "single-runs",
        f"One run of each gives no interval. The counts are exact, {counts}; "
        "the rest also varies with load and caches.",
    )
    unseen = ["values"]
    if unsized := sum(not each.is_sized for each in rewrite.verdicts[Fate.SAME]):
        unseen.append(f"the sizes of {counted(unsized, 'read')} that came in another form")
    modes = [bool(run.diagnosis.modes["distributed"]) for run in (rewrite.before, rewrite.after)]
    if modes[0] != modes[1]:
        unseen.append("what a distributed client wanted of each node")
    if unread := max(rewrite.before.reads.unread, rewrite.after.reads.unread):
        unseen.append(f"{counted(unread, 'request')} other than reads")
    yield caveat("not-compared", f"Not compared: {joined(unseen)}.")
