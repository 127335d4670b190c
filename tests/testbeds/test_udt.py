"""UDT as a transport. Its server listens on every interface, so it runs only in the lab."""

from dataclasses import replace

import pytest

import mdsbench
from mdsbench.errors import MdsbenchError
from mdsbench.model.link import Link
from mdsbench.report.prediction import prediction_report
from mdsbench.testbeds.site.forecast import Forecast
from mdsbench.testbeds.site.paths import choose_tree_path
from mdsbench.workloads.own_data import OwnData
from tests.installations import install
from tests.support import measure
from tests.workloads.test_own_data import own  # noqa: F401 (a fixture)

OF_TCP = ("wire_mb_per_read", "round_trips_per_read", "rtt_ms", "retransmissions", "connections")


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("server", "transport", "addresses"),
    [
        ("mds1:8000", "tcp,udt", ["mds1:8000", "udt://mds1:8000"]),
        ("udt://mds1:8000", "tcp,udt", ["mds1:8000", "udt://mds1:8000"]),
        ("udt://mds1:8000", None, ["udt://mds1:8000"]),
    ],
)
def test_the_transport_decides_the_address(server, transport, addresses):
    plan = mdsbench.load_plan(workload="raw", mode="thin", server=server, transport=transport)
    assert [case.address for case in plan.cases()] == addresses


@pytest.mark.no_server
def test_a_distributed_clients_tree_path_takes_the_transport(monkeypatch):
    monkeypatch.setenv("own_path", "mds1::/data")
    options = {"server": "mds1", "tree": "own", "signals": "A", "shots": "1", "transport": "udt"}
    path, note = choose_tree_path(OwnData(mdsbench.load_plan(**options)), "udt://mds1")
    assert path == "udt://mds1::" and "mds1::/data was replaced" in note
    given = OwnData(mdsbench.load_plan(**options, tree_path="a::/new;b:8001::/old"))
    assert choose_tree_path(given, "udt://mds1")[0] == "udt://a::/new;udt://b:8001::/old"


@pytest.mark.no_server
def test_the_forecast_allows_for_udts_slow_answers():
    job = {"tree": "own", "signals": "A,B,C", "shots": "1-50", "mode": "distributed"}
    plans = (mdsbench.load_plan(server=server, **job) for server in ("mds1", "udt://mds1"))
    tcp, udt = (Forecast(plan, list(plan.cases())).first_limit() for plan in plans)
    assert udt.seconds > 2 * tcp.seconds and udt.bytes == tcp.bytes


def test_without_mdsplus_udt_is_skipped_at_a_site_and_tcp_is_measured(own):  # noqa: F811
    tcp, udt = measure(**own, mode="thin", transport="tcp,udt").rows
    assert tcp.is_ok and "UDT needs real MDSplus" in udt.figures.reason
    with pytest.raises(MdsbenchError, match="UDT needs real MDSplus"):
        measure(**own | {"server": f"udt://{own['server']}"})


def test_no_udt_server_is_started_outside_the_lab(tmp_path):
    one = install(tmp_path / "mdsplus", "7.145.6")
    versions = {"client_mdsplus": one, "server_mdsplus": one, "engine": None}
    plan = mdsbench.load_plan(workload="raw", transport="udt", testbed="loopback", **versions)
    reasons = [each.skipped for each in mdsbench.run(plan).cases]
    assert len(reasons) == 2 and all("only in the lab" in each for each in reasons)


def test_reads_that_went_over_tcp_are_not_credited_to_udt(own):  # noqa: F811
    result = measure(**own, mode="thin").result
    [record] = result.cases
    result.cases.append(replace(record, case=replace(record.case, transport="udt")))
    summary = mdsbench.summarize(result)
    assert "transport" in {remark.untested for remark in summary.rows[1].remarks}
    notes = prediction_report(summary, [Link.parse("1gbit@80ms")]).notes
    assert any("no prediction from UDT" in note for note in notes)


def test_udt_carries_checked_reads_and_what_it_cannot_count_is_blank(mdsplus, lab):
    rows = measure(workload="raw", mode="thin", transport="tcp,udt", engine="mdsplus").rows
    tcp, udt = (row.columns for row in rows)
    assert (udt["transport"], udt["status"], udt["errors"]) == ("udt", "ok", 0)
    assert udt["reads"] and udt["server_cpu_ms_per_read"] is not None
    assert all(udt[name] is None and tcp[name] is not None for name in OF_TCP)
    assert "keeps no TCP counters" in udt["remarks"]
