"""A test for each experiment, within which thin and distributed take turns and get a verdict."""

import pytest

from mdsbench.plugin.fixture import Bench
from mdsbench.runner.planning import load_plan

SEVEN = [each.name for each in load_plan("study").without_extras().experiments]


@pytest.mark.parametrize("experiment", SEVEN)
def test_study(mdsbench: Bench, experiment: str) -> None:
    mdsbench("study", experiment=experiment)
