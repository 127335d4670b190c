import os
import signal
from contextlib import ExitStack, closing

import matplotlib
import pytest

from mdsbench.clients.pool import ClientPool
from mdsbench.engines.choice import choose_engine
from mdsbench.engines.mdsplus import find_mdsplus
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.host import local_host
from mdsbench.hosts.processes import importing
from tests.preloaded import preload
from tests.support import lab_problem, start

NO_MDSPLUS = "real MDSplus is not installed (set MDSPLUS_DIR)"
needs_mdsplus = pytest.mark.skipif(find_mdsplus(None) is None, reason=NO_MDSPLUS)
ENGINES = ["builtin", pytest.param("mdsplus", marks=needs_mdsplus)]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with importing():
        return (yield)


def pytest_terminal_summary(terminalreporter):
    """A pass means less without real MDSplus, so every run says whether it had one."""
    if engine := find_mdsplus(None):
        where = engine.installation.root or "Python's own path"
        terminalreporter.line(f"Real MDSplus: {release_of(engine)}, from {where}")
    else:
        skipped = terminalreporter.stats.get("skipped", [])
        count = sum(NO_MDSPLUS in str(report.longrepr) for report in skipped)
        terminalreporter.line(
            f"Real MDSplus: none was found, so {count} of the tests skipped. Set MDSPLUS_DIR"
        )


def release_of(engine):
    try:
        with closing(local_host()) as host:
            pool = host.start(engine.environment(), ClientPool, engine)
            return f"release {pool.call(ClientPool.software).engine_version}"
    except MdsbenchError as error:
        return f"one that does not load ({error})"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # Its list of fonts is slow to make.
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def signals_reach_children():
    """Under nohup or `&` these are ignored, and every command that a test starts inherits that."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def preloaded_python(private_cache, signals_reach_children):
    """It takes the environment before any test has changed it."""
    preload()


@pytest.fixture(autouse=True)
def private_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_xdist_for_children(monkeypatch):
    """A pytest that a test starts would inherit it, and turn its benchmarks off."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)


@pytest.fixture(params=ENGINES)
def engine(request):
    """The name of each engine that this machine has."""
    return request.param


@pytest.fixture
def mdsplus():
    if find_mdsplus(None) is None:
        pytest.skip(NO_MDSPLUS)
    return choose_engine("mdsplus")


@pytest.fixture
def lab():
    if problem := lab_problem():
        pytest.skip(problem)


@pytest.fixture
def host():
    with closing(local_host()) as local:
        yield local


@pytest.fixture
def serve():
    """Serves a folder of trees with the builtin engine, and gives the address."""
    with ExitStack() as servers:

        def serve(folder, **variables):
            server = start("tests.tree_server", folder, **variables)
            servers.callback(server.communicate, timeout=30)
            servers.callback(server.kill)
            return server.stdout.readline().strip()

        yield serve


@pytest.fixture
def long_wire(lab):
    try:
        os.close(os.open("/dev/net/tun", os.O_RDWR))
    except OSError as error:
        pytest.skip(f"the lab cannot delay packets: {error}")
