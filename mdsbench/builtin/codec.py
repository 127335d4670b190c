"""The two ways bytes are compressed: MDSplus's delta method, and zlib."""

import importlib
import zlib
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import BuiltinError, Status, corrupt

_BLOCK_UNITS = 1024
_BLOCK_HEADER_BYTES = 4


def allocate(size: int) -> memoryview:
    """A buffer that, unlike a bytearray, is not zeroed first."""
    return np.empty(size, np.uint8).data


def bytes_of(array: NDArray[Any]) -> memoryview:
    """An array's elements in C order, copied only if they are not in it already."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


@cache
def _extension() -> ModuleType | None:
    try:
        return importlib.import_module("._delta", __package__)
    except ImportError:
        return None


def codec_available() -> bool:
    """Whether the delta codec was compiled at installation."""
    return _extension() is not None


def _delta() -> ModuleType:
    if (extension := _extension()) is None:
        raise BuiltinError(
            Status.MDSplusERROR,
            "the delta codec was not built: a C compiler is needed. "
            "Install one, with Python's headers, then reinstall mdsbench",
        )
    return extension


def _unit(dtype: np.dtype[Any]) -> int:
    return min(dtype.itemsize, 4)  # 8-byte elements are coded as two halves


def encode(array: NDArray[Any]) -> memoryview:
    """The delta stream of a little-endian array."""
    unit = _unit(array.dtype)
    units = array.nbytes // unit
    # At worst a difference is one bit wider than its unit.
    stream = allocate(array.nbytes + units // 8 + (units // _BLOCK_UNITS + 2) * _BLOCK_HEADER_BYTES)
    return stream[: _delta().encode(bytes_of(array), stream, unit, array.dtype.kind == "i")]


def decode(stream: memoryview, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    """The `count` elements in a delta stream."""
    array = np.empty(count, dtype)
    if not _delta().decode(stream, bytes_of(array), _unit(dtype)):
        raise corrupt("the delta stream is damaged or cut short")
    return array


def inflate(stream: memoryview, size: int) -> bytes:
    """The `size` bytes in a zlib stream. One that holds more is not inflated further."""
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(stream, size + 1)
    except zlib.error as error:
        raise corrupt(f"the zlib stream is damaged ({error})") from None
    if len(data) != size or not inflater.eof:
        raise corrupt(f"the zlib stream does not hold the {size:,} bytes it declares")
    return data
