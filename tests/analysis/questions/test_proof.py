"""What `advise --replay` concludes from rounds of known lengths."""

from dataclasses import replace

import pytest

from mdsbench.analysis.questions.proof import changes_in_words
from mdsbench.model.questions import PROOF
from mdsbench.model.replay import Replayed
from tests.answers import question_of
from tests.synthetic import STEADY, passes, round_at

pytestmark = pytest.mark.no_server

NOISY = [100, 30, 300, 50, 200]
FACTS = Replayed("", "thin", connections=1, requests=10, round_trips=10, waiting_s=8, wall_s=30)


def advice(*arguments, **options):
    return proof(*arguments, **options).document()


def proof(seconds, noisy=(), scale=1, facts=FACTS):
    """`seconds` has a round's length for each fix. With the recorded habits it is 8 s."""
    result = passes(mode=facts.mode)
    [template] = result.cases
    result.cases = []
    for fix, length_s in {"none": 8, **seconds}.items():
        case = replace(template.case, fix=fix)
        rates = NOISY if fix in noisy else STEADY[::-1] if fix == "none" else STEADY
        record = replace(
            template,
            case=replace(case, experiment=" + ".join(changes_in_words(template.case, case))),
            scale=scale,
            work=replace(template.work, is_recorded=True),
            rounds=[round_at(0.8 * rate / length_s) for rate in rates],
        )
        for each in record.rounds:
            each.hosts[0].tally.round_trips = 10
        result.cases.append(record)
    result.plan = replace(result.plan, question=PROOF, replay=facts)
    return question_of(result)


def test_a_saving_is_the_difference_in_seconds_scaled_to_the_whole_recording():
    found = advice({"reconnects": 2, "reopens": 10}, scale=3)
    assert [(each["code"], each["outcome"]) for each in found["fixes"]] == [
        ("reconnects", "faster"),
        ("reopens", "slower"),
    ]
    assert [each["saves_s"] for each in found["fixes"]] == pytest.approx([18, -6], rel=0.01)
    assert found["recommendation"].startswith("Keep the connection: that saves 18")
    assert "of the program's 30" in found["recommendation"]


@pytest.mark.parametrize(("both_s", "fix"), [(1.9, "reconnects"), (1, "reconnects+repeats")])
def test_a_second_change_is_advised_only_if_it_saves_clearly_more(both_s, fix):
    assert advice({"reconnects": 2, "reconnects+repeats": both_s})["changes"] == {"fix": fix}


@pytest.mark.parametrize(
    ("repeats_s", "fix"), [(8, "reconnects"), (6, "reconnects+reopens+repeats")]
)
def test_a_fix_that_never_helped_does_not_ride_along(repeats_s, fix):
    seconds = {"reconnects": 4, "reopens": 6, "repeats": repeats_s, "reconnects+reopens+repeats": 2}
    assert advice(seconds)["changes"] == {"fix": fix}
    again = ["reconnects+reopens", "reconnects+reopens+repeats"] if fix == "reconnects" else []
    assert [case.fix for case in proof(seconds).second_stage()] == again


def test_a_verdict_names_the_change_that_won():
    result = passes(mode="thin,getmany")
    for one in result.cases[1].rounds:
        one.hosts[0].window_s /= 2
    result.plan = replace(result.plan, question=PROOF, replay=FACTS)
    assert [each.verdict for each in question_of(result).summary.comparisons] == ["getmany faster"]


def test_a_larger_saving_that_is_not_proved_is_named_and_not_advised():
    found = advice({"reconnects": 6, "repeats": 4}, noisy=["repeats"])
    assert found["changes"] == {"fix": "reconnects"}
    assert "To read each value once seemed to save" in found["recommendation"]


@pytest.mark.parametrize(
    ("seconds", "noisy", "said"),
    [
        ({"repeats": 4}, ["repeats"], "No advice. To read each value once seemed"),
        ({"repeats": 7.9}, [], "Keep the program as it is: no fix"),
        ({}, [], "Keep the program as it is: it has no habit"),
    ],
)
def test_noise_and_small_gains_give_no_change(seconds, noisy, said):
    found = advice(seconds, noisy)
    assert found["recommendation"].startswith(said)
    assert (found["changes"], found["saves_s"]) == ({}, None)


def test_a_saving_is_not_set_against_a_program_that_took_less_than_the_replay():
    found = advice({"reconnects": 2}, facts=replace(FACTS, wall_s=3))
    assert "of the replay's 8" in found["recommendation"]


def test_a_program_with_a_finding_that_no_fix_mends_is_not_told_to_stay_as_it_is():
    def answer(seconds):
        result = proof(seconds).summary.result
        result.plan = replace(result.plan, examples={"lost-connection": [], "reopens": []})
        return question_of(result).document()

    assert answer({})["recommendation"].startswith(
        "No advice: no fix that was tried mends lost-connection."
    )
    assert "That leaves lost-connection: see `mdsbench show`." in answer({"reopens": 2})["caveats"]
