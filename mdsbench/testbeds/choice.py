"""Picks the testbed for a run."""

from mdsbench.testbeds.base import Context, Testbed
from mdsbench.testbeds.lab import Lab, NoLabError
from mdsbench.testbeds.loopback import Loopback
from mdsbench.testbeds.site import Site

TESTBEDS: dict[str, type[Testbed]] = {"auto": Lab, "lab": Lab, "loopback": Loopback, "site": Site}


def open_testbed(context: Context) -> Testbed:
    wanted = context.plan.settings.testbed
    try:
        return TESTBEDS[wanted](context)
    except NoLabError as error:
        if wanted != "auto":
            raise
        context.notice(f"Using loopback, with no links or profiles: {error}")
        return Loopback(context)
