"""Checking a value that was read, fast enough to do it for every read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import xxhash
from numpy.typing import NDArray

from mdsbench.clients.failures import WRONG, GaveUpError
from mdsbench.clients.requests import Request
from mdsbench.hosts.sockets import Traffic
from mdsbench.result.tally import Tally

Answer = Sequence[Any]
"""An expression's value and then its extras. Any of them may be an exception."""


def as_array(value: object) -> NDArray[Any]:
    """A value in the one form that every engine and mode can agree on."""
    array = np.asarray(value, order="C")
    if array.dtype.kind not in "US":
        return array
    # The libraries differ on whether text is bytes, and on whether it keeps its padding.
    texts = [each.encode() if isinstance(each, str) else each for each in array.ravel().tolist()]
    return np.array([text.rstrip() for text in texts], "S").reshape(array.shape)


def digest(array: NDArray[Any]) -> str:
    return f"{array.dtype.char}{array.shape}{xxhash.xxh3_64_hexdigest(array.data)}"


class Checker(Protocol):
    itemises: ClassVar[bool]
    """Whether it wants the traffic of each request."""

    def excuses(self, request: Request, error: Exception, tally: Tally) -> bool:
        """Whether a tree that would not open is an ordinary missing shot."""

    def judge(
        self,
        request: Request,
        answers: Sequence[Answer],
        seconds: float,
        traffic: Traffic | None,
        tally: Tally,
    ) -> list[int]:
        """The size of each good read, and 0 for the others. Raises errors that it cannot place."""


@dataclass(frozen=True)
class KnownDigests:
    """For fixtures: anything but the right value is a failure."""

    itemises: ClassVar[bool] = False
    accepted: Mapping[tuple[int, str], frozenset[str]]
    """By shot and expression."""

    def excuses(self, request: Request, error: Exception, tally: Tally) -> bool:
        return False

    def judge(
        self,
        request: Request,
        answers: Sequence[Answer],
        seconds: float,
        traffic: Traffic | None,
        tally: Tally,
    ) -> list[int]:
        sizes = []
        for expression, (value,) in zip(request.expressions, answers, strict=True):
            if type(value) is not np.ndarray:
                if isinstance(value, Exception):
                    raise value
                value = as_array(value)
            if digest(value) not in self.accepted[request.shot, expression]:
                raise GaveUpError(
                    WRONG,
                    f"{expression} in shot {request.shot} returned a wrong value. "
                    "Check the fixtures with `mdsbench trees verify`",
                )
            sizes.append(value.nbytes)
        return sizes
