"""A .tree file: from paths and tags to node numbers, and back to bytes. No I/O."""

import re
import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .descriptors import decode_text
from .errors import BuiltinError, Status, unsupported
from .layout import HEADER, NODE, PAGE, TAG, USAGE_SUBTREE, VERSION, padded

_PATH = re.compile(r"(?:\\(?:(?P<tree>\w+)::)?(?P<tag>\w+))?(?P<steps>(?:[.:]?\w++)*)")
_SORTED = 0x03  # header flags: members and children are in name order
_READ_ONLY = 0x10


def _damaged(detail: str) -> BuiltinError:
    return BuiltinError(Status.TreeINVTREE, f"the .tree file {detail}")


class TreeHeader(NamedTuple):
    """The first page of a .tree file."""

    version: int
    flags: int
    first_spare: int
    tags: int
    subtrees: int
    nodes: int

    @classmethod
    def of(cls, data: bytes | memoryview) -> "TreeHeader":
        if len(data) < PAGE:
            raise _damaged("is cut short")
        return cls(*HEADER.unpack_from(data))

    @property
    def is_read_only(self) -> bool:
        """Whether TCL's SET READONLY has marked the tree."""
        return bool(self.flags & _READ_ONLY)

    @property
    def tags_at(self) -> int:
        return PAGE + padded(self.nodes * NODE.size) + padded(4 * self.tags)

    @property
    def subtrees_at(self) -> int:
        return self.tags_at + padded(self.tags * TAG.size)

    @property
    def file_bytes(self) -> int:
        return self.subtrees_at + 4 * self.subtrees


class Structure:
    def __init__(self, name: str, data: bytes | memoryview) -> None:
        self._header = header = TreeHeader.of(data)
        if header.version != VERSION:
            raise unsupported(f"version {header.version} of the tree format")
        if min(header.tags, header.subtrees, header.nodes - 1) < 0 or header.file_bytes > len(data):
            raise _damaged("is cut short, or its header is wrong")
        self.count, self.is_read_only = header.nodes, header.is_read_only
        self._name = name.upper()
        self._data = data
        self._tags = data[header.tags_at : header.tags_at + header.tags * TAG.size]
        self._below: dict[int, dict[str, int]] = {}

    def subtrees(self) -> list[str]:
        """The names of the trees that are mounted in this one, in lower case."""
        return list(self.mounts().values())

    def mounts(self) -> dict[int, str]:
        """The subtrees' names, by the nodes that stand for them."""
        nids = struct.unpack_from(
            f"<{self._header.subtrees}i", self._data, self._header.subtrees_at
        )
        return {nid: decode_text(self._node(nid)[0]).rstrip().lower() for nid in nids}

    def paths(self) -> Iterator[tuple[int, str]]:
        """Each node's number and its path from the top, such as `.A:B`. Parents come first."""
        seen, due = {0}, [(0, "")]
        while due:
            parent, path = due.pop()
            yield parent, path
            below = []
            for mark, nid, name in self._below_node(parent):
                if nid in seen:
                    raise _damaged("has links that form a loop")
                seen.add(nid)
                below.append((nid, f"{path}{mark}{name}"))
            due += reversed(below)

    def tags(self) -> dict[str, int]:
        return {decode_text(name).rstrip(): nid for name, nid in TAG.iter_unpack(self._tags)}

    def without_read_only_mark(self) -> bytes:
        """The whole file, as it would be after SET READONLY/OFF."""
        data = bytes([self._data[0], self._header.flags & ~_READ_ONLY]) + bytes(self._data[2:])
        return data.ljust(padded(len(data)), b"\0")  # A distributed client reads whole pages.

    def find(self, path: str) -> int:
        """The number of a node, given as in `RAW`, `.A:B`, `\\TAG` or `\\TREE::TOP:RAW`."""
        parts = _PATH.fullmatch(path.upper())
        if not path or parts is None:
            raise BuiltinError(Status.TreeINVPATH, repr(path[:80]))
        if parts["tree"] not in (None, self._name):
            raise self._outside(path)
        nid = 0 if parts["tag"] in (None, "TOP") else self.tags().get(parts["tag"])
        if nid is None and self._header.subtrees and not parts["tree"]:
            raise self._outside(path)
        for step in re.findall(r"\w+", parts["steps"]):
            if nid is None:
                break
            nid = self._names_below(nid).get(step)
        if nid is None:
            raise BuiltinError(Status.TreeNNF, path)
        self.check(nid)
        return nid

    def check(self, nid: int) -> None:
        """Refuse a number that is not of a node in this tree."""
        if nid >> 24:  # the top byte counts subtrees
            raise unsupported("subtrees")
        if nid >= self.count:
            raise BuiltinError(Status.TreeNNF, f"node number {nid}")

    def _outside(self, path: str) -> BuiltinError:
        detail = unsupported("subtrees").detail
        return BuiltinError(Status.TreeNNF, f"{path} is outside {self._name}, and {detail}")

    def _node(self, nid: int) -> tuple[bytes, int, int, int, int, int]:
        if not 0 <= nid < self.count:
            raise _damaged("has a link that leads out of it")
        return NODE.unpack_from(self._data, PAGE + nid * NODE.size)

    def _names_below(self, parent: int) -> dict[str, int]:
        if parent in self._below:
            return self._below[parent]
        name, *_, usage = self._node(parent)
        if parent and usage == USAGE_SUBTREE:
            raise unsupported(f"subtrees such as {decode_text(name).rstrip()}")
        self._below[parent] = {name: nid for _, nid, name in self._below_node(parent)}
        return self._below[parent]

    def _below_node(self, parent: int) -> Iterator[tuple[str, int, str]]:
        """The members and then the children, each with the mark that stands before its name."""
        _, _, member, _, child, _ = self._node(parent)
        for mark, link in (":", member), (".", child):
            nid, seen = parent, set()
            while link:
                nid += link // NODE.size
                if nid in seen:
                    raise _damaged("has links that form a loop")
                seen.add(nid)
                name, _, _, link, _, _ = self._node(nid)
                yield mark, nid, decode_text(name).rstrip()


def pack_structure(members: Sequence[str]) -> bytes:
    """The .tree file for `members` of TOP, numbered from 1 in the order given."""
    names = [name.encode().ljust(12) for name in ("TOP", *members)]
    chain = sorted(range(1, len(names)), key=names.__getitem__)
    sibling = {nid: (after - nid) * NODE.size for nid, after in pairwise(chain)}
    nodes = [NODE.pack(names[0], 0, chain[0] * NODE.size if chain else 0, 0, 0, USAGE_SUBTREE)]
    nodes += [
        NODE.pack(names[nid], -nid * NODE.size, 0, sibling.get(nid, 0), 0, 0)
        for nid in range(1, len(names))
    ]
    # MDSplus fills the page with linked spares. A distributed open moves them too.
    spares = padded(len(nodes) * NODE.size) // NODE.size - len(nodes)
    first_spare = len(nodes) * NODE.size if spares else -1
    nodes += [
        NODE.pack(b"empty node  ", NODE.size * (i < spares - 1), 0, 0, -NODE.size * (i > 0), 0)
        for i in range(spares)
    ]
    header = HEADER.pack(VERSION, _SORTED, first_spare, 0, 0, len(nodes))
    return header.ljust(PAGE, b"\0") + b"".join(nodes).ljust(padded(len(nodes) * NODE.size), b"\0")
