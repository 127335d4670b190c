"""Copies a few nodes of a shot, byte for byte, into trees in which all other nodes are empty."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from mdsbench.builtin import layout
from mdsbench.engines.base import Engine
from mdsbench.errors import MdsbenchError
from mdsbench.model.recording import Shot
from mdsbench.probes.reading import Ration, TimeIsUpError, fetch
from mdsbench.probes.shot import StoredShot, by_tree
from mdsbench.probes.tree import StoredNode, StoredTree
from mdsbench.probes.walk import Source

_ENTRY = layout.CHARACTERISTICS_RECORD


def copy_nodes(
    source: Source,
    shot: Shot,
    wanted: dict[Path, Sequence[str]],
    ration: Ration,
    engine: Engine,
) -> dict[Path, str]:
    """Each folder gets its nodes with all that they refer to. Returns why any folder got none.

    The nodes are looked at again, so what is copied is what was found harmless.
    """
    failures = {}
    with source.files(engine) as finder, ExitStack() as cleanup:
        stored = StoredShot(finder, shot, ration, cleanup)
        for folder, paths in wanted.items():
            try:
                _copy(stored, paths, folder, ration)
            except MdsbenchError as error:
                failures[folder] = str(error)
            except TimeIsUpError:
                failures[folder] = "there was no time to copy its nodes"
    return failures


def _copy(shot: StoredShot, paths: Sequence[str], folder: Path, ration: Ration) -> None:
    if not all(path in shot.nodes for path in paths):
        raise MdsbenchError("its nodes could not be opened again")
    nodes = shot.examine([shot.nodes[path] for path in paths], frozenset(), ration)
    ration.spend(0)
    if doubtful := next((each for each in nodes if each.doubt), None):
        raise MdsbenchError(f"{doubtful.node.path} {doubtful.doubt}")
    kept = by_tree(nodes)
    for tree in shot.trees:
        _write(tree, kept[tree], folder / layout.stem(tree.name, shot.shot.number), ration)


def _write(tree: StoredTree, nodes: list[StoredNode], stem: Path, ration: Ration) -> None:
    stem.with_suffix(layout.STRUCTURE).write_bytes(tree.structure.without_read_only_mark())
    entries = bytearray(_ENTRY.pack(*layout.Characteristics()) * tree.structure.count)
    for each in nodes:
        place = slice(each.nid * _ENTRY.size, (each.nid + 1) * _ENTRY.size)
        entries[place] = tree.characteristics[place].ljust(_ENTRY.size, b"\0")
    stem.with_suffix(layout.CHARACTERISTICS).write_bytes(entries)
    # Every record keeps its offset. The holes between them take no room on the disk.
    with stem.with_suffix(layout.DATAFILE).open("wb") as file:
        extents = [span for each in nodes for span in each.contents.extents]
        for offset, block in fetch(tree.datafile, extents, ration):
            os.pwrite(file.fileno(), block, offset)
        file.truncate(tree.datafile_bytes if nodes else 0)
