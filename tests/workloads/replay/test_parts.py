"""A replay with a time range, and how much of a recording `advise` replays."""

import json
import sys

import numpy as np
import pytest

from mdsbench.builtin import serial
from mdsbench.clients.checks import digest
from mdsbench.clients.replay_checks import outcome_of
from mdsbench.model.axes import Case
from mdsbench.model.recording import Item, Request, RequestKind
from mdsbench.model.spans import CONTEXT, NO_TIME_BASE, SUBSCRIPT, Span
from mdsbench.runner.proof import typical_requests
from mdsbench.tdi.ranges import Way, within
from mdsbench.workloads.replay.dealing import deal
from mdsbench.workloads.replay.parts import Cutter, long_reads
from tests.spans.test_with_mdsplus import site  # noqa: F401
from tests.support import cli, flags, measure
from tests.workloads.replay.test_steps import hands, program

no_server = pytest.mark.no_server
PART, BOUNDS = np.arange(3, dtype="f4"), "SetTimeContext(1D0,2D0,*)"
WAYS = {
    "SEG": Way(CONTEXT, BOUNDS, True, digest=digest(PART)),
    "CLOCKED": Way(SUBSCRIPT, "[1D0:2D0]", True, digest=digest(PART)),
    "BARE": Way(NO_TIME_BASE),
}


def get(text, meaning=None, size=8000, **facts):
    facts |= {"meaning": text if meaning is None else meaning, "answer_bytes": size}
    return Request(RequestKind.GET, 0, 0, expression=text, **facts)


def cut(*requests, **axes):
    [hand] = deal(program([1, *requests]).conversations, Case(clients=1, **axes))
    signals = dict.fromkeys(signal for _, signal in long_reads([hand]))
    positions = {signal: n for n, signal in enumerate(signals)}
    ways = {(1, n): WAYS[signal.expression] for signal, n in positions.items()}
    return list(map(Cutter(ways, positions).cut, hand))[2:]


def texts(reads):
    return [each.expression.text for each in reads]


@no_server
def test_each_read_takes_its_nodes_way():
    asked = ["SEG", "dim_of(SEG)", "CLOCKED", "dim_of(CLOCKED)", "BARE"]
    reads = cut(*map(get, asked), get("SHORT", size=4))
    assert texts(reads) == [
        *(within(BOUNDS, each) for each in asked[:2]),
        *("CLOCKED[1D0:2D0]", "dim_of(CLOCKED[1D0:2D0])", "BARE", "SHORT"),
    ]
    assert [each.way for each in reads[::2]] == list(WAYS.values())
    assert [each.size for each in reads] == [None] * 4 + [8000, 4]
    assert [bool(each.digest) for each in reads[:4]] == [True, False, True, False]
    assert outcome_of(reads[0], PART).error is None
    assert "not the part that was checked" in str(outcome_of(reads[0], PART + 1).error)


@no_server
def test_a_variable_holds_the_part_until_it_is_set_anew():
    asked = []
    for name in WAYS:
        asked += [get(f"_s={name}", name), get("dim_of(_s)", f"dim_of({name})")]
    assert texts(cut(*asked)) == [
        *(within(BOUNDS, each) for each in ("_s=SEG", "dim_of(_s)")),
        *("_s=CLOCKED[1D0:2D0]", "dim_of(_s)", "_s=BARE", "dim_of(_s)"),
    ]


@no_server
def test_the_programs_own_context_stays_and_a_node_that_ignored_it_gets_a_subscript():
    reads = cut(*(get(name, time_context=Span(0, 3)) for name in ("SEG", "CLOCKED")))
    assert texts(reads) == ["SEG", "CLOCKED[1D0:2D0]"]


@no_server
def test_a_recorded_getmany_is_packed_anew_and_checked():
    items = tuple(Item(name, name, meaning=name) for name in ("BARE", "CLOCKED"))
    facts = {"expression": "GetManyExecute($)", "items": items, "answer_bytes": 16_000}
    [read] = cut(Request(RequestKind.GET_MANY, 0, 0, **facts))
    sent = serial.unpack(read.arguments[0].tobytes())
    assert [each["exp"] for each in sent] == ["BARE", "CLOCKED[1D0:2D0]"]
    for value, is_wrong in ((PART, False), (PART + 1, True)):
        answer = serial.pack({"0": {"value": PART}, "1": {"value": value}})
        assert bool(outcome_of(read, np.frombuffer(answer, np.uint8)).error) is is_wrong


@no_server
def test_a_repeat_through_a_variable_goes_whole_though_signals_share_their_times():
    once = ["_s=A", "dim_of(_s)", "_s=B", "dim_of(_s)"]
    assert hands(program([1, *once * 3]), fix="repeats") == [["connect", 1, *once]]


@no_server
def test_the_replayed_part_reaches_the_reads_on_which_the_time_went():
    assert typical_requests([0.04] * 70 + [10, 11] + [0.04] * 70 + [10, 11]) == 71
    assert typical_requests([0.04] * 500 + [1]) == 1


PROGRAM = """
import sys, mdsthin
connection = mdsthin.Connection(sys.argv[1])
for shot in (1, 2):
    connection.openTree("own", shot)
    for name in ("SEGMENTED", "MIXED", "LISTED", "BARE"):
        connection.get(name), connection.get(f"dim_of({name})")
    connection.get("_s=DERIVED"), connection.get("dim_of(_s)")
"""


def test_real_nodes_are_read_in_part_in_every_mode(site):  # noqa: F811
    done = cli("record", "--output", "it", "--", sys.executable, "-c", PROGRAM, site["server"])
    assert done.returncode == 0, done.stderr
    options = {k: v for k, v in site.items() if k not in ("tree", "signals", "shots")}
    options |= {"replay": "it", "time_range": "0.4505:0.5505"}
    summary = measure(**options, mode="thin,getmany,distributed", fix="none,evaluations", rounds=1)
    assert not summary.failed
    for row in summary.rows:
        entries = row.record.rounds[0].tally.ledger.signals
        by_name = {summary.result.plan.signals[n].name: each for n, each in entries.items()}
        assert (row.figures.ranged_reads, row.columns["new_errors"]) == (8, 0)
        assert set(by_name["MIXED"].ways) == {CONTEXT, SUBSCRIPT}
        assert by_name["SEGMENTED"].data_bytes == 2 * 100 * (4 + 8)
    options |= {"time_range": "0.4505:0.5505,50:60", "mode": "thin", "fix": "none", "rounds": 2}
    found = json.loads(cli("advise", *flags(**options), "--format", "json").stdout)
    assert [(e["code"], e["time_range"]) for e in found["fixes"]] == [
        ("whole-signal", "0.4505:0.5505")
    ]
    assert any("seen in effect on no signal" in each for each in found["caveats"])
