"""`mdsbench doctor`"""

import argparse
import sys

from mdsbench.analysis.answers.table import Table
from mdsbench.cli.parser import given, value_of
from mdsbench.errors import MdsbenchError, printable
from mdsbench.report.formats import write
from mdsbench.report.report import Report
from mdsbench.runner.doctor.machine import examine_machine
from mdsbench.runner.doctor.site import examine_site, load_site_plan

_FOR_A_SERVER = ("signals", "shots", "tree", "tree_path", "local_path", "mode")


def main(arguments: argparse.Namespace) -> int:
    if not arguments.server and (idle := [n for n in _FOR_A_SERVER if n in given(arguments)]):
        flag = idle[0].replace("_", "-")
        raise MdsbenchError(f"doctor checks --{flag} against a server. Add --server HOST:PORT")
    if arguments.server or arguments.hosts or arguments.server_host:
        title = "How the site is set up"
        findings = list(examine_site(load_site_plan(given(arguments))))
    else:
        title = "What mdsbench can do here"
        findings = list(examine_machine(value_of(arguments, "engine"), arguments.mdsplus_dir))
    findings.sort(key=lambda each: not each.comes_first)
    rows = [[each.subject, each.state.value, printable(each.detail)] for each in findings]
    table = Table(title, ["Check", "State", "Detail"], "lll", rows)
    write(Report([], [table]), "table", sys.stdout)
    return int(any(each.state.blocks_runs for each in findings))
