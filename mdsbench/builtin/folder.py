"""The only way the server opens a file, and so the whole of its confinement."""

import os
from collections.abc import Iterator
from pathlib import Path

from . import layout
from .files import LocalFiles, open_regular


class Folder(LocalFiles):
    """Opens tree files that lie directly in one directory, and nothing else.

    A client's path is only compared with the folder's. It never reaches the file system.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(str(path.resolve()))
        self._spellings = {Path(self.directory), path.absolute(), path}

    def is_named(self, directory: str) -> bool:
        return Path(directory) in self._spellings

    def open(self, path: str) -> int | None:
        directory, name = os.path.split(path)
        if not self.is_named(directory) or not layout.shot_of_file(name):
            return None
        return open_regular(f"{self.directory}/{name}", os.O_NOFOLLOW)

    def names(self) -> Iterator[str]:
        return filter(layout.shot_of_file, os.listdir(self.directory))  # noqa: PTH208


class Folders(LocalFiles):
    """Opens the tree files that a tree path leads to, through any links, and nothing else."""

    def __init__(self, tree_path: str) -> None:
        super().__init__("")
        self._terms = tree_path.split(";")

    def directory_of(self, name: str, shot: int) -> str:
        places, file = self._places(name, shot), layout.stem(name, shot) + layout.STRUCTURE
        return next((each for each in places if os.access(f"{each}/{file}", os.R_OK)), places[0])

    def open(self, path: str) -> int | None:
        directory, name = os.path.split(path)
        named = layout.shot_of_file(name)
        return open_regular(path) if named and directory in self._places(*named) else None

    def _places(self, name: str, shot: int) -> list[str]:
        return [layout.fill_in(term, name, shot) for term in self._terms]
