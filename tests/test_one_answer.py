"""One result has one answer, whichever command or format gives it."""

import html
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import mdsbench
from mdsbench.analysis.judge.baseline import Baselines
from mdsbench.files import shipped
from mdsbench.inputs.nights.archive import load_archive
from mdsbench.inputs.plans import shipped_plans
from mdsbench.model.questions import ADVICE
from mdsbench.plugin.site_gate import SiteGate
from mdsbench.runner.resuming import plan_to_resume
from mdsbench.runner.saving import save_result
from tests.answers import answer_to, page_of, question_of, rendered
from tests.released.support import call
from tests.support import rows_of, words
from tests.synthetic import STEADY, result_with, run_at
from tests.writes.test_plans_and_answers import ladder

pytestmark = pytest.mark.no_server

REFERENCE = shipped("results") / "reference"


def contest(ratios, **options):
    """Distributed has these ratios to thin, round by round."""
    rates = {"thin": [100] * len(ratios), "distributed": [100 * each for each in ratios]}
    return result_with(lambda case: rates[case.mode], workload="raw", **options)


def as_advice(result):
    """The same rounds, as the search and the confirmation of `advise`."""
    again = [
        replace(each, case=replace(each.case, experiment="confirmation")) for each in result.cases
    ]
    return replace(result, plan=replace(result.plan, question=ADVICE), cases=result.cases + again)


@pytest.mark.parametrize(
    ("ratios", "outcome", "code"),
    [
        ([1.0, 1.004, 0.996] * 4, "within", "within"),
        ([1.02, 1.021, 1.019] * 4, "within", "within"),
        ([1.02, 1.06, 1.04, 1.025, 1.055], "faster", "too-small"),
        ([1.04, 1.08, 1.06, 1.045, 1.075], "faster", "faster"),
        ([1.5, 1.51, 1.49], "faster", "faster"),
        ([0.8, 1.3, 1.1, 0.9, 1.25], "no-difference", "no-difference"),
    ],
)
@pytest.mark.parametrize("settles", [False, True])
def test_run_and_advise_have_one_rule_for_a_winner(ratios, outcome, code, settles):
    result = contest(ratios)
    result.plan = replace(result.plan, settles=settles and len(ratios) > 10)
    ran, advised = (json.loads(rendered(each, "json")) for each in (result, as_advice(result)))
    assert ran["comparisons"][0]["outcome"] == advised["comparisons"][0]["outcome"] == outcome
    assert ran["answer"]["codes"][0] == code
    assert advised["answer"]["codes"][0] == ("change" if code == "faster" else "keep")
    assert advised["changes"] == ({"mode": "distributed"} if code == "faster" else {})
    assert (ran["answer"]["next_step"]["code"] == "settle") == (code == "no-difference")


def test_more_rounds_are_not_proposed_where_a_hundred_would_not_settle_it():
    assert answer_to(contest([0.5, 2, 0.55, 1.9] * 3)).next_step.code != "settle"


def gate_fails(new):
    baselines = Baselines(load_archive([Path("nights")]).nights, mdsbench.load_result)
    gate = SiteGate(baselines, 0.05, share=1, is_growing=False, notice=print)
    found = gate.settle(new, lambda plan, so_far: so_far)
    return any([*gate.objections(SimpleNamespace(name="x"), found, row)] for row in found.new.rows)


def with_slower_writers(result):
    for host in (host for each in result.cases[1].rounds for host in each.writers):
        host.window_s *= 2
    return result


@pytest.mark.parametrize(
    ("old", "new", "status", "verdict"),
    [
        (ladder({0: 0, 4: 0}), ladder({0: 0, 4: 60}), 1, "writes now late"),
        (ladder({0: 0, 4: 0}), with_slower_writers(ladder({0: 0, 4: 0})), 1, "writes now slower"),
        (ladder({0: 0, 4: 60}), ladder({0: 0, 4: 60}), 0, "within 5%"),
        (run_at(1), run_at(0.8), 1, "regression"),
        (run_at(1), run_at(0.97), 0, "within 5%"),
        (run_at(1), run_at(1.3), 0, "faster"),
        (run_at(1), run_at(0.9, rates=[100, 130, 75, 115, 85]), 2, "no clear difference"),
        (run_at(1), replace(run_at(1), engine="mdsplus"), 2, "other engine"),
    ],
)
def test_a_file_a_folder_and_the_gate_judge_alike(old, new, status, verdict):
    Path("nights").mkdir()
    save_result(old, Path("nights/old.json"))
    save_result(replace(new, started="2026-01-02T00:00:00+00:00"), Path("new.json"))
    of_file, of_folder = (
        call(f"compare {each} new.json --format csv") for each in ("nights/old.json", "nights")
    )
    assert of_file == of_folder
    assert (of_file[0], rows_of(of_file[1])[-1]["verdict"]) == (status, verdict)
    assert gate_fails(new) == bool(status)


def test_late_writers_fail_against_many_nights_too():
    Path("nights").mkdir()
    for day in range(1, 9):
        night = replace(
            ladder({0: 0, 4: 60 * (day == 3)}), started=f"2026-01-0{day}T00:00:00+00:00"
        )
        save_result(night, Path(f"nights/{day}.json"))
    assert gate_fails(ladder({0: 0, 4: 60}))
    assert not gate_fails(ladder({0: 0, 4: 0}))


@pytest.mark.parametrize("name", shipped_plans())
def test_every_format_gives_the_same_answer(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result = mdsbench.load_result(REFERENCE / f"{name}.json")
    summary = mdsbench.summarize(result)
    said = json.loads(rendered(summary, "json"))
    answer = said["answer"]
    page = words(html.unescape(page_of({"result.json": result})))
    markdown = re.sub(r"\\(.)", r"\1", rendered(summary, "markdown"))
    for text in (words(rendered(summary)), markdown, page):
        assert all(each in text for each in answer["sentences"] + answer["caveats"])
    assert set(answer["codes"]) <= {each["code"] for each in said["findings"]}


@pytest.mark.parametrize("name", shipped_plans())
def test_the_name_of_a_plans_file_means_nothing(name):
    shutil.copy(shipped_plans()[name], "advice.toml")
    original, copy = (result_with(lambda case: STEADY, each) for each in (name, "advice.toml"))
    assert question_of(copy).name == question_of(original).name
    assert rendered(copy) == rendered(original)
    assert plan_to_resume(replace(copy, finished=False), None, {}).cases() == copy.plan.cases()


def test_a_plan_of_the_same_search_near_and_far_is_about_distance_without_saying_so():
    text = shipped_plans()["distance"].read_text()
    Path("site.toml").write_text(text.replace('question = "distance"', ""))
    assert mdsbench.load_plan("site.toml").question == "distance"


@pytest.mark.parametrize(
    ("question", "remedy"), [("distence", "Did you mean 'distance'"), ("proof", "mdsbench advise")]
)
def test_a_question_that_a_plan_cannot_ask_is_refused(question, remedy):
    Path("site.toml").write_text(f'question = "{question}"\nworkload = "raw"')
    with pytest.raises(mdsbench.MdsbenchError, match=remedy):
        mdsbench.load_plan("site.toml")
