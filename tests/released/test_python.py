"""The five public names, and what a program reaches through them."""

import inspect
from pathlib import Path

import pytest

import mdsbench
from tests.released.support import document


def test_the_five_names_take_the_same_arguments():
    assert {"MdsbenchError", "load_plan", "load_result", "run", "summarize"} <= {*mdsbench.__all__}
    inspect.signature(mdsbench.run).bind("plan")
    inspect.signature(mdsbench.run).bind(plan="plan", output=None, observer=None)
    result = mdsbench.load_result(path=Path("format-1.json"))
    assert mdsbench.summarize(result=result).result is result
    assert mdsbench.load_plan().name == "study"
    assert mdsbench.load_plan(Path("site.toml"), rounds=2, seed=None).settings.rounds == 2


def test_bad_input_raises_the_same_error():
    with pytest.raises(mdsbench.MdsbenchError):
        mdsbench.load_plan(clients=0)
    with pytest.raises(mdsbench.MdsbenchError):
        mdsbench.load_plan(no_such_option=1)
    with pytest.raises(mdsbench.MdsbenchError):
        mdsbench.load_result("absent.json")


@pytest.mark.parametrize("name", ["study.json", "own-data.json", "failed.json"])
@pytest.mark.no_server
def test_a_summary_says_what_show_prints(name):
    summary, shown = mdsbench.summarize(mdsbench.load_result(name)), document(f"show {name}")
    for row, case in zip(summary.rows, shown["cases"], strict=True):
        for column in ("mode", "status", "mb_s_total", "bottleneck"):
            assert row.columns[column] == case[column]
    for comparison, printed in zip(summary.comparisons, shown["comparisons"], strict=True):
        assert (comparison.axis, comparison.verdict) == (printed["axis"], printed["verdict"])
        assert comparison.ratio.value == printed["ratio"]["value"]


def test_a_run_reads_the_stored_trees_and_replaces_an_old_result():
    brief = {"engine": "builtin", "testbed": "loopback", "rounds": 1, "duration": 0.05}
    plan = mdsbench.load_plan(workload="raw", clients=[1], trees="trees", samples=100, **brief)
    mdsbench.run(plan, "format-1.json")
    rows = mdsbench.summarize(mdsbench.load_result("format-1.json")).rows
    assert [(row.columns["engine"], row.columns["status"]) for row in rows] == [
        ("builtin", "ok")
    ] * 2
