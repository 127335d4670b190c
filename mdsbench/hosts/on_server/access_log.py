"""mdsip's log `access`, which is the only place that names its users."""

import glob
import importlib
import os
import re
import time
from contextlib import closing
from functools import lru_cache
from typing import IO, Any, Dict, Iterator, List, NamedTuple, Tuple

from mdsbench.hosts.on_server.sock_diag import plain

# A client's own output may stand before the date. GSI leaves the descriptor out.
_LINE = re.compile(
    rb"([A-Z]\w\w [ \d]\d \d\d:\d\d):(\d\d) (\d{4}) (?:\((-?\d+)\) )?\(pid (\d{1,9})\) "
    rb"Connection (r|d)\w+ from ([^\r\n]*)"
)
_WHO = re.compile(r"(.*)@(\S*)(?: \[(\S*)\])?\s*")
UNKNOWN = "?"
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_MONTHS = b"JanFebMarAprMayJunJulAugSepOctNovDec"
_CHUNK_BYTES, _LONGEST_LINE, _LONGEST_NAME = 1 << 16, 4096, 100
_FARTHEST_BACK_BYTES = 1 << 28
_SPANS, _MOST_IN_A_SPAN = 120, 20_000


class Line(NamedTuple):
    at: float
    pid: int
    descriptor: bytes
    is_login: bool
    user: str
    host: str
    address: str


@lru_cache(4096)
def _who(text: bytes) -> Tuple[str, str, str]:
    """The user, host and address. Where DNS has no name, 6.1 gives the address alone.

    If its listener takes IPv6 too, mdsip logs every client as 0.0.0.0.
    """
    found = _WHO.fullmatch(text.decode(errors="replace"))
    user, host, address = found.groups("") if found else (text.decode(errors="replace"), "", "")
    address = plain(address or host)
    host = address if host in ("", "(null)") else plain(host)
    if address == "0.0.0.0":
        host, address = UNKNOWN, ""
    return user[:_LONGEST_NAME], host[:_LONGEST_NAME], address


def _minute(text: bytes, year: bytes) -> float:
    return _hour(text[:9], year) + 60 * int(text[10:])


@lru_cache(64)
def _hour(text: bytes, year: bytes) -> float:
    """mdsip writes the server's local time, in English."""
    month, day, hour = _MONTHS.find(text[:3]) // 3 + 1, int(text[4:6]), int(text[7:])
    return time.mktime((max(int(year), 1971), month, day, hour, 0, 0, 0, 0, -1))


def _lines(text: bytes) -> List[Line]:
    return [
        Line(_minute(minute, year) + int(second), int(pid), descriptor, verb == b"r", *_who(who))
        for minute, second, year, descriptor, pid, verb, who in _LINE.findall(text)
    ]


