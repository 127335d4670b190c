"""A fair sample of a tree's nodes: evenly spaced among them, once they are sorted by likeness."""

import math
from collections.abc import Iterable

from mdsbench.analysis.storage.costs import distributed_s, thin_s
from mdsbench.model.link import Link
from mdsbench.model.survey import Node

MOST_NODES = 24
LARGEST_SHARE = 1 / 3
"""No one node may take more than this share of a pass that has a time limit."""
RUN_LINK, RUN_SECONDS = Link.parse("1gbit"), 3
"""A run's sample is drawn for these, and not for its own link or budget, so that it never varies.
They allow about 40 MB in a node, and 120 MB in a shot."""


def sample_of(nodes: Iterable[Node], link: Link, seconds: float = math.inf) -> list[Node]:
    """As many as a distributed and two thin clients should read in that time, one after another."""
    pool = [n for n in nodes if n.is_readable and cost_s(n, link) <= LARGEST_SHARE * seconds]
    pool.sort(key=lambda node: (node.reach.segments, node.kind, node.reach.stored_bytes, node.path))
    for count in range(min(MOST_NODES, len(pool)), 0, -1):
        picked = [pool[(2 * n + 1) * len(pool) // (2 * count)] for n in range(count)]
        # A few large nodes often hold most of the data, and even steps would pass them by.
        for measure in (distributed_s, thin_s):
            largest = max(pool, key=lambda node: measure(node, link))
            picked += [largest] * (largest not in picked)
        if sum(cost_s(each, link) for each in picked) <= seconds:
            return sorted(picked, key=lambda node: node.path)
    return []


def suits_a_run(node: Node) -> bool:
    return node.is_readable and cost_s(node, RUN_LINK) <= LARGEST_SHARE * RUN_SECONDS


def cost_s(node: Node, link: Link) -> float:
    return distributed_s(node, link) + 2 * thin_s(node, link)
