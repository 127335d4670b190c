import subprocess
import sys
import zlib
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdsbench.builtin import BuiltinError, Status, codec, codec_available
from mdsbench.builtin.files import LocalFiles
from mdsbench.builtin.reader import TreeReader

from .small import GOLDEN
from .support import DTYPES, assert_same, damaged, fails, seeded

pytestmark = pytest.mark.no_server

INT16 = np.dtype("i2")
EXAMPLE = bytes.fromhex("43 01 8d 00 8c c1 90 01 25 13")


@st.composite
def walks(draw):
    """Random walks with outliers, of lengths on both sides of a block."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.sampled_from([0, 1, 2, 511, 1023, 1024, 1025, 3000]))
    step = 2 ** draw(st.integers(0, 40))
    walk = random.integers(-step, step, count).cumsum()
    outliers = random.random(count) < draw(st.sampled_from([0, 0.01, 0.5]))
    walk[outliers] = random.integers(-(2**63), 2**63, outliers.sum())
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    return walk.astype(f"i{dtype.itemsize}").view(dtype)


def block(width, count, wide, exceptions, fields=0, size=16):
    header = width | count - 1 << 6 | wide - 1 << 16 | exceptions << 22
    return memoryview((header | fields << 32).to_bytes(size, "little"))


def test_a_worked_example():
    values = np.array([100, 101, 99, 99, 5000, 5001], INT16)
    assert codec_available()
    assert codec.encode(values) == EXAMPLE
    assert_same(codec.decode(memoryview(EXAMPLE), INT16, 6), values)


@pytest.mark.parametrize("node", ["F32_CMP", "I16_CMP", "F64_CMP", "F32_2D", "ZEROS"])
def test_our_stream_is_the_one_mdsplus_wrote(node):
    with closing(TreeReader("golden", 42, LocalFiles(str(GOLDEN)))) as reader:
        stored = reader.record(reader.find(node))
    assert codec.encode(stored.expand()) == stored.stream


@seeded
@given(walks())
def test_round_trip(array):
    assert_same(codec.decode(codec.encode(array), array.dtype, array.size), array)


def test_the_worst_case_fits():
    array = np.tile(np.array([0, 255], np.uint8), 5000)
    assert_same(codec.decode(codec.encode(array), array.dtype, array.size), array)


@seeded
@given(walks().filter(len), st.integers(0))
def test_a_stream_cut_anywhere_is_refused(array, cut):
    stream = codec.encode(array)
    with fails(Status.TreeBADRECORD):
        codec.decode(stream[: cut % len(stream)], array.dtype, array.size)


@seeded
@given(walks().filter(len), st.lists(st.tuples(st.integers(0), st.integers(0, 255)), min_size=1))
def test_a_damaged_stream_gives_the_right_size_or_an_error(array, edits):
    stream = memoryview(damaged(codec.encode(array), edits))
    with suppress(BuiltinError):
        assert codec.decode(stream, array.dtype, array.size).shape == array.shape


@pytest.mark.parametrize(
    "stream",
    [
        pytest.param(block(33, 2, 1, 0), id="fields too wide"),
        pytest.param(block(1, 2, 33, 1), id="exceptions too wide"),
        pytest.param(block(1, 3, 1, 0), id="more units than the array has"),
        pytest.param(block(1, 2, 8, 1, fields=0b11), id="more markers than exceptions"),
        pytest.param(block(0, 2, 8, 1), id="exceptions but no room for a marker"),
        pytest.param(block(1, 2, 32, 1023), id="exceptions past the end"),
    ],
)
def test_impossible_blocks(stream):
    with fails(Status.TreeBADRECORD):
        codec.decode(stream, INT16, 2)


def test_inflation_must_give_the_declared_size():
    stream = memoryview(zlib.compress(bytes(1000)))
    assert codec.inflate(stream, 1000) == bytes(1000)
    for data, size in (stream, 0), (stream, 999), (stream, 1001), (stream[:-1], 1000), (b"xx", 1):
        with fails(Status.TreeBADRECORD):
            codec.inflate(data, size)


def test_without_the_extension_only_the_codec_is_missing():
    script = f"""
import sys
sys.modules["mdsbench.builtin._delta"] = None
from mdsbench.builtin import *
tree = Tree("golden", 42, {str(GOLDEN)!r})
print(codec_available(), tree.evaluate("F32_RAW").size)
tree.evaluate("F32_CMP")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "False 5000\n"
    assert "BuiltinError" in done.stderr
    assert "a C compiler is needed" in done.stderr
