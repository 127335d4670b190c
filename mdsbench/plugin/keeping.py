"""`--mdsbench-output`: every night's result is kept, and one name always leads to the latest.

DIR/TEST/20260301T020000Z.json    a night
DIR/TEST.json                     a link to the latest
"""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from mdsbench.analysis.summary import is_measured
from mdsbench.files import sole_writer, write_atomically
from mdsbench.inputs.results import load_result
from mdsbench.runner.saving import check_output


def latest_file(folder: Path, test: str) -> Path:
    stem = re.sub(r"[^\w.=-]+", "_", test).strip("_")
    return folder / f"{stem}.json"


@contextmanager
def nightly_file(folder: Path | None, test: str) -> Iterator[Path | None]:
    """Gives tonight's file. If something measured is saved there, it becomes the latest."""
    if folder is None:
        yield None
        return
    latest = latest_file(folder, test)
    nights = latest.with_suffix("")
    if not latest.is_symlink():
        check_output(latest)
    with sole_writer(latest):
        tonight = _unused_name(nights, datetime.now(UTC))
        try:
            yield tonight
        finally:
            if tonight.exists() and is_measured(load_result(tonight)):
                _keep_earlier(latest, nights)
                _lead(latest, tonight)


def _unused_name(nights: Path, moment: datetime) -> Path:
    stamp = f"{moment:%Y%m%dT%H%M%SZ}"
    names = itertools.chain([stamp], (f"{stamp}_{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := nights / f"{name}.json").exists())


def _keep_earlier(latest: Path, nights: Path) -> None:
    """mdsbench 0.1.0 saved its only result under the name that is to become the link."""
    if latest.is_file() and not latest.is_symlink() and (content := latest.read_bytes()):
        same_size = [each for each in nights.iterdir() if each.stat().st_size == len(content)]
        if not any(each.read_bytes() == content for each in same_size):
            saved = datetime.fromtimestamp(latest.stat().st_mtime, UTC)
            write_atomically(_unused_name(nights, saved), content)


def _lead(latest: Path, tonight: Path) -> None:
    link = latest.with_name(f".{os.urandom(6).hex()}.link")
    try:
        link.symlink_to(tonight.relative_to(latest.parent))
    except OSError:  # Some file systems have no links. A history counts the copy once.
        write_atomically(latest, tonight.read_bytes())
    else:
        link.replace(latest)
