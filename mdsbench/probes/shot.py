"""A shot with its subtrees: its nodes by path, what they refer to, and which are safe to read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from graphlib import CycleError, TopologicalSorter

from mdsbench.builtin import BuiltinError, layout
from mdsbench.clients.tree_files import TreeFileFinder
from mdsbench.model.recording import Shot
from mdsbench.model.survey import MOST, Danger, Kind, Node, Reach, Refusal
from mdsbench.probes.reading import Ration, TimeIsUpError
from mdsbench.probes.records import CALLS_A_LIBRARY
from mdsbench.probes.tree import TOO_MANY_SEGMENTS, StoredNode, StoredTree
from mdsbench.tdi.names import BY_NAME, CONSTANTS, CONTEXT, READS, STORED_OPERATORS
from mdsbench.tdi.reads import is_never_allowed

_ABSOLUTE = re.compile(r"\\(?:(?P<tree>\w+)::)?(?P<tag>\w+)(?P<steps>(?:[.:]\w+)*)", re.ASCII)
_PLAIN_PATH = re.compile(r"\\\w+::TOP(?:[.:][\w$]+)*", re.ASCII)
_HARMLESS = (READS | CONSTANTS | STORED_OPERATORS) - CONTEXT - BY_NAME
OUT_OF_TIME = "the time ran out"
_MOST_TREES = 256
_MOST_REFERENCES_KEPT = 50


class StoredShot:
    """The trees are read as it is made. `trees` is empty if the shot does not exist."""

    def __init__(
        self, finder: TreeFileFinder, shot: Shot, ration: Ration, cleanup: ExitStack
    ) -> None:
        self.shot = shot
        self.trees: list[StoredTree] = []
        self.nodes: dict[str, StoredNode] = {}
        self.unopened: dict[str, str] = {}
        """Why a subtree that the shot may well have was not opened."""
        self._tags: dict[str, list[StoredNode]] = defaultdict(list)
        due = [(shot.tree, f"\\{shot.tree.upper()}::TOP")]
        for name, top in due:  # The list grows by each tree's subtrees.
            if name in (each.name for each in self.trees) or len(self.trees) == _MOST_TREES:
                continue
            try:
                ration.spend()
                if tree := StoredTree.open(finder, Shot(name, shot.number), cleanup):
                    ration.spend(
                        len(tree.characteristics) + tree.structure.count * layout.NODE.size
                    )
                    due += self._add(tree, top)
            except TimeIsUpError:
                self.unopened[name] = OUT_OF_TIME
            except BuiltinError as error:
                self.unopened[name] = error.detail
        self._by_steps = {path.replace(":", "."): each for path, each in self.nodes.items()}

    def _add(self, tree: StoredTree, top: str) -> list[tuple[str, str]]:
        """Returns the subtrees, each with the path at which it is mounted."""
        paths, mounts = dict(tree.structure.paths()), tree.structure.mounts()
        for nid, path in paths.items():
            stored = StoredNode(Node(top + path, *self.shot), tree, nid)
            stored.node.bytes = stored.entry.length
            if stored.node.bytes or stored.entry.storage & layout.EXTENDED:
                stored.node.kind = stored.contents.kind = Kind.UNSEEN
            tree.nodes[nid] = self.nodes[top + path] = stored
        for tag, nid in {**tree.structure.tags(), "TOP": 0}.items():
            if nid in tree.nodes:
                self._tags[tag].append(tree.nodes[nid])
        tree.top = top
        self.trees.append(tree)
        return [(name, top + paths[nid]) for nid, name in mounts.items() if nid in paths]

    @property
    def is_read_only(self) -> bool:
        return any(each.structure.is_read_only for each in self.trees)

    def find(self, path: str) -> list[StoredNode]:
        """The nodes that a path may mean, from the top. Several subtrees may have one tag."""
        path = path.strip().upper()
        if not path.startswith("\\"):
            path = f"\\TOP{'' if path.startswith(('.', ':')) else ':'}{path}"
        if not (parts := _ABSOLUTE.fullmatch(path)):
            return []
        tree = (parts["tree"] or "").lower() or (parts["tag"] == "TOP" and self.shot.tree)
        starts = [n for n in self._tags.get(parts["tag"], ()) if tree in (False, n.tree.name)]
        paths = ((each.node.path + parts["steps"]).replace(":", ".") for each in starts)
        return [self._by_steps[each] for each in paths if each in self._by_steps]

    def examine(
        self, wanted: Iterable[StoredNode], allowed: frozenset[str], ration: Ration
    ) -> list[StoredNode]:
        """Looks at these nodes and at all that they refer to, and returns the lot.

        `allowed` has the site's functions that the user vouches for.
        """
        seen = dict.fromkeys(wanted)
        due = list(seen)
        with suppress(TimeIsUpError):
            while due:
                for tree, nodes in by_tree(due).items():
                    tree.look_at_records(nodes, ration)
                with suppress(TimeIsUpError):
                    for_segments = ration.part(0.7)
                    for tree, nodes in by_tree(due).items():
                        tree.look_at_segments(nodes, for_segments)
                targets = (target for each in due for target, _ in self._targets(each))
                due = list(dict.fromkeys(each for each in targets if each and each not in seen))
                seen |= dict.fromkeys(due)
        self._judge(list(seen), allowed)
        return list(seen)

    def _targets(self, stored: StoredNode) -> Iterator[tuple[StoredNode | None, bool]]:
        """Each node that it refers to, or None for one that is not there."""
        for target, is_value in stored.contents.references:
            if isinstance(target, int):
                found = [stored.tree.nodes[target]] if target in stored.tree.nodes else []
            else:  # What a relative path means depends on who reads it.
                found = self.find(target) if target.startswith("\\") else []
            yield from ((each, is_value) for each in found)
            if not found:
                yield None, is_value

    def _judge(self, nodes: list[StoredNode], allowed: frozenset[str]) -> None:
        """Gives each node its reach and its refusal, after those of the nodes that it refers to."""
        order = TopologicalSorter[StoredNode]()
        for each in nodes:
            order.add(each, *(target for target, _ in self._targets(each) if target))
            each.node.refusal = Refusal(Danger.UNKNOWN, "leads into a loop", each.node.path)
        with suppress(CycleError):  # The nodes of a loop never become ready.
            order.prepare()
        while ready := order.get_ready():
            for each in ready:
                targets = list(self._targets(each))
                node, others = each.node, [target.node for target, _ in targets if target]
                refusals = [_own_refusal(each, allowed), *(other.refusal for other in others)]
                if len(others) < len(targets):
                    reason = "refers to a node that was not found"
                    refusals.append(Refusal(Danger.UNKNOWN, reason, node.path))
                node.refusal = _gravest(list(filter(None, refusals)))
                node.refers_to = tuple(dict.fromkeys(n.path for n in others))[
                    :_MOST_REFERENCES_KEPT
                ]
                node.reach = _reach(each, [t.node for t, is_value in targets if t and is_value])
                if node.kind is Kind.REFERENCE and others and others[0].kind is Kind.SET_UP:
                    node.kind = Kind.SET_UP
            order.done(*ready)


def by_tree(nodes: Iterable[StoredNode]) -> dict[StoredTree, list[StoredNode]]:
    grouped = defaultdict(list)
    for each in nodes:
        grouped[each.tree].append(each)
    return grouped


def _own_refusal(stored: StoredNode, allowed: frozenset[str]) -> Refusal | None:
    path, unknown = stored.node.path, sorted(stored.contents.calls - _HARMLESS - allowed)
    for name in unknown:
        if name == CALLS_A_LIBRARY or name in CONTEXT or is_never_allowed(name):
            return Refusal(Danger.CODE, f"calls {name}", path)
        if not re.fullmatch(r"[a-z][\w$]*", name, re.ASCII):
            return Refusal(Danger.CODE, "calls a function with an odd name", path)
    if stored.doubt and stored.doubt != TOO_MANY_SEGMENTS:
        return Refusal(Danger.UNKNOWN, stored.doubt, path)
    if stored.doubt or stored.contents.kind is Kind.UNSEEN:
        return Refusal(Danger.NO_TIME, stored.doubt or "was not looked at in time", path)
    if by_name := BY_NAME.intersection(unknown):
        return Refusal(Danger.UNKNOWN, f"may reach other nodes through {min(by_name)}", path)
    if not _PLAIN_PATH.fullmatch(path):
        return Refusal(Danger.UNKNOWN, "has a name that TDI cannot spell", path)
    if unknown:
        return Refusal(Danger.FUNCTION, f"calls {', '.join(unknown)}", path, tuple(unknown))
    return None


def _gravest(refusals: list[Refusal]) -> Refusal | None:
    """Vouching for a function helps only if nothing else stands in the way."""
    rank = [Danger.CODE, Danger.UNKNOWN, Danger.NO_TIME, Danger.FUNCTION].index
    found = min(refusals, key=lambda each: rank(each.danger), default=None)
    if found and found.danger is Danger.FUNCTION:
        names = sorted({name for each in refusals for name in each.functions})
        return Refusal(found.danger, found.reason, found.path, tuple(names))
    return found


def _reach(stored: StoredNode, needed: list[Node]) -> Reach:
    """MDSplus keeps no record, so a node that is needed twice is fetched twice."""
    node, reaches = stored.node, [each.reach for each in needed]
    is_counts = node.dtype in ("int16", "uint16") and "$value" in stored.contents.calls
    as_read = 2 * node.bytes if is_counts else node.bytes  # Their conversion gives float32.
    own_segments = node.bytes if node.segments else 0
    return Reach(
        min(MOST, 1 + sum(each.records for each in reaches)),
        min(MOST, node.segments + sum(each.segments for each in reaches)),
        min(MOST, own_segments + sum(each.segment_bytes for each in reaches)),
        min(MOST, node.stored_bytes + sum(each.stored_bytes for each in reaches)),
        max([as_read, *(each.largest_bytes for each in reaches)]),
        max((1 + each.depth for each in reaches), default=0),
    )
