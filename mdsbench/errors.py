"""The errors that users see. Each message names a cause and a remedy."""

import difflib
import os
import re
import resource
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_WORD_BOUNDARY = re.compile(r"\b(?<!\d[.,])(?![.,]\d)")
"""The point in a number is no boundary."""
_MOST_LISTED = 12


class MdsbenchError(Exception):
    """Bad input, or something that this machine lacks."""


class LostError(MdsbenchError):
    """A process of ours died or stopped answering."""


class NoFixturesError(MdsbenchError):
    """A server answers, but has no tree of ours. Most sites never install it."""


class LibraryError(MdsbenchError):
    """MDSplus is installed, but a part that a run needs is absent or does not load."""


class ProcessLimitError(MdsbenchError, OSError):
    """The host would start no more processes or threads for this user."""


@contextmanager
def explaining_process_limit() -> Iterator[None]:
    """Goes round the start of a process or a thread, since Python names no cause if that fails."""
    try:
        yield
    except (BlockingIOError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "can't start new thread" not in str(error):
            raise
        limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
        allowed = "unlimited" if limit == resource.RLIM_INFINITY else limit
        raise ProcessLimitError(
            f"{os.uname().nodename} allows this user no more processes or threads (`ulimit -u` is "
            f"{allowed}). Raise that limit or the control group's pids.max, or use fewer --clients"
        ) from None


def printable(text: str) -> str:
    """The text with a space for each character that could act on a terminal or a page."""
    return "".join(each if each.isprintable() else " " for each in text)


def innermost(error: BaseException) -> BaseException:
    """The first of a chain of exceptions. MDSplus hides it behind those of its second tries."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error


def shortened(text: str, most: int) -> str:
    """A long text loses whole words from its middle, since names that are alike differ at the ends.

    A single word is never cut, so the result may still be longer than `most`.
    """
    if len(text) <= most:
        return text
    gaps = [
        found.start() for found in _WORD_BOUNDARY.finditer(text) if 0 < found.start() < len(text)
    ]
    head = max((gap for gap in gaps if gap <= most // 2), default=0)
    tail = min((gap for gap in gaps if head + 3 + len(text) - gap <= most), default=len(text))
    if head == 0 and tail == len(text):
        return text if len(text) <= 2 * most else "…"
    return f"{text[:head].rstrip()} … {text[tail:].lstrip()}".strip()


def unknown(kind: str, name: str, choices: Iterable[str]) -> MdsbenchError:
    """The error for a name that is not among the choices. It suggests the nearest one."""
    known = list(choices)
    nearest = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = "" if hint and len(known) > _MOST_LISTED else f" Choose from: {', '.join(known)}"
    return MdsbenchError(f"unknown {kind} {name!r}.{hint}{listed}")
