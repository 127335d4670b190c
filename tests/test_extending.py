"""As docs/architecture.md says, an axis, a workload and a question are each added in one place."""

import json
import shutil
from pathlib import Path

import pytest

import mdsbench
from tests.support import cli, flags, rows_of, words

AXIS = """
    greeting: str = axis(
        "none",
        one_of(["none", "hello"]),
        "WORD",
        "a throwaway axis",
        sets_scene=False,
        restarts_server=True,
        variables=lambda word: {"MALLOC_GREETING": word},
    )

    def __post_init__"""

WORKLOAD = """
from mdsbench.clients.checks import KnownDigests, as_array, digest
from mdsbench.clients.job import StopRule, Task
from mdsbench.clients.requests import Repeat, ReadRequest
from mdsbench.model.result import Work
from mdsbench.workloads.base import Dataset, Workload
from pathlib import Path
import numpy as np


class Sums(Dataset):
    folder = Path.cwd()

    def task(self, case, target, shots, machines):
        right = KnownDigests({(0, "1+2"): frozenset([digest(as_array(np.int32(3)))])})
        return Task(Repeat(ReadRequest(None, 0, ("1+2",))), StopRule(requests=7), right)


class Arithmetic(Workload):
    kind, trees = "arithmetic", []

    @classmethod
    def names(cls):
        return ["sums"]

    def work(self, case):
        return Work(self.kind, read_bytes=4)

    def prepare(self, case, engine, notice):
        return Sums()
"""


@pytest.fixture
def copy(tmp_path):
    """The package in a folder of its own, beside the data that it ships with."""
    root = Path(mdsbench.__file__).parents[1]
    for folder in ("mdsbench", "trees", "tuning", "plans", "expressions", "results"):
        shutil.copytree(root / folder, tmp_path / "copy" / folder)
    return tmp_path / "copy"


def test_a_new_axis_is_a_flag_a_column_and_a_comparison(copy):
    axes = copy / "mdsbench/model/axes.py"
    axes.write_text(axes.read_text().replace("\n    def __post_init__", AXIS))
    options = flags(
        workload="small", mode="thin", greeting="none,hello", testbed="loopback", rounds=2
    )
    done = cli("run", *options, "--output=r.json", "--format=csv", PYTHONPATH=str(copy))
    assert [(row["greeting"], row["status"]) for row in rows_of(done.stdout)] == [
        ("none", "ok"),
        ("hello", "ok"),
    ]
    seen = [
        software["variables"]["MALLOC_GREETING"]
        for record in json.loads(Path("r.json").read_text())["cases"]
        for software in record["software"].values()
    ]
    assert seen == ["none", "hello"]
    assert "greeting hello greeting none" in words(
        cli("show", "r.json", "--details", PYTHONPATH=str(copy)).stdout
    )


def test_a_new_workload_runs_and_its_result_opens_where_it_is_not_installed(copy):
    (copy / "mdsbench/workloads/arithmetic.py").write_text(WORKLOAD)
    options = flags(workload="sums", mode="thin", testbed="loopback", samples=None)
    done = cli("run", *options, "--output=r.json", PYTHONPATH=str(copy))
    assert done.returncode == 0, done.stdout + done.stderr
    [row] = rows_of(cli("show", "r.json", "--format=csv").stdout)
    assert (row["workload"], row["reads"], row["missing_shots"]) == ("sums", "7", "")


QUESTION = """
from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.questions.question import Question


class HowManyReads(Question):
    name = "reads"

    def title(self):
        return "How many reads were made?"

    def findings(self):
        reads = sum(row.figures.reads for row in self.summary.rows)
        yield Finding(Topic.RATE, "counted", f"There were {reads} reads.")

    def table(self):
        cells = [[row.case.mode, str(row.figures.reads)] for row in self.summary.rows]
        return Table("Reads by mode", ["Mode", "Reads"], "lr", cells)
"""


def test_a_question_is_one_module(copy):
    (copy / "mdsbench/analysis/questions/reads.py").write_text(QUESTION)
    Path("mine.toml").write_text('question = "reads"\nworkload = "small"\nrequests = 7')
    options = flags(testbed="loopback", duration=None, output="r.json")
    screen = cli("run", "mine.toml", *options, PYTHONPATH=str(copy))
    assert "Reads by mode Mode Reads thin 7 distributed 7 There were 14" in words(screen.stdout)
    document = json.loads(cli("show", "r.json", "--format=json", PYTHONPATH=str(copy)).stdout)
    assert (document["question"], document["answer"]["codes"]) == ("reads", ["counted"])
    assert cli("report", "r.json", PYTHONPATH=str(copy)).returncode == 0
    page = Path("r.html").read_text()
    for part in ("<h1>How many reads were made?", "There were 14 reads.", "Reads by mode", "<svg"):
        assert part in page
