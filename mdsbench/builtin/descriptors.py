"""What MDSplus calls descriptors: the values, references and records that trees hold."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import codec, limits
from .errors import too_big, unsupported


class Dtype(IntEnum):
    """Type codes other than the numbers'. Some are here only to be refused by name."""

    MISSING = 0
    TEXT = 14
    SERIALIZED = 24
    IDENT = 191
    NID = 192
    PATH = 193
    PARAMETER = 194
    SIGNAL = 195
    DIMENSION = 196
    WINDOW = 197
    SLOPE = 198
    FUNCTION = 199
    RANGE = 201
    WITH_UNITS = 211
    CALL = 212
    WITH_ERROR = 213
    LIST = 214
    DICTIONARY = 216
    OPAQUE = 217


class Opcode(IntEnum):
    """TDI's built-in functions. DIM_OF and EXPT are here only to be refused by name."""

    VALUE = 30
    ADD = 38
    COMMA = 98
    COS = 106
    DATA = 112
    DECOMPRESS = 120
    DIM_OF = 127
    DIVIDE = 129
    EQUALS = 152
    EXT_FUNCTION = 162
    MULTIPLY = 247
    SIN = 318
    STATEMENT = 331
    SUBTRACT = 336
    TAN = 340
    UNARY_MINUS = 350
    EXPT = 387
    SHOT = 388


_NUMBERS = {2: "u1", 3: "u2", 4: "u4", 5: "u8", 6: "i1", 7: "i2", 8: "i4", 9: "i8"}
_NUMBERS |= {52: "f4", 53: "f8"}
NUMPY_TYPES: dict[int, np.dtype[Any]] = {code: np.dtype(f"<{t}") for code, t in _NUMBERS.items()}
TYPE_CODES = {dtype: code for code, dtype in NUMPY_TYPES.items()}


@dataclass(frozen=True, slots=True)
class Ident:
    """A variable, such as `_data`."""

    name: str


@dataclass(frozen=True, slots=True)
class Nid:
    """A node, by its number."""

    number: int


@dataclass(frozen=True, slots=True)
class NodePath:
    """A node, by its path or tag."""

    path: str


@dataclass(frozen=True, slots=True)
class RecordDescriptor:
    """A function call, signal or the like. Only a function has an opcode."""

    dtype: int
    slots: tuple[Descriptor, ...]
    opcode: int | None = None


@dataclass(frozen=True, slots=True)
class Compressed:
    """An array as it is stored, not yet decompressed."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    stream: memoryview
    gzip: bool = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def expand(self) -> NDArray[Any]:
        if self.gzip:
            flat = np.frombuffer(codec.inflate(self.stream, self.nbytes), self.dtype)
        else:
            flat = codec.decode(self.stream, self.dtype, math.prod(self.shape))
        return flat.reshape(self.shape)


Value: TypeAlias = NDArray[Any] | np.generic | str
# None is an omitted slot. Lists and dictionaries occur only in getMany.
Descriptor: TypeAlias = (
    Value
    | Ident
    | Nid
    | NodePath
    | RecordDescriptor
    | Compressed
    | list["Descriptor"]
    | dict[str, "Descriptor"]
    | None
)


def call(opcode: Opcode, *slots: Descriptor) -> RecordDescriptor:
    return RecordDescriptor(Dtype.FUNCTION, slots, opcode)


def name_of(kind: type[IntEnum], code: int) -> str:
    """A code's name for use in a message, or failing that its number."""
    try:
        return kind(code).name.lower()
    except ValueError:
        return str(code)


def as_value(value: object) -> Value:
    """Check a value that a caller gave us, and put it in the form the other modules assume."""
    if isinstance(value, str):
        return value
    if not isinstance(value, np.ndarray | np.generic):
        raise unsupported(f"values of type {type(value).__name__}; use numpy's types or str")
    dtype = value.dtype.newbyteorder("<") if value.dtype.kind in "iuf" else value.dtype
    if dtype not in TYPE_CODES:
        raise unsupported(f"values of type {value.dtype}")
    if value.nbytes > limits.ARRAY_BYTES:
        raise too_big("the size of an array", limits.ARRAY_BYTES)
    if value.ndim > limits.RANK:
        raise too_big("the rank of an array", limits.RANK)
    array = np.asarray(value, dtype)
    return array if array.ndim else array[()]


def encode_text(text: str) -> bytes:
    # MDSplus's text is bytes in no set encoding; surrogates carry those that are not UTF-8.
    try:
        data = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise unsupported("text that is not valid Unicode") from None
    if len(data) > limits.TEXT_BYTES:
        raise too_big("the length of a text", limits.TEXT_BYTES)
    return data


def decode_text(data: bytes | memoryview) -> str:
    return str(data, "utf-8", "surrogateescape")
