"""A profile: a named set of TCP sysctls."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mdsbench.errors import MdsbenchError, unknown
from mdsbench.files import shipped
from mdsbench.tuning.reader import TUNED_FILE, Reader
from mdsbench.tuning.sysctl import KEYS

DEFAULT = "default"


@dataclass(frozen=True)
class Profile:
    name: str
    settings: dict[str, str] = field(default_factory=dict)
    raise_only: list[str] = field(default_factory=list)
    """Keys whose numbers never go below what the host has already."""
    ignored: list[str] = field(default_factory=list)
    """Each line that sets nothing, with its place and the reason."""
    summary: str = ""
    missing_includes: list[str] = field(default_factory=list)

    def values_for(self, found: Mapping[str, str]) -> dict[str, str]:
        """What to set on a host whose values are `found`."""
        return {
            key: _larger(value, found[key])
            if key in self.raise_only and KEYS[key].accepts(found[key])
            else value
            for key, value in self.settings.items()
            if key in found
        }


def _larger(ours: str, theirs: str) -> str:
    return " ".join(max(pair, key=int) for pair in zip(ours.split(), theirs.split(), strict=True))


def shipped_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("tuning").glob("*.conf"))}


def load_profile(name: str) -> Profile:
    """A shipped profile, a user's file, or the folder of a tuned profile."""
    reader = Reader()
    reader.read(_locate(name))
    settings = reader.settings
    return Profile(
        name,
        {key: each.value for key, each in settings.items()},
        [key for key, each in settings.items() if each.raise_only],
        reader.ignored,
        reader.summary,
        reader.missing_includes,
    )


def _locate(name: str) -> Path:
    paths = shipped_profiles()
    if name in paths:
        return paths[name]
    if not name or "\0" in name:
        raise unknown("profile", name, paths)
    # Unlike pathlib's, these never raise on an unknown user or an overlong name.
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        if not (path / TUNED_FILE).exists():
            raise MdsbenchError(f"{name} is a folder with no {TUNED_FILE}. Name a file in it")
        return path / TUNED_FILE
    if "/" in name or path.suffix or os.path.lexists(path):
        return path
    raise MdsbenchError(f"{unknown('profile', name, paths)}, or give a file's path")
