"""Tables of the hosts and of the network between them."""

from collections import defaultdict
from dataclasses import replace

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.figures.group import MB, Figures
from mdsbench.analysis.figures.hosts import HostFigures
from mdsbench.analysis.questions.prediction import met_loss
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import BLANK, Labels, number, percent
from mdsbench.model.axes import Case
from mdsbench.model.counters import over
from mdsbench.model.settings import ON_REAL_HOSTS


def clients(summary: Summary) -> Table:
    several_servers = len({row.case.server for row in summary.rows}) > 1
    return _matrix(summary) if several_servers else _by_host(summary)


def _by_host(summary: Summary) -> Table:
    rows = [
        [
            summary.labels.of(row.case),
            each.host,
            str(each.clients),
            number(each.mb_s_per_client),
            number(each.rtt_ms),
            "slow" if each.slow else "",
        ]
        for row in summary.rows
        if summary.result.testbed in ON_REAL_HOSTS and len(row.hosts) > 1
        for each in row.hosts
    ]
    headers = ["Case", "Host", "Clients", "MB/s per\nclient", "Round\ntrip ms", ""]
    return Table("By client host", headers, "llrrrl", rows)


def _matrix(summary: Summary) -> Table:
    """Each client host against each server. The hosts of a case read at the same time."""
    servers = list(dict.fromkeys(row.case.server for row in summary.rows))
    cells: dict[tuple[Case, str], dict[str, HostFigures]] = defaultdict(dict)
    for row in summary.rows:
        for each in row.hosts:
            cells[replace(row.case, server=""), each.host][row.case.server] = each
    labels = Labels(summary.rows, ignoring="server")
    rows = [
        [labels.of(case), host, *(_cell(pairs.get(server)) for server in servers)]
        for (case, host), pairs in cells.items()
    ]
    title = "Client host against server: MB/s per client, and the round trip"
    return Table(title, ["Case", "Host", *servers], "ll" + "l" * len(servers), rows)


def _cell(pair: HostFigures | None) -> str:
    return f"{number(pair.mb_s_per_client)} ({number(pair.rtt_ms)} ms)" if pair else BLANK


def server(summary: Summary) -> Table:
    """The load of a site's server, where a worker runs on it."""
    columns = ("server_host_memory_mb", "server_host_sent_mb_s", "server_host_received_mb_s")
    rows = [
        [summary.labels.of(row.case), f"{busy:.0%}", *(number(row.columns[c]) for c in columns)]
        for row in summary.rows
        if summary.result.testbed in ON_REAL_HOSTS
        if (busy := row.columns["server_host_cpu_busy"]) is not None
    ]
    headers = ["Case", "CPUs\nbusy", "Memory\nMB", "Sent\nMB/s", "Received\nMB/s"]
    return Table("The server's host, with all its other work", headers, "lrrrr", rows)


def buffers(summary: Summary) -> Table:
    is_tuned = any(
        each.axes.get("tcp_window") or len(each.axes.get("profile", ())) > 1
        for each in summary.result.plan.experiments
    )
    rows = [
        [
            summary.labels.of(row.case),
            number(over(row.figures.client_receive_buffer, MB)),
            number(over(row.figures.server_send_buffer, MB)),
            number(row.figures.window_limited_ms_per_read),
            number(row.figures.buffer_limited_ms_per_read),
            BLANK if row.figures.retransmissions is None else f"{row.figures.retransmissions:,}",
        ]
        for row in summary.rows
        if is_tuned and row.is_ok
    ]
    headers = [
        "Case",
        "Receive\nMB",
        "Send\nMB",
        "On the\nwindow",
        "On its\nbuffer",
        "Segments\nresent",
    ]
    title = "Socket buffers in effect, and the ms of each read in which the server waited"
    return Table(title, headers, "lrrrrr", rows)


def losses(summary: Summary) -> Table:
    rows = [
        [
            summary.labels.of(row.case),
            *(BLANK if n is None else f"{n:,}" for n in _packet_counts(row.figures)),
            percent(row.figures.out_of_order_share),
        ]
        for row in summary.rows
        if row.is_ok and met_loss(row)
    ]
    headers = ["Case", "Sent", "Lost", "Over-\nflowed", "Server\nresent", "Clients\nresent"]
    return Table("Lost packets", [*headers, "Out of\norder"], "lrrrrrr", rows).trimmed()


def _packet_counts(figures: Figures) -> list[int | None]:
    on_the_link = figures.packets_sent, figures.packets_lost, figures.packets_overflowed
    return [*on_the_link, figures.retransmissions, figures.client_retransmissions]


def links(summary: Summary) -> Table:
    rows = [
        [link, number(ceiling.round_trip_s * 1000), number(ceiling.bytes_per_s / MB)]
        for link, ceiling in summary.result.ceilings.items()
    ]
    return Table("Links, as plain TCP found them", ["Link", "Round trip ms", "MB/s"], "lrr", rows)
