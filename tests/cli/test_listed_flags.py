"""Each flag that a command lists can be used, and each that it refuses is told why."""

import argparse
import shlex
from pathlib import Path

import pytest

from mdsbench.cli import main
from mdsbench.cli.parser import build_parser, given
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import AXES
from mdsbench.model.settings import SETTINGS
from mdsbench.plugin import options
from mdsbench.plugin.fixture import FixtureCall
from mdsbench.runner.doctor.site import load_site_plan
from mdsbench.runner.planning import load_plan
from mdsbench.runner.proof import plan_to_prove
from mdsbench.runner.search import plan_to_search
from tests.cli.support import listed_by

pytestmark = pytest.mark.no_server

OPTIONS = {each.flag: each for each in (AXES | SETTINGS).values()}
RECORDING = Path(__file__).parents[2] / "results/reference/fetch.mdsrec"

# These commands are only planned, so nothing is contacted or changed.
SITE = "--server=127.0.0.1:1"
OWN = f"--signals=A,B --tree=t --shots=1-3 {SITE}"
REPLAY = shlex.join([f"--replay={RECORDING}", SITE])
HOSTS = f"--hosts=localhost {SITE}"
USES = [
    *(OWN, f"--include=time {OWN}", f"--tree-path=. {OWN}", f"--local-path=. --mode=local {OWN}"),
    *(f"--time-range=-0.5:1 {OWN}", f"--resample=1ms {OWN}"),
    *("--archive=. --signals=A --tree=t --shots=1", "--before-round=true"),
    *(REPLAY, f"--fix=repeats {REPLAY}", f"--pauses=on {REPLAY}", f"--allow-functions=f {REPLAY}"),
    *("--workload=math", "--samples=100", "--data=smooth", "--compression=off", "--trees=."),
    *("--mode=thick", "--clients=2", "--workers=thread", "--habit=reopen", "--rate=5"),
    *("--batch=2 --mode=getmany", "--link=100mbit", "--loss=1%", "--queue=256K", "--transport=udt"),
    *("--testbed=loopback", "--profile=esnet", f"--tune-hosts=clients {SITE}", "--congestion=reno"),
    *("--tcp-window=1M", "--wire-compression=5", "--malloc=retain", "--server-model=thread"),
    *("--server-cpus=1", "--relay=on", "--cache=cold", "--engine=builtin", "--mdsplus-dir=."),
    *("--client-mdsplus=.", "--server-mdsplus=. --engine=builtin"),
    *("--writers=1", "--write=row --writers=1", "--write-every=1s --writers=1"),
    *("--deadline=1s --writers=1", "--write-mode=thin --writers=1"),
    *("--write-samples=10 --writers=1", "--until-late --deadline=1s --writers=1"),
    *(f"--allow-writes --writers=1 {SITE}", "--scratch=. --writers=1"),
    *("--scratch-mb=10 --writers=1", HOSTS, f"--server-host=localhost {SITE}"),
    *(f"--launcher='env H={{host}}' {HOSTS}", f"--interface=lo {HOSTS}"),
    *(f"--control-port=7000 {HOSTS}", f"--remote-python=python3 {HOSTS}"),
    *(f"--remote-setup=true {HOSTS}", "--max-mb-s=1", f"--connect-rate=1 {SITE}", f"--yes {SITE}"),
    *("--budget=1m", "--rounds=2", "--duration=2", "--requests=9", "--quick", "--timeout=5"),
    "--seed=2",
]


def use_of(flag):
    """The flag with a value that is not its default, and whatever it needs beside it."""
    for words in map(shlex.split, USES):
        if flag in [word.partition("=")[0] for word in words]:
            return words
    return [f"{flag}={OPTIONS[flag].default}"]


def plan(command, words):
    typed = given(build_parser().parse_args([command, *words]))
    if command == "advise":
        return plan_to_prove(typed) if "replay" in typed else plan_to_search(typed)
    return load_site_plan(typed) if command == "doctor" else load_plan(**typed)


@pytest.mark.parametrize("command", ["run", "advise", "doctor"])
def test_a_command_can_plan_with_each_flag_that_it_lists(command, capsys):
    flags = [flag for flag in listed_by(f"{command} --help-all", capsys) if flag in OPTIONS]
    assert "--server" in flags
    for flag in flags:
        assert plan(command, [*([SITE] if command == "doctor" else []), *use_of(flag)])


def test_advise_takes_a_list_wherever_its_help_shows_one(capsys):
    listed = listed_by("advise --help-all", capsys)
    for flag in (each.flag for each in AXES.values() if each.flag in listed):
        words = use_of(flag)
        usual = OPTIONS[flag].default or {"--server": "127.0.0.1:2"}.get(flag, "0")
        two = [f"{word},{usual}" if word.startswith(f"{flag}=") else word for word in words]
        if listed[flag].endswith(",..."):
            assert plan("advise", two)
        else:
            with pytest.raises(MdsbenchError, match=f"Give {flag} one value"):
                plan("advise", two)


@pytest.mark.parametrize("flag", ["--rate", "--writers", "--deadline", "--until-late"])
def test_advise_says_why_it_refuses_a_flag_that_it_does_not_list(flag, capsys):
    assert flag not in listed_by("advise --help-all", capsys)
    assert main(["advise", *use_of(flag)]) == 2
    assert "advice is about" in capsys.readouterr().err


def test_a_slip_is_not_answered_with_a_flag_that_would_be_refused(capsys):
    for command, is_offered in (("run", True), ("advise", False)):
        assert main([command, "--writerz=1"]) == 2
        assert ("'--writers'" in capsys.readouterr().err) == is_offered


def test_a_test_can_plan_with_each_of_pytests_options():
    class Group(argparse.ArgumentParser):
        addoption = argparse.ArgumentParser.add_argument

        def getgroup(self, *_):
            return self

    options.add_to(parser := Group())
    for flag in OPTIONS:
        parsed = vars(parser.parse_args([f"--mdsbench{word[1:]}" for word in use_of(flag)]))
        typed = {n: parsed[f"mdsbench_{n}"] for n in AXES | SETTINGS if parsed[f"mdsbench_{n}"]}
        call = FixtureCall(None, None, {})
        assert call.plan(typed) and call.as_written(typed)
