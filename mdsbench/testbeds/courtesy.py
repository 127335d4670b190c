"""Doing no harm to a server that other people use: say what is coming, and ask if it is much."""

from mdsbench.errors import MdsbenchError
from mdsbench.plan.axes import Case
from mdsbench.plan.settings import Settings
from mdsbench.testbeds.base import Context

MOST_CLIENTS_UNASKED = 32
MOST_FAILURES_IN_A_ROW = 3
_GB_PER_GBIT_SECOND = 0.125


def announce(context: Context, cases: list[Case]) -> None:
    settings, peak = context.plan.settings, max(case.clients for case in cases)
    context.notice(forecast(settings, cases))
    question = f"Open {peak} connections at once? systemd allows an mdsip socket 64 by default."
    if peak > MOST_CLIENTS_UNASKED and not (settings.yes or context.confirm(question)):
        raise MdsbenchError(
            f"{peak} clients at once could lock other users out of the server. "
            f"Use at most {MOST_CLIENTS_UNASKED}, or confirm with --yes"
        )


def forecast(settings: Settings, cases: list[Case]) -> str:
    """A site run's connections, time and bytes."""
    peak = max(case.clients for case in cases)
    seconds = expected_seconds(settings, cases)
    seconds += settings.rounds * sum(case.clients for case in cases) / settings.connect_rate
    if settings.max_mb_s:
        volume = f"about {settings.max_mb_s * seconds / 1000:.2g} GB at {settings.max_mb_s:g} MB/s"
    else:
        volume = (
            f"up to {seconds * _GB_PER_GBIT_SECOND:.2g} GB for each Gbit/s of the server's link"
        )
    return (
        f"This run holds up to {peak} connection{'s' * (peak != 1)}, opened at no more than "
        f"{settings.connect_rate:g} a second. It takes about {seconds:.0f} s, and longer if reads "
        f"are slow, and reads {volume}"
    )


def expected_seconds(settings: Settings, cases: list[Case]) -> float:
    # Each round also has its warm-up, its lead-in and its last reads.
    return len(cases) * settings.rounds * (settings.duration + 1.5)
