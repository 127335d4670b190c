"""Doing no harm to a server that other people use: say what is coming, and ask if it is much."""

from mdsbench.errors import MdsbenchError
from mdsbench.plan.axes import Case
from mdsbench.plan.model import Plan
from mdsbench.testbeds.base import Context

MOST_CLIENTS_UNASKED = 32
MOST_FAILURES_IN_A_ROW = 3
_GB_PER_GBIT_SECOND = 0.125
_GUESSED_READ_MS = 10
_LEAST_READS_IN_A_ROUND = 5
"""For each client: warm-up, lead-in, one in the window, one across its end, and one more."""


def announce(context: Context, cases: list[Case]) -> None:
    settings, peak = context.plan.settings, max(case.clients for case in cases)
    context.notice(forecast(context.plan, cases))
    question = f"Open {peak} connections at once? systemd allows an mdsip socket 64 by default."
    if peak > MOST_CLIENTS_UNASKED and not (settings.yes or context.confirm(question)):
        raise MdsbenchError(
            f"{peak} clients at once could lock other users out of the server. "
            f"Use at most {MOST_CLIENTS_UNASKED}, or confirm with --yes"
        )


def forecast(plan: Plan, cases: list[Case]) -> str:
    """A site run's connections, time and bytes."""
    settings, peak = plan.settings, max(case.clients for case in cases)
    seconds = expected_seconds(plan, cases)
    seconds += settings.rounds * sum(case.clients for case in cases) / settings.connect_rate
    least_bytes = settings.rounds * sum(
        (case.request_bytes or 0) * (case.requests or _LEAST_READS_IN_A_ROUND * case.clients)
        for case in cases
    )
    seconds = max(
        seconds, least_bytes / (settings.max_mb_s * 1e6 if settings.max_mb_s else 1e9 / 8)
    )
    if all(case.requests for case in cases):
        volume = f"{least_bytes / 1e9:,.3g} GB"
    elif settings.max_mb_s:
        volume = f"about {settings.max_mb_s * seconds / 1000:.2g} GB at {settings.max_mb_s:g} MB/s"
    else:
        volume = (
            f"up to {seconds * _GB_PER_GBIT_SECOND:.2g} GB for each Gbit/s of the server's link"
        )
    time = f"It takes about {_span(seconds)}, and longer if reads are slow"
    if plan.signals:
        reads = len(plan.signals) * len(plan.shots) * (len(cases) * settings.rounds + 1)
        time = (
            f"Its {reads:,} reads take about {_span(seconds)} if each takes {_GUESSED_READ_MS} ms"
        )
    return (
        f"This run holds up to {peak} connection{'s' * (peak != 1)}, opened at no more than "
        f"{settings.connect_rate:g} a second. {time}. It reads {volume}"
    )


def _span(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"


def expected_seconds(plan: Plan, cases: list[Case]) -> float:
    settings = plan.settings
    if plan.signals:
        reads = len(plan.signals) * len(plan.shots) * (settings.rounds + 1 / len(cases))
        return sum(
            reads
            * max(
                _GUESSED_READ_MS / 1000 / case.clients,
                (case.habit == "reconnect") / settings.connect_rate,
            )
            for case in cases
        )
    # Each round also has its warm-up, its lead-in and its last reads.
    each = [
        case.requests * _GUESSED_READ_MS / 1000 / case.clients or settings.duration
        for case in cases
    ]
    return settings.rounds * sum(seconds + 1.5 for seconds in each)
