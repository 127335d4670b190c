"""The lab's long wire, and the settings that matter on it."""

from tests.support import cli, flags, measure, rows_of

NO_TUN = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c")
HIDE_TUN = 'mount -t tmpfs none /dev/net && exec "$@"'


def test_packets_are_delayed_below_tcp_so_that_small_buffers_limit(long_wire, engine):
    summary = measure(
        workload="raw",
        mode="thin",
        compression="off",
        samples=500_000,
        link="1gbit@20ms",
        profile="small-buffers,large-buffers",
        engine=engine,
    )
    small, large = (row.figures for row in summary.rows)
    assert summary.result.ceilings["1gbit@20ms"].round_trip_s >= 0.019
    assert small.rtt_ms >= 19
    assert small.mb_s_total < 128 * 1024 / 0.019 / 1e6  # a whole buffer in each round trip
    assert small.client_receive_buffer <= 128 * 1024 < large.client_receive_buffer
    assert small.window_limited_ms_per_read + small.buffer_limited_ms_per_read > 0
    # What the large buffers are told depends on their rate, so test_ample_buffers.py checks that.
    assert not any("not the limit" in each.short for each in summary.rows[0].remarks)


def test_the_delay_goes_when_the_link_changes(long_wire):
    rows = measure(workload="small", mode="thin", link="1gbit@30ms,1gbit", rounds=2).rows
    for far, near in zip(*(row.record.rounds for row in rows), strict=True):
        assert near.tally.traffic.min_rtt_s < 0.029 <= far.tally.traffic.min_rtt_s


def test_with_no_way_to_delay_such_cases_are_skipped(long_wire):
    options = flags(
        workload="small", mode="thin", link="1gbit@5ms,1gbit", testbed="lab", format="csv"
    )
    done = cli("run", *options, prefix=(*NO_TUN, HIDE_TUN, "sh"))
    far, near = rows_of(done.stdout)
    assert (done.returncode, far["status"], near["status"]) == (0, "skipped", "ok")
    assert "modprobe tun" in far["reason"]


def test_a_tcp_window_fixes_the_buffers_and_defeats_a_profile(lab, engine):
    summary = measure(
        workload="raw", tcp_window="32K", profile="default,large-buffers", engine=engine
    )
    assert {row.figures.client_receive_buffer for row in summary.rows} == {2 * 32 * 1024}
    assert {c.verdict for c in summary.comparisons if c.axis == "profile"} == {"not tested"}


def test_retaining_memory_reaches_the_clients_and_spares_their_page_faults(engine):
    options = {"workload": "raw", "mode": "thin", "samples": 2_000_000, "testbed": "loopback"}
    default, retain = measure(malloc="default,retain", engine=engine, **options).rows
    assert retain.record.software["client"].variables["MALLOC_MMAP_THRESHOLD_"] == "33554432"
    assert default.record.software["client"].variables == {}
    assert retain.figures.page_faults_per_read < default.figures.page_faults_per_read
