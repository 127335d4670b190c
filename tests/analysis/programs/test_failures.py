"""A program's failures come before any saving, each with where it began and what to do."""

from pathlib import Path

from mdsbench.analysis.questions.program import answer_of
from mdsbench.builtin import Status
from mdsbench.model.recording import ExpressionEffect
from tests.analysis.programs.made_up import NAMES, Program, diagnosis_of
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
    first, second = refused(leaking(Program()))
    assert (first.code, second.code) == ("refused-logins", "leaks")
    assert "8 of its 16 logins" in first.claim and "8 connections open" in first.claim
    assert "leak" in first.remedy
    assert "was full, or went down" in refused(reconnecting(Program()))[0].remedy
    assert "mdsip.hosts" in refused(Program(), 1)[0].remedy
