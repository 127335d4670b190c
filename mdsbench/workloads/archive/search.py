"""Finds the shots in an archive, and every folder that must be read-only while they are served."""

import glob
import os
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mdsbench.builtin import layout
from mdsbench.errors import MdsbenchError, printable
from mdsbench.model.archive import FUNCTIONS_FOLDER, has_marks, root_of, why_not_a_term
from mdsbench.workloads.archive.layouts import Shelved, layouts_of

MOST_NAMES = 500_000
"""How many files and folders a search looks at. A whole site's archive has far more."""
MOST_TERMS = 100
_MOST_TREES_NAMED = 8
_GIVE_THE_LAYOUT = "Give the layout as a tree path does, as in --archive '/data/~t/~f~e/~d~c'"


@dataclass(frozen=True)
class Archive:
    tree_path: str
    """One path that leads to every tree."""
    trees: frozenset[str]
    """All that were seen, since an old server needs a variable for each subtree."""
    folders: list[Path]
    """The archive's folders, with those that its links lead to. None lies within another."""
    functions: list[Path]
    """The archive's folders of TDI functions."""
    notes: list[str]
    shots: dict[str, list[int]]
    """The shots that were found of each tree, among those that were asked for."""


def find_archive(given: str, trees: Collection[str], shots: Collection[int]) -> Archive:
    """`given` is the value of --archive. Raises unless it has one of these trees' shots."""
    search = _Search(shots)
    terms = [found for term in given.split(";") for found in search.terms_for(term)]
    if trees and not search.has_any_of(trees):
        raise MdsbenchError(_why_useless(given, trees, search))
    roots = dict.fromkeys(root_of(term) for term in given.split(";"))
    functions = [root / FUNCTIONS_FOLDER for root in roots if (root / FUNCTIONS_FOLDER).is_dir()]
    folders = _outermost({*search.links, *(each.resolve() for each in [*roots, *functions])})
    tree_path = ";".join(dict.fromkeys(terms or map(str, roots)))
    return Archive(
        tree_path, frozenset(search.trees), folders, functions, search.notes(), search.shots()
    )


def functions_of(archive: Archive | None) -> dict[str, str]:
    """The variable that offers the archive's TDI functions, after the user's own."""
    if not (archive and archive.functions):
        return {}
    folders = [os.environ.get("MDS_PATH"), *map(str, archive.functions)]
    return {"MDS_PATH": ";".join(filter(None, folders))}


