from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench.analysis.questions.joint import differences_between, joint_answer
from tests.answers import page_of, question_of
from tests.synthetic import STEADY, passes, result_with

pytestmark = pytest.mark.no_server


def run(rounds=5, options=None, **factors):
    """Each mode that is named reads at its factor times about 100 MB/s."""
    return result_with(
        lambda case: [factors[case.mode] * rate for rate in STEADY[:rounds]],
        **{"workload": "raw", "mode": ",".join(factors), **(options or {})},
    )


def parts(near, far):
    return {"near": question_of(near), "far": question_of(far)}


@pytest.mark.parametrize(
    ("far", "expected"),
    [
        (run(thin=0.1, distributed=0.3), "Use distributed: it wins in both runs."),
        (run(distributed=0.3, thin=0.1), "Use distributed: it wins in both runs."),
        (run(thin=0.3, distributed=0.1), "It depends: use distributed for near; thin for far."),
        (
            run(thin=1, distributed=1),
            "Use distributed for near. There is no single winner for far.",
        ),
        (
            run(rounds=1, thin=1, distributed=3),
            "Use distributed for near. There is no single winner for far.",
        ),
    ],
)
def test_the_recommendation_follows_the_verdict_within_each_result(far, expected):
    joint = joint_answer(parts(run(thin=1, distributed=2), far))
    assert joint.sentences == [expected]


@pytest.mark.parametrize(
    "far",
    [
        run(thin=1, distributed=2, options={"workload": "math"}),
        run(thin=1, distributed=2, options={"clients": 4}),
        run(thin=1, distributed=2, options={"workload": "raw,math"}),
        replace(run(thin=1, distributed=2), engine="mdsplus"),
        run(rounds=0, thin=1, distributed=2),
        run(thin=1),
        passes(mode="thin,distributed"),
    ],
)
def test_unlike_results_get_no_joint_recommendation(far):
    near = run(thin=1, distributed=2)
    assert joint_answer(parts(near, far)) is joint_answer(parts(far, near)) is None


def test_other_shots_are_other_work():
    def own(**options):
        result = passes(mode="thin,getmany", **options)
        for one in result.cases[1].rounds:
            one.hosts[0].window_s /= 2
        return result

    assert joint_answer(parts(own(), own(server="mds2"))).codes == ["wins-everywhere"]
    assert not joint_answer(parts(own(), own(shots="11-20")))
    assert not joint_answer(parts(own(), replace(own(), bad_shots={3: "hung"})))


def test_a_mode_that_one_result_lacks_is_a_caveat():
    both = parts(run(thin=1, distributed=2), run(thin=1, distributed=2, getmany=3))
    assert [each.text for each in joint_answer(both).caveats] == ["near has no rate for getmany."]
    assert [*differences_between(both)] == []


def test_files_of_one_name_are_told_apart_by_their_folders():
    for folder in "ab":
        Path(folder).mkdir()
    page = page_of(dict.fromkeys(["a/r.json", "b/r.json"], run(thin=1)))
    assert "Evidence for a/r.json" in page and "Evidence for b/r.json" in page
