"""What each writer writes and where, made so that any write can be checked by itself."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdsbench.clients.checks import Answer, Cost, as_array
from mdsbench.clients.failures import GaveUpError
from mdsbench.clients.requests import ClientIndex, ReadRequest
from mdsbench.engines.writing import Write
from mdsbench.model.fixtures import Recipe
from mdsbench.model.tally import WRONG, Tally
from mdsbench.model.writes import RECORD, SCRATCH_SHOT, SCRATCH_TREE
from mdsbench.workloads.fixtures import values
from mdsbench.workloads.fixtures.definition import FixtureNode

_STAMP_EVERY = 1024
"""Each page of a write holds its stamp, so that one that is torn or misplaced shows."""
_STAMPS, _STAMPS_APART = 2**24, 1_000_003
_SIBLINGS = 100
"""MDSplus goes through a node's siblings to find it, so records are kept in groups of this many."""


@dataclass(frozen=True)
class Pattern:
    """Every write is the fixtures' kind of array, stamped with its writer and its number."""

    run: str
    """The node under which this run writes. No other run's writers can find it."""
    kind: str
    recipe: Recipe
    writers: int
    first: int = 0
    """How many writes each writer's node is given before the round."""
    most: int = 0
    """How many it may hold after the round."""

    def dealt_to(self, index: ClientIndex) -> Iterator[Write]:
        return self.writes(index.number, range(self.first, self.most))

    def writes(self, writer: int, numbers: range) -> Iterator[Write]:
        """They share one array, so each is good only until the next is taken."""
        array = self.array()
        for number in numbers:
            array[::_STAMP_EVERY] = _stamp(writer, number)
            yield Write(self.kind, self.node(writer, number), number, array)

    def array(self) -> NDArray[np.float32]:
        return values.stored(FixtureNode(""), self.recipe)

    def node(self, writer: int, number: int = 0) -> str:
        """Each record has a node of its own, since the next would otherwise hide it."""
        own = f"{self.run}:W{writer}"
        return f"{own}:G{number // _SIBLINGS}:N{number}" if self.kind == RECORD else own

    def nodes_of(self, writer: int, writes: int) -> list[str]:
        """The nodes that hold a writer's first so many writes."""
        return [self.node(writer, n) for n in range(writes if self.kind == RECORD else 1)]

    def all_nodes(self) -> list[str]:
        """Each node comes after its parent."""
        paths = (n.split(":") for w in range(self.writers) for n in self.nodes_of(w, self.most))
        lineages = (itertools.accumulate(path, "{}:{}".format) for path in paths)
        return list(dict.fromkeys(itertools.chain.from_iterable(lineages)))

    def fault_in(self, writer: int, count: int, stored: Iterator[Write]) -> str | None:
        """How the stored writes differ from the `count` that the writer was told were taken."""
        for wanted, found in itertools.zip_longest(self.writes(writer, range(count)), stored):
            if wanted is None:
                return f"writer {writer + 1} made {count:,} writes, but more were stored"
            name = f"{self.kind} {wanted.number + 1:,} of writer {writer + 1}'s {count:,}"
            if found is None or found.number > wanted.number:
                return f"a write was lost: {name} was taken, but is not in the tree"
            if found.number != wanted.number or not _are_equal(found.values, wanted.values):
                return f"a write is wrong: {name} reads back otherwise than it was written"
        return None


class NewestSegments:
    """The requests and the checker of readers that follow the writers, one writer after another.

    The value changes from read to read. It is right if it is any one whole write of that writer.
    """

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._writers = {
            f"data(GetSegment({pattern.node(n)},-1))": n for n in range(pattern.writers)
        }
        self._array: NDArray[np.float32] | None = None

    def dealt_to(self, index: ClientIndex) -> Iterator[ReadRequest]:
        requests = [ReadRequest(SCRATCH_TREE, SCRATCH_SHOT, (each,)) for each in self._writers]
        return itertools.islice(itertools.cycle(requests), index.number, None)

    def takes_for_missing_shot(self, request: ReadRequest, error: Exception, tally: Tally) -> bool:
        return False

    def judge(
        self, request: ReadRequest, answers: Sequence[Answer], cost: Cost, tally: Tally
    ) -> list[int]:
        [[value]], [expression] = answers, request.expressions
        if isinstance(value, Exception):
            raise value
        if not self._is_a_write_of(self._writers[expression], array := as_array(value)):
            raise GaveUpError(WRONG, "the newest segment read as no write that was made")
        return [array.nbytes]

    def _is_a_write_of(self, writer: int, found: NDArray[Any]) -> bool:
        if self._array is None:  # It is made in the warm-up, and never crosses to another host.
            self._array = self._pattern.array()
        if (found.dtype, found.shape) != (self._array.dtype, self._array.shape):
            return False
        number = (found[0] - _stamp(writer, 0)) % _STAMPS
        same = found == self._array
        same[::_STAMP_EVERY] = found[::_STAMP_EVERY] == found[0]
        return bool(same.all() and number.is_integer() and number < self._pattern.most)


def _stamp(writer: int, number: int) -> int:
    return (writer * _STAMPS_APART + number) % _STAMPS


def _are_equal(found: NDArray[Any], wanted: NDArray[Any]) -> bool:
    return found.dtype == wanted.dtype and np.array_equal(found, wanted)
