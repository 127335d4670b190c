"""What the clients of a round ask for."""

import itertools
import random
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mdsbench.tdi.ranges import Way, parts_of
from mdsbench.tdi.requests import sets_time_context

if TYPE_CHECKING:  # A pool that reads only fixtures starts sooner without the axes and settings.
    from mdsbench.model.plan import Signal


class ReadRequest(NamedTuple):
    """One read, or for getMany a batch of them."""

    tree: str | None
    shot: int
    expressions: tuple[str, ...]
    signals: tuple[int, ...] = ()
    """Where each expression stands among the plan's signals."""
    is_repeat: bool = False
    """Whether another client, or an earlier request, reads the same for the ledger."""
    is_alone: bool = False
    """Whether it must be kept out of a getMany."""
    sets_time_context: bool = False
    """Whether it leaves a time context behind, which would bound the reads that follow it."""
    ways: tuple[Way | None, ...] = ()
    """If parts of signals are asked for: how each is read, or None where the whole is wanted."""

    def parts(self, extras: Sequence[str]) -> list[list[str]]:
        """The TDI to send for each expression: that of its value, and then that of each extra."""
        return [
            way.parts(text, extras) if way else parts_of(text, extras)
            for text, way in itertools.zip_longest(self.expressions, self.ways)
        ]


class ClientIndex(NamedTuple):
    """One client's place among all the clients of a round, on every host."""

    number: int
    of: int


class Requests(Protocol):
    def dealt_to(self, index: ClientIndex) -> Iterator[ReadRequest]: ...


@dataclass(frozen=True)
class Repeat:
    request: ReadRequest

    def dealt_to(self, index: ClientIndex) -> Iterator[ReadRequest]:
        return itertools.repeat(self.request)


@dataclass(frozen=True)
class AtRandom:
    tree: str
    shots: Sequence[int]
    nodes: Sequence[str]
    batch: int
    seed: int

    def dealt_to(self, index: ClientIndex) -> Iterator[ReadRequest]:
        chance = random.Random(f"{self.seed}/{index.number}")
        while True:
            nodes = chance.sample(self.nodes, self.batch)
            yield ReadRequest(self.tree, chance.choice(self.shots), tuple(nodes))


@dataclass(frozen=True)
class EveryShot:
    """A client reads every signal of its shots, tree by tree. Spare clients share shots."""

    signals: Sequence["Signal"]
    shots: Sequence[int]
    batch: int
    valueless: Container[tuple[int, int]] = ()
    """The signals that would crash mdsip in a getMany, each as its shot and its position."""
    ways: Mapping[tuple[int, int], Way] = field(default_factory=dict)
    """How a part of a signal is read, by its shot and its position."""

    def dealt_to(self, index: ClientIndex) -> Iterator[ReadRequest]:
        by_tree: dict[str | None, list[int]] = {}
        for position, signal in enumerate(self.signals):
            by_tree.setdefault(signal.tree, []).append(position)
        timed = {n for n, each in enumerate(self.signals) if sets_time_context(each.expression)}
        is_spare = index.number >= len(self.shots)
        for shot in self.shots[index.number % len(self.shots) :: index.of]:
            for tree, positions in by_tree.items():
                alone = {n for n in positions if n in timed or (shot, n) in self.valueless}
                for batch in self._batches(positions, alone):
                    texts = tuple(self.signals[n].in_shot(shot).expression for n in batch)
                    ways = tuple(self.ways.get((shot, n)) for n in batch) if self.ways else ()
                    first = batch[0]
                    yield ReadRequest(
                        tree, shot, texts, batch, is_spare, first in alone, first in timed, ways
                    )

    def _batches(self, positions: list[int], alone: set[int]) -> Iterator[tuple[int, ...]]:
        together = [each for each in positions if each not in alone]
        for first in range(0, len(together), self.batch):
            yield tuple(together[first : first + self.batch])
        yield from ((each,) for each in sorted(alone))
