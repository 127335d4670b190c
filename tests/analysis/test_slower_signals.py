"""One signal that got slower is a regression, even where the total hides it."""

from dataclasses import replace

import numpy as np
import pytest

from mdsbench.analysis.judge.baseline import Baselines
from mdsbench.analysis.judge.changes import compare_with_nights
from mdsbench.analysis.summary import summarize
from mdsbench.inputs.nights.outline import night_of_result
from mdsbench.model.tally import SignalTotal
from mdsbench.plugin.site_gate import SiteGate
from tests.history.nights import save
from tests.released.support import call
from tests.support import words
from tests.synthetic import SIZE, passes, tallies

pytestmark = pytest.mark.no_server


def night(seed, slower=None, signals=20, noise=0.05, ms=20, **options):
    """Its total is always the same. Each signal has noise between nights, and between rounds."""
    chance = np.random.default_rng(seed)
    result = passes(signals=",".join(f"S{n}" for n in range(signals)), **options)
    factors = np.exp(chance.normal(0, noise, signals))
    for place, factor in (slower or {}).items():
        factors[place] *= factor
    for tally in (each for record in result.cases for each in tallies(record)):
        seconds = ms / 100 * factors * np.exp(chance.normal(0, noise, signals))
        tally.ledger.signals = {
            n: SignalTotal(10, float(s), SIZE, 10) for n, s in enumerate(seconds)
        }
    return result


def gate_of(results):
    files = {save(result, day): result for day, result in enumerate(results, 1)}
    nights = [night_of_result(file, file.read_bytes()) for file in files]
    return SiteGate(Baselines(nights, files.get), 0.05, 1 / 3, is_growing=True, notice=print)


def judged(gate, result):
    return compare_with_nights(gate.baselines, summarize(result), gate.threshold, gate.share)


def objections(gate, result):
    found = judged(gate, result)
    return [each for row in found.new.rows for each in gate.objections(None, found, row)]


@pytest.mark.parametrize(("signals", "place"), [(2, 1), (20, 0), (120, 71)])
def test_the_gate_names_it(signals, place):
    gate = gate_of([night(seed, signals=signals) for seed in range(5)])
    tonight = night(9, {place: 4}, signals)
    for tally in tallies(tonight.cases[0]):
        tally.ledger.signals[place].round_trips = 40
    [(verdict, text)] = objections(gate, tonight)
    assert verdict == f"regression in S{place}"
    assert f"signal: S{place} takes " in text and "and 4 round trips in place of 1\n" in text
    assert "To live with it, give --mdsbench-since=2026-01-01T00:00:00" in text


def test_where_all_are_slower_it_names_the_one_that_lost_most():
    gate = gate_of([night(seed, {5: 2}, signals=6, noise=0.01) for seed in range(5)])
    slower = dict.fromkeys(range(6), 2) | {5: 4}
    [(verdict, text)] = objections(gate, night(9, slower, signals=6, noise=0.01, read_s=1.9))
    assert verdict == "regression, most of all in S5"
    assert text.index("signal: S5 takes") < text.index("signal: S0 takes")


@pytest.mark.parametrize(("mode", "is_advised"), [("thin", True), ("getmany", False)])
def test_another_mode_is_advised_only_if_it_was_seen_to_be_spared(mode, is_advised):
    def both(seed, slower=None):
        result = night(seed, slower, mode=f"distributed,{mode}")
        result.cases[1] = night(seed, mode=f"distributed,{mode}", read_s=0.2).cases[1]
        return result

    [(_, text)] = objections(gate_of([both(seed) for seed in range(5)]), both(9, {3: 4}))
    assert (f"or read in mode {mode}, which passes" in text) == is_advised


def test_compare_says_the_same():
    gate_of([night(seed) for seed in range(5)])
    status, text = call(f"compare nights {save(night(9, {7: 4}), 9, 'new')}")
    assert status == 1 and "a signal now slower" in text and "reading S7 takes" in words(text)


def test_the_error_rate_holds_over_all_signals():
    """With this much noise, some signal looks half as slow again on nearly every night."""
    found = []
    for history in range(4):
        gate = gate_of([night(10 * history + n, signals=60, noise=0.2) for n in range(5)])
        for n in range(5, 9):
            found += judged(gate, night(10 * history + n, signals=60, noise=0.2)).changes
    assert sum(each.has_doubtful_signals for each in found) > 10
    assert sum(each.is_worse for each in found) <= 1


@pytest.mark.parametrize(
    "slower",
    [dict.fromkeys(range(20), 3), dict.fromkeys(range(1, 20), 0.3), {3: 1.2}],
    ids=["all alike", "the others got faster", "a little"],
)
def test_no_signal_is_blamed(slower):
    gate = gate_of([night(seed, noise=0.01) for seed in range(5)])
    assert not judged(gate, night(9, slower, noise=0.01)).changes[0].signals


def test_a_wait_for_a_cpu_is_not_blamed_on_a_tiny_signal():
    gate = gate_of([night(seed, ms=0.7) for seed in range(5)])
    assert not objections(gate, night(9, {3: 4}, ms=0.7))
    assert objections(gate, night(9, {3: 12}, ms=0.7))


def test_a_slowdown_cannot_creep_into_a_signals_baseline():
    gate = gate_of([night(n, {3: 1.03**n}, noise=0.01) for n in range(40)])
    assert objections(gate, night(40, {3: 1.03**40}, noise=0.01))[0].verdict == "regression in S3"


def test_a_list_in_another_order_blames_no_signal():
    gate, tonight = gate_of([night(seed, {0: 5}) for seed in range(5)]), night(9, {19: 5})
    tonight.plan = replace(tonight.plan, signals=tonight.plan.signals[::-1])
    assert not objections(gate, tonight)


def test_a_signal_that_lost_its_data_is_named():
    gate, tonight = gate_of([night(seed) for seed in range(2)]), night(9)
    for tally in tallies(tonight.cases[0]):
        tally.ledger.signals[4].reads -= 1
        tally.ledger.signals[4].add_gap("empty", 7)
    [(verdict, text)] = objections(gate, tonight)
    assert verdict == "other data was missing"
    assert text.endswith("signal: S4 gave a value 9 times in place of 10: empty in 7")
