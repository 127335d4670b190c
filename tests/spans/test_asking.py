"""The axes, mdsh5's key, and what a run answers. None of it needs MDSplus."""

import copy
from dataclasses import replace
from pathlib import Path

import pytest

import mdsbench
from mdsbench.analysis.judge.comparable import mismatches
from mdsbench.analysis.questions.question import question_in
from mdsbench.cli.parser import build_parser
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.signals import read_signals
from mdsbench.model.axes import AXES
from mdsbench.model.spans import CONTEXT, NO_TIME_BASE, Span
from mdsbench.model.tally import WayUsed
from mdsbench.testbeds.site.forecast import Forecast
from mdsbench.workloads.own_data import OwnData
from tests.support import measure
from tests.workloads.test_own_data import own  # noqa: F401

OWN = {"signals": "A,B", "tree": "own", "shots": "1-9"}


@pytest.mark.no_server
def test_equal_times_are_one_value_and_may_be_negative():
    typed = build_parser().parse_args(["run", "--time-range", "-.5:1,-500ms:1.0s,NONE"])
    assert AXES["time_range"].parse_list(typed.time_range) == ["-0.5:1.0", "none"]
    assert AXES["resample"].parse_list("1ms,0.001,1000us,2s") == ["1ms", "2s"]


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("axis", "text", "said"),
    [
        *(("time_range", text, "START:END") for text in ("4", "4-5", "1:2:3", "nan:1", ":5")),
        ("time_range", "5:4", "earlier time first"),
        ("resample", "1000", "needs a unit"),
        *(("resample", text, "not a step") for text in ("0", "-1ms", "1kHz")),
    ],
)
def test_a_bad_value_is_refused(axis, text, said):
    with pytest.raises(MdsbenchError, match=said):
        AXES[axis].parse(text)


def spans_of(text):
    Path("list.yml").write_text(f"trees: {{D3D: [ip], Kstar: [bt]}}\n{text}")
    return [each.span for each in read_signals("list.yml").signals]


@pytest.mark.no_server
def test_mdsh5_s_key_holds_for_the_list_in_each_tree_s_own_unit():
    seconds, ms = Span(-0.1, 7, 0.1), Span(-100, 7000, 100)
    assert spans_of("resample: [-0.1, 7, 0.1]") == [seconds, seconds]
    key = "resample: {increment: 1e-1, start: -0.1, stop: 7.0}\n"
    assert spans_of(f"{key}rescale: 1e-3") == [ms, ms]
    assert spans_of(f"{key}rescale: {{d3d: 1e-3}}") == [ms, seconds]
    assert spans_of(f"{key}rescale: [1, 0.001]") == [seconds, ms]
    assert spans_of("resample:\nrescale: 1e-3") == [None, None]


@pytest.mark.no_server
@pytest.mark.parametrize(
    "text",
    [
        *(f"resample: {each}" for each in ("0.1", "[0, 1]", "[1, 0, 1]", "[0, 1, 0]", "[0, 1, x]")),
        "resample: {start: 0, stop: 1, step: 0.1}",
        *(f"resample: [0, 1, 0.1]\nrescale: {each}" for each in ("0", "[1]", "{D3D: ms}")),
    ],
)
def test_a_bad_key_is_refused_with_its_line(text):
    with pytest.raises(MdsbenchError, match=r"[23].*`res(ample|cale)`"):
        spans_of(text)


@pytest.mark.no_server
def test_runs_of_lists_with_other_resampling_are_told_apart():
    names = set()
    for text in ("", "resample: [0, 1, 0.1]", "resample: [0, 2, 0.1]"):
        spans_of(text)
        names.add(
            mdsbench.load_plan(signals="list.yml", shots="1", server="127.0.0.1:1").own_data()
        )
    assert len(names) == 3


@pytest.mark.no_server
def test_the_look_is_forecast_and_the_built_in_engine_says_what_it_lacks():
    plans = [
        mdsbench.load_plan(**OWN, server="127.0.0.1:1", rounds=1, time_range=each)
        for each in ("none", "1:2")
    ]
    whole, ranged = (Forecast(plan, plan.cases()).first_limit().bytes for plan in plans)
    assert ranged > 2 * whole
    plan = mdsbench.load_plan(**OWN, archive=".", mode="thin", resample="none,1ms")
    reasons = [OwnData(plan).unsupported(case, BuiltinEngine()) for case in plan.cases()]
    assert reasons[0] is None
    assert "needs real MDSplus" in reasons[1]


def test_a_case_in_which_no_signal_took_the_range_has_no_rate(own):  # noqa: F811
    options = own | {"signals": "WAVE,LABEL", "shots": "10-11", "mode": "thin"}
    whole, ranged = measure(**options, time_range="none,1:2").rows
    assert (whole.is_ok, ranged.figures.mb_s_total) == (True, None)
    assert "on no signal (WAVE and 1 more: no time base)" in ranged.figures.reason


def with_a_range(result):
    """Adds a copy of each case, which reads a hundredth of the bytes in a quarter of the time."""
    result.plan.experiments[0].axes["time_range"] = ["none", "1.0:2.0"]
    for record in list(result.cases):
        for number, one in enumerate(record.rounds):
            one.load = {name: replace(load, cpu_busy=0) for name, load in one.load.items()}
            one.hosts[0].window_s = 4 + number / 100
        ranged = replace(copy.deepcopy(record), case=replace(record.case, time_range="1.0:2.0"))
        result.cases.append(ranged)
        for one in ranged.rounds:
            [host] = one.hosts
            host.window_s, host.tally.window_bytes = 1, host.tally.window_bytes / 100
            wave, label = host.tally.ledger.signals.values()
            wave.fingerprint, wave.ranged = 7, 2
            wave.ways = {CONTEXT: WayUsed(2, [10, 11], "SetTimeContext(1D0,2D0,*)")}
            label.ways = {NO_TIME_BASE: WayUsed(2, [10, 11])}
    return result


def test_a_range_is_judged_by_the_job_s_time_and_checked_by_its_like(own):  # noqa: F811
    options = own | {"signals": "WAVE,LABEL", "shots": "10-11", "mode": "thin,getmany"}
    result = with_a_range(measure(**options, rounds=3).result)
    summary = mdsbench.summarize(result)
    answer = question_in(summary).answer
    assert not summary.failed
    assert answer.sentences[0].startswith("With time range 1.0:2.0, the job ends 3.01 s sooner")
    assert "Read whole, for having no time base: LABEL." in [each.text for each in answer.caveats]
    [example] = [each.example for each in answer.findings if each.example]
    assert 'connection.get("SetTimeContext(1D0,2D0,*)")' in example

    ranged = summary.rows[-1].columns
    assert [each.column for each in mismatches(ranged, ranged | {"ranged_reads": 1})] == [
        "ranged_reads"
    ]
    result.cases[-1].rounds[0].hosts[0].tally.ledger.signals[0].fingerprint = 8
    faults = [bool(row.fault) for row in mdsbench.summarize(result).rows]
    assert faults == [False, False, True, True]
