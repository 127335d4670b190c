import json
from pathlib import Path

import pytest

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.signals import read_signals

pytestmark = pytest.mark.no_server


def node(name, tree="lab"):
    return {"TDI": f"\\{name}", "treename": tree}


def read(**mappings):
    Path("omas").mkdir()
    for name, mapping in mappings.items():
        Path(f"omas/{name}.json").write_text(json.dumps(mapping, indent=1))
    listed = read_signals("omas/machine.json")
    return [f"{each.tree} {each.expression}" for each in listed.signals], listed.notes


def test_an_include_is_filled_with_the_machines_options():
    signals, notes = read(
        machine={"__include__": ["_fit"], "__options__": {"fit": "FIT01"}, "r": node("r", "{fit}")},
        _fit={"__options__": {"fit": "FIT99", "tag": "ip"}, "ip": node("{tag}", "{fit}")},
    )
    assert (signals, notes) == ([r"fit01 \ip", r"fit01 \r"], [])


def test_later_entries_override_earlier_ones():
    signals, notes = read(
        machine={"__include__": ["_a", "_b"], "y": node("y3"), "z": {"PYTHON": "z(ods)"}},
        _a={"x": node("x1"), "y": node("y1"), "z": node("z1")},
        _b={"x": node("x2")},
    )
    assert signals == [r"lab \x2", r"lab \y3"]
    assert "omas/_a.json, line 2: dropped 'x': omas/_b.json defines it again in line 2" in notes


def test_includes_may_nest_and_form_a_cycle():
    assert read(
        machine={"__include__": ["_a", "_b"], "m": node("m")},
        _a={"__include__": ["_b", "machine"], "a": node("a")},
        _b={"__include__": ["_a"], "b": node("b")},
    ) == ([r"lab \b", r"lab \a", r"lab \m"], [])


@pytest.mark.parametrize(("include", "count"), [({}, 2), ({"__include__": []}, 1)])
def test_common_is_included_by_default(include, count):
    machine = {"__options__": {}, "m": node("m")} | include
    assert len(read(machine=machine, _common={"c": node("c")})[0]) == count


def test_a_comment_may_hold_any_character():
    assert read(machine={"a": node("a") | {"COMMENT": "\N{ROCKET}"}}) == ([r"lab \a"], [])


def test_a_missing_include_is_refused():
    with pytest.raises(MdsbenchError, match=r"_a\.json, line 3: it includes '_gone\.json'.*Copy"):
        read(machine={"__include__": ["_a"], "m": node("m")}, _a={"__include__": ["_gone"]})


def test_entries_in_python_take_one_note_and_hide_no_other():
    python = {f"p{n}": {"PYTHON": "f(ods)"} for n in range(50)}
    signals, notes = read(machine=python | {"a": node("a"), "b": node("{unset}")})
    assert signals == [r"lab \a"]
    assert "left out 50 entries such as 'p0'" in notes[0]
    assert "left out 'b'" in notes[1]
