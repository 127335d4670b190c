"""A site's own data, from --mdsbench-signals, -tree, -archive or -replay."""

import pytest

from mdsbench.plugin.fixture import Bench


def test_own_data(mdsbench: Bench, pytestconfig: pytest.Config) -> None:
    modes = pytestconfig.getoption("mdsbench_mode")
    # A recording is played in its own mode.
    if not (modes or pytestconfig.getoption("mdsbench_replay")):
        modes, mdsbench.needs_every_case = ["thin", "getmany", "distributed"], False
    mdsbench(mode=modes)
