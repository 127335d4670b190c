"""`mdsbench survey`"""

import argparse
from contextlib import closing

from mdsbench.cli.output import output_path, print_result, tell_where_saved
from mdsbench.cli.parser import given
from mdsbench.cli.progress import COMMAND_BEGAN, ProgressBar
from mdsbench.model.questions import SURVEY
from mdsbench.runner.survey import survey


def main(arguments: argparse.Namespace) -> int:
    output = output_path(arguments, SURVEY)
    with closing(ProgressBar()) as progress:
        result = survey(given(arguments), output, progress, COMMAND_BEGAN)
    try:
        return print_result(result, output, arguments)
    finally:
        tell_where_saved(result, output)
