"""Keeps MDSplus away from trees that are marked read-only.

From release 7.108 on, reading any node of such a tree never ends. For a thin client the loop runs
in mdsip, which spins on after the client has left. A distributed client floods the server instead.
"""

from collections.abc import Sequence
from functools import partial

from mdsbench.builtin.expression_service import RELEASE as BUILTIN_RELEASE
from mdsbench.clients.tree_files import ShotTrees, tree_path_for, trees_of
from mdsbench.engines.base import Engine, Target
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.model.modes import MODES
from mdsbench.model.recording import Shot
from mdsbench.model.releases import UNKNOWN, release_in
from mdsbench.workloads.base import Probe, probe_each

_FIRST_TO_SPIN = (7, 108)
_FIRST_NUMBERED = (6, 0)
"""A build that was given no release calls itself 0.0.0 or 1.0.0, whatever its age."""


class TreeHeaders:
    """Looks once at each shot's headers."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, Shot], ShotTrees] = {}

    def of(
        self, shots: Sequence[Shot], mode: str, target: Target, probe: Probe
    ) -> dict[Shot, ShotTrees]:
        path = tree_path_for(mode, target)
        new = [shot for shot in shots if (path, shot) not in self._seen]
        for shot, trees in probe_each(probe, partial(trees_of, mode, target), new):
            self._seen[path, shot] = trees
        return {shot: self._seen[path, shot] for shot in shots}


def unreadable_shots(
    headers: dict[Shot, ShotTrees], mode: str, engine: Engine, client: str, servers: Sequence[str]
) -> dict[int, str]:
    """The shots that must not be read, each with why. `client` and `servers` are versions."""
    if MODES[mode].reads_files:
        spins = not isinstance(engine, BuiltinEngine) and _spins(client)
    else:
        spins = any(_spins(each) for each in servers or [UNKNOWN] if each != BUILTIN_RELEASE)
    if not spins:
        return {}
    return {
        shot.number: (
            f"tree {trees.read_only[0]} is marked read-only, and MDSplus 7.108 or later spins for "
            "ever when it reads such a tree. To take the mark off, use EDIT, SET READONLY/OFF and "
            "WRITE in TCL"
        )
        for shot, trees in headers.items()
        if trees.read_only
    }


def _spins(version: str) -> bool:
    release = tuple(map(int, (release_in(version) or "0").split(".")))
    return not _FIRST_NUMBERED <= release < _FIRST_TO_SPIN
