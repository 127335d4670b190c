"""The charts of a run: its question's own, and the others that its cases support."""

from mdsbench.analysis.answers.charts import Bars, Lines, Ratios
from mdsbench.analysis.judge.curves import settings_compared
from mdsbench.analysis.questions.question import Question
from mdsbench.model.result import Result
from mdsbench.model.versions import engine_versions
from mdsbench.report.html import (
    bar_chart,
    deadline_chart,
    endurance_chart,
    environment,
    host_chart,
    latency_chart,
    ratio_chart,
    scaling_chart,
    time_chart,
)
from mdsbench.report.report import PageParts

_MOST_OF_A_KIND = 4
_TESTBEDS = {
    "lab": "Server and clients ran on one machine, joined by emulated links.",
    "loopback": "Server and clients ran on one machine, with no network between them.",
    "site": "The clients read from a server that was already running.",
    "cluster": "The clients read from servers that the run started on another host.",
}
_IN_USER_SPACE = "Server and clients ran on one machine, joined by links shaped in user space."
_HOW_TO_READ = (
    "A case is one set-up, and a round is one timed window of it. Intervals come from the rounds. "
    "A winner is named only if the difference holds after allowing for the number of comparisons, "
    "so an interval can exclude 1 and still have none. Rates are of all clients together unless "
    "they say otherwise, and MB is a million bytes handed to the caller. The hosts, their settings "
    "and each case's charts are folded in the HTML file, and print once unfolded."
)


def page_parts(question: Question) -> PageParts:
    result, labels = question.summary.result, question.summary.labels
    readers = question.summary.readers
    lines = {
        Lines.WRITE_LATENCY: deadline_chart.charts(question.summary),
        Lines.BY_CLIENTS: scaling_chart.charts(readers),
        Lines.OVER_TIME: endurance_chart.charts(readers, labels),
    }
    lead = None
    match question.chart() if question.summary.measured else None:
        case Bars() as bars:
            lead = bar_chart.chart(bars, f"Measured: {result.engine}, {result.testbed}")
        case Ratios() as ratios:
            lead = ratio_chart.charts(ratios)[0]
        case Lines() as kind if lines[kind]:
            lead = lines[kind].pop(0)
    settings = [
        (f"{labels.of(each.other.case)}, against {each.base.label(each.axis)}", each)
        for each in settings_compared(readers)
        if each.ratio.high
    ]
    kinds = [
        *lines.values(),
        ratio_chart.charts(Ratios("What each setting did", settings)),
        host_chart.charts(readers),
    ]
    # The tables name each case's limit and latency, so these charts only add detail.
    details = [time_chart.charts(readers, labels), latency_chart.charts(readers, labels)]
    return PageParts(
        lead,
        [chart for kind in kinds for chart in kind[:_MOST_OF_A_KIND]],
        [chart for kind in details for chart in kind[:_MOST_OF_A_KIND]],
        sum(len(kind[_MOST_OF_A_KIND:]) for kind in kinds + details),
        _origin(result),
        environment.tables(result),
        list(dict.fromkeys([*result.plan.notes, *result.notices])),
        _HOW_TO_READ,
    )


def _origin(result: Result) -> str:
    engine = f"MDSplus {engine_versions(result)}"
    if result.engine == "builtin":
        engine = "mdsbench's own engine, not MDSplus itself"
    where = _IN_USER_SPACE if result.is_shaped_in_user_space else _TESTBEDS.get(result.testbed, "")
    return f"Measured on {result.started[:10]} with {engine}. {where}"
