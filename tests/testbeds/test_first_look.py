"""What the first look at a site tells a run's reader."""

import pytest

from tests.support import measure
from tests.testbeds.old_server import OldServer
from tests.testbeds.test_site import serving


@pytest.mark.parametrize("level", [0, 9])
def test_a_server_that_compresses_is_named_in_every_mode_that_works_with_it(level):
    with serving() as behind, OldServer(behind, protocol=2, level=level).running() as server:
        rows = measure(server=server, workload="small", mode="thin,distributed").rows
    assert [row.figures.status for row in rows] == ["ok", "ok"]
    named = [f"{server} compresses what it sends" in row.columns["remarks"] for row in rows]
    assert named == [bool(level)] * 2
