"""A link that a site's other users fill is the limit, and the evidence says whose traffic it is."""

from dataclasses import replace

import pytest

from mdsbench import summarize
from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.model.counters import Load
from mdsbench.model.path import SitePath
from tests.analysis.sites import SERVER, at_a_site
from tests.synthetic import FACTS


def diagnosis(sent_mb_s, surveyed_mb_s=12, idle_round_trip_s=0.002, **options):
    """A client reads 3 MB/s, 2 ms from a server whose host is seen to send `sent_mb_s`."""
    path = SitePath(0.002, surveyed_mb_s * 1e6, is_lower_bound=False)
    result = at_a_site(path, read_ms=333, **options)
    result.paths[SERVER] = replace(result.paths[SERVER], round_trip_s=idle_round_trip_s)
    result.hosts["server"] = replace(FACTS, machine="another")
    [record] = result.cases
    record.server_host = result.server_host = "server"
    record.rounds[0].load["server"] = Load(0.1, sent_bytes_per_s=sent_mb_s * 1e6)
    return summarize(result).rows[0].diagnosis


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
