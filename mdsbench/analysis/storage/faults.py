"""The rules for what is wrong with how nodes are stored. Like nodes make one fault."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mdsbench.analysis.storage import costs
from mdsbench.model.link import Link
from mdsbench.model.survey import Danger, Datafile, Kind, Node, Survey

SMALL_SEGMENTS, UNCOMPRESSED, DEAD_SPACE = "small-segments", "uncompressed", "dead-space"
UNSEGMENTED, LONG_CHAIN, WIDE_TYPE = "unsegmented", "long-chain", "wide-type"

SEGMENT_BYTES = 1_000_000
"""A cure makes segments of this size. Larger ones gain little, and make a time range dearer."""
RANGE_SHARE = 0.01
"""The part of a long signal that is taken to be wanted."""
_MANY_SEGMENTS, _SMALL_SEGMENT_BYTES, _SMALLEST_FRAME_BYTES = 32, 64_000, 4_000
_LONG_SAMPLES, _LONG_BYTES = 2_000_000, 16_000_000
_LONG_CHAIN, SHORT_CHAIN = 6, 3
_WORTH_NARROWING = 1.5
_LEAST_DEAD_BYTES, _DEAD_SHARE_OF_A_NODE, _DEAD_SHARE = 1_000_000, 0.05, 0.25
_ALIKE = 3
"""Nodes are alike if their cure should gain within this factor of each other."""


@dataclass(frozen=True)
class Fault:
    code: str
    nodes: list[Node]
    """The worst first. Dead space may belong to none."""
    datafile: Datafile | None = None
    """The one with dead space."""

    @property
    def paths(self) -> list[str]:
        return [each.path for each in self.nodes] or [self.datafile.top if self.datafile else ""]

    @property
    def home(self) -> Node | Datafile:
        """Names the shot in which it was seen."""
        return self.datafile or self.nodes[0]


def faults_in(survey: Survey) -> list[Fault]:
    """The one that wastes most of a distributed client's time comes first."""
    link = Link.parse(survey.link)
    # Every cure reads its nodes, so none is offered for a node that would run code.
    nodes = [n for n in survey.nodes if not (n.refusal and n.refusal.danger is Danger.CODE)]
    links = {path for n in nodes if n.reach.depth >= _LONG_CHAIN for path in n.refers_to}
    ranked = []
    for code, rule in _RULES.items():
        gains = [(gain, node) for node in nodes if (gain := rule(node))]
        if code == LONG_CHAIN:  # Curing a chain's head cures the chain.
            gains = [(gain, node) for gain, node in gains if node.path not in links]
        for group in _alike(code, gains):
            waste = [(costs.distributed_s(n, link) * (1 - 1 / gain), n) for gain, n in group]
            waste.sort(key=lambda pair: -pair[0])
            # Only those who want a part of a signal gain by its segments.
            weight = RANGE_SHARE if code == UNSEGMENTED else 1
            ranked.append((weight * sum(s for s, _ in waste), Fault(code, [n for _, n in waste])))
    ranked.sort(key=lambda pair: -pair[0])
    return [fault for _, fault in ranked] + _dead_space(survey)


def _small_segments(node: Node) -> float | None:
    if node.segments < _MANY_SEGMENTS or node.bytes >= _SMALL_SEGMENT_BYTES * node.segments:
        return None
    # Viewers fetch a camera's frames by their segments' numbers.
    is_a_frame = len(node.shape) > 2 and node.shape[0] == 1
    if is_a_frame and node.bytes >= _SMALLEST_FRAME_BYTES * node.segments:
        return None
    return node.segments / (1 + node.bytes / SEGMENT_BYTES)


def _uncompressed(node: Node) -> float | None:
    gain = node.stored_bytes / node.compressed_bytes if node.compressed_bytes else 0
    return gain if gain >= costs.WORTH_COMPRESSING else None


def _unsegmented(node: Node) -> float | None:
    """With several dimensions nobody can tell which is time, and segments could keep only one."""
    if node.kind is not Kind.SIGNAL or node.time_bases != 1 or not node.shape:
        return None
    is_long = node.shape[0] >= _LONG_SAMPLES if len(node.shape) == 1 else node.bytes >= _LONG_BYTES
    return max(2, node.bytes / SEGMENT_BYTES) if is_long else None


def _long_chain(node: Node) -> float | None:
    return node.reach.depth / 2 if node.reach.depth >= _LONG_CHAIN else None


def _wide_type(node: Node) -> float | None:
    if not node.narrow:
        return None
    # A thin client gains by a narrower float even where the stored size hardly falls.
    on_the_wire = 2 if node.narrow.dtype != node.dtype else 1
    gain = max(on_the_wire, node.stored_bytes / max(1, node.narrow.stored_bytes))
    return gain if gain >= _WORTH_NARROWING else None


_RULES: dict[str, Callable[[Node], float | None]] = {
    SMALL_SEGMENTS: _small_segments,
    UNCOMPRESSED: _uncompressed,
    UNSEGMENTED: _unsegmented,
    LONG_CHAIN: _long_chain,
    WIDE_TYPE: _wide_type,
}
"""Each gives about what its cure would gain, or None for a node that lacks the fault."""


def _alike(code: str, gains: list[tuple[float, Node]]) -> Iterator[list[tuple[float, Node]]]:
    """One script must be able to cure a group, so its nodes are also of one shot and one sort."""
    sorts = defaultdict(list)
    for gain, node in sorted(gains, key=lambda pair: -pair[0]):
        is_counts = bool(node.narrow and node.narrow.step) and code == WIDE_TYPE
        kind = node.kind if code in (LONG_CHAIN, WIDE_TYPE) else None
        sorts[node.tree, node.shot, kind, is_counts].append((gain, node))
    for due in sorts.values():
        while due:
            count = sum(gain * _ALIKE >= due[0][0] for gain, _ in due)
            yield due[:count]
            due = due[count:]


def _dead_space(survey: Survey) -> list[Fault]:
    """Each tree is named once, for the newest shot in which it has too much."""
    owners = defaultdict(list)
    for node in survey.nodes:
        if node.dead_bytes >= max(node.stored_bytes, _LEAST_DEAD_BYTES / 10):
            owners[node.tree, owner_of(node, survey)].append(node)
    found: dict[tuple[str, str], Fault] = {}
    for each in sorted(survey.datafiles, key=lambda each: -each.shot):
        nodes = sorted(owners[each.main_tree, each.tree], key=lambda node: -node.dead_bytes)
        share = _DEAD_SHARE_OF_A_NODE if nodes else _DEAD_SHARE
        if (each.dead_bytes or 0) >= max(_LEAST_DEAD_BYTES, share * each.bytes):
            found.setdefault((each.main_tree, each.tree), Fault(DEAD_SPACE, nodes, each))
    return list(found.values())


def owner_of(node: Node, survey: Survey) -> str:
    """The tree or subtree whose files hold the node."""
    path = node.path.replace(":", ".")
    above = [each for each in survey.datafiles if path.startswith(f"{each.top.replace(':', '.')}.")]
    return max(above, key=lambda each: len(each.top)).tree if above else node.tree
