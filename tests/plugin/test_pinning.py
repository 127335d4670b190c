"""What a night takes over from an earlier one, so that new shots do not end its history."""

from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench import load_plan
from mdsbench.model.plan import Picks
from mdsbench.plugin.pinning import pinned
from tests.history.nights import save
from tests.synthetic import passes

pytestmark = pytest.mark.no_server

SHOTS = list(range(1, 11))


def tonight(was_a_sample=False, **options):
    earlier = passes()
    earlier.plan = replace(earlier.plan, picks=Picks(is_sample=was_a_sample))
    files = [Path("absent.json"), save(earlier, 1)]
    plan = pinned(load_plan(**{"server": "mds1", "tree": "a", **options}), files, print)
    return [each.name for each in plan.signals], plan.shots, plan.picks.is_due


def test_a_list_keeps_its_shots_and_may_be_edited():
    assert tonight(signals="X,Y") == (["X", "Y"], SHOTS, False)
    assert tonight(signals="BP*") == (["BP*"], SHOTS, True)


def test_a_sample_keeps_its_nodes_too():
    assert tonight(was_a_sample=True) == (["X"], SHOTS, False)
    assert tonight(was_a_sample=True, shots="1-10") == (["X"], SHOTS, False)


@pytest.mark.parametrize(
    ("options", "shots"),
    [
        ({"signals": "X", "shots": "50"}, [50]),
        ({"signals": "X", "tree": "b"}, []),
        ({}, []),
        ({"was_a_sample": True, "tree": "b"}, []),
        ({"was_a_sample": True, "shots": "50"}, [50]),
    ],
)
def test_other_data_is_picked_afresh(options, shots):
    names, picked, _ = tonight(**options)
    assert picked == shots and (names == ["X"]) == ("signals" in options)
