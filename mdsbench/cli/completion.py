"""`mdsbench completion`"""

import argparse
from collections.abc import Iterator
from typing import Any

import shtab

from mdsbench.cli.flags import LIST_MARK
from mdsbench.cli.parser import build_parser
from mdsbench.inputs.plans import shipped_plans
from mdsbench.inputs.profiles import shipped_profiles
from mdsbench.model.axes import AXES
from mdsbench.model.options import OneOf
from mdsbench.model.settings import SETTINGS
from mdsbench.workloads.registry import kinds

_FILES = {"FILE", "RESULT", "OLD", "NEW", "SHOTS", "PATH"}
# A plan or a profile may also be a file, so bash is to offer files where no name matches.
_FILES_OTHERWISE = "\ncompopt -o default mdsbench"


def main(arguments: argparse.Namespace) -> int:
    parser, words = build_parser(), _words()
    for action in _actions(parser):
        if action.dest in words:
            action.choices = words[action.dest]
        elif action.metavar in _FILES:
            action.complete = shtab.FILE
        elif action.metavar in ("DIR", f"DIR{LIST_MARK}"):
            action.complete = shtab.DIRECTORY
    script = shtab.complete(parser, arguments.shell)
    print(script + _FILES_OTHERWISE if arguments.shell == "bash" else script)
    return 0


def _words() -> dict[str, list[str]]:
    """The values to offer, by the name of the argument."""
    words = {
        name: list(option.parser.choices)
        for name, option in (AXES | SETTINGS).items()
        if isinstance(option.parser, OneOf)
    }
    words["plan"] = list(shipped_plans())
    words["workload"] = [name for kind in kinds() for name in kind.names()]
    return words | {name: list(shipped_profiles()) for name in ("profile", "profiles", "other")}


def _actions(parser: argparse.ArgumentParser) -> Iterator[Any]:
    """The arguments of every command and of its actions."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _actions(command)
        else:
            yield action
