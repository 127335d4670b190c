"""Writers, alone and beside readers: their figures, their pace, their deadline and their check."""

import json
from pathlib import Path

import pytest

from tests.answers import answer_to, findings_of
from tests.support import cli, flags, measure, rows_of, words
from tests.writes.conftest import ALONE, QUICK, served, write


def test_writers_alone_have_figures_of_their_own_and_no_reads(writing_engine):
    summary = write(engine=writing_engine, **ALONE | {"writers": 2}, write="segment,record,row")
    assert [row.case.write for row in summary.rows] == ["segment", "record", "row"]
    for row in (each.columns for each in summary.rows):
        assert (row["status"], row["workload"], row["write_samples"]) == ("ok", "writes", 2000)
        assert row["write_mb_s_total"] == pytest.approx(row["writes_per_s"] * 8000 / 1e6)
        assert row["checked_writes"] >= row["writes"] + 4 > 4
        assert row["write_connect_ms"] > 0
        assert (row["reads"], row["mb_s_total"], row["late_writes"]) == (0, None, None)
        assert "read" not in row["evidence"]
    assert "The most was written with" in " ".join(answer_to(summary).sentences)


def test_real_writes_take_their_known_round_trips_in_both_modes(mdsplus):
    options = {"mode": "thin,distributed", "write": "record,segment,row", "compression": "off"}
    summary = write(engine="mdsplus", **ALONE, **options, write_samples=100)
    trips = {(r.case.mode, r.case.write): r.writes.round_trips_per_write for r in summary.rows}
    assert [trips["thin", kind] for kind in ("record", "segment", "row")] == [1, 1, 1]
    assert 1 < trips["distributed", "record"] < trips["distributed", "row"]
    assert trips["distributed", "row"] < trips["distributed", "segment"]


def test_compression_of_real_segments_is_seen_on_the_disk(mdsplus):
    on, off = write(engine="mdsplus", **ALONE, compression="on,off", write_samples=50_000).rows
    assert on.writes.write_stored_ratio > 1.2
    assert off.writes.write_stored_ratio == pytest.approx(1, abs=0.03)


def test_each_group_has_its_own_figures_and_the_pace_is_kept(writing_engine):
    options = {"clients": "0,2", "writers": 2, "write_every": "50ms", "deadline": "20s"}
    summary = write(engine=writing_engine, **options, duration=0.5)
    alone, beside = (row.columns for row in summary.rows)
    for row, record in zip((alone, beside), summary.result.cases, strict=True):
        window_s = record.rounds[0].writers[0].window_s
        assert row["writes"] >= 2 * (window_s / 0.05 - 1)
        assert row["writes_per_s"] < 2 * 40
        assert (row["late_writes"], row["overdue_writes"]) == (0, 0)
    assert beside["mb_s_total"] == pytest.approx(beside["reads_per_s"] * 400 / 1e6)
    assert beside["write_mb_s_total"] == pytest.approx(beside["writes_per_s"] * 8000 / 1e6)
    assert beside["server_cpu_ms_per_read"] is None  # The server's time cannot be told apart.
    assert summary.comparisons == []  # A rate of writing is never set against one of reading.


def test_a_first_pass_may_end_before_a_write_is_due_but_a_round_may_not(stand_in):
    Path("scratch").mkdir()
    with served("--trees=trees", "--scratch=scratch") as server:
        site = {"testbed": "site", "server": server, "allow_writes": True, "connect_rate": 1000}
        own = {"workload": None, "samples": None, "signals": "SMALL", "tree": "mdsbench"}
        summary = write(**site, **own, shots="1-2", writers=1, write_every="5s", duration=None)
    [row] = summary.rows
    assert row.record.first_pass_shots == 2
    assert row.figures.reason == "no write fell due inside the window. Raise --duration"


def test_latency_counts_from_when_a_write_was_due(stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_WRITE_S", "0.05")
    [row] = write(**ALONE, write_every="10ms", deadline="40ms", duration=0.5).rows
    writes = row.writes
    assert writes.writes >= 50  # All that were due count, though no more than 20 a second end.
    assert writes.late_writes == writes.writes > writes.overdue_writes > 0
    assert writes.writes_per_s <= 20
    assert writes.write_max_ms > 300


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("lost", "a write was lost: segment 3 of writer 1"),
        ("wrong", "a write is wrong: segment 3 of writer 1"),
        ("refused", "a write failed"),
        ("full", "filled up"),
    ],
)
def test_a_lost_wrong_or_failed_write_fails_the_case(stand_in, monkeypatch, fault, reason):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    summary = write(**ALONE, scratch="scratch")
    [row] = summary.rows
    assert summary.failed
    assert reason in row.columns["reason"]
    assert row.columns["write_mb_s_total"] is None
    assert [path.name for path in Path("scratch").iterdir()] == ["mdsbench-scratch.txt"]


def test_readers_of_the_newest_segment_see_no_disagreement(mdsplus):
    options = {"workload": "newest", "mode": "thin,distributed", "clients": 2, "writers": 2}
    summary = write(engine="mdsplus", **options, duration=0.5)
    assert not summary.failed
    assert all(row.figures.reads and row.writes.writes for row in summary.rows)
    assert not any(row.figures.errors for row in summary.rows)


def test_operations_stops_at_the_first_level_that_is_late(stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_PER_READER", "0.35")
    options = {"clients": "0,2,4", "deadline": "600ms", "write_every": "100ms"}
    summary = write("operations", **options)
    assert [row.figures.status for row in summary.rows] == ["ok", "ok", "skipped"]
    assert summary.result.finished
    assert not summary.failed
    assert "beside 2 readers, 100% are late" in answer_to(summary).sentences[0]
    assert not [each for each in findings_of(summary) if each.code == "skipped"]


def test_the_builtin_engine_skips_writers_with_the_reason():
    readers, writers = measure(**QUICK, writers="0,1").rows
    assert (readers.figures.status, writers.figures.status) == ("ok", "skipped")
    assert "read-only" in writers.figures.reason


def test_a_saved_round_has_a_group_for_each_role(stand_in):
    options = flags(**QUICK, writers=1, clients="0,1,2", write_every="20ms")
    done = cli("run", *options, "--output=w.json", "--details")
    assert done.returncode == 0, done.stderr
    assert "Writing 8 KB segments" in words(done.stdout)
    [*_, beside] = json.loads(Path("w.json").read_text())["cases"]
    assert list(beside["rounds"][0]["groups"]) == ["readers", "writers"]
    assert rows_of(cli("show", "w.json", "--format=csv").stdout)[0]["writes"]
