"""The parts that several commands' flags are made of."""

import argparse
import re
import sys
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mdsbench.cli.help import Helpful
from mdsbench.errors import MdsbenchError, unknown
from mdsbench.model.axes import AXES
from mdsbench.model.options import Parser, one_of
from mdsbench.model.settings import SETTINGS

FORMATS = ("table", "csv", "json", "markdown")
LIST_MARK = ",..."
"""In the help, it follows the value of a flag that takes a comma list of values to measure."""
_BY_FLAG = {each.flag: each for each in (AXES | SETTINGS).values()}
_WORDS_FOR_A_LINK = ("--rtt", "--delay", "--latency", "--bandwidth")
_FORMS_OF_RUN = {
    "replay": "mdsbench run --replay FILE",
    "upgrade": "mdsbench run upgrade",
}


class CommandLine(Helpful):
    """Answers a slip with the nearest valid choice, not with a page of usage."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)
        self._commands: Any = None
        # Before Python 3.14, argparse would take a range such as -0.5:1 for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def add_subparsers(self, **keywords: Any) -> Any:
        self._commands = super().add_subparsers(**keywords)
        return self._commands

    def error(self, message: str) -> NoReturn:
        if self._commands and message.endswith(f"required: {self._commands.metavar}"):
            message = f"choose one of: {', '.join(self._commands.choices)}"
        raise MdsbenchError(f"{message}. See `{self.prog} --help`")

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        first = next(iter(sys.argv[1:] if args is None else args), "-")
        if self._commands and not first.startswith("-") and first not in self._commands.choices:
            if first in _FORMS_OF_RUN and "run" in self._commands.choices:
                raise MdsbenchError(f"{first} is no command. Use `{_FORMS_OF_RUN[first]}`")
            raise unknown(self._commands.dest, first, self._commands.choices)
        parsed, rest = super().parse_known_args(args, namespace)
        if rest and rest[0].startswith("--"):
            flag, flags = rest[0].partition("=")[0], self.listed_flags()
            if flag in _WORDS_FOR_A_LINK and "--link" in flags:
                raise MdsbenchError(f"unknown flag {flag!r}. Give a link, as in --link 1gbit@20ms")
            raise unknown("flag", flag, flags)
        return parsed, rest


def add_command(under: Any, name: str, summary: str, usage: str = "") -> argparse.ArgumentParser:
    """Adds a command, such as `run` or `trees build`, whose help opens with its examples."""
    added: argparse.ArgumentParser = under.add_parser(
        name.split()[-1],
        help=summary,
        command=name,
        description=summary,
        usage=f"%(prog)s {usage}" if usage else None,
    )
    return added


def add_options(parser: Any, flags: Iterable[str], lists: Container[str] = ()) -> None:
    """Adds axes and settings by their flags. Those in `lists` are shown as taking a comma list."""
    for each in map(_BY_FLAG.__getitem__, flags):
        if each.is_switch:
            parser.add_argument(each.flag, action="store_true", default=None, help=each.help)
        else:
            states_default = each.default and "default" not in f"{each.help} {each.default}"
            default = f" (default: {each.default})" if states_default else ""
            help = each.help.replace("%", "%%") + default
            metavar = each.metavar + LIST_MARK if each.flag in lists else each.metavar
            parser.add_argument(each.flag, metavar=metavar, help=help)


def add_axes_and_settings(parser: Any, lists: Container[str], unlisted: Iterable[str] = ()) -> None:
    """The `unlisted` flags are still parsed, so that the command can say why it refuses one."""
    add_options(parser, _BY_FLAG, lists)
    for flag in unlisted:
        parser._option_string_actions[flag].help = argparse.SUPPRESS
    add_output(parser)


def add_output(parser: Any) -> None:
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="where to save the result (default: ./results/)"
    )


def add_details(parser: Any) -> None:
    parser.add_argument(
        "--details", action="store_true", help="also print every other table, finding and note"
    )


def add_allowed_functions(parser: Any) -> None:
    """For the commands that diagnose a recording."""
    parser.add_argument(
        "--allow-functions",
        dest="allowed",
        type=_function_names,
        default=frozenset(),
        metavar="NAMES",
        help="your own TDI functions that only read, whose arguments may then be shown",
    )


def _function_names(text: str) -> frozenset[str]:
    from mdsbench.tdi.reads import function_names  # It loads numpy, which --help can do without.

    return function_names(text)


def checked(flag: str, parser: Parser) -> Parser:
    """A parser for argparse, whose errors name the flag."""

    def parse(text: str) -> Any:
        try:
            return parser(text.strip())
        except MdsbenchError as error:
            raise MdsbenchError(f"{flag}: {error}") from None

    return parse


def add_format(parser: Any, formats: Sequence[str] = FORMATS, note: str = "") -> None:
    first, *others, last = formats
    parser.add_argument(
        "--format",
        type=checked("format", one_of(formats)),
        choices=formats,
        default=first,
        metavar="FORMAT",
        help=f"{first} (the default), {', '.join(others)} or {last}{note}",
    )
