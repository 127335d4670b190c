"""The pages themselves. The templates escape everything but our own SVG and CSS."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup

from mdsbench.analysis.answers.findings import Finding, Topic, findings_of
from mdsbench.analysis.answers.joint import Part, differences_between, joint_answer
from mdsbench.analysis.history.answer import answer_of
from mdsbench.analysis.history.history import History
from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis
from mdsbench.errors import printable
from mdsbench.model.versions import engine_versions
from mdsbench.report.diagnosis import lay_out_diagnosis
from mdsbench.report.history import lay_out_history
from mdsbench.report.html import environment, history_chart, program_chart
from mdsbench.report.html.drawing import Chart, shortened, svg_of
from mdsbench.report.html.gallery import Gallery, gallery_of, lead_chart
from mdsbench.report.layout import lay_out
from mdsbench.report.table import Layout, Table

SIGNATURE = "<!DOCTYPE html>\n<!-- A report by mdsbench -->\n"
"""How every report starts, so that one can be told from a file that must not be replaced."""

_MOST_HISTORY_CHARTS = 30
_TESTBEDS = {
    "lab": "Server and clients ran on one machine, joined by emulated links.",
    "loopback": "Server and clients ran on one machine, with no network between them.",
    "site": "The clients read from a server that was already running.",
    "cluster": "The clients read from servers that the run started on another host.",
}


@dataclass(frozen=True)
class _Evidence:
    """All that follows the first page, for one result."""

    part: Part
    layout: Layout
    topics: dict[Topic, list[Finding]]
    gallery: Gallery
    notes: list[str]
    environment: list[Table]


def render(parts: Sequence[Part]) -> str:
    joint = joint_answer(parts) if len(parts) > 1 else None
    lead = lead_chart(parts)
    return _filled(
        "page.html.j2",
        testbeds=_TESTBEDS,
        title=joint.title if joint else parts[0].answer.title,
        parts=parts,
        joint=joint,
        lead=lead,
        differences=_differences(parts) if joint and joint.is_comparable else [],
        evidence=[_evidence(part, lead) for part in parts],
    )


def render_history(history: History) -> str:
    return _filled(
        "history.html.j2",
        answer=answer_of(history),
        layout=lay_out_history(history, details=True),
        charts=history_chart.charts(history),
        most_charts=_MOST_HISTORY_CHARTS,
    )


def render_programs(diagnoses: Mapping[Path, ProgramDiagnosis]) -> str:
    programs = []
    for saved, diagnosis in diagnoses.items():
        layout, endings = lay_out_diagnosis(diagnosis, True, saved)
        chart = program_chart.chart(diagnosis)
        programs.append(vars(layout) | {"diagnosis": diagnosis, "endings": endings, "chart": chart})
    return _filled("program.html.j2", programs=programs)


def _filled(template: str, **values: object) -> str:
    numbers = itertools.count(1)
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_data),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {
        "shortened": shortened,
        "on_a_page": _on_a_page,
        "engine_versions": engine_versions,
    }
    return SIGNATURE + templates.get_template(template).render(
        css=Markup(_data("page.css")),
        svg=lambda chart: Markup(svg_of(chart, f"chart{next(numbers)}")),
        **values,
    )


def _evidence(part: Part, lead: Chart | None) -> _Evidence:
    result, layout = part.summary.result, lay_out(part.summary)
    topics: dict[Topic, list[Finding]] = {}
    for finding in findings_of(part.summary):
        topics.setdefault(finding.topic, []).append(finding)
    notes = list(dict.fromkeys([*layout.notes, *result.plan.notes]))
    gallery = gallery_of(part, lead)
    return _Evidence(part, layout, topics, gallery, notes, environment.tables(result))


def _differences(parts: Sequence[Part]) -> list[Table]:
    first, *others = parts
    return [
        Table("What differs between the runs", ["What", first.name, other.name], "lll", rows)
        for other in others
        if (rows := [list(each) for each in differences_between(first, other)])
    ]


def _on_a_page(sentence: str) -> str:
    """What the console keeps behind --details is in the page's evidence."""
    return sentence.replace("; --details ", "; the evidence ").replace(
        "--details has", "The evidence has"
    )


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value


def _data(name: str) -> str:
    return files("mdsbench.report.html").joinpath(name).read_text(encoding="utf-8")
