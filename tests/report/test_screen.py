"""A run ends on one screen: the table that follows its question, and then the answer."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench import load_result
from mdsbench.cli import progress
from mdsbench.cli.progress import ProgressBar
from tests.analysis.questions.test_contest import NOISY, REFERENCE, at, favouring
from tests.report.test_report import rendered
from tests.support import words
from tests.synthetic import passes, result_with

pytestmark = pytest.mark.no_server


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def screen(result, format="table"):
    return rendered(result, format, details=False)


def reference_study():
    return load_result(REFERENCE / "study.json")


def mixed_study():
    def rates(case):
        if case.mode == "thin":
            return NOISY if case.experiment == "indirect" else at(1)
        return at({"baseline": 1.02, "uncompressed": 0.5}.get(case.experiment, 1.5))

    return result_with(rates)


def quick_study():
    result = reference_study()
    result.plan = replace(result.plan, settings=replace(result.plan.settings, quick=True, rounds=1))
    for record in result.cases:
        del record.rounds[1:]
    return result


@pytest.mark.parametrize("study", [reference_study, mixed_study, quick_study])
def test_the_study_fits_23_lines_of_80_columns(study):
    text = screen(study())
    lines = [*text.splitlines(), "Saved to results/study.json"]
    assert len(lines) <= 23, text
    assert max(map(len, lines)) <= 80
    assert lines[-2].startswith(("  mdsbench survey", "  mdsbench run"))
    assert "one 8 MB array" in words(text)
    assert "your own data" in words(text)


def test_the_main_table_follows_the_question():
    result = result_with(favouring("server", "b:8000"), workload="raw", server="a:8000,b:8000")
    text = words(screen(result))
    assert "Case server a:8000 server b:8000 Ratio Verdict thin 100 150 1.50" in text
    assert "distributed over thin" not in text


def test_three_values_stand_side_by_side():
    result = result_with(
        favouring("habit", "reopen", 0.5), workload="raw", habit="reuse,reopen,reconnect"
    )
    assert "thin 100 50.0 slower 100 within 5%" in words(screen(result))


def test_own_data_has_its_seconds_in_the_table():
    assert "Case Seconds MB/s" in words(screen(passes()))


@pytest.mark.parametrize("format", ["table", "markdown"])
def test_details_add_the_other_tables_and_the_answer_stays_last(format):
    result = reference_study()
    brief, full = screen(result, format), rendered(result, format, details=True)
    assert "The cost of one read" in full
    assert "The cost of one read" not in brief
    assert full.endswith(brief[brief.index("Use distributed") :])


def test_json_has_the_answer_and_neither_json_nor_csv_depends_on_details():
    result = reference_study()
    for format in ("csv", "json"):
        assert screen(result, format) == rendered(result, format, details=True)
    answer = json.loads(screen(result, "json"))["answer"]
    assert " ".join(answer["sentences"]) in words(screen(result))


def test_a_users_text_stays_text_in_the_headers_and_the_command():
    Path("[red]\x1b.conf").write_text("net.ipv4.tcp_rmem = 4096 131072 9000000")
    result = result_with(lambda _: [100], workload="raw", profile="default,./[red]\x1b.conf")
    assert screen(result).count("[red]") >= 3
    assert "\x1b" not in screen(result) + screen(result, "markdown")


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def drawn(self):
        text = re.sub(r"\x1b\[[0-9;?]*\w", "", self.getvalue())
        self.seek(0)
        self.truncate()
        return words(text)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    return Terminal()


def test_the_table_fills_in_between_rounds_and_gives_no_verdict_yet(terminal, monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal)
    result = result_with(favouring("mode", "distributed"))
    rounds, result.cases[1].rounds = result.cases[1].rounds, []
    bar = ProgressBar()
    try:
        bar.progress(result, 13, 14, "baseline, distributed")
        assert "baseline 100 not yet load 16.7 25.0" in terminal.drawn()
        result.cases[1].rounds = rounds
        bar.progress(result, 14, 15, "load, thin")
        text = terminal.drawn()
    finally:
        bar.close()
    assert "baseline 100 150" in text
    assert "faster" not in text


def test_nothing_is_analysed_while_a_pass_is_measured(terminal, monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", -1)
    bar = ProgressBar()
    try:
        bar.progress(passes(), 5, 6, "thin")
        monkeypatch.delattr(progress, "summarize")
        bar.shots_read(3, 10)
        assert "3 of 10 shots" in terminal.drawn()
    finally:
        bar.close()
