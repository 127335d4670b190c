"""Mode hdf5: a copy that the run makes, reads and removes."""

import itertools
import json
import shutil
import signal
import stat
from pathlib import Path

import numpy as np
import psutil
import pytest

import mdsbench
from mdsbench.analysis.figures.group import total_tally
from mdsbench.analysis.questions.question import question_in
from mdsbench.clients.checks import as_array, digest
from mdsbench.clients.copy_clients import _restored, _storable
from mdsbench.hosts import private_folder
from mdsbench.model.result import LocalCopy
from mdsbench.runner.checking import check_plan
from mdsbench.runner.run import Observer, open_runner
from mdsbench.runner.stopwatch import Allowance
from mdsbench.runner.turns import turns_of
from mdsbench.testbeds.site.costs import planned_rounds
from mdsbench.workloads.registry import planned
from tests.runner.test_bad_data import Proxy
from tests.support import background, cli, flags, measure, wait_until, words
from tests.synthetic import STEADY, result_with, round_at, tallies
from tests.workloads.test_own_data import own  # noqa: F401

h5py = pytest.importorskip("h5py")
LAUNCHER = "env NAME={host} sh -c"
ELSEWHERE = {"server": "mds1", "signals": "X", "tree": "a", "shots": "1-10"}


@pytest.fixture
def site(own, tmp_path, monkeypatch):  # noqa: F811
    (tmp_path / "disk").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "disk"))
    if private_folder.place_on_a_disk() != tmp_path / "disk":
        pytest.skip("pytest's folder is not on a local disk")
    return own


def copies():
    return list(Path("disk").glob("mdsbench-copy-*"))


def stored_shots():
    return list(Path("disk").glob("*/*/*.h5"))


def test_a_copy_has_the_servers_values_and_gaps_and_is_gone_afterwards(site, engine):
    options = site | {"signals": "WAVE,IMAGE,LABEL,COUNT,ODD,no_such(WAVE)", "mode": "hdf5,thin"}
    sizes = "find disk -name '*.h5' -printf '%s\n' > sizes"
    summary = measure(**options, clients=3, habit="reuse,reopen", engine=engine, before_round=sizes)
    assert not copies()
    assert not summary.failed
    ledgers = [row.record.rounds[0].tally.ledger for row in summary.rows]
    for row, ledger in zip(summary.rows, ledgers, strict=True):
        assert (row.figures.reads, row.figures.missing_shots) == (40, 1)
        assert row.figures.missing_reads == 5 + 9
        for position, entry in ledger.signals.items():
            first = ledgers[0].signals[position]
            assert (entry.fingerprint, entry.gaps) == (first.fingerprint, first.gaps)
    reuse, reopen = (row for row in summary.rows if row.case.mode == "hdf5")
    assert reuse.record.copy is reopen.record.copy
    assert reuse.record.copy.size_bytes == sum(map(int, Path("sizes").read_text().split()))
    assert (total_tally(reuse.record).connections, reuse.figures.first_pass_mb_s) == (0, None)
    assert total_tally(reopen.record).steps["open"].count == 9 * 6 + 1


def test_alone_it_is_checked_against_its_making_and_its_gain_is_not_known(site):
    done = cli("run", *flags(**site, mode="hdf5", clients=12), "--format=json", "--output=r.json")
    document = json.loads(done.stdout)
    assert document["answer"]["codes"][0] == document["copies"][0]["code"] == "copy-not-known"
    assert "agree" in [each["code"] for each in document["findings"]]
    result = mdsbench.load_result("r.json")
    result.cases[0].making.hosts[0].tally.ledger.signals[0].fingerprint += 1
    assert "disagree on WAVE" in mdsbench.summarize(result).rows[0].fault


@pytest.mark.parametrize(
    ("where", "ending"),
    [
        *itertools.product(["site", "lab", "hosts"], [signal.SIGINT, signal.SIGKILL]),
        ("site", signal.SIGTERM),  # It has the handler of SIGINT.
    ],
)
def test_a_copy_is_private_and_goes_however_the_run_ends(site, where, ending, request):
    if where == "lab":
        request.getfixturevalue("lab")
        site |= {"server": None, "connect_rate": None, "archive": "own"}
    elif where == "hosts":
        pytest.importorskip("distributed")
        site |= {"hosts": "a", "launcher": LAUNCHER}
    slowly = flags(**site, mode="hdf5", max_mb_s=0.02, output="r.json")
    with background("run", *slowly) as running:
        wait_until(stored_shots)
        assert stat.S_IMODE(copies()[0].stat().st_mode) == 0o700
        private_folder.sweep()
        assert stored_shots()
        running.process.send_signal(ending)
        running.finish()
        wait_until(lambda: not copies(), seconds=5 if ending == signal.SIGKILL else 0)


