"""Recording a real program, and replaying it against a real server."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mdsbench
from mdsbench import MdsbenchError, builtin
from mdsbench.analysis.figures.group import total_tally
from mdsbench.analysis.questions.adoption import adoption_lines
from mdsbench.engines.choice import choose_engine
from tests.engines.test_interoperability import listen
from tests.support import cli, flags, measure, rows_of, words
from tests.synthetic import result_with
from tests.testbeds.test_site import relay
from tests.workloads.test_own_data import SITE, write_shots

PROGRAM = """
import contextlib, sys, time, mdsthin
def get(text, *arguments):
    with contextlib.suppress(mdsthin.MdsException):
        connection.get(text, *arguments)
for shot in (10, 11, 12, 14):
    for text in ("WAVE", "IMAGE", "LABEL", "ODD", "WAVE"):
        connection = mdsthin.Connection(sys.argv[1])
        connection.openTree("own", shot)
        get(text)
        connection.disconnect()
connection = mdsthin.Connection(sys.argv[1])
connection.openTree("own", 15)
time.sleep(0.2)
get("_w = WAVE * $", 2.0)
get("_w + 1")
batch = connection.getMany()
for name, text in enumerate(["COUNT", "NOTHING", "WAVE"]):
    batch.append(f"item {name}", text)
