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
_ASSIGNS_BARE_TEXT = re.compile(rb"(?<![=!<>])=\s*[\"'$]")


def remove_passwords(path: Path, is_capture: bool = False) -> None:
    """Blanks, in place, each request that assigned text before such a login on its connection.

    A capture may have missed the login. So a connection that it lost is treated as if one followed,
    and one that outlasted it loses the requests that assigned nothing but text.
    """
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            if not is_capture and content.find(_USES_A_VARIABLE) < 0:
                return
        for at, stand_in in list(_blanks(EventReader(file, str(path)))):
            os.pwrite(file.fileno(), stand_in, at)


def _blanks(events: EventReader) -> Iterator[tuple[int, bytes]]:
    """Where to write, and what. A text becomes "?", which a replay cannot parse and so skips."""
    # This imports numpy, whose threads would take the signals of a program that is yet to run.
    from mdsbench.recording.messages import HEADER_BYTES, Seen

    suspects: dict[int, list[tuple[int, int, int, bool]]] = defaultdict(list)
    is_bare: dict[int, bool] = {}
    is_assigning: dict[int, bool] = {}
    is_get_many: dict[int, bool] = {}
    for event in events:
        if event.kind == Happened.CUT:
            found = suspects.pop(event.connection, [])
            yield from (_blank(*each[:3]) for each in found if each[3] or event.body)
        if event.kind != Happened.SENT or (message := Seen.of(event)).is_io:
            continue
        payload, connection = message.payload() or b"", event.connection
        if not message.position:
            is_get_many[connection] = b"getmanyexecute" in payload.lower()
        if not message.position or is_get_many.get(connection):
            is_assigning[connection] = bool(
                _ASSIGNS.search(payload) and _GIVES_TEXT.search(payload)
            )
            is_bare[connection] = bool(_ASSIGNS_BARE_TEXT.search(payload))
        if is_assigning.get(connection) and payload:
            size_bytes = 4 * (message.wire_bytes - HEADER_BYTES != message.payload_bytes)
            at = events.position + BODY_AT + HEADER_BYTES + size_bytes
            size = len(message.kept) - size_bytes
            suspects[connection].append((at, size, message.position, is_bare[connection]))
        if _USES_A_VARIABLE in payload:
            yield from (_blank(*each[:3]) for each in suspects.pop(connection, []))


def _blank(at: int, size: int, position: int) -> tuple[int, bytes]:
    return at, bytes(size) if position else b"?".ljust(size)
