"""Taking out of a finished recording a password that reached dblogin through a variable.

The library withholds the request that names dblogin, but cannot know what an earlier one was for.
"""

import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mdsbench.recording.events import BODY_AT, EventReader, Happened

_USES_A_VARIABLE = b"dblogin(_)"  # This is what withhold.c leaves of such a login.
_ASSIGNS = re.compile(rb"(?<![=!<>])=(?!=)|equals", re.IGNORECASE)
_GIVES_TEXT = re.compile(rb"[\"'$]")


def remove_passwords(path: Path) -> None:
    """Blanks, in place, each request that assigned text before such a login on its connection."""
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            if content.find(_USES_A_VARIABLE) < 0:
                return
        for at, stand_in in list(_blanks(EventReader(file, str(path)))):
            os.pwrite(file.fileno(), stand_in, at)


def _blanks(events: EventReader) -> Iterator[tuple[int, bytes]]:
    """Where to write, and what. A text becomes "?", which a replay cannot parse and so skips."""
    # This imports numpy, whose threads would take the signals of a program that is yet to run.
    from mdsbench.recording.messages import HEADER_BYTES, Seen

    suspects: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    is_assigning: dict[int, bool] = {}
    is_get_many: dict[int, bool] = {}
    for event in events:
        if event.kind != Happened.SENT or (message := Seen.of(event)).is_io:
            continue
        payload, connection = message.payload() or b"", event.connection
        if not message.position:
            is_get_many[connection] = b"getmanyexecute" in payload.lower()
        if not message.position or is_get_many.get(connection):
            is_assigning[connection] = bool(
                _ASSIGNS.search(payload) and _GIVES_TEXT.search(payload)
            )
        if is_assigning.get(connection) and payload:
            size_bytes = 4 * (message.wire_bytes - HEADER_BYTES != message.payload_bytes)
            at = events.position + BODY_AT + HEADER_BYTES + size_bytes
            suspects[connection].append((at, len(message.kept) - size_bytes, message.position))
        if _USES_A_VARIABLE in payload:
            for at, size, position in suspects.pop(connection, []):
                yield at, bytes(size) if position else b"?".ljust(size)
