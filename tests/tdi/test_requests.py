"""What a request is, and what is shown of it."""

import numpy as np
import pytest

from mdsbench.model.recording import RequestKind, Shot
from mdsbench.tdi import syntax
from mdsbench.tdi.requests import (
    command_in,
    outline,
    subject_of,
    with_arguments,
    without_literals,
    without_usual_resampling,
)

pytestmark = pytest.mark.no_server


@pytest.mark.parametrize("before", ["", "a:", "a.", "\\", "1.", "1e-", '"a"', "a.-", "0.."])
def test_no_call_hides_in_a_path_or_a_number(before):
    [call] = syntax.calls_in(f'{before}Spawn /* ( */ ("a,b", [1, 2])')
    assert (call.name, call.arguments) == ("spawn", ['"a,b"', "[1, 2]"])


def test_a_path_does_not_swallow_the_arrow_of_a_library_call():
    assert "->" in [token.text for token in syntax.tokens_in("a.->b")]


@pytest.mark.parametrize(
    ("text", "shot"),
    [
        ("TreeOpen($,$)", Shot("lab", 7)),
        ("treeopen($1, 9, 1) ;", Shot("lab", 9)),
        ('TreeOpen("a,B",$2)', Shot("a,b", 7)),
        (r'TreeShr->TreeOpen(ref("mag\0"),val(-1),val(1))', Shot("mag", -1)),
    ],
)
def test_an_open_is_known_in_each_spelling(text, shot):
    command = command_in(text)
    assert command.is_plain_open
    assert command.shot(["LAB", np.int32(7)]) == shot


def test_an_open_that_does_more_is_not_plain():
    command = command_in('TreeOpen("lab", 1, spawn("ls"))')
    assert command.kind is RequestKind.OPEN and not command.is_plain_open
    for text in ("TreeOpen($,$); A", "TreeOpen($,$) + f(1)", "TreeOpen(($;1),$)", "TreeOpen(($,$)"):
        assert command_in(text) is None


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("units_of(DIM_OF(\\ip, 0))", "\\ip"),
        ('data(f(")", 1))', 'f(")", 1)'),
        ("data(A) + data(B)", "data(A) + data(B)"),
        ("data()", "data()"),
    ],
)
def test_the_subject_is_what_is_asked_about(text, subject):
    assert subject_of(text) == subject


def test_arguments_are_written_only_in_place_of_placeholders():
    text = 'f($, "$", $SHOT, A$B, $, $1)'
    assert with_arguments(text, ["1", "2"]) == 'f(1, "$", $SHOT, A$B, 2, 1)'


def test_only_the_usual_resampling_is_dropped():
    text = "SetTimeContext(0,1,*,$)"
    assert without_usual_resampling(text, ("Average",)) == ("SetTimeContext(0,1,*)", ())
    assert without_usual_resampling(text, ("MinMax",)) == (text, ("MinMax",))


def test_like_requests_have_one_shape():
    assert without_literals("S1[0:99] * .5") == without_literals("S1[1:2] * 1e-3") == "S1[?:?] * ?"
    assert without_literals('f(1, "cut sho') == "f(?, ?"


@pytest.mark.parametrize("text", ['f("a"_secret"b")', 'f("a"secret(1))', "f(1.secret(1))"])
def test_an_outline_hides_a_word_that_runs_into_a_literal(text):
    assert "secret" not in outline(text) and outline(text).startswith("f(")
