"""A profile: a named set of TCP sysctls."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mdsbench.errors import unknown
from mdsbench.files import read_text, shipped

DEFAULT = "default"
_RAISE_ONLY = "# mdsbench: raise-only"


@dataclass(frozen=True)
class Profile:
    name: str
    settings: dict[str, str] = field(default_factory=dict)
    raise_only: list[str] = field(default_factory=list)
    """Keys whose numbers never go below what the host has already."""

    def values_for(self, found: Mapping[str, str]) -> dict[str, str]:
        """What to set on a host whose values are `found`."""
        return {
            key: _larger(value, found[key]) if key in self.raise_only else value
            for key, value in self.settings.items()
            if key in found
        }


def _larger(ours: str, theirs: str) -> str:
    return " ".join(max(pair, key=int) for pair in zip(ours.split(), theirs.split(), strict=True))


def load_profile(name: str) -> Profile:
    paths = {path.stem: path for path in sorted(shipped("tuning").glob("*.conf"))}
    if name not in paths:
        raise unknown("profile", name, paths)
    lines = read_text(paths[name]).splitlines()
    pairs = [line.split("=") for line in lines if line and not line.startswith("#")]
    settings = {key.strip(): value.strip() for key, value in pairs}
    return Profile(name, settings, list(settings) if _RAISE_ONLY in lines else [])
