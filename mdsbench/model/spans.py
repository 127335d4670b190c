"""The part of a signal that is asked for: a range of its times, a coarser step, or both."""

import re
from dataclasses import dataclass

from mdsbench.errors import MdsbenchError

WHOLE = "none"
"""The value of `time_range` and of `resample` that leaves a signal as it is."""

CONTEXT, SUBSCRIPT = WAYS = ("time context", "subscript")
"""The ways in which a part of a signal can be read."""
NO_TIME_BASE, NO_SAMPLES, NO_WAY = "no time base", "no samples in the range", "no way that works"
ALL_INSIDE, COARSE = "no samples outside the range", "no finer a step than was asked for"
"""What a signal has, if it was read in neither way. With `NO_SAMPLES` it is not read whole."""

_TIME = re.compile(r"([-+]?(?:\d{1,19}(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?) ?(s|ms|us|)", re.ASCII)
_EXPONENTS = {"": 0, "s": 0, "ms": -3, "us": -6}


@dataclass(frozen=True)
class Span:
    """None leaves an end, or the step, as it is."""

    start: float | None = None
    end: float | None = None
    step: float | None = None

    def __bool__(self) -> bool:
        return (self.start, self.end, self.step) != (None, None, None)

    def in_units_of(self, unit: float) -> "Span":
        """The division must not move an edge off its sample, so it is rounded."""
        times = (self.start, self.end, self.step)
        return Span(*(None if each is None else float(f"{each / unit:.15g}") for each in times))

    def over(self, other: "Span") -> "Span":
        """This span, with the range or the step of the other where it has none of its own."""
        ends = other if self.start is None and self.end is None else self
        return Span(ends.start, ends.end, self.step or other.step)


def span_of(time_range: str, resample: str) -> Span:
    """The span that two values of the axes stand for."""
    start, end = (None, None) if time_range == WHOLE else map(time_in, time_range.split(":"))
    return Span(start, end, None if resample == WHOLE else time_in(resample))


def time_in(text: str) -> float | None:
    """The time that the text gives, if it is a number with an optional s, ms or us."""
    if not (match := _TIME.fullmatch(text.strip().lower())):
        return None
    # The decimal point is moved in the text, so that 4050ms is the very number that 4.05 is.
    digits, _, exponent = match[1].partition("e")
    return float(f"{digits}e{int(exponent or 0) + _EXPONENTS[match[2]]}") + 0.0


def parse_time_range(text: str) -> str:
    if text.lower() == WHOLE:
        return WHOLE
    ends = [time_in(each) for each in text.split(":")]
    if len(ends) != 2 or ends[0] is None or ends[1] is None:
        raise MdsbenchError(f"{text!r} is not START:END. Write it as 4.0:4.05, or give none")
    if ends[0] >= ends[1]:
        raise MdsbenchError(f"{text} does not end after it starts. Give the earlier time first")
    return f"{ends[0]}:{ends[1]}"


def parse_resample(text: str) -> str:
    if text.lower() == WHOLE:
        return WHOLE
    if text.isdigit() and int(text):  # It would as often be meant as a count, or as milliseconds.
        raise MdsbenchError(f"{text} needs a unit. Write the step as {text}ms or {text}s")
    if not (step := time_in(text)) or step < 0:
        raise MdsbenchError(f"{text!r} is not a step of time. Write it as 1ms, or give none")
    return f"{1000 * step:.12g}ms" if step < 1 else f"{step:.12g}s"
