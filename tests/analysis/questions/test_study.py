"""The study's answer: for which data each client wins, and what math shows for sure."""

import re
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

import mdsbench
from mdsbench.analysis.judge.verdicts import ratio_at_a_look
from mdsbench.analysis.questions.question import question_in
from tests.synthetic import result_with, round_at

pytestmark = pytest.mark.no_server

GAINS = {"small": 1 / 4, "segmented": 1 / 9, "math": 1}


def study(**options):
    """As a default run leaves it: math has filled the CPUs in its one round."""

    def rates(case):
        gain = GAINS.get(case.experiment, 1.5) if case.mode == "distributed" else 1
        return [gain * each for each in (100, 101, 99)]

    result = result_with(rates, **options)
    result.plan = replace(result.plan, settles=True)
    for record in result.cases:
        for one, server_s in zip(record.rounds, (0.19, 0.2, 0.21), strict=True):
            one.server.cpu_s = server_s
        if record.case.workload == "math":
            record.rounds = [one := round_at(40, 6, cpu_busy=1)]
            costs = (3.9, 0.1) if record.case.mode == "thin" else (0.1, 3.9)
            one.server.cpu_s, one.hosts[0].tally.user_s = costs
    return question_in(mdsbench.summarize(result))


def test_the_answer_says_for_which_data_each_client_wins_and_points_to_survey():
    question = study()
    assert question.answer.sentences[:2] == [
        "Use distributed for 8 MB arrays: it is 1.50 times as fast.",
        "Beyond the study, use thin for small (4.0 times) and segmented (9.0 times) signals.",
    ]
    assert question.choice == "distributed"
    assert question.answer.next_step.command == "mdsbench survey --server HOST --tree TREE"
    names = [row[0] for row in question.table().rows]
    assert names[-3:] == ["large-buffers", "small (extra)", "segmented (extra)"]


def test_math_gives_the_servers_cpu_time_with_an_interval_from_the_other_cases_rounds():
    claim = study().answer.sentences[2]
    # Those vary by 5%, with 16 degrees of freedom, so one round is sure to 11%.
    assert "390 ms (350 to 430) with thin and 10.0 ms (9 to 11) with distributed" in claim
    thin, distributed = map(float, re.search(r"client (\S+) or (\S+) MB/s", claim).groups())
    assert thin == pytest.approx(8 / 0.39 * 2 / 6, abs=0.01)
    assert distributed > 2 * thin


def test_a_case_with_several_rounds_has_an_interval_of_its_own():
    figures = study().summary.rows[0].figures
    ends = figures.server_cpu_ci_low, figures.server_cpu_ms_per_read, figures.server_cpu_ci_high
    assert ends == pytest.approx((17.7, 20, 22.6), abs=0.1)


def test_flags_that_multiply_the_cases_get_the_plain_answer():
    assert "Use thin in" in " ".join(study(link="1gbit,100mbit").answer.sentences)


def test_extra_experiments_give_way_to_work_that_a_flag_names():
    assert len(mdsbench.load_plan("study").experiments) == 9
    assert len(mdsbench.load_plan("study", workload="raw").experiments) == 7


def test_costs_come_from_the_round_that_warmed_up():
    result = study().summary.result
    result.cases[0].rounds[1].hosts[0].tally.add_step("warm-up", 0.1)
    result.cases[0].rounds[0].server.cpu_s = 5
    assert mdsbench.summarize(result).rows[0].figures.server_cpu_ms_per_read == pytest.approx(20)


def test_only_a_study_that_settles_goes_without_warm_ups():
    def warmed(**options):
        return [mdsbench.load_plan(**options).warms_up(before) for before in range(3)]

    assert warmed() == [False, True, False]
    assert warmed(quick=True) == warmed(rounds=3) == warmed(workload="raw") == [True] * 3


def test_three_pairs_are_judged_by_students_test_on_the_six_rates():
    first, second = [100, 104, 97], [150, 141, 158]
    reference = scipy.stats.ttest_ind(np.log(second), np.log(first))
    found = ratio_at_a_look(list(zip(first, second, strict=True)), share=0.4)
    assert found.p == pytest.approx(reference.pvalue / 0.4)
