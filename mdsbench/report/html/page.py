"""A page of decisions, one for each report. The template escapes all but our own SVG and CSS."""

import itertools
from collections.abc import Mapping, Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from mdsbench.analysis.answers.findings import Answer
from mdsbench.analysis.answers.table import Table
from mdsbench.errors import printable
from mdsbench.report.html.drawing import svg_of
from mdsbench.report.report import Report

SIGNATURE = "<!DOCTYPE html>\n<!-- A report by mdsbench -->\n"
"""How every report starts, so that one can be told from a file that must not be replaced."""


def render(
    reports: Mapping[str, Report], joint: Answer | None = None, differences: Sequence[Table] = ()
) -> str:
    """`reports` are by their names. Runs that asked the same thing also have a `joint` answer."""
    numbers = itertools.count(1)
    templates = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return SIGNATURE + templates.from_string(_data("page.html.j2")).render(
        css=Markup(_data("page.css")),
        svg=lambda chart: Markup(svg_of(chart, f"chart{next(numbers)}")),
        decisions=[(name, report, report.page()) for name, report in reports.items()],
        joint=joint,
        differences=differences,
    )


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value


def _data(name: str) -> str:
    return files("mdsbench.report.html").joinpath(name).read_text(encoding="utf-8")
