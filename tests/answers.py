"""What the analysis and the reports make of a result."""

import io
from pathlib import Path

from mdsbench.analysis.questions.question import question_in
from mdsbench.analysis.summary import Summary, summarize
from mdsbench.cli import report
from mdsbench.cli.parser import build_parser
from mdsbench.report.formats import write
from mdsbench.report.run import run_report
from mdsbench.runner.saving import save_result


def question_of(result, saved=None):
    return question_in(result if isinstance(result, Summary) else summarize(result), saved)


def answer_to(result, saved=None):
    return question_of(result, saved).answer


def findings_of(result):
    return question_of(result).all_findings


def caveats_of(result):
    return [each.text for each in answer_to(result).caveats]


def rendered(result, format="table", details=False):
    out = io.StringIO()
    write(run_report(question_of(result), details), format, out)
    return out.getvalue()


def page_of(results):
    """`results` are by the names of their files."""
    for name, result in results.items():
        save_result(result, Path(name))
    report.main(build_parser().parse_args(["report", *results, "--output", "page.html"]))
    return Path("page.html").read_text()
