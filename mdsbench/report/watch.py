"""The report of a watched server."""

from dataclasses import asdict
from typing import Any

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.questions import watch as question
from mdsbench.analysis.words import BLANK, a_few, duration, joined, size
from mdsbench.errors import shortened
from mdsbench.model.watch import SHARED, Activity, Client, Watch
from mdsbench.report.report import PageParts, Report

_CLIENTS_ON_A_SCREEN = 10


def watch_report(watch: Watch, details: bool = False) -> Report:
    def page() -> PageParts:
        from mdsbench.report.html.watch_chart import page_parts  # matplotlib is slow to load.

        return page_parts(watch, heading_of(watch))

    users = question.users_of(watch)
    shown = users + [each for each in watch.clients if each.user == SHARED]
    most = len(shown) if details else _CLIENTS_ON_A_SCREEN
    nobody = dict.fromkeys(_columns(Client("", "", Activity("", "")), watch))
    return Report(
        [heading_of(watch)],
        [clients_table(watch, shown, most, details)] if shown else [],
        question.answer_of(watch),
        document=lambda: _document(watch),
        rows=lambda: [_flat(_columns(each, watch)) for each in shown] or [nobody],
        page=page,
    )


def heading_of(watch: Watch) -> str:
    subject = a_few(watch.logs, 2)
    if watch.server:
        ports = joined([str(each.number) for each in watch.server.ports])
        subject = f"mdsip on {watch.server_host or watch.server.host}, port {ports}"
    return f"{subject}: {duration(watch.seconds)} from {watch.time_at(0):%Y-%m-%d %H:%M:%S}"


def clients_table(watch: Watch, clients: list[Client], most: int, details: bool = False) -> Table:
    """Rates are means over the watch. The rest is as it was at the end."""
    seconds, rows = watch.seconds, []
    for client in clients[:most]:
        idle_s, memory, cpu_s = client.last.idle_s, client.last.memory, client.cpu_s
        is_live = bool(watch.server) and client.user != SHARED
        rows.append(
            [
                client.name if details else shortened(client.name, 30),
                f"{client.connections:,}" if is_live else BLANK,
                f"{client.logins / seconds:,.2f}" if is_live else BLANK,
                BLANK if watch.server else f"{client.logins:,}",
                BLANK if watch.server else f"{client.busiest_minute:,}",
                f"{client.disconnects:,}" if client.disconnects else BLANK,
                f"{client.bytes / seconds / 1e6:,.2f}" if is_live else BLANK,
                BLANK if cpu_s is None else f"{cpu_s / seconds:.0%}",
                size(memory) if memory else BLANK,
                _idle(min(idle_s)) if idle_s else BLANK,
                _trees(client.trees, details),
            ]
        )
    title = "Users, by the names that they claim"
    if len(clients) > most:
        title += f": the {most} busiest of {len(clients):,}"
    headers = ["User", "Open", "Logins/s", "Logins", "Most in a minute", "Disconnects"]
    headers += ["MB/s", "CPU", "Memory", "Idle", "Trees"]
    table = Table(title, headers, "lrrrrrrrrrl", rows)
    return table.trimmed() if rows else table


def _trees(trees: list[str], details: bool) -> str:
    return ", ".join(trees) if details or len(trees) < 2 else f"{trees[0]} +{len(trees) - 1}"


def _idle(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 600 else duration(seconds)


def _columns(client: Client, watch: Watch) -> dict[str, Any]:
    is_live = bool(watch.server)
    return {
        "user": client.user,
        "host": client.hosts,
        "connections": client.connections if is_live else None,
        "logins": client.logins,
        "mb_s": client.bytes / watch.seconds / 1e6 if is_live else None,
        "cpu_s": client.cpu_s,
        "trees": client.trees,
        "memory_mb": client.last.memory and client.last.memory / 1e6,
        "idle_s": min(client.last.idle_s, default=None),
        "most_logins_in_a_minute": client.busiest_minute,
        "disconnects": None if is_live else client.disconnects,
    }


def _flat(columns: dict[str, Any]) -> dict[str, Any]:
    return columns | {"trees": "; ".join(columns["trees"])}


def _document(watch: Watch) -> dict[str, Any]:
    keys = ("code", "user", "host", "claim", "remedy")
    return {
        "started": watch.time_at(0).isoformat(timespec="seconds"),
        "seconds": watch.seconds,
        "server": watch.server and asdict(watch.server),
        "clients": [_columns(each, watch) for each in question.users_of(watch)],
        "shared": [_columns(each, watch) for each in watch.clients if each.user == SHARED],
        "unsplit_mb_s": question.unsplit_bytes(watch) / watch.seconds / 1e6,
        "findings": [{k: getattr(each, k) for k in keys} for each in question.findings_of(watch)],
        "caveats": [each.text for each in question.caveats_of(watch)],
    }
