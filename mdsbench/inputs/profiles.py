"""Finding and reading a profile: sysctl.conf, a tuned profile with includes, or pasted text."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from mdsbench.errors import MdsbenchError, shortened, unknown
from mdsbench.files import read_text, shipped
from mdsbench.inputs.profile_lines import assignments, tidy, value_of
from mdsbench.inputs.tuned import Line, Unit, expanded, identity, refuse_unexpanded
from mdsbench.model.profile import Profile, Setting, choose_settings
from mdsbench.model.sysctls import KEYS

_TUNED_FILE = "tuned.conf"
_TUNED_FOLDERS = ("/etc/tuned/profiles", "/etc/tuned", "/usr/lib/tuned/profiles", "/usr/lib/tuned")
_RAISE_ONLY = "# mdsbench: raise-only"
_SECTION = re.compile(r"\[ *([\w.-]+) *\] *([#;].*)?")
_MOST_FILES = 50
_LONGEST_VALUE = 10_000
"""Variables that each repeat the one before would otherwise fill the memory."""


def shipped_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("tuning").glob("*.conf"))}


def load_profile(name: str) -> Profile:
    """A shipped profile, a user's file, or the folder of a tuned profile."""
    reader = _ProfileReader()
    settings = reader.settings_of(_locate(name))
    profile, passed_over = choose_settings(Profile(name), settings, identity())
    return replace(
        profile,
        ignored=reader.ignored + passed_over,
        summary=reader.summary,
        missing_includes=reader.missing_includes,
        candidates=settings if any(each.conditions for each in settings) else [],
    )


def _locate(name: str) -> Path:
    paths = shipped_profiles()
    if name in paths:
        return paths[name]
    if not name or "\0" in name:
        raise unknown("profile", name, paths)
    # Unlike pathlib, os.path never raises on an unknown user or an overlong name.
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        if not (path / _TUNED_FILE).exists():
            raise MdsbenchError(f"{name} is a folder with no {_TUNED_FILE}. Name a file in it")
        return path / _TUNED_FILE
    if "/" in name or path.suffix or os.path.lexists(path):
        return path
    raise MdsbenchError(f"{unknown('profile', name, paths)}, or give a file's path")


class _ProfileReader:
    """Gathers a file's settings, after those of the files that it includes."""

    def __init__(self) -> None:
        self.ignored: list[str] = []
        self.missing_includes: list[str] = []
        self.summary = ""
        self._units: dict[str, Unit] = {}
        self._raise_only: set[Line] = set()
        self._seen: set[Path] = set()

    def settings_of(self, path: Path) -> list[Setting]:
        """Every setting, in the order in which they apply. A key may come more than once."""
        self._read(path)
        variables = self._variables()
        units = []
        for unit in self._units.values():
            if unit.type == "sysctl" and unit.is_enabled:
                units.append(unit)
            elif unit.type != "variables":
                reason = "which is not enabled" if unit.type == "sysctl" else "not [sysctl]"
                for line in unit.lines:
                    self._ignore(line.place, line.name, f"in [{unit.name}], {reason}")
        settings: list[Setting] = []
        for unit in sorted(units, key=lambda unit: unit.priority):
            conditions = unit.conditions(variables)
            for line in unit.lines:
                try:
                    settings += self._settings_on(line, variables, conditions)
                except MdsbenchError as error:
                    raise MdsbenchError(f"{line.place}: {error}") from None
        return settings

    def _read(self, path: Path, including: tuple[Path, ...] = ()) -> None:
        texts = _texts(path)
        self._seen.add(path.resolve())
        lines = list(_lines(path, texts))
        for line in lines:
            if (line.section, line.name) == ("main", "include"):
                self._include(line, (*including, path.resolve()))
        self.summary = texts[0].lstrip("#; ")[:200] if texts[0].startswith(("#", ";")) else ""
        if _RAISE_ONLY in texts:
            self._raise_only.update(lines)

        if not any(map(_marks_tuned, lines)):
            self._unit("sysctl").lines += lines
            return
        sections: dict[str, list[Line]] = {}
        for line in lines:
            if (line.section, line.name) == ("main", "summary"):
                self.summary = line.value
            elif (line.section, line.name) != ("main", "include"):
                sections.setdefault(line.section or "sysctl", []).append(line)
        for name, section in sections.items():
            self._unit(name).merge(section)

    def _unit(self, name: str) -> Unit:
        return self._units.setdefault(name, Unit(name))

    def _variables(self) -> dict[str, str]:
        """As in tuned, a profile's variables also hold in the profiles that it includes."""
        units = [unit for unit in self._units.values() if unit.type == "variables"]
        variables: dict[str, str] = {}
        for line in {line.name: line for unit in units for line in unit.lines}.values():
            for each in self._variables_file(line) if line.name == "include" else [line]:
                variables[each.name] = expanded(each.value, variables)[:_LONGEST_VALUE]
        return variables

    def _variables_file(self, line: Line) -> list[Line]:
        folder = Path(line.place.rpartition(":")[0]).parent
        name = line.value.replace("${i:PROFILE_DIR}", str(folder.resolve()))
        # The second place serves a profile that was copied from another host with its variables.
        for path in (folder / name, folder / Path(name).name):
            if os.path.isfile(path):  # noqa: PTH113
                return list(_lines(path, _texts(path)))
        self._ignore(line.place, f"include={name}", "not found")
        self.missing_includes.append(name)
        return []

    def _settings_on(
        self, line: Line, variables: Mapping[str, str], conditions: dict[str, str]
    ) -> Iterator[Setting]:
        pairs = assignments(line.text)
        if not pairs:
            self._ignore(line.place, line.text, "not a setting")
        for key, written in pairs:
            if key not in KEYS:
                # Without its value: `sysctl -a` prints secrets, and results are passed around.
                self._ignore(line.place, key, "not on the allow-list")
                continue
            written, bound = expanded(written, variables), None
            refuse_unexpanded(written.partition("#")[0])
            if marked := re.fullmatch(r"""(["']?) *([<>])=?(.*)""", written):
                written, bound = marked[1] + marked[3], marked[2]
                if not KEYS[key].numbers:
                    raise MdsbenchError(f"{key} is a name, so it has no bound. Drop the '{bound}'")
            elif line in self._raise_only and KEYS[key].unit:
                bound = ">"
            value = value_of(key, written)
            yield Setting(key, value, line.place, bound == ">", bound == "<", conditions)

    def _include(self, line: Line, including: tuple[Path, ...]) -> None:
        for written in filter(None, (part.strip() for part in re.split("[,;]", line.value))):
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
                self._read(path, including)

    def _ignore(self, place: str, text: str, reason: str) -> None:
        self.ignored.append(f"{place}: {shortened(text, 100)} ({reason})")


def _marks_tuned(line: Line) -> bool:
    is_typed = line.name == "type" and line.value == "sysctl"
    return is_typed or line.section in ("main", "sysctl", "variables")


def _texts(path: Path) -> list[str]:
    return [tidy(line) for line in read_text(path).split("\n")]


def _lines(path: Path, texts: list[str]) -> Iterator[Line]:
    """The lines that say something: no comments, blanks or headers, and continued ones joined."""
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
            yield Line(f"{path}:{first}", section, whole)


def _candidates(name: str, folder: Path) -> list[Path]:
    profiles = [folder.parent, folder, *map(Path, _TUNED_FOLDERS)]
    paths = [*(each / name / _TUNED_FILE for each in profiles), folder / name]
    paths += [folder / f"{name}.conf"]
    return [path.resolve() for path in paths if os.path.isfile(path)]  # noqa: PTH113
