"""What reading a node should cost, going by how it is stored, and why."""

from mdsbench.analysis.words import counted, size
from mdsbench.model.link import PAYLOAD_SHARE, Link
from mdsbench.model.survey import Node

# What a distributed client of MDSplus 7 asks for. It fetches the index again for each segment.
_TRIPS_PER_RECORD, _TRIPS_PER_SEGMENT, _BYTES_PER_SEGMENT = 5, 13, 15_000
_SERVER_S_PER_TRIP, _SERVER_S_PER_SEGMENT = 1e-4, 1e-4
_FASTEST_BYTES_PER_S = 500e6
_NOTABLE_REFERENCES = 3
WORTH_COMPRESSING = 1.3


def round_trips(node: Node) -> int:
    """Those of a distributed client. A thin one needs a single one."""
    return _TRIPS_PER_RECORD * node.reach.records + _TRIPS_PER_SEGMENT * node.reach.segments


def distributed_s(node: Node, link: Link) -> float:
    moved = node.reach.stored_bytes + _BYTES_PER_SEGMENT * node.reach.segments
    return round_trips(node) * (link.round_trip_s + _SERVER_S_PER_TRIP) + moved / bytes_per_s(link)


def thin_s(node: Node, link: Link) -> float:
    working_s = _SERVER_S_PER_TRIP + _SERVER_S_PER_SEGMENT * node.reach.segments
    return link.round_trip_s + working_s + node.reach.largest_bytes / bytes_per_s(link)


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
