"""What a call measures once options override it, and what its records are called."""

import pytest

from mdsbench.plugin.fixture import QUICK_CHECK, FixtureCall, suffixes_of

pytestmark = pytest.mark.no_server

MODES = ["[mode=thin]", "[mode=distributed]"]


@pytest.mark.parametrize(
    ("written", "typed", "expected"),
    [
        ({"mode": "thin"}, {"link": "100mbit", "profile": "large-buffers"}, [""]),
        ({}, {"clients": "6"}, MODES),
        ({}, {"server": "127.0.0.1:8000", "hosts": "a,b"}, MODES),
        ({"mode": "thin"}, {"server": "127.0.0.1:1,127.0.0.1:2"}, ["[server#1]", "[server#2]"]),
        ({}, {"mode": "distributed"}, MODES[1:]),
        ({"mode": "thin", "clients": [1, 2]}, {"clients": "6"}, [""]),
        ({"mode": "thin"}, {"link": "1gbit,100mbit"}, ["[link#1]", "[link#2]"]),
        (
            {"mode": "thin", "profile": ["default", "./ours.conf"]},
            {},
            ["[profile=default]", "[profile#2]"],
        ),
    ],
)
def test_names_hold_only_what_the_test_lists(tmp_path, written, typed, expected):
    (tmp_path / "ours.conf").write_text("net.ipv4.tcp_rmem = 4096 131072 6291456\n")
    call = FixtureCall(None, None, written)
    assert suffixes_of(call.plan(typed).cases(), call.as_written(typed)) == expected


def test_a_whole_plan_names_its_experiments():
    plan = FixtureCall("study", None, {}).plan()
    names = suffixes_of(plan.cases(), plan)
    assert names[0] == "[baseline,mode=thin]"
    assert len(set(names)) == 14


@pytest.mark.parametrize(
    ("written", "overrides", "rounds"),
    [
        ({"rounds": 7}, [{"quick": True}], 1),
        ({"quick": True}, [{"rounds": "3"}], 3),
        ({"rounds": 7}, [QUICK_CHECK, {}], 1),
        ({"rounds": 7}, [QUICK_CHECK, {"rounds": "3"}], 3),
    ],
)
def test_the_last_word_on_rounds_wins(written, overrides, rounds):
    assert FixtureCall(None, None, written).plan(*overrides).settings.rounds == rounds
