"""TDI's arithmetic, whose types and rounding differ from numpy's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import limits
from .descriptors import Opcode, Value
from .errors import BuiltinError, Status, too_big

UNARY: dict[int, np.ufunc] = {
    Opcode.SIN: np.sin,
    Opcode.COS: np.cos,
    Opcode.TAN: np.tan,
    Opcode.UNARY_MINUS: np.negative,
}
BINARY: dict[int, np.ufunc] = {
    Opcode.ADD: np.add,
    Opcode.SUBTRACT: np.subtract,
    Opcode.MULTIPLY: np.multiply,
    Opcode.DIVIDE: np.divide,
}
# The NaN, by size, that MDSplus gives for division by zero and for any infinite or NaN operand.
_INVALID = {4: 0x7FBF_FFFF, 8: 0x7FF7_FFFF_FFFF_FFFF}


def unary(opcode: int, operand: Value) -> Value:
    x = _numeric(operand)
    with np.errstate(all="ignore"):
        if opcode == Opcode.UNARY_MINUS:
            out = _result(x.shape, "f" if x.dtype.kind == "f" else "i", x.itemsize)
            np.negative(x, out=out, dtype=out.dtype, casting="unsafe")
            _invalidate(out, ~np.isnan(x))  # here alone, an infinity survives
            return _finish(out)
        # Computed in float64 and then rounded, which gives MDSplus's very bits.
        out = _result(x.shape, "f", max(4, x.itemsize))
        UNARY[opcode](x.astype(out.dtype, copy=False), out=out, dtype=np.float64)
    return _finish(out, x)


def binary(opcode: int, left: Value, right: Value) -> Value:
    x, y = _numeric(left), _numeric(right)
    if x.ndim and y.ndim and x.shape != y.shape:
        raise BuiltinError(Status.TdiMISMATCH, f"{x.shape} and {y.shape}")
    # The wider size and the more general kind, each on its own: int32 + float32 is float32.
    kind = min(x.dtype.kind, y.dtype.kind, key="fiu".index)
    out = _result(x.shape or y.shape, kind, max(x.itemsize, y.itemsize))
    with np.errstate(all="ignore"):
        x, y = x.astype(out.dtype, copy=False), y.astype(out.dtype, copy=False)
        if opcode != Opcode.DIVIDE:
            BINARY[opcode](x, y, out=out)
        elif kind == "f":
            np.divide(x, y, out=out)
            _invalidate(out, y != 0)
        else:
            np.floor_divide(x - np.fmod(x, y), y, out=out)  # towards zero; n / 0 is 0
    return _finish(out, x, y)


def _numeric(value: Value) -> NDArray[Any]:
    if isinstance(value, str):
        raise BuiltinError(Status.TdiINVDTYDSC, "arithmetic on text")
    return np.asarray(value)


def _result(shape: tuple[int, ...], kind: str, size: int) -> NDArray[Any]:
    out = np.empty(shape, f"{kind}{size}")  # untouched so far, so it costs no memory yet
    if out.nbytes > limits.ARRAY_BYTES:
        raise too_big("the size of an array", limits.ARRAY_BYTES)
    return out


def _invalidate(out: NDArray[Any], valid: NDArray[np.bool_]) -> None:
    if not valid.all():
        out.view(f"u{out.itemsize}")[np.broadcast_to(~valid, out.shape)] = _INVALID[out.itemsize]


def _finish(out: NDArray[Any], *operands: NDArray[Any]) -> Value:
    for operand in operands:
        if operand.dtype.kind == "f":
            _invalidate(out, np.isfinite(operand))
    return out if out.ndim else out[()]
