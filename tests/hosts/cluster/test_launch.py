from contextlib import closing
from pathlib import Path

import pytest

from mdsbench import MdsbenchError
from mdsbench.hosts.cluster.launch import Launch, Place, client_launcher
from mdsbench.model.settings import Settings


@pytest.mark.parametrize("setup", [None, "true"])
def test_a_host_that_sets_itself_up_is_not_given_our_installation(setup, monkeypatch):
    for name in ("MDSPLUS_DIR", "MDS_PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "efit_path"):
        monkeypatch.setenv(name, "/of/the/head")
    python = Path("python").resolve()
    python.write_text("#!/bin/sh\nenv > seen\n")
    python.chmod(0o755)
    settings = Settings(remote_setup=setup, remote_python=str(python))
    launch = Launch(Place("here", "here", "env -i HOST={host}"), settings)
    with closing(launch), pytest.raises(MdsbenchError):
        launch.receive(30)
    seen = Path("seen").read_text()
    assert "efit_path=/of/the/head" in seen
    assert seen.count("/of/the/head") == (1 if setup else 5)


@pytest.mark.parametrize(
    ("launcher", "setup", "cause"),
    [
        ("KEY=hunter2 ssh {host}", None, "cannot run the launcher's first word"),
        ("nosuch -p hunter2 {host}", None, "cannot run the launcher nosuch: No such file"),
        ("env A={host} cat hunter2", None, "No such file"),
        ("env A={host}", "export KEY=hunter2 )", "syntax error"),
    ],
)
def test_an_error_quotes_neither_the_launcher_nor_the_setup(launcher, setup, cause):
    settings = Settings(launcher=launcher, remote_setup=setup)
    place = Place("here", "here", launcher)
    with pytest.raises(MdsbenchError, match=cause) as error, closing(Launch(place, settings)) as it:
        it.receive(30)
    assert "hunter2" not in str(error.value)


def test_steps_overlap_without_the_flag_that_old_slurm_refuses(monkeypatch):
    srun = Path("srun").resolve()
    srun.write_text('#!/bin/sh\necho "$SLURM_OVERLAP $*" > seen\n')
    srun.chmod(0o755)
    monkeypatch.setenv("PATH", str(srun.parent), prepend=":")
    settings = Settings(hosts="slurm")
    launch = Launch(Place("node", "node", client_launcher(settings)), settings)
    with closing(launch), pytest.raises(MdsbenchError):
        launch.receive(30)
    overlap, *arguments = Path("seen").read_text().split()
    assert overlap == "1"
    assert "--overlap" not in arguments
