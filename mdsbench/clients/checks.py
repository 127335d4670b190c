"""Checking a value that was read, fast enough to do it for every read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import xxhash
from numpy.typing import NDArray

from mdsbench.clients.job import Request


def as_array(value: object) -> NDArray[Any]:
    """A value in the one form that every engine and mode can agree on."""
    array = np.asarray(value, order="C")
    return np.asarray(np.char.encode(array, "utf-8")) if array.dtype.kind == "U" else array


def digest(array: NDArray[Any]) -> str:
    return f"{array.dtype.str}{array.shape}{xxhash.xxh3_64_hexdigest(array.data)}"


class Checker(Protocol):
    def accepts(self, request: Request, value: NDArray[Any]) -> bool: ...


@dataclass(frozen=True)
class KnownDigests:
    by_expression: Mapping[str, frozenset[str]]

    def accepts(self, request: Request, value: NDArray[Any]) -> bool:
        return digest(value) in self.by_expression[request.expression]
