"""The only way the server opens a file, and so the whole of its confinement."""

import os
import re
from pathlib import Path

from . import layout
from .files import LocalFiles, open_regular

_TREE_FILE = re.compile(
    rf"{layout.NAME.pattern}_(model|[0-9]{{3,10}})({'|'.join(map(re.escape, layout.SUFFIXES))})"
)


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
        if not self.is_named(directory) or not _TREE_FILE.fullmatch(name):
            return None
        return open_regular(f"{self.directory}/{name}", os.O_NOFOLLOW)
