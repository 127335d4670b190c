"""`mdsbench run`"""

import argparse
import sys
from contextlib import closing, suppress
from pathlib import Path

from mdsbench.analysis.answers.commands import Commands
from mdsbench.analysis.summary import summarize
from mdsbench.analysis.words import counted, joined
from mdsbench.cli.output import output_path, print_result, tell_where_saved
from mdsbench.cli.parser import given
from mdsbench.cli.progress import COMMAND_BEGAN, ProgressBar
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.hosts import expand_hosts
from mdsbench.inputs.results import load_result
from mdsbench.model.plan import Picks, Plan
from mdsbench.model.questions import why_no_versions
from mdsbench.model.result import Result
from mdsbench.report.formats import write
from mdsbench.report.preview import plan_report
from mdsbench.runner.checking import check_plan, rehearse
from mdsbench.runner.planning import idle_flags, load_plan
from mdsbench.runner.resuming import plan_to_resume, remember_flags
from mdsbench.runner.run import TESTBEDS, run
from mdsbench.runner.saving import check_output, is_saved, rounds_kept
from mdsbench.testbeds.site.forecast import preview


def main(arguments: argparse.Namespace) -> int:
    earlier = load_result(arguments.resume) if arguments.resume else None
    if earlier:
        plan = plan_to_resume(earlier, arguments.plan, given(arguments))
        _tell(f"{arguments.resume} holds {_kept(earlier)}")
    else:
        plan = load_plan(arguments.plan, **given(arguments))
    for notice in idle_flags(plan, given(arguments)):
        _tell(notice)
    if reason := why_no_versions(plan):
        _tell(reason)
    output = (
        arguments.resume if earlier and not arguments.output else output_path(arguments, plan.name)
    )
    check_output(output, earlier)
    if arguments.dry_run:
        _preview(plan, arguments.format)
        return 0
    check_plan(plan, _tell)
    plan = remember_flags(plan)
    progress = ProgressBar()
    try:
        with closing(progress):
            result = run(plan, output, progress, earlier=earlier, began=COMMAND_BEGAN)
    except (KeyboardInterrupt, MdsbenchError):
        if progress.result:
            _report_the_stop(progress.result, output, arguments)
        raise
    saved = output if is_saved(result, output) else None
    try:
        status = print_result(result, saved, arguments)
    finally:
        tell_where_saved(result, output)
    if saved and not result.finished:
        _tell_how_to_resume(result, output, arguments.format)
    has_kept_its_budget = result.needed_s and any(each.rounds for each in result.cases)
    return status if result.finished or has_kept_its_budget else 1


def _report_the_stop(result: Result, output: Path, arguments: argparse.Namespace) -> None:
    if not (rounds_kept(result) or any(each.unfinished for each in result.cases)):
        _tell("No round had finished, so nothing was kept")
        return
    saved = None
    with suppress(MdsbenchError):  # Saving may be the very thing that failed.
        saved = load_result(output)
    if not (saved and saved.started == result.started):
        print_result(result, None, arguments)
        _tell(f"This run was not saved, so {output} stays as it was")
        return
    print_result(result, output, arguments)
    _tell(f"{output} holds {_kept(saved)}")
    if not saved.finished:
        _tell_how_to_resume(result, output, arguments.format)


def _kept(result: Result) -> str:
    text = counted(sum(len(each.rounds) for each in result.cases), "finished round")
    if passes := sum(bool(each.first_pass_shots) for each in result.cases):
        text += f" and {passes} first pass{'es' * (passes > 1)}"
    for record in result.cases:
        if record.unfinished and record.unfinished.shots_left:
            text += f", and a pass with {counted(len(record.unfinished.shots_left), 'shot')} to go"
    return text


def _tell_how_to_resume(result: Result, output: Path, format: str) -> None:
    if format != "table" or not sys.stdout.isatty():  # Otherwise the answer has just said so.
        _tell(f"To go on: {Commands(summarize(result), output).resume()}")


def _preview(plan: Plan, format: str) -> None:
    for note in plan.notes:
        _tell(note)
    skipped = rehearse(plan, _tell, can_ask=bool(sys.stdin and sys.stdin.isatty()))
    cases = plan.cases(TESTBEDS[plan.settings.testbed].defaults)
    for reason, count in skipped.items():
        _tell(f"{counted(count, 'case')} would be skipped: {reason}")
    hosts = expand_hosts(plan.settings.hosts) if plan.settings.hosts else []
    forecast = [_left_open(plan.picks)] if plan.picks.needs_the_trees else preview(plan, cases)
    write(plan_report(plan, cases, forecast, hosts), format, sys.stdout)


def _left_open(picks: Picks) -> str:
    unknown = ["which shots are the newest"] * picks.takes_newest
    if picks.wildcards:
        unknown.append("the sample's nodes" if picks.is_sample else "what the wildcards match")
    return f"A dry run looks into no tree, so it cannot know {joined([*unknown, 'the load'])}"


def _tell(text: str) -> None:
    print(text, file=sys.stderr)
