import contextlib
import re
import tempfile
from collections import Counter
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from mdsbench import summarize
from mdsbench.cli import report
from mdsbench.cli.parser import build_parser
from mdsbench.errors import MdsbenchError, shortened
from mdsbench.model.counters import Usage
from mdsbench.model.result import UsageSample
from mdsbench.report.html import gallery
from mdsbench.report.html.drawing import svg_of
from mdsbench.runner.saving import save_result
from tests.analysis.questions.test_contest import REFERENCE
from tests.answers import answer_to, findings_of, page_of, question_of
from tests.support import words
from tests.synthetic import SIZE, passes, result_with, round_at

pytestmark = pytest.mark.no_server

ODD = '<script>$a^$ & id="b"'


class Page(HTMLParser):
    """`sections` has the words outside the charts, and `drawn` those inside."""

    def __init__(self, *results):
        super().__init__()
        self.tags, self.attributes, self.sections, self.drawn = set(), [], {}, []
        self.charts = Counter()
        self._section = self._tag = None
        self.answers = [answer_to(each) for each in results]
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            self.source = page_of({f"run{n}.json": each for n, each in enumerate(results, 1)})
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        self._tag = tag
        if tag == "section":
            self._section = dict(attributes)["id"]
            self.sections[self._section] = ""
        if tag == "svg":
            self.charts[self._section] += 1

    def handle_data(self, text):
        if self._tag == "text" and text.strip():
            self.drawn.append(text)
        elif self._section:
            self.sections[self._section] = words(f"{self.sections[self._section]} {text}")

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


def rates(case):
    return [100, 101, 99, 100, 102] if case.mode == "thin" else [150, 151, 149, 150, 152]


def findings_text(result):
    found = findings_of(summarize(result))
    return " ".join(line for each in found for line in (each.claim, *each.evidence))


def command(*arguments):
    return report.main(build_parser().parse_args(["report", *arguments]))


def soak():
    result = result_with(lambda case: [2], workload="raw", mode="thin")
    one = result.cases[0].rounds[0]
    ended = np.concatenate([np.arange(0, 20, 0.05), np.arange(20, 40, 0.1)])
    one.hosts[0].tally.timeline.add(ended, np.full(len(ended), 0.05), np.full(len(ended), SIZE))
    one.samples = [UsageSample(2 * n, Usage(0, 0, 10**7 * (n + 1), 9), None) for n in range(20)]
    return result


def site():
    servers = "a.example:8000,b.example:8000"
    result = result_with(rates, workload="raw", mode="thin", clients=2, server=servers)
    for record in result.cases:
        for one in record.rounds:
            one.hosts[:] = [round_at(100).hosts[0], replace(round_at(20).hosts[0], host=ODD)]
            one.load[ODD] = one.load["client"]
        record.software[ODD] = record.software["client"]
    return replace(result, testbed="site", hosts=result.hosts | {ODD: result.hosts["client"]})


@pytest.fixture(scope="module")
def pair():
    return Page(result_with(rates, workload="raw", mode="thin,distributed"))


def test_the_answer_and_one_chart_come_first_and_the_evidence_follows(pair):
    assert list(pair.sections) == ["answer", "evidence1"]
    answer = pair.answers[0]
    for expected in (answer.title, *answer.sentences, answer.scope, answer.next_step.command):
        assert expected in pair.sections["answer"]
    assert "own engine, not MDSplus itself" in pair.sections["answer"]
    assert pair.charts["answer"] == 1
    assert f"<title>{answer.title}</title>" in pair.source
    assert "custom" not in pair.source
    assert "Use distributed: it is 1.50 times as fast as thin" in pair.sections["evidence1"]
    assert "(95% interval 1.49 to 1.51)" in pair.sections["evidence1"]


def test_own_data_is_drawn_in_seconds_for_the_job():
    page = Page(passes(open_s=1, read_s=1.5))
    assert page.drawn.index("Seconds for the job, with the range of the rounds") < 15
    assert "2.50" in page.drawn


def test_the_chart_follows_the_question():
    page = Page(site())
    assert {"server a.example:8000", "server b.example:8000", "100"} <= set(page.drawn)


