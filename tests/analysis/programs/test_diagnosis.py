"""The diagnosis of made-up programs, whose savings can be worked out by hand."""

import sys

import numpy as np
import pytest

from mdsbench.analysis.programs import shapes, waste
from mdsbench.analysis.programs.faults import finding_code_of
from mdsbench.analysis.programs.shapes import shape_of
from mdsbench.model.recording import (
    Connection,
    ExpressionEffect,
    Recording,
    Request,
    RequestKind,
    Shot,
)
from mdsbench.model.replay import FIXES
from mdsbench.tdi.reads import examine
from tests.builtin.conftest import listen as listen
from tests.builtin.conftest import serve as serve
from tests.builtin.small import GOLDEN
from tests.recording.support import diagnosed

RTT = 0.04
NAMES = ["RAW", "LONG", "GRID", "TINY"]


class Program:
    """Each request takes its round trips and the server's time, and then the program pauses."""

    def __init__(self, rtt=RTT, mode="thin", thread=1, server="server:8000"):
        self.rtt, self.mode, self.thread, self.server = rtt, mode, thread, server
        self.connections, self.now, self.shot = [], 0.0, None

    def ask(self, kind, trips=1, server_s=0.0, pause_s=0.002, **facts):
        seconds = trips * self.rtt + server_s + facts.get("transfer_s", 0)
        request = Request(kind, self.now, self.now + seconds, self.thread, shot=self.shot, **facts)
        request.round_trips, request.waiting_s = trips, seconds
        self.connections[-1].requests.append(request)
        self.now += seconds + pause_s

    def connect(self, **facts):
        host, port = self.server.split(":")
        number = 1000 * self.thread + len(self.connections)
        self.connections.append(Connection(number, 1, host, int(port), self.mode, self.rtt))
        self.shot = None
        self.ask(RequestKind.CONNECT, server_s=self.rtt, **facts)

    def open(self, shot, **facts):
        self.shot = Shot("small", shot)
        self.ask(RequestKind.OPEN, 1 if self.mode == "thin" else 6, **facts)

    def get(self, *names, **facts):
        for name in names:
            kind, trips = (RequestKind.GET, 1) if self.mode == "thin" else (RequestKind.NODE, 5)
            self.ask(kind, trips, expression=name, **facts)

    def disconnect(self):
        self.ask(RequestKind.DISCONNECT, 0)


def diagnosis_of(*programs):
    connections = [each for program in programs for each in program.connections]
    wall_s = max(each.now for each in programs)
    return diagnosed(Recording([], "", "", "", wall_s, 0, connections=connections))


def saved(*programs):
    """Each finding's saving, in round trips."""
    return {each.code: round(each.saves_s / RTT, 1) for each in diagnosis_of(*programs).findings}


def reconnecting(program, closes=True):
    for shot in (1, 2):
        for name in NAMES:
            program.connect()
            program.open(shot)
            program.get(name)
            if closes:
                program.disconnect()
    return program


def leaking(program):
    return reconnecting(program, closes=False)


def reopening(program):
    program.connect()
    for name in NAMES:
        for shot in (1, 2):
            program.open(shot)
            program.get(name)
            program.ask(RequestKind.CLOSE)
    return program


def reading(program, names=NAMES, **facts):
    program.connect()
    for shot in (1, 2):
        program.open(shot)
        program.get(*names, **facts)
    return program


def repeating(program):
    return reading(program, ["RAW"] * 5)


def failing(program):
    reading(program, ["RAW"]).get("A", "B", "C", "D", status=2, error="%TREE-W-NNF")
    return program


def reopening_trees(program):
    program.mode = "distributed"
    return reconnecting(program)


def reading_nodes(program):
    program.mode = "distributed"
    return reading(program)


def evaluating_again(program):
    return reading(program, ["RAW", "dim_of(RAW, 0)", "units_of(RAW)"], server_s=10 * RTT)


PROGRAMS = {
    reconnecting: {"reconnects": 7 * 2 + 6},
    leaking: {"leaks": 7 * 2 + 6},
    reopening: {"reopens": 6 * 2},
    repeating: {"repeats": 8},
    reading: {"unbatched": 6},
    failing: {"failures": 4},
    reopening_trees: {"reopens": 6 * (2 + 6), "wrong-mode": 2 + 2 * 5 + 8 * 4},
    reading_nodes: {"wrong-mode": 2 * 5 + 8 * 4},
    evaluating_again: {"repeats": 4 * 10},
}


@pytest.mark.parametrize("habit", PROGRAMS, ids=lambda habit: habit.__name__)
def test_each_habit_is_named_with_the_round_trips_that_it_wastes(habit):
    assert list(saved(habit(Program())).items()) == list(PROGRAMS[habit].items())


@pytest.mark.parametrize("habit", [reconnecting, reopening, reading, failing, reading_nodes])
def test_the_example_runs_as_printed(habit, serve, monkeypatch):
    import mdsthin.connection

    monkeypatch.setitem(sys.modules, "MDSplus", mdsthin)
    monkeypatch.setitem(sys.modules, "MDSplus.connection", mdsthin.connection)
    example = diagnosis_of(habit(Program(server=serve(GOLDEN).address))).findings[0].example
    exec("\n".join(example), names := {})
    got = names["kept"]["RAW"] if "kept" in names else names["batch"].get("RAW")
    assert (names["shot"], got.data().shape) == (2, (1000,))


def test_an_example_writes_out_arguments_and_keeps_odd_text_as_text():
    text = 'max($, "a$\x1b\'", $)'
    program = reading(Program(), [text, "B", "C"], arguments=("\\ip", np.int32(7)))
    line = diagnosis_of(program).findings[0].example[1]
    exec(line, names := {})
    assert line.isprintable()
    assert names["signals"][0] == 'max("\\\\ip", "a$\x1b\'", 7)'


