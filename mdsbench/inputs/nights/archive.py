"""Finding the saved runs in files and folders. A file that cannot be used stops nothing."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from mdsbench.errors import MdsbenchError
from mdsbench.files import read_bytes
from mdsbench.inputs.nights.outline import night_of_result
from mdsbench.inputs.nights.saved_run import night_of_saved_run
from mdsbench.inputs.results import LARGEST_BYTES
from mdsbench.model.night import Night, SavedNights

_RESULT = re.compile(rb'{"format":\d+,"mdsbench":"[^"]*","started":"[^"]*","plan":')


def load_archive(
    paths: Sequence[Path], since: datetime | None = None, apart_from: Path | None = None
) -> SavedNights:
    """Folders are searched to any depth. A run that is found twice counts once.

    The run in the file `apart_from` is left out, under whatever name it is found.
    """
    nights: dict[object, Night] = {}
    unread: dict[Path, str] = {}
    for file in dict.fromkeys(file for path in paths for file in _files_in(path, unread)):
        try:
            night = _load_night(file)
        except MdsbenchError as error:
            unread[file] = str(error)
            continue
        if since is None or night.started >= since:
            nights.setdefault(_identity(night), night)
    if apart_from and apart_from.is_file():
        nights.pop(_identity(_load_night(apart_from)), None)
    return SavedNights(sorted(nights.values(), key=lambda each: (each.started, each.file)), unread)


def load_some(
    paths: Sequence[Path], since: datetime | None = None, apart_from: Path | None = None
) -> SavedNights:
    """The same as `load_archive`, but it is an error if no run is found."""
    archive = load_archive(paths, since, apart_from)
    if archive.nights:
        return archive
    when = f" since {since:%Y-%m-%d %H:%M} UTC" if since else ""
    when += f" other than {apart_from}" if apart_from else ""
    example = next((f" ({file}: {why})" for file, why in archive.unread.items()), "")
    raise MdsbenchError(
        f"there is no saved run in {', '.join(map(str, paths))}{when}{example}. Give the results "
        "of `mdsbench run` or --mdsbench-output, or pytest-benchmark's saved runs"
    )


def is_history(path: Path) -> bool:
    """Whether it is a folder or a run of pytest-benchmark's, as opposed to one result."""
    try:
        return path.is_dir() or (path.is_file() and not _load_night(path).is_result)
    except MdsbenchError:
        return False


def _identity(night: Night) -> object:
    return night.started, tuple((each.test, each.case, each.rate) for each in night.measurements)


def _files_in(path: Path, unread: dict[Path, str]) -> Iterator[Path]:
    if not path.exists():
        raise MdsbenchError(f"there is no {path}. Check the path")
    if not path.is_dir():
        yield path
        return

    def note(error: OSError) -> None:
        unread[Path(error.filename)] = f"it cannot be read ({error.strerror})"

    found = []
    for folder, _, names in os.walk(path, onerror=note):
        # Hidden files are those that editors and macOS leave beside the real ones.
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    # Links come last, so that a night is known by its own file and not by the link to the latest.
    for file in sorted(found, key=lambda each: (each.is_symlink(), each)):
        if file.suffix.lower() == ".json" and not file.is_fifo():
            yield file


def _load_night(file: Path) -> Night:
    content = read_bytes(file, LARGEST_BYTES).removeprefix(codecs.BOM_UTF8)
    if not content or content.isspace():
        raise MdsbenchError("it is empty")
    try:
        # Only a result starts so. Asking each file for its keys would read it once more.
        if _RESULT.match(content):
            return night_of_result(file, content)
        keys = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        if {"mdsbench", "plan"} <= keys.keys():
            return night_of_result(file, content)
        if "benchmarks" in keys:
            return night_of_saved_run(file, content)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MdsbenchError(f"it is damaged ({error})") from None
    raise MdsbenchError("it is neither a result nor a run that pytest-benchmark saved")
