"""The page itself. The template escapes everything but our own SVG and CSS."""

from importlib.resources import files

import jinja2
from markupsafe import Markup

from mdsbench.analysis.summary import Summary
from mdsbench.report.html import environment, gallery, opening
from mdsbench.report.html.drawing import Chart, printable, svg_of
from mdsbench.report.layout import lay_out
from mdsbench.report.words import Labels

SIGNATURE = "<!DOCTYPE html>\n<!-- A report by mdsbench -->\n"
"""How every report starts, so that one can be told from a file that must not be replaced."""

_TESTBEDS = {
    "lab": "Server and clients ran on one machine, joined by emulated links.",
    "loopback": "Server and clients ran on one machine, with no network between them.",
    "site": "The clients read from a server that was already running.",
}


def render(summary: Summary) -> str:
    result, layout = summary.result, lay_out(summary)
    labels = Labels([row.case for row in summary.rows])
    topics = opening.topics(summary, labels)
    said = {finding.claim for topic in topics for finding in topic.findings}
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
        svg=_svg,
        result=result,
        heading=[line for line in layout.heading if line not in said],
        testbed=_TESTBEDS.get(result.testbed, ""),
        topics=topics,
        sections=gallery.sections(summary, labels),
        tables=layout.tables,
        notes=[note for note in layout.notes if note not in said],
        notices=list(dict.fromkeys([*result.plan.notes, *result.notices])),
        environment=environment.tables(result),
    )


def _svg(chart: Chart, name: str) -> Markup:
    return Markup(svg_of(chart, name))


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value


def _data(name: str) -> str:
    return files("mdsbench.report.html").joinpath(name).read_text(encoding="utf-8")
