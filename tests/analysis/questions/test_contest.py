"""Each kind of run gets an answer that is true of it, and a next command that works."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench import load_plan, load_result
from mdsbench.cli.parser import build_parser, given
from mdsbench.inputs.plans import shipped_plans
from mdsbench.model.counters import Load
from mdsbench.model.result import Ceiling
from mdsbench.model.tally import SignalTotal
from tests.answers import answer_to
from tests.synthetic import STEADY, paced, passes, result_with, run_at, tallies

pytestmark = pytest.mark.no_server
REFERENCE = Path(__file__).parents[3] / "results" / "reference"
NOISY = [100, 140, 70, 120, 90]


def at(factor):
    return [factor * rate for rate in STEADY]


def favouring(axis, value, factor=1.5):
    return lambda case: at(factor if getattr(case, axis) == value else 1)


def answered(result, saved=None):
    answer = answer_to(result, saved)
    texts = [each.text for each in (*answer.findings, *answer.caveats)]
    assert len(answer.findings) <= 6 and all(each.endswith(".") for each in texts)
    assert "custom" not in " ".join([answer.title, *texts, answer.next_step.command])
    arguments_of(answer)
    return answer


def arguments_of(answer):
    program, *words = shlex.split(answer.next_step.command)
    assert program == "mdsbench"
    return build_parser().parse_args(words)


def next_plan(answer):
    arguments = arguments_of(answer)
    return load_plan(arguments.plan, **given(arguments))


def test_the_study_names_its_winner_its_scope_and_the_way_to_own_data():
    answer = answered(result_with(favouring("mode", "distributed")))
    assert answer.sentences[0] == "Use distributed for 8 MB arrays: it is 1.50 times as fast."
    assert "one 8 MB array" in answer.scope
    assert "built-in engine" in answer.scope
    assert arguments_of(answer).tree


def test_a_users_own_plan_named_study_is_not_called_the_study():
    Path("study.toml").write_text('workload = "small"')
    assert "DIII-D" not in answered(result_with(lambda _: STEADY, "study.toml")).title


@pytest.mark.parametrize("faster", ["mds1:8000", "mds2:8000"])
def test_two_servers_are_answered_before_the_two_modes(faster):
    servers = "mds1:8000,mds2:8000"
    answer = answered(result_with(favouring("server", faster), workload="raw", server=servers))
    assert answer.sentences[0].startswith(f"Use server {faster}: it is 1.50 times as fast")


def test_a_profile_is_advised_only_if_it_took_effect():
    options = {"workload": "raw", "profile": "default,large-buffers"}
    result = result_with(favouring("profile", "large-buffers"), **options)
    answer = answered(result)
    assert answer.codes[0] == "not-tested"
    assert "changed nothing" in answer.sentences[0]

    for record in result.cases[2:]:
        record.tuning.sysctls["server"] = {"net.core.rmem_max": "9"}
        for one in record.rounds:
            one.sysctls["server"]["net.core.rmem_max"] = "9"
    answer = answered(result)
    assert answer.sentences[0].startswith("Use large-buffers")
    assert arguments_of(answer).profile == "large-buffers"


def test_winners_that_differ_by_case_are_both_named():
    def rates(case):
        return at(2 if (case.mode == "thin") == (case.workload == "raw") else 1)

    first, second, _ = answered(result_with(rates, workload="raw,math")).sentences
    assert first.startswith("Use distributed in math:") and second.startswith("Use thin in raw:")


def test_only_one_of_three_values_is_advised():
    factors = {"thin": 1, "distributed": 1.5, "getmany": 3}
    result = result_with(lambda c: at(factors[c.mode]), workload="nodes", mode=[*factors])
    assert [each.split(":")[0] for each in answered(result).sentences if "Use" in each] == [
        "Use getmany"
    ]


@pytest.mark.parametrize(("round_trip_s", "step"), [(1e-5, "report"), (0.02, "try-batches")])
def test_batches_are_proposed_only_where_round_trips_take_the_time(round_trip_s, step):
    result = passes(signals="X,Y")
    result.ceilings = {"1gbit": Ceiling(0, 115e6 if step == "report" else 1e9)}
    for tally in tallies(result.cases[0]):
        tally.traffic = replace(tally.traffic, min_rtt_s=round_trip_s)
    answer = answered(result)
    assert answer.next_step.code == step
    assert ("less data" in answer.sentences[-1]) == (step == "report")


def test_a_win_in_a_few_cases_says_which():
    def rates(case):
        return at(2 if (case.mode, case.experiment) == ("distributed", "load") else 1)

    assert answered(result_with(rates)).sentences[0].startswith("Use distributed in load:")


def test_a_gain_that_is_surely_under_5_percent_is_not_advised():
    result = result_with(favouring("mode", "distributed", 1.02), workload="raw")
    assert answered(result).codes[0] == "within"


def test_a_comparison_that_settled_within_5_percent_says_so():
    result = result_with(lambda case: STEADY[:: 1 if case.mode == "thin" else -1], workload="raw")
    result.plan = replace(result.plan, settles=True)
    assert answered(result).codes[0] == "within"


def test_noise_is_no_tie_and_the_next_run_repeats_the_same_cases_for_longer():
    def rates(case):
        return NOISY if case.mode == "thin" else STEADY

    result = result_with(rates, workload="math", clients=3, server="mds1", max_mb_s=500, yes=True)
    answer = answered(result)
    assert answer.codes[0] == "no-difference"
    plan = next_plan(answer)
    assert plan.cases() == result.plan.cases()
    assert (plan.settings.max_mb_s, plan.settings.yes) == (500, False)
    assert plan.settings.rounds > len(NOISY)


def test_a_link_is_compared_but_never_advised():
    options = {"workload": "raw", "mode": "thin", "link": "1gbit,100mbit"}
    assert (
        answered(result_with(favouring("link", "1gbit", 9), **options))
        .sentences[0]
        .startswith("The total rate with 1gbit is 9.0 times that with 100mbit")
    )


def test_a_sweep_says_where_throughput_stops_growing():
    answer = answered(result_with(lambda c: at(min(c.clients, 4)), workload="raw", clients="1,4,8"))
    assert "throughput stops growing at 4 clients and 400 MB/s" in answer.sentences[0]


def test_a_sweep_that_still_grows_goes_on_to_more_clients():
    options = {"workload": "raw", "mode": "thin", "clients": "1,2,4"}
    answer = answered(result_with(lambda case: at(case.clients), **options))
    assert "still grows at 4 clients" in answer.sentences[0]
    assert [case.clients for case in next_plan(answer).cases()] == [4, 8, 16]


def test_one_case_alone_has_its_rate_its_interval_and_its_limit():
    answer = answered(run_at(1, mode="thin"))
    assert answer.codes == ["rates", "network"]
    assert answer.sentences[0].startswith("1 thin client read 100 MB/s")
    assert "95% interval" in answer.sentences[0]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (None, {}),
        (None, {"workload": "math", "clients": 2}),
        ("study", {"workload": "small", "link": "100mbit@20ms"}),
        ("connections", {}),
    ],
)
def test_a_quick_run_names_no_winner_and_leads_to_the_same_run_in_full(name, options):
    result = result_with(lambda c: [100 if c.mode == "thin" else 300], name, quick=True, **options)
    answer = answered(result)
    assert answer.codes[0] == "one-round"
    assert next_plan(answer).cases() == result.plan.cases()
    assert not next_plan(answer).settings.quick


def test_own_data_is_answered_in_seconds_for_the_job():
    result = passes(mode="thin,getmany")
    for one in result.cases[1].rounds:
        one.hosts[0].window_s /= 2
    answer = answered(result)
    assert "1 signal of 10 shots" in answer.title
    assert answer.sentences[0].startswith(
        "Use getmany: the job takes 0.350 s, against 0.700 s with thin"
    )


def test_a_signal_that_takes_most_of_the_job_is_named():
    result = passes(signals="X,Y,Z")
    for tally in tallies(result.cases[0]):
        tally.ledger.signals = {
            n: SignalTotal(4, s, 1000, 4) for n, s in enumerate([0.05, 0.5, 0.05])
        }
    assert "The signal Y takes 71% of the time" in answered(result).sentences[1]
    assert "slowest-signal" not in answered(passes(signals="X")).codes


def test_a_job_that_mostly_opens_is_told_to_stay_connected():
    [found] = [
        f for f in answered(passes(0.6, 0.2, habit="reconnect")).findings if f.code == "opening"
    ]
    assert "75%" in found.claim and found.remedy


def test_a_pass_that_was_repeated_does_not_lengthen_the_job():
    result = passes()
    for one in result.cases[0].rounds:
        one.hosts[0].window_s *= 3
    for tally in tallies(result.cases[0]):
        tally.window_reads, tally.window_bytes = 3 * tally.window_reads, 3 * tally.window_bytes
    assert "the job in 0.700 s" in answered(result).sentences[0]


def test_the_next_command_survives_a_shell():
    Path("it's a $list; x.txt").write_text("X\n")
    result = passes(signals="it's a $list; x.txt", quick=True)
    plan = next_plan(answered(result))
    assert (plan.signals, plan.shots) == (result.plan.signals, result.plan.shots)


def test_a_bad_shot_stays_on_the_screen():
    result = passes()
    result.bad_shots[4] = "it crashed the server"
    assert "Shot 4 is bad" in answered(result).caveats[0].text


def test_values_that_disagree_void_the_answer():
    result = passes(mode="thin,getmany")
    for tally in tallies(result.cases[1]):
        tally.ledger.signals[0].fingerprint = 7
    answer = answered(result)
    assert answer.codes == ["disagree"] and "disagree on X" in answer.sentences[0]


def test_a_winner_that_also_failed_is_not_advised():
    result = result_with(favouring("mode", "distributed"), workload="raw,math")
    result.cases[3].rounds[-1].failure = "the server crashed"
    answer = answered(result)
    assert answer.sentences[0].startswith("Do not rely on distributed")
    assert "the server crashed" in answer.caveats[0].text
    assert next_plan(answer).cases() == [result.cases[3].case]


def test_a_failed_server_is_still_the_question_and_the_other_is_no_winner():
    result = result_with(lambda _: STEADY, workload="raw", mode="thin", server="mds1,mds2")
    result.testbed, result.cases[1].rounds[0].failure = "site", "refused"
    answer = answered(result)
    assert answer.codes[0] == "rates" and "server mds1" in answer.title
    assert (arguments_of(answer).command, arguments_of(answer).server) == (
        "doctor",
        result.cases[1].case.server,
    )


def test_a_run_in_which_all_failed_gives_the_cause():
    result = run_at(1, mode="thin")
    result.cases[0].rounds[0].failure = "no such tree"
    answer = answered(result)
    assert answer.codes == ["no-answer", "failed"]
    assert "no such tree" in answer.sentences[1]


def test_a_run_held_back_by_a_safeguard_names_no_winner():
    answer = answered(paced(result_with(favouring("mode", "thin"), workload="raw")))
    assert answer.codes[0] == "obstructed" and "--max-mb-s" in answer.sentences[0]


def test_shared_cpus_give_no_winner_but_a_prediction_and_a_way_to_a_verdict():
    result = result_with(favouring("mode", "distributed", 1.05), workload="math", clients=6)
    for one in (one for record in result.cases for one in record.rounds):
        one.load = {host: Load(1.0) for host in one.load}
        one.server.cpu_s = 2 * one.hosts[0].window_s - 0.1
    answer = answered(result)
    assert (answer.codes[0], answer.codes[-1]) == ("obstructed", "prediction")
    assert {case.server_cpus for case in next_plan(answer).cases()} == {1}


def test_an_interrupted_run_says_so_and_how_to_go_on():
    result = result_with(favouring("mode", "distributed"))
    result.finished, result.cases[0].rounds = False, []
    answer = answered(result, Path("my results/a.json"))
    assert [each.code for each in answer.caveats] == ["cut-short"]
    assert arguments_of(answer).resume == Path("my results/a.json")


def test_a_run_that_another_release_began_is_started_again():
    result = result_with(lambda _: STEADY, workload="math", clients=2)
    result.finished, result.mdsbench = False, "0.1.0"
    assert next_plan(answered(result)).cases() == result.plan.cases()


@pytest.mark.parametrize("name", shipped_plans())
def test_every_reference_result_has_an_answer(name):
    answered(load_result(REFERENCE / f"{name}.json"))


def test_a_result_of_the_first_format_has_an_answer():
    answered(load_result(Path(__file__).parents[2] / "format-1.json"))
