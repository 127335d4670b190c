"""The tables of a run in which versions took turns."""

from mdsbench.analysis.judge.pairs import Pair
from mdsbench.analysis.judge.verdicts import Comparison
from mdsbench.analysis.questions.upgrade import Grade, Standing, a_few, standings
from mdsbench.analysis.summary import Row, Summary
from mdsbench.analysis.words import BLANK, number
from mdsbench.report.table import Table
from mdsbench.report.words import no_rate, with_interval


def tables(summary: Summary) -> list[Table]:
    return [client_against_server(summary), task_by_task(summary)] if summary.pairs else []


def client_against_server(summary: Summary) -> Table:
    first = summary.pairs[0]
    cells = {(first.client, first.server): _fault(first) or "the baseline"}
    for each in standings(summary):
        cells[each.pair.client, each.pair.server] = _fault(each.pair) or _at_worst(each)
    clients, servers = (list(dict.fromkeys(ends)) for ends in zip(*cells, strict=True))
    return Table(
        "Each pair at its worst task, against the first pair",
        ["Client", *(f"Server {server}".rstrip() for server in servers)],
        "l" * (1 + len(servers)),
        [[c or BLANK, *(cells.get((c, server), BLANK) for server in servers)] for c in clients],
    )


def task_by_task(summary: Summary) -> Table:
    first, *others = summary.pairs
    compared = {each.other: each for each in summary.upgrades}
    rows = []
    for task, base in first.rows.items():
        theirs = (pair.rows.get(task) for pair in others)
        ratios = [_ratio(row, compared.get(row)) if row else BLANK for row in theirs]
        rows.append(
            [task, number(base.figures.reads_per_s) if base.is_ok else no_rate(base), *ratios]
        )
    headers = [f"{pair.client or BLANK} / {pair.server or BLANK}" for pair in summary.pairs]
    return Table(
        "Client / server: the first pair's reads/s, and the others' rates over that",
        ["Task", *headers],
        "l" * (1 + len(headers)),
        rows,
    )


def _fault(pair: Pair) -> str:
    if any(each.is_about_values for each in pair.faults):
        return "returns other values"
    if len(pair.faults) == len(pair.rows):
        return "does not work"
    return f"fails on {a_few([each.task for each in pair.faults])}" if pair.faults else ""


def _at_worst(standing: Standing) -> str:
    if (worst := standing.worst) is None:
        return "no verdict"
    if standing.grade is Grade.SLOWER:
        return f"{1 - worst.ratio.value:.0%} slower: {standing.task(worst)}"
    word = "unclear" if standing.grade is Grade.IN_DOUBT else "no slower"
    text = f"{word}, at worst {standing.room}%" if standing.room else word
    return f"{text}; {len(standing.untested)} untested" if standing.untested else text


def _ratio(row: Row, comparison: Comparison | None) -> str:
    if comparison is None:
        return BLANK if row.is_ok else no_rate(row)
    return with_interval(comparison.ratio.value, comparison.ratio.high)
