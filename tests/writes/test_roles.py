"""Each group is described in its own words, from its own end of the connection."""

from dataclasses import replace

from mdsbench import summarize
from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.model.counters import Load, Traffic
from mdsbench.model.roles import Role
from tests.synthetic import STEADY, result_with
from tests.writes.test_plans_and_answers import ladder


def writers_alone():
    result = result_with(lambda case: STEADY, workload="writes", mode="thin", writers=2)
    for one in result.cases[0].rounds:
        one.groups = {Role.WRITERS: [replace(one.hosts[0], clients=1)]}
    return result


def test_a_row_has_figures_for_each_of_its_groups():
    alone, beside = summarize(ladder({0: 0, 4: 0})).rows
    assert list(alone.groups) == [Role.WRITERS]
    assert (alone.figures, alone.columns["mb_s_total"]) == (alone.writing.figures, None)
    rates = {role: round(group.figures.mb_s_total) for role, group in beside.groups.items()}
    assert rates == {Role.READERS: 100, Role.WRITERS: 1}
    assert beside.writing.record.rounds[0].bytes_per_s == 1e6


def test_a_slow_host_of_writers_wrote():
    result = replace(writers_alone(), testbed="site")
    result.hosts["node2"] = result.hosts["client"]
    for one in result.cases[0].rounds:
        [fast] = one.hosts
        one.hosts.append(replace(fast, host="node2", window_s=10 * fast.window_s))
        one.load["node2"] = Load(0.1)
    [slow] = summarize(result).rows[0].remarks_of(Kind.SLOW_HOST)
    assert slow.detail == "node2 wrote far slower than the other hosts"


def test_the_words_of_an_error_are_left_as_they_are():
    result = writers_alone()
    result.cases[0].rounds[0].hosts[0].tally.add_error("error", "cannot read the clients file")
    [errors] = summarize(result).rows[0].remarks_of(Kind.ERRORS)
    assert errors.detail == "1 write failed (error), as in cannot read the clients file"


def test_a_writer_waits_on_its_own_send_buffer_and_the_servers_receive_buffer():
    result = writers_alone()
    for one in result.cases[0].rounds:
        tally = one.hosts[0].tally
        tally.traffic = replace(tally.traffic, send_buffer=100_000, min_rtt_s=0.002)
        one.server.traffic = Traffic(receive_buffer=200_000, send_buffer=9_000_000)
    found = summarize(result).rows[0].diagnosis
    assert found.limit is Limit.TCP_WINDOW
    assert "0.2 MB to receive and 0.1 MB to send" in found.evidence
    assert found.evidence.endswith("of each write")