class _Search:
    def __init__(self, shots: Collection[int]) -> None:
        self._shots = set(shots)
        self._digits = " ".join(f"{shot:010d}" for shot in shots)
        self._names = 0
        self._places: dict[tuple[str, int], str] = {}
        """The folder of each tree's shots, of those that will be read."""
        self._twins: list[str] = []
        self._closed: list[str] = []
        self.trees: set[str] = set()
        self.links: set[Path] = set()
        """The folders that the archive's links lead to."""

    def terms_for(self, term: str) -> list[str]:
        """The terms of a tree path that lead to the shots under one term of --archive."""
        root = root_of(term)
        if has_marks(term):
            for folder in self._folders_named_by(term):
                self.links.add(Path(folder).resolve())
                self._look_in(Path(folder), root)
            return [term]
        found = list(self._walk(root))
        wanted = layouts_of(each for each in found if self._is_wanted(each.shot))
        if len(wanted) > MOST_TERMS:
            raise MdsbenchError(
                f"the shots in {root} follow no layout, and lie in more than {MOST_TERMS} folders. "
                "Give fewer --shots, or link their files into one folder"
            )
        # A node or a function may open a model or another shot, so their folders follow.
        others = layouts_of(found)
        patterns = [p for each in (wanted, others) for p in sorted(each, key=lambda p: -each[p])]
        return [str(root / each) for each in dict.fromkeys(patterns)][:MOST_TERMS]

    def has_any_of(self, trees: Collection[str]) -> bool:
        return any(tree in trees for tree, _ in self._places)

    def shots(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for tree, shot in self._places:
            found.setdefault(tree, []).append(shot)
        return found

    def notes(self) -> list[str]:
        notes = []
        if self._names > MOST_NAMES:
            notes.append(
                f"The search of the archive stopped after {MOST_NAMES:,} names, so a shot in an "
                f"unusual folder may count as missing. {_GIVE_THE_LAYOUT}"
            )
        if self._closed:
            notes.append(
                f"You may not read {_first_of(self._closed)}, so shots there count as missing"
            )
        if self._twins:
            notes.append(
                f"The archive has some shots twice, as {_first_of(self._twins)}. "
                "The first in the tree path is read"
            )
        return list(map(printable, notes))

    def _is_wanted(self, shot: int) -> bool:
        """Shot 0 is whichever is current. A recording may also hide its shots in expressions."""
        return shot in self._shots or 0 in self._shots or not self._shots

    def _folders_named_by(self, term: str) -> list[str]:
        patterns = {layout.fill_in(glob.escape(term), "*", shot) for shot in self._shots}
        return sorted({each for pattern in patterns for each in glob.glob(f"{pattern}/")})  # noqa: PTH207

    def _walk(self, root: Path) -> Iterator[Shelved]:
        """Folders whose number is not in any wanted shot's come last, if there is time for them."""
        likely, unlikely, seen = deque([root]), deque[Path](), set[Path]()
        while likely or (unlikely and self._names <= MOST_NAMES):
            if self._names > MOST_NAMES:
                raise MdsbenchError(
                    f"{root} has over {MOST_NAMES:,} files and folders to search. "
                    f"{_GIVE_THE_LAYOUT}"
                )
            folder = likely.popleft() if likely else unlikely.popleft()
            real = folder.resolve()
            if real in seen or real in root.resolve().parents:  # A link has led round or up.
                continue
            seen.add(real)
            self.links.add(real)
            shelved, below = self._look_in(folder, root)
            yield from shelved
            for each in below:
                (unlikely if self._is_off_track(each, root) else likely).append(each)

    def _is_off_track(self, folder: Path, root: Path) -> bool:
        numbers = (name for name in folder.relative_to(root).parts if name.isdigit())
        return any(number not in self._digits for number in numbers)

    def _look_in(self, folder: Path, root: Path) -> tuple[list[Shelved], list[Path]]:
        """The folder's wanted shots with one other of each tree, and the folders in it."""
        shelved: dict[tuple[str, int | None], Shelved] = {}
        below, relative = [], str(folder.relative_to(root))
        for entry in self._entries(folder):
            if not (named := layout.shot_of_file(entry.name)):
                with suppress(OSError):
                    # Hidden folders hold snapshots and the like.
                    if entry.is_dir() and not entry.name.startswith("."):
                        below.append(Path(entry.path))
                continue
            tree, shot = named
            is_wanted = self._is_wanted(shot)
            if entry.is_symlink() and (is_wanted or tree not in self.trees):
                self.links.add(Path(os.path.realpath(entry.path)).parent)
            if entry.name.endswith(layout.STRUCTURE):
                self.trees.add(tree)
                shelved[tree, shot if is_wanted else None] = Shelved(tree, shot, relative)
                if is_wanted:
                    self._note_place(tree, shot, str(folder))
        return list(shelved.values()), sorted(below)

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            entries = list(os.scandir(folder))
        except OSError:
            self._closed += [] if folder.name == "lost+found" else [str(folder)]
            return []
        self._names += len(entries)
        return entries

    def _note_place(self, tree: str, shot: int, folder: str) -> None:
        if reason := why_not_a_term(folder, may_have_marks=False):
            raise MdsbenchError(f"{reason}. Rename it, or link to it under another name")
        if (first := self._places.setdefault((tree, shot), folder)) != folder:
            self._twins.append(f"{tree} {shot} in {first} and {folder}")


def _first_of(some: list[str]) -> str:
    return some[0] if len(some) == 1 else f"{some[0]} (and {len(some) - 1:,} more)"


def _why_useless(given: str, trees: Collection[str], search: _Search) -> str:
    names = ", ".join(sorted(trees)[:_MOST_TREES_NAMED])
    if search.trees & set(trees):
        cause = f"has none of these shots of {names}. Check the shots"
    elif search.trees:
        others = ", ".join(sorted(search.trees)[:_MOST_TREES_NAMED])
        cause = f"has no tree {names}. It has {others}"
    else:
        cause = f"has no file such as {min(trees)}_SHOT.tree. Check the folder and the shots"
    return ". ".join([f"--archive {given} {cause}", *search.notes()])


def _outermost(folders: set[Path]) -> list[Path]:
    return sorted(each for each in folders if each.is_dir() and folders.isdisjoint(each.parents))
