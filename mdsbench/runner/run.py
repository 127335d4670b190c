"""The one function behind both fronts: it takes a plan and returns a result."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path

from mdsbench.analysis.figures.budget import ample_budget, what_is_needed
from mdsbench.engines.base import Engine
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.choice import engine_for, may_fall_back
from mdsbench.errors import LibraryError, MdsbenchError
from mdsbench.model.budget import Budget, OutOfTimeError
from mdsbench.model.link import Link
from mdsbench.model.plan import Plan
from mdsbench.model.result import Result
from mdsbench.runner.picking import picked
from mdsbench.runner.rationing import Rationing
from mdsbench.runner.resuming import check_same_conditions
from mdsbench.runner.runner import Runner
from mdsbench.runner.saving import rounds_kept, saving_to
from mdsbench.testbeds.base import Context, Testbed
from mdsbench.testbeds.cluster import ClusterServers
from mdsbench.testbeds.lab.lab import Lab, NoLabError
from mdsbench.testbeds.loopback.loopback import Loopback
from mdsbench.testbeds.loopback.shaper import why_no_shaper
from mdsbench.testbeds.site.site import Site

TESTBEDS: dict[str, type[Testbed]] = {
    "auto": Lab,
    "lab": Lab,
    "loopback": Loopback,
    "site": Site,
    "cluster": ClusterServers,
}


class Observer:
    """Hears how a run is going. This one keeps quiet."""

    def notice(self, text: str) -> None:
        """Something that the user should know now."""

    def confirm(self, question: str) -> bool:
        return False

    def progress(self, result: Result, done: int, total: int, upcoming: str) -> None:
        """`done` of `total` rounds are in `result`."""

    def shots_read(self, done: int, total: int) -> None:
        """The pass that is running has finished `done` of its `total` shots."""


def run(
    plan: Plan,
    output: str | os.PathLike[str] | None = None,
    observer: Observer | None = None,
    *,
    earlier: Result | None = None,
    began: float | None = None,
) -> Result:
    """Measure every case of `plan`. With `output`, the result is saved there after each round.

    With `earlier`, a result of that plan with fewer rounds, only those that it lacks are measured.
    A budget counts from `began` on the monotonic clock, or else from this call.
    """
    observer = Observer() if observer is None else observer
    with open_runner(plan, Path(output) if output else None, observer, earlier, began) as runner:
        result, rationing, set_up_s = runner.result, Rationing(runner), runner.budget.spent_s
        cases = [each for each in result.cases if not each.skipped]
        while due := runner.turns_left():
            if not (turns := rationing.in_order(due)):
                # Later looks at a doubt are only taken if there is time, so they are never owed.
                result.finished = all(turn.shared_as is not None for turn in due)
                if not result.finished:
                    result.needed_s = set_up_s + rationing.seconds_for(due)
                    observer.notice(what_is_needed(result))
                break
            done = rounds_kept(result)
            observer.progress(result, done, done + len(due), str(turns[0]))
            runner.expect(turns)
            if not runner.play(turns[0], observer.shots_read, rationing.allowance(turns)):
                rationing.was_cut(turns[0])
            if all(each.rounds or each.cut for each in cases):
                runner.learn_why_slow()  # A site's limits are not final until the next round.
            if reason := runner.stop_reason:
                result.notices.append(reason[0].upper() + reason[1:])
                observer.notice(result.notices[-1])
                for case in cases:
                    case.skipped = None if case.rounds else reason
                break
        else:
            result.finished = True
        runner.save()
    return result


@contextmanager
def open_runner(
    plan: Plan,
    output: Path | None,
    observer: Observer,
    earlier: Result | None = None,
    began: float | None = None,
) -> Iterator[Runner]:
    budget = Budget(plan.settings.budget, began)
    notices = list(earlier.notices) if earlier else []

    def notice(text: str) -> None:
        if not (earlier and text in earlier.notices):
            notices.append(text)
        observer.notice(text)

    settings = plan.settings
    with saving_to(output, earlier, observer.notice) as save, ExitStack() as cleanup:
        plan = picked(plan, budget, observer.notice)
        for note in plan.notes:
            notice(note)

        def start(engine: Engine) -> Runner:
            context = Context(plan, engine, notice, observer.confirm, budget)
            try:
                with budget.enforced():
                    testbed = cleanup.enter_context(closing(open_testbed(context)))
                    return cleanup.enter_context(closing(Runner(context, testbed, save, earlier)))
            except OutOfTimeError:
                raise MdsbenchError(
                    f"the budget of {budget.seconds:g} s ended during the set-up, so nothing was "
                    f"measured. Give --budget {ample_budget(4 * budget.spent_s)} or more"
                ) from None

        try:
            runner = start(engine_for(plan))
        except LibraryError as error:
            if not may_fall_back(plan):
                raise
            cleanup.close()
            notice(f"Using the builtin engine: {error}")
            runner = start(BuiltinEngine())
        if earlier:
            check_same_conditions(earlier, runner.result)
        if earlier and not earlier.finished:
            now = datetime.now().astimezone().isoformat(timespec="seconds")
            notices.append(f"The run was interrupted, and went on at {now}")
        runner.result.notices = notices
        yield runner
        if settings.tune_hosts:
            cleanup.close()
            runner.save()  # Only now do the notices say that the hosts were restored.


def open_testbed(context: Context) -> Testbed:
    if (wanted := context.plan.settings.testbed) != "auto":
        return TESTBEDS[wanted](context)
    try:
        lab = Lab(context)
    except NoLabError as error:
        cause = str(error)
    else:
        if not _runs_more_on_loopback(context.plan, lab):
            return lab
        cause = f"in the lab, {lab.why_no_delay}"
        lab.close()
    links = "no links" if why_no_shaper() else "links shaped in user space"
    context.notice(f"Using loopback, with {links} and no profiles: {cause}")
    return Loopback(context)


def _runs_more_on_loopback(plan: Plan, lab: Lab) -> bool:
    """A container may allow the lab, and yet lack the device that its delays need."""
    cases = plan.cases()
    distant = sum(bool(Link.parse(case.link).round_trip_s) for case in cases)
    if not (distant and lab.why_no_delay):
        return False
    return sum(bool(Loopback.ruled_out(case, plan.settings)) for case in cases) < distant
