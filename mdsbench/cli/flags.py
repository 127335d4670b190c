"""The parts that several commands' flags are made of."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mdsbench.cli.guide import describe
from mdsbench.errors import MdsbenchError, unknown
from mdsbench.model.axes import AXES
from mdsbench.model.options import Parser, one_of
from mdsbench.model.settings import SETTINGS
from mdsbench.tdi.reads import function_names

FORMATS = ("table", "csv", "json", "markdown")
_COMMON = (
    *("server", "signals", "shots", "tree", "replay", "archive"),
    *("mode", "clients", "workload", "link", "profile"),
)
_HOW_LONG = ("budget", "rounds", "quick")
_SAFEGUARDS = ("max_mb_s", "connect_rate", "yes", "allow_functions")
_WRITERS = (
    *("writers", "write", "write_every", "deadline", "write_mode", "write_samples"),
    *("until_late", "allow_writes", "scratch", "scratch_mb"),
)
_FORMS_OF_RUN = {
    "replay": "mdsbench run --replay FILE",
    "upgrade": "mdsbench run upgrade",
}
OTHER_HOSTS = (
    *("hosts", "server_host", "launcher", "interface", "control_port"),
    *("remote_python", "remote_setup"),
)


class CommandLine(argparse.ArgumentParser):
    """Answers a slip with the nearest valid choice, not with a page of usage."""

    def __init__(self, **keywords: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **keywords)
        self._commands: Any = None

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
            flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
            raise unknown("flag", rest[0].partition("=")[0], flags)
        return parsed, rest


def add_command(under: Any, name: str, summary: str, usage: str = "") -> argparse.ArgumentParser:
    """Adds a command, such as `run` or `trees build`, whose help opens with its examples."""
    added: argparse.ArgumentParser = under.add_parser(
        name.split()[-1],
        help=summary,
        description=describe(name, summary),
        usage=f"%(prog)s {usage}" if usage else None,
    )
    return added


def add_options(parser: Any, names: Iterable[str]) -> None:
    for each in map((AXES | SETTINGS).__getitem__, names):
        if each.is_switch:
            parser.add_argument(each.flag, action="store_true", default=None, help=each.help)
        else:
            states_default = each.default and "default" not in f"{each.help} {each.default}"
            default = f" (default: {each.default})" if states_default else ""
            help = each.help.replace("%", "%%") + default
            parser.add_argument(each.flag, metavar=each.metavar, help=help)


def add_axes_and_settings(parser: argparse.ArgumentParser, about_lists: str) -> Any:
    """Adds every axis and setting, in groups. Returns the first group, of the common flags."""
    first = (*_COMMON, *_HOW_LONG)
    common = parser.add_argument_group("common flags", about_lists)
    add_options(common, first)
    common.add_argument(
        "--output", type=Path, metavar="FILE", help="where to save the result (default: ./results/)"
    )
    placed = {*first, *_WRITERS, *_SAFEGUARDS, *OTHER_HOSTS}
    for title, names in {
        "more to vary, each with a comma list": [name for name in AXES if name not in placed],
        "more settings": [name for name in SETTINGS if name not in placed],
        "writers, which need real MDSplus": _WRITERS,
        "protecting a server that others use": _SAFEGUARDS,
        "clients on other hosts": OTHER_HOSTS,
    }.items():
        add_options(parser.add_argument_group(title), names)
    return common


def add_details(parser: Any) -> None:
    parser.add_argument(
        "--details", action="store_true", help="also print every other table, finding and note"
    )


def add_allowed_functions(parser: Any) -> None:
    """For the commands that diagnose a recording."""
    parser.add_argument(
        "--allow-functions",
        dest="allowed",
        type=function_names,
        default=frozenset(),
        metavar="NAMES",
        help="your own TDI functions that only read, whose arguments may then be shown",
    )


def checked(flag: str, parser: Parser) -> Parser:
    """A parser for argparse, whose errors name the flag."""

    def parse(text: str) -> Any:
        try:
            return parser(text.strip())
        except MdsbenchError as error:
            raise MdsbenchError(f"{flag}: {error}") from None

    return parse


def add_format(
    parser: Any,
    formats: Sequence[str] = FORMATS,
    help: str = "how to print it (default: table)",
) -> None:
    parse = checked("format", one_of(formats))
    parser.add_argument("--format", type=parse, choices=formats, default=formats[0], help=help)
