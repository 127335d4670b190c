"""The answer to "will the upgrade be slower?", from results that are made to order."""

import json
from dataclasses import replace

import pytest

from mdsbench.analysis.judge.changes import compare
from mdsbench.analysis.summary import summarize
from mdsbench.inputs.older_results import fill_in
from mdsbench.model.counters import Software
from mdsbench.model.result import Round
from mdsbench.model.tally import WRONG, SignalTotal
from mdsbench.runner.settling import further_rounds
from tests.answers import answer_to, findings_of, page_of, rendered
from tests.support import words
from tests.synthetic import STEADY, passes, result_with, tallies

pytestmark = pytest.mark.no_server

RELEASES = {"/old": "7.96.17", "/new": "7.145.6", "/copy": "7.145.6", "/own": "unknown"}
BOTH = {"client_mdsplus": "/old,/new", "server_mdsplus": "/old,/new"}


def upgrade(factor=lambda case: 1, plan="upgrade", **options):
    """`factor(case)` is a number, or one for each round."""

    def rates(case):
        factors = factor(case) if isinstance(factor(case), list) else [factor(case)] * len(STEADY)
        return [rate * each for rate, each in zip(STEADY, factors, strict=True)]

    result = result_with(rates, plan, **options or BOTH)
    for record in result.cases:
        client, server = record.case.client_mdsplus, record.case.server_mdsplus
        record.software = {"client": Software(RELEASES.get(client, "7.142.81"), "2.0", {})}
        record.server_versions = [f"stable_release-{RELEASES.get(server, '7.1.13')}"]
    return result


def is_(case, client, server, task="opening", mode="thin"):
    wanted = (client, server, task, mode)
    return (case.client_mdsplus, case.server_mdsplus, case.experiment, case.mode) == wanted


def sentences(result):
    return answer_to(summarize(result)).sentences


