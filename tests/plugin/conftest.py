import json

import pytest
import scipy.special  # noqa: F401  pytester unloads what a test imports, and numpy loads only once.

from tests.support import flags, python_m

# pytest-benchmark takes a second to describe the CPU, each time that it saves or compares.
CONFTEST = """
import pytest

@pytest.hookimpl(tryfirst=True)
def pytest_benchmark_generate_machine_info():
    return {}
"""


class Project:
    """A user's folder of tests, run by a pytest of its own."""

    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        pytester.makeconftest(CONFTEST)

    def write(self, source):
        self.pytester.makepyfile(test_site=source)

    def run(self, *arguments, prefix=(), **options):
        ours = [each.replace("--", "--mdsbench-", 1) for each in flags(**options)]
        ended = python_m("pytest", "-ra", "--basetemp=.temporary", *ours, *arguments, prefix=prefix)
        lines = ended.stdout.splitlines(), ended.stderr.splitlines()
        done = pytest.RunResult(ended.returncode, *lines, duration=0)
        print(ended.stdout, ended.stderr)
        done.text = f"{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.text
        return done

    def records(self, name="out.json"):
        saved = json.loads((self.path / name).read_text())
        return {each["fullname"]: each for each in saved["benchmarks"]}


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    # Only the plugins under test, since others take longer to load than a brief run takes.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:hypothesispytest -p no:cacheprovider")
    return Project(pytester)
