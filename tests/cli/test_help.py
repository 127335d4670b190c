"""The guide, both kinds of help, and completion."""

import re
import shutil
import subprocess

import pytest

from mdsbench.cli import main
from mdsbench.cli.guide import EXAMPLES, GUIDE
from mdsbench.cli.jobs import JOBS
from mdsbench.cli.parser import SHELLS
from mdsbench.errors import MdsbenchError
from mdsbench.inputs import plans
from mdsbench.model.axes import AXES
from mdsbench.model.settings import SETTINGS
from tests.cli.support import check_command, commands_in, listed_by, printed_by

pytestmark = pytest.mark.no_server


def test_the_bare_command_prints_a_guide_that_fits_a_screen(capsys):
    assert main([]) == 2
    lines = capsys.readouterr().out.splitlines()
    assert "Thin or distributed?" in lines
    assert len(lines) <= 23
    assert max(map(len, lines)) < 80


@pytest.mark.parametrize("text", [GUIDE, *EXAMPLES.values()], ids=["guide", *EXAMPLES])
def test_every_example_is_a_valid_command(text):
    assert commands_in(text)
    for command in commands_in(text):
        check_command(command)


@pytest.mark.parametrize("command", ["run --client 2", "run --mode thinn", "run studdy", "shw x"])
def test_a_wrong_example_would_be_noticed(command):
    with pytest.raises(MdsbenchError):
        check_command(f"mdsbench {command}")


@pytest.mark.parametrize("command", EXAMPLES)
@pytest.mark.parametrize("flag", ["--help", "--help-all"])
def test_help_opens_with_examples_of_its_own_command(command, flag, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = printed_by(f"{command} {flag}", capsys).splitlines()
    assert len(lines) <= 46 or flag == "--help-all"
    assert lines.index("examples:") < 7
    assert f"mdsbench {command}" in lines[lines.index("examples:") + 2]
    assert max(map(len, lines)) < 80


def test_help_is_also_a_command(capsys):
    with pytest.raises(SystemExit):
        main(["help", "tuning", "apply"])
    assert capsys.readouterr().out == printed_by("tuning apply --help", capsys)


def test_a_command_without_its_action_lists_them(capsys):
    assert main(["trees"]) == 2
    assert "choose one of: build, verify" in capsys.readouterr().err


@pytest.mark.parametrize("command", EXAMPLES)
def test_help_says_where_the_other_flags_are(command, capsys):
    assert "--help-all" in printed_by(f"{command} --help", capsys)
    common, every = (listed_by(f"{command} {flag}", capsys) for flag in ("--help", "--help-all"))
    assert common.items() <= every.items()


@pytest.mark.parametrize("command", ["run", "advise", "doctor"])
def test_help_explains_the_flags_of_its_own_examples(command, capsys):
    examples = " ".join(commands_in(printed_by(f"{command} --help", capsys)))
    assert set(re.findall(r"--[\w-]+", examples)) <= listed_by(f"{command} --help", capsys).keys()


def test_the_whole_help_of_run_leaves_nothing_out(capsys):
    flags = listed_by("run --help-all", capsys)
    assert {each.flag for each in (AXES | SETTINGS).values()} <= flags.keys()


def test_a_flag_has_one_job_and_a_job_names_only_real_flags(capsys):
    named = [flag for job in JOBS for flag in job.flags]
    assert len(named) == len(set(named))
    real = {flag for each in ["", *EXAMPLES] for flag in listed_by(f"{each} --help-all", capsys)}
    assert set(named) <= real


def test_a_flag_with_no_job_is_still_listed(capsys, monkeypatch):
    monkeypatch.setattr("mdsbench.cli.help.JOBS", [j for j in JOBS if "--seed" not in j.flags])
    assert "--seed" in printed_by("run --help-all", capsys).partition("other flags:")[2]


def test_the_help_of_run_names_whatever_plans_are_shipped(capsys, monkeypatch, tmp_path):
    assert "upgrade," in printed_by("run --help", capsys).split()
    (tmp_path / "one-more.toml").touch()
    monkeypatch.setattr(plans, "shipped", lambda folder: tmp_path)
    assert "one-more," in printed_by("run --help", capsys).split()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ad", ["advise"]),
        ("run conc", ["concurrency"]),
        ("run --dry", ["--dry-run"]),
        ("run --help", ["--help", "--help-all"]),
        ("run --write-e", ["--write-every"]),
        ("advise --write-e", []),
        ("advise --tcp", ["--tcp-window"]),
        ("run --client-mdsplus o", ["old"]),
        ("run --mode th", ["thin", "thick"]),
        ("run --workload ind", ["indirect"]),
        ("run --signals my", ["my.json"]),
        ("show my", ["my.json"]),
        ("show my.json --format c", ["csv"]),
        ("tuning apply es", ["esnet"]),
    ],
)
def test_bash_completes(typed, offered, tmp_path, capsys):
    assert main(["completion", "bash"]) == 0
    (tmp_path / "my.json").touch()
    (tmp_path / "old").mkdir()
    press_tab = f"""
        COMP_WORDS=(mdsbench {typed}) COMP_CWORD={len(typed.split())}
        _shtab_mdsbench
        echo "${{COMPREPLY[@]}}"
    """
    script = capsys.readouterr().out + press_tab
    done = subprocess.run(["bash"], input=script, cwd=tmp_path, text=True, capture_output=True)
    assert (done.stdout.split(), done.stderr) == (offered, "")


@pytest.mark.parametrize("shell", SHELLS)
def test_each_shell_gets_a_script(shell, capsys):
    assert main(["completion", shell]) == 0
    script = capsys.readouterr().out
    assert "dry-run" in script
    if shutil.which(shell):
        subprocess.run([shell, "-n"], input=script, text=True, check=True)
