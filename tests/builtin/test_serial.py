import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from mdsthin.descriptors import Descriptor as ThinDescriptor

from mdsbench.builtin import BuiltinError, Status, codec, limits
from mdsbench.builtin.descriptors import (
    Compressed,
    Ident,
    Nid,
    NodePath,
    Opcode,
    RecordDescriptor,
    call,
)
from mdsbench.builtin.serial import pack, unpack

from .support import DTYPES, assert_same, damaged, fails, seeded

pytestmark = pytest.mark.no_server

dtypes = st.sampled_from(DTYPES).map(np.dtype)
arrays = hnp.arrays(dtypes, hnp.array_shapes(min_side=0, max_side=4))
texts = st.text(max_size=12)
leaves = st.one_of(
    texts,
    dtypes.flatmap(hnp.from_dtype),
    arrays,
    arrays.map(lambda a: Compressed(a.dtype, a.shape, codec.encode(a))),
    st.builds(Ident, texts),
    st.builds(NodePath, texts),
    st.builds(Nid, st.integers(0, 2**32 - 1)),
)
descriptors = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(texts, inner, max_size=3),
        st.builds(
            RecordDescriptor,
            st.integers(194, 213),
            st.lists(inner | st.none(), max_size=3).map(tuple),
            st.none() | st.integers(0, 65535),
        ),
    ),
    max_leaves=6,
)


def comparable(item):
    match item:
        case np.ndarray() | np.generic():
            return type(item), item.dtype, item.shape, item.tobytes()
        case Compressed():
            return "compressed", comparable(item.expand())
        case RecordDescriptor():
            return item.dtype, item.opcode, comparable(list(item.slots))
        case list():
            return [comparable(child) for child in item]
        case dict():
            return {key: comparable(child) for key, child in item.items()}
    return item


@seeded
@given(descriptors, st.binary(max_size=4))
def test_round_trip(item, trailing):
    assert comparable(unpack(pack(item) + trailing)) == comparable(item)


@seeded
@given(arrays.filter(np.size))
def test_mdsthin_reads_our_arrays(array):
    assert ThinDescriptor.unpack(bytearray(pack(array))).data().tobytes() == array.tobytes()


@seeded
@given(descriptors, st.integers(0))
def test_a_descriptor_cut_anywhere_is_refused(item, cut):
    data = pack(item)
    with fails(Status.TreeBADRECORD):
        unpack(data[: cut % len(data)])


@seeded
@given(descriptors, st.lists(st.tuples(st.integers(0), st.integers(0, 255)), min_size=1))
def test_damage_gives_a_sound_descriptor_or_an_error(item, edits):
    with suppress(BuiltinError):
        got = unpack(damaged(pack(item), edits))
        assert pack(unpack(pack(got))) == pack(got)


def test_arrays_are_not_copied():
    data = bytearray(pack([np.zeros(3, np.uint8)]))
    (array,) = unpack(data)
    data[-1] = 7
    assert_same(array, np.array([0, 0, 7], np.uint8))


def test_nesting_is_limited():
    data = pack(call(Opcode.SIN, np.int32(1)))
    with fails(Status.TdiRECURSIVE):
        unpack(data[:18] * 2000 + data[18:])


def test_the_number_of_items_is_limited():
    with fails(Status.TdiTOO_BIG):
        unpack(pack([None] * (limits.ITEMS + 1)))


def test_a_small_stream_cannot_claim_a_huge_array():
    data = bytearray(pack(Compressed(np.dtype("u1"), (4,), memoryview(b"1234"))))
    struct.pack_into("<I", data, 12, limits.ARRAY_BYTES + 1)
    with fails(Status.TdiTOO_BIG):
        unpack(data)


def test_other_decompression_routines_are_refused_by_name():
    data = pack(Compressed(np.dtype("u1"), (4,), memoryview(b"1234"), gzip=True))
    with fails(Status.TdiNO_OPC, "libMdsShr->custom"):
        unpack(data.replace(b"gunzip", b"custom"))
