from pathlib import Path

import pytest

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.signals import read_signals

pytestmark = pytest.mark.no_server


def read(text, name="my.scope", tree=None):
    """Each line of the text is a setting, without its `Scope.`."""
    Path(name).write_text("".join(f"Scope.{line.strip()}\n" for line in text.strip().split("\n")))
    listed = read_signals(name, tree)
    return [(each.tree, each.expression) for each in listed.signals], listed


def test_jscope():
    text = r"""
    color_0: Black,java.awt.Color[r=0,g=0,b=0]
    data_server_argument: mds.example.org:8000
    global_1_1.experiment: lab
    global_1_1.shot: 4100
    columns: 1
    rows_in_column_1: 2
    plot_1_1.num_expr: 2
    plot_1_1.x_expr_1: dim_of(\coil_a)
    plot_1_1.y_expr_1: \coil_a
    plot_1_1.y_expr_2: \coil_b|||+ \coil_c
    plot_1_1.y_expr_3: \deleted
    plot_2_1.experiment: optics
    plot_2_1.num_expr: 1
    plot_2_1.y_expr_1: \glow * 2
    plot_3_1.y_expr_1: \off_screen
    """
    signals, listed = read(text, "coils.jscp")
    assert signals == [("lab", r"\coil_a"), ("lab", r"\coil_b + \coil_c"), ("optics", r"\glow * 2")]
    assert listed.shots == [4100]
    for said in ("deleted", "off_screen", "mds.example.org", "--include time"):
        assert said in " ".join(listed.notes)


def test_dwscope():
    text = r"""
    global_1_1.experiment: lab
    global_1_1.shot: current_shot("lab")
    global_1_1.y: \shared
    plot_1_1.y: \top.coils:amps
    plot_1_1.y.grid_lines: 5
    plot_1_1.title: "Coils" // $shot
    plot_2_1.experiment: optics
    plot_2_1.y: _x = \glow;|||_x / 2
    plot_3_1.experiment: unused
    plot_3_1.y: \ip
    plot_3_1.global_defaults: 128
    plot_4_1.y: \unused
    plot_4_1.global_defaults: -1
    plot_5_1.y: spawn("ls")
    """
    signals, listed = read(text)
    assert signals == [
        ("lab", r"\top.coils:amps"),
        ("optics", r"_x = \glow; _x / 2"),
        ("lab", r"\ip"),
        ("lab", r"\shared"),
    ]
    assert listed.shots == []
    assert "calls spawn" in listed.notes[0]


@pytest.mark.parametrize(
    ("key", "default_node", "written", "meant"),
    [
        ("y", r"\top.coils", "amps", r"\top.coils:amps"),
        (
            "y",
            ".coils",
            r'max(:a, .b:c) * \gain + f("d")',
            r'max(.coils:a, .coils.b:c) * \gain + f("d")',
        ),
        ("y", "coils", "_x = a; _x gt 1E3 and b", "_x = coils:a; _x gt 1E3 and coils:b"),
        ("y_expr_1", "coils", "amps", r"\coils:amps"),
    ],
)
def test_relative_paths_start_from_the_default_node(key, default_node, written, meant):
    text = f"plot_1_1.default_node: {default_node}\nplot_1_1.{key}: {written}"
    assert read(text, tree="lab")[0] == [("lab", meant)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(r"plot_1_1.y: \ip", "line 1: .*names no tree"), ("plot_1_1.height: 90", "found no signal")],
)
def test_a_scope_that_gives_nothing_to_read_is_refused(text, cause):
    with pytest.raises(MdsbenchError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "curve",
    [
        *("[900, 900]", "[1E6, 1E6]", "2 * $PI", "zero(2) + 9", "make_signal([9,9],*,[0,2])"),
        *('"limit"', r"abs(\b", r"\b +", r"\b * 2°", "plasma current"),
    ],
)
def test_a_curve_that_is_no_signal_is_left_out(curve):
    text = f"""
    global_1_1.experiment: lab
    plot_1_1.y_expr_1: {curve}
    plot_1_1.y_expr_2: \\coil_a
    plot_1_1.y_expr_3: site_signal("ip")
    """
    signals, listed = read(text)
    assert signals == [("lab", r"\coil_a"), ("lab", 'site_signal("ip")')]
    assert "line 2: left out" in listed.notes[0]


def test_a_curve_that_a_later_line_replaces_has_a_note():
    signals, listed = read("plot_1_1.y: \\a\nplot_1_1.y: \\b", tree="lab")
    assert signals == [("lab", r"\b")]
    assert listed.notes == [r"my.scope, line 1: left out '\a': line 2 replaces it"]
