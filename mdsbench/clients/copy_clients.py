"""The clients that make a local HDF5 copy, and those that read it.

Each shot is one file, so that clients write side by side and a crash spoils no finished shot. In
it, `TREE/SIGNAL/data` is a value, beside extras such as `dim_of`. Only client hosts import h5py.
"""

import os
import pickle
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdsbench.clients.checks import Answer, as_array, gap_in
from mdsbench.clients.failures import GaveUpError, describe
from mdsbench.clients.pass_client import PassClient
from mdsbench.clients.requests import ClientIndex, ReadRequest
from mdsbench.clients.shared_state import NONE
from mdsbench.engines.base import Engine
from mdsbench.engines.thin import AnswerError
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.private_folder import place_on_a_disk
from mdsbench.model.copies import NO_H5PY
from mdsbench.model.tally import NO_ROOM, Ledger

if TYPE_CHECKING:
    from mdsbench.clients.process import ClientProcess

_SPARE_SHARE, _MOST_SPARE_BYTES = 0.05, 1e9
"""So much of the disk is left to its other users."""
_FOR_MORE_ROOM = "Give fewer shots, or set TMPDIR to a folder on a local disk with more room"


class _ClientOfACopy(PassClient):
    def __init__(self, process: "ClientProcess", index: ClientIndex, slot: int) -> None:
        import h5py

        super().__init__(process, index, slot)
        assert self._job.copy is not None
        self._h5py, self._copy = h5py, self._job.copy
        self._folder = Path(self._copy.folders[index.number])
        self._parts = ("data", *self._job.extras)
        self._file: Any = None

    def _hand(self) -> Iterator[ReadRequest]:
        return (each for each in super()._hand() if each.shot in self._copy.due)

    def _path_of(self, shot: int) -> Path:
        return self._folder / f"{shot}.h5"

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        began = self._timer.begin_step()
        yield
        self._tally.add_step(name, self._timer.end_step() - began)


class CopyMaker(_ClientOfACopy):
    """A thin client that stores each answer. Storing is timed, and looking for room is not."""

    def _read_shot(self, requests: Iterable[ReadRequest]) -> Ledger:
        requests = list(requests)
        # A spare client copies the same shot as another does.
        draft = self._folder / f"draft-{self._index.number}"
        with self._storing():
            self._file = self._h5py.File(draft, "w", locking=False)
        ledger = super()._read_shot(requests)
        with self._storing():
            self._file.close()
            draft.replace(self._path_of(requests[0].shot))
        return ledger

    def _make_request(self, request: ReadRequest) -> tuple[float, list[int]]:
        outcome = self._reader.read(request)
        if outcome[1]:  # A missing shot has no answers, and its file no group for the tree.
            for position, text, answer in zip(
                request.signals, request.expressions, self._reader.answers, strict=True
            ):
                self._store(f"{request.tree}/{position}", gap_in(text, answer), answer)
        return outcome

    def _store(self, name: str, gap: str | None, answer: Answer) -> None:
        arrays = {
            part: _storable(as_array(value))
            for part, value in zip(self._parts, answer, strict=False)
            if not (gap or value is None or isinstance(value, Exception))
        }
        with self._storing(sum(each.nbytes for each in arrays.values())):
            group = self._file.create_group(name)
            if gap:
                group.attrs["gap"] = np.bytes_(gap.encode(errors="replace"))
            for part, array in arrays.items():
                # HDF5 crashes if the collector closes a dataset that could not be written.
                dataset = group.create_dataset(part, data=array)
                dataset.id.close()

    @contextmanager
    def _storing(self, size: int = 0) -> Iterator[None]:
        """Meanwhile the client is in no shot, so that none is blamed for the disk's trouble."""
        shot = self._timer.shot
        self._timer.enter_shot(NONE)
        try:
            if size > room_in(self._folder):
                raise OSError("it would leave the disk almost full")
            with self._step("store"):
                yield
        except Exception as error:  # h5py has several kinds for a write that failed.
            reason = f"{self._folder.parents[1]} cannot hold it ({_cause_of(error)})"
            raise GaveUpError(NO_ROOM, f"{reason}. {_FOR_MORE_ROOM}") from None
        self._timer.enter_shot(shot)


class CopyReader(_ClientOfACopy):
    """It never tells the pool which shot it is in, since a fault here is no fault of a shot."""

    def _prepare(self) -> None:
        self._head_start_s = 0

    def _read_shot(self, requests: Iterable[ReadRequest]) -> Ledger:
        self._missing: set[str | None] = set()
        ledger = super()._read_shot(requests)
        self._close()
        return ledger

    def _make_request(self, request: ReadRequest) -> tuple[float, list[int]]:
        if request.tree in self._missing:
            return 0, []
        try:
            if self._job.habit != "reuse":
                self._close()
            if self._file is None:
                with self._step("open"):
                    self._file = self._h5py.File(self._path_of(request.shot), "r", locking=False)
            began = self._timer.begin_step()
            answers = [self._load(f"{request.tree}/{each}") for each in request.signals]
            ended = self._timer.end_step()
        except Exception as error:
            raise GaveUpError("error", f"the copy cannot be read: {describe(error)}") from None
        if not all(answers):
            self._missing.add(request.tree)
            self._tally.add_step("missing", ended - began)
            self._tally.ledger.add_missing_shot(str(request.tree), request.shot)
            return 0, []
        return ended, self._job.task.checker.judge(
            request, answers, (ended - began, 0), self._tally
        )

    def _load(self, name: str) -> Answer:
        """The answer is empty if the shot had no such tree."""
        datasets = [self._file.get(f"{name}/{part}") for part in self._parts]
        if datasets[0] is None:
            group = self._file.get(name)
            return [] if group is None else [AnswerError(group.attrs["gap"].decode())]
        return [None if each is None else _restored(each[...]) for each in datasets]

    def _close(self) -> None:
        if self._file is not None:
            with self._step("close"):
                self._file.close()
            self._file = None


def _cause_of(error: Exception) -> str:
    found = re.search("error message = '(.+?)'", str(error))
    return found[1] if found else str(error)[:200]


def _storable(array: Any) -> Any:
    """HDF5 has no type for a TDI list, whose items are unlike each other."""
    return np.void(pickle.dumps(array)) if array.dtype.hasobject else array


def _restored(array: Any) -> Any:
    return pickle.loads(array.tobytes()) if array.dtype.kind == "V" else array


def room_in(folder: Path) -> float:
    disk = shutil.disk_usage(folder)
    return disk.free - min(_MOST_SPARE_BYTES, _SPARE_SHARE * disk.total)


# The rest are probes.


def check_this_host(_: Engine) -> None:
    """Raises unless a copy can be begun here."""
    try:
        import h5py  # noqa: F401
    except ImportError:
        raise MdsbenchError(NO_H5PY) from None
    if room_in(place := place_on_a_disk()) <= 0:
        raise MdsbenchError(f"{place} has no room for a copy. {_FOR_MORE_ROOM}")


def flush(folder: str, _: Engine) -> int:
    """Returns the copy's size. Left to the kernel, its writing would fall in some later round."""
    paths = list(Path(folder).glob("*.h5"))
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
    return sum(path.stat().st_size for path in paths)
