"""The diagnosis of a capture, in which each user is judged alone, as a program is."""

import heapq
from dataclasses import replace

from mdsbench.analysis.programs.diagnosis import (
    PARTS,
    Examination,
    Masking,
    ProgramDiagnosis,
    as_the_program_saw,
)
from mdsbench.analysis.programs.shapes import Shapes
from mdsbench.errors import shortened
from mdsbench.model.recording import Recording, RequestKind, Traffic

MOST_USERS = 200
OTHERS = "(other users)"
_LONGEST_NAME = 80


def diagnose_users(recording: Recording, masking: Masking, traffic: Traffic) -> ProgramDiagnosis:
    """The counts and the seconds are those of all users, added up."""
    examinations: dict[str, Examination] = {}
    spans: dict[str, tuple[float, float]] = {}
    shapes = Shapes()
    for connection, request in traffic:
        has_room = connection.user in examinations or len(examinations) < MOST_USERS
        if (user := connection.user if has_room else OTHERS) not in examinations:
            examinations[user] = Examination(masking)
        examinations[user].add(connection, request)
        if request.kind is not RequestKind.DISCONNECT:
            first, last = spans.get(user, (request.started, request.ended))
            spans[user] = min(first, request.started), max(last, request.ended)
            shapes.add(masking.masked(as_the_program_saw(request)))
    whole = Examination(masking).diagnosis(recording)
    whole.shapes = shapes.ranked()
    for user, (first, last) in spans.items():
        own = whole.users[user] = examinations[user].diagnosis(
            replace(recording, wall_s=last - first)
        )
        if user == OTHERS:
            own.findings = []
            recording.gaps.append(f"Only the first {MOST_USERS} users are judged")
        name = shortened(user, _LONGEST_NAME)
        own.findings = [replace(e, claim=f"{name}: {e.claim}") for e in own.findings]
        _add(own, whole)
    whole.users = dict(sorted(whole.users.items(), key=lambda pair: -pair[1].waiting_s))
    # Merging keeps each user's findings in the order in which to mend them.
    found = (each.findings for each in whole.users.values())
    whole.findings = list(heapq.merge(*found, key=lambda e: (not e.is_failure, -e.saves_s)))
    return whole


def _add(own: ProgramDiagnosis, whole: ProgramDiagnosis) -> None:
    whole.connections += own.connections
    whole.round_trips += own.round_trips
    whole.bytes_received += own.bytes_received
    whole.failures += own.failures
    whole.modes += own.modes
    whole.parts_s = {part: whole.parts_s[part] + own.parts_s[part] for part in PARTS}
    for server, rtt_s in own.rtts_s.items():
        whole.rtts_s[server] = min(rtt_s, whole.rtts_s.get(server, rtt_s))
