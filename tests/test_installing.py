"""What is installed, as opposed to what is in the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mdsbench
from tests.support import flags, rows_of
from tests.test_garbage import FORMAT_1


def installed_from_an_sdist(request, **environment):
    """Returns a runner of `python -m ...` that sees the installed copy before the checkout."""
    ignored = shutil.ignore_patterns(".*", "*.so", "*.egg-info", "__pycache__", "build", "tests")
    shutil.copytree(request.config.rootpath, "source", ignore=ignored)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir=dist", "source"]
    subprocess.run(build, env=os.environ | environment, check=True, capture_output=True)
    shutil.unpack_archive(next(Path("dist").glob("*.whl")), "site", "zip")
    shutil.rmtree("source")

    def python(*arguments):
        variables = os.environ | {"PYTHONPATH": str(Path("site").resolve()), "COLUMNS": "300"}
        return subprocess.run(
            [sys.executable, *arguments], env=variables, capture_output=True, text=True, check=False
        )

    assert str(Path("site").resolve()) in python("-c", "import mdsbench; print(mdsbench)").stdout
    return python


def test_a_wheel_made_from_the_sdist_has_all_that_a_run_and_a_report_need(request):
    python = installed_from_an_sdist(request)
    options = flags(
        mode="distributed",
        clients=1,
        duration=0.02,
        testbed="loopback",
        format="csv",
        output="o.json",
    )
    rows = rows_of(python("-m", "mdsbench", "run", "study", *options).stdout)
    assert [row["status"] for row in rows] == ["ok"] * 6 + ["skipped", "ok"]
    assert python("-m", "mdsbench", "report", "o.json").returncode == 0
    assert "No mdsip traffic" in python("-m", "mdsbench", "record", "true").stderr
    assert list(Path("site/mdsbench/builtin").glob("_delta*.so"))
    assert list(Path("site/mdsbench/testbeds/loopback").glob("_shaper*.so"))


def test_without_a_compiler_it_installs_and_real_mdsplus_works(request, mdsplus):
    python = installed_from_an_sdist(request, CC="false")
    assert not list(Path("site").rglob("*.so"))
    refused = python("-m", "mdsbench", "run", *flags(workload="raw", testbed="loopback"))
    assert refused.returncode == 2
    assert "C compiler" in refused.stderr
    assert python("-m", "mdsbench", "run", *flags(workload="raw", engine="mdsplus")).returncode == 0


def test_a_result_of_format_1_opens_whole():
    """Never regenerate this file: it stands for the results that users have saved."""
    summary = mdsbench.summarize(mdsbench.load_result(FORMAT_1))
    figures = [
        (row.case.mode, row.figures.round_trips_per_read, row.figures.mb_s_total)
        for row in summary.rows
    ]
    assert figures == [
        ("thin", 1, pytest.approx(73.498196)),
        ("distributed", 5, pytest.approx(97.794240)),
    ]
