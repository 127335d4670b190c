"""A spreadsheet's error cell starts as a comment does, but its row may not vanish as one."""

from pathlib import Path

import pytest

from mdsbench.inputs.hosts import read_hosts
from mdsbench.inputs.shots import read_shots
from mdsbench.inputs.signals import read_signals

pytestmark = pytest.mark.no_server

COMMON = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#NV"]
ERRORS = [*COMMON, "#WERT!", "Err:502", "#n/a", "#CALC!", "#¡VALOR!", "#NOM?", "#N/B", "#ЗНАЧ!"]


def shots(name):
    listed = read_shots(name)
    return listed.shots == [41200, 41201], listed.notes


def signals(name):
    listed = read_signals(name, "other")
    found = [(each.tree, each.expression) for each in listed.signals]
    return found == [("lab", r"\a"), ("lab", r"\b")], listed.notes


def hosts(name):
    listed = read_hosts(name)
    return listed.hosts == ["n1", "n2"], listed.notes


def notes_of(read, text):
    """The notes on a file, which must give the two entries that its reader expects."""
    Path("list.csv").write_text(text)
    is_right, notes = read("list.csv")
    assert is_right, text
    return notes


def check_row_is_noted(read, text, cell):
    line = text[: text.index("@")].count("\n") + 1
    notes = notes_of(read, text.replace("@", cell))
    assert any(f"line {line}: " in note and cell.strip('"') in note for note in notes), cell


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (shots, "shot,note\n@,lookup failed\n41200,good\n41201,good"),
        (shots, "day;shot\nMon;41200\nMon; @\nTue;41201"),
        (shots, "day\tshot\nMon\t41200\nMon\t@\nTue\t41201"),
        (shots, "shot\n@\n41200\n41201"),
        (shots, "@\n41200\n41201"),
        (shots, "41200, @, 41201"),
        (shots, "@,failed\n41200,good\n41201,good"),
        (signals, "tree,node\n@,\\c\nlab,\\a\nlab,\\b"),
        (signals, "tree\tnode\nlab\t@\nlab\t\\a\nlab\t\\b"),
        (signals, "type,node,tree\n@,c,\nMDS,\\a,lab\nMDS,\\b,lab"),
        (signals, "lab \\a\n@\nlab \\b"),
        (signals, "lab,\\a\nlab,@\nlab,\\b"),
        (signals, "lab;\\a\n@;\\c\nlab;\\b"),
        (signals, "lab,\\a,@\nlab,\\b"),
        (hosts, "n1\n@\nn2"),
        (hosts, "@\nn1\nn2"),
        (hosts, "n1,@,n2"),
        (hosts, "host\nn1\n@\nn2"),
        (hosts, "host,cores\n@,4\nn1,4\nn2,4"),
        (hosts, "rack\thost\na\t@\na\tn1\na\tn2"),
    ],
)
def test_an_error_in_place_of_the_entry_has_a_note(read, text):
    for error in ERRORS:
        check_row_is_noted(read, text, error)
        check_row_is_noted(read, text, f'"{error}"')


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (shots, "41200 @ 41201"),
        (shots, "@ lookup failed\n41200\n41201"),
        (shots, "ip shot\n5 41200\n6 @\n7 41201"),
        (signals, "lab \\a\nlab @\nlab \\b"),
        (signals, "lab \\a\n@ \\c\nlab \\b"),
        (hosts, "n1 4\n@ 4\nn2 4"),
    ],
)
def test_errors_between_spaces(read, text):
    for error in COMMON:
        check_row_is_noted(read, text, error)


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (shots, "ip,shot\n@,41200\n5,41201"),
        (shots, "day\tip\tshot\nMon\t@\t41200\nTue\t5\t41201"),
        (signals, "name,tree,node\n@,lab,\\a\nb,lab,\\b"),
        (signals, "tree\tgain\tnode\nlab\t@\t\\a\nlab\t2\t\\b"),
        (hosts, "rack,host\n@,n1\na,n2"),
        (hosts, "rack\tcores\thost\na\t@\tn1\na\t4\tn2"),
    ],
)
def test_an_error_in_another_column_loses_nothing(read, text):
    for error in [*ERRORS, "#####"]:
        assert notes_of(read, text.replace("@", error)) == []
        assert notes_of(read, text.replace("@", f'"{error}"')) == []


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (shots, "shot,note\n@\n41200,good\n41201,good"),
        (shots, "@\n41200 #WHY?\n41201"),
        (signals, "tree,node\n@\nlab,\\a # first, best\nlab,\\b #N/A before 2019"),
        (signals, "@\nlab \\a #WHY?\nlab \\b #N/A before 2019"),
        (hosts, "@\nn1 #WHY?\nn2"),
    ],
)
def test_comments_stay_comments(read, text):
    for comment in [
        "# N/A",
        "#NOTE! not 41300, n3",
        "#OLD,41300",
        "########",
        '"# a, b",',
        "#NVMe",
    ]:
        assert notes_of(read, text.replace("@", comment)) == []


@pytest.mark.parametrize(
    ("read", "text", "note"),
    [
        (shots, "run,shot\n#1,41300\n2,41200\n3,41201", "line 2: took '#1,41300' for a comment"),
        (shots, 'shot,note\n41200,"\n41300,"\n41201,good', "41300,' for one cell"),
        (signals, 'name,tree,node\n"# 1",lab,\\c\na,lab,\\a\nb,lab,\\b', "line 2: took"),
        (signals, 'tree,node,note\nlab,\\a,"\nlab,\\c,"\nlab,\\b,', "line 3: took this line"),
    ],
)
def test_rows_that_a_hash_or_a_quote_hides_have_a_note(read, text, note):
    assert note in notes_of(read, text)[0]


def test_a_name_may_hold_a_hash():
    assert notes_of(signals, "name,tree,node\ncoil #1,lab,\\a\ncoil #2,lab,\\b") == []


def test_errors_in_yaml():
    Path("a.yml").write_text("shot_numbers:\n- 41200\n- #N/A\n- '#REF!'\n- 41201\n")
    is_right, notes = shots("a.yml")
    assert is_right
    assert [note.split(":")[0] for note in notes] == ["a.yml, line 3", "a.yml, line 4"]


@pytest.mark.parametrize(
    "text",
    [
        r"{x: {tree: lab, signals: \a}, y: {tree: lab, signals: \b}}",
        r"x: {tree: lab, node: \a, signals: [\b]}",
        r"x: {tree: lab, node: \a, error: {node: \b}}",
    ],
)
def test_no_yaml_entry_hides_another(text):
    Path("a.yml").write_text(text)
    assert signals("a.yml") == (True, [])
