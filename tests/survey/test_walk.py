"""What the survey learns of trees from their files, and which of their nodes it would read."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mdsbench.analysis.storage.costs import why_costly
from mdsbench.errors import MdsbenchError
from mdsbench.model.survey import Danger, Kind
from mdsbench.probes import listing
from tests.survey.support import TRAPS, blamed, by_name, counts, walked, write

pytestmark = pytest.mark.no_server
GOLDEN = Path(__file__).parents[1] / "builtin/golden"


def test_every_node_of_a_tree_and_its_subtree_is_listed_with_its_size():
    survey = walked(TRAPS, "traps")
    nodes = by_name(survey)
    assert (survey.shots, len(survey.nodes)) == ([7], 20)
    tiny = nodes["TINY"]
    assert (tiny.path, tiny.bytes, tiny.segments) == (r"\TRAPS::TOP.INNER:TINY", 3000, 150)
    assert (nodes["STAMPS"].bytes, nodes["STAMPS"].segments) == (160, 4)
    assert why_costly(tiny) == "150 segments of 20 bytes"
    assert nodes["ACROSS"].refers_to == (tiny.path,)
    assert why_costly(nodes["ACROSS"]) == "refers to 150 segments of 20 bytes"
    assert blamed(survey) == {"small-segments": {"TINY"}}


def test_only_nodes_that_were_seen_to_run_no_code_are_readable():
    nodes = by_name(walked(TRAPS, "traps"))
    assert {n for n, each in nodes.items() if each.is_readable} == {
        "NUMBER",
        "ACROSS",
        "TINY",
        "STAMPS",
    }
    assert {n: each.refusal.danger for n, each in nodes.items() if each.refusal} == {
        **dict.fromkeys(["RUNS", "TO_CODE", "LIBRARY", "HIDDEN", "SCALED"], Danger.CODE),
        **dict.fromkeys(["OWN", "SQUISHED"], Danger.FUNCTION),
        **dict.fromkeys(["BY_TEXT", "ROUND1", "ROUND2", "LOST"], Danger.UNKNOWN),
    }
    assert nodes["TO_CODE"].refusal.path == nodes["RUNS"].path
    assert {nodes[name].kind for name in ("ACTION", "CLOCK")} == {Kind.SET_UP}


def test_a_function_that_the_user_vouches_for_is_read():
    nodes = by_name(walked(TRAPS, "traps", allowed=["calibrate"]))
    assert nodes["OWN"].is_readable and not nodes["SQUISHED"].is_readable


def test_a_node_that_runs_code_in_an_older_shot_is_read_in_none():
    write("a", {"X": 'spawn("true")', "OLD": "1"}, shot=1)
    nodes = by_name(walked(write("a", {"X": "1", "NEW": "2"}, shot=2)))
    assert {name for name, each in nodes.items() if each.is_readable} == {"OLD", "NEW"}


def test_each_way_in_which_mdsplus_stores_a_value_has_its_size_and_leaves_no_dead_space():
    survey = walked(GOLDEN, "golden")
    nodes, values = by_name(survey), np.load(GOLDEN / "expected.npz")
    arrays = [n for n in values if n in nodes and nodes[n].kind in (Kind.ARRAY, Kind.SEGMENTS)]
    assert len(arrays) > 10
    for name in arrays:
        assert 0 <= nodes[name].bytes - values[name].nbytes < 120, name
        assert nodes[name].dtype in ("", str(values[name].dtype))
    [datafile] = survey.datafiles
    assert datafile.dead_bytes < 0.02 * datafile.bytes


def test_the_three_newest_shots_that_open_are_walked():
    for shot in (9, 10, 99, 100, 1000):
        write("a", {"X": "1"}, shot=shot)
    Path("a/own_2000.tree").write_bytes(b"half written")
    survey = walked("a")
    assert survey.shots == [1000, 100, 99]
    assert survey.gaps == ["Tree own of shot 2000 was not opened: the .tree file is cut short"]


def test_folders_by_digits_are_listed_from_the_top_and_only_as_needed():
    shots = [*range(189_950, 190_130), 42]
    for shot in shots:
        folder = Path(f"own/s{shot // 10_000:02}/{shot // 100 % 100:02}00")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"own_{shot:03}.tree").touch()
    asked = []

    def lister(pattern, width):
        asked.append(pattern)
        return listing.list_here(pattern, width)

    found = listing.newest_shots("own", "host::/far;nowhere;~t/s~f~e/~d~c00", lister)
    assert found == sorted(shots, reverse=True)[: listing.MOST_SHOTS]
    assert not any("s18" in each or "s00" in each for each in asked)


def test_folders_by_the_last_digits_are_all_listed():
    for shot in range(1000, 1205):
        Path(f"a/{shot % 10}").mkdir(parents=True, exist_ok=True)
        Path(f"a/{shot % 10}/own_{shot}.tree").touch()
    assert listing.newest_shots("own", "a/~a", listing.list_here)[:3] == [1204, 1203, 1202]


def test_with_no_time_nothing_is_taken_for_safe():
    with pytest.raises(MdsbenchError, match="no shot could be surveyed"):
        walked(write("a", {"X": counts(10)}), shots=[1], seconds=0)


@settings(
    max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(st.data())
def test_damaged_files_give_a_survey_or_a_clear_error(data):
    shutil.copytree(TRAPS, "damaged", dirs_exist_ok=True)
    file = data.draw(st.sampled_from(sorted(Path("damaged").iterdir())))
    content = bytearray(file.read_bytes())
    used = [at for at, byte in enumerate(content[:3000]) if byte not in (0, 255)]
    for at, byte in data.draw(st.lists(st.tuples(st.sampled_from(used), st.integers(0, 255)))):
        content[at] = byte
    file.write_bytes(content[: data.draw(st.sampled_from([None, None, len(content) // 2]))])
    try:
        assert walked("damaged", "traps").shots == [7]
    except MdsbenchError as error:
        assert "no shot could be surveyed" in str(error)
