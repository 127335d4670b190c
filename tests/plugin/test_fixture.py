"""The fixture, its options and its records, as a user's pytest sees them."""

import pytest

import mdsbench
from mdsbench.model.axes import AXES
from mdsbench.model.settings import SETTINGS

LOOPBACK = {"testbed": "loopback"}


def test_an_unrelated_run_imports_nothing_heavy(project):
    project.write("""
        import sys

        def test_other():
            assert "mdsbench.plugin" in sys.modules
            heavy = {"numpy", "scipy", "rich", "msgspec", "psutil", "mdsbench.runner"}
            assert not heavy & set(sys.modules)
    """)
    done = project.run(prefix=["env"])  # A fork would have them all.
    done.assert_outcomes(passed=1)
    assert "MB/s" not in done.text


def test_every_axis_and_setting_is_an_option(pytester):
    config = pytester.parseconfig()
    assert all(config.getoption(f"mdsbench_{name}") is None for name in AXES | SETTINGS)


def test_a_bad_option_is_refused_while_parsing(project):
    done = project.run(mode="thin,distribted")
    assert done.ret == pytest.ExitCode.USAGE_ERROR
    assert "Did you mean 'distributed'?" in done.text


def test_each_case_is_a_record_and_a_row(project):
    project.write("""
        import pytest

        def test_one(mdsbench, benchmark):
            benchmark.extra_info["site"] = "ours"
            one = mdsbench(mode="thin", clients=2, rounds=9)
            assert (one.status, one.workload, one.rounds) == ("ok", "raw", 2)
            assert one.mb_s_total == pytest.approx(2 * one.mb_s_per_client)
            assert not one.verdicts

        def test_lists(mdsbench):
            both = mdsbench(mode=["thin", "distributed"])
            assert len(both.rows) == 2 and len(both.verdicts) == 1
            assert both.where(mode="thin", compression=True).mb_s_total > 0
            with pytest.raises(AttributeError, match="there are 2"):
                both.mb_s_total
    """)
    done = project.run("--benchmark-json=out.json", "--mdsbench-output=kept", rounds=2, **LOOPBACK)
    done.assert_outcomes(passed=2, warnings=0)
    records = project.records()
    assert list(records) == [
        "test_site.py::test_one",
        "test_site.py::test_lists[mode=thin]",
        "test_site.py::test_lists[mode=distributed]",
    ]
    one = records["test_site.py::test_one"]
    (row,) = mdsbench.summarize(mdsbench.load_result("kept/test_site.py_test_one.json")).rows
    assert one["stats"]["data"] == [1 / each.reads_per_s for each in row.record.rounds]
    assert one["extra_info"] == {"site": "ours", **row.columns}
    done.stdout.fnmatch_lines(
        [
            "*- benchmark: 3 tests -*",
            "*- mdsbench -*",
            "engine builtin *, testbed loopback",
            "MB/s, with 95% intervals",
            "test_one * * *[%)]",
            "Cases that took turns*",
            "test_lists?mode=distributed? * thin *",
        ]
    )


def test_outcomes_give_their_reasons(project):
    project.write("""
        def test_slip(mdsbench):
            mdsbench(clinets=2)

        def test_no_such_experiment(mdsbench):
            mdsbench("study", experiment="lod")

        def test_failed(mdsbench):
            mdsbench(mode="thin", timeout="0.001ms")

        def test_skipped(mdsbench):
            mdsbench(loss="1%")

        def test_partly_skipped_then_again(mdsbench):
            mdsbench(mode="thin", loss=["0", "1%"])
            mdsbench(mode="thin")
    """)
    done = project.run("--benchmark-json=out.json", **LOOPBACK)
    done.assert_outcomes(passed=1, failed=4, warnings=0)
    assert "Did you mean 'clients'?" in done.text
    assert "Did you mean 'load'?" in done.text
    assert "MdsbenchError" not in done.text
    done.stdout.fnmatch_lines(["test_failed: *", "nothing was measured: loss needs the lab*"])
    assert [each["name"] for each in project.records().values()] == [
        "test_partly_skipped_then_again[loss=0]",
        "test_partly_skipped_then_again[call2]",
    ]


def test_a_night_that_measured_nothing_fails_and_is_not_the_latest(project):
    project.write("""
        def test_it(mdsbench):
            mdsbench("study", experiment="baseline", mode="thin", clients=1)
    """)
    assert project.run(output="nights", **LOOPBACK).ret == 0
    [latest] = project.path.glob("nights/*.json")
    good = latest.resolve()
    done = project.run(output="nights", loss="1%", **LOOPBACK)
    assert (done.ret, latest.resolve()) == (1, good)
    assert "mdsbench measured nothing" in done.text


def test_the_suite_runs_from_an_empty_folder(project):
    done = project.run(
        "--pyargs", "mdsbench.suite", "--benchmark-json=out.json", clients=1, **LOOPBACK
    )
    done.assert_outcomes(passed=6, skipped=1)
    assert list(project.records()) == [
        f"mdsbench.suite::test_study[{experiment}][mode={mode}]"
        for experiment in ("baseline", "load", "math", "indirect", "ptdata", "uncompressed")
        for mode in ("thin", "distributed")
    ]


def test_disabled_benchmarks_make_a_quick_check(project):
    project.write("""
        def test_long(mdsbench):
            checked = mdsbench(mode="thin", rounds=50, duration=60)
            assert checked.rounds == 1 and checked.reads > 0
    """)
    done = project.run("--benchmark-disable", rounds=None, duration=None, **LOOPBACK)
    done.assert_outcomes(passed=1, warnings=0)
    assert "MB/s" not in done.text
