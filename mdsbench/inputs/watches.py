"""Reading what `watch` saved."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from mdsbench.errors import MdsbenchError
from mdsbench.files import read_bytes
from mdsbench.model.watch import WATCH_FORMAT, Watch

SIGNATURE = rb'(?:\xef\xbb\xbf)?\s*\{\s*"mdsbench_watch"\s*:\s*(\d{1,9})'
_LARGEST_BYTES, _MOST_STEPS = 100_000_000, 10_000


def is_watch(path: Path) -> bool:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(re.match(SIGNATURE, file.read(100)))
    return False


def refuse_a_watch(path: Path) -> None:
    """For the commands that take another kind of file."""
    if is_watch(path):
        raise MdsbenchError(f"{path} is a saved watch. Give it to `show` or `report`")


def load_watch(path: Path) -> Watch:
    content = read_bytes(path, _LARGEST_BYTES)
    if (found := re.match(SIGNATURE, content)) and int(found[1]) > WATCH_FORMAT:
        raise MdsbenchError(f"{path} is from a later mdsbench. Upgrade mdsbench")
    try:
        watch = msgspec.json.decode(content.decode("utf-8-sig"), type=Watch)
        if not 0 < watch.seconds <= _MOST_STEPS * watch.step_s:
            raise ValueError("its length and its step do not agree")
    except (msgspec.DecodeError, ValueError) as error:
        raise MdsbenchError(f"{path} is not a whole saved watch ({error}). Copy it again") from None
    return watch
