"""A distributed program's work as reads of nodes, which a client of another mode can make."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mdsbench.builtin import layout
from mdsbench.builtin.framing import Io, join_offset
from mdsbench.model.recording import Request, RequestKind, Shot
from mdsbench.workloads.replay.node_records import INLINE_LENGTH, NOT_FETCHED, Fetch, NodeRecord

_PATH = re.compile(r"\\[\w$]+::TOP([.:][\w$]+)*", re.ASCII | re.IGNORECASE)

Records = Mapping[Fetch, NodeRecord | None]
"""What the server showed of each node. Of the others, the recording's own word has to do."""


@dataclass
class NodeRead:
    """The requests with which the program read one node once."""

    requests: list[Request]
    is_nested: bool = False
    """The client read it only because the node before refers to it."""
    record: NodeRecord = field(default_factory=NodeRecord)

    @property
    def fetch(self) -> Fetch:
        first = self.requests[0]
        assert first.shot
        reads = [
            (join_offset(*each.words[:2]), each.answer_bytes)
            for request in self.requests
            for each in request.operations
            if each.opcode == Io.READ_X and each.file.suffix == layout.DATAFILE
        ]
        index = next((at for at, size in reads if size == layout.SEGMENT_INDEX_BYTES), None)
        offsets = frozenset(at for at, _ in reads)
        return Fetch(first.main_shot or first.shot, first.shot, first.expression, offsets, index)

    @property
    def is_named(self) -> bool:
        return bool(_PATH.fullmatch(self.requests[0].expression))

    @property
    def lacks_its_data(self) -> bool:
        length = max(each.value_bytes for each in self.requests)
        return length > INLINE_LENGTH and not self.fetch.offsets


def node_reads(requests: list[Request]) -> list[NodeRead]:
    """A client may stop in the middle of a node to open the tree's datafile."""
    reads: list[NodeRead] = []
    is_interrupted = False
    for request in requests:
        if request.kind is RequestKind.NODE and request.shot and request.status is not None:
            last = reads[-1].requests[0] if reads and is_interrupted else None
            if last and (last.shot, last.expression) == (request.shot, request.expression):
                reads[-1].requests.append(request)
            else:
                reads.append(NodeRead([request]))
        is_interrupted = request.kind is RequestKind.OPEN_DATA
    return reads


def judged(reads: list[NodeRead], records: Records) -> list[NodeRead]:
    """Says of each read whether it is nested in another, and why it may not be made, if so."""
    fetched: set[tuple[Shot, int]] = set()
    for read in reads:
        fetch = read.fetch
        read.record = records.get(fetch) or _as_recorded(read)
        if read.record.refusal != NOT_FETCHED:
            fetched.add((fetch.main_shot, read.record.nid))
    reachable: Counter[int] = Counter()
    shot, follows_a_reference = None, False
    for read in reads:
        record, main_shot = read.record, read.fetch.main_shot
        is_known = record.nid >= 0
        read.is_nested = main_shot == shot and (
            reachable[record.nid] > 0 if is_known else follows_a_reference
        )
        follows_a_reference = not is_known and any(each.refers for each in read.requests)
        if read.is_nested:
            reachable[record.nid] -= 1
            continue
        shot, reachable = main_shot, record.reaches.copy()
        if not record.refusal and any((shot, nid) not in fetched for nid in record.needs):
            read.record = NodeRecord(record.nid, "was fetched by the program, but not evaluated")
    return reads


def left_out(reads: list[NodeRead]) -> Iterator[tuple[NodeRead, NodeRecord]]:
    """The reads that no other mode makes, each with the record that is the reason."""
    cause = NodeRecord()
    for read in reads:
        cause = cause if read.is_nested else read.record
        if cause.refusal:
            yield read, cause


def _as_recorded(read: NodeRead) -> NodeRecord:
    if not read.is_named:
        return NodeRecord(refusal="has a name that the recording does not hold")
    return NodeRecord(refusal=NOT_FETCHED if read.lacks_its_data else "")
