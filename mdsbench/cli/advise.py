"""`mdsbench advise`"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from mdsbench.analysis.questions.advice import Advice
from mdsbench.analysis.questions.prediction import check_loss_is_predictable
from mdsbench.analysis.summary import summarize
from mdsbench.cli.output import output_path, tell_where_saved
from mdsbench.cli.parser import given, value_of
from mdsbench.cli.progress import COMMAND_BEGAN, Countdown
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.results import load_result
from mdsbench.model.axes import AXES
from mdsbench.model.link import Link
from mdsbench.model.options import percentage
from mdsbench.model.plan import Plan
from mdsbench.report.adoption import adoption_lines
from mdsbench.report.advice import lay_out_advice
from mdsbench.report.documents import advice_document
from mdsbench.report.formats import write_json, write_layout, write_lines
from mdsbench.report.prediction import lay_out_prediction, prediction_document
from mdsbench.report.proof import lay_out_proof, proof_document
from mdsbench.runner.proof import Prover, plan_to_prove
from mdsbench.runner.run import open_runner
from mdsbench.runner.runner import Runner
from mdsbench.runner.search import Search, plan_to_search

_DEFAULT_BUDGET_S = 180


def main(arguments: argparse.Namespace) -> int:
    if arguments.source:
        _predict(arguments)
        return 0
    return _prove(arguments) if arguments.replay else _search(arguments)


def _search(arguments: argparse.Namespace) -> int:
    """Returns the exit status: 1 if a shot was bad."""
    with _measuring(arguments, plan_to_search(given(arguments))) as (runner, progress):
        advice = Search(runner, progress).run()
        runner.save()
        progress.close()
        _print(advice, arguments)  # Restoring the hosts may yet fail, so this comes first.
    return 1 if runner.result.bad_shots else 0


def _prove(arguments: argparse.Namespace) -> int:
    """Returns the exit status: 1 if the recorded habits give other values from round to round."""
    with _measuring(arguments, plan_to_prove(given(arguments))) as (runner, progress):
        found = Prover(runner, progress).run()
        runner.save()
        progress.close()
        if arguments.format == "json":
            write_json(proof_document(found), sys.stdout)
        else:
            write_layout(lay_out_proof(found, arguments.details), arguments.format, sys.stdout)
    return 1 if found.tried.rows[0].fault else 0


@contextmanager
def _measuring(arguments: argparse.Namespace, plan: Plan) -> Iterator[tuple[Runner, Countdown]]:
    settings = replace(plan.settings, budget=plan.settings.budget or _DEFAULT_BUDGET_S)
    plan, output = replace(plan, settings=settings), output_path(arguments, plan)
    with (
        closing(Countdown()) as progress,
        open_runner(plan, output, progress, began=COMMAND_BEGAN) as runner,
    ):
        try:
            yield runner, progress
        except (MdsbenchError, KeyboardInterrupt):
            if any(each.rounds and not each.failure for each in runner.result.cases):
                runner.save()
                progress.notice(f"What was measured is saved in {output}")
            raise
    tell_where_saved(runner.result, output)


def _print(advice: Advice, arguments: argparse.Namespace) -> None:
    format = arguments.format
    if format == "json":
        write_json(advice_document(advice), sys.stdout)
        return
    write_layout(lay_out_advice(advice, arguments.details), format, sys.stdout)
    if advice.winner:
        lines = adoption_lines(
            advice.tried.result, advice.current.case, advice.winner, advice.shots
        )
        write_lines(lines, format, sys.stdout)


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
    if arguments.format == "json":
        write_json(prediction_document(summary, links, loss), sys.stdout)
    else:
        write_layout(lay_out_prediction(summary, links, loss), arguments.format, sys.stdout)
