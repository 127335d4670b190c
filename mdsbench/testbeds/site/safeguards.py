"""Doing no harm to a server that other people use: say what is coming, and ask if it is much."""

import time

from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import Case
from mdsbench.model.settings import Settings
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.site.forecast import Forecast

MOST_CLIENTS_UNASKED = 32
MOST_FAILURES_IN_A_ROW = 3


def announce(context: Context, cases: list[Case]) -> None:
    settings, peak = context.plan.settings, max(case.clients + case.writers for case in cases)
    for line in Forecast(context.plan, cases).statement():
        context.notice(line)
    if context.plan.has_writers and not settings.allow_writes:
        raise MdsbenchError(
            "writers would write to the scratch folder of a site's server, and nothing is written "
            "there unasked. Have its administrator run `mdsbench trees scratch DIR`, and confirm "
            "with --allow-writes"
        )
    question = f"Open {peak} connections at once? systemd allows an mdsip socket 64 by default."
    if peak > MOST_CLIENTS_UNASKED and not (settings.yes or context.confirm(question)):
        raise MdsbenchError(
            f"{peak} clients at once could lock other users out of the server. "
            f"Use at most {MOST_CLIENTS_UNASKED}, or confirm with --yes"
        )


def wait_to_connect(settings: Settings) -> None:
    """Keep to `--connect-rate` before a probe or a round, each of which connects at once."""
    time.sleep(1 / settings.connect_rate)
