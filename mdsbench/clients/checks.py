"""Checking a value that was read, fast enough to do it for every read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Protocol

import numpy as np
import xxhash
from numpy.typing import NDArray

from mdsbench.builtin.errors import REFUSAL
from mdsbench.clients.failures import GaveUpError, describe
from mdsbench.clients.requests import ReadRequest
from mdsbench.engines.thin import AnswerError
from mdsbench.model.archive import BUILTIN_CANNOT
from mdsbench.model.spans import NO_SAMPLES
from mdsbench.model.tally import (
    CHANGED,
    EMPTY,
    NO_SUCH_NODE,
    ORDINARY_GAPS,
    PTDATA_FAILED,
    WRONG,
    SignalTotal,
    Tally,
    WayUsed,
)
from mdsbench.tdi.ranges import Way

Answer = Sequence[Any]
"""An expression's value and then its extras. Any of them may be an exception."""
Cost = tuple[float, int]
"""The seconds and the round trips that a request took."""

# Old releases put the facility before each name, as in %TREE-W-TreeNNF.
_TREE_ERROR = re.compile(r"%TREE-\w-(?:Tree)?(\w+)")
_NO_SUCH_SHOT = ("FOPENR", "FILE_NOT_FOUND", "TREENF", "NOPATH")
_NO_DATA = {"NODATA": EMPTY, "NNF": NO_SUCH_NODE}
_FAULT_IN_THE_EXPRESSION = "%TDI-"


def as_array(value: object) -> NDArray[Any]:
    """A value in the one form that every engine and mode can agree on."""
    array = np.asarray(value, order="C")
    if array.dtype.char in "qQ":  # numpy has two names for each 64-bit integer.
        return array.view(array.dtype.str)
    if array.dtype.kind not in "US":
        return array
    # The libraries differ on whether text is bytes, and on whether it keeps its padding.
    texts = [each.encode() if isinstance(each, str) else each for each in array.ravel().tolist()]
    return np.array([text.rstrip() for text in texts], "S").reshape(array.shape)


def digest(array: NDArray[Any]) -> str:
    # The memory of an array of objects, such as a TDI list, holds only their addresses.
    content = repr(array.tolist()).encode() if array.dtype.hasobject else array.data
    return f"{array.dtype.char}{array.shape}{xxhash.xxh3_64_hexdigest(content)}"


class Checker(Protocol):
    def takes_for_missing_shot(self, request: ReadRequest, error: Exception, tally: Tally) -> bool:
        """Whether a tree that would not open is an ordinary missing shot."""

    def judge(
        self, request: ReadRequest, answers: Sequence[Answer], cost: Cost, tally: Tally
    ) -> list[int]:
        """The size of each good read, and 0 for the others. Raises errors that it cannot place."""


@dataclass(frozen=True)
class KnownDigests:
    """Checks reads of fixtures, where anything but the right value is a failure."""

    accepted: Mapping[tuple[int, str], frozenset[str]]
    """The right digests, by shot and expression."""

    def takes_for_missing_shot(self, request: ReadRequest, error: Exception, tally: Tally) -> bool:
        return False

    def judge(
        self, request: ReadRequest, answers: Sequence[Answer], cost: Cost, tally: Tally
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


@dataclass(frozen=True)
class SignalChecker:
    """Checks a site's own signals. No value is known, so it keeps a ledger to compare cases by."""

    def takes_for_missing_shot(self, request: ReadRequest, error: Exception, tally: Tally) -> bool:
        if not is_missing_shot(error):
            return False
        tally.ledger.add_missing_shot(str(request.tree), request.shot)
        return True

    def judge(
        self, request: ReadRequest, answers: Sequence[Answer], cost: Cost, tally: Tally
    ) -> list[int]:
        seconds, round_trips = cost[0] / len(answers), cost[1]
        sizes = []
        reads = zip(request.signals, request.expressions, answers, strict=True)
        for (signal, text, answer), way in zip_longest(reads, request.ways):
            entry = tally.ledger.signals.setdefault(signal, SignalTotal())
            gap = gap_in(text, answer)
            is_read = gap is None and (not way or _took(way, text, answer, request.shot, tally))
            tally.add_step("read" if is_read else "missing", seconds, round_trips=round_trips)
            if way and (is_read or (gap is None and way.name == NO_SAMPLES)):
                enter_way(entry, request.shot, way)
            if is_read:
                sizes.append(_enter(entry, request.shot, answer))
                entry.seconds += seconds
                if len(answers) == 1:
                    entry.round_trips += round_trips
            else:
                sizes.append(0)
                if gap:
                    _enter_gap(entry, request.shot, gap, tally)
            round_trips = 0  # The rest of a batch came with its first read.
        return sizes


def is_missing_shot(error: Exception) -> bool:
    return _tree_error(error) in _NO_SUCH_SHOT


def _tree_error(error: Exception) -> str:
    found = _TREE_ERROR.search(str(error))
    return found[1] if found else ""


def gap_in(expression: str, answer: Answer) -> str | None:
    """Why there is no value, if there is none."""
    value = answer[0]  # The extras may fail: a scalar has no time base, and that is no fault.
    if isinstance(value, Exception):
        return reason_for(value)
    if value is None or not (array := as_array(value)).size:
        return EMPTY
    failed = "ptdata" in expression.lower() and array.shape == (1,) and array[0] == 0
    return PTDATA_FAILED if failed else None


def is_explained(error: Exception) -> bool:
    """Whether the error is the data's or the expression's, and so cannot be the connection's."""
    return (
        _tree_error(error) in _NO_DATA
        or _FAULT_IN_THE_EXPRESSION in str(error)
        or isinstance(error, AnswerError)
    )


def reason_for(error: Exception) -> str:
    if refused := str(error).partition(REFUSAL)[2]:
        return BUILTIN_CANNOT + refused[:100]
    if reason := _NO_DATA.get(_tree_error(error)):
        return reason
    if _FAULT_IN_THE_EXPRESSION in str(error):
        return str(error)[str(error).index(_FAULT_IN_THE_EXPRESSION) :][:200]
    return str(error)[:200] if isinstance(error, AnswerError) else describe(error)


def _took(way: Way, text: str, answer: Answer, shot: int, tally: Tally) -> bool:
    """Whether the answer holds samples, and any part is the one that was checked beforehand."""
    if way.digest and digest(as_array(answer[0])) != way.digest:
        tally.add_error(CHANGED, f"{text} of shot {shot}, whose {way.name} gave other values")
        return False
    return way.name != NO_SAMPLES


def enter_way(entry: SignalTotal, shot: int, way: Way) -> None:
    entry.ways.setdefault(way.name, WayUsed()).merge(WayUsed(1, [shot], way.tdi))
    entry.ranged += way.is_ranged
    entry.resampled += way.is_resampled


def _enter_gap(entry: SignalTotal, shot: int, gap: str, tally: Tally) -> None:
    entry.add_gap(gap, shot)
    if _FAULT_IN_THE_EXPRESSION in gap:
        tally.add_error("bad expression", gap)
    elif gap not in ORDINARY_GAPS and not gap.startswith(BUILTIN_CANNOT):
        tally.add_error("error", gap)


def _enter(entry: SignalTotal, shot: int, answer: Answer) -> int:
    arrays = [
        as_array(part) for part in answer if not (part is None or isinstance(part, Exception))
    ]
    size = sum(array.nbytes for array in arrays)
    entry.add_read(size, xxhash.xxh32_intdigest(f"{shot}{[*map(digest, arrays)]}".encode()))
    return size
