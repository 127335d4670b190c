"""Copies a few nodes of a shot, byte for byte, into trees in which all other nodes are empty."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from mdsbench.builtin import layout
from mdsbench.engines.base import Engine
from mdsbench.errors import MdsbenchError
from mdsbench.model.recording import Shot
from mdsbench.probes.reading import Ration, TimeIsUpError, joined
from mdsbench.probes.shot import StoredShot, by_tree
from mdsbench.probes.tree import StoredNode, StoredTree
from mdsbench.probes.walk import Source

_ENTRY = layout.CHARACTERISTICS_RECORD
_BYTES_AT_ONCE = 2**23


class Wanted(NamedTuple):
    paths: Sequence[str]
    """The nodes that will be read in the copy."""
    whole_tree: str = ""
    """All nodes of this tree are copied too, though they will not be read."""


def copy_nodes(
    source: Source, shot: Shot, wanted: dict[Path, Wanted], ration: Ration, engine: Engine
) -> dict[Path, str]:
    """Each folder gets its nodes with all that they refer to. Returns why any folder got none.

    The nodes are looked at again, so what is copied is what was found harmless.
    """
    failures = {}
    with source.files(engine) as finder, ExitStack() as cleanup:
        stored = StoredShot(finder, shot, ration, cleanup)
        for folder, each in wanted.items():
            try:
                _copy(stored, each, source.allowed, folder, ration)
            except MdsbenchError as error:
                failures[folder] = str(error)
            except TimeIsUpError:
                failures[folder] = "there was no time to copy its nodes"
    return failures


def _copy(
    shot: StoredShot, wanted: Wanted, allowed: frozenset[str], folder: Path, ration: Ration
) -> None:
    ration.spend()
    if not shot.nodes.keys() >= set(wanted.paths):
        raise MdsbenchError("its nodes could not be opened again")
    read = [shot.nodes[path] for path in wanted.paths]
    others = [each for each in shot.nodes.values() if each.tree.name == wanted.whole_tree]
    nodes = shot.examine([*read, *others], allowed, ration)
    ration.spend()
    if refusal := next(filter(None, (each.node.refusal for each in read)), None):
        raise MdsbenchError(f"{refusal.path} {refusal.reason}")
    if doubtful := next((each for each in nodes if each.doubt), None):
        raise MdsbenchError(f"{doubtful.node.path} {doubtful.doubt}")
    kept = by_tree(nodes)
    for tree in shot.trees:
        if any(f"{each.top}.".startswith(f"{tree.top}.") for each in kept):
            stem = folder / layout.stem(tree.name, shot.shot.number)
            _write(tree, kept.get(tree, []), stem, ration)


def _write(tree: StoredTree, nodes: list[StoredNode], stem: Path, ration: Ration) -> None:
    stem.with_suffix(layout.STRUCTURE).write_bytes(tree.structure.without_read_only_mark())
    entries = bytearray(_ENTRY.pack(*layout.Characteristics()) * tree.structure.count)
    for each in nodes:
        place = slice(each.nid * _ENTRY.size, (each.nid + 1) * _ENTRY.size)
        entries[place] = tree.characteristics[place].ljust(_ENTRY.size, b"\0")
    stem.with_suffix(layout.CHARACTERISTICS).write_bytes(entries)
    # Every record keeps its offset. The holes between them take no room on the disk.
    with stem.with_suffix(layout.DATAFILE).open("wb") as file:
        tree.datafile.ration = ration
        for start, size in joined(extent for each in nodes for extent in each.contents.extents):
            file.seek(start)
            for at in range(start, start + size, _BYTES_AT_ONCE):
                file.write(tree.datafile.read(at, min(_BYTES_AT_ONCE, start + size - at)))
        file.truncate(tree.datafile.size if nodes else 0)
