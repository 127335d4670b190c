"""What reading a node should cost, going by how it is stored, and why."""

from mdsbench.analysis.words import counted, size
from mdsbench.model.link import PAYLOAD_SHARE, Link
from mdsbench.model.survey import Node

# What a distributed client of MDSplus 7 asks for, apart from the pages of a segments' index.
_TRIPS_PER_RECORD, _TRIPS_PER_SEGMENT = 5, 11
_SEGMENTS_IN_A_PAGE, _PAGE_BYTES = 128, 8204
_SERVER_S_PER_TRIP, _SERVER_S_PER_SEGMENT = 1e-4, 1e-4
_FASTEST_BYTES_PER_S = 500e6
_NOTABLE_REFERENCES = 3
WORTH_COMPRESSING = 1.3


def round_trips(node: Node) -> int:
    """Those of a distributed client. A thin one needs a single one."""
    reach = node.reach
    return _TRIPS_PER_RECORD * reach.records + _TRIPS_PER_SEGMENT * reach.segments + _pages(node)


def _pages(node: Node) -> int:
    """For each segment it walks the index anew, from the newest page back to that segment's."""
    in_one_node = node.segments or node.reach.segments // max(1, node.reach.records - 1)
    pages = -(-in_one_node // _SEGMENTS_IN_A_PAGE)
    return node.reach.segments * (pages + 1) // 2


def distributed_s(node: Node, link: Link) -> float:
    moved = node.reach.stored_bytes + _PAGE_BYTES * _pages(node)
    return round_trips(node) * (link.round_trip_s + _SERVER_S_PER_TRIP) + moved / bytes_per_s(link)


def thin_s(node: Node, link: Link) -> float:
    working_s = _SERVER_S_PER_TRIP + _SERVER_S_PER_SEGMENT * node.reach.segments
    return link.round_trip_s + working_s + node.reach.largest_bytes / bytes_per_s(link)


BY_MODE = {"thin": thin_s, "distributed": distributed_s}


def bytes_per_s(link: Link) -> float:
    return link.bits_per_s * PAYLOAD_SHARE / 8 if link.bits_per_s else _FASTEST_BYTES_PER_S


def why_costly(node: Node) -> str:
    """How the node is stored, as in "300 segments of 40 bytes"."""
    reach = node.reach
    if reach.segments:
        segments = f"{counted(reach.segments, 'segment')} of"
        segments += f" {size(reach.segment_bytes / reach.segments)}"
        return segments if node.segments else f"refers to {segments}"
    if reach.depth >= _NOTABLE_REFERENCES:
        return f"a chain of {reach.depth:,} references"
    if reach.records > 1:
        return f"{size(reach.stored_bytes)} in {reach.records:,} nodes"
    is_plain = (
        node.compressed_bytes and node.stored_bytes > WORTH_COMPRESSING * node.compressed_bytes
    )
    return (
        f"{size(node.bytes)}, not compressed" if is_plain else f"{size(node.bytes)} in one record"
    )


def name_of(path: str) -> str:
    """A node's path from the top of its main tree, which is short enough for a table."""
    return path.partition("::TOP")[2].removeprefix(":") or path
