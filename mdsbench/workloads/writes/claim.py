"""One run at a time has a site's scratch folder, from whichever machine it comes.

The run keeps a connection on which the server holds the lock of a file in the folder. The lock
ends with the connection's mdsip, and so with a run that is killed. `mdsip -m` keeps such a lock,
and so does a server whose client has lost its power. So the run also rewrites the file every
second, and a claim that has stopped changing is taken over too.
"""

import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

from mdsbench.engines.base import Engine, Target
from mdsbench.engines.writing import Keeper
from mdsbench.errors import MdsbenchError, printable
from mdsbench.workloads.writes.folders import CLAIM_FILE

SILENCE_SECONDS = 15
_BEAT_SECONDS, _LOOK_SECONDS = 1, 0.25


class Claim:
    """A service on a client's host, which holds a folder for one run."""

    def __init__(self, engine: Engine, target: Target, run: str) -> None:
        engine.load()
        self._engine, self._target, self._run = engine, target, run
        self._is_over = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        """A connection works only in the thread that made it."""
        self._beats = itertools.count()

    def take(self, folder: str) -> bool:
        """Raises if another run has the folder. It is False if this run has it already."""
        self._path = f"{folder}/{CLAIM_FILE}"
        is_taken = self._thread.submit(self._take, folder).result()
        if is_taken:
            self._holding = self._thread.submit(self._hold)
        return is_taken

    def release(self) -> None:
        self._is_over.set()
        wait([self._holding])  # If it failed, the server has gone, and the run has said so.

    def _take(self, folder: str) -> bool:
        with ExitStack() as cleanup:
            self._keeper = cleanup.enter_context(closing(self._engine.keeper(self._target)))
            if self._is_ours():  # Two of the run's servers share the folder.
                return False
            self._clear_a_dead_claim(folder)
            self._descriptor = self._new_claim(folder)
            cleanup.pop_all()
        return True

    def _hold(self) -> None:
        with closing(self._keeper) as keeper:
            while not self._is_over.wait(_BEAT_SECONDS):
                self._beat(self._descriptor)
            if self._is_ours():
                keeper.remove_file(self._path)
            keeper.close_file(self._descriptor)

    def _is_ours(self) -> bool:
        return _run_in(self._keeper.read_file(self._path)) == self._run

    def _clear_a_dead_claim(self, folder: str) -> None:
        keeper, seen = self._keeper, self._keeper.read_file(self._path)
        if (descriptor := keeper.open_file(self._path)) is None:
            return
        try:
            deadline = time.monotonic() + SILENCE_SECONDS
            while True:
                is_dead = keeper.lock_file(descriptor) or time.monotonic() > deadline
                if (now := keeper.read_file(self._path)) is None:  # Its run has just ended.
                    return
                if now != seen:
                    raise _in_use(self._target, folder, now)
                if is_dead:
                    keeper.remove_file(self._path)
                    return
                time.sleep(_LOOK_SECONDS)
        finally:
            keeper.close_file(descriptor)

    def _new_claim(self, folder: str) -> int:
        keeper = self._keeper
        if (descriptor := keeper.open_file(self._path, is_new=True)) is not None:
            keeper.lock_file(descriptor)
            self._beat(descriptor)
        found = keeper.read_file(self._path)
        if descriptor is not None and _run_in(found) == self._run:
            return descriptor
        if descriptor is not None:
            keeper.close_file(descriptor)
        if found or (found == "" and descriptor is None):  # Another run was quicker.
            raise _in_use(self._target, folder, found)
        raise MdsbenchError(
            f"{printable(self._path)} cannot be made on {self._target.server}. Check that its disk "
            "has room, and that the account to which mdsip maps this user can write there"
        )

    def _beat(self, descriptor: int) -> None:
        text = f"{self._run} {next(self._beats):09} {socket.gethostname()}\n"
        self._keeper.overwrite_file(descriptor, text)


def check_not_taken(keeper: Keeper, target: Target, folder: str, run: str) -> None:
    """A run that was cut off for long may have lost its folder, and must leave it alone."""
    if (found := keeper.read_file(f"{folder}/{CLAIM_FILE}")) and _run_in(found) != run:
        raise _in_use(target, folder, found)


def _run_in(claim: str | None) -> str:
    return (claim or "").partition(" ")[0]


def _in_use(target: Target, folder: str, claim: str) -> MdsbenchError:
    origin = "".join(f" from {host}" for host in claim.split()[2:3])
    return MdsbenchError(
        printable(f"another run{origin} is writing in {folder} on {target.server}. Wait for it")
    )
