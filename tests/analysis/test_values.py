"""Values are compared only between passes that asked for the same and got an answer."""

import numpy as np
import pytest

from mdsbench import summarize
from mdsbench.analysis.figures.missing import missing_in_every_shot
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.clients.checks import digest
from mdsbench.model.roles import Role
from mdsbench.model.tally import NO_SUCH_NODE, Ledger, SignalTotal
from tests.synthetic import passes, round_at, tallies

ERROR = "%TDI-E-INVCLADSC, Storage class not valid"


def faults(result):
    found = Kind.ERRORS | Kind.DISAGREE
    return [[each.kind for each in row.remarks_of(found)] for row in summarize(result).rows]


def with_gaps(modes, reason):
    """The second mode has no value of a second signal, which the first mode reads."""
    result = passes(mode=modes, signals="X,Y")
    for tally in tallies(result.cases[0]):
        tally.ledger.signals[1] = SignalTotal(reads=10, seconds=0.1, data_bytes=40, fingerprint=7)
    for tally in tallies(result.cases[1]):
        entry = tally.ledger.signals[1] = SignalTotal()
        for shot in result.plan.shots:
            entry.add_gap(reason, shot)
    return result


def test_writers_alone_have_no_values_to_disagree_with():
    result = passes(clients=[0, 1, 2], writers=1, allow_writes=True, scratch="/scratch")
    for record in result.cases:
        for one in record.rounds:
            one.groups = one.groups if record.case.clients else {}
            one.groups[Role.WRITERS] = round_at(1).hosts
    assert result.cases[0].rounds[0].tally.ledger == Ledger()
    assert faults(result) == [[], [], []]
    tallies(result.cases[2])[0].ledger.signals[0].fingerprint += 1
    assert faults(result) == [[], [Kind.DISAGREE], [Kind.DISAGREE]]


@pytest.mark.parametrize(
    ("modes", "reason"),
    [("thin,getmany", ERROR), ("thin,getmany", NO_SUCH_NODE), ("thin,distributed", ERROR)],
)
def test_a_signal_that_fails_in_one_mode_is_an_error_of_that_mode(modes, reason):
    result = with_gaps(modes, reason)
    assert faults(result) == [[], [Kind.ERRORS]]
    summary = summarize(result)
    assert f"Y ({reason})" in summary.rows[1].fault
    assert summary.comparisons[0].winner is None
    assert bool(missing_in_every_shot(result)) == ("getmany" not in modes)


def test_data_that_one_tree_path_lacks_is_a_disagreement():
    assert faults(with_gaps("thin,distributed", NO_SUCH_NODE)) == [[Kind.DISAGREE]] * 2


def test_an_error_in_one_signal_hides_no_other_value_in_another():
    result = with_gaps("thin,getmany", ERROR)
    for tally in tallies(result.cases[1]):
        tally.ledger.signals[0].fingerprint += 1
    assert faults(result) == [[Kind.DISAGREE], [Kind.ERRORS, Kind.DISAGREE]]


def test_equal_lists_agree_wherever_they_lie_in_memory():
    one, same, other = (np.array([None, float(n)], object) for n in ("1.5", "1.5", "2"))
    assert digest(one) == digest(same) != digest(other)
