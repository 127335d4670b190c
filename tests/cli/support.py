"""Reads a command's help, and checks the commands in a text without running them."""

import re
import shlex

import pytest

from mdsbench.cli import main
from mdsbench.cli.parser import build_parser, given
from mdsbench.inputs.plans import parse_options, read_plan

_COMMAND = re.compile(r'^(?: +|\w*\$ +| +\w+\$ +)(?:eval "\$\()?(mdsbench .*?)(?:\)")?$', re.M)


def printed_by(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(command.split())
    return capsys.readouterr().out


def listed_by(command, capsys):
    """The flags in a page of help, each with the name of its value."""
    return dict(re.findall(r"^  (?:-h, )?(--[\w-]+) ?(\S*)", printed_by(command, capsys), re.M))


def commands_in(text):
    """The commands that are indented or follow a prompt."""
    return _COMMAND.findall(text.replace("\\\n", " "))


def check_command(command):
    """Raises MdsbenchError if the command has an unknown flag, a bad value or an unknown plan."""
    words = shlex.split(re.split(" [|>] ", command)[0], comments=True)
    arguments = build_parser().parse_args(words[1:])
    parse_options(given(arguments))
    if (plan := getattr(arguments, "plan", None)) and not plan.endswith(".toml"):
        read_plan(plan)