def test_a_small_loss_is_no_slower_and_is_named_with_its_task(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result = upgrade(lambda case: 0.965 if is_(case, "/new", "/new") else 1)
    assert answer_to(result).codes[0] == "no-slower"
    assert sentences(result)[0].endswith("at worst by 4%, on opening (thin).")
    text = rendered(result)
    assert "Client Server 7.96.17 Server 7.145.6 7.96.17 the baseline no slower" in words(text)
    assert "7.145.6 no slower no slower, at worst 4%" in words(text)
    assert len(text.splitlines()) <= 24


def test_a_slowdown_that_needs_both_ends_is_found():
    result = upgrade(lambda case: 0.7 if is_(case, "/new", "/new", mode="distributed") else 1)
    first = answer_to(result).findings[0]
    assert 'distributed reads take 1.43 times as long in the task "opening"' in first.claim
    assert first.remedy.startswith("A thin client avoids that.")
    grades = [each["grade"] for each in json.loads(rendered(result, "json"))["upgrades"]]
    assert grades == ["no-slower", "no-slower", "slower"]


def test_a_slow_stage_on_the_way_and_a_gain_are_both_told():
    def factor(case):
        return 0.5 if is_(case, "/old", "/new") else 2 if is_(case, "/new", "/new") else 1

    answer = answer_to(upgrade(factor))
    assert answer.codes == ["no-slower", "gains", "slower", "same-values"]
    assert answer.sentences[2].startswith("With client 7.96.17 and server 7.145.6 in place of")


def test_a_slowdown_of_own_work_is_traced_to_its_signal_and_its_end():
    own = {"signals": "X,Y", "mode": "thin,distributed", "client_mdsplus": "/old,/new"}
    result = passes(open_s=0.1, read_s=0.9, **own)
    for record in result.cases:
        record.software = {"client": Software(RELEASES[record.case.client_mdsplus], "2.0", {})}
        added_s = 2.4 * ((record.case.client_mdsplus, record.case.mode) == ("/new", "distributed"))
        for host in (one.hosts[0] for one in record.rounds):
            host.window_s += added_s
            host.tally.add_step("read", added_s, count=0)
            host.tally.ledger.signals = {
                0: SignalTotal(5, 0.4, 1, 5),
                1: SignalTotal(5, 0.5 + added_s, 1, 5),
            }
    first = answer_to(result).findings[0]
    assert "distributed reads take 3.4 times as long (95%" in first.claim
    assert "of the added time goes in reading Y, which takes 580 ms in place of 100" in first.claim
    assert first.remedy == "A thin client avoids that."
    assert "/new" not in rendered(result, details=True).partition("For a page")[0]


def test_noise_is_never_called_no_slower_and_gets_the_further_rounds():
    result = upgrade(lambda case: [0.8, 1.2, 1, 0.9, 1.1] if is_(case, "/new", "/new") else 1)
    answer = answer_to(summarize(result))
    assert (answer.codes[0], answer.next_step.code) == ("in-doubt", "settle")
    assert "--client-mdsplus /old,/new --server-mdsplus /old,/new" in answer.next_step.command
    assert "--workload shots --mode thin" in answer.next_step.command
    result.plan = replace(result.plan, settles=True)
    assert {(c.client_mdsplus, c.server_mdsplus) for c in further_rounds(summarize(result))} == {
        ("/old", "/old"),
        ("/new", "/new"),
    }


def test_one_round_gives_no_verdict():
    result = upgrade()
    for record in result.cases:
        del record.rounds[1:]
    assert answer_to(result).codes[0] == "no-verdict" and "one round" in sentences(result)[0]


@pytest.mark.parametrize(
    ("kind", "code", "claim"),
    [("error", "incompatible", "does not work"), (WRONG, "other-values", "returns other values")],
)
def test_a_pair_that_fails_where_another_works_comes_first(kind, code, claim):
    result = upgrade()
    result.finished = False
    [record] = [each for each in result.cases if is_(each.case, "/new", "/new")]
    record.rounds[0].failure = "it broke"
    tallies(record)[0].add_error(kind, "it broke")
    summary = summarize(result)
    assert findings_of(summary)[0].code == code
    first, speed, *_ = answer_to(summary).sentences
    assert (
        first
        == f"The pair of client 7.145.6 and server 7.145.6 {claim} on opening (thin): it broke."
    )
    assert "That leaves out opening (thin)" in speed


def test_what_fails_for_every_pair_is_blamed_on_none():
    result = upgrade()
    for record in result.cases:
        if record.case.experiment == "opening":
            record.rounds = [Round(failure="the disk is gone")]
    assert findings_of(summarize(result))[0].code == "failed"


def test_a_pair_that_is_ruled_out_fails_the_run_but_one_that_was_never_reached_does_not():
    result = upgrade()
    for record in result.cases:
        if (record.case.client_mdsplus, record.case.server_mdsplus) == ("/old", "/new"):
            record.rounds, record.skipped = [], "the run stopped"
    assert summarize(result).failed
    assert "7.96.17 the baseline does not work" in words(rendered(result))
    assert not summarize(replace(result, notices=["The run stopped"])).failed


@pytest.mark.parametrize(
    ("options", "opening"),
    [
        ({"client_mdsplus": "/old,/new"}, "With client 7.145.6 in place of client 7.96.17"),
        ({"server_mdsplus": "/new,/copy"}, "With server /copy in place of server /new"),
        ({"client_mdsplus": "/own,/new"}, "With client 7.145.6 in place of client /own"),
    ],
)
def test_an_end_goes_by_its_release_unless_that_does_not_tell_it_apart(options, opening):
    assert sentences(upgrade(plan=None, workload="raw", **options))[0].startswith(opening)


def two_ports(tree_paths=(), **options):
    result = passes(server="mds1:8000,mds1:8001", **options)
    result.server_versions = {"mds1:8000": "stable-7-96-17", "mds1:8001": "alpha-7-145-6"}
    for record in result.cases:
        record.tree_paths = list(tree_paths)
    older = replace(result, testbed="site", format=2, plan=replace(result.plan, question=""))
    fill_in(older)
    return older


def test_two_ports_that_report_other_releases_are_two_versions():
    summary = summarize(two_ports())
    assert [row.columns["server_version"] for row in summary.rows] == ["7.96.17", "7.145.6"]
    assert sentences(two_ports())[0].startswith("With server 7.145.6 in place of server 7.96.17")


def test_a_tree_path_that_leads_both_ports_to_one_server_tests_nothing():
    result = two_ports(["mds1:8000::/data"], mode="distributed")
    assert [row.columns["server_version"] for row in summarize(result).rows] == ["7.96.17", None]
    assert answer_to(result).codes[0] == "no-verdict"


def test_data_that_changes_by_itself_is_blamed_on_no_version():
    result = two_ports()
    tallies(result.cases[1])[0].ledger.signals[0].fingerprint += 1
    assert findings_of(summarize(result))[0].code == "disagree"


def test_the_plan_says_so_when_it_has_nothing_to_compare():
    caveats = answer_to(summarize(upgrade(mode="thin"))).caveats
    assert any(each.code == "no-versions" for each in caveats)


def test_compare_lists_the_versions_that_changed():
    old, new = (upgrade(client_mdsplus=each, server_mdsplus=each) for each in ("/old", "/new"))
    found = compare(summarize(old), summarize(new), 0.05).differences
    assert ("server version", "7.96.17", "7.145.6") in found
    assert ("engine", "builtin 7.96.17", "builtin 7.145.6") in found


def test_the_details_and_the_page_have_every_task():
    result = upgrade(lambda case: 0.7 if is_(case, "/new", "/new") else 1, mode="thin", **BOTH)
    page = page_of({"r.json": result})
    for text in (words(rendered(result, "markdown", details=True)), page):
        assert "take 1.43 times as long" in text
        assert "connecting (thin)" in text
        assert "0.700" in text