batch.execute()
get('mine("WAVE")')
get("spawn($)", "touch " + sys.argv[2])
get('TreePut("COUNT", "$", 0)')
"""


def record(server, spawned="spawned"):
    done = cli("record", "--output", "it.rec", "--", sys.executable, "-c", PROGRAM, server, spawned)
    assert done.returncode == 0, done.stderr
    return {"replay": "it.rec", **SITE}


@pytest.fixture
def server(serve, tmp_path):
    return serve(write_shots(tmp_path / "own"))


def test_a_replay_makes_the_programs_reads_and_sends_nothing_else(server, engine):
    options = record(server) | {
        "mode": "thin,getmany,distributed",
        "fix": "none,reconnects+repeats",
    }
    summary = measure(**options, engine=engine)
    rows = {(row.case.mode, row.case.fix): row for row in summary.rows if row.is_ok}
    assert len(rows) == (6 if engine == "mdsplus" else 4)
    assert not summary.failed  # Every mode and every fix gave the same values.
    recorded, fixed = rows["thin", "none"], rows["thin", "reconnects+repeats"]
    # ODD is in one shot of the four, and the last connection has three reads.
    assert (recorded.figures.reads, recorded.figures.connections) == (4 * 4 + 1 + 3, 21)
    assert (fixed.figures.reads, fixed.figures.connections) == (4 * 3 + 1 + 3, 1)
    for row in rows.values():
        counts = [row.columns[name] for name in ("skipped_requests", "new_errors", "changed_sizes")]
        assert counts == [3, 0, 0]
    # The builtin server fails what it does not know, so anything more would be in this count.
    assert total_tally(recorded.record).steps["missing"].count == 3
    logins = [total_tally(row.record).steps["connect"].round_trips for row in (recorded, fixed)]
    assert logins == [21, 1]  # No safeguard is timed.


def test_several_clients_share_the_connections_and_keep_the_pauses(server):
    with relay(server) as (address, arrivals):
        options = record(address) | {"clients": 3, "rounds": 1}
        arrivals.clear()
        summary = measure(**options, pauses="off,on")
    assert not summary.failed
    assert len(arrivals) >= 2 * 21
    for row in summary.rows:
        tally = total_tally(row.record)
        assert (row.figures.reads, row.figures.connections) == (4 * 4 + 1 + 3, 21)
        assert len(tally.reads_by_client) == 3 and all(tally.reads_by_client)
        assert (tally.paused_s >= 0.2) == (row.case.pauses == "on")


def test_a_few_new_errors_and_changed_sizes_are_reported(server, serve, tmp_path):
    options = record(server)
    folder = write_shots(tmp_path / "other")
    nodes = {
        "WAVE": ("$", [np.zeros(999, np.float32)]),
        "IMAGE": ("$", [np.ones((20, 30), np.int16)]),
    }
    builtin.write_tree(folder, "own", 14, nodes, compress=True)
    other = serve(folder)
    done = cli("run", *flags(**options, server=other, pauses="on"), "--output=r.json")
    said = words(done.stdout)
    assert "new error" in said and "LABEL of own 14" in said
    assert "WAVE of own 14 gave 4,000 bytes, and now gives 3,996" in said
    assert "leave out 3 requests" in said and "--allow-functions mine" in said
    [row] = mdsbench.summarize(mdsbench.load_result("r.json")).rows
    assert row.columns["changed_sizes"] == 2
    assert total_tally(row.record).paused_s >= 0.2
    assert "TreePut(?, ?, ?)" in cli("show", "r.json", "--details").stdout


@pytest.mark.parametrize("change", ["smaller", "absent"])
def test_a_replay_with_other_answers_has_no_rate(server, serve, tmp_path, change):
    options = record(server)
    folder = write_shots(tmp_path / "other")
    for file in folder.glob("own_014.*"):
        file.unlink()
    if change == "smaller":
        nodes = {name: ("$", [np.zeros(3, np.float32)]) for name in ("WAVE", "IMAGE", "LABEL")}
        builtin.write_tree(folder, "own", 14, nodes, compress=True)
    other = serve(folder)
    done = cli("run", *flags(**options, server=other), "--format=csv")
    [row] = rows_of(done.stdout)
    assert (done.returncode, row["status"], row["mb_s_total"]) == (1, "failed", "")
    assert "not the program's work" in row["reason"] and "own 14" in row["reason"]


def test_a_program_whose_real_reads_are_skipped_has_no_rate(server):
    source = PROGRAM.split("for shot")[0] + (
        "connection = mdsthin.Connection(sys.argv[1]); connection.openTree('own', 10)\n"
        "get('COUNT'); [get('mine(\"WAVE\")') for _ in range(5)]"
    )
    cli("record", "--output", "it.rec", "--", sys.executable, "-c", source, server)
    for command in ("run", "advise"):
        done = cli(command, "--replay=it.rec")
        assert (done.returncode, done.stdout) == (2, "")
        assert "gives no rate" in done.stderr and "--allow-functions mine" in done.stderr


def test_writes_and_spawn_are_not_replayed_by_real_mdsplus(mdsplus, host, tmp_path):
    folder = write_shots(tmp_path / "own")
    options = record(listen(host, mdsplus, folder, {"own_path": str(folder)}), tmp_path / "spawned")
    (tmp_path / "spawned").unlink()  # The program did run it.

    def files():
        return {
            each.name: (hashlib.sha256(each.read_bytes()).digest(), each.stat().st_mtime_ns)
            for each in folder.iterdir()
        }

    before = files()
    summary = measure(**options, engine="mdsplus", mode="thin,getmany,distributed,thick")
    assert [row.is_ok for row in summary.rows] == [True] * 4
    assert files() == before
    assert not (tmp_path / "spawned").exists()


def test_advice_measures_each_fix_within_the_usual_limit_on_connections(server):
    with relay(server) as (address, arrivals):
        options = record(address) | {"connect_rate": None, "rounds": 3, "requests": 12}
        arrivals.clear()
        chosen = ["--fix=reconnects", "--mode=thin", "--format=json"]
        advice = json.loads(cli("advise", *flags(**options), *chosen).stdout)
    [fix] = advice["fixes"]
    assert (fix["code"], advice["requests_replayed"]) == ("reconnects", 12)
    assert fix["low_s"] <= fix["saves_s"] <= fix["high_s"] <= advice["recorded_s"]
    assert "held the clients back" not in advice["recommendation"]
    assert any("scaled to the whole" in each for each in advice["caveats"])
    assert len(arrivals) >= 4 * 6 + 3
    assert arrivals[-1] - arrivals[0] >= 0.9 * (len(arrivals) - 2) / 20


def test_advice_on_own_signals_tries_keeping_the_connection_and_gets_a_verdict(server):
    own = {"server": server, "tree": "own", "signals": "WAVE,COUNT", "shots": "10,11", **SITE}
    options = own | {"connect_rate": None, "rounds": 3, "clients": 2, "habit": "reconnect"}
    fixed = ["--mode=thin,", "--malloc=default,", "--wire-compression=0,"]
    said = words(cli("advise", *flags(**options), *fixed).stdout)
    assert "keeping the connection" in said and "held the clients back" not in said


def test_bad_uses_are_refused_before_anything_is_sent(server):
    options = record(server)
    for wrong, said in [
        ({"signals": "WAVE"}, "Give only one"),
        ({"habit": "reconnect"}, "Use --fix"),
        ({"fix": "reconect"}, "reconnects"),
        ({"allow_functions": "spawn"}, "never allowed"),
        ({"replay": "absent"}, "cannot read absent"),
        ({"shots": "41"}, "--shots does not go with --replay"),
        ({"replay": None, "workload": "raw", "pauses": "on"}, "Give --replay"),
    ]:
        with pytest.raises(MdsbenchError, match=said):
            mdsbench.load_plan(**options | wrong)
    Path("plan.toml").write_text('replay = "it.rec"\nallow-functions = "mine"')
    with pytest.raises(MdsbenchError, match="cannot set allow_functions"):
        mdsbench.load_plan("plan.toml")
    assert mdsbench.load_plan(**options, allow_functions="mine").replay.unknown_functions == []


def test_a_program_whose_every_read_failed_is_not_blamed_on_the_server(server):
    source = PROGRAM.split("for shot")[0] + "connection = mdsthin.Connection(sys.argv[1]); get('X')"
    cli("record", "--output", "it.rec", "--", sys.executable, "-c", source, server)
    with pytest.raises(MdsbenchError, match="every read of the recording failed"):
        mdsbench.load_plan(replay="it.rec")


@pytest.mark.parametrize(
    "better",
    [{"mode": "thin"}, {"mode": "getmany", "batch": 2}, {"mode": "distributed"}],
    ids=lambda each: each["mode"],
)
def test_the_script_that_advice_prints_runs_as_printed(server, engine, better):
    if better["mode"] == "distributed" and engine == "builtin":
        pytest.skip("only real MDSplus reads a site's trees as a distributed client")
    Path("signals.csv").write_text('tree,expression\nown,WAVE\nown,"ODD"\nown,COUNT\n,$SHOT + 1\n')
    options = {"server": server, "signals": "signals.csv", "shots": "10-14,19", **SITE}
    result = result_with(lambda case: [1], **options, **better)
    result.engine = engine
    result.cases[0].tree_paths = [f"{server}::"]
    [winner] = mdsbench.summarize(result).rows
    current = replace(winner.case, habit="reconnect", malloc="retain")
    script = "\n".join([*adoption_lines(result, current, winner), "print('last', value)"])
    environment = os.environ | choose_engine(engine).environment()
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=60
    )
    *gaps, last = done.stdout.splitlines()
    assert (done.returncode, last) == (0, "last 20"), done.stderr
    assert [each.split()[:2] for each in gaps if "%" in each.split()[2]] == [
        ["ODD", "10"],
        ["ODD", "12"],
        ["own", "13"],
        ["ODD", "14"],
    ]
