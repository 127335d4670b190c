from pathlib import Path

import pytest

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.signals import read_signals
from mdsbench.model.plan import Signal

pytestmark = pytest.mark.no_server

POINT = 'ptdata2("ip", $SHOT)'
THREE = [("mag", r"\ip"), ("eq", r"slice(\psi, [1,2])"), (None, POINT)]


def read(text, name="signals.txt", tree=None):
    Path(name).write_text(text)
    return read_signals(name, tree)


def pairs(listed):
    return [(signal.tree, signal.expression) for signal in listed.signals]


def test_typed_list():
    listed = read_signals(r'\ip, \\EQ::psi[1,2],ptdata2("a,b", {shot}),f($shot)', "MAG")
    assert pairs(listed) == [
        ("mag", r"\ip"),
        ("eq", r"\EQ::psi[1,2]"),
        (None, 'ptdata2("a,b", $SHOT)'),
        ("mag", "f($SHOT)"),
    ]


@pytest.mark.parametrize(
    ("text", "tree", "cause"),
    [
        ("lists/mine", "mag", "path"),
        ("mine.yaml", "mag", "path"),
        ("signals.cvs", "mag", "Did you mean 'signals.csv'"),
        ("mine", None, "not a file"),
        (r"\ip", None, "--tree"),
        (r"abs(\ip", "mag", "unmatched"),
        ('ptdata2("ip", $)', None, "placeholder"),
        ("100-120", "mag", "no node"),
        (r"\ip", "a b", "not a tree"),
        ('spawn("ls")', "mag", "(?s)no signal.*calls spawn"),
    ],
)
def test_typed_faults(text, tree, cause):
    Path("signals.csv").touch()
    with pytest.raises(MdsbenchError, match=cause):
        read_signals(text, tree)


@pytest.mark.parametrize(
    "lines",
    [
        [r"MAG \ip # current", "", r"eq   slice(\psi, [1,2])", "PTDATA ip"],
        [r"mag,\ip", r"eq,slice(\psi, [1,2])", POINT],
        [r"mag;\ip", r"eq;slice(\psi, [1,2])", "ptdata;ip"],
        ["mag\t\\ip", "eq\tslice(\\psi, [1,2])", 'ptdata2("ip")'],
        [
            "note,tree,node",
            r"(old,mag,'\ip'",
            r",eq,slice(\psi, [1,2])",
            ",\x1b[1mptdata\x1b[0m,ip",
        ],
        ["tree expression", r"mag \ip", r"eq slice(\psi, [1,2])", "ptdata ip"],
        ["Signals", "Tree,Node", r"mag,\ip", r"eq,slice(\psi, [1,2])", "," + POINT],
        [
            ",expression,tree,remark",
            r"0,\ip,mag,Bob's (old",
            r'1,"slice(\psi, [1,2])",eq,"two',
            'lines"',
            r'2,"ptdata2(""ip"", {shot})",,',
        ],
    ],
)
def test_text_and_csv(lines):
    assert pairs(read("\n".join(lines))) == THREE


def test_expressions_stay_whole():
    lines = [r"_x = \ip; _x * 2", "ip * 2", "a and b", "coils:b1"]
    assert pairs(read("\n".join(["signal", *lines]), tree="mag")) == [("mag", x) for x in lines]


def test_names_and_repeats():
    listed = read("name,tree,node\ncurrent,mag,\\ip\nagain,MAG,\\IP\n")
    assert listed.signals == [Signal("mag", r"\ip", "current")]
    assert listed.notes == ["signals.txt, line 3: dropped 'again', listed before"]


@pytest.mark.parametrize(
    "text", ["ip,bt", "current,mag,\\ip", "What we read daily\n\\ip", "tree,node\nmag,\\a,\\b"]
)
def test_doubtful_rows_are_refused(text):
    with pytest.raises(MdsbenchError, match=r"signals\.txt, line"):
        read(text, tree="mag")


def test_mdsh5():
    text = r"""
shot_numbers:
  - 41200
  - 41205 to 41206
  - search_shots: 1 to 9
    condition: "open('ran', 'w')"
trees:
  MAG:
    - on
    - \b1:raw
    - PTDATA("bt")
  PTDATA: [010]
  EQ: q0
server: nobody@example.invalid
"""
    listed = read(text, "a.yml")
    assert pairs(listed) == [
        ("mag", r"\on"),
        ("mag", r"\b1:raw"),
        ("mag", 'PTDATA("bt", $SHOT)'),
        (None, 'ptdata2("010", $SHOT)'),
        ("eq", r"\q0"),
    ]
    assert listed.shots == [41200, 41205, 41206]
    assert "line 5: left out search_shots" in listed.notes[0]
    assert "'server'" in listed.notes[1]
    assert read(text, "no-ending").signals == listed.signals


def test_mdsh5_parallel_lists():
    listed = read("trees: [a, b]\npoint_names: [x, y]", "a.yml")
    assert pairs(listed) == [("a", r"\x"), ("b", r"\y")]


def test_definitions():
    text = r"""
no: &base {type: MDS, tree: MAG, node: "COILS:B1", type: MDS}
other: {<<: *base, node: '\b2'}
current: {type: PTDATA, node: "\\ip"}
movie: {type: video, node: x}
"""
    listed = read(text, "a.yaml")
    assert listed.signals == [
        Signal("mag", "COILS:B1", "no"),
        Signal("mag", r"\b2", "other"),
        Signal(None, POINT, "current"),
    ]
    assert "line 5: ignored 'movie'" in listed.notes[0]


