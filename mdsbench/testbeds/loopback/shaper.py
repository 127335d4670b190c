"""Sets the link that `_shaper.c` gives to the processes into which it is preloaded."""

import ctypes
import os
from importlib.util import find_spec

from mdsbench.errors import MdsbenchError
from mdsbench.model.link import Link

SERVER_ADDRESS, PTDATA_ADDRESS = "127.18.0.1", "127.18.0.2"
"""The library knows each server by its address, and gives it a link of its own."""
_SHARED_BYTES = 1 << 20
_IPC_PRIVATE, _IPC_RMID, _ONLY_THIS_USER = 0, 0, 0o600

_libc = ctypes.CDLL(None, use_errno=True)
_libc.shmat.restype = ctypes.c_void_p


class _Settings(ctypes.Structure):
    _fields_ = [
        ("ns_per_byte", ctypes.c_double),
        ("round_trip_ns", ctypes.c_int64),
        ("most_window_bytes", ctypes.c_int64),
        ("restarts_after_idle", ctypes.c_int64),
        ("carried_bytes", ctypes.c_int64),
    ]


def _library() -> str:
    found = find_spec("mdsbench.testbeds.loopback._shaper")
    return str(found.origin) if found else ""


def why_no_shaper() -> str | None:
    if not _library():
        return "mdsbench was installed without a C compiler. Install one, and then mdsbench again"
    if set(_library()) & set(" :"):
        return f"LD_PRELOAD cannot hold the path {_library()}. Install mdsbench in another folder"
    return None


class Shaper:
    def __init__(self) -> None:
        # Unlike a file, this memory can be marked for removal now and still be found by its id.
        self._id = _libc.shmget(_IPC_PRIVATE, ctypes.c_size_t(_SHARED_BYTES), _ONLY_THIS_USER)
        if self._id < 0:
            raise MdsbenchError(
                f"a link needs System V shared memory ({os.strerror(ctypes.get_errno())}). "
                "Raise kernel.shmmni or kernel.shmall, or use --link none"
            )
        self._settings = _Settings.from_address(_libc.shmat(self._id, None, 0))
        _libc.shmctl(self._id, _IPC_RMID, None)

    def environment(self, *, of_servers: bool) -> dict[str, str]:
        """The servers are at no distance from each other."""
        preloads = f"{_library()} {os.environ.get('LD_PRELOAD', '')}"
        side = {"MDSBENCH_SERVER_SIDE": "1"} if of_servers else {}
        return {"LD_PRELOAD": preloads, "MDSBENCH_LINKS": str(self._id), **side}

    def shape(self, link: Link, window_bytes: int, restarts_after_idle: bool = False) -> None:
        """Call this while there is no connection. TCP's window grows up to `window_bytes`."""
        settings = self._settings
        settings.ns_per_byte = 8e9 / link.bits_per_s if link.bits_per_s else 0
        settings.round_trip_ns = round(link.round_trip_s * 1e9)
        settings.most_window_bytes = window_bytes
        settings.restarts_after_idle = restarts_after_idle
        settings.carried_bytes = 0

    @property
    def carried_bytes(self) -> int:
        """Since the link was last shaped, in both directions."""
        return int(self._settings.carried_bytes)

    def close(self) -> None:
        _libc.shmdt(ctypes.byref(self._settings))
