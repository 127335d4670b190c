"""A recording's file: its heading, and then the events that the preloaded library appends.

Three lines come first:

1. `mdsbench recording 1`, whose number is the format.
2. Eight dots. The first becomes `!` if a write failed, the second if a connection could not be
   followed, and the third if a worker with another clock was left out.
3. The `Heading`, as a JSON object.

Events follow, little-endian, with fields of these sizes in bytes:

    4, 4        The mark 0xE7B5D49E, and the size of the body
    4, 4, 4, 4  The kind (see `Happened`), the process, the thread and the socket's inode
    8, 8, 8     Start and end in nanoseconds on the clock of `clock_ns`; an answer's fingerprint
    any, 4      The body, and its size again. A reader skips to the next mark if the sizes differ
"""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from mdsbench.errors import MdsbenchError
from mdsbench.files import RECORDING_SIGNATURE, refuse_a_capture
from mdsbench.recording import limits

FORMAT = 1
_MARK = struct.pack("<I", 0xE7B5D49E)
_HEAD = struct.Struct("<4sIIIIIqqQ")  # The mark and the body's size, then an Event's fields.
_SIZE_BYTES = 4
_SEARCH_BYTES = 4096
_TAIL_BYTES = 2**22
_LEAP_NS = 3600 * 10**9
THREAD_AT, BODY_AT = 16, _HEAD.size

# The library overwrites a dot of the second line with "!" to own up to one of these.
_GAPS = (
    "Some requests are missing: the disk was full, or the recording reached `ulimit -f` or 8 GB",
    "A connection was not followed to its end: its bytes stopped making sense as mdsip",
)
_TORN = "Part of the recording is damaged or cut short, and was skipped"
_LEAPS = "Its times leap by over an hour. If a worker ran on another host, they are wrong"


class Happened(IntEnum):
    PROCESS = 1
    """A process loaded the library. The body is its name."""
    CONNECTED = 2
    """A login began. The body has the handshake's microseconds and the port, in 4 bytes each, and
    the address, host name and program in 48, 256 and 32. In a capture, `name@address` follows."""
    UNREACHED = 3
    """A connect failed. The body is like that of CONNECTED."""
    SENT = 4
    """The body is a message's 48-byte header, and what is kept of its payload. A compressed one
    that named `dblogin` is kept inflated, after its first 4 bytes."""
    RECEIVED = 5
    """The body is like that of SENT."""
    CLOSED = 6
    ENDED = 7
    """The program ended. The body is its exit status, in 4 bytes. The command writes this one."""
    LOST = 8
    """A call on a connection met the end of its stream, or an error that ends it. The body is
    errno in 4 bytes, or 0 for the end. Messages that could not be sent are still SENT."""
    SHUT = 9
    """The program shut a connection down, so a LOST that follows is its own doing."""
    UNSENT = 10
    """MDSplus's client failed a request by itself, since it had lost the connection."""
    SIGN = 11
    """Its body is a Sign's byte and a name, and its fingerprint the nanoseconds that it lasted."""
    LISTENING = 12
    """The body is like that of CONNECTED, with a Unix socket's path as its host name."""
    WAITED = 13
    """A service other than mdsip took this fingerprint's nanoseconds to answer. The body is like
    that of LISTENING."""
    CUT = 14
    """A capture shows no more of a connection. Its body is "!" if that is for a loss."""
    GAP = 15
    """A sentence on what a capture lacks."""
    SIGNALS = 20
    """What the server said of some signals afterwards, in JSON. The command writes this too."""


class Sign(IntEnum):
    """Of work that was not recorded. The library writes the first two, and the command the rest."""

    LOCAL_TREE = 1
    TRANSPORT = 2
    CLEARED = 3
    UNLOADED = 4
    OUTLIVED = 5


class Event(NamedTuple):
    kind: int
    process: int
    thread: int
    connection: int
    """The number of the socket's inode, which a forked child shares."""
    started: float
    ended: float
    fingerprint: int
    body: bytes


@dataclass
class Heading:
    command: list[str]
    started: str
    host: str
    mdsbench: str
    clock_ns: int
    """The monotonic clock when the program started."""
    capture: str = ""
    """The name of the capture that it was made from, if any."""


def is_recording(path: str | os.PathLike[str]) -> bool:
    """Only a regular file is tried, since a look at a pipe would use up its start."""
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            return file.read(len(RECORDING_SIGNATURE)) == RECORDING_SIGNATURE
    except (OSError, ValueError):
        return False


def pack_heading(heading: Heading) -> bytes:
    return b"%s%d\n........\n%s\n" % (RECORDING_SIGNATURE, FORMAT, msgspec.json.encode(heading))


