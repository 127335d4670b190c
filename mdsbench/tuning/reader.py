"""Reading a profile's file: sysctl.conf, a tuned profile with its includes, or pasted text."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mdsbench.errors import MdsbenchError
from mdsbench.files import read_text
from mdsbench.tuning.lines import assignments, tidy, value_of
from mdsbench.tuning.sysctl import KEYS

TUNED_FILE = "tuned.conf"
_TUNED_FOLDERS = ("/etc/tuned/profiles", "/etc/tuned", "/usr/lib/tuned/profiles", "/usr/lib/tuned")
_RAISE_ONLY = "# mdsbench: raise-only"
_SECTION = re.compile(r"\[ *([\w.-]+) *\] *([#;].*)?")
_MOST_FILES = 50


@dataclass(frozen=True)
class Setting:
    value: str
    raise_only: bool
    place: str


@dataclass(frozen=True)
class _Line:
    place: str
    section: str
    text: str

    @property
    def option(self) -> tuple[str, str]:
        name, _, value = self.text.partition("=")
        return name.strip(), re.split(r"\s#", value)[0].strip().strip("\"'")


class Reader:
    """Gathers a file's settings, after those of the files that it includes."""

    def __init__(self) -> None:
        self.settings: dict[str, Setting] = {}
        self.ignored: list[str] = []
        self.missing_includes: list[str] = []
        self.summary = ""
        self._variables: dict[str, str] = {}
        self._seen: set[Path] = set()

    def read(self, path: Path, including: tuple[Path, ...] = ()) -> None:
        texts = [tidy(line) for line in read_text(path).split("\n")]
        self._seen.add(path.resolve())
        lines = list(_lines(path, texts))
        for line in lines:
            if line.section == "main" and line.option[0] == "include":
                self._include(line, (*including, path.resolve()))
        self._variables |= dict(line.option for line in lines if line.section == "variables")
        self.summary = texts[0].lstrip("#; ")[:200] if texts[0].startswith(("#", ";")) else ""

        options = {(line.section, *line.option) for line in lines}
        sysctl_sections = {"", "sysctl"} | {s for s, *rest in options if rest == ["type", "sysctl"]}
        is_tuned = any(line.section in ("main", "sysctl") for line in lines)
        if options & {("sysctl", "replace", word) for word in ("1", "true", "True")}:
            self.settings.clear()
        for line in lines:
            name, value = line.option
            if (line.section, name) == ("main", "summary"):
                self.summary = value
            elif (line.section, name) in (("main", "include"), ("sysctl", "replace")):
                continue
            elif is_tuned and line.section not in sysctl_sections:
                self._ignore(line.place, name, f"in [{line.section}], not [sysctl]")
            else:
                try:
                    self._assign(line, _RAISE_ONLY in texts)
                except MdsbenchError as error:
                    raise MdsbenchError(f"{line.place}: {error}") from None

    def _assign(self, line: _Line, limits_only_rise: bool) -> None:
        pairs = assignments(line.text)
        if not pairs:
            self._ignore(line.place, line.text, "not a setting")
        for key, written in pairs:
            if key not in KEYS:
                # Without its value: `sysctl -a` prints secrets, and results are passed around.
                self._ignore(line.place, key, "not on the allow-list")
                continue
            written = re.sub(r"\$\{(\w+)\}", lambda m: self._variables.get(m[1], m[0]), written)
            written, marked = re.subn(r"""^(["']?) *>=?""", r"\1", written)
            if marked and not KEYS[key].numbers:
                raise MdsbenchError(f"{key} is a name, so it cannot be raise-only. Drop the '>'")
            raise_only = bool(marked or (limits_only_rise and KEYS[key].unit))
            setting = Setting(value_of(key, written), raise_only, line.place)
            if (earlier := self.settings.get(key)) and earlier.value != setting.value:
                self._ignore(earlier.place, key, f"set again at {line.place}")
            self.settings[key] = setting

    def _include(self, line: _Line, including: tuple[Path, ...]) -> None:
        for written in filter(None, (part.strip() for part in re.split("[,;]", line.option[1]))):
            name = written.removeprefix("-")
            paths = _candidates(name, including[-1].parent)
            # A profile in /etc may include the stock one of the same name.
            path = next((each for each in paths if each not in including), None)
            if path is None and paths:
                raise MdsbenchError(f"{line.place}: {name} includes itself. Remove this include")
            if len(self._seen) > _MOST_FILES:
                raise MdsbenchError(f"{line.place}: over {_MOST_FILES} includes. Merge some")
            if path is None:
                self._ignore(line.place, f"include={name}", "not found")
                if name == written:  # a leading dash makes it optional
                    self.missing_includes.append(name)
            elif path not in self._seen:
                self.read(path, including)

    def _ignore(self, place: str, text: str, reason: str) -> None:
        self.ignored.append(f"{place}: {text[:100]} ({reason})")


def _lines(path: Path, texts: list[str]) -> Iterator[_Line]:
    """Without comments, blanks and section headers, and with continued lines joined."""
    section, first = "", 0
    parts: list[str] = []
    for number, text in enumerate([*texts, ""], start=1):
        if not parts:
            first = number
            if not text or text.startswith(("#", ";")):
                continue
        parts.append(text.removesuffix("\\").strip())
        if text.endswith(" \\"):
            continue
        whole, parts = " ".join(parts).strip(), []
        if header := _SECTION.fullmatch(whole):
            section = header[1].lower()
        else:
            yield _Line(f"{path}:{first}", section, whole)


def _candidates(name: str, folder: Path) -> list[Path]:
    profiles = [folder.parent, folder, *map(Path, _TUNED_FOLDERS)]
    paths = [*(each / name / TUNED_FILE for each in profiles), folder / name]
    paths += [folder / f"{name}.conf"]
    return [path.resolve() for path in paths if os.path.isfile(path)]  # noqa: PTH113
