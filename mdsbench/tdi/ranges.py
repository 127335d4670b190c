"""The TDI that reads a part of a signal. No way suits every node, and a wrong one is silent.

A time context does nothing to an unsegmented node. A subscript has a segmented node read whole.
With no step, it takes one value a second from any signal whose times are stored as an array.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mdsbench.model.spans import CONTEXT, NO_SAMPLES, NO_WAY, SUBSCRIPT, Span
from mdsbench.tdi.literals import span_in
from mdsbench.tdi.syntax import operand, split, tokens_in

CLEAR_CONTEXT = "SetTimeContext(*,*,*)"
_VALUE = "_mdsbench_part"


@dataclass(frozen=True)
class Way:
    """How one signal of one shot is read. By default it is read whole."""

    name: str = NO_WAY
    """One of the ways in `model/spans.py`, or one of its reasons for having none."""
    tdi: str = ""
    """What `time_context` or `subscript` gave for it."""
    is_ranged: bool = False
    is_resampled: bool = False
    digest: str = ""
    """Of the value that was checked against the whole signal."""

    def parts(self, expression: str, extras: Sequence[str] = ()) -> list[str]:
        """The text for the value, and one for each function such as dim_of."""
        if self.name == SUBSCRIPT:
            return parts_of(subscripted(expression, self.tdi), extras)
        parts = parts_of(expression, extras)
        if self.name == NO_SAMPLES:
            # Asking costs its time, but an answer with no value would crash mdsip in a getMany.
            parts = [f"if_error(size({operand(each)}),0)" for each in parts]
        if self.name in (CONTEXT, NO_SAMPLES) and self.tdi:
            return [within(self.tdi, each) for each in parts]
        return parts


def parts_of(expression: str, extras: Sequence[str]) -> list[str]:
    """The expression, and what is fetched with it, such as its dim_of."""
    return [expression, *(f"{of}({operand(expression)})" for of in extras)]


def time_context(span: Span) -> str:
    """The call that bounds every later read of a segmented node. It needs an open tree."""
    return f"SetTimeContext({','.join(map(time_in_tdi, (span.start, span.end, span.step)))})"


def within(context: str, expression: str) -> str:
    """Evaluates the expression in a time context, and leaves none behind even if it fails.

    It fails where the context leaves no value, since that would crash mdsip in a getMany.
    """
    reading = f"({_VALUE}=data({operand(expression)});if(kind({_VALUE})==0) abort();)"
    return f"{context};if_error({reading},({CLEAR_CONTEXT},abort()));{CLEAR_CONTEXT};{_VALUE}"


def subscript(span: Span, dimension: int = 0) -> str:
    """The brackets that pick the span, where time is that dimension of a signal."""
    times = (span.start, span.end, span.step) if span.step else (span.start, span.end)
    return f"[{'*,' * dimension}{':'.join(map(time_in_tdi, times))}]"


def subscript_by_times(span: Span, dimension: int = 0) -> str:
    """Brackets that list the signal's own times in the range, for times stored as an array."""
    times = f"dim_of($THIS,{dimension})"
    is_inside = f"{times}>={time_in_tdi(span.start)}&&{times}<={time_in_tdi(span.end)}"
    return f"[{'*,' * dimension}pack({times},{is_inside})]"


SUBSCRIPTS = {SUBSCRIPT: subscript, "subscript by times": subscript_by_times}


def middle_of(first: float, last: float, share: float) -> Span:
    """That share of the time between the two, from their middle on, in round numbers."""
    length = share * abs(last - first) or 1
    digits = 1 - math.floor(math.log10(length))
    start = round((first + last) / 2, digits)
    return Span(start, round(start + length, digits))


def subscripted(expression: str, brackets: str) -> str:
    is_one_word = len(tokens_in(expression)) == 1
    return f"{expression if is_one_word else f'({operand(expression)})'}{brackets}"


def range_in(expression: str) -> tuple[str, Span]:
    """The node and the times of a text such as X[1:2]. Any other text is given back whole."""
    node, _, inside = expression.removesuffix("]").partition("[")
    if expression.endswith("]") and [each.kind for each in tokens_in(node)] == ["node"]:
        times = split(inside, ":")
        if len(times) in (2, 3) and (span := span_in(times)):
            return node.strip(), span
    return expression, Span()


def time_in_tdi(time: float | None) -> str:
    """Without the D, TDI would round a time to single precision."""
    if time is None:
        return "*"
    digits, _, exponent = f"{time:.15g}".partition("e")
    return f"{digits}D{int(exponent or 0)}"
