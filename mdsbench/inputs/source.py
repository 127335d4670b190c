"""Where a list came from, so that faults and notes can point into it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mdsbench.errors import MdsbenchError, shortened
from mdsbench.files import read_text
from mdsbench.inputs.formats import START_BYTES, refuse_other_formats

MOST_NOTES = 20
# What word processors, web pages and `cat` of two files leave in text.
_PASTED = {"\ufeff": "", "\u200b": "", "\x1a": "", "\xa0": " ", "\u202f": " "}
_PASTED |= {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_YAML_KEY = re.compile(r"""^(?:["']?[\w.+-]+["']?:(?:\s|$)|---\s*$|\{\s*["\w]+:)""", re.M)
_YAML_BODY = re.compile(r"""\b(?:trees|shot_numbers|node)["']?:(?:\s|$)""")


class FaultError(MdsbenchError):
    """What is wrong with one line of a list."""

    line = 0
    cause = ""


@dataclass
class _Notes:
    kept: list[str] = field(default_factory=list)
    urgent: int = 0
    count: int = 0


class Source:
    """A file, or a list typed after `option`. Line 0 stands for the whole of it."""

    def __init__(self, text: str, option: str, limit: int, *, is_file: bool) -> None:
        self.is_file = is_file
        self.name = text if is_file else option
        self.text = _read(text, option, limit) if is_file else text
        for pasted, plain in _PASTED.items():
            self.text = self.text.replace(pasted, plain)
        self.text = _COLOUR.sub("", self.text)
        self._option, self._limit = option, limit
        self._notes = _Notes()

    @property
    def path(self) -> Path:
        return _path(self.name)

    def included(self, path: Path) -> "Source":
        """A file that this one includes. Its notes are listed with this one's."""
        other = Source(str(path), self._option, self._limit, is_file=True)
        other._notes = self._notes
        return other

    @property
    def is_yaml(self) -> bool:
        if not self.is_file or self.name.lower().endswith((".csv", ".tsv")):
            return False
        if self.name.lower().endswith((".yaml", ".yml", ".json")):
            return True
        start = self.text[:100_000]
        return bool(_YAML_KEY.search(start) and _YAML_BODY.search(start))

    def fault(self, line: int, message: str) -> FaultError:
        error = FaultError(self._at(line, message))
        error.line, error.cause = line, message
        return error

    @contextmanager
    def leaving_out(self, entry: str) -> Iterator[None]:
        """Turns a fault into a note, for a file that another program owns and reads as it is."""
        try:
            yield
        except FaultError as fault:
            self.note(fault.line, f"left out {shown(entry)}: {fault.cause}", urgent=True)

    def note(self, line: int, message: str, *, urgent: bool = False) -> None:
        """Urgent notes go first, so that a flood of repeats cannot hide them."""
        notes = self._notes
        notes.count += 1
        place = notes.urgent if urgent else len(notes.kept)
        if place < MOST_NOTES:
            notes.kept.insert(place, self._at(line, message))
            if urgent:
                notes.urgent += 1
            del notes.kept[MOST_NOTES:]

    def notes(self) -> list[str]:
        more = self._notes.count - len(self._notes.kept)
        return self._notes.kept + ([f"{self.name}: and {more} more notes"] if more else [])

    def _at(self, line: int, message: str) -> str:
        where = f"{self.name}, line {line}" if line and self.is_file else self.name
        return f"{where}: {message}"


def names_a_file(text: str) -> bool:
    """Whether the text is the path of a file or a pipe, such as `<(command)` gives."""
    try:
        return _path(text).exists() and not _path(text).is_dir()
    except (OSError, ValueError):
        return False


def shown(text: str) -> str:
    """Quotes a user's text, short and safe for a terminal. A tag's backslash stays single."""
    short = shortened(text, 60)
    return "'" + "".join(c if c.isprintable() else repr(c)[1:-1] for c in short) + "'"


def _read(name: str, option: str, limit: int) -> str:
    path = _path(name)
    with suppress(OSError, ValueError):  # `read_text` explains these.
        if path.is_file():  # A pipe can be read only once, so only its text is looked at.
            with path.open("rb") as file:
                refuse_other_formats(name, file.read(START_BYTES), option)
    text = read_text(path, limit)
    refuse_other_formats(name, text[:START_BYTES].encode(), option)
    return text


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path's raises for an unknown user
