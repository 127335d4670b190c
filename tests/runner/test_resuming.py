"""An interrupted run goes on where it stopped, and only under the same conditions."""

import json
import logging
import signal
from pathlib import Path

import pytest

import mdsbench
from mdsbench import MdsbenchError, load_result
from mdsbench.cli.progress import ProgressBar
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.files import cache_folder
from mdsbench.model.fixtures import STUDY_SAMPLES, Recipe
from mdsbench.runner.resuming import plan_to_resume, remember_flags
from mdsbench.runner.run import Observer
from mdsbench.workloads.fixtures import store
from tests.support import background, cli, flags, rows_of, wait_until
from tests.workloads.test_own_data import own  # noqa: F401

OPTIONS = {"workload": "small", "testbed": "loopback", "engine": "builtin", "samples": 100}


class Turns(Observer):
    """Lists the turns, and presses Ctrl-C before the one with the given number."""

    def __init__(self, stop_at=None):
        self.seen, self._stop_at = [], stop_at

    def progress(self, result, done, total, upcoming):
        if done == self._stop_at:
            raise KeyboardInterrupt
        self.seen.append((done, total, upcoming))


@pytest.fixture(scope="module")
def plan():
    return mdsbench.load_plan(**OPTIONS, rounds=3, requests=1)


@pytest.fixture(scope="module")
def interrupted(plan, tmp_path_factory):
    path = tmp_path_factory.mktemp("interrupted") / "out.json"
    with pytest.raises(KeyboardInterrupt):
        mdsbench.run(plan, path, Turns(stop_at=3))
    return path


def edited(path, change):
    document = json.loads(path.read_text())
    change(document)
    Path("out.json").write_text(json.dumps(document))
    return load_result("out.json")


def test_only_the_turns_that_are_due_are_played_in_the_seeded_order(plan, interrupted):
    whole, rest = Turns(), Turns()
    mdsbench.run(plan, observer=whole)
    result = mdsbench.run(plan, observer=rest, earlier=load_result(interrupted))
    assert rest.seen == whole.seen[3:]
    assert result.finished
    for before, after in zip(load_result(interrupted).cases, result.cases, strict=True):
        assert len(after.rounds) == 3
        assert after.rounds[: len(before.rounds)] == before.rounds
    assert "was interrupted" in result.notices[-1]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        (None, {"rounds": 5}, "--rounds differs"),
        (None, {"clients": 2}, "--clients differs"),
        (None, {"before_round": "true"}, "--before-round differs"),
        ("study", {}, "the plan study differs"),
    ],
)
def test_other_flags_are_refused(interrupted, name, options, cause):
    with pytest.raises(MdsbenchError, match=cause):
        plan_to_resume(load_result(interrupted), name, options)


def test_the_first_command_may_be_repeated_with_a_longer_timeout(plan, interrupted):
    resumed = plan_to_resume(load_result(interrupted), None, OPTIONS | {"timeout": 90})
    assert (resumed.cases(), resumed.settings.timeout) == (plan.cases(), 90)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d.update(finished=True), "has finished"),
        (lambda d: d.update(mdsbench="0.1.0"), "0.1.0 began that run"),
        (lambda d: d["plan"].update(question="advice"), "advise"),
        (lambda d: d["plan"]["settings"].update(rounds=10**9), "out of range"),
        (lambda d: d["plan"]["experiments"][0]["axes"].update(clients=["2"]), "damaged clients"),
        (lambda d: d["plan"]["settings"].update(before_round="a b"), "add --before-round COMMAND$"),
        (
            lambda d: d["plan"].update(
                signals=[{"tree": "own", "expression": "py(1)", "name": ""}], shots=[1]
            ),
            "calls py",
        ),
    ],
)
def test_a_result_that_cannot_go_on_is_refused(interrupted, change, cause):
    with pytest.raises(MdsbenchError, match=cause):
        plan_to_resume(edited(interrupted, change), None, {})


