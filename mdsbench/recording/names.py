"""The names of nodes and subtrees, from the .tree files that a distributed client fetched."""

from collections import defaultdict
from contextlib import suppress

from mdsbench.builtin import BuiltinError
from mdsbench.builtin.descriptors import decode_text
from mdsbench.builtin.layout import HEADER, NODE, PAGE, USAGE_SUBTREE, VERSION
from mdsbench.builtin.structure import Structure
from mdsbench.model.recent import Recent
from mdsbench.recording import limits
from mdsbench.recording.messages import Seen

_USAGE_STRUCTURE = 1
_TREES_WITH_TAGS = 32
_MOST_NODES_COUNTED = 5000
_HOLD_NO_DATA = (_USAGE_STRUCTURE, USAGE_SUBTREE)


class TreeFiles:
    """A process stores each .tree file once, and later gives only its fingerprint."""

    def __init__(self) -> None:
        self._contents: dict[int, bytes] = {}
        self._size = 0
        self._tags: Recent[int, dict[int, list[str]]] = Recent(_TREES_WITH_TAGS)

    def add(self, answer: Seen) -> None:
        content = self._contents.pop(answer.event.fingerprint, b"")
        self._size -= len(content)
        content = content or answer.payload(limits.TREE_BYTES) or b""
        if len(content) < PAGE:
            return
        self._contents[answer.event.fingerprint] = content
        self._size += len(content)
        while self._size > limits.TREE_BYTES:
            self._size -= len(self._contents.pop(next(iter(self._contents))))

    def path_of(self, fingerprint: int, tree: str, nid: int) -> str:
        """The node's full path, or failing that its number."""
        steps = _steps_to(nid, self._contents.get(fingerprint, b""))
        return f"node {nid}" if steps is None else f"\\{tree.upper()}::TOP{steps}"

    def tags_of(self, fingerprint: int, nid: int) -> tuple[str, ...]:
        if fingerprint not in self._tags:
            by_node = self._tags[fingerprint] = defaultdict(list)
            with suppress(BuiltinError):
                for tag, node in Structure("", self._contents.get(fingerprint, b"")).tags().items():
                    by_node[node].append(tag)
        return tuple(self._tags[fingerprint].get(nid, ()))

    def data_nodes_in(self, fingerprint: int) -> int:
        """How many of the tree's nodes can hold data. Spare ones have no name in capitals."""
        content = self._contents.get(fingerprint, bytes(PAGE))
        count = min(HEADER.unpack_from(content)[-1], (len(content) - PAGE) // NODE.size)
        if count > _MOST_NODES_COUNTED:  # Each open counts anew, and nobody reads so many.
            return 0
        nodes = NODE.iter_unpack(content[PAGE : PAGE + max(0, count) * NODE.size])
        return sum(name.isupper() and usage not in _HOLD_NO_DATA for name, *_, usage in nodes)

    def subtrees_of(self, fingerprint: int) -> list[str]:
        try:
            return Structure("", self._contents.get(fingerprint, b"")).subtrees()
        except BuiltinError:
            return []


def _steps_to(nid: int, content: bytes) -> str | None:
    if not content or content[0] != VERSION:
        return None
    count = min(HEADER.unpack_from(content)[-1], (len(content) - PAGE) // NODE.size)
    steps = ""
    for _ in range(limits.PATH_STEPS):
        if not 0 < nid < count:
            break
        name, parent, _, _, _, usage = NODE.unpack_from(content, PAGE + nid * NODE.size)
        mark = "." if usage in _HOLD_NO_DATA else ":"
        steps = mark + decode_text(name).rstrip() + steps
        nid += parent // NODE.size
    return None if nid else steps