def test_the_next_run_removes_a_copy_whose_every_process_was_killed(site):
    with background("run", *flags(**site, mode="hdf5", max_mb_s=0.02)) as running:
        wait_until(stored_shots)
        processes = running.processes()
        for each in sorted(processes, key=lambda process: process.name() != "sh"):
            each.send_signal(signal.SIGSTOP)
    psutil.wait_procs(processes, 1)
    assert copies()
    measure(**site, mode="thin")
    assert not copies()


def test_a_resumed_run_makes_the_copy_again(site):
    plan = mdsbench.load_plan(**site_options(site), mode="thin,hdf5", rounds=2)
    earlier = mdsbench.run(plan)
    first = earlier.cases[1].copy
    earlier.finished = False
    earlier.cases[1].rounds.pop()
    summary = mdsbench.summarize(mdsbench.run(plan, earlier=earlier))
    assert [row.figures.rounds for row in summary.rows] == [2, 2]
    assert summary.rows[1].record.copy is not first
    assert not summary.failed


def test_each_host_keeps_its_shots_though_one_is_bad_and_a_connection_drops(site):
    pytest.importorskip("distributed")
    opens = itertools.count()

    def fate(request):
        if b",14," in request or (b",17," in request and next(opens) == 0):
            return "drop"
        return None

    with Proxy(site["server"], fate).running() as server:
        hosts = {"server": server, "hosts": "a,b", "launcher": LAUNCHER}
        [row] = measure(**site | hosts, mode="hdf5", clients=3, rounds=2).rows
    assert (row.figures.reads, row.figures.errors, row.fault) == (2 * (8 * 4 + 4), 0, None)
    assert row.columns["bad_shots"] == "14"
    assert [host.host for host in row.hosts] == ["a", "b"]
    assert not copies()


def test_a_copy_that_is_cut_short_goes_on_at_its_next_turn(site):
    plan = mdsbench.load_plan(**site_options(site), mode="hdf5", rounds=1, max_mb_s=0.02)
    with open_runner(plan, None, Observer()) as runner:
        [turn] = runner.turns_left()
        assert not runner.play(turn, allowance=Allowance(most_s=1))
        assert turn.record.cut and not turn.record.copy
        assert runner.play(turn)
    assert turn.record.making.tally.window_reads == turn.record.rounds[0].tally.window_reads == 40
    assert turn.record.rounds[0].tally.paced_s == 0


def test_pytest_keeps_the_cost_with_the_rate(site, pytester):
    options = site_options(site) | {"mode": "hdf5", "rounds": 1}
    pytester.makepyfile(f"def test_copy(mdsbench): mdsbench(**{options!r})")
    done = pytester.runpytest_subprocess("--benchmark-json=kept.json")
    done.assert_outcomes(passed=1)
    assert "that it took to copy" in words(done.stdout.str())
    assert json.loads(Path("kept.json").read_text())["benchmarks"][0]["extra_info"]["copy_mb"] > 0


def site_options(site):
    return {key: value for key, value in site.items() if value} | {"engine": "builtin"}


@pytest.mark.skipif(not shutil.which("prlimit"), reason="prlimit is not installed")
def test_a_disk_that_takes_no_more_fails_the_case_and_blames_no_shot(site):
    """The limit on a file's size stands in for a quota. It leaves room for the result."""
    options = site | {"signals": ",".join(f"WAVE*{n}" for n in range(1, 100)), "shots": "10-12"}
    arguments = flags(**options, mode="thin,hdf5", format="json")
    done = cli("run", *arguments, prefix=["prlimit", "--fsize=400000"])
    document = json.loads(done.stdout)
    thin, copy = document["cases"]
    assert (done.returncode, thin["status"], document["bad_shots"]) == (1, "ok", {})
    assert "disk cannot hold it (File too large)" in copy["reason"]
    assert "set TMPDIR" in copy["reason"]
    assert not copies()


