"""A site's own data, from --mdsbench-tree, --mdsbench-signals or --mdsbench-archive."""

import pytest

from mdsbench.plugin.fixture import Bench


def test_own_data(mdsbench: Bench, pytestconfig: pytest.Config) -> None:
    mdsbench(mode=pytestconfig.getoption("mdsbench_mode") or ["thin", "getmany", "distributed"])
