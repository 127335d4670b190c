"""An ordinary user's writes, with a mock sudo that runs nothing."""

import os
import subprocess

import pytest

from mdsbench.errors import MdsbenchError
from mdsbench.tuning.access import Access
from tests.tuning.conftest import RMEM, STOCK


@pytest.fixture
def sudo(tmp_path, monkeypatch):
    """Makes us unprivileged, and returns a function that lists sudo's calls."""
    mock, log = tmp_path / "bin" / "sudo", tmp_path / "log"
    mock.parent.mkdir()
    log.touch()
    mock.write_text(
        f'#!/bin/sh\nIFS="|"\necho "$*" >> {log}\n'
        '[ -z "$REFUSE" ] || { echo "sudo: a password is required" >&2; exit 1; }\n'
    )
    mock.chmod(0o755)
    monkeypatch.setenv("PATH", str(mock.parent))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(Access, "_problem", lambda *_: "Permission denied")
    monkeypatch.setattr("shutil.which", lambda name, path: f"/mock/{name}")
    return lambda: log.read_text().splitlines()


@pytest.fixture
def access(sudo, sysctls, monkeypatch):
    """To a stand-in that passes for the real thing."""
    monkeypatch.setattr("mdsbench.tuning.sysctl.PROC_SYS", sysctls.root)
    return Access(sysctls, subprocess.DEVNULL)


def test_rights_are_proved_by_setting_the_present_value(access, sudo):
    access.prove(access.settable([RMEM]))
    access.write(RMEM, "1 2 3")
    access.flush_metrics()
    assert sudo() == [
        f"-n|/mock/sysctl|-w|{RMEM}={STOCK[RMEM]}",
        f"-n|/mock/sysctl|-w|{RMEM}=1 2 3",
        "-n|/mock/ip|tcp_metrics|flush|all",
    ]


def test_a_refusal_names_its_cause_and_the_remedy(access, monkeypatch):
    monkeypatch.setenv("REFUSE", "1")
    with pytest.raises(MdsbenchError, match=r"a password is required.*sudoers"):
        access.prove({RMEM: STOCK[RMEM]})


def test_a_refused_flush_is_not_asked_for_again(access, sudo, monkeypatch):
    monkeypatch.setenv("REFUSE", "1")
    access.flush_metrics()
    access.flush_metrics()
    assert len(sudo()) == 1


def test_without_sudo(access, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MdsbenchError, match="sudo is not installed"):
        access.write(RMEM, "1 2 3")


def test_a_stand_in_never_reaches_sudo(sudo, sysctls):
    access = Access(sysctls, subprocess.DEVNULL)
    with pytest.raises(MdsbenchError, match="Permission denied"):
        access.write(RMEM, "1 2 3")
    access.flush_metrics()
    assert sudo() == []
