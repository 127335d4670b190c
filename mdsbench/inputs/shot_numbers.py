"""Shot numbers and ranges, as they are written in any kind of list."""

import re

from mdsbench.inputs.cells import is_error
from mdsbench.inputs.source import Source, shown

MOST_SHOTS = 1_000_000
LARGEST = 2**31 - 1
_DASH = r"(?:\.\.\.?|[-\u2010-\u2015\u2026]|to)"
_RANGE = re.compile(rf"([0-9]{{1,20}}) *{_DASH} *([0-9]{{1,20}})", re.I)
_SPACED_RANGE = re.compile(
    r"(?<=[0-9])(?: +(?:\.\.\.?|to) *|(?:\.\.\.?|to|-) +| +[-\u2013] +)(?=[0-9])", re.I
)
_WHOLE = re.compile(r"([-+]?[0-9]{1,20})(?:[.,]0{1,2}|\.0{4,}|\.)?|([0-9]{4,20})\.000")
_EXPONENT = re.compile(r"([1-9])\.([0-9]{1,30})e\+?([0-9]{1,2})", re.I)
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,. '_])[0-9]{3}(?:\1[0-9]{3}){0,2}")
_DATE = re.compile(r"[0-9]{1,4}([-/.])\w{1,3}\1[0-9]{1,4}\b.*|(?:19|20)[0-9]{2}-[01][0-9]")


def span(text: str) -> tuple[int, int] | None:
    """The first and last shot that `text` names, not yet checked."""
    if match := _WHOLE.fullmatch(text):
        return (shot := int(match[1] or match[2])), shot
    if match := _RANGE.fullmatch(text):
        return int(match[1]), int(match[2])
    if match := _EXPONENT.fullmatch(text):
        # numpy.savetxt keeps every digit. A spreadsheet's 1.99E+05 has lost some.
        digits, power = match[2], int(match[3])
        if len(digits) >= power and not digits[power:].strip("0"):
            return (shot := int(match[1] + digits[:power])), shot
    return None


def words(text: str) -> list[str]:
    """Split at spaces, but not at those inside `1 to 4`."""
    return _SPACED_RANGE.sub("-", " ".join(text.split())).split()


def is_grouped(text: str) -> bool:
    """Could this be one number with thousands separators?"""
    return bool(_GROUPED.fullmatch(text))


class Shots:
    """Collects shots in order, without repeats."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.found: dict[int, None] = {}
        self._listed = 0

    def add(self, line: int, text: str) -> None:
        if text.isdigit() and text.isascii() and len(text) < 20:
            first = last = int(text)
        elif is_error(text):
            self.source.note(line, f"ignored a row with no shot: {shown(text)} is an error cell")
            return
        else:
            first, last = self._span(line, text)
        if first < 1 or last > LARGEST:
            raise self.source.fault(line, _out_of_range(first, last))
        # Repeats count too, or one range repeated would keep us busy for hours.
        self._listed += last - first + 1
        if self._listed > MOST_SHOTS:
            raise self.source.fault(
                line, f"{shown(text)} takes the list past {MOST_SHOTS:,} shots. Use fewer"
            )
        before = len(self.found)
        if first == last:
            self.found[first] = None
        else:
            self.found |= dict.fromkeys(range(first, last + 1))
        if repeats := last - first + 1 - (len(self.found) - before):
            what = f"shot {first}" if first == last else f"{repeats} of {first}-{last}"
            self.source.note(line, f"dropped {what}, listed before")

    def _span(self, line: int, text: str) -> tuple[int, int]:
        found = span(text)
        if found and found[0] <= found[1]:
            return found
        if _DATE.fullmatch(text) and not is_grouped(text):
            why = "looks like a date. Put a header `shot` over the column of shots"
        elif found:
            why = "runs backwards. Write both ends in full, the lower first: 1200-1250"
        elif is_grouped(text):
            why = "may hold a thousands separator. Write each shot as plain digits"
        elif _EXPONENT.fullmatch(text):
            why = "was rounded, as spreadsheets do. Save the column as whole numbers"
        else:
            why = "is not a shot or a range. Write 1200, 1200-1250, or # before a comment"
        raise self.source.fault(line, f"{shown(text)} {why}")


def _out_of_range(first: int, last: int) -> str:
    if first == 0:
        return (
            "shot 0 means the current shot, which can change during a run. Give its number, "
            "or, if this is a row number, put a header `shot` over the column of shots"
        )
    if first < 0:
        return f"shot {first} is not a stored pulse (-1 is the model). Give shots from 1 up"
    return f"{last} is over the largest shot that MDSplus has, {LARGEST}. Check the number"
