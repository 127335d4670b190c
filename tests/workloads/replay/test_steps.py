"""From a recording to each client's steps: what is skipped, and what the fixes do."""

import itertools

import numpy as np
import pytest

from mdsbench.builtin import serial
from mdsbench.clients.script import Batch, Close, Connect, Open, Pause, Read
from mdsbench.model.axes import Case
from mdsbench.model.recording import Connection, Item, Recording, Request, RequestKind, Shot
from mdsbench.workloads.replay.dealing import deal
from mdsbench.workloads.replay.program import Program

pytestmark = pytest.mark.no_server


def program(*connections, allowed=(), gap_s=0):
    """A number opens that shot, and text is a request. Text that ends in ! failed."""
    recording, clock = Recording([], "", "", "", exit_status=0), itertools.count(0, 1 + gap_s)
    for number, asked in enumerate(connections):
        made, shot = Connection(number, 1, "mds", 8000), None
        for each in [Request(RequestKind.CONNECT, 0, 0), *asked]:
            if isinstance(each, int):
                shot = Shot("lab", each)
                each = Request(RequestKind.OPEN, 0, 0, expression="TreeOpen($,$)")
            elif isinstance(each, str):
                kind = RequestKind.CLOSE if each == "TreeClose()" else RequestKind.GET
                status, text = int(not each.endswith("!")), each.rstrip("!")
                each = Request(kind, 0, 0, expression=text, status=status, answer_bytes=8)
            each.started, each.shot = next(clock), each.shot or shot
            each.ended = each.started + 1
            made.requests.append(each)
        recording.connections.append(made)
    return Program(recording, "mds:8000", frozenset(allowed))


def told(step):
    match step:
        case Connect():
            return "connect"
        case Open(shot):
            return shot.number
        case Pause(seconds):
            return f"pause {seconds:g}"
        case Batch(reads):
            return list(map(told, reads))
        case Read() | Close():
            return step.expression.text


def hands(found, **axes):
    until = found.time_of(axes.get("requests", 0))
    return [list(map(told, hand)) for hand in deal(found.conversations, Case(**axes), until)]


def skipped(found):
    return {each.reason: each.count for each in found.facts.skipped}


def test_what_depends_on_a_skipped_request_is_skipped_too():
    found = program(
        [1, "_x = as_is(spawn(1))", "evaluate(_x)", "_x = A", "dim_of(_x)", "_other"],
        ['findsig("ip", _tree)', "_tree", 'TreeOpenEdit("lab", 1)', "A", 2, "B"],
    )
    assert hands(found) == [["connect", 1, "_x = A", "dim_of(_x)", "connect", 2, "B"]]
    assert skipped(found) == {
        "calls spawn": 1,
        "needs _x from a skipped request": 1,
        "needs _other, which no replayed request sets": 1,
        "calls findsig, which may do anything": 1,
        "needs _tree from a skipped request": 1,
        "calls TreeOpenEdit": 1,
        "reads a tree that a skipped request opened": 1,
    }
    assert found.why_other_work.endswith("--allow-functions findsig")


def test_an_allowed_function_may_set_the_variables_that_it_is_given():
    found = program(['findsig("ip", _tree)', "_tree"], allowed=["findsig"])
    assert hands(found) == [["connect", 'findsig("ip", _tree)', "_tree"]]


def test_a_getmany_is_packed_anew_without_its_writes():
    items = (Item("a", "A + $", (np.int32(1),)), Item("b", 'tcl("x")'), Item("c", "C"))
    found = program(
        [1, Request(RequestKind.GET_MANY, 0, 0, expression="GetManyExecute($)", items=items)]
    )
    [packed] = found.reads[0].arguments
    assert serial.unpack(packed.tobytes()) == [
        {"name": "0", "exp": "A + $", "args": [1]},
        {"name": "1", "exp": "C", "args": []},
    ]
    assert (skipped(found), found.reads[0].size) == ({"calls tcl": 1}, None)


@pytest.mark.parametrize(
    "request_",
    [
        Request(RequestKind.GET, 0, 0, expression="A + $", is_whole=False),
        Request(RequestKind.GET, 0, 0, expression="A", status=None),
        Request(RequestKind.OPEN, 0, 0, expression="TreeOpen($,$)", shot=Shot('a"),spawn("b', 1)),
        Request(RequestKind.OPEN, 0, 0, expression='TreeOpen(spawn("a"),1)', shot=Shot("a", 1)),
        Request(RequestKind.CLOSE, 0, 0, expression='TreeClose(spawn("a"),1)'),
        Request(
            RequestKind.GET_MANY,
            0,
            0,
            expression="GetManyExecute(spawn($))",
            items=(Item("a", "A"),),
        ),
    ],
)
def test_a_request_that_cannot_be_vouched_for_is_listed_and_not_sent(request_):
    found = program([request_])
    assert (hands(found), sum(skipped(found).values())) == ([["connect"]], 1)


