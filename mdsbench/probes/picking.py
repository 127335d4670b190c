"""Looks at a site's tree files for a run. Each function here is work for a probe."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from itertools import islice

from mdsbench.builtin import layout
from mdsbench.clients.tree_files import TreeFileFinder, tree_path_for
from mdsbench.engines.base import Engine
from mdsbench.engines.tree_paths import path_of, terms_of
from mdsbench.errors import MdsbenchError
from mdsbench.model.plan import Signal
from mdsbench.model.recording import Shot
from mdsbench.model.survey import Kind, Node
from mdsbench.probes import listing
from mdsbench.probes.reading import Ration
from mdsbench.probes.shot import OUT_OF_TIME, StoredShot
from mdsbench.probes.tree import TOO_MANY_SEGMENTS, StoredNode
from mdsbench.probes.walk import SHOTS_WALKED, Source
from mdsbench.probes.wildcards import Matcher
from mdsbench.tdi import syntax
from mdsbench.tdi.wildcards import wildcard_in

_MOST_CANDIDATES = 2000
_SIGNALS_FROM_AFAR, _SHARE_TO_OPEN_NEARBY = 20, 0.1
"""Where opening a shot takes over this share of the time, only so many signals are looked at."""


class ClientPaths(Source):
    """The files that a distributed or a local client finds by its tree paths."""

    @contextmanager
    def files(self, engine: Engine) -> Iterator[TreeFileFinder]:
        with closing(TreeFileFinder("distributed", self.target)) as finder:
            yield finder

    def newest_shots(self, tree: str, ration: Ration, engine: Engine) -> list[int]:
        path = tree_path_for("distributed", self.target) or path_of(tree)
        if any(term.server for term in terms_of(path)):
            raise MdsbenchError(
                f"the shots of tree {tree} cannot be listed through its tree path. "
                "Give --shots, or name its server in --server"
            )
        return listing.newest_shots(tree, path, listing.list_here)


@dataclass
class Look:
    """What some shots of one tree hold."""

    shots: list[int] = field(default_factory=list)
    """Those that were looked through to the end, or found to be absent."""
    nodes: dict[str, Node] = field(default_factory=dict)
    """Each as it is in the shot where it is largest, with its refusal from any of them."""
    matches: dict[str, set[str]] = field(default_factory=dict)
    arithmetic: set[str] = field(default_factory=set)
    """The texts such as A*B whose nodes all exist."""

    def add(self, node: Node) -> None:
        known = self.nodes.get(node.path, node)
        kept = max(known, node, key=lambda each: (each.is_readable, each.reach.stored_bytes))
        kept.refusal = known.refusal or node.refusal
        self.nodes[node.path] = kept


def newest_that_open(
    source: Source, shots: Sequence[int], trees: Sequence[str], ration: Ration, engine: Engine
) -> list[int]:
    """A shot that is marked read-only would be left out as a bad one, so it is a last resort."""
    good, marked = list[int](), list[int]()
    with source.files(engine) as finder:
        for number in sorted(shots, reverse=True):
            with ExitStack() as cleanup:
                opened = [StoredShot(finder, Shot(t, number), ration, cleanup) for t in trees]
            if all(each.trees for each in opened):
                (marked if any(each.is_read_only for each in opened) else good).append(number)
            if len(good) == SHOTS_WALKED:
                break
    return good or marked[:SHOTS_WALKED]


def match(
    source: Source,
    tree: str,
    shots: Sequence[int],
    texts: Sequence[str],
    ration: Ration,
    engine: Engine,
) -> Look:
    """What each wildcard matches in the newest of the shots."""
    found = Look(matches={text: set() for text in texts})
    wildcards = {text: each for text in texts if (each := wildcard_in(text))}
    with closing(_opened(source, tree, shots, ration, engine)) as opened:
        for shot in islice((each for each in opened if each.trees), SHOTS_WALKED):
            matcher = Matcher(shot)
            for text, wildcard in wildcards.items():
                found.matches[text] |= matcher.paths(wildcard)
                if wildcard.operands and all(map(shot.find, wildcard.operands)):
                    found.arithmetic.add(text)
            found.shots.append(shot.shot.number)
    return found


def candidates(
    source: Source, tree: str, shots: Sequence[int], ration: Ration, engine: Engine
) -> Look:
    """The nodes to draw a sample from. An older shot adds those that were empty so far."""
    found = Look()
    with closing(_opened(source, tree, shots, ration, engine)) as opened:
        for shot in islice((each for each in opened if each.trees), SHOTS_WALKED):
            filled = [each for each in shot.nodes.values() if each.node.kind is not Kind.EMPTY]
            wanted = [each for each in _thinned(filled) if each.node.path not in found.nodes]
            shot.examine(wanted, source.allowed, ration)
            if ration.left_s <= 0 or any(map(_was_cut_short, wanted)):
                break  # The sample would depend on how far the look had come.
            found.nodes |= {each.node.path: each.node for each in wanted}
            found.shots.append(shot.shot.number)
    return found


def check(
    source: Source,
    tree: str,
    shots: Sequence[int],
    paths: Sequence[str],
    ration: Ration,
    engine: Engine,
) -> Look:
    """Looks at these nodes in every shot, as far as the time allows."""
    found = Look()
    for shot in _opened(source, tree, shots, ration, engine):
        there = {path: each for path in paths for each in _named(shot, path)}
        if shot.unopened and len(there) < len(paths):
            continue  # MDSplus may yet open what we could not, and find anything in it.
        if any(map(_was_cut_short, shot.examine(there.values(), source.allowed, ration))):
            break
        for path, each in there.items():
            each.node.path = path
            found.add(each.node)
        found.shots.append(shot.shot.number)
    return found


def storage_of(
    source: Source,
    signals: Mapping[int, Signal],
    shots: Sequence[int],
    ration: Ration,
    engine: Engine,
) -> tuple[dict[int, Node], int]:
    """The costliest node of each signal, in the newest shot where it has data, and the bytes read.

    The signals that matter most come first.
    """
    found: dict[int, Node] = {}
    for tree in dict.fromkeys(each.tree for each in signals.values() if each.tree):
        due, left_s = [n for n, each in signals.items() if each.tree == tree], ration.left_s
        for shot in _opened(source, tree, shots, ration, engine):
            if left_s - ration.left_s > _SHARE_TO_OPEN_NEARBY * left_s:
                due = due[:_SIGNALS_FROM_AFAR]
            paths = {n: syntax.nodes_in(signals[n].expression) for n in due}
            named = {n: [e for path in paths[n] for e in _named(shot, path.text)] for n in due}
            shot.examine((e for nodes in named.values() for e in nodes), frozenset(), ration)
            for n, nodes in named.items():
                if filled := [e.node for e in nodes if e.node.kind is not Kind.EMPTY]:
                    found[n] = max(filled, key=lambda e: (e.reach.segments, e.reach.stored_bytes))
            if not (due := [n for n in due if paths[n] and n not in found]):
                break
    return found, sum(ration.sizes)


def _opened(
    source: Source, tree: str, shots: Sequence[int], ration: Ration, engine: Engine
) -> Generator[StoredShot, None, None]:
    """Each shot in turn, the newest first, until the time is up."""
    with source.files(engine) as finder:
        for number in sorted(shots, reverse=True):
            with ExitStack() as cleanup:
                shot = StoredShot(finder, Shot(tree, number), ration, cleanup)
                if OUT_OF_TIME in shot.unopened.values():
                    return
                yield shot


def _named(shot: StoredShot, path: str) -> list[StoredNode]:
    return [shot.nodes[path]] if path in shot.nodes else shot.find(path)[:1]


def _was_cut_short(stored: StoredNode) -> bool:
    return stored.doubt == TOO_MANY_SEGMENTS or (
        stored.contents.kind is Kind.UNSEEN and not stored.doubt
    )


def _thinned(nodes: list[StoredNode]) -> list[StoredNode]:
    """A large tree would take too long, so it gives nodes at even steps of size."""
    nodes.sort(key=lambda n: (n.entry.storage & layout.EXTENDED, n.node.bytes, n.node.path))
    return nodes[:: -math.ceil(len(nodes) / _MOST_CANDIDATES) or 1]
