"""`mdsbench history`: which nights belong together, and what it says of them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mdsbench import load_result, summarize
from mdsbench.analysis.judge.verdicts import mismatches
from mdsbench.inputs.nights.archive import load_archive
from mdsbench.inputs.watches import is_watch
from mdsbench.model.roles import Role
from tests.history.nights import history, noisy, save, save_all, saved_run
from tests.released.support import call
from tests.support import rows_of, words
from tests.synthetic import FACTS, run_at, tallies

pytestmark = pytest.mark.no_server

REFERENCE = Path(__file__).parents[2] / "results" / "reference"


@pytest.fixture
def upgraded(monkeypatch):
    """Twenty nights. The fifth is odd, and from the twelfth a new kernel reads 10% slower."""
    monkeypatch.setenv("COLUMNS", "80")
    for day, factor in enumerate(noisy([1] * 4 + [0.7] + [1] * 6 + [0.9] * 9, 0.005), 1):
        result = run_at(factor, mode="thin")
        if day >= 12:
            sysctls = FACTS.sysctls | {"net.ipv4.tcp_rmem": "4096 8192"}
            result.hosts["server"] = replace(FACTS, kernel="<6.8>", sysctls=sysctls)
            for tally in tallies(result.cases[0]):
                tally.round_trips = 30
        save(result, day)


def gaps():
    return [(gap["kind"], (gap["started"] or "")[8:10]) for gap in history()["gaps"]]


def test_it_names_the_night_its_size_and_what_else_changed(upgraded):
    found = history()
    (change,) = found["changes"]
    assert change["file"] == change["earliest_file"] == change["latest_file"] == "nights/12.json"
    assert 0.89 < change["ci_low"] < change["ratio"] < change["ci_high"] < 0.91
    assert change["differences"]["server: kernel"] == {"old": "6.1", "new": "<6.8>"}
    assert change["differences"]["server: net.ipv4.tcp_rmem"]["new"] == "4096 8192"
    assert change["differences"]["round trips a read"] == {"old": "1", "new": "3"}
    assert [each["file"] for each in found["odd_nights"]] == ["nights/05.json"]
    assert (len(found["series"]), found["gaps"]) == (1, [])


def test_the_screen_ends_with_the_answer(upgraded):
    status, text = call("history nights")
    assert status == 0
    assert max(map(len, text.splitlines())) <= 80
    assert "2026-03-05 was an odd night: 30% slower" in text
    assert words(text.split("\n\n")[-1]).startswith(
        "On 2026-03-12, raw, thin became 10% slower. "
        "The first run at the new level is nights/12.json."
    )


def test_the_csv_has_a_row_for_each_night(upgraded):
    rows = rows_of(call("history nights --format csv")[1])
    assert [row["status"] for row in rows] == ["ok"] * 4 + ["odd"] + ["ok"] * 15
    assert [row["file"] for row in rows if row["change_ratio"]] == ["nights/12.json"]
    assert float(rows[4]["level"]) == pytest.approx(100, rel=0.01)


def test_the_page_has_a_chart_and_keeps_users_text_as_text(upgraded):
    page = call("history nights --format html")[1]
    chart = ElementTree.fromstring(page[page.index("<svg") : page.index("</svg>") + 6])
    assert {"level", "change", "odd", "MB/s"} <= set(chart.itertext())
    assert "On 2026-03-12, raw, thin became 10% slower." in page
    assert "&lt;6.8&gt;" in page
    assert "<6.8>" not in page


def test_since_and_threshold_narrow_it(upgraded):
    assert len(history("nights --since 2026-03-12")["series"][0]["nights"]) == 9
    assert history("nights --threshold 15%")["changes"] == []


def test_nights_are_ordered_by_their_start_and_counted_once(upgraded):
    Path("nights/20.json").rename("nights/00.json")
    Path("nights/a.json").symlink_to("12.json")
    shutil.copytree("nights", "second-copy")
    found = history("nights second-copy nights/03.json")
    assert len(found["series"][0]["nights"]) == 20
    assert [each["file"] for each in found["changes"]] == ["nights/12.json"]


@pytest.mark.parametrize(
    ("factors", "answer"),
    [
        ([1] * 5, "It is too early to tell"),
        ([1] * 9, "No case is shown to have changed in 9 nights."),
        ([1] * 9 + [0.8] * 2, "The latest 2 nights were 20% slower"),
    ],
)
def test_the_answer_says_what_is_not_known(factors, answer):
    save_all(noisy(factors, 0.001))
    assert answer in " ".join(history()["answer"])


def test_what_is_missing_failed_or_damaged_is_listed_and_stops_nothing(upgraded):
    for day in ("02", "03"):
        Path(f"nights/{day}.json").unlink()
    failed, cut_short = run_at(1, mode="thin"), run_at(0.9, mode="thin")
    failed.cases[0].rounds[1].failure = "the server went away"
    cut_short.finished = False
    save(failed, 8)
    save(cut_short, 15)
    Path("nights/18.json").write_bytes(Path("nights/18.json").read_bytes()[:999])
    assert gaps() == [
        *[("damaged", ""), ("missing", "02"), ("failed", "08")],
        *[("cut-short", "15"), ("missing", "18")],
    ]
    assert [each["file"] for each in history()["changes"]] == ["nights/12.json"]
    text = words(call("history nights --details")[1])
    assert "nights/18.json was left out: it is damaged" in text
    assert "From 2026-03-02: 2 nights missing" in text
    assert "2026-03-08: failed: the server went away" in text


@pytest.mark.parametrize(
    "content",
    ["", "[]", "{}", "\0\xff", '{"format":9,"mdsbench":"9"}', '{"benchmarks": [{}]}', "[" * 9999],
    ids=range(7),
)
def test_a_folder_of_nothing_usable_is_refused(content, capsys):
    Path("nights").mkdir()
    Path("nights/x.json").write_text(content)
    assert call("history nights")[0] == 2
    assert "there is no saved run in nights (nights/x.json: it is" in capsys.readouterr().err


def test_other_work_is_a_changed_plan_and_never_a_change():
    save_all([1] * 8)
    save_all([0.5] * 8, first=9, clients=6)
    found = history()
    assert (len(found["series"]), found["changes"]) == (2, [])
    (gap,) = found["gaps"]
    assert (gap["kind"], gap["file"]) == ("plan-changed", "nights/09.json")
    assert "clients 6, not 1" in gap["detail"]
    assert [each["case"] for each in found["series"]] == [f"raw, thin, clients {n}" for n in (1, 6)]


def test_a_case_that_comes_or_goes_is_listed():
    save_all([1] * 3)
    save_all([1] * 3, first=4, mode="thin,distributed")
    save_all([1] * 3, first=7)
    assert gaps() == [("plan-changed", "04"), ("plan-changed", "06")]


def test_a_new_link_is_what_changed_but_two_servers_are_two_series():
    save_all([1] * 8, link="100mbit")
    save_all([0.9] * 8, first=9, link="90mbit")
    (change,) = history()["changes"]
    assert change["differences"]["link"] == {"old": "100mbit", "new": "90mbit"}
    for day in range(1, 9):
        for hour, server in enumerate(["mds1", "mds2"]):
            save(run_at(1 + hour, mode="thin", server=server), day, "two", hour)
    found = history("two")
    assert [each["level"] for each in found["series"]] == pytest.approx([100, 200], rel=0.01)
    assert found["changes"] == found["gaps"] == found["odd_nights"] == []


@pytest.mark.parametrize("is_ours", [True, False])
def test_it_reads_pytest_benchmarks_saved_runs(is_ours):
    Path("saved/Linux").mkdir(parents=True)
    for day, seconds in enumerate(noisy([0.08] * 6 + [0.1] * 6, 0.005), 1):
        ours = {"workload": "raw", "mode": "thin", "mb_s_total": 8 / seconds}
        ours["server_version"] = "7.96" if day < 7 else "7.145"
        run = saved_run(day, seconds, "6.1" if day < 7 else "6.8", **ours if is_ours else {})
        Path(f"saved/Linux/{day:04}.json").write_text(json.dumps(run))
    found = history("saved")
    (series,), (change,) = found["series"], found["changes"]
    assert (series["case"], series["unit"]) == ("test_b", "MB/s" if is_ours else "ops/s")
    assert change["file"] == "saved/Linux/0007.json"
    assert change["ratio"] == pytest.approx(0.8, rel=0.02)
    assert list(change["differences"]) == ["server version"] * is_ours + ["kernel"]


def test_writers_alone_are_followed_by_their_own_rate():
    result = run_at(1, mode="thin")
    (record,) = result.cases
    record.case = replace(record.case, clients=0, writers=1)
    record.rounds = [replace(each, groups={Role.WRITERS: each.hosts}) for each in record.rounds]
    save(result, 1)
    assert history()["series"][0]["level"] == pytest.approx(100, rel=0.01)


RESULTS = sorted(each for each in REFERENCE.glob("*.json") if not is_watch(each))


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)
def test_an_outline_agrees_with_the_whole_result(path):
    (night,) = load_archive([path]).nights
    for each, row in zip(night.measurements, summarize(load_result(path)).rows, strict=True):
        assert (each.rate and each.rate.value) == pytest.approx(row.figures.mb_s_total)
        assert mismatches(each.columns, row.columns) == []
