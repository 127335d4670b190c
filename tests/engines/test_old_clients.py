"""Finding and loading the installations that sites have, played by small packages."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mdsbench.engines.installation import Installation, find_installation
from mdsbench.engines.mdsplus import MdsplusEngine
from tests.support import cli, flags, rows_of

# It uses numpy in the ways that 7.96 and 7.142 do, and that numpy has since dropped.
OLD_PACKAGE = """
import ctypes
import numpy as _N
from numpy import string_, unicode_

release_tag = "stable_release-7-96-17"
assert _N.str is str and _N.array([1], dtype="f4", copy=False).dtype == "f4"

class String(bytes):
    @classmethod
    def fromDescriptor(cls, d):
        return cls(_N.zeros(d.length).tostring())

class Data:
    def execute(text):
        return "UnKnown - Not an official MDSplus release"
"""
HIDES_ITS_ERROR = """
try:
    from numpy import no_such_name
except ImportError:
    import version
"""


def install(folder, text):
    Path(folder).mkdir(parents=True)
    Path(folder, "__init__.py").write_text(text)
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def no_real_mdsplus(monkeypatch):
    for name in ("MDSPLUS_DIR", "MDS_PATH", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    others = [folder for folder in folders if not Path(folder, "MDSplus").is_dir()]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(others))


@pytest.mark.parametrize("folder", ["python/MDSplus", "mdsobjects/python"])
def test_a_package_that_is_older_than_numpy_loads_and_reads_text(folder):
    install(f"old/{folder}", OLD_PACKAGE)
    script = """
import ctypes, json, sys, types, numpy
from mdsbench.engines.installation import find_installation
release = find_installation("old").load()
import MDSplus
text = ctypes.create_string_buffer("größe".encode())
descriptor = types.SimpleNamespace(pointer=ctypes.addressof(text), length=7)
read = MDSplus.String.fromDescriptor(descriptor)
print(json.dumps([release, read.decode(), sys.modules["numpy"] is numpy, "str" in vars(numpy)]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script])
    assert json.loads(printed) == ["7.96.17", "größe", True, False]


def test_condas_mdsplus_is_found_with_no_variable_of_its_own(monkeypatch, tmp_path):
    package = install("env/lib/python3.12/site-packages/MDSplus", OLD_PACKAGE)
    Path("env/tdi").mkdir()
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path / "env"))
    variables = find_installation(None).environment()
    assert find_installation(None) == Installation(tmp_path / "env", package)
    assert variables["MDS_PATH"] == str(tmp_path / "env/tdi")
    assert "PYTHONPATH" not in variables


def test_a_library_that_does_not_load_gives_its_innermost_cause_and_the_run_goes_on():
    install("site/python/MDSplus", HIDES_ITS_ERROR)
    options = flags(engine="auto", workload="raw", testbed="loopback", format="csv")
    done = cli("run", *options, MDSPLUS_DIR="site")
    assert "cannot import name 'no_such_name' from 'numpy'" in done.stderr
    assert "No module named 'version'" not in done.stderr
    assert "pip install 'numpy<2'" in done.stderr or "PYTHON=python3.12" in done.stderr
    assert [(row["engine"], row["status"]) for row in rows_of(done.stdout)] == [
        ("builtin", "ok")
    ] * 2
    assert cli("run", *options, "--engine=mdsplus", MDSPLUS_DIR="site").returncode == 2


def test_a_missing_system_library_is_named_though_the_package_hides_it():
    install("site/python/MDSplus", "raise Exception('Could not find library: MdsShr')")
    Path("site/lib").mkdir()
    shared = ["cc", "-shared", "-x", "c", os.devnull, "-Wl,--no-as-needed"]
    subprocess.run([*shared, "-o", "libgone.so"], check=True)
    subprocess.run([*shared, "-L.", "-lgone", "-o", "site/lib/libMdsShr.so"], check=True)
    done = cli("run", *flags(engine="auto", workload="raw", testbed="loopback", mdsplus_dir="site"))
    assert done.returncode == 2
    assert "libgone.so: cannot open shared object file" in done.stderr


@pytest.mark.parametrize(("release", "works"), [("7.96.17", False), ("7.142.81", True)])
def test_old_clients_are_spared_compressed_answers(release, works):
    engine = MdsplusEngine(Installation(None, None))
    assert (engine.why_not_compressed(release, of_files=False) is None) == works


@pytest.mark.parametrize(
    ("line", "requirement"),
    [("from numpy import string_ as b", "numpy<2"), ("    from numpy import string_", "numpy")],
)
def test_the_set_up_script_picks_the_numpy_that_the_package_needs(request, line, requirement):
    Path(install("site/python/MDSplus", ""), "version.py").write_text(line)
    script = f"source {request.config.rootpath}/scripts/environment.sh; numpy_for_mdsplus"
    printed = subprocess.check_output(["bash", "-c", f"MDSPLUS_DIR=site; {script}"], text=True)
    assert printed.strip().partition(";")[0] == requirement


def test_doctor_reads_an_array_in_every_mode():
    done = cli("doctor", "--engine=builtin", COLUMNS="200")
    assert done.returncode == 0
    assert done.stdout.count("reads an array right") == 5
