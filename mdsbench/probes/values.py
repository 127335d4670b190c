"""What a sample of a node's values says: whether they compress, and whether their type is wide."""

import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdsbench.builtin import codec
from mdsbench.builtin.descriptors import NUMPY_TYPES
from mdsbench.model.survey import Kind, NarrowForm, Node
from mdsbench.probes.records import Contents, StoredArray

LEAST_PLAIN_BYTES, LEAST_WIDE_BYTES = 64_000, 1_000_000
"""Smaller values are not worth a look, since storing them better would save too little."""
_PLAIN_KINDS = (Kind.ARRAY, Kind.SIGNAL, Kind.SEGMENTS)
_SLICES, _SLICE_VALUES = 4, 4096
_MOST_STREAM_BYTES = 2**25
_FEWEST_LEVELS = 16
"""Flags and constants look like counts, but compression has already taken all their room."""
_MOST_COUNTS = 2**15 - 1


def look_at_values(node: Node, contents: Contents, plain_bytes: int) -> None:
    """`plain_bytes` is the size of all its arrays that are not compressed."""
    arrays = [each for each in contents.arrays if each.dtype in NUMPY_TYPES and each.bytes]
    plain = [each for each in arrays if not each.method]
    if plain and plain_bytes >= LEAST_PLAIN_BYTES:
        packed = sum(n.bytes * _share_left_by_compression(_sample(n)) for n in plain)
        saved = plain_bytes * (1 - packed / sum(each.bytes for each in plain))
        node.compressed_bytes = max(1, round(node.stored_bytes - saved))
    main = arrays if node.segments else arrays[:1]
    size = node.bytes if node.segments else sum(each.bytes for each in main)
    is_stored_as_read = node.kind in _PLAIN_KINDS and "$value" not in contents.calls
    if (
        main
        and is_stored_as_read
        and size >= LEAST_WIDE_BYTES
        and NUMPY_TYPES[main[0].dtype].kind == "f"
    ):
        # A compressed array can be sampled only from its start, where a trace may still be idle.
        for is_whole in (False, True)[: 1 + any(each.method for each in main)]:
            values = np.concatenate([_sample(each, is_whole) for each in main])
            if not (step := step_of(values)) and not _fits_float32(values):
                return
        if len(np.unique(values)) >= _FEWEST_LEVELS:
            node.narrow = _narrow_form(values, step, node.stored_bytes, size)


def _narrow_form(values: NDArray[Any], step: float | None, stored: int, size: int) -> NarrowForm:
    """Its size is what the type alone saves, since compression may be had without it."""
    narrow = np.round(values / step).astype("<i2") if step else values.astype("<f4")
    share = narrow.nbytes * _share_left_by_compression(narrow)
    share /= values.nbytes * _share_left_by_compression(values)
    dtype = "float32" if _fits_float32(values) else str(values.dtype)
    return NarrowForm(step, dtype, round(stored - min(stored, size) * (1 - min(1, share))))


def step_of(values: NDArray[Any]) -> float | None:
    """The number that gives exactly these values from 16-bit counts, if there is one."""
    levels = np.unique(values)
    if not np.isfinite(levels).all():
        return None
    if len(levels) < _FEWEST_LEVELS:
        return 1.0  # These are too few to tell, so they rule nothing out.
    exact, gaps = levels.astype("f8"), np.diff(levels.astype("f8"))
    if np.abs(exact).max() > 1.01 * _MOST_COUNTS * gaps.min():
        return None
    rough = (exact[-1] - exact[0]) / np.round(gaps / gaps.min()).sum()
    counts = np.round(exact / rough)
    fitted = float(counts @ exact / (counts @ counts))
    # A digitizer's step is a short decimal, or was rounded to float32 when it was applied.
    decimals = [float(f"{fitted:.{digits}g}") for digits in range(1, 18)]
    nearest = [math.nextafter(fitted, 0), math.nextafter(fitted, math.inf)]
    for step in [*decimals, float(np.float32(fitted)), *nearest]:
        if np.array_equal((counts * step).astype(levels.dtype), levels):
            return step if np.abs(counts).max() <= _MOST_COUNTS else None
    return None


def _fits_float32(values: NDArray[Any]) -> bool:
    with np.errstate(over="ignore"):
        return values.itemsize == 8 and np.array_equal(values.astype("f4"), values, equal_nan=True)


def _share_left_by_compression(values: NDArray[Any]) -> float:
    return min(1, len(codec.encode(values)) / values.nbytes)


def _sample(array: StoredArray, is_whole: bool = False) -> NDArray[Any]:
    dtype = NUMPY_TYPES[array.dtype]
    count = array.bytes // dtype.itemsize
    if not array.method:
        length = min(_SLICE_VALUES, count)
        firsts = np.linspace(0, count - length, min(_SLICES, count // length)).astype(int).tolist()
        size = dtype.itemsize
        slices = (array.place.read(array.at + first * size, length * size) for first in firsts)
        return np.frombuffer(b"".join(slices), dtype)
    # No stream is much longer than its values, so this much of it holds them.
    count = min(count, _MOST_STREAM_BYTES // dtype.itemsize if is_whole else _SLICE_VALUES)
    size = min(array.stored_bytes, 2 * (count + 1024) * dtype.itemsize)
    stream = array.place.read(array.at, size)
    if array.method == "gzip":
        return np.frombuffer(zlib.decompressobj().decompress(stream, count * dtype.itemsize), dtype)
    return codec.decode(memoryview(stream), dtype, count)
