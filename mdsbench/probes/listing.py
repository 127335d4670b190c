"""Finds a tree's newest shots, by listing the folders of its tree path."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

import numpy as np

from mdsbench.builtin import layout
from mdsbench.clients.probes import text_of
from mdsbench.clients.reader import value_or_error
from mdsbench.engines.base import EngineSession
from mdsbench.engines.tree_paths import terms_of
from mdsbench.model.archive import has_marks
from mdsbench.probes.reading import Ration, TimeIsUpError
from mdsbench.tdi.loops import BEGIN_LISTING, LIST_FILES, NAMES_AT_ONCE

Lister = Callable[[str, int], Iterator[str]]
"""Gives the last so many characters of each file that matches a pattern, with * and %."""

MOST_SHOTS = 60
"""Only this many of the newest are kept. Some of them may be damaged, or half written."""
_DIGIT = re.compile(r"~([a-j])")
_NAME_BYTES = len("_1234567890.tree")


class Server:
    """A server's own view of its trees, which a thin session asks for."""

    def __init__(self, session: EngineSession, is_old: bool, ration: Ration) -> None:
        self._session, self._is_old, self._ration = session, is_old, ration

    def path_of(self, tree: str) -> str:
        return self._variable_for(tree)[1]

    def newest_shots(self, tree: str) -> list[int]:
        variable, path = self._variable_for(tree)
        if has_marks(path) and not self._is_old:
            found = newest_shots(tree, path, self._list)
        else:  # Old releases can list only the folders that a variable names.
            found = _newest(_shots_in(f"{variable}:", tree, self._list))
        if found:
            return found
        # Its trees may lie on further servers, whose folders it cannot list.
        current = value_or_error(self._session, "TreeShr->TreeGetCurrentShotId($)", tree)
        current = int(current) if isinstance(current, np.integer) else 0
        return list(range(current, max(0, current - MOST_SHOTS), -1))

    def _variable_for(self, tree: str) -> tuple[str, str]:
        for name in (f"{tree}_path", "default_tree_path"):
            if path := text_of(self._session, f'getenv("{name}")'):
                return name, path
        return f"{tree}_path", ""

    def _list(self, pattern: str, width: int) -> Iterator[str]:
        self._session.read(BEGIN_LISTING)
        names = " " * width * NAMES_AT_ONCE
        while len(names) == width * NAMES_AT_ONCE:
            self._ration.spend(len(names))
            answer = value_or_error(self._session, LIST_FILES, pattern, np.int32(width))
            names = answer if isinstance(answer, str) else ""
            yield from (names[at : at + width] for at in range(0, len(names), width))


def list_here(pattern: str, width: int) -> Iterator[str]:
    folder, _, wanted = pattern.rpartition("/")
    with suppress(OSError):
        names = os.listdir(folder or "/")  # noqa: PTH208
        yield from (name[-width:] for name in names if fnmatchcase(name, wanted.replace("%", "?")))


def newest_shots(tree: str, path: str, lister: Lister) -> list[int]:
    """Folders that go by a shot's digits are visited from the highest down, and only as needed."""
    shots: set[int] = set()
    try:
        for term in terms_of(path):
            if term.server:
                continue
            folder, in_term = term.folder.replace("~t", tree).rstrip("/"), set[int]()
            # Folders that lack a shot's highest digits hold old shots beside new ones.
            reach = 10 ** max(
                (1 + ord(each) - ord("a") for each in _DIGIT.findall(folder)), default=0
            )
            for each in _folders(folder, lister):
                in_term.update(_shots_in(f"{each}/", tree, lister))
                shots |= in_term
                if len(in_term) >= MOST_SHOTS and max(in_term) < reach:
                    break
    except TimeIsUpError:  # The folders that were listed whole hold the newest so far.
        if not shots:
            raise
    return _newest(shots)


def _folders(term: str, lister: Lister) -> Iterator[str]:
    if not (mark := _DIGIT.search(term)):
        yield term
        return
    parent, slash, head = term[: mark.start()].rpartition("/")
    tail, _, below = term[mark.start() :].partition("/")
    pattern = _DIGIT.sub("%", head + tail)
    digits = re.compile(re.escape(pattern).replace("%", "[0-9]"))
    names = lister(f"{parent or '.' * (not slash)}/{pattern}", len(pattern))
    for name in sorted(filter(digits.fullmatch, names), reverse=True):
        yield from _folders(f"{parent}{slash}{name}/{below}".rstrip("/"), lister)


def _shots_in(place: str, tree: str, lister: Lister) -> Iterator[int]:
    """The tree `efit` shares its pattern with `efit_rt`, whose shots then fail to open."""
    for name in lister(f"{place}{tree}_*{layout.STRUCTURE}", _NAME_BYTES):
        if found := re.search(r"_([0-9]{3,10})\.tree$", name):
            yield int(found[1])


def _newest(shots: Iterator[int] | set[int]) -> list[int]:
    return sorted({each for each in shots if 0 < each < 2**31}, reverse=True)[:MOST_SHOTS]