def test_a_skipped_time_context_or_default_node_takes_the_reads_that_it_bounds_with_it():
    found = program(
        [1, 'SetTimeContext(0, 9, 1, "MinMax")', "A", "SetTimeContext()", "B"],
        [1, "TreeShr->TreeSetDefault('X')", "A", 2, "B"],
    )
    assert hands(found) == [["connect", 1, "SetTimeContext()", "B", "connect", 1, 2, "B"]]


def test_averaging_is_replayed_without_setting_the_mode_for_the_whole_server():
    with_arguments = Request(RequestKind.GET, 0, 0, expression="SetTimeContext($,$,$,$)")
    with_arguments.arguments = (*map(np.float64, (0, 9, 1)), "Average")
    found = program([1, 'SetTimeContext(0D0,9D0,1D0,"Average")', "A", with_arguments, "A"])
    assert hands(found) == [
        ["connect", 1, "SetTimeContext(0D0,9D0,1D0)", "A", "SetTimeContext($,$,$)", "A"]
    ]
    assert (len(found.reads[2].arguments), found.why_other_work) == (3, None)


def test_a_shot_in_which_the_server_died_is_not_opened_again():
    unanswered = Request(RequestKind.GET, 0, 0, expression="A", status=None)
    assert hands(program([1, "A", 2, unanswered], [2, "B", 3, "B"])) == [
        ["connect", 1, "A", "connect", 3, "B"]
    ]


@pytest.mark.parametrize(
    ("cost", "said"),
    [
        ({}, None),
        ({"round_trips": 3}, "12% of the program's round trips"),
        ({"received_bytes": 1}, "100% of the program's bytes"),
        ({"waiting_s": 1}, "100% of the program's waiting"),
    ],
)
def test_a_replay_that_leaves_out_much_of_the_work_is_not_that_work(cost, said):
    skipped_ = Request(RequestKind.GET, 0, 0, expression='ptdata2("ip")', **cost)
    why = program([1, *["A"] * 20, skipped_]).why_other_work
    assert why == (
        said
        and f"it would leave out {said}: ptdata2(?) calls ptdata2, which may do anything. "
        "If you know that they only read, give --allow-functions ptdata2"
    )


def test_whole_connections_go_to_the_client_that_is_free_first():
    found = program([1, "A", "B", "C", "D"], [2, "A"], [3, "A"])
    assert hands(found, clients=2) == [
        ["connect", 1, "A", "B", "C", "D"],
        ["connect", 2, "A", "connect", 3, "A"],
    ]
    assert len(hands(found, clients=9)) == 3
    assert hands(found, requests=6) == [["connect", 1, "A", "B", "C", "D", "connect", 2]]


def test_pauses_are_kept_only_if_asked_and_outlast_every_fix():
    found = program([1, "A", "A"], gap_s=2)
    assert hands(found) == [["connect", 1, "A", "A"]]
    assert hands(found, pauses="on", fix="repeats") == [
        ["connect", "pause 2", 1, "pause 2", "A", "pause 2"]
    ]


@pytest.mark.parametrize(
    ("fix", "connections", "steps"),
    [
        (
            "reconnects",
            [[1, "A", "TreeClose()"], [1, "B", "TreeClose()"], [2, "A"], [1, "C"]],
            [1, "A", "B", "TreeClose()", 2, "A", 1, "C"],
        ),
        ("reopens", [[1, "A", 2, "A", 1, "B", 2, "B"]], [1, "A", "B", 2, "A", "B"]),
        # Moving these would change what they read.
        ("reopens", [[1, "A", 2, "_x = A", 1, "_x"]], [1, "A", 2, "_x = A", 1, "_x"]),
        ("reopens", [[1, "TreeSetDefault('X')", 1, "A"]], [1, "TreeSetDefault('X')", 1, "A"]),
        ("repeats", [[1, "A", "B", "A", 2, "A"]], [1, "A", "B", 2, "A"]),
        (
            "repeats",
            [[1, "_x = A", "_x = B", "_x = A", "dim_of(_x)", "_x = B"]],
            [1, "_x = A", "_x = B", "_x = A", "dim_of(_x)"],
        ),
        ("failures", [[1, "A!", "B"]], [1, "B"]),
        (
            "evaluations",
            [[1, "A", "dim_of(A, 0)", "B"]],
            [1, "(_mdsbench_signal = (A))", "dim_of(_mdsbench_signal, 0)", "B"],
        ),
        ("reconnects+reopens", [[1, "A"], [2, "A"], [1, "B"]], [1, "A", "B", 2, "A"]),
    ],
)
def test_a_fix_does_what_a_rewrite_would(fix, connections, steps):
    assert hands(program(*connections), fix=fix) == [["connect", *steps]]


def test_a_batch_ends_where_the_context_changes_and_never_holds_a_request_with_no_value():
    empty = Request(RequestKind.GET, 0, 0, expression="*", answer_bytes=0)
    found = program([1, "A", "B!", "C", empty, "D", "TreeSetDefault('X')", "E", "F", 2, "A"])
    assert hands(found, mode="getmany") == [
        ["connect", 1, ["A", "B", "C"], "*", "D", "TreeSetDefault('X')", ["E", "F"], 2, "A"]
    ]
    assert hands(found, mode="getmany", batch=2)[0][2:4] == [["A", "B"], "C"]