class Log:
    """One file, followed from where it ended when it was opened."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self._start = self._file.seek(0, os.SEEK_END)
        self._unfinished = b""

    def close(self) -> None:
        self._file.close()

    @property
    def is_deleted(self) -> bool:
        return not os.fstat(self._file.fileno()).st_nlink

    def earlier_lines(self, since: float) -> Iterator[Line]:
        """Yields the lines that it already held, from the last back to about that time."""
        end, rest = self._start, b""
        while end and self._start - end < _FARTHEST_BACK_BYTES:
            start = max(0, end - _CHUNK_BYTES)
            text = os.pread(self._file.fileno(), end - start, start) + rest[:_LONGEST_LINE]
            rest, _, whole = text.partition(b"\n") if start else (b"", b"", text)
            lines = _lines(whole)
            yield from reversed(lines)
            if lines and lines[0].at < since:
                return
            end = start

    def new_lines(self) -> Iterator[Line]:
        if os.fstat(self._file.fileno()).st_size < self._file.tell():  # logrotate has emptied it.
            self._file.seek(0)
        for chunk in iter(lambda: self._file.read(_CHUNK_BYTES), b""):
            whole, _, rest = (self._unfinished + chunk).rpartition(b"\n")
            self._unfinished = rest[-_LONGEST_LINE:]
            yield from _lines(whole)


def past_looks(patterns: List[str]) -> Iterator[Dict[str, Any]]:
    """Yields what the logs tell, as `watching.looks` would, in a bounded number of looks."""
    # A shell at a desk cannot expand a pattern for the server.
    patterns = [os.path.join(each, "access*") if os.path.isdir(each) else each for each in patterns]
    paths = [path for each in patterns for path in sorted(glob.glob(each)) or [each]]
    path = ""
    try:
        by_opening: Dict[Line, str] = {}
        for path in filter(os.path.isfile, paths):  # A pipe can be read only once.
            first = next((line for chunk in _chunks(path) for line in _lines(chunk)), None)
            if first in by_opening:
                yield {"error": f"{by_opening[first]} and {path} are the same log. Give it once"}
                return
            by_opening.update({first: path} if first else {})
        others = [each for each in paths if not os.path.isfile(each)]
        path = ", ".join(paths)
        if by_opening or others:
            yield from _in_spans([by_opening[each] for each in sorted(by_opening)] + others)
    except Exception as error:  # Each library of compression has errors of its own.
        cause = getattr(error, "strerror", None) or error
        yield {
            "error": f"cannot read {path}: {cause}. Give mdsip's log, or a host as --server-host"
        }


def _opened(path: str) -> IO[bytes]:
    library = importlib.import_module(_COMPRESSIONS.get(os.path.splitext(path)[1], "io"))
    file: IO[bytes] = library.open(path, "rb")
    return file


def _chunks(path: str) -> Iterator[bytes]:
    with _opened(path) as file:
        yield from iter(lambda: file.read(_CHUNK_BYTES) + file.readline(_LONGEST_LINE), b"")


def _last_time(path: str) -> float:
    if path.endswith(tuple(_COMPRESSIONS)) or not os.path.isfile(path):
        return 0
    with closing(Log(path)) as log:
        return next((line.at for line in log.earlier_lines(0)), 0)


def _in_spans(paths: List[str]) -> Iterator[Dict[str, Any]]:
    first = start = minute = last = 0.0
    known_end, minute_text = _last_time(paths[-1]), b""
    span: Dict[bytes, List[int]] = {}
    this_minute: Dict[bytes, int] = {}
    for found in (_LINE.findall(chunk) for path in paths for chunk in _chunks(path)):
        if found and not first:
            first = start = _minute(found[0][0], found[0][2]) + int(found[0][1])
        for text, _, year, _, _, verb, who in found:
            if text != minute_text:
                at = _minute(text, year)
                if at - start >= max(1, (max(at, known_end) - first) / _SPANS):
                    yield _look(start, max(minute + 60, start), span)
                    start, span = at, {}
                minute, minute_text, this_minute = at, text, {}
            row = span.get(who) or span.setdefault(who, [0, 0, 0, 0])
            if verb == b"r":
                row[0] += 1
                count = this_minute[who] = this_minute.get(who, 0) + 1
                if count > row[2]:
                    row[2:] = count, int(minute)
            else:
                row[1] += 1
        if found:
            last = max(last, minute + int(found[-1][1]) + 1)
        if len(span) > _MOST_IN_A_SPAN:
            yield _look(start, max(minute, start), span)
            start, span, this_minute = max(minute, start), {}, {}
    if first:
        yield _look(start, max(last, start + 1), span)


def _look(start: float, end: float, span: Dict[bytes, List[int]]) -> Dict[str, Any]:
    keys = ("user", "host", "logins", "disconnects", "busiest_minute", "busiest_at")
    clients = [dict(zip(keys, (*_who(who)[:2], *counts))) for who, counts in span.items()]
    zone_s = time.localtime(start).tm_gmtoff
    return {"at": start, "zone_s": zone_s, "seconds": end - start, "clients": clients}