def test_an_example_sets_the_default_node_that_its_signals_need():
    program = reading(Program(), [])
    for place, names in (".A", ["X"]), (".B", NAMES * 2):
        program.get("TreeSetDefault($)", arguments=(place,), effect=ExpressionEffect.SETS_CONTEXT)
        program.get(*names)
    example = diagnosis_of(program).findings[0].example
    assert example[1] == 'signals = ["X"]'
    assert """    connection.get('TreeSetDefault(".A")')""" in example


def test_an_example_opens_the_tree_that_the_program_did_and_not_its_subtree():
    program = reading_nodes(Program())
    for request in program.connections[0].requests:
        if request.shot:
            request.main_shot = Shot("main", request.shot.number)
    assert '    connection.openTree("main", shot)' in diagnosis_of(program).findings[0].example


def test_a_program_that_read_nothing_gets_its_own_request_as_the_example_or_none():
    example = diagnosis_of(reading(Program(), status=2)).findings[0].example
    assert (example[1], example[3]) == ('signals = ["RAW"]', "for shot in [1]:")
    unreached = Program(rtt=1)
    unreached.connect(status=None)
    assert [(each.code, each.example) for each in diagnosis_of(unreached).findings] == [
        ("failures", [])
    ]


@pytest.mark.parametrize(
    ("reopens", "codes"), [(2, ["wrong-mode", "reopens"]), (5, ["reopens", "wrong-mode"])]
)
def test_wrong_mode_follows_a_habit_whose_large_saving_it_leaves_out(reopens, codes):
    program = reading(Program(mode="distributed"), [f"S{number}" for number in range(12)])
    for _ in range(1 + reopens):
        program.open(1)
    found = saved(program)
    assert list(found) == codes and found["wrong-mode"] > found["reopens"]


def test_what_would_save_little_is_left_out():
    assert saved(reading(Program(), pause_s=10 * RTT)) == {}
    assert saved(reading(Program(rtt=0.01))) == {}


def test_batches_are_not_advised_on_a_short_path():
    names = [f"S{number}" for number in range(2000)]
    assert saved(reading(Program(rtt=0.0002), names, pause_s=0)) == {}
    assert list(saved(reading(Program(rtt=0.001), names, pause_s=0))) == ["unbatched"]


def test_polling_writing_and_a_changed_default_node_are_not_repeats():
    polling, moving = reading(Program(), []), reading(Program(), [])
    for number in range(20):
        polling.get("RAW", fingerprint=number)
        moving.get(f"TreeSetDefault('{number}')", effect=ExpressionEffect.SETS_CONTEXT)
        moving.get("RAW")
    writing = reading(Program(), ["TreePut(1)"] * 9, effect=ExpressionEffect.OTHER)
    assert saved(polling) == saved(moving) == saved(writing) == {}


def test_thin_is_not_advised_where_it_would_move_far_more():
    large = {"answer_bytes": 10**6, "received_bytes": 10**6, "transfer_s": RTT}
    assert saved(reading(Program(mode="distributed"), value_bytes=10**6, **large))
    assert not saved(reading(Program(mode="distributed"), value_bytes=8 * 10**6, **large))


def test_workers_that_run_at_once_share_their_seconds():
    alone = diagnosis_of(reconnecting(Program()))
    workers = [reconnecting(Program(thread=number)) for number in range(1, 5)]
    assert diagnosis_of(*workers).waiting_s == pytest.approx(alone.waiting_s)
    assert saved(*workers) == PROGRAMS[reconnecting]


def test_a_connection_for_each_worker_is_no_fault():
    assert saved(*(reading(Program(thread=n), ["RAW"]) for n in range(1, 30))) == {}


def test_a_wait_is_split_into_its_parts():
    parts = diagnosis_of(reading(Program(), ["RAW"], server_s=0.5, transfer_s=0.25)).parts_s
    assert parts == pytest.approx(
        {"connect": 0.08, "open": 0.08, "round trips": 0.08, "transfer": 0.5, "server": 1}
    )


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ('ptdata2("ip",  190000)', "ptdata2(?, ?)"),
        ("\\TOP.A1:B2[0:*] * 1.5e-3", "\\TOP.A1:B2[?:*] * ?"),
        ("f([1, -2, 3], $1)", "f([?], $1)"),
    ],
)
def test_a_shape_has_no_literals(text, shape):
    assert shape_of(Request(RequestKind.GET, 0, 0, expression=text)) == shape


def test_each_fix_answers_a_finding():
    renamed = {fix: finding_code_of(fix) for fix in FIXES if finding_code_of(fix) != fix}
    assert renamed == {"evaluations": "repeats"}


def test_memory_stops_growing(monkeypatch):
    monkeypatch.setattr(waste, "_REMEMBERED", 100)
    monkeypatch.setattr(shapes, "_MOST_SHAPES", 100)
    monkeypatch.setattr(shapes, "without_literals", str)
    blocks = []

    def traffic():
        for number in range(4000):
            connection = Connection(number, 1, "server", 8000)
            for kind in (RequestKind.CONNECT, RequestKind.GET, RequestKind.DISCONNECT):
                yield connection, Request(kind, number, number + 1, expression=f"S{number}")
            if number in (1000, 3999):
                examine.cache_clear()  # It has a bound of its own.
                blocks.append(sys.getallocatedblocks())

    diagnosed(Recording([], "", "", "", 4000), traffic)
    assert blocks[1] - blocks[0] < 1000
