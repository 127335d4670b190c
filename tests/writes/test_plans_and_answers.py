"""What the flags of writers come to, and what is said of results that are made to order."""

from dataclasses import replace

import numpy as np
import pytest

import mdsbench
from mdsbench import MdsbenchError
from mdsbench.analysis.judge.changes import compare
from mdsbench.clients.failures import GaveUpError
from mdsbench.clients.requests import ClientIndex
from mdsbench.model.fixtures import Recipe
from mdsbench.model.result import Ceiling
from mdsbench.model.roles import Role
from mdsbench.model.tally import Tally
from mdsbench.workloads.writes.pattern import NewestSegments, Pattern
from tests.answers import answer_to, page_of, rendered
from tests.synthetic import STEADY, result_with, round_at

pytestmark = pytest.mark.no_server


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clients": 0}, "nobody to measure"),
        ({"workload": "raw", "deadline": "50ms"}, "Add --writers"),
        ({"workload": "newest"}, "Add --writers"),
        ({"workload": "writes", "clients": 2}, "has no readers"),
        ({"writers": 1, "clients": 0, "rate": 5}, "--rate is for readers"),
        ({"writers": 1, "write": "segments"}, "Did you mean 'segment'"),
        ({"writers": 1, "write_every": "soon"}, "write-every"),
        ({"writers": 1, "deadline": "50"}, "50ms or 50s"),
        ({"writers": 1, "write_every": "2h"}, "at most 60s"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(MdsbenchError, match=message):
        mdsbench.load_plan(**options)


def test_samples_is_the_size_of_a_write():
    def sizes(plan=None, **options):
        case = mdsbench.load_plan(plan, **options).cases({"samples": 777})[-1]
        return case.write_size, case.samples

    assert sizes(writers=1, clients=0, samples=500) == (500, 500)
    assert sizes("operations", samples=500) == (500, 500)
    assert sizes("operations", samples=500, write_samples=9) == (9, 500)
    assert sizes(writers=1, samples=500, server="mds1") == (500, 777)
    assert sizes(writers=1, samples=500, server="mds1", signals="X", tree="a", shots=1) == (
        500,
        500,
    )


def test_the_newest_segment_may_be_any_whole_write_of_its_writer():
    pattern = Pattern("R", "segment", Recipe(samples=3000), writers=2, most=10)
    newest = NewestSegments(pattern)
    request = next(newest.dealt_to(ClientIndex(1, 2)))
    early, late = (write.values.copy() for write in pattern.writes(1, range(4, 6)))
    for whole in (early, late):
        assert newest.judge(request, [[whole]], (0, 0), Tally()) == [12_000]
    torn, others = np.concatenate([late[:2000], early[2000:]]), next(pattern.writes(0, range(1)))
    for wrong in (torn, others.values, early[:-1], np.zeros_like(early)):
        with pytest.raises(GaveUpError):
            newest.judge(request, [[wrong]], (0, 0), Tally())


def ladder(late, writes=100, link_mb_s=100, **options):
    """The plan `operations`, with so many late writes in each round at each number of readers."""
    result = result_with(lambda case: STEADY[:3], "operations", clients=list(late), **options)
    result.ceilings = {"1gbit": Ceiling(0, link_mb_s * 1e6)}
    for record in result.cases:
        for one in record.rounds:
            [host] = round_at(1, wire_bytes=40_000).hosts
            count, tally = late[record.case.clients], host.tally
            tally.latency = type(tally.latency)()
            tally.latency.add(np.array([0.2] * count + [0.01] * (writes - count)))
            tally.late, tally.round_trips = count, tally.all_reads
            tally.add_step("connect", 0.01 + count / 10)
            one.groups = (one.groups if record.case.clients else {}) | {Role.WRITERS: [host]}
    return result


def said(result):
    return " ".join(answer_to(mdsbench.summarize(result)).sentences)


def test_the_answer_names_the_last_level_in_time_and_the_cause_at_the_next():
    text = said(ladder({0: 0, 8: 0, 12: 1, 16: 9, 24: 0}))
    assert text.startswith(
        "Up to 12 readers keep 99% of writes within 50 ms; at 16, 9% are late, because the link "
        "is full. With 12 readers, 3 of 300 writes were late"
    )
    assert "910 ms to connect and open with 16 readers, against 10.0 ms with no readers" in text


@pytest.mark.parametrize(
    ("late", "options", "sentence"),
    [
        ({0: 0, 4: 2}, {"link_mb_s": 1000}, "2% are late, and no single cause is clear"),
        ({0: 0, 4: 0}, {}, "Up to 4 readers keep 99% of writes within 50 ms, and no more were"),
        ({0: 0, 4: 0}, {"writes": 10}, "were too few to vouch for 99%"),
        (
            {0: 90, 4: 90},
            {"link_mb_s": 0.1},
            "Even alone, 90% of writes take over 50 ms, because the link needs 400 ms",
        ),
    ],
)
def test_the_answer_claims_no_more_than_was_seen(late, options, sentence):
    assert sentence in said(ladder(late, **options))


def test_a_level_at_which_the_writer_cannot_connect_is_rejected():
    result = ladder({0: 0, 4: 0, 6: 0})
    result.cases[-1].rounds[0].failure = "a writer could not connect"
    assert "Up to 4 readers keep 99% of writes within 50 ms; at 6, the case fails: a writer" in (
        said(result)
    )


def test_a_plan_of_readers_says_that_it_judged_only_readers():
    result = result_with(lambda case: STEADY, "operations", writers=0)
    assert "judged only readers" in answer_to(mdsbench.summarize(result)).scope


def test_writes_that_are_now_late_are_a_regression_though_reads_are_not_slower():
    old, same, new = (mdsbench.summarize(ladder({0: 0, 4: late})) for late in (0, 1, 20))
    assert not compare(old, same, 0.05).regressed
    found = compare(old, new, 0.05)
    assert found.regressed
    assert found.changes[-1].verdict == "writes now late"
    other = replace(new.rows[-1].case, deadline=1)
    assert other.key() != new.rows[-1].case.key()


def test_every_format_shows_the_writers():
    summary = mdsbench.summarize(ladder({0: 0, 4: 0, 8: 30}))
    for format in ("table", "markdown", "json"):
        assert "Up to 4 readers" in rendered(summary, format, details=True)
    page = page_of({"operations.json": summary.result})
    assert "Write latency by readers" in page
    assert "Up to 4 readers" in page
