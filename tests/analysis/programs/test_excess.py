"""Data that a program fetches and may not need."""

from pathlib import Path

import pytest

from mdsbench.analysis.questions.program import answer_of
from mdsbench.model.recording import RecordedSignal, SignalFacts
from mdsbench.model.spans import CONTEXT, SUBSCRIPT, Span
from mdsbench.model.survey import Node, Reach
from tests.analysis.programs.made_up import RTT, Program, diagnosis_of, saved
from tests.analysis.programs.test_diagnosis import reading

LONG = {"answer_bytes": 4_000_000, "transfer_s": 1}


def facts(name, way, is_a_signal=True, is_even=True):
    node = Node(name, "small", 1, segments=100, reach=Reach(1, 100, 4_000_000))
    node = node if way == CONTEXT else Node(name, "small", 1)
    signal = RecordedSignal("server:8000", "small", 1, name)
    return SignalFacts(signal, node, 0, 10, 1_000_000, is_a_signal, is_even, way)


def test_long_signals_get_the_code_that_works_for_each_node():
    program = reading(Program(), ["SEG", "ONE"], **LONG)
    assert [each.expression for each in diagnosis_of(program).worth_a_look] == ["SEG", "ONE"]
    diagnosis = diagnosis_of(program, signals=[facts("SEG", CONTEXT), facts("ONE", SUBSCRIPT)])
    [finding] = diagnosis.findings
    assert (finding.code, finding.saves_s) == ("whole-signal", pytest.approx(0.99 * 4))
    assert "SEG (100 segments of 40 KB) and ONE" in finding.claim
    assert finding.example[1] == 'signals = ["SEG", "ONE[5D0:5.1D0]"]  # Put your own times here.'
    assert '    connection.get("SetTimeContext(5D0,5.1D0,*)")' in finding.example
    assert answer_of(diagnosis, Path("p")).next_step.command.endswith("--time-range 5:5.1")


def test_a_subscript_has_a_segmented_node_read_whole():
    program = reading(Program(), ["SEG[2:3:1D-3]", "SEG[4:5]"], server_s=1)
    assert [each.expression for each in diagnosis_of(program).worth_a_look] == ["SEG"]
    [finding] = diagnosis_of(program, signals=[facts("SEG", CONTEXT)]).findings
    assert (finding.code, finding.saves_s) == ("whole-signal", pytest.approx(0.9 * 0.9 * 4))
    assert finding.example[1] == 'signals = ["SEG"]'
    assert finding.example[-3::2] == [
        '    connection.get("SetTimeContext(2D0,3D0,0.001D0)")',
        '    connection.get("SetTimeContext(*,*,*)")',
    ]
    assert saved(program) == saved(program, signals=[facts("SEG", SUBSCRIPT)]) == {}


@pytest.mark.parametrize("text", ["SEG[0:10]", "data(SEG)[2:3]", "SEG[2:3,1]", "SEG[2:3]+B[1:2]"])
def test_a_subscript_that_no_context_could_replace_is_left_alone(text):
    assert saved(reading(Program(), [text], server_s=1), signals=[facts("SEG", CONTEXT)]) == {}


def test_an_example_says_when_its_signals_are_a_sample():
    assert "# A sample: 3 of 4 such signals." in diagnosis_of(reading(Program())).in_batches
    assert "sample" not in "".join(diagnosis_of(reading(Program(), ["A"])).in_batches)


def test_an_array_with_no_time_base_is_not_a_long_signal():
    program = reading(Program(), ["RAW"], **LONG)
    assert saved(program) == saved(program, signals=[facts("RAW", SUBSCRIPT, False)]) == {}
    assert list(saved(reading(Program(), ["RAW", "dim_of(RAW)"], **LONG))) == ["whole-signal"]


def test_a_program_that_asks_for_a_part_already_is_left_alone():
    assert saved(reading(Program(), ["A[1:2]", "dim_of(A[1:2])"], **LONG)) == {}
    bounded = reading(Program(), ["SEG"], time_context=Span(1, 9), **LONG)
    assert saved(bounded, signals=[facts("SEG", CONTEXT)]) == {}


@pytest.mark.parametrize("is_even", [True, False])
def test_only_evenly_spaced_times_are_needless(is_even):
    program = reading(Program(), ["A", "dim_of(A)"], answer_bytes=400_000, transfer_s=10 * RTT)
    found = saved(program, signals=[facts("A", SUBSCRIPT, is_even=is_even)])
    assert found == ({"whole-signal": 20} if is_even else {})


def test_a_time_context_on_a_node_with_no_segments_is_ignored():
    program = reading(Program(), ["ONE"], time_context=Span(4, 5), **LONG)
    [finding] = diagnosis_of(program, signals=[facts("ONE", SUBSCRIPT)]).findings
    assert (finding.code, finding.saves_s) == ("ignored-context", pytest.approx(0.9 * 2))
    assert 'signals = ["ONE[4D0:5D0]"]' in finding.example
    assert "SetTimeContext" not in "".join(finding.example)


def test_a_context_that_serves_other_signals_may_pass_a_small_one_by():
    program = reading(Program(), ["SEG", "ONE"], time_context=Span(4, 5), pause_s=1)
    assert saved(program, signals=[facts("SEG", CONTEXT), facts("ONE", SUBSCRIPT)]) == {}


def test_a_size_costs_a_whole_read_unless_the_values_follow():
    assert saved(reading(Program(), ["shape(A)"], server_s=10 * RTT)) == {"size-only": 20}
    assert list(saved(reading(Program(), ["size(A)", "A", "size(B)", "B"], server_s=1))) == [
        "repeats"
    ]


@pytest.mark.parametrize(("nodes", "codes"), [(2, ["size-only"]), (3, [])])
def test_a_distributed_client_that_fetches_every_node_may_want_only_sizes(nodes, codes):
    program = Program(rtt=0.0001, mode="distributed")
    program.connect()
    program.open(1, tree_nodes=nodes)
    program.get("A", "B", answer_bytes=10**6, value_bytes=10**6, transfer_s=1)
    assert list(saved(program)) == codes


def test_time_that_was_not_seen_is_not_put_down_to_the_program():
    diagnosis = diagnosis_of(reading(Program(), ["A"], pause_s=5), unseen=["A child was not seen"])
    [finding] = answer_of(diagnosis, Path("p")).findings
    assert finding.claim.startswith("Only part was seen") and "profiler" not in finding.text
    assert finding.evidence == ["A child was not seen"]
