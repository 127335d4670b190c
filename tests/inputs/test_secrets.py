"""What is left to show of a request's text and of a command line."""

import shlex

import pytest

from mdsbench.inputs.secrets.commands import masked_command_line, without_echoes
from mdsbench.tdi.requests import outline

pytestmark = pytest.mark.no_server


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('dim_of(ptdata2("ip", 190000), 0)', "dim_of(ptdata2(?, ?), ?)"),
        ("_x = f(\\TOP.A:B, word, $1, 0xff, 1.5e-3) /* why */", "_x = f(?, ?, $1, ?, ?)"),
        ("Lib->routine(val(1))", "Lib->routine(val(?))"),
        ('f("it"s(")', "f(?)"),
        ("set password é", "? ? ?"),
    ],
)
def test_an_outline_has_only_functions_variables_and_operators(text, shown):
    assert outline(text) == outline(shown) == shown


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("python -u a/fetch.py 41 --tree=lab -v", "python -u a/fetch.py ... --tree=... -v"),
        ("python -m fetch -pX --password X.py", "python -m fetch -p... --password ..."),
        ("python -c X", "python -c ..."),
        ("sh -c 'fetch X' X", "sh -c ... ..."),
        (
            "env KEY=X timeout 9 python3 a.py A=X",
            "env KEY=... timeout ... python3 a.py ...",
        ),
        ("mpirun -n 4 --key ./X ./fetch ./X", "mpirun -n ... --key ... ./fetch ..."),
        ("fetch python X https://me:X@host --token --X", "fetch ... ... ... --token ..."),
        ("KEY=X", "KEY=..."),
        ("'fetch --password X'", "fetch..."),
    ],
)
def test_a_command_line_keeps_its_names_and_no_value(line, shown):
    assert masked_command_line(shlex.split(line)) == shown.split()
    assert masked_command_line(shown.split()) == shown.split()


def test_an_error_keeps_its_own_words_and_loses_those_of_the_command():
    said = "sshpass: no such host, with hunter2 and p@ss!word"
    masked = without_echoes(said, ["sshpass -phunter2 ssh {host}", "export KEY='p@ss!word'"])
    assert masked == "...: no such host, with ... and ..."
