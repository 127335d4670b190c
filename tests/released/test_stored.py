"""What earlier releases left on a user's disk still does its job."""

import json
import shutil
from pathlib import Path
from statistics import geometric_mean

import pytest

import mdsbench
from tests.released.support import (
    NAMES,
    call,
    document,
    flags_in,
    journal_folder,
    run_pytest,
    run_site_tests,
    serving,
    table,
)

RESULTS_OF_0_1 = [
    *("access", "buffers", "concurrency", "connections", "server-models", "soak", "study"),
    *("format-1", "own-data", "fast", "slow", "failed"),
]
RESULTS_OF_0_2 = ["beside", "alone", "replay", "advice", "proof", "nights/night-1"]


@pytest.mark.parametrize("name", RESULTS_OF_0_1)
@pytest.mark.no_server
def test_a_result_of_0_1_opens_with_every_round_and_read(name):
    stored = json.loads(Path(f"{name}.json").read_text())
    for case, shown in zip(stored["cases"], document(f"show {name}.json")["cases"], strict=True):
        rounds = [each["hosts"] for each in case["rounds"]]
        assert shown["rounds"] == len(rounds)
        if shown["status"] == "ok":
            rates = [sum(h["tally"]["window_bytes"] / h["window_s"] for h in r) for r in rounds]
            assert shown["mb_s_total"] == pytest.approx(geometric_mean(rates) / 1e6)


@pytest.mark.parametrize("name", RESULTS_OF_0_2)
@pytest.mark.no_server
def test_a_result_of_0_2_has_the_figures_that_0_2_gave(name):
    then = json.loads(Path("0.2.0/figures.json").read_text())[f"{name}.json"]
    rows = mdsbench.summarize(mdsbench.load_result(f"0.2.0/{name}.json")).rows
    for figures, row in zip(then, rows, strict=True):
        assert {column: row.columns[column] for column in figures} == pytest.approx(figures)
    assert call(f"show 0.2.0/{name}.json --details")[0] == 0
    assert call(f"report 0.2.0/{name}.json --output page.html")[0] == 0


@pytest.mark.parametrize("name", ["study", "own-data", *(f"0.2.0/{n}" for n in RESULTS_OF_0_2)])
@pytest.mark.no_server
def test_a_history_reads_the_same_rates_from_every_format(name):
    cases = document(f"show {name}.json")["cases"]
    rates = [case["mb_s_total"] or case["write_mb_s_total"] for case in cases]
    in_history = [float(row["rate"]) for row in table(f"history {name}.json") if row["rate"]]
    assert in_history
    for rate in in_history:
        assert pytest.approx(rate, rel=1e-6) in rates


@pytest.mark.no_server
def test_a_folder_of_nights_has_the_rates_that_0_2_gave():
    rates = [float(row["rate"]) for row in table("history 0.2.0/nights")]
    assert rates == pytest.approx([3.77847, 4.062814, 5.852309])


@pytest.mark.no_server
def test_a_recording_has_the_counts_that_0_2_gave():
    shown = document("show 0.2.0/fetch.mdsrec")
    counts = [shown[key] for key in ("connections", "round_trips", "bytes_received", "reads")]
    assert counts == [3, 18, 1_205_676, {"thin": 12}]
    assert shown["waiting_s"] == pytest.approx(0.273813149)


def test_pytest_still_has_every_option():
    assert set(NAMES["pytest"]["options"].split()) - flags_in(run_pytest("--help").stdout) == set()


def test_a_users_tests_pass_the_gate_against_their_baseline_under_the_same_names():
    # No read takes a minute, so only a case that the gate cannot match can fail.
    gate = ["--benchmark-compare=baseline.json", "--benchmark-compare-fail=median:60"]
    done = run_site_tests(*gate, "--benchmark-json=now.json", "--mdsbench-output=saved")
    assert done.returncode == 0, done.stdout + done.stderr
    then, now = (
        {(each["fullname"], each["name"]): each for each in json.loads(text)["benchmarks"]}
        for text in (Path("baseline.json").read_text(), Path("now.json").read_text())
    )
    assert now.keys() == then.keys()
    for name, record in then.items():
        assert record["extra_info"].keys() <= now[name]["extra_info"].keys()
    assert call("show saved/test_site.py_test_one.json")[0] == 0


def test_the_stored_trees_are_served_and_a_new_run_on_own_data_matches_the_old_one():
    own = "--signals signals.csv --shots 1-2,50 --mode thin --rounds 1"
    with serving("trees") as server:
        now = document(f"run --engine builtin --server {server} {own}")
    then = document("show own-data.json")
    assert now["cases"][0]["status"] == "ok"
    for key in ("own_data", "missing_shots", "missing_reads", "missing"):
        assert now["cases"][0][key] == then["cases"][0][key]


def test_the_journal_restores_the_host(monkeypatch):
    monkeypatch.setenv("MDSBENCH_SYSCTL_ROOT", "sys")
    monkeypatch.setenv("MDSBENCH_STATE_DIR", "state")
    folder = journal_folder(Path("state"), Path("sys"))
    folder.mkdir(parents=True)
    shutil.copy("journal.json", folder)
    assert Path("sys/net/core/rmem_max").read_text() == "268435456\n"
    assert call("tuning status")[0] == 0
    assert call("tuning restore")[0] == 0
    assert Path("sys/net/core/rmem_max").read_text() == "212992\n"
    assert Path("sys/net/ipv4/tcp_rmem").read_text().split() == ["4096", "131072", "6291456"]
    assert Path("sys/net/ipv4/tcp_wmem").read_text().split() == ["4096", "16384", "4194304"]
    assert not (folder / "journal.json").exists()
