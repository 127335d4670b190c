"""What to say of a program besides its findings: what limits it, and what to try next."""

import shlex
from pathlib import Path

from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis
from mdsbench.analysis.programs.faults import LEAST_S, LEAST_SHARE
from mdsbench.analysis.words import counted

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
_LIMITS = {
    "program": "in the program itself, so look there with a profiler",
    "connect": "on connecting. `mdsbench doctor --server HOST` checks a server's logins",
    "open": "on opening shots. Look at the tree path, the subtrees and the server's disks",
    "round trips": "on round trips, which only a shorter path would make quicker",
    "transfer": "on moving data. Ask for less, or let `mdsbench advise` try compression",
    "server": "in the server, reading and evaluating. The table shows for which requests",
}


def verdict_on(diagnosis: ProgramDiagnosis) -> tuple[str, list[str]]:
    """The answer for a program with no finding, and the reasons that go under it."""
    if not diagnosis.shapes:
        if not diagnosis.recording.watched_processes and not diagnosis.recording.gaps:
            return "No mdsip traffic was seen.", [_NOT_LOADED]
        return "No mdsip traffic was seen. One of these may be why:", _UNSEEN
    parts = diagnosis.parts_s | {"program": diagnosis.program_s}
    largest = max(parts, key=parts.__getitem__)
    share = parts[largest] / diagnosis.wall_s if diagnosis.wall_s else 0
    return (
        f"No habit was found that costs {LEAST_SHARE:.0%} of the run and {LEAST_S} s. "
        f"The largest part, {share:.0%}, went {_LIMITS[largest]}."
    ), []


def caveats_of(diagnosis: ProgramDiagnosis) -> list[str]:
    recording = diagnosis.recording
    caveats = list(recording.gaps)
    if status := recording.exit_status:
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        caveats.append(f"The program ended with {how}")
    if diagnosis.unanswered:
        caveats.append(f"{counted(diagnosis.unanswered, 'request')} got no answer")
    failures = diagnosis.failures - diagnosis.unanswered
    if failures and all(each.code != "failures" for each in diagnosis.findings):
        caveats.append(f"{counted(failures, 'request')} failed, which cost little time")
    if names := ",".join(diagnosis.unknown_functions):
        caveats.append(
            "The arguments of unknown functions are hidden. If you know that they only read, "
            f"give --allow-functions {shlex.quote(names)}"
        )
    return caveats


def next_command(diagnosis: ProgramDiagnosis, saved: Path) -> tuple[str, str]:
    """The words that lead in to a command, and the command. Both are empty if none would help."""
    if not (diagnosis.findings and diagnosis.modes):
        return "", ""
    name = f"./{saved}" if str(saved).startswith("-") else str(saved)
    words = ["mdsbench", "advise", "--replay", name]
    if diagnosis.allowed_functions:
        words += ["--allow-functions", ",".join(diagnosis.allowed_functions)]
    return "The saving is an estimate. To measure it on the server:", shlex.join(words)
