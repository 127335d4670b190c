"""A site's own shots and signals."""

import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import mdsbench
from mdsbench import builtin
from mdsbench.analysis.figures.group import total_tally
from mdsbench.clients.checks import SignalChecker
from mdsbench.clients.requests import ClientIndex, EveryShot, ReadRequest
from mdsbench.model.plan import Signal
from mdsbench.model.result import CaseResult
from mdsbench.model.tally import Tally
from mdsbench.runner.turns import turns_of
from tests.engines.test_interoperability import listen
from tests.support import cli, flags, measure, words
from tests.testbeds.test_site import relay

SITE = {"samples": None, "duration": None, "connect_rate": 10_000}


def write_shots(folder, changed=None):
    """Shots 10 to 19 but 13. ODD is only in the odd ones."""
    folder.mkdir()
    for shot in set(range(10, 20)) - {13}:
        nodes = {
            "WAVE": ("$", [np.arange(1000, dtype=np.float32) + shot + (shot == changed)]),
            "IMAGE": ("$", [np.ones((20, 30), np.int16)]),
            "LABEL": ("$", ["hello"]),
            "COUNT": ("$", [np.int32(shot)]),
        }
        odd = {"ODD": ("$", [np.float64(shot)])} if shot % 2 else {}
        builtin.write_tree(folder, "own", shot, nodes | odd, compress=True)
    return folder


@pytest.fixture
def own(serve, tmp_path):
    server = serve(write_shots(tmp_path / "own"))
    return {
        "server": server,
        "tree": "own",
        "signals": "WAVE,IMAGE,LABEL,COUNT,ODD",
        "shots": "10-19",
        **SITE,
    }


def test_every_kind_of_value_and_every_gap_is_counted_exactly(own, engine):
    summary = measure(**own, mode="thin,getmany,distributed", batch="2,0", clients=3, engine=engine)
    good = [row for row in summary.rows if row.figures.status == "ok"]
    assert len(good) == (4 if engine == "mdsplus" else 3)
    for row in good:
        figures = row.figures
        assert (figures.reads, figures.errors, figures.missing_shots, figures.missing_reads) == (
            40,
            0,
            1,
            5,
        )
        assert total_tally(row.record).all_bytes == 9 * (4000 + 1200 + 5 + 4) + 4 * 8
        assert not any(remark.short == "values disagree" for remark in row.remarks)
    if engine == "builtin":
        assert "needs real MDSplus" in summary.rows[2].figures.reason


def test_the_report_splits_the_time_and_lists_the_slow_and_the_missing(own):
    done = cli(
        "run", *flags(**own, mode="thin,getmany", before_round="echo dropped >> log"), "--details"
    )
    text = words(done.stdout)
    for part in (
        "Connect Open Read Missing",
        "The slowest signals",
        "tree own no such shot 1 13",
        "ODD no such node 5 10, 12, 14, 16, 18",
        "The modes agree on every value",
        "First pass",
    ):
        assert part in text
    assert Path("log").read_text().split() == ["dropped"] * 4


def test_a_disagreement_is_reported_by_signal(own, serve, tmp_path):
    other = serve(write_shots(tmp_path / "copy", changed=17))
    summary = measure(**own | {"server": [own["server"], other]}, mode="thin")
    assert summary.comparisons[0].verdict == "values disagree"
    assert "disagree on WAVE. " in summary.rows[0].columns["remarks"]
    assert summary.failed


def test_a_mistyped_tree_is_named_as_the_cause(own):
    [row] = measure(**own | {"tree": "onw"}, mode="thin").rows
    assert "no such shot of tree onw" in row.figures.reason


def test_a_pass_holds_all_its_steps(own):
    [row] = measure(**own | {"shots": "10"}, mode="thin").rows
    assert row.steps.pass_idle_s == pytest.approx(0, abs=1e-6)


