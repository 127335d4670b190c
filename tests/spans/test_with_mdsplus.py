"""Time ranges and resampling on trees that real MDSplus wrote, and serves."""

import subprocess
import sys
from pathlib import Path

import pytest

from mdsbench.analysis.answers.spans import ways_used
from mdsbench.analysis.examples import lines_for_parts, script_lines
from mdsbench.model.spans import CONTEXT, NO_SAMPLES, NO_TIME_BASE, SUBSCRIPT
from tests.engines.test_interoperability import listen
from tests.support import measure

WAYS = {
    "SEGMENTED": {CONTEXT: [1, 2]},
    "DERIVED": {CONTEXT: [1, 2]},
    "MIXED": {CONTEXT: [1], SUBSCRIPT: [2]},
    "CLOCKED": {SUBSCRIPT: [1, 2]},
    "LISTED": {SUBSCRIPT: [1, 2]},
    "IN_MS": {SUBSCRIPT: [1, 2]},
    "PROFILE": {SUBSCRIPT: [1, 2]},
    "LATE": {NO_SAMPLES: [1, 2]},
    "BARE": {NO_TIME_BASE: [1, 2]},
    "NUMBER": {NO_TIME_BASE: [1, 2]},
    "maxval(SEGMENTED)": {NO_TIME_BASE: [1, 2]},
    "EMPTY": {},
}


def python(engine, *arguments):
    command = ["env", *map("=".join, engine.environment().items()), sys.executable, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


@pytest.fixture
def site(mdsplus, host, tmp_path):
    python(mdsplus, Path(__file__).with_name("write_tree.py"), tmp_path)
    return {
        "server": listen(host, mdsplus, tmp_path, {"own_path": str(tmp_path)}),
        **{"engine": "mdsplus", "tree": "own", "signals": ",".join(WAYS), "shots": "1-3"},
        **{"samples": None, "duration": None, "connect_rate": 10_000},
    }


def entries_of(row):
    signals = row.record.rounds[0].tally.ledger.signals
    return {name: signals[n] for n, name in enumerate(WAYS)}


def test_each_node_takes_its_own_way_in_every_mode(site, mdsplus, tmp_path):
    modes = "thin,getmany,distributed,thick,local"
    summary = measure(**site, mode=modes, local_path=tmp_path, time_range="0.4505:0.5505")
    assert not summary.failed
    for row in summary.rows:
        entries = entries_of(row)
        assert {n: {w: u.shots for w, u in e.ways.items()} for n, e in entries.items()} == WAYS
        assert (row.figures.ranged_reads, row.figures.missing_reads) == (14, 2)
        assert row.figures.first_pass_mb_s is None
        samples = {name: each.data_bytes / 4 / 2 for name, each in entries.items()}
        assert samples["SEGMENTED"] == samples["LISTED"] == samples["PROFILE"] / 3 == 100
        assert (samples["LATE"], samples["BARE"]) == (0, 2000)
    for row in summary.rows[:3]:
        lines = lines_for_parts(summary.result, row)
        lines = [f"{n}; print(values.min(), values.max())" if "values" in n else n for n in lines]
        printed = python(mdsplus, "-c", "\n".join(lines)).splitlines()
        assert len(printed) == 4
        assert set(printed) <= {"451.0 550.0", "451.0 551.0"}
        whole_script = "\n".join(script_lines(summary.result, row, [1, 2]))
        assert [n.split()[0] for n in python(mdsplus, "-c", whole_script).splitlines()] == [
            "EMPTY"
        ] * 2


def test_a_local_copy_holds_just_the_part_that_its_case_reads(site):
    pytest.importorskip("h5py")
    summary = measure(**site, mode="thin,hdf5", time_range="none,0.4505:0.5505", include="time")
    assert not summary.failed
    _, whole, thin, part = summary.rows
    assert part.record.copy.size_bytes < whole.record.copy.size_bytes / 2
    for name, entry in entries_of(part).items():
        assert entry.fingerprint == entries_of(thin)[name].fingerprint
        assert {way: used.shots for way, used in entry.ways.items()} == WAYS[name]


def test_resampling_holds_with_time_bases_and_new_connections(site):
    summary = measure(
        **site, mode="thin,getmany", resample="none,20ms", include="time+units", habit="reconnect"
    )
    assert not summary.failed
    whole, coarse = (entries_of(row) for row in summary.rows[::2])
    for name in ("SEGMENTED", "CLOCKED", "LISTED", "IN_MS", "LATE"):
        assert coarse[name].resampled == 2
        assert coarse[name].data_bytes / whole[name].data_bytes == pytest.approx(1 / 20, rel=0.05)
    # A context that outlived its read would have changed this one.
    assert coarse["maxval(SEGMENTED)"].fingerprint == whole["maxval(SEGMENTED)"].fingerprint
    assert next(ways_used(summary)).example


def test_a_list_s_own_resampling_is_honoured(site):
    Path("list.yml").write_text(
        "trees: {own: [':CLOCKED']}\nresample: [500, 1000, 10]\nrescale: 1e3"
    )
    [row] = measure(**site | {"signals": "list.yml"}, mode="thin").rows
    assert row.record.rounds[0].tally.all_bytes == 2 * 51 * 4
