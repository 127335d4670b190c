"""The plan `distance` ends with one recommendation for each kind of user."""

import random

from mdsbench import load_plan, summarize
from mdsbench.model.counters import Traffic
from mdsbench.model.result import Tuning
from mdsbench.model.sysctls import SEND_BUFFERS
from tests.answers import answer_to, question_of
from tests.support import measure
from tests.synthetic import result_with

LARGE = {SEND_BUFFERS: "4096 16384 67108864"}


def summary_of(gains, seed=1, rounds=4):
    """Each gain multiplies the rate of the cases that have all the words of its key."""
    chance = random.Random(seed)

    def rates(case):
        rate, words = 10, {case.experiment, case.mode, case.profile, case.congestion}
        for key, gain in gains.items():
            rate *= gain if set(key.split()) <= words else 1
        return [rate * chance.lognormvariate(0, 0.05) for _ in range(rounds)]

    result = result_with(rates, "distance")
    for record in result.cases:
        values = LARGE if record.case.profile != "default" else {}
        record.tuning = Tuning({"server": values})
        for each in record.rounds:
            each.server.traffic = Traffic(congestion=(record.case.congestion,))
            each.sysctls["server"] |= values
    return summarize(result)


def test_each_kind_of_user_gets_the_settings_that_help_on_their_paths():
    gains = {"campus distributed": 1.4, "ocean bbr": 5, "continent bbr large-buffers": 1.5}
    summary = summary_of(gains)
    near, far, _ = answer_to(summary).sentences
    assert near.startswith("On site, use distributed, for 1")
    assert far.startswith("Far away, use bbr and large-buffers, for")
    marked = [
        (cells[0], column)
        for cells in question_of(summary).table().rows
        for column, cell in enumerate(cells)
        if "*" in cell
    ]
    assert sorted(marked) == [
        ("distributed, default profile, reno", 1),
        ("thin, large-buffers, bbr", 2),
        ("thin, large-buffers, bbr", 3),
    ]


def test_a_setting_that_costs_on_one_far_path_is_said_to():
    far = answer_to(summary_of({"ocean bbr": 5, "continent bbr": 0.7})).sentences[1]
    assert "use bbr" in far
    assert "but reno is" in far


def test_noise_is_seldom_recommended():
    codes = [code for seed in range(20) for code in answer_to(summary_of({}, seed)).codes[:2]]
    assert codes.count("keep") >= 37


def test_one_round_recommends_nothing():
    assert "No set-up" in answer_to(summary_of({"bbr": 5}, rounds=1)).sentences[0]


def test_a_path_without_verdicts_is_not_said_to_show_no_difference():
    result = summary_of({"bbr": 5}).result
    for record in result.cases:
        if record.case.experiment == "campus":
            del record.rounds[1:]
    near, far, _ = answer_to(summarize(result)).sentences
    assert near.startswith("On site, no set-up can be recommended: one round")
    assert far.startswith("Far away, use bbr")


def test_own_signals_cross_the_same_paths():
    def paths(**options):
        return {(c.link, c.loss, c.congestion) for c in load_plan("distance", **options).cases()}

    assert paths(server="mds1", signals="X", tree="a", shots="1") == paths()


def test_the_plan_runs(long_wire):
    options = {"mode": "thin", "profile": "default", "congestion": "reno", "link": "1gbit@5ms"}
    summary = measure("distance", **options)
    assert [bool(row.figures.packets_sent) for row in summary.rows] == [False, False, True]
    assert len(question_of(summary).table().headers) == 4
