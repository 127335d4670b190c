"""The report of a run: its question's table and answer, and with details every other table."""

from collections import defaultdict
from dataclasses import replace

from mdsbench.analysis.answers.problems import MISSING_DATA, caveat
from mdsbench.analysis.answers.rate_tables import latency
from mdsbench.analysis.answers.scope import values_of
from mdsbench.analysis.answers.table import Table, intervals_in, with_bound, with_interval
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Comparison
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.shipped import study_figure
from mdsbench.analysis.summary import Summary, by_mode
from mdsbench.analysis.words import BLANK, Labels, count, number, rounds_in
from mdsbench.model.axes import Case
from mdsbench.model.result import Result
from mdsbench.model.versions import engine_versions
from mdsbench.report.report import PageParts, Report
from mdsbench.report.run_document import run_document
from mdsbench.report.tables import hosts, load, passes, replay

_PAIR = ("thin", "distributed")
_STUDY = "Study"
_IN_THE_TITLE = ("workload", "server", "samples", "write", "write_samples")


def run_report(question: Question, details: bool = False) -> Report:
    """CSV and JSON hold everything, with or without `details`."""
    summary, answer, main = question.summary, question.answer, question.table()

    def page() -> PageParts:
        from mdsbench.report.html.gallery import page_parts  # matplotlib is slow to load.

        return page_parts(question)

    report = Report(
        [answer.title, _conditions(summary)],
        [main],
        answer,
        document=lambda: run_document(question),
        rows=question.csv_rows,
        page=page,
    )
    if not details:
        has_more = any(each.evidence[1:] or each.code == MISSING_DATA for each in answer.caveats)
        if has_more and not (answer.next_step and answer.next_step.code == "details"):
            more = caveat("more", "--details has the rest.")
            return replace(report, answer=replace(answer, caveats=[*answer.caveats, more]))
        return report
    tables = [each.trimmed() for each in _tables(question) if each.rows]
    notes = _notes(summary, summary.labels)
    if any(_STUDY in each.headers for each in tables):
        notes.append(f"{_STUDY}: what DIII-D measured on its own machines, thin / distributed.")
    # A caveat has no room for an example, so one that has any is now told in full.
    answer = replace(answer, caveats=[each for each in answer.caveats if not each.example])
    if answer.next_step and answer.next_step.code == "details":
        answer = replace(answer, next_step=question.commands.report())
    told = [*answer.findings, *answer.caveats]
    return replace(
        report,
        answer=answer,
        heading=[*report.heading, *_servers(summary.result)],
        tables=[*(each for each in tables if each != main), main],
        findings=[each for each in question.all_findings if each not in told],
        notes=notes,
    )


def _tables(question: Question) -> list[Table]:
    whole = question.summary
    summary, labels = whole.readers, whole.labels
    lead, others = latency(summary), whole.comparisons
    if not (lead.rows or whole.has_writers) and _all_in_pairs(summary):
        lead = _thin_against_distributed(summary, labels)
        others = [each for each in others if each.axis != "mode"]
    if summary.result.plan.timetable_s:  # On a timetable, the rate is only that of the load.
        others = []
    names = {row: labels.of(row.case) for row in whole.rows}
    return [
        *question.further_tables(),
        lead if lead.rows else _cases(summary, labels),
        comparison_table("Settings compared, by total MB/s", others, names),
        *passes.tables(summary),
        *replay.tables(summary),
        *load.further_tables(summary),
        hosts.clients(summary),
        hosts.server(summary),
        _costs(summary, labels),
        _bottlenecks(whole, labels),
        hosts.buffers(summary),
        hosts.losses(summary),
        hosts.links(summary),
    ]


def _all_in_pairs(summary: Summary) -> bool:
    cases = {row.case for row in summary.rows}
    return cases == {replace(case, mode=mode) for case in cases for mode in _PAIR}


def engine_line(result: Result) -> str:
    shaped = " shaped in user space" if result.is_shaped_in_user_space else ""
    return f"engine {result.engine} {engine_versions(result)}, testbed {result.testbed}{shaped}"


def _conditions(summary: Summary) -> str:
    """What all cases have in common, apart from what a title says."""
    result, rows = summary.result, summary.rows
    axes = [axis.name for axis in rows[0].case.changed_axes() if axis.name not in _IN_THE_TITLE]
    shared = [
        "each user's own mode"
        if axis == "mode" and result.plan.timetable_s
        else rows[0].label(axis)
        for axis in dict.fromkeys(["mode", *axes])
        if axis != "link" and len(values_of(axis, rows)) == 1
    ]
    if len(values_of("link", rows)) == 1 and result.has_links:
        shared.append(f"link {rows[0].case.link}")
    rounds = rounds_in([row.figures.rounds for row in rows if row.is_ok] or [0])
    if not (result.plan.signals or all(row.case.requests for row in rows)):
        rounds += f" of {result.plan.settings.duration:g} s"
    return ", ".join([engine_line(result), *shared, rounds])


