from pathlib import Path

import pytest

from mdsbench.runner.saving import save_result
from tests import answers
from tests.support import cli, rows_of, words
from tests.synthetic import result_with

pytestmark = pytest.mark.no_server


def rates(case):
    return [100, 101, 99, 100, 102] if case.mode == "thin" else [150, 151, 149, 150, 152]


def rendered(result, format="table", details=True):
    return answers.rendered(result, format, details)


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_a_row_has_both_rates_per_client_the_ratio_a_verdict_and_the_study():
    text = rendered(result_with(rates))
    assert "load 16.7 ±1% 25.1 ±0.9% 1.50 distributed faster 2.8 / 3.3" in words(text)
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_the_study_is_not_quoted_beside_a_case_that_it_did_not_run():
    assert "Study" not in rendered(result_with(rates, clients=3))


def test_rows_that_differ_in_workload_say_so():
    text = words(rendered(result_with(rates, workload="raw,math")))
    assert all(
        f"{name}, {mode}" in text for name in ("raw", "math") for mode in ("thin", "distributed")
    )


def test_a_very_wide_interval_is_a_range_and_one_round_has_none():
    assert "141 (1.7-12000)" in rendered(result_with(lambda _: [100, 200], workload="raw"))
    assert "intervals" not in rendered(result_with(lambda _: [100], workload="raw"))


def test_what_was_not_measured_is_blank_and_never_zero():
    result = result_with(rates, workload="raw")
    result.cases[0].rounds[2].hosts[0].tally.traffic = None
    result.cases[0].rounds[2].server = None
    thin, distributed = rows_of(rendered(result, "csv"))
    columns = ["wire_mb_per_read", "round_trips_per_read", "server_cpu_ms_per_read"]
    assert [thin[column] for column in columns] == ["", "", ""]
    assert [distributed[column] for column in columns] == ["8", "1", "20"]


def test_text_from_users_stays_text():
    Path("odd.toml").write_text(
        '[[experiment]]\nname = "=[red]a|<b>\\u001b"\n[[experiment]]\nname = "other"'
    )
    result = result_with(rates, "odd.toml")
    assert "=[red]a|<b>" in rendered(result)
    assert "\x1b" not in rendered(result)
    assert r"=\[red\]a\|\<b\>" in rendered(result, "markdown")
    assert rows_of(rendered(result, "csv"))[0]["experiment"].startswith("'=")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "not a whole mdsbench result"),
        (lambda text: "[]", "not a whole mdsbench result"),
        (lambda text: text.replace('"mode":[', '"odme":['), "an axis that"),
        (lambda text: text.replace('"format":', '"format":9'), "Upgrade mdsbench"),
    ],
)
def test_a_result_that_cannot_be_shown_is_refused_clearly(spoil, message):
    path = Path("result.json")
    save_result(result_with(rates), path)
    path.write_text(spoil(path.read_text()))
    done = cli("show", path)
    assert done.returncode == 2
    assert message in done.stderr
