"""A link or CPUs that a site's other users fill are the limit, and the answer says so."""

from dataclasses import replace

import pytest

from mdsbench import summarize
from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.questions.question import question_in
from mdsbench.model.counters import Load
from mdsbench.model.path import SitePath
from mdsbench.model.result import ServerRound
from tests.analysis.sites import SERVER, at_a_site
from tests.synthetic import FACTS


def summary(
    sent_mb_s, surveyed_mb_s=12, idle_round_trip_s=0.002, cpu=(0.1, None), idle_mb_s=0, **options
):
    """A client reads 3 MB/s, 2 ms from a server whose host is seen to send `sent_mb_s`.

    `cpu` is how busy that host was, and the seconds that it spent on the 100 reads.
    """
    path = SitePath(0.002, surveyed_mb_s * 1e6, idle_sent_bytes_per_s=idle_mb_s * 1e6)
    result = at_a_site(path, read_ms=333, **options)
    result.paths[SERVER] = replace(result.paths[SERVER], round_trip_s=idle_round_trip_s)
    result.hosts["server"] = replace(FACTS, machine="another")
    [record] = result.cases
    record.server_host = result.server_host = "server"
    record.rounds[0].load["server"] = Load(cpu[0], sent_bytes_per_s=sent_mb_s * 1e6)
    record.rounds[0].server = ServerRound(cpu[1], None)
    result.plan = replace(result.plan, settings=replace(result.plan.settings, server_host="mds1"))
    return summarize(result)


def diagnosis(*arguments, **options):
    return summary(*arguments, **options).rows[0].diagnosis


@pytest.mark.parametrize("survey", [(12, 0.002), (3, 0.014)], ids=["idle", "already busy"])
def test_others_fill_the_link_whether_or_not_they_did_during_the_survey(survey):
    found = diagnosis(12, *survey)
    assert (found.limit, found.by_other_users) == (Limit.NETWORK, True)
    assert found.evidence.startswith("other users' traffic fills the link: it is 9 of the 12 MB/s")


@pytest.mark.parametrize(
    ("found", "limit"),
    [
        pytest.param({"sent_mb_s": 6}, Limit.UNCLEAR, id="room to spare"),
        pytest.param({"sent_mb_s": 3.1, "surveyed_mb_s": 3}, Limit.NETWORK, id="filled by us"),
        pytest.param({"sent_mb_s": 90, "surveyed_mb_s": 3}, Limit.NETWORK, id="another path"),
        pytest.param({"sent_mb_s": 12, "client_ms": 240}, Limit.CLIENT_CPU, id="another limit"),
    ],
)
def test_others_are_not_blamed_for_what_they_did_not_cause(found, limit):
    found = diagnosis(**found)
    assert (found.limit, found.by_other_users) == (limit, False)


@pytest.mark.parametrize(
    ("cpu", "surveyed_mb_s", "is_theirs"),
    [((1, 2), 100, True), ((0.5, 2), 100, False), ((1, 2), 4, False)],
    ids=["full", "room to spare", "the read waits for the link"],
)
def test_others_fill_the_servers_cpus(cpu, surveyed_mb_s, is_theirs):
    found = diagnosis(3, surveyed_mb_s, cpu=cpu)
    assert (found.limit is Limit.SERVER_CPU, found.by_other_users) == (is_theirs, is_theirs)


@pytest.mark.parametrize("load", [{"sent_mb_s": 12}, {"sent_mb_s": 3, "cpu": (1, 2)}])
def test_the_answer_names_them_and_leads_to_watch(load):
    question = question_in(summary(**load))
    assert question.limits[0].claim.startswith("The limit was other users' load on the")
    assert question.answer.next_step.command == "mdsbench watch --server-host mds1"


@pytest.mark.parametrize(("idle_mb_s", "is_theirs"), [(12, True), (9, False)])
def test_behind_a_standing_queue_a_link_is_full_if_we_add_nothing_to_it(idle_mb_s, is_theirs):
    assert diagnosis(12, 5, idle_mb_s=idle_mb_s).by_other_users == is_theirs
