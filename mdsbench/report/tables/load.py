"""Tables for a server under load: latency, the cost of starting, and endurance."""

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.figures.endurance import Period, periods_of
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.curves import curves
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import BLANK, Labels, count, number


def further_tables(summary: Summary) -> list[Table]:
    rows, labels = [row for row in summary.rows if row.is_ok], summary.labels
    tables = []
    if curves(summary) or any(row.case.requests for row in rows):
        tables.append(_client_time(rows, labels))
    if len({row.case.habit for row in rows if not row.record.work.is_pass}) > 1:
        tables.append(_starting([row for row in rows if row.case.habit == "reconnect"], labels))
    return [*tables, _over_time(rows, labels)]


def _client_time(rows: list[Row], labels: Labels) -> Table:
    columns = (
        "client_wall_s",
        "client_user_s",
        "client_system_s",
        "client_memory_mb",
        "server_memory_mb",
    )
    cells = [
        [labels.of(row.case), *(number(row.columns[name]) for name in columns)] for row in rows
    ]
    headers = ["Case", "Wall s", "User s", "System s", "Clients\nMB", "Server\nMB"]
    return Table("The clients' time in a round, and memory", headers, "lrrrrr", cells)


def _starting(rows: list[Row], labels: Labels) -> Table:
    cells = []
    for row in rows:
        figures, steps = row.figures, row.steps
        if figures.rtt_ms is None or figures.open_ms is None or row.case.traits.batches:
            continue
        # The libraries connect and log in with one call, and a distributed client opens with it.
        login = _step(steps.login_ms, steps.login_round_trips)
        cells.append(
            [
                labels.of(row.case, leaving_out="habit"),
                _step(figures.rtt_ms, 1),
                "in open" if steps.login_ms is None else login,
                _step(steps.open_without_handshake_ms, steps.open_round_trips),
                _step(figures.warm_up_ms, steps.warm_up_round_trips),
            ]
        )
    headers = ["Case", "Connect", "Log in", "Open", "First read"]
    return Table("The cost of starting, in ms (round trips)", headers, "lrrrr", cells)


def _step(ms: float | None, round_trips: float | None) -> str:
    return f"{number(ms)} ({count(round_trips)})" if round_trips else number(ms)


def _over_time(rows: list[Row], labels: Labels) -> Table:
    cells = [
        ["" if index else labels.of(row.case), *_period(period)]
        for row in rows
        for periods in periods_of(row.record)
        for index, period in enumerate(periods)
    ]
    headers = [
        "Case",
        "Until\ns",
        "Reads/s",
        "Mean\nms",
        "Max\nms",
        "Server\nMB/fds",
        "Clients\nMB/fds",
    ]
    return Table("Over time, with memory and descriptors", headers, "lrrrrrr", cells)


def _period(period: Period) -> list[str]:
    return [
        f"{period.until_s:,.0f}",
        *map(number, (period.reads_per_s, period.mean_ms, period.max_ms)),
        _held(period.server_memory_mb, period.server_descriptors),
        _held(period.client_memory_mb, period.client_descriptors),
    ]


def _held(memory_mb: float | None, descriptors: int | None) -> str:
    if memory_mb is None and descriptors is None:
        return BLANK
    return "/".join(BLANK if each is None else f"{each:.0f}" for each in (memory_mb, descriptors))
