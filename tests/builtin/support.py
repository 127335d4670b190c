from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from mdsbench.builtin import BuiltinError

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
DTYPES = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8"]


def assert_same(got, expected):
    """Equal to the bit, so that NaNs and negative zeros count."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


@contextmanager
def fails(status, match=None):
    with pytest.raises(BuiltinError, match=match) as caught:
        yield
    assert caught.value.status == status


def damaged(data, edits):
    """`data` with some bytes replaced. Positions wrap round."""
    result = bytearray(data)
    for position, byte in edits:
        result[position % len(result)] = byte
    return bytes(result)


def open_files(folder):
    """The files under `folder` that this process has open."""
    links = (link.resolve() for link in Path("/proc/self/fd").iterdir())
    return [path for path in links if path.is_relative_to(folder.resolve())]