def _servers(result: Result) -> list[str]:
    versions = [
        f"{server} runs {name}" for server, name in result.server_versions.items() if server
    ]
    paths = [f"Path to {server}: {path}" for server, path in result.paths.items()]
    return [*versions, *paths]


def _thin_against_distributed(summary: Summary, labels: Labels) -> Table:
    compared = {replace(c.base.case, mode=""): c for c in summary.comparisons if c.axis == "mode"}
    rows = []
    for case, modes in by_mode(summary.rows).items():
        pair = [modes[mode] for mode in _PAIR]
        study = dict.fromkeys(filter(None, (study_figure(row.case) for row in pair)))
        rows.append(
            [
                labels.without_mode(case),
                *(_rate(row) for row in pair),
                _mode_ratio(compared.get(case)),
                _verdict(compared.get(case), pair),
                " / ".join(study),
            ]
        )
    headers = ["Experiment", "Thin", "Distributed", "Ratio", "Verdict", _STUDY]
    title = f"MB/s per client{intervals_in(summary.rows)}; the ratio is distributed over thin"
    return Table(title, headers, "lrrrlr", rows)


def _cases(summary: Summary, labels: Labels) -> Table:
    rows = [
        [
            labels.of(row.case),
            _rate(row),
            *map(number, (row.figures.mb_s_total, row.figures.reads_per_s)),
            *map(number, (row.figures.p50_ms, row.figures.p99_ms)),
            _verdict(None, [row]),
        ]
        for row in summary.rows
    ]
    headers = ["Case", "Per client", "Total", "Reads/s", "p50 ms", "p99 ms", "Remarks"]
    return Table(f"MB/s{intervals_in(summary.rows)}", headers, "lrrrrrl", rows)


def comparison_table(title: str, comparisons: list[Comparison], names: dict[Row, str]) -> Table:
    rows = [
        [
            names[each.other],
            each.base.label(each.axis),
            with_interval(each.ratio.value, each.ratio.high),
            with_bound(each),
        ]
        for each in comparisons
    ]
    return Table(title, ["Case", "Against", "Ratio", "Verdict"], "llrl", rows)


def _costs(summary: Summary, labels: Labels) -> Table:
    rows = [
        [
            labels.of(row.case),
            number(figures.wire_mb_per_read),
            count(figures.round_trips_per_read),
            number(figures.client_cpu_ms_per_read),
            number(figures.server_cpu_ms_per_read),
            f"{figures.stored_ratio:.2f}:1" if figures.stored_ratio else BLANK,
        ]
        for row in summary.rows
        if (figures := row.figures).status == "ok"
    ]
    headers = [
        "Case",
        "Wire\nMB",
        "Round\ntrips",
        "Client\nCPU ms",
        "Server\nCPU ms",
        "Stored\nratio",
    ]
    return Table("The cost of one read", headers, "lrrrrr", rows)


def _bottlenecks(summary: Summary, labels: Labels) -> Table:
    rows = [
        [labels.of(row.case), found.bottleneck, found.evidence or ""]
        for row in summary.rows
        if (found := row.diagnosis).bottleneck
    ]
    return Table("What limited each case", ["Case", "Bottleneck", "Evidence"], "lll", rows)


def _notes(summary: Summary, labels: Labels) -> list[str]:
    """Each remark stands once, after the cases that it concerns. Its remedy is in the findings."""
    concerned: dict[str, list[Case]] = defaultdict(list)
    for row in summary.rows:
        for remark in row.remarks:
            if remark.detail:
                concerned[remark.detail].append(row.case)
    return [f"{labels.of_all(cases)}: {detail}." for detail, cases in concerned.items()]


def _rate(row: Row) -> str:
    figures = row.figures
    if figures.mb_s_per_client is None:
        return figures.status
    return with_interval(
        figures.mb_s_per_client, figures.ci_high and figures.ci_high / row.case.clients
    )


def _mode_ratio(comparison: Comparison | None) -> str:
    if comparison is None:
        return BLANK
    ratio = comparison.ratio.value
    return f"{ratio if comparison.base.case.mode == _PAIR[0] else 1 / ratio:.2f}"


def _verdict(comparison: Comparison | None, rows: list[Row]) -> str:
    words = []
    if comparison and comparison.bound:
        words.append(f"{comparison.verdict}, {comparison.other.case.mode} {comparison.bound}")
    elif comparison:
        words.append(comparison.verdict)
    words += [remark.short for row in rows for remark in row.remarks if remark.short]
    return "; ".join(dict.fromkeys(words))
