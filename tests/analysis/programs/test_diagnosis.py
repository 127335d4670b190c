"""The diagnosis of made-up programs, whose savings can be worked out by hand."""

import gc
import sys

import pytest

from mdsbench.analysis.programs import shapes, signals, waste
from mdsbench.analysis.programs.faults import finding_code_of
from mdsbench.analysis.programs.shapes import shape_of
from mdsbench.model.recording import (
    Connection,
    ExpressionEffect,
    Item,
    Recording,
    Request,
    RequestKind,
    Shot,
)
from mdsbench.model.replay import FIXES
from mdsbench.model.spans import Span
from mdsbench.tdi.reads import examine
from tests.analysis.programs.made_up import NAMES, RTT, Program, diagnosis_of, saved
from tests.builtin.conftest import listen as listen
from tests.builtin.conftest import serve as serve
from tests.builtin.small import GOLDEN
from tests.recording.support import diagnosed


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


def run_until_it_connects(example):
    exec(
        "\n".join(example[1 : example.index('connection = Connection("server:8000")')]), names := {}
    )
    return names


def test_an_example_keeps_odd_text_as_text():
    text = 'max("\\\\ip", "a$\x1b\'", 7)'
    example = diagnosis_of(reading(Program(), [text, "B", "C"])).findings[0].example
    assert all(map(str.isprintable, example))
    assert run_until_it_connects(example)["signals"][0] == text


def test_an_example_has_the_costliest_signals_that_work_in_both_its_shots():
    program = reading(Program(), ["A", "B", "C", "D"])
    program.get("DEAR", server_s=0.2)
    program.open(3)
    for name, server_s in ("DEAR", 0.2), ("D", 0.1), ("C", 0):
        program.get(name, server_s=server_s)
    example = diagnosis_of(program).findings[0].example
    assert run_until_it_connects(example)["signals"] == ["DEAR", "D", "C"]
    assert "for shot in [2, 3]:" in example


def test_an_example_reads_each_signal_from_its_own_tree_and_in_its_time_context():
    program = Program()
    program.connect()
    for shot in (1, 2):
        for tree, name in [("one", "A"), ("two", "B")] * 3:
            program.shot = Shot(tree, shot)
            program.ask(RequestKind.OPEN)
            program.get(name, time_context=Span(1, 2))
    example = diagnosis_of(program).findings[0].example
    assert run_until_it_connects(example)["trees"] == {"one": ["A"], "two": ["B"]}
    assert '        connection.get("SetTimeContext(1D0,2D0,*)")' in example


def test_an_example_keeps_the_programs_getmany():
    program = Program()
    program.connect()
    for name in NAMES:
        for shot in (1, 2):
            program.open(shot)
            items = tuple(Item("", each, meaning=each) for each in (name, f"{name}2"))
            program.ask(RequestKind.GET_MANY, expression="GetManyExecute($)", items=items)
    [finding] = diagnosis_of(program).findings
    assert finding.code == "reopens" and "    batch = GetMany(connection)" in finding.example


def test_a_repeat_through_a_variable_counts_in_full():
    program = reading(Program(), [])
    for _ in range(4):
        program.get("_sig=RAW", meaning="RAW")
        depends = {"effect": ExpressionEffect.DEPENDS, "is_from_a_variable": True}
        program.get("dim_of(_sig)", meaning="dim_of(RAW)", **depends)
    assert saved(program) == {"repeats": 6}


def test_short_processes_that_follow_each_other_could_be_one():
    processes = [Program(thread=n, process=n) for n in range(1, 7)]
    for n, process in enumerate(processes):
        process.now = n * 10 * RTT + 3 * RTT
        reading(process, ["RAW"]).connections[0].process_began = n * 10 * RTT
    [finding] = diagnosis_of(*processes).findings
    assert (finding.code, finding.saves_s) == ("reconnects", pytest.approx(5 * (2 + 3) * RTT))
    assert "short process 5 times" in finding.claim
    assert saved(*(reading(Program(thread=n, process=n), ["RAW"]) for n in range(1, 7))) == {}


def test_an_example_opens_the_tree_that_the_program_did_and_not_its_subtree():
    program = reading_nodes(Program())
    for request in program.connections[0].requests:
        if request.shot:
            request.main_shot = Shot("main", request.shot.number)
    assert '    connection.openTree("main", shot)' in diagnosis_of(program).findings[0].example


def test_a_program_that_read_nothing_gets_no_example():
    assert diagnosis_of(reading(Program(), status=2)).findings[-1].example == []
    unreached = Program(rtt=1)
    unreached.connect(status=None)
    unreached.connections[0].handshake_s = None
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
        moving.get("RAW", meaning=f".N{number}:RAW")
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
    monkeypatch.setattr(signals, "_MOST_SIGNALS", 50)
    blocks = []

    def traffic():
        for number in range(4000):
            connection = Connection(number, 1, "server", 8000)
            for kind in (RequestKind.CONNECT, RequestKind.GET, RequestKind.DISCONNECT):
                yield (
                    connection,
                    Request(
                        kind, number, number + 1, expression=f"S{number}", meaning=f"S{number}"
                    ),
                )
            if number in (1000, 3999):
                examine.cache_clear()  # These have bounds of their own.
                signals.aspect_of.cache_clear()
                gc.collect()
                blocks.append(sys.getallocatedblocks())

    diagnosed(Recording([], "", "", "", 4000), traffic)
    assert blocks[1] - blocks[0] < 1000


def test_subtrees_add_to_an_opens_cost_but_are_neither_reopens_nor_failures():
    program = Program()
    program.mode = "distributed"
    program.connect()
    for _ in range(6):
        program.open(1)
        for tree, status in (("present", 1), ("absent", 2)):
            program.open(1)
            request = program.connections[0].requests[-1]
            request.main_shot, request.shot, request.status = request.shot, Shot(tree, 1), status
    diagnosis = diagnosis_of(program)
    [reopens] = (each for each in diagnosis.findings if each.code != "wrong-mode")
    assert "opens a shot again 5 times" in reopens.claim
    assert reopens.saves_s == pytest.approx(5 * 3 * request.seconds)
    assert diagnosis.failures == sum(each.failures for each in diagnosis.shapes) == 0
