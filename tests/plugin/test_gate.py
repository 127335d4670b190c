"""The gate fails on a regression, and whenever it would otherwise check nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mdsbench.builtin import write_tree
from mdsbench.engines.builtin import BuiltinEngine
from tests.engines.test_interoperability import listen
from tests.support import flags
from tests.workloads.test_picking import SITE, WAVE, write

GATE = "--benchmark-compare-fail=median:100%"
PINNED = "--benchmark-compare=out.json"
RECIPE = Path(__file__).parents[2] / "examples" / "nightly-gate.sh"
ONE_TEST = """
    def test_raw(mdsbench):
        mdsbench(mode="thin")
"""


def test_it_passes_on_an_unchanged_link_and_fails_on_a_slower_one(lab, project):
    project.write(ONE_TEST)
    project.run("--benchmark-autosave", link="100mbit").assert_outcomes(passed=1)
    same = project.run("--benchmark-compare=0001", GATE, link="100mbit")
    assert same.ret == pytest.ExitCode.OK
    same.stdout.fnmatch_lines(
        ["test_raw (0001*", "baseline: engine builtin *", "*Baseline*Change*"]
    )
    slower = project.run("--benchmark-compare=0001", GATE, link="25mbit")
    assert slower.ret == pytest.ExitCode.TESTS_FAILED
    slower.assert_outcomes(failed=1)
    assert "The gate passes: 1 case." in same.text
    assert "The gate fails: test_raw: regression of the median time." in slower.text
    assert "Field 'median' has failed" in slower.text
    slower.stdout.fnmatch_lines(
        ["MB/s, with*", "test_raw * -*%*", "*! Performance has regressed !*"]
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([PINNED, "-n1"], "checks nothing under xdist"),
        ([PINNED, "--benchmark-disable"], "checks nothing with --benchmark-disable"),
        ([PINNED, "--benchmark-skip"], "cannot check a skipped test"),
        (["--benchmark-compare=0001"], "has no baseline"),
    ],
)
def test_it_is_refused_before_measuring(project, arguments, reason):
    project.write(ONE_TEST + "\n    def test_other(): pass")
    (project.path / "out.json").write_text('{"machine_info": {}, "benchmarks": []}')
    done = project.run(GATE, *arguments)
    done.assert_outcomes(passed=1, errors=1)
    assert reason in done.text


def test_it_fails_what_it_cannot_compare(project):
    project.write("""
        import pytest

        @pytest.mark.parametrize("name", ["same", "engine", "new", "clients"])
        def test_raw(mdsbench, name):
            mdsbench(mode="thin")

        def test_shaped(mdsbench):
            mdsbench(loss="1%")

        @pytest.mark.xfail
        def test_excused(mdsbench):
            assert False
    """)
    project.run("--benchmark-json=out.json", "-k", "not new", testbed="loopback")
    saved = json.loads((project.path / "out.json").read_text())
    saved["benchmarks"][1]["extra_info"]["engine"] = "mdsplus"
    saved["benchmarks"][2]["extra_info"]["clients"] = 6
    (project.path / "out.json").write_text(json.dumps(saved))
    done = project.run(PINNED, "--benchmark-compare-fail=median:60", testbed="loopback")
    done.assert_outcomes(passed=1, failed=5)
    done.stdout.fnmatch_lines(
        [
            "test_raw?engine?: *this run has engine builtin and the baseline has mdsplus*",
            "test_raw?new?: the baseline has no such case*",
            "test_raw?clients?: *this run has clients 1 and the baseline has 6*",
            "test_shaped*: *skipped case: loss needs the lab*-k 'not test_shaped'",
            "*skipped test: expected to fail*",
            "test_raw?same? * passes*",
            "test_raw?engine? * fails: not comparable*",
            "test_raw?new? * fails: no baseline*",
            "test_shaped* fails: skipped*",
            "test_excused * fails: the gate cannot check a skipped test*",
            "The gate fails: test_raw?engine?: not comparable; * and * more.",
        ]
    )


def test_the_nightly_recipe_keeps_to_its_data_and_ends_with_its_verdict(project, host):
    trees, gate = project.path / "trees", project.path / "mdsbench-gate"
    write(trees, 100)
    Path("my signals.txt").write_text("own BP01\nown BP02\n")
    site = SITE | {"server": listen(host, BuiltinEngine(), trees, {}), "mode": None}
    ours = [x.replace("--", "--mdsbench-", 1) for x in flags(signals="my signals.txt", **site)]
    variables = {"PYTHON": sys.executable, "GATE_LIMIT": "99%", "GATE_RUNS": "1", "GATE_DIR": gate}

    def recipe(*arguments, folder="/"):
        """As from cron: in another folder, and with no terminal."""
        done = subprocess.run(
            [RECIPE, *arguments],
            env=os.environ | variables,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=100,
            check=False,
        )
        return done.returncode, "".join(done.stdout.splitlines()[-1:])

    assert recipe("check")[0] == 2
    assert recipe("pin", *ours, folder=project.path)[0] == 0
    assert recipe("pin", *ours)[0] == 2
    write(trees, 101)
    # The builtin engine cannot be a site's distributed client, and nobody asked for that mode.
    assert recipe("check", "--mdsbench-seed=5") == (0, "The gate passes: 2 cases.")
    assert "2 saved runs" in (gate / "history.html").read_text()
    write_tree(trees, "own", 100, {"BP01": WAVE}, compress=False)
    status, line = recipe("check")
    assert status == 1
    assert line.startswith("The gate fails: test_own_data[mode=thin]: other data was missing;")
    assert "signal: BP02 gave a value 0 times in place of 1" in (gate / "junit.xml").read_text()
