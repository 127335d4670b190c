"""`record` asks a real server about a program's signals, and its examples run as printed."""

import json
from pathlib import Path

import pytest

from tests.engines.test_interoperability import listen
from tests.recording.support import FILE, python, record
from tests.support import cli
from tests.survey.test_command import with_mdsplus

PROGRAM = """
import mdsthin
connection = mdsthin.Connection(SERVER)
connection.openTree("faults", 7)
connection.get("SetTimeContext(0.1D0, 0.2D0, *)")
for name in os.environ["NAMES"].split():
    connection.get(name)
"""


@pytest.fixture
def server(mdsplus, host):
    folder = Path("faults").absolute()
    folder.mkdir()
    with_mdsplus(mdsplus, Path(__file__).with_name("write_trees.py"), "faults", folder)
    return listen(host, mdsplus, folder, {"default_tree_path": str(folder)})


def findings_of(server, names):
    record(*python(PROGRAM), SERVER=server, NAMES=names)
    return json.loads(cli("show", FILE, "--format=json").stdout)["findings"]


def test_a_context_is_ignored_only_by_nodes_with_no_segments(server, mdsplus):
    assert findings_of(server, r"\large_seg_tag") == []
    [finding] = findings_of(server, r"\packed_tag")
    assert finding["code"] == "ignored-context"
    check = "\nassert 99_990 < len(kept[signals[0]].data()) < 100_010"
    with_mdsplus(mdsplus, "-c", finding["example"] + check)


def test_a_node_that_runs_code_is_not_evaluated_again(server):
    findings_of(server, r"\runs_tag")
    assert Path("ran.txt").read_text() == "\n"
