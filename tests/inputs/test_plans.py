import json
from pathlib import Path

import pytest

from mdsbench import MdsbenchError, load_plan
from mdsbench.model.axes import AXES
from tests.support import cli

pytestmark = pytest.mark.no_server


def test_the_study_is_seven_experiments_in_both_modes():
    cases = load_plan().without_extras().cases()
    assert [(c.workload, c.clients, c.compression, c.profile) for c in cases[::2]] == [
        ("raw", 1, "on", "default"),
        ("raw", 6, "on", "default"),
        ("math", 6, "on", "default"),
        ("indirect", 6, "on", "default"),
        ("ptdata", 6, "on", "default"),
        ("raw", 1, "off", "default"),
        ("raw", 6, "on", "large-buffers"),
    ]
    assert [case.mode for case in cases] == ["thin", "distributed"] * 7


def test_a_workload_alone_makes_one_experiment_with_the_defaults():
    cases = load_plan(workload="math").cases()
    assert [
        (c.mode, c.clients, c.compression, c.wire_compression, c.profile, c.link) for c in cases
    ] == [
        ("thin", 1, "on", 0, "default", "1gbit"),
        ("distributed", 1, "on", 0, "default", "1gbit"),
    ]


def test_an_axis_flag_overrides_the_whole_plan():
    cases = load_plan("study", clients="2, 3,2", link="1000Mbit").cases()
    assert len(cases) == 36
    assert {(case.clients, case.link) for case in cases} == {(2, "1gbit"), (3, "1gbit")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plan_file_crosses_its_axes_and_takes_settings(encoding):
    text = 'rounds = 3\nmode = "thin"\n[[experiment]]\nclients = [1, 2]\nwire-compression = "0,5"\n'
    Path("mine.toml").write_text(text, encoding=encoding, newline="\r\n")
    plan = load_plan("mine.toml", duration="90s")
    assert (plan.settings.rounds, plan.settings.duration) == (3, 90)
    assert [(c.clients, c.wire_compression) for c in plan.cases()] == [
        (1, 0),
        (1, 5),
        (2, 0),
        (2, 5),
    ]


@pytest.mark.parametrize(
    ("text", "options", "least_pass_s"),
    [
        ("rounds = 2", {}, 0),
        ("rounds = 2", {"duration": 1}, 1),
        ("duration = 3", {}, 3),
        ("duration = 3", {"quick": True}, 0),
        ("duration = 3", {"quick": True, "duration": 2}, 2),
    ],
)
def test_only_a_duration_that_was_asked_for_repeats_a_pass(text, options, least_pass_s):
    Path("mine.toml").write_text(text)
    assert load_plan("mine.toml", **options).least_pass_s == least_pass_s


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[experiment]]\nclinets = 2", "Did you mean 'clients'"),
        ("round = 2", "Did you mean 'rounds'"),
        ("[[experiments]]", "Did you mean 'experiment'"),
        ("[experiment]\nclients = 2", r"\[\[experiment\]\]"),
        ("[[experiment]]\nrounds = 2", "Move it to the top"),
        ("[[experiment]]\nclients = []", "at least one"),
        ("[[experiment]]\nclients = 1.5", "not a whole number"),
        ("[[experiment]]\nname = 'a'\n[[experiment]]\nname = 'a'", "two experiments"),
        ("[[experiment]]\nname = 'load'\n[[experiment]]\nagainst = 'lode'", "Did you mean 'load'"),
        ("clients = ", "not valid TOML"),
        ("# nothing", "the plan is empty"),
    ],
)
def test_a_bad_plan_names_its_file_and_its_fault(text, message):
    Path("bad.toml").write_text(text)
    with pytest.raises(MdsbenchError, match=f"bad.toml.*{message}"):
        load_plan("bad.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --workload rwa", "Did you mean 'raw'"),
        ("run --mode distribted", "Did you mean 'distributed'"),
        ("run --profile large-bufers", "Did you mean 'large-buffers'"),
        ("run stduy", "Did you mean 'study'"),
        ("run --clinets 3", "Did you mean '--clients'"),
        ("replay fetch.mdsrec", "Use `mdsbench run --replay FILE`"),
        ("upgrade", "Use `mdsbench run upgrade`"),
        ("rnu", "Did you mean 'run'"),
        ("run --format cvs", "Did you mean 'csv'"),
        ("run --clients 0", "Give 1 or more"),
        ("run --samples 2,000,000", "Write one number without them"),
        ("advise --rate 5", "Drop it"),
        ("run --duration nan", "not a usable duration"),
        ("run --link fast", "1gbit"),
        ("run --tcp-window 4default", "not a size"),
        ("run --dry-run --server a:1 --tune-hosts all", "Add --server-host"),
        ("run --dry-run --server a:1 --link 1gbit", "link cannot be shaped"),
        ("run --dry-run --server a:1 --cache cold", "--cache applies only to servers that"),
        ("run --dry-run --testbed loopback --profile 10g", "needs --tune-hosts"),
        ("tuning aply", "Did you mean 'apply'"),
        ("run --quick --rounds 3", "one round"),
        ("run missing.toml", "cannot read missing.toml"),
    ],
)
def test_bad_input_stops_before_anything_starts(arguments, message):
    done = cli(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not list(Path().iterdir())


def test_a_dry_run_lists_the_hosts_and_names_flags_that_do_nothing():
    Path("hosts.csv").write_text("host,cores\nnode01,16\nnode02,16\n")
    options = ["--workload=raw", "--server=a:1", "--hosts=hosts.csv", "--batch=5", "--trees=x"]
    done = cli("run", "--dry-run", "--format=json", *options)
    assert json.loads(done.stdout)["hosts"] == ["node01", "node02"]
    assert "--batch has no effect without --mode getmany" in done.stderr
    assert "--trees has no effect with --server" in done.stderr


def test_a_dry_run_says_which_cases_would_be_skipped():
    done = cli("run", "--dry-run", "--server=a:1")
    assert done.returncode == 0
    assert "2 cases would be skipped: a profile would change real hosts" in done.stderr


def test_a_dry_run_lists_every_axis_of_every_case_and_writes_nothing():
    listed = json.loads(cli("run", "--dry-run", "--format", "json").stdout)
    assert len(listed["cases"]) == 18
    assert set(listed["cases"][0]) == {"experiment", *AXES}
    assert not list(Path().iterdir())