@pytest.mark.parametrize("text", ["while(1){_a=1;}", 'SetTimeContext(0,1,1,"Min")', '"f"="system"'])
def test_the_signals_of_a_result_are_held_to_the_rules_of_a_replay(interrupted, text):
    signals = [{"tree": "own", "expression": text, "name": ""}]
    earlier = edited(interrupted, lambda d: d["plan"].update(signals=signals, shots=[1]))
    with pytest.raises(MdsbenchError, match="a signal in the result's plan"):
        plan_to_resume(earlier, None, {})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d.update(engine_version="7.1"), "the engine changed from builtin 7.1"),
        (lambda d: d.update(testbed="lab"), "the testbed changed from lab to loopback"),
        (lambda d: d["hosts"]["client"].update(hostname="other"), "the hosts changed.* on other"),
        (lambda d: d["cases"][0]["case"].update(samples=7), "its cases have changed"),
    ],
)
def test_other_conditions_are_refused_and_the_file_stays(plan, interrupted, change, cause):
    earlier, before = edited(interrupted, change), Path("out.json").read_bytes()
    with pytest.raises(MdsbenchError, match=cause):
        mdsbench.run(plan, "out.json", earlier=earlier)
    assert Path("out.json").read_bytes() == before


def test_the_commands_are_in_the_users_cache_and_in_no_result(monkeypatch, tmp_path):
    commands = {"a.json": "true hunter2", "b.json": "true swordfish"}
    for name, command in commands.items():
        plan = mdsbench.load_plan(**OPTIONS, rounds=2, requests=1, before_round=command)
        with pytest.raises(KeyboardInterrupt):
            mdsbench.run(remember_flags(plan), name, Turns(stop_at=1))
    for name, command in commands.items():
        assert command.split()[1] not in Path(name).read_text()
        assert plan_to_resume(load_result(name), None, {}).settings.before_round == command
    [note] = (cache_folder() / "runs").glob(f"*{load_result('a.json').plan.commands_key}")
    assert note.stat().st_mode & 0o777 == 0o600
    with pytest.raises(MdsbenchError, match="--before-round differs"):
        plan_to_resume(load_result("a.json"), None, {"before_round": "false"})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another user"))
    with pytest.raises(MdsbenchError, match=r"add --before-round COMMAND$"):
        plan_to_resume(load_result("a.json"), None, {})


def test_an_old_result_that_holds_its_commands_goes_on_once_they_are_given(interrupted):
    commands = {"before_round": "true hunter2", "launcher": "env A=hunter2 {host}"}
    earlier = edited(interrupted, lambda d: d["plan"]["settings"].update(commands))
    assert "hunter2" not in repr(earlier)
    assert vars(plan_to_resume(earlier, None, commands).settings).items() >= commands.items()


def test_a_command_that_fails_is_not_quoted():
    done = cli("run", *flags(**OPTIONS, before_round="cat hunter2"))
    assert "--before-round ended with exit status 1" in done.stderr
    assert "No such file" in done.stderr and "hunter2" not in done.stderr


def test_ctrl_c_says_how_to_go_on_and_that_command_works():
    # The third round waits for a file, so that the signal always finds two rounds finished.
    wait = "echo >> log; while [ $(wc -l < log) = 3 ] && [ ! -e go ]; do sleep 0.1; done"
    options = flags(**OPTIONS, rounds=2, before_round=wait, output="my run.json")
    with background("run", *options) as running:
        wait_until(lambda: Path("log").exists() and len(Path("log").read_text()) == 3)
        running.process.send_signal(signal.SIGINT)
        Path("go").touch()
        status, _, errors = running.finish()
    assert status == 130
    assert "my run.json holds 2 finished rounds" in errors
    assert "To go on: mdsbench run --resume 'my run.json'" in errors
    done = cli("run", "--resume", "my run.json", "--format=csv")
    assert (done.returncode, [row["rounds"] for row in rows_of(done.stdout)]) == (0, ["2", "2"])
    assert len(Path("log").read_text()) == 5
    assert load_result("my run.json").finished


def test_a_pass_shows_its_shots(own, capsys, monkeypatch):  # noqa: F811
    for name in ("_REDRAW_SECONDS", "_LEAST_SECONDS_BETWEEN_LINES", "_MOST_SECONDS_BETWEEN_LINES"):
        monkeypatch.setattr(f"mdsbench.cli.progress.{name}", 0)
    plan = mdsbench.load_plan(**own, mode="thin", rounds=1, engine="builtin")
    mdsbench.run(plan, observer=ProgressBar())
    assert "Measuring thin: 10 of 10 shots; about 0:00 left" in capsys.readouterr().err


def test_a_large_build_shows_its_steps(caplog):
    caplog.set_level(logging.INFO, "mdsbench.progress")
    store.build(Path("trees"), Recipe("smooth", STUDY_SAMPLES + 1), BuiltinEngine())
    assert [text.partition(":")[0] for text in caplog.messages] == [
        f"Fixture trees, step {step} of 4" for step in (1, 2, 3, 4)
    ]