def pack_event(
    kind: Happened,
    clock_ns: int,
    body: bytes,
    connection: int = 0,
    fingerprint: int = 0,
    since_ns: int | None = None,
) -> bytes:
    started = clock_ns if since_ns is None else since_ns
    head = _HEAD.pack(_MARK, len(body), kind, 0, 0, connection, started, clock_ns, fingerprint)
    return head + body + len(body).to_bytes(_SIZE_BYTES, "little")


class EventReader:
    """Reads the heading at once, and the events as they are asked for."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file = file
        signature, flags = file.readline(40), file.readline(40)
        refuse_a_capture(signature + flags, name)
        first = re.fullmatch(RECORDING_SIGNATURE + rb"([1-9][0-9]*)\n", signature)
        if first and int(first[1]) > FORMAT:
            raise MdsbenchError(
                f"{name} is a recording in format {int(first[1])}; this mdsbench reads up to "
                f"format {FORMAT}. Upgrade mdsbench"
            )
        self.gaps = [gap for gap, flag in zip(_GAPS, flags, strict=False) if flag == ord("!")]
        self.has_other_clock = flags[len(_GAPS) :].startswith(b"!")
        """Whether a worker was left out for its clock. It is final once the events are read."""
        self.position = 0
        """Where in the file the last event began."""
        try:
            self.heading = msgspec.json.decode(file.readline(limits.HEADING_BYTES), type=Heading)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            first = None
        if not first or not 0 <= self.heading.clock_ns < 2**63:
            raise MdsbenchError(
                f"{name} is not a recording, or its start is damaged. "
                "Give the file that `mdsbench record` saved, or copy it again"
            )

    def __iter__(self) -> Iterator[Event]:
        read, origin, at = self._file.read, self.heading.clock_ns, self._file.tell()
        end = self._file.seek(0, os.SEEK_END)  # A program that still runs may go on appending.
        last_at, last_ns = self._ending(at, end)
        latest_ns = origin
        self._file.seek(at)
        while at < end:
            head = read(_HEAD.size).ljust(_HEAD.size, b"\xff")
            mark, size, kind, pid, thread, socket, started, ended, fingerprint = _HEAD.unpack(head)
            after = at + _HEAD.size + size + _SIZE_BYTES
            fits = mark == _MARK and size <= limits.EVENT_BYTES and after <= end
            # The end of a large event is checked first, so that false marks cost little.
            if fits and (size < _SEARCH_BYTES or self._ends_with(head[4:8], after, at)):
                body = read(size)
                # Earlier releases let a worker on another host append, by its own clock.
                is_untimely = ended < origin or (after <= last_at and ended > last_ns + 10**9)
                is_torn = is_untimely and _MARK in head[4:] + body[:4]
                if read(_SIZE_BYTES) == head[4:8] and not is_torn:
                    self.position, at = at, after
                    if is_untimely:
                        self.has_other_clock = True
                        continue
                    is_new = kind == Happened.PROCESS and at > last_at
                    if is_new and ended > latest_ns + _LEAP_NS and _LEAPS not in self.gaps:
                        self.gaps.append(_LEAPS)
                    latest_ns = ended
                    start = max(started - origin, 0) / 1e9
                    stop = max((ended - origin) / 1e9, start)
                    yield Event(kind, pid, thread, socket, start, stop, fingerprint, body)
                    continue
            at = self._skip_to_mark(at + 1)

    def _ending(self, start: int, end: int) -> tuple[int, int]:
        """The place and time of the program's end, or zeros if it is not near the file's."""
        tail_at = self._file.seek(max(start, end - _TAIL_BYTES))
        tail = self._file.read(end - tail_at)
        found = tail.rfind(_MARK + struct.pack("<II", 4, Happened.ENDED))
        if found < 0 or not tail.startswith(struct.pack("<I", 4), found + _HEAD.size + 4):
            return 0, 0
        return tail_at + found, _HEAD.unpack_from(tail, found)[-2]

    def _ends_with(self, size: bytes, after: int, at: int) -> bool:
        self._file.seek(after - _SIZE_BYTES)
        found = self._file.read(_SIZE_BYTES)
        self._file.seek(at + _HEAD.size)
        return found == size

    def _skip_to_mark(self, at: int) -> int:
        """A process that is killed within a write leaves part of an event, and others go on."""
        if _TORN not in self.gaps:
            self.gaps.append(_TORN)
        while True:
            self._file.seek(at)
            chunk = self._file.read(_SEARCH_BYTES)
            if (found := chunk.find(_MARK)) >= 0:
                return self._file.seek(at + found)
            if len(chunk) < _SEARCH_BYTES:
                return self._file.seek(0, os.SEEK_END)
            at += len(chunk) - len(_MARK) + 1
