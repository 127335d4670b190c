"""`mdsbench advise`"""

import argparse
import sys
from contextlib import closing
from dataclasses import replace

from mdsbench.analysis.questions.prediction import check_loss_is_predictable
from mdsbench.analysis.summary import summarize
from mdsbench.cli.output import output_path, print_result, tell_where_saved
from mdsbench.cli.parser import given, value_of
from mdsbench.cli.progress import COMMAND_BEGAN, Countdown
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.results import load_result
from mdsbench.model.axes import AXES
from mdsbench.model.link import Link
from mdsbench.model.options import percentage
from mdsbench.report.formats import write
from mdsbench.report.prediction import prediction_report
from mdsbench.runner.proof import Prover, plan_to_prove
from mdsbench.runner.run import open_runner
from mdsbench.runner.search import Search, plan_to_search

_DEFAULT_BUDGET_S = 180


def main(arguments: argparse.Namespace) -> int:
    if arguments.source:
        _predict(arguments)
        return 0
    plan = (plan_to_prove if arguments.replay else plan_to_search)(given(arguments))
    settings = replace(plan.settings, budget=plan.settings.budget or _DEFAULT_BUDGET_S)
    plan, output = replace(plan, settings=settings), output_path(arguments, plan.name)
    with (
        closing(Countdown()) as progress,
        open_runner(plan, output, progress, began=COMMAND_BEGAN) as runner,
    ):
        try:
            (Prover if arguments.replay else Search)(runner, progress).run()
        except (MdsbenchError, KeyboardInterrupt):
            if any(each.rounds and not each.failure for each in runner.result.cases):
                runner.save()
                progress.notice(f"What was measured is saved in {output}")
            raise
        runner.save()
        progress.close()
        # Restoring the hosts may yet fail, so the answer comes first.
        status = print_result(runner.result, output, arguments)
    tell_where_saved(runner.result, output)
    return status


def _predict(arguments: argparse.Namespace) -> None:
    if given(arguments).keys() - {"budget", "loss", "congestion"} != {"link"}:
        raise MdsbenchError(
            "--from needs --link, such as 10gbit@80ms, and takes no other axis or setting "
            "but --loss and --congestion"
        )
    links = [Link.parse(text) for text in AXES["link"].parse_list(arguments.link)]
    loss = percentage(value_of(arguments, "loss"))
    summary = summarize(load_result(arguments.source))
    if loss:
        asked = value_of(arguments, "congestion") if arguments.congestion else None
        check_loss_is_predictable(summary, asked)
    elif arguments.congestion:
        raise MdsbenchError("with no loss, predictions know no congestion control. Add --loss")
    write(prediction_report(summary, links, loss), arguments.format, sys.stdout)
