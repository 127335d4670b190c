import shutil
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    for stored in Path(__file__).parent.glob("stored*.tar.xz"):
        with tarfile.open(stored) as archive:
            for member in archive:
                path = folder / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(autouse=True)
def users_folder(unpacked, tmp_path, monkeypatch):
    """Each test works in its own copy of what users of earlier releases stored."""
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "user"))
