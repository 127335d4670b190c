import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.conftest import needs_mdsplus
from tests.preloaded import preload
from tests.support import background, measure
from tests.writes import stand_in as stand_in_engine

QUICK = {"testbed": "loopback", "mode": "thin", "workload": "small", "write_samples": 2000}
ALONE = {"clients": 0, "writers": 1}


@pytest.fixture
def stand_in(monkeypatch):
    """The builtin engine writes, here and in every process that the test starts."""
    paths = [
        Path(__file__).with_name("site"),
        Path(__file__).parents[2],
        os.environ.get("PYTHONPATH"),
    ]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, filter(None, paths))))
    stand_in_engine.install(monkeypatch.setattr)
    preload()


@pytest.fixture(params=["stand-in", pytest.param("mdsplus", marks=needs_mdsplus)])
def writing_engine(request):
    """The name of each engine that can write here."""
    if request.param == "mdsplus":
        return "mdsplus"
    request.getfixturevalue("stand_in")
    return "builtin"


def write(plan=None, **options):
    return measure(plan, **QUICK | options)


@contextmanager
def served(*flags, engine="builtin", **environment):
    """The address of a server of the fixtures on loopback."""
    options = ["--listen=127.0.0.1:0", f"--engine={engine}", "--samples=50000", *flags]
    with background("serve", *options, **environment) as running:
        line = running.process.stdout.readline()
        assert line, running.finish()
        yield re.search(r" on (\S+) ", line)[1]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
