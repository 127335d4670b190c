"""Why is this program slow? The answer to a recording."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from mdsbench.analysis.answers.commands import Commands
from mdsbench.analysis.answers.findings import Answer, Finding, NextStep, Topic
from mdsbench.analysis.answers.problems import caveat
from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis
from mdsbench.analysis.programs.failures import REFUSED_LOGINS
from mdsbench.analysis.programs.faults import finding_code_of
from mdsbench.analysis.programs.habit import LEAST_S, LEAST_SHARE
from mdsbench.analysis.programs.missed import FAILED_READS
from mdsbench.analysis.programs.savings import Habit
from mdsbench.analysis.words import counted, duration

_PART_SEEN = "part-seen"
_MOST_LISTED = 8
_NOT_LOADED = (
    "It never loaded our library: it is linked statically, setuid, or built for another "
    "architecture or C library"
)
_UNSEEN = [
    "It reads trees from a local disk or NFS, with no server",
    "It reaches its server by ssh:// or UDT, or through a proxy",
    "Its workers run on other hosts, or in a container",
    "It clears LD_PRELOAD before it starts its workers, as sudo and `env -i` do",
    "It bypasses the C library, as Go does",
    "It ended before it connected",
]
_REPLAYED = {finding_code_of(each) for each in Habit}
"""The findings whose fixes `advise --replay` tries by itself."""
_LIMITS = {
    "program": "in the program itself, so look there with a profiler",
    "connect": "on connecting. `mdsbench doctor --server HOST` checks a server's logins",
    "open": "on opening shots. Look at the tree path, the subtrees and the server's disks",
    "round trips": "on round trips, which only a shorter path would make quicker",
    "transfer": "on moving data. Ask for less, or let `mdsbench advise` try compression",
    "server": "in the server, reading and evaluating. The table shows for which requests",
}


def answer_of(diagnosis: ProgramDiagnosis, saved: Path) -> Answer:
    """The habit to mend first is the answer, and the others are among its caveats."""
    found: list[Finding] = [*diagnosis.findings]
    if diagnosis.recording.capture:
        return _about_users(diagnosis, found, saved)
    first, *others = found or [_without_a_habit(diagnosis)]
    return Answer(
        "Why is this program slow?",
        [first],
        [*others, *caveats_of(diagnosis)],
        next_step=_next_step(diagnosis, saved),
    )


def _about_users(diagnosis: ProgramDiagnosis, found: list[Finding], saved: Path) -> Answer:
    claim = f"No user has a habit that costs {LEAST_SHARE:.0%} of their time and {LEAST_S} s."
    first, *others = found or [Finding(Topic.LIMIT, "no-habit", claim)]
    if unlisted := len(others[_MOST_LISTED:]):
        others[_MOST_LISTED:] = [caveat("more-findings", f"--details has {unlisted:,} more")]
    flags = {"replay": saved, "server": "HOST:PORT", "clients": [1, 2]}
    command = Commands.line("run", flags | {"allow_functions": diagnosis.allowed_functions})
    return Answer(
        "Who asked what of the server?",
        [first],
        [*others, *caveats_of(diagnosis)],
        "Names are as claimed at login.",
        NextStep("replay", "To try a server at this load and at twice it", command),
    )


def caveats_of(diagnosis: ProgramDiagnosis) -> Iterator[Finding]:
    recording = diagnosis.recording
    yield from (caveat("not-recorded", each) for each in recording.gaps)
    if diagnosis.findings:  # Otherwise this is the answer itself.
        yield from (caveat(_PART_SEEN, f"Only part was seen. {each}") for each in recording.unseen)
    if status := recording.exit_status:
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        yield caveat("exit-status", f"The program ended with {how}")
    explained = diagnosis.explained_failures
    if diagnosis.unanswered and not explained:
        yield caveat("unanswered", f"{counted(diagnosis.unanswered, 'request')} got no answer")
    failures = diagnosis.failures - (explained or diagnosis.unanswered)
    # A capture's table gives each user's failures.
    if (
        failures
        and not recording.capture
        and all(each.code not in ("failures", FAILED_READS) for each in diagnosis.findings)
    ):
        claim = f"{counted(failures, 'request')} failed, which cost little time"
        yield caveat("cheap-failures", claim)
    if names := ",".join(diagnosis.unknown_functions):
        yield caveat(
            "hidden-arguments",
            "The arguments of unknown functions are hidden. If you know that they only read, "
            f"give --allow-functions {shlex.quote(names)}",
        )


def _without_a_habit(diagnosis: ProgramDiagnosis) -> Finding:
    if unseen := diagnosis.recording.unseen:
        claim = "No mdsip traffic was seen, but the work may have been done elsewhere."
        if diagnosis.shapes:
            claim = (
                "Only part was seen, and that part has no costly habit. It is not known where "
                f"the other {duration(diagnosis.program_s)} went."
            )
        return Finding(Topic.PROBLEM, _PART_SEEN, claim, unseen)
    if not diagnosis.shapes:
        if not diagnosis.recording.watched_processes and not diagnosis.recording.gaps:
            return Finding(Topic.PROBLEM, "no-traffic", "No mdsip traffic was seen.", [_NOT_LOADED])
        claim = "No mdsip traffic was seen. One of these may be why:"
        return Finding(Topic.PROBLEM, "no-traffic", claim, _UNSEEN)
    parts = diagnosis.parts_s | {"program": diagnosis.program_s}
    largest = max(parts, key=parts.__getitem__)
    share = parts[largest] / diagnosis.wall_s if diagnosis.wall_s else 0
    claim = (
        f"No habit was found that costs {LEAST_SHARE:.0%} of the run and {LEAST_S} s. "
        f"The largest part, {share:.0%}, went {_LIMITS[largest]}."
    )
    return Finding(Topic.LIMIT, "no-habit", claim)


def _next_step(diagnosis: ProgramDiagnosis, saved: Path) -> NextStep | None:
    if not diagnosis.findings:
        return None
    first = diagnosis.findings[0]
    if first.code == REFUSED_LOGINS:
        command = Commands.line("watch", first.flags)
        return NextStep("watch", "To see the server's cap, and who holds its connections", command)
    if first.is_failure:
        command = Commands.line("doctor", first.flags)
        return NextStep("doctor", "To look for the cause", command) if first.flags else None
    if (
        first.is_in_pauses
        or not diagnosis.modes
        or not (first.flags or first.fix_code in _REPLAYED)
    ):
        command = Commands.line("compare", {}, str(saved), "AFTER.mdsrec")
        return NextStep("compare", "To measure the saving, record the rewrite too", command)
    flags = {"replay": saved, **first.flags, "allow_functions": diagnosis.allowed_functions}
    purpose = "The saving is an estimate. To measure it on the server"
    return NextStep("advise", purpose, Commands.line("advise", flags))