def test_advice_gives_the_copy_with_its_cost_and_never_as_the_change(site):
    arguments = flags(**site, mode="thin,hdf5", malloc="default,", wire_compression="0,")
    document = json.loads(cli("advise", *arguments, "--format=json").stdout)
    assert "mode" not in document["changes"]
    assert "A local HDF5 copy takes" in document["recommendation"]
    assert [case["mode"] for case in document["cases"]].count("hdf5") == 1


@pytest.mark.no_server
@pytest.mark.parametrize(
    "value",
    [
        *("", "padded  ", "héllo", ["a", "bcd"], b"nul\0inside"),
        *(np.float32(2), np.int64(2), np.complex64(1j), np.ones((2, 3, 4), np.uint8)),
        *(np.ones(3, np.longlong), np.ones(3, np.ulonglong), np.ones(3, ">f4"), np.ones(0)),
        np.array([1, "two", None], object),
    ],
    ids=repr,
)
def test_every_kind_of_value_comes_back_as_it_went(value):
    with h5py.File("one.h5", "w") as file:
        stored = file.create_dataset("data", data=_storable(as_array(value)))
        assert digest(as_array(_restored(stored[...]))) == digest(as_array(value))


@pytest.mark.no_server
def test_memory_is_no_place_for_a_copy(monkeypatch):
    monkeypatch.setenv("TMPDIR", "/dev/shm")
    assert private_folder.place_on_a_disk() == Path("/var/tmp").resolve()


@pytest.mark.no_server
def test_a_copy_takes_no_first_pass_from_the_others_and_is_in_the_forecast():
    plan = mdsbench.load_plan(**ELSEWHERE, mode="hdf5,thin")
    first, *later = turns_of(plan, planned(plan))
    assert (first.record.case.mode, first.shots) == ("thin", plan.shots)
    assert not any(turn.is_first_pass for turn in later)
    rounds = planned_rounds(plan, plan.cases())
    assert [(r.case.mode, r.shots) for r in rounds if r.is_first_pass] == [("thin", 10)] * 2


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("options", "reason"),
    [({"workload": "raw"}, "Give --signals"), (ELSEWHERE, "pip install '.[hdf5]'")],
)
def test_what_cannot_be_copied_is_refused_with_the_remedy(options, reason, monkeypatch):
    monkeypatch.setattr("mdsbench.testbeds.base.find_spec", lambda name: None)
    with pytest.raises(mdsbench.MdsbenchError) as refusal:
        check_plan(mdsbench.load_plan(**options, mode="hdf5", engine="builtin"), print)
    assert reason in str(refusal.value)


def answer_with(copy_speed, noise=STEADY, **options):
    """The job takes thin 0.8 s and getmany 0.4 s. The copy took 1 s to make."""

    def rates(case):
        if case.mode == "hdf5":
            return [copy_speed * each for each in noise]
        return [{"thin": 1, "getmany": 2}[case.mode] * each for each in STEADY[: len(noise)]]

    result = result_with(rates, **ELSEWHERE, mode="hdf5,thin,getmany", **options)
    result.cases[0].copy = LocalCopy(round_at(80), 10, 81_000_000)
    for tally in tallies(result.cases[0]):
        tally.all_bytes = 80_000_000
    return question_in(mdsbench.summarize(result))


@pytest.mark.no_server
def test_the_readings_are_counted_against_the_best_mode_that_reads_from_the_server():
    first, second, *_ = answer_with(8).answer.findings
    assert first.text.startswith("Use getmany")
    assert words(second.text) == (
        "A local HDF5 copy takes 1.00 s to make and 81.0 MB of disk. The job then takes 0.100 s "
        "from the page cache, against 0.400 s with getmany. It repays its cost in 4 readings of "
        "these shots."
    )
    assert not any("Use hdf5" in each.text for each in answer_with(8).all_findings)


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("speed", "options", "code", "readings"),
    [
        (1.5, {}, "copy-never-repays", None),
        (2.02, {}, "copy-never-repays", None),
        (2.2, {"noise": [70, 140, 100]}, "copy-not-known", None),
        (2.2, {"noise": [100]}, "copy-not-known", None),
        (8, {"noise": [100]}, "copy-repays", 4),
        (8, {"rate": 5}, "copy-not-known", None),
    ],
)
def test_a_number_of_readings_needs_a_gain_that_was_shown(speed, options, code, readings):
    [payback] = answer_with(speed, **options).paybacks
    assert (payback.code, payback.readings) == (code, readings)
