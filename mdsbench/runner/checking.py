"""All that can be known against a plan before anything is started or contacted."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from mdsbench.engines.base import Engine
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.choice import engine_for, may_fall_back
from mdsbench.errors import LibraryError, MdsbenchError
from mdsbench.model.axes import Case
from mdsbench.model.plan import Plan
from mdsbench.runner.installations import check_installations
from mdsbench.runner.run import TESTBEDS
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.own_servers import why_only_in_the_lab
from mdsbench.testbeds.real_hosts import RealHosts
from mdsbench.testbeds.site import safeguards
from mdsbench.workloads.fixtures.store import Fixture
from mdsbench.workloads.writes import folders

Notice = Callable[[str], None]


def check_plan(plan: Plan, notice: Notice, can_ask: bool = True) -> Counter[str]:
    """Raises if the run could measure nothing. Returns how many cases each reason rules out.

    `can_ask` says that the run will have someone to put its questions to.
    """
    settings, notices = plan.settings, list[str]()
    check_installations(plan)
    context = Context(plan, _engine(plan), notices.append, lambda question: can_ask)
    if settings.testbed == "site":
        try:
            safeguards.announce(context, plan.cases())
        except MdsbenchError:
            for text in notices:  # They say what the user is asked to allow.
                notice(text)
            raise
    elif plan.has_writers:
        folders.check(Path(settings.scratch) if settings.scratch else folders.usual_folder())
    cases = plan.cases(TESTBEDS[settings.testbed].defaults)
    skipped = Counter(filter(None, (_ruled_out(case, context) for case in cases)))
    if skipped.total() == len(cases):
        raise MdsbenchError(f"no case could run: {'; '.join(skipped)}")
    return skipped


def rehearse(plan: Plan, notice: Notice, can_ask: bool) -> Counter[str]:
    """`check_plan`, and the look at the trees with which a run begins. A run takes that once."""
    skipped = check_plan(plan, notice, can_ask)
    _ = Context(plan, _engine(plan), notice).archive
    if plan.settings.trees and plan.settings.testbed != "site":
        Fixture.open(Path(plan.settings.trees))
    return skipped


def _engine(plan: Plan) -> Engine:
    try:
        return engine_for(plan)
    except LibraryError:
        if may_fall_back(plan):
            return BuiltinEngine()
        raise


def _ruled_out(case: Case, context: Context) -> str | None:
    settings = context.plan.settings
    testbed = TESTBEDS[settings.testbed]
    if reason := testbed.ruled_out(case, settings) or context.unsupported(case):
        return reason
    if case.wire_compression and case.lead.traits.reads_files:  # That holds for every release.
        return context.engine.why_not_compressed("", of_files=True)
    return why_only_in_the_lab(case, context) if issubclass(testbed, RealHosts) else None
