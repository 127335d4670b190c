"""Values as TDI writes them out, and the values of such texts."""

import math
import re
from collections.abc import Sequence

import numpy as np

from mdsbench.model.recording import Argument, Shot
from mdsbench.model.spans import Span
from mdsbench.tdi import syntax

_MOST_ELEMENTS, _LONGEST_TEXT = 100, 1000
_TEXT = re.compile(r""""((?:[^"\\]|\\[\\"'])*)(?:\\0)?"|'((?:[^'\\]|\\[\\"'])*)'""")
_NUMBER = re.compile(
    r"([-+]?(?:\d{1,20}\.?\d*|\.\d+))(?:[de]([-+]?\d{1,3})|[bwlq]u?)?", re.I | re.A
)
_PASSING = ("ref", "val", "long", "quadword", "float", "dble", "ft_float", "fs_float")


def written(value: Argument) -> str:
    """The value in TDI. It is empty for one that is too long, or has no plain form."""
    if value is None:
        return "*"
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        is_plain = len(value) <= _LONGEST_TEXT and value.isascii() and value.isprintable()
        return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", value)) if is_plain else ""
    if isinstance(value, np.ndarray):
        if not value.ndim:
            return written(value[()])
        elements = [written(each) for each in value] if 0 < value.size <= _MOST_ELEMENTS else [""]
        return f"[{','.join(elements)}]" if all(elements) else ""
    if isinstance(value, np.integer):
        return f"{value}" if abs(int(value)) < 2**31 else f"{value}Q"
    if isinstance(value, np.floating) and math.isfinite(value):
        digits, _, exponent = str(value).partition("e")
        if value.itemsize == 4:
            return f"{digits}E{int(exponent)}" if exponent else digits
        return f"{digits}D{int(exponent or 0)}"
    return ""


def text_in(literal: str) -> str | None:
    found = _TEXT.fullmatch(_passed(literal))
    return re.sub(r"\\(.)", r"\1", found[1] or found[2] or "") if found else None


def number_in(literal: str) -> float | None:
    found = _NUMBER.fullmatch(_passed(literal))
    number = float(f"{found[1]}e{found[2] or 0}") if found else math.inf
    return number if math.isfinite(number) else None


def shot_in(literals: Sequence[str]) -> Shot | None:
    """The shot that the arguments of an open or a close name."""
    tree, number = (text_in(literals[0]), number_in(literals[1])) if literals[1:] else (None, None)
    if tree and number is not None and number.is_integer():
        return Shot(tree.strip().lower(), int(number))
    return None


def span_in(literals: Sequence[str]) -> Span | None:
    """The arguments of a SetTimeContext, unless one of them is computed."""
    is_known = all(
        each.lower() in ("*", "$missing") or number_in(each) is not None for each in literals
    )
    return Span(*map(number_in, literals)) if is_known else None


def _passed(literal: str) -> str:
    """The literal within ref("lab") or float(1)."""
    call = syntax.sole_call(literal, _PASSING)
    return ",".join(call.arguments) if call else literal
