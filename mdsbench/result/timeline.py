"""Reads over time, in a bounded number of buckets."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MOST_BUCKETS = 128


class Bucket(NamedTuple):
    reads: int = 0
    data_bytes: int = 0
    latency_total_s: float = 0
    latency_max_s: float = 0

    def joined(self, other: "Bucket") -> "Bucket":
        return Bucket(
            self.reads + other.reads,
            self.data_bytes + other.data_bytes,
            round(self.latency_total_s + other.latency_total_s, 7),
            round(max(self.latency_max_s, other.latency_max_s), 7),
        )


@dataclass
class Timeline:
    """A read falls in the bucket in which it ended. Buckets double in width as time goes on."""

    width_s: float = 0.25
    buckets: dict[int, Bucket] = field(default_factory=dict)

    def add(
        self, ended: NDArray[np.float64], latency: NDArray[np.float64], sizes: NDArray[np.float64]
    ) -> None:
        while ended.max() >= self.width_s * _MOST_BUCKETS:
            self._widen()
        indices = (ended // self.width_s).astype(int)
        for index in set(indices.tolist()):
            waits, size = latency[indices == index], int(sizes[indices == index].sum())
            self._put(index, Bucket(len(waits), size, float(waits.sum()), float(waits.max())))

    def merge(self, other: "Timeline") -> None:
        while self.width_s < other.width_s:
            self._widen()
        for index, bucket in other.buckets.items():
            self._put(int(index * other.width_s / self.width_s), bucket)

    def _widen(self) -> None:
        narrow = Timeline(self.width_s, self.buckets)
        self.width_s, self.buckets = 2 * self.width_s, {}
        self.merge(narrow)

    def _put(self, index: int, bucket: Bucket) -> None:
        self.buckets[index] = self.buckets.get(index, Bucket()).joined(bucket)