def test_two_results_that_ask_the_same_share_one_recommendation():
    near = result_with(rates, workload="raw")
    far = result_with(
        lambda case: (
            rates(replace(case, mode="thin")) if case.mode == "thin" else [20, 21, 20, 20, 21]
        ),
        workload="raw",
        link="1gbit@80ms",
    )
    page = Page(near, far)
    assert list(page.sections) == ["answer", "differences", "evidence1", "evidence2"]
    assert "use distributed for run1; thin for run2" in page.sections["answer"]
    assert page.charts["answer"] == 2
    assert "link 1gbit 1gbit@80ms" in page.sections["differences"]
    ids = page.values("id")
    assert len(ids) == len(set(ids))


def test_results_a_recording_and_a_history_make_one_page_of_decisions():
    names = ("upgrade.json", "operations.json", "sysctls.json", "fetch.mdsrec", "nights")
    assert command(*(str(REFERENCE / name) for name in names), "--output=page.html") == 0
    source = Path("page.html").read_text()
    assert "<h1>5 decisions</h1>" in source and "comparable" not in source
    decisions = re.findall("<article.*?</article>", source, flags=re.DOTALL)
    assert [re.findall("<figcaption><strong>(.*?)[.:]<", each) for each in decisions] == [
        ["7.145.6 against 7.96.17"],
        ["Write latency by readers"],
        ["Time for the job: less is faster"],
        ["Where the time went"],
        ["test_raw"],
    ]
    assert not re.search(r"\w…\w", source)


@pytest.mark.parametrize(
    ("text", "most", "short"),
    [
        ("thin, with 12.5 MB and all of the rest", 24, "thin, with … the rest"),
        (r"\MAGNETICS::TOP.PROBES.OUTER:BP_01", 24, r"\MAGNETICS:: … :BP_01"),
        ("one_very_long_word", 10, "one_very_long_word"),
    ],
)
def test_no_word_is_cut_in_the_middle(text, most, short):
    assert shortened(text, most) == short


def test_the_study_is_beside_our_figures_on_its_own_scale(pair):
    assert {"100", "150", "8.5", "8.6", "MB/s, on its own scale"} <= set(pair.drawn)
    assert "need not agree" in pair.sections["answer"]


def test_nothing_is_fetched_and_every_reference_has_one_target(pair):
    assert not pair.tags & {"script", "link", "img", "image", "iframe"}
    ids = pair.values("id")
    assert len(ids) == len(set(ids))
    references = pair.values("href", "src") + re.findall(r"url\((.*?)\)", pair.source)
    assert len(references) > 10
    assert set(references) <= {f"#{each}" for each in ids}


def test_a_win_for_the_base_case_is_turned_the_right_way_up():
    text = findings_text(result_with(rates, workload="raw", mode="distributed,thin"))
    assert "Use distributed: it is 1.50 times as fast as thin" in text
    assert "raw: 150 against 100 MB/s, ratio 1.50 (95% interval 1.49 to 1.51)" in text


def test_one_round_names_no_winner():
    text = findings_text(result_with(lambda case: rates(case)[:1], workload="raw"))
    assert "one round cannot tell a difference from noise" in text
    assert "as fast as" not in text
    assert "interval" not in text


def test_a_setting_that_never_took_effect_is_not_tested():
    text = findings_text(result_with(rates, workload="raw", profile="default,large-buffers"))
    assert "No winner can be named between large-buffers and default profile" in text
    assert "it changed nothing on these hosts" in text


def test_text_from_users_stays_text():
    result = result_with(rates, workload="raw", mode="thin,distributed", clients="1,2")
    for record in result.cases[:2]:
        record.case = replace(record.case, experiment=f"{ODD}\x1b\uffff波")
    result.cases[3].rounds[0].failure = "</li><img src=x>"
    page = Page(result)
    assert not page.tags & {"script", "img"}
    assert any(text.startswith(ODD) for text in page.drawn)
    assert "</li><img src=x>" in page.sections["evidence1"]
    assert "failed" in page.drawn
    assert "\x1b" not in page.source