def test_habits_are_replayed(own):
    rows = measure(**own, mode="thin", habit="reuse,reopen,reconnect").rows
    counts = [
        [row.record.rounds[0].tally.steps[step].count for step in ("connect", "open")]
        for row in rows
    ]
    assert counts[0] == [1, 9]
    assert counts[1] == [1, 45]
    assert counts[2][0] >= counts[2][1] == 45


def test_shots_are_dealt_with_none_dropped_and_first_passes_share_none():
    signals = [Signal("a", "X", "X"), Signal(None, "ptdata2('ip', $SHOT)", "ip")]
    dealt = [
        list(EveryShot(signals, range(1, 11), 1).dealt_to(ClientIndex(n, 3))) for n in range(3)
    ]
    texts = sorted(request.expressions[0] for hand in dealt for request in hand if not request.tree)
    assert texts == sorted(f"ptdata2('ip', {shot})" for shot in range(1, 11))

    plan = mdsbench.load_plan(
        server="x", signals="X", tree="a", shots="1-11", mode="thin,getmany,local"
    )
    first = [
        t.shots for t in turns_of(plan, list(map(CaseResult, plan.cases()))) if t.is_first_pass
    ]
    assert sorted(shot for block in first for shot in block) == list(range(1, 12))
    assert len(first) == 3


def test_what_ptdata2_returns_on_failure_is_no_read():
    tally, request = Tally(), ReadRequest(None, 5, ("ptdata2('ip', 5)", "zeros"), (0, 1))
    assert SignalChecker().judge(request, [[np.array([0])], [np.array([0])]], (1, 1), tally) == [
        0,
        8,
    ]
    assert tally.ledger.signals[0].gaps["ptdata2 failed"].listed == [5]


def test_a_dry_run_contacts_nothing():
    options = [
        "--server=mds.example.org",
        "--signals=\\ip",
        "--tree=efit",
        "--shots=5..7",
        "--dry-run",
    ]
    listed = json.loads(cli("run", *options, "--format=json").stdout)
    assert (listed["shots"], listed["signals"]) == (
        [5, 6, 7],
        [{"tree": "efit", "expression": "\\ip"}],
    )
    assert ", 2 connections at once" in words(cli("run", *options).stdout)


def test_doctor_tells_the_faults_apart(own, engine):
    def doctor(server, tree="own", shots=10):
        done = cli(
            "doctor",
            "--server",
            server,
            "--tree",
            tree,
            "--shots",
            shots,
            "--mode=thin",
            "--engine",
            engine,
        )
        return done.returncode, words(done.stdout)

    def answering(reply):
        listener = socket.create_server(("127.0.0.1", 0))

        def answer():
            with listener, listener.accept()[0] as connection:
                connection.recv(100)
                connection.sendall(reply)

        threading.Thread(target=answer, daemon=True).start()
        return f"127.0.0.1:{listener.getsockname()[1]}"

    assert doctor(own["server"])[0] == 0
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        faults = {
            "is unreachable": doctor(f"127.0.0.1:{closed.getsockname()[1]}"),
            "login refused": doctor(answering(b"\x30" + bytes(47))),
            "not an mdsip port": doctor(answering(b"SSH-2.0-OpenSSH\r\n")),
            "no such tree": doctor(own["server"], tree="other"),
            "no such shot": doctor(own["server"], tree="mdsbench"),
        }
    for fault, (status, text) in faults.items():
        assert (status, [each for each in faults if each in text]) == (1, [fault])


