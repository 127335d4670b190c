"""The untimed look that finds how a part of a signal can be read, by checking it against the whole.

It runs on a client host, in a probe.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdsbench.clients.checks import as_array, digest, is_explained
from mdsbench.clients.reader import value_or_error
from mdsbench.engines.base import EngineSession
from mdsbench.model.plan import Signal
from mdsbench.model.spans import (
    ALL_INSIDE,
    COARSE,
    CONTEXT,
    NO_SAMPLES,
    NO_TIME_BASE,
    SUBSCRIPT,
    Span,
)
from mdsbench.tdi import ranges
from mdsbench.tdi.ranges import Way
from mdsbench.tdi.requests import sets_time_context
from mdsbench.tdi.syntax import operand

Array = NDArray[Any]

_WHOLE = "_mdsbench_whole"
_SECONDS_IN = {
    r"s|sec(ond)?s?|time": 1.0,
    r"ms|msecs?|millisec(ond)?s?": 1e-3,
    r"us|usecs?|microsec(ond)?s?": 1e-6,
    r"ns|nsecs?|nanosec(ond)?s?": 1e-9,
}
_LEAST_COARSENING = 1.1
_MOST_SURPLUS = 1.25
"""MDSplus resamples each segment by itself, which gives a few more values than there are steps."""
_ROUNDING, _SINGLE_PRECISION, _ON_THE_EDGE = 1e-5, 2e-7, 0.01
_MOST_STEPS = 10_000_000


@dataclass(frozen=True)
class Trace:
    """A signal's values, with time as their first axis."""

    values: Array
    times: Array

    def inside(self, span: Span) -> range:
        """The places of the samples that are in the span."""
        first = 0 if span.start is None else np.searchsorted(self.times, span.start)
        if span.end is None:
            return range(first, len(self.times))
        return range(first, np.searchsorted(self.times, span.end, "right"))

    @property
    def spacing(self) -> float:
        return float(np.median(np.diff(self.times))) if self.times[1:].size else 0


def is_part_of(whole: Trace, part: Trace, span: Span) -> bool:
    """Whether it is the span of the whole signal, allowing for rounding at the edges."""
    count = len(part.times)
    if not 0 < count < len(whole.times) or part.values.shape != (count, *whole.values.shape[1:]):
        return False
    if span.step:
        return _is_resampled(whole, part, whole.inside(span), span.step)
    # Rounding may add a sample at either end, but may lose only one that lies on an edge.
    inside = whole.inside(span)
    needed = whole.inside(_edges_moved(span, whole.spacing, outwards=-1))
    return any(
        first <= needed.start
        and needed.stop <= first + count <= inside.stop + 1
        and np.array_equal(part.values, whole.values[first : first + count], equal_nan=True)
        and np.allclose(part.times, whole.times[first : first + count], 0, whole.spacing / 2)
        for first in range(max(0, inside.start - 1), inside.start + 2)
    )


def _edges_moved(span: Span, spacing: float, outwards: int) -> Span:
    """The range with its edges moved as far as rounding may move a sample that lies on one."""
    start, end = span.start or 0, span.end or 0
    margin = min(spacing, _ON_THE_EDGE * spacing + _SINGLE_PRECISION * max(abs(start), abs(end)))
    return Span(start - outwards * margin, end + outwards * margin)


