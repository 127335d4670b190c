"""Tables of what TCP did."""

from mdsbench.analysis.figures import MB
from mdsbench.analysis.summary import Summary
from mdsbench.report.table import Table
from mdsbench.report.words import BLANK, Labels, number


def buffers(summary: Summary, labels: Labels) -> Table:
    tuned = any(
        each.axes.get("tcp_window") or len(each.axes.get("profile", ())) > 1
        for each in summary.result.plan.experiments
    )
    rows = [
        [
            labels.of(row.case),
            *(
                number(size and size / MB)
                for size in (figures.client_receive_buffer, figures.server_send_buffer)
            ),
            number(figures.window_limited_ms_per_read),
            number(figures.buffer_limited_ms_per_read),
            BLANK if figures.retransmissions is None else f"{figures.retransmissions:,}",
        ]
        for row in summary.rows
        if tuned and (figures := row.figures).status == "ok"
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


def links(summary: Summary) -> Table:
    rows = [
        [link, number(ceiling.round_trip_s * 1000), number(ceiling.bytes_per_s / MB)]
        for link, ceiling in summary.result.ceilings.items()
    ]
    return Table("Links, as plain TCP found them", ["Link", "Round trip ms", "MB/s"], "lrr", rows)
