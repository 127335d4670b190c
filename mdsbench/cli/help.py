"""`--help`, with a command's common flags, and `--help-all`, with every flag by job."""

import argparse
import textwrap
from typing import Any

from mdsbench.cli.guide import describe
from mdsbench.cli.jobs import JOBS

_FEW_FLAGS = 15
"""A command with no more flags than this has room for them all in `--help`."""
_HELP_COLUMN = 26

Sections = dict[str, list[argparse.Action]]


class Helpful(argparse.ArgumentParser):
    """A parser with both kinds of help. `command` names its examples, such as `trees build`."""

    def __init__(self, command: str = "", **keywords: Any) -> None:
        super().__init__(add_help=False, formatter_class=_Formatter, **keywords)
        self._command = command
        self.add_argument("-h", "--help", action="help", help="show the common flags")
        self.add_argument(
            "--help-all",
            action=_HelpAll,
            nargs=0,
            default=argparse.SUPPRESS,
            help="show every flag, by job",
        )

    def listed_flags(self) -> dict[str, argparse.Action]:
        """All but those that are parsed only to be refused."""
        return {
            action.option_strings[-1]: action
            for action in self._actions
            if action.option_strings and action.help != argparse.SUPPRESS
        }

    def format_help(self) -> str:
        flags = self.listed_flags()
        if len(flags) <= _FEW_FLAGS:
            return self._page({"flags": list(flags.values())}, is_brief=True)
        common = [flags[flag] for job in JOBS for flag in job.common if flag in flags]
        more = f"\n`{self.prog} --help-all` lists every flag, by job.\n"
        return self._page({"common flags": common}, is_brief=True) + more

    def format_all_help(self) -> str:
        flags = self.listed_flags()
        by_job = {job.title: [flags.pop(f) for f in job.flags if f in flags] for job in JOBS}
        return self._page(by_job | {"other flags": list(flags.values())}, is_brief=False)

    def _page(self, sections: Sections, is_brief: bool) -> str:
        page = self._get_formatter()
        page.add_usage(self.usage, self._actions, [])
        summary = self.description or ""
        page.add_text(describe(self._command, summary, is_brief) if self._command else summary)
        arguments = [action for action in self._actions if not action.option_strings]
        for title, actions in ({"arguments": arguments} | sections).items():
            page.start_section(title)  # One that stays empty is left out.
            page.add_arguments(actions)
            page.end_section()
        page.add_text(self.epilog)
        return page.format_help()


class _HelpAll(argparse.Action):
    def __call__(self, parser: Any, *_: Any, **__: Any) -> None:
        print(parser.format_all_help(), end="")
        parser.exit()


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=_HELP_COLUMN)

    def _split_lines(self, text: str, width: int) -> list[str]:
        """A flag or a plan's name must stay whole, to be read and to be copied."""
        return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)
