"""A program's failures come before any saving, each with where it began and what to do."""

from pathlib import Path

import pytest

from mdsbench.analysis.questions.program import answer_of
from mdsbench.builtin import Status
from mdsbench.model.recording import ExpressionEffect, Item, RequestKind
from mdsbench.model.spans import Span
from tests.analysis.programs.made_up import NAMES, RTT, Program, diagnosis_of, saved
from tests.analysis.programs.test_diagnosis import leaking, reading, reconnecting


def losing(program, shot=48):
    program.open(shot)
    program.connections[-1].lost_at = program.now
    program.get("RAW", status=None)
    return program


def test_a_lost_connection_comes_first_with_its_shot_and_the_shots_that_it_cost():
    program = losing(reading(Program(), NAMES * 3))
    for shot in range(49, 55):
        program.open(shot, status=None)
    diagnosis = diagnosis_of(program)
    lost, repeats = diagnosis.findings[:2]
    assert (lost.code, repeats.code) == ("lost-connection", "repeats")
    assert "in shot 48, and the 6 shots after it failed too." in lost.claim
    assert lost.remedy == "That shot may be damaged. Reconnect after an error."
    answer = answer_of(diagnosis, Path("p.mdsrec"))
    assert (
        answer.next_step.command == "mdsbench doctor --server server:8000 --tree small --shots 48"
    )
    assert {"unanswered", "cheap-failures"}.isdisjoint(each.code for each in answer.caveats)


def test_a_program_that_fell_silent_is_told_from_one_that_reconnected():
    assert "never connected again" in diagnosis_of(losing(reading(Program()))).findings[0].claim
    back = diagnosis_of(reading(losing(reading(Program())))).findings[0]
    assert "That cost it 1 request." in back.claim and "Reconnect" not in back.remedy


def test_a_connection_that_was_lost_while_idle_blames_no_shot():
    program = reading(Program())
    program.now += 3600
    program.connections[-1].lost_at = program.now
    program.open(3, status=None)
    assert diagnosis_of(program).findings[0].remedy.startswith("A firewall may have dropped it")


def test_a_request_that_the_program_did_not_wait_for_is_no_lost_connection():
    program = reading(Program(), ["RAW"])
    program.get("LONG", status=None)
    assert diagnosis_of(program).findings == []


def test_refused_writes_are_counted_with_the_status_in_words():
    program = Program()
    for shot in range(1, 13):
        program.connect()
        program.open(shot)
        status = Status.TreeNNF if shot in (4, 9) else 1
        program.get(
            "TreePut($,$,$)", meaning="", effect=ExpressionEffect.OTHER, writes=True, status=status
        )
        program.disconnect()
    refused, reconnects = diagnosis_of(program).findings
    assert refused.claim.startswith("2 of its 12 writes were refused, in shots 4, 9")
    assert "Node Not Found" in refused.claim and "Check its path" in refused.remedy
    assert (reconnects.code, reconnects.example) == ("reconnects", [])


def refused(program, times=8):
    for _ in range(times):
        program.connect(status=None)
    return diagnosis_of(program).findings


def test_refused_logins_are_tied_to_a_leak_only_where_there_is_one():
    first, second = refused(program := leaking(Program()))
    assert (first.code, second.code) == ("refused-logins", "leaks")
    assert "8 of its 16 logins" in first.claim and "8 connections open" in first.claim
    assert "leak" in first.remedy and "It leaves 8 connections" in second.claim
    step = answer_of(diagnosis_of(program), Path("p")).next_step
    assert step.command == "mdsbench watch --server-host server"
    assert "was full, or went down" in refused(reconnecting(Program()))[0].remedy
    assert "mdsip.hosts" in refused(Program(), 1)[0].remedy


def retrying(*statuses, between=()):
    program = reading(Program(), ["A"])
    for status in statuses:
        program.open(3)
        program.get(*between)
        program.get("B", status=status, pause_s=25 * RTT)
    return program


def test_pauses_before_retries_that_fail_too_count_to_the_failures():
    diagnosis = diagnosis_of(retrying(2, 2, 2))
    [finding] = diagnosis.findings
    assert (finding.code, finding.saves_s) == ("failures", pytest.approx((3 + 2 * 25) * RTT))
    assert "compare" in answer_of(diagnosis, Path("p")).next_step.command


def test_a_wait_for_data_that_comes_and_a_pause_around_other_reads_are_no_waste():
    assert saved(retrying(2, 2, 2, 1)) == saved(retrying(2, 2, 2, between=["C"])) == {}


def test_a_program_that_got_no_data_is_told_so_first():
    program = Program()
    program.connect()
    items = tuple(Item(name, name, failed=True, error="Tree not open") for name in NAMES)
    program.ask(RequestKind.GET_MANY, expression="GetManyExecute($)", items=items, pause_s=5)
    answer = answer_of(diagnosis_of(program), Path("p"))
    assert answer.findings[0].claim == "It got no data: 4 of 4 reads failed."
    assert answer.findings[0].evidence[0].endswith("RAW: Tree not open")
    assert answer.caveats == []


@pytest.mark.parametrize(("status", "codes"), [(0, []), (1, ["failed-reads"])])
def test_a_last_miss_is_a_finding_only_if_the_program_then_failed(status, codes):
    assert list(saved(retrying(2), exit_status=status)) == codes
    assert saved(retrying(2, 1), exit_status=status) == {}


def zooming(*visits):
    """It sets a context in shot 1. Each visit is a shot, its context and the bytes that came."""
    program = Program()
    program.connect()
    program.open(1)
    program.get("SetTimeContext(2,3,*)", meaning="", effect=ExpressionEffect.SETS_CONTEXT)
    for shot, context, size in visits:
        program.open(shot)
        program.get("A", time_context=context, answer_bytes=size, pause_s=1)
    return diagnosis_of(program).findings


def test_a_context_that_passed_to_another_shot_is_named_only_if_the_sizes_show_it():
    zoom, whole = Span(2, 3), (2, Span(), 4000)
    [finding] = zooming(whole, (9, zoom, 40))
    assert finding.code == "stale-context" and "shot 9," in finding.claim
    assert zooming(whole, (9, zoom, 4000)) == zooming(whole, (1, zoom, 40)) == []
    assert zooming((2, Span(), 40), (9, zoom, 40)) == zooming((2, zoom, 40), (9, zoom, 40)) == []
