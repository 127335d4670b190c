"""One writer for each format. Text from users and servers stays text in every one of them."""

import csv
import json
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.answers.table import Table
from mdsbench.errors import printable
from mdsbench.report.report import Report


def write(report: Report, format: str, out: TextIO) -> None:
    _WRITERS[format](report, out)


class _Screen:
    def __init__(self, out: TextIO) -> None:
        self._console = Console(file=out, highlight=False, markup=False, emoji=False)

    def gap(self) -> None:
        self._console.print()

    def paragraph(self, text: str, is_bold: bool = False, bullet: str = "") -> None:
        lines = textwrap.wrap(
            printable(text),
            max(self._console.width, len(bullet) + 1),
            initial_indent=bullet,
            subsequent_indent=" " * len(bullet),
            break_on_hyphens=False,
            break_long_words=False,
        )
        self._console.print("\n".join(lines), style="bold" if is_bold else "", soft_wrap=True)

    def bullets(self, lines: Sequence[str]) -> None:
        for line in lines:
            self.paragraph(line, bullet="* ")

    def table(self, table: Table, is_alone: bool) -> None:
        self.paragraph(table.title, is_bold=True)
        self._console.print(rich_table(table, ruled=not is_alone))

    def code(self, lines: Sequence[str], indent: str = "") -> None:
        """These lines are for copying, so they are never wrapped."""
        self._console.print("\n".join(indent + printable(each) for each in lines), soft_wrap=True)


class _Markdown:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def gap(self) -> None:
        """Every block already ends with one."""

    def paragraph(self, text: str, is_bold: bool = False) -> None:
        self._block([_escaped(text)])

    def bullets(self, lines: Sequence[str]) -> None:
        self._block([f"- {_escaped(text)}" for text in lines])

    def table(self, table: Table, is_alone: bool) -> None:
        def line(cells: Iterable[str]) -> str:
            return f"| {' | '.join(cells)} |"

        rule = line("--:" if side == "r" else "---" for side in table.align)
        headers, *rows = (line(map(_escaped, row)) for row in (table.headers, *table.rows))
        self._block([f"**{_escaped(table.title)}**"])
        self._block([headers, rule, *rows])

    def code(self, lines: Sequence[str], indent: str = "") -> None:
        self._block([f"    {printable(each)}" for each in lines])

    def _block(self, lines: Sequence[str]) -> None:
        if lines:
            print(*lines, "", sep="\n", file=self._out)


def _lay_out(report: Report, text: _Screen | _Markdown) -> None:
    """The answer stands last, so that it stays on the screen."""
    for line in report.heading:
        text.paragraph(line)
    listed = [each.text for each in report.findings if not each.example]
    if listed:
        text.gap()
        text.bullets(listed)
    is_alone = bool(report.answer) and len(report.tables) == 1
    for table in report.tables:
        if not is_alone:
            text.gap()
        text.table(table, is_alone)
    if report.notes:
        text.gap()
        text.bullets(report.notes)
    for finding in reversed([each for each in report.findings if each.example]):
        _tell([finding], [], text)
    if answer := report.answer:
        _tell(answer.findings, answer.caveats, text)
        if step := answer.next_step:
            text.paragraph(f"{answer.scope} {step.purpose}:".lstrip())
            text.code([step.command], indent="  ")
        elif answer.scope:
            text.paragraph(answer.scope)


def _tell(
    findings: Sequence[Finding], caveats: Sequence[Finding], text: _Screen | _Markdown
) -> None:
    text.gap()
    text.paragraph(" ".join(each.text for each in findings), is_bold=True)
    # The evidence about a run's cases is in its tables.
    evidence = [line for each in findings if not each.rows for line in each.evidence]
    text.bullets([*evidence, *(each.text for each in caveats)])
    for finding in (each for each in findings if each.example):
        text.gap()
        text.paragraph("To adopt it:" if finding.topic is Topic.ADVICE else "For example:")
        text.code(finding.example)
        text.gap()


def _write_json(report: Report, out: TextIO) -> None:
    print(json.dumps(report.document(), indent=2), file=out)


def _write_csv(report: Report, out: TextIO) -> None:
    rows = list(report.rows())
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows([_cell(value) for value in row.values()] for row in rows)


def _write_html(report: Report, out: TextIO) -> None:
    from mdsbench.report.html.page import render  # matplotlib is slow to load.

    # In ASCII, the page is right whatever the terminal's encoding.
    out.write(render({"": report}).encode("ascii", "xmlcharrefreplace").decode())


_WRITERS: dict[str, Callable[[Report, TextIO], None]] = {
    "table": lambda report, out: _lay_out(report, _Screen(out)),
    "markdown": lambda report, out: _lay_out(report, _Markdown(out)),
    "json": _write_json,
    "csv": _write_csv,
    "html": _write_html,
}


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, str) and printable(value).lstrip().startswith(("=", "+", "-", "@")):
        return f"'{printable(value)}"  # A spreadsheet would otherwise run it as a formula.
    return printable(value) if isinstance(value, str) else value


def rich_table(table: Table, ruled: bool = False) -> rich.table.Table:
    box, gap = (rich.box.SIMPLE_HEAD, 1) if ruled else (None, 2)
    grid = rich.table.Table(box=box, show_edge=False, pad_edge=False, padding=(0, gap, 0, 0))
    for header, side in zip(table.headers, table.align, strict=True):
        figures = side == "r"
        grid.add_column(
            Text(printable(header)),
            justify="right" if figures else "left",
            no_wrap=figures,
            overflow="fold",
        )
    for row in table.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    return grid


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~$!])", r"\\\1", printable(text))
