"""Which expressions a replay may send."""

import random

import pytest

from mdsbench import MdsbenchError
from mdsbench.tdi.reads import (
    CLOSE_ALL,
    MOST_CHARACTERS,
    NotAReadError,
    examine,
    function_names,
)

pytestmark = pytest.mark.no_server


@pytest.mark.parametrize(
    "text",
    [
        r"\MAGNETICS::TOP.COILS:IP",
        r"DIM_OF(\ip, 0)",
        "data(S1)[0 : 99 : 2] * 2.5e3 / $PI",
        'getnci("***", "fullpath", "signal")',
        "_s = S1; dim_of(_s)",
        "if_error(units_of($), $2) // ' spawn(1) '",
        "serializeout(`(data(S1);))",
        r"\TOP:PUBLIC + \TOP:LABEL + .FUN:SPAWN",
        "S1 == 1 && S2 >= 2 || not (S3 != $SHOT)",
        "SetTimeContext(0, max(1, 2), *)",
        CLOSE_ALL,
    ],
)
def test_a_read_is_sent_as_it_is(text):
    assert examine(text).text == text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('TreePut("S1", "$", 1)', "calls TreePut"),
        ("MakeSegment(S1, 0, 1, 0 : 1, [1, 2], -1, 2)", "calls MakeSegment"),
        ("PutManyExecute($)", "calls PutManyExecute"),
        ("GetManyExecute($)", "calls GetManyExecute"),
        ('data(sPaWn \t\n ("ls"))', "calls sPaWn"),
        ('spawn /* hidden */ ("ls")', "calls spawn"),
        ('1; `spawn("ls")', "calls spawn"),
        (r'"\\" // spawn("ls") // "\""', "calls spawn"),
        ('1 ? 2 :spawn("ls")', "calls spawn"),
        ('execute("spa" // "wn(1)")', "calls execute"),
        ("evaluate(compile($))", "calls compile"),
        ("evaluate(build_function(327, $))", "calls build_function"),
        ("data(SerializeIn($))", "calls SerializeIn"),
        ('decompress("c", "system", 1, 1)', "calls decompress"),
        ("do_task(ACTION)", "calls do_task"),
        ('ADDFUN("f", "import os")', "calls ADDFUN"),
        ('c->system("ls")', "shared library"),
        ("c -> system:T ($)", "shared library"),
        ('"ndims" = "Py"', "not a variable"),
        ("$ = $", "not a variable"),
        ('_n = "ndims"; (`_n) //= "Py"', "not a variable"),
        ("fun data(in _x) {return(1);}", "defines a function"),
        ("PUBLIC _x = 1", "public variable"),
        ("while (1) {}", "loop"),
        (CLOSE_ALL + ";1", "loop"),
        ('SetTimeContext(0, 1, 2, "Average")', "set a variable"),
        ('TreeOpen("lab", 1, 0)', "read-only"),
        ('TreeOpenEdit("lab", 1)', "calls TreeOpenEdit"),
        ("_f(1)", "may do anything"),
        ('ptdata2("ip", 1)', "calls ptdata2, which may do anything"),
        ('"a\0" // spawn(1) // "', "can be classed"),
        ('"unfinished', "can be classed"),
        ("1) + (2", "can be classed"),
        ('\\"spawn(1)"', "can be classed"),
        ("", "can be classed"),
        ("1" * (MOST_CHARACTERS + 1), "longer than"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_all_else_is_refused(text, reason):
    with pytest.raises(NotAReadError, match=reason):
        examine(text)


def test_the_server_never_sees_what_we_took_for_a_comment():
    # To TDI, this is `//` and then `*`, so it would run what stands after them.
    assert "spawn" not in examine('"a"//*;spawn("ls");1*/1').text


def test_a_tree_that_an_expression_opens_is_opened_read_only():
    assert examine('TreeOpen("a,b", max(1, $)); S1').text == 'TreeOpen("a,b", max(1, $),1); S1'


@pytest.mark.parametrize(
    ("text", "uses", "sets"),
    [
        ("_S = S1", set(), {"_s"}),
        ("(_a = 1, _b = _a, _b)", set(), {"_a", "_b"}),
        ("_a = max(1, _a)", {"_a"}, {"_a"}),
        ("_n += 1", {"_n"}, {"_n"}),
        (r"dim_of(_s) + $mine + $1 + $SHOT + \_tag", {"_s", "$mine"}, set()),
    ],
)
def test_variables_are_followed(text, uses, sets):
    found = examine(text)
    assert (found.uses, found.sets) == (uses, sets)


def test_a_user_vouches_for_own_functions_but_never_for_one_that_runs_code():
    allowed = function_names("PTDATA2, findsig")
    assert examine('ptdata2("ip", 1)', allowed).calls_own_function
    with pytest.raises(NotAReadError, match="calls spawn"):
        examine('ptdata2(spawn("ls"))', allowed)
    for name in ("spawn", "Execute", "tcl", "addfun", "treeput", "while", "a->b", "_f"):
        with pytest.raises(MdsbenchError, match="allow-functions"):
            function_names(name)


def test_no_mixture_of_quotes_and_comments_hides_a_call():
    """The reference follows TDI's lexer a character at a time, and shares no code with ours."""

    def code_of(text):
        code, quote, at = "", "", 0
        while at < len(text):
            if quote and text[at] == "\\":
                at += 1
            elif text[at] in "\"'" and quote in ("", text[at]):
                code, quote = code + "S", "" if quote else text[at]
            elif not quote:
                code += text[at]
            at += 1
        return code

    parts = ["spawn(1)", '"', "'", "\\", "/*", "*/", "//", "*", ";", " ", "1", "\n"]
    chance, passed = random.Random(1), 0
    for _ in range(5000):
        text = "".join(chance.choices(parts, k=chance.randint(2, 8)))
        try:
            code = code_of(examine(text).text)
        except NotAReadError:
            continue
        passed += "spawn" in text
        assert "spawn(" not in code and "/*" not in code, text
    assert passed > 50