def test_the_names_of_files_and_versions_stay_text():
    result = replace(passes(), server_versions={"mds1": ODD}, notices=[ODD], finished=False)
    for files in ([f"{ODD}.json"], [f"{ODD}.json", "b\udcff.json"]):
        source = page_of(dict.fromkeys(files, result))
        assert b"<script" not in source.encode()
        assert "&lt;script&gt;" in source


def test_the_users_commands_stay_out_of_the_page():
    result = passes(before_round="drop-caches --token SECRET", remote_setup="export KEY=SECRET")
    page = Page(replace(result, finished=False, mdsbench="0.1.0"))
    assert "--before-round COMMAND" in page.sections["answer"]
    assert "SECRET" not in page.source


def test_a_run_with_no_figures_says_why_and_has_no_charts():
    result = replace(result_with(rates, workload="raw"), finished=False)
    result.cases[0].rounds[0].failure = "a wrong value"
    result.cases[1].rounds = []
    page = Page(result)
    assert "svg" not in page.tags
    for expected in ("cut short", "1 case failed", "a wrong value", "1 case did not run"):
        assert expected in page.sections["evidence1"]
    assert "a wrong value" in page.sections["answer"]


def test_a_curve_shows_its_knee_and_its_first_failure():
    def level(case):
        return [min(case.clients, 4) * rate for rate in (25, 26)]

    result = result_with(level, workload="raw", mode="thin", clients="1,4,16,64")
    result.cases[-1].rounds[0].failure = "refused"
    page = Page(result)
    assert "stops growing at 4 clients" in page.sections["evidence1"]
    assert page.drawn.count("first failures") == 1
    assert "Throughput and latency by clients" in page.sections["answer"]
    assert "What each setting did" not in page.source


def test_a_long_round_shows_its_drift():
    page = Page(soak())
    assert "throughput fell 50%" in page.sections["evidence1"]
    assert "clients' memory" in page.drawn
    assert "server's memory" not in page.drawn
    assert "Over time" in page.sections["answer"]


def test_the_matrix_marks_a_slow_host():
    page = Page(site())
    assert page.drawn.count("20.0 (slow)") == 2
    assert "b.example:8000" in page.drawn


def test_a_hundred_cases_say_what_is_not_drawn():
    samples = ",".join(map(str, range(1000, 1050)))
    rest = gallery.page_parts(question_of(result_with(rates, workload="raw", samples=samples)))
    assert "The tables have 82 more cases." in rest.lead.note
    assert len(rest.folded) == 8
    assert rest.left_out > 0


def test_a_chart_that_cannot_hold_every_case_keeps_those_that_decided():
    def last_size_differs(case):
        return rates(case if case.samples == 1011 else replace(case, mode="thin"))

    samples = ",".join(map(str, range(1000, 1012)))
    question = question_of(result_with(last_size_differs, workload="raw", samples=samples))
    chart = gallery.page_parts(question).lead
    assert ">150<" in svg_of(chart, "lead")


def test_several_results_get_a_file_of_their_own(capsys):
    for name in ("near.json", "far.json"):
        save_result(result_with(lambda case: [], workload="raw"), Path(name))
    assert command("near.json", "far.json") == 0
    assert capsys.readouterr().out == "near-and-1-more.html\n"
    assert "Evidence for far" in Path("near-and-1-more.html").read_text()
    Path("link.json").symlink_to("near.json")
    with pytest.raises(MdsbenchError, match="are the same result"):
        command("near.json", "far.json", "link.json")


def test_only_a_report_of_ours_is_replaced(capsys):
    result = result_with(lambda case: [], workload="raw")
    for name in ("result.json", "saved.html"):
        save_result(result, Path(name))
    for _ in range(2):
        assert command("result.json") == 0
        assert capsys.readouterr().out == "result.html\n"
    assert "2 cases did not run" in Path("result.html").read_text()

    Path("mine.html").write_text("<!DOCTYPE html>\n<p>mine")
    Path("link.html").symlink_to("result.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for name in ("mine.html", "result.json", "link.html", "."):
        with pytest.raises(MdsbenchError, match="is not an mdsbench report"):
            command("result.json", "--output", name)
    with pytest.raises(MdsbenchError, match="is not an mdsbench report"):
        command("saved.html")
    with pytest.raises(MdsbenchError, match="cannot write the report"):
        command("result.json", "--output", "mine.html/report.html")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
