"""What client libraries put around a program's expression, and how to take it off and put it back.

A wrapper is known only by its exact text. It adds no call but those written here, so a wrapped
request is a read if the expression inside it is one.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from mdsbench.model.recording import Argument, Sent
from mdsbench.model.spans import Span
from mdsbench.tdi import syntax

_CONVERSIONS = """
    BYTE WORD LONG QUADWORD BYTE_UNSIGNED WORD_UNSIGNED LONG_UNSIGNED QUADWORD_UNSIGNED TEXT
    FS_FLOAT FT_FLOAT FS_COMPLEX FT_COMPLEX
"""
_SERIALIZERS = [
    ("serializeout(`(data((", "))))"),  # Java, and so MATLAB
    ("serializeout(`(data(", ")))"),  # C++
    ("serializeout(`(", ";))"),  # getObject of MDSplus's Python
    ("SerializeOut(`(", ";))"),  # getObject of mdsthin
    ("serializeout(`(", "))"),  # Java, for a lone $
]
_CONVERTERS = [(f"{name}((", "))") for name in _CONVERSIONS.split()]  # MdsLib, for C and Fortran
_OWN_SERIALIZER = ("__$so((", ";))")
"""mdsplus-api defines this function as it logs in. It does what the stock SerializeOut does."""

_QUOTED = r'"((?:[^"\\]|\\\\)*)"'
_SCOPE_OPEN = re.compile(r'Java(Open|Close)(\("[\w$,]+",-?[0-9]{1,10}\))', re.ASCII)
_SCOPE_QUESTIONS = {
    re.compile(rf"long\(MdsMisc->IsSegmented\({_QUOTED}\)\)"): "GetNumSegments({})",
    re.compile(rf"MdsMisc->GetLastTime:DSC\({_QUOTED}\)"): "maxval(dim_of({}))",
    re.compile(r"MdsMisc->GetPathOf:DSC\((-?[0-9]{1,10})\)"): 'getnci({},"PATH")',
}
"""What jScope asks of its routines on the server, each with the nearest thing in plain TDI."""
_SCOPE_FETCHES = {
    " MdsMisc->GetXYSignal:DSC($,$,$,$,$)": "f4",
    " MdsMisc->GetXYSignalLongTimes:DSC($,$,$,$,$)": "i8",
}
"""Each has the type of the range's ends."""
_SCOPE_PANEL = re.compile(r"\( _ROW = \d+; _COLUMN = \d+; _INDEX = \d+; ([^;]*) ; \)")
_NO_BOUND = 9e18
_HOUSEKEEPING = re.compile(r"public fun __\$|[^()]*TreeShr->TreeUsePrivateCtx\(")

KEEP_EXTREMES = "setenv('MDSPLUS_DEFAULT_RESAMPLE_MODE=MinMax')"
"""jScope sends this after each open. It holds for all the users of the server's process."""


@dataclass(frozen=True, slots=True)
class Wrapper:
    """One request, as its expression and what the library sent for it."""

    expression: str
    arguments: tuple[Argument, ...]
    sent: Sent
    before: str = ""
    after: str = ""
    """These two go around any other expression. jScope's routines have none."""
    is_serialized: bool = False
    """Whether the answer is the bytes of the serialized value."""
    span: Span | None = None
    """The time context that it sets for its own read. It leaves none behind."""

    def around(self, expression: str, arguments: tuple[Argument, ...]) -> Sent:
        """What the library would send for this expression, which a fix may have rewritten."""
        if expression == self.expression:
            return self.sent if self.is_of_jscope else Sent(self.sent.text, arguments)
        return Sent(f"{self.before}{syntax.operand(expression)}{self.after}", arguments)

    @property
    def as_written(self) -> str:
        """The expression without the little that jScope and mdsplus-api add inside it."""
        return _tidied(self.expression)

    @property
    def is_of_jscope(self) -> bool:
        """Whether it calls one of jScope's routines, which keep their answers in static memory."""
        return self.expression != self.sent.text and not self.before

    @property
    def closes_a_tree_first(self) -> bool:
        return self.sent.text.startswith("JavaOpen(")


def unwrapped(sent: Sent) -> Wrapper:
    """Any request. One that no library has wrapped is its own expression."""
    text, arguments = sent
    if text in _SCOPE_FETCHES:
        return _scope_fetch(sent) or Wrapper(text, arguments, sent)
    found = _taken_apart(text)
    return replace(found, arguments=arguments, sent=Sent(found.sent.text, arguments))


def is_housekeeping(text: str) -> bool:
    """Whether mdsplus-api sent it to set its connection up. It is no read, so it is never sent."""
    return bool(_HOUSEKEEPING.match(text))


@lru_cache(maxsize=4096)
def _taken_apart(text: str) -> Wrapper:
    sent = Sent(text, ())
    for before, after in (*_SERIALIZERS, *_CONVERTERS):
        if inner := _between(before, after, text):
            return Wrapper(inner, (), sent, before, after, (before, after) in _SERIALIZERS)
    if inner := _between(*_OWN_SERIALIZER, text):
        return _taken_apart(f"SerializeOut(`({inner};))")
    if found := _SCOPE_OPEN.fullmatch(text):
        return Wrapper(f"Tree{found[1]}{found[2]}", (), sent)
    for pattern, question in _SCOPE_QUESTIONS.items():
        if (found := pattern.fullmatch(text)) and _is_whole(found[1].replace("\\\\", "\\")):
            subject = syntax.operand(found[1].replace("\\\\", "\\"))
            return Wrapper(question.format(subject), (), sent)
    return Wrapper(text, (), sent)


def _between(before: str, after: str, text: str) -> str | None:
    if not (text.startswith(before) and text.endswith(after)):
        return None
    inner = text[len(before) : -len(after)]
    return inner if _is_whole(inner) else None


def _is_whole(text: str) -> bool:
    """Whether no bracket, string or comment of the text reaches into what stands around it."""
    return syntax.is_balanced(f"({text})") and syntax.is_balanced(text)


def _scope_fetch(sent: Sent) -> Wrapper | None:
    """jScope has the server compile two texts, for the values and the times, and thin them out."""
    match sent.arguments:
        case (str() as values, str() as times, *numbers) if values and len(numbers) == 3:
            arrays = [np.ravel(each) for each in numbers if each is not None]
        case _:
            return None
    ends = _SCOPE_FETCHES[sent.text]
    is_as_sent = [(each.dtype.str[1:], each.size) for each in arrays] == [
        (ends, 1),
        (ends, 1),
        ("i4", 1),
    ]
    if not (is_as_sent and arrays[2][0] > 0 and _is_whole(values) and _is_whole(times)):
        return None
    span = Span(
        *(float(str(each[0])) if abs(float(each[0])) < _NO_BOUND else None for each in arrays[:2])
    )
    if times:
        values = f"make_signal({syntax.operand(values)},*,{syntax.operand(times)})"
    return Wrapper(values, (), sent, span=span)


@lru_cache(maxsize=4096)
def _tidied(text: str) -> str:
    if not re.search(r"_(ROW|COLUMN|INDEX)\b(?! = \d+; )", text, re.IGNORECASE):
        if panel := _SCOPE_PANEL.fullmatch(text):
            return panel[1]
        text = _SCOPE_PANEL.sub(lambda panel: syntax.as_a_term(panel[1]), text)
    return text.replace("($;)", "$") if "($;)" in syntax.masked(text) else text