def _is_resampled(whole: Trace, part: Trace, inside: range, step: float) -> bool:
    """A time context averages and a subscript picks, so a value need only lie among its samples."""
    times = whole.times[inside.start : inside.stop]
    filled_steps = len(np.unique((times - times[0]) // step))
    reach = step + whole.spacing
    if not (
        filled_steps - 2 <= len(part.times) <= _MOST_SURPLUS * filled_steps + 1
        and np.allclose(part.times[[0, -1]], times[[0, -1]], 0, reach)
        and (np.diff(part.times) >= 0).all()
    ):
        return False
    edges = np.searchsorted(whole.times, np.stack([part.times - reach, part.times + reach], 1))
    edges = np.minimum(edges.ravel(), len(whole.times))
    samples = np.concatenate([whole.values.real, whole.values.real[-1:]])
    low, high = (
        bound.reduceat(samples, edges)[::2].astype(float) for bound in (np.minimum, np.maximum)
    )
    values, slack = part.values.real, _ROUNDING * np.maximum(abs(low), abs(high))
    is_among = (low - slack <= values) & (values <= high + slack)
    return bool((is_among | ~np.isfinite(slack)).all())


def way_for(session: EngineSession, signal: Signal, asked: Span, hint: Way | None = None) -> Way:
    """`asked` is in seconds. `hint` is the way of another mode, which spares reading the whole.

    It raises if the connection is lost.
    """
    if sets_time_context(signal.expression):
        return Way()
    if hint and hint != Way():
        if not hint.digest:
            return hint
        if digest(_array(session, hint.parts(signal.expression)[0])) == hint.digest:
            return hint
    # The variable spares a distributed client from fetching the record again for its time base.
    values = _array(session, f"{_WHOLE}={operand(signal.expression)};data({_WHOLE})")
    if not values.size:
        return Way()
    if not (found := _time_base(session, values)):
        return Way(NO_TIME_BASE)
    dimension, axis, times, unit_s = found
    if not (np.diff(times) >= 0).all():
        return Way()
    whole = Trace(np.moveaxis(values, axis, 0), times)
    span = asked.in_units_of(unit_s).over(signal.span or Span())
    inside = whole.inside(span)
    nothing = Way(NO_SAMPLES, ranges.time_context(replace(span, step=None)) if signal.tree else "")
    if not (inside or whole.inside(_edges_moved(span, whole.spacing, outwards=1))):
        return nothing
    is_ranged, reason = len(inside) < len(times), COARSE if span.step else ALL_INSIDE
    if span.step and (span.step < _LEAST_COARSENING * whole.spacing or len(inside) < 2):
        span = replace(span, step=None)  # MDSplus would repeat values, and send more than before.
    if not (is_ranged or span.step):
        return Way(reason)
    for way in _candidates(session, signal, whole, span, dimension):
        value = _array(session, way.parts(signal.expression)[0])
        times = _array(session, _times_by(way, signal.expression, dimension))
        if value.ndim == values.ndim and value.dtype.kind in "iufc" and _are_times(times):
            part = Trace(np.moveaxis(value, axis, 0), times.astype(float))
            if is_part_of(whole, part, span):
                return Way(way.name, way.tdi, is_ranged, bool(span.step), digest(value))
    return Way() if inside else nothing


def _candidates(
    session: EngineSession, signal: Signal, whole: Trace, span: Span, dimension: int
) -> Iterator[Way]:
    """The time context comes first, since it also spares the server from reading the rest."""
    if signal.tree:
        context = ranges.time_context(span)
        size = _array(session, ranges.within(context, f"size(data({operand(signal.expression)}))"))
        if size.size == 1 and size.item() < whole.values.size:
            yield Way(CONTEXT, context)
    # The server may make a value for each step of a subscript, even where there are no samples.
    start = whole.times[0] if span.start is None else span.start
    end = whole.times[-1] if span.end is None else span.end
    if (end - start) / (span.step or 1) < _MOST_STEPS:
        yield Way(SUBSCRIPT, ranges.subscript(span, dimension))
    if not span.step:
        yield Way(SUBSCRIPT, ranges.subscript_by_times(span, dimension))


def _times_by(way: Way, expression: str, dimension: int) -> str:
    if way.name == SUBSCRIPT:
        return f"dim_of({ranges.subscripted(expression, way.tdi)},{dimension})"
    return ranges.within(way.tdi, f"dim_of({operand(expression)},{dimension})")


def _time_base(session: EngineSession, values: Array) -> tuple[int, int, Array, float] | None:
    """Time's dimension in TDI, its axis among the values, the times, and the seconds in their unit.

    It is the dimension whose units are of time, or else the only one that has none.
    """
    stated, unstated = [], []
    for dimension in range(values.ndim if values.dtype.kind in "iufc" else 0):
        times = _array(session, f"dim_of({_WHOLE},{dimension})")
        # TDI counts axes from the other end, but the rows of a segmented node come first.
        axes = [n for n in (values.ndim - 1 - dimension, 0) if values.shape[n] == times.size]
        if not (axes and _are_times(times)):
            continue
        units = _array(session, f"units_of(dim_of({_WHOLE},{dimension}))")
        name = b"".join(units.ravel()).decode("latin-1").strip() if units.dtype.kind == "S" else ""
        is_index = times.dtype.kind in "iu" and np.array_equal(times, np.arange(times.size))
        if unit_s := [s for each, s in _SECONDS_IN.items() if re.fullmatch(each, name, re.I)]:
            stated.append((dimension, axes[0], times.astype(float), unit_s[0]))
        elif not (name or is_index):
            unstated.append((dimension, axes[0], times.astype(float), 1.0))
    found = stated or unstated
    return found[0] if len(found) == 1 else None


def _are_times(array: Array) -> bool:
    return array.ndim == 1 and array.dtype.kind in "iuf"


def _array(session: EngineSession, text: str) -> Array:
    """It is empty if the text gives no value."""
    value = value_or_error(session, text)
    if isinstance(value, Exception) and not is_explained(value):
        session.read("1")  # This fails too if the connection was lost.
    return np.empty(0) if value is None or isinstance(value, Exception) else as_array(value)