@pytest.mark.parametrize("include", ["data", "time+units"])
def test_an_archive_that_mdsplus_wrote_reads_alike_in_every_mode(mdsplus, host, tmp_path, include):
    script = Path(__file__).parents[1] / "write_archive.py"
    subprocess.run(
        ["env", *map("=".join, mdsplus.environment().items()), sys.executable, script, ".", "12"],
        check=True,
    )
    expected = json.loads(Path("expected.json").read_text())
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().iterdir()}
    server = listen(host, mdsplus, tmp_path, {"default_tree_path": str(tmp_path)})
    options = {
        "server": server,
        "signals": "signals.csv",
        "shots": "1000-1011",
        "include": include,
        **SITE,
    }

    rows = measure(
        **options,
        mode="thin,distributed,getmany,local",
        local_path=tmp_path,
        engine="mdsplus",
        clients=2,
    ).rows
    rows += measure(**options, mode="thin,getmany", engine="builtin").rows
    for row in rows:
        figures = row.figures
        assert (figures.status, figures.errors, figures.reads) == ("ok", 0, expected["reads"])
        assert (figures.missing_shots, figures.missing_reads) == (
            len(expected["absent"]),
            expected["empty"],
        )
    tallies = [total_tally(row.record) for row in rows]
    assert (
        len(
            {
                tuple(entry.fingerprint for _, entry in sorted(t.ledger.signals.items()))
                for t in tallies
            }
        )
        == 1
    )
    assert (tallies[0].all_bytes == expected["bytes"]) == (include == "data")
    assert {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().iterdir()
    } == before


def test_a_server_that_a_distributed_client_loses_is_no_missing_shot(own, mdsplus):
    with relay(own["server"], admit=lambda count: count <= 4, cut_after=20_000) as (
        address,
        arrivals,
    ):
        [row] = measure(
            **own | {"server": address, "shots": "10-40", "connect_rate": 200},
            mode="distributed",
            engine="mdsplus",
        ).rows
    assert "gave up after 5 errors in a row: ConnectionError: login refused" in row.figures.reason
    assert len(arrivals) < 50


def test_a_dropped_connection_is_no_missing_shot(own, mdsplus):
    with relay(own["server"], admit=lambda count: count % 7 != 0) as (address, _):
        options = own | {"server": address, "signals": "WAVE", "habit": "reconnect"}
        [row] = measure(**options, mode="distributed", engine="mdsplus").rows
    ledger = row.record.rounds[0].tally.ledger
    assert set(ledger.missing_shots["own"].listed) <= {13}


def test_a_file_server_that_is_down_is_named_before_the_run(own, mdsplus):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{closed.getsockname()[1]}::"
        options = own | {"engine": "mdsplus", "mode": "thin,distributed"}
        _, alone = measure(**options, tree_path=dead).rows
        _, last = measure(**options, tree_path=f"{own['server']}::;{dead}").rows
    assert (alone.figures.status, "is unreachable" in alone.figures.reason) == ("skipped", True)
    assert (last.figures.status, last.figures.reads) == ("ok", 40)
    assert "is unreachable" in last.columns["remarks"]


def test_a_tree_that_never_opens_and_a_rate_that_is_not_kept_are_remarked_on(own):
    Path("signals.csv").write_text("tree,expression\nown,WAVE\nother,WAVE\n")
    [row] = measure(**own | {"signals": "signals.csv"}, mode="thin", rate=10**6).rows
    assert {"no other", "fell behind"} <= {remark.short for remark in row.remarks}


def test_an_expression_that_would_crash_mdsip_is_kept_out_of_getmany(mdsplus, host, tmp_path):
    server = listen(
        host, mdsplus, tmp_path, {"default_tree_path": str(write_shots(tmp_path / "own"))}
    )
    thin, getmany = measure(
        server=server,
        tree="own",
        signals="WAVE,data(*)",
        shots="10",
        mode="thin,getmany",
        engine="mdsplus",
        **SITE,
    ).rows
    assert (thin.figures.status, thin.figures.missing_reads) == ("ok", 1)
    assert (getmany.figures.status, getmany.figures.missing_reads) == ("ok", 1)


def test_a_finite_job_pays_for_its_last_read_under_a_cap(own):
    [row] = measure(**own | {"shots": "11"}, mode="getmany", max_mb_s=0.02).rows
    assert row.figures.mb_s_total <= 0.02
