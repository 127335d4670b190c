"""Picks the testbed for a run."""

from mdsbench.testbeds.base import Context, Testbed
from mdsbench.testbeds.lab import Lab, NoLabError
from mdsbench.testbeds.loopback import Loopback

TESTBEDS = {"auto": Lab, "lab": Lab, "loopback": Loopback}


def open_testbed(context: Context) -> Testbed:
    wanted = context.plan.settings.testbed
    try:
        return TESTBEDS[wanted](context)
    except NoLabError as error:
        if wanted != "auto":
            raise
        context.notice(f"Using loopback, with no links or profiles: {error}")
        return Loopback(context)