def test_a_typed_signal_may_name_its_tree_as_in_a_file():
    assert pairs(read_signals(r"lab S1, eq \q0 * 2")) == [("lab", "S1"), ("eq", r"\q0 * 2")]


@pytest.mark.parametrize(
    ("text", "tree", "cause"),
    [
        ("fit01/RESULTS.SHAPE.WIDTH", None, "division.*`fit01 RESULTS.SHAPE.WIDTH`"),
        ("beams/power_total", "beams", "division.*`beams power_total`"),
        ("abs(coils:b1)", None, "names no tree"),
        ("fit01|width", None, "names no tree"),
        ('ptdata2("ip") * gain', None, "names no tree"),
        ("mds://host/lab/ip", "mag", "is an address"),
        ("PTDATA ip * 2", None, "PTDATA has no nodes"),
        ("PTDATA,µ", None, "names no node"),
        ("mag: ip", "mag", "label"),
        (r"current = \ip", "mag", "label"),
        (r"* \ip", "mag", "starts with an operator"),
        (r"1. \ip", "mag", "two words"),
        (r"\ip +", "mag", "lacks an operand"),
        ("f(<shot>)", "mag", "lacks an operand"),
        ("tree,node\nmag,plasma current", None, "two words"),
    ],
)
def test_a_signal_that_could_not_work_is_refused(text, tree, cause):
    with pytest.raises(MdsbenchError, match=cause):
        read(text, tree=tree)


def test_a_division_in_the_given_tree_is_read_with_a_note():
    listed = read("ne/te", tree="mag")
    assert pairs(listed) == [("mag", "ne/te")]
    assert "for a division" in listed.notes[0]


@pytest.mark.parametrize(
    "expression",
    [
        "zero(100, 0.) + 1E-3 * $PI",
        "data(1 : 100 : 2)",
        'f("a b", *, -1., 2BU)',
        "if (1) _s = 2; else _s = 3; _s",
        "if ($SHOT gt 5 and not 0) _x = 1; else _x = 2; _x",
    ],
)
def test_an_expression_with_no_node_needs_no_tree(expression):
    assert pairs(read_signals(expression)) == [(None, expression)]


def test_definitions_with_other_keys():
    text = """---
field: {Description: Toroidal field, PTData: btor}
width: {Description: Plasma width, MDSTree: FIT01, MDSPath: "RESULTS.SHAPE:WIDTH"}
output: {path: /tmp/plots}
coils: {tree: mag, signals: [b1, lab s1]}
"""
    listed = read(text, "a.yaml")
    assert pairs(listed) == [
        (None, 'ptdata2("btor", $SHOT)'),
        ("fit01", "RESULTS.SHAPE:WIDTH"),
        ("mag", "b1"),
        ("lab", "s1"),
    ]
    assert "ignored 'output': it has none of the keys `node`" in listed.notes[0]


def test_a_machine_mapping_of_omas():
    text = r"""{
 "__options__": {"fit_tree": "FIT01"},
 "current": {"TDI": "data(\\LAB::TOP.COILS:AMPS)", "treename": "LAB"},
 "width": {"TDI": "\\{fit_tree}::TOP.RESULTS:WIDTH/100.", "treename": "{fit_tree}"},
 "ip": {"TDI": "ptdata2(\"ip\", {pulse})", "treename": null},
 "wall": {"PYTHON": "wall(ods, {pulse})"}
}"""
    listed = read(text, "machine.json")
    assert pairs(listed) == [
        ("lab", r"data(\LAB::TOP.COILS:AMPS)"),
        ("fit01", r"\FIT01::TOP.RESULTS:WIDTH/100."),
        (None, POINT),
    ]
    assert len(listed.notes) == 1


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r'trees: {mag: ["\te"]}', "single quotes"),
        (r'trees: {mag: ["\ip"]}', "single quotes"),
        (r"trees: {mag: [f(\a, 2)]}", "unmatched"),
        ("x: {tree: a, tree: b, node: c}", "twice"),
        ("trees: [a, b]\npoint_names: [x, y, z]", "2 trees for 3"),
        ("trees: !!python/name:os.getcwd", "tag"),
        ("trees: &a [*a]", "not defined"),
        pytest.param(BOMB, "aliases", id="bomb"),
        pytest.param("[" * 30, "deep", id="deep"),
    ],
)
def test_yaml_faults(text, cause):
    with pytest.raises(MdsbenchError, match=rf"a\.yml, line \d+: .*{cause}"):
        read(text, "a.yml")


@pytest.mark.parametrize(
    "expression",
    [
        r'TreePut("\\ip", "1")',
        'treeopenedit ("mag", 1)',
        "TreeCreatePulseFile(5)",
        'TCL /* x */ ("delete pulse 5")',
        'a ? 1 :SPAWN("ls")',
        'setenv("a=b")',
        'setevent("go")',
        "MdsSetCompression(9)",
        'write(fopen("f", "w"), 1)',
        "PUBLIC  _x = 1",
        "TreeShr -> TreeDeleteNodeExecute()",
        'Py("pass")',
        'abs(execute("1"))',
    ],
)
def test_writes_are_left_out(expression):
    listed = read("mag \\ip\n" * 30 + f"mag,{expression}")
    assert pairs(listed) == [("mag", r"\ip")]
    assert "line 31: left out" in listed.notes[0]


@pytest.mark.parametrize(
    "expression",
    [r"\write", r"\top.tcl:spawn", 'f("spawn(1) a->b")', r"_x = \ip; _x", r"make_signal(\a,*,\b)"],
)
def test_reads_are_kept(expression):
    assert pairs(read_signals(expression, "mag")) == [("mag", expression)]
