"""What `_calls.c` counts in a client's calls. Every count stays 0 where it is not loaded."""

import ctypes
import os
from importlib.util import find_spec
from pathlib import Path

_libraries = ctypes.CDLL(None)
_IS_LOADED = hasattr(_libraries, "mdsbench_round_trips")
if _IS_LOADED:
    _libraries.mdsbench_round_trips.restype = ctypes.c_void_p
    _libraries.mdsbench_connections.restype = ctypes.c_int64
    _libraries.mdsbench_bytes_received.restype = ctypes.c_int64


def _library() -> str:
    """The counter's file. There is none where mdsbench was installed without a C compiler."""
    found = find_spec("mdsbench.clients._calls")
    return str(found.origin) if found else ""


def preloading(_agent: object) -> dict[str, str]:
    """For a host's agent to call: the environment in which a new process there counts."""
    if not _library():
        return {}
    return {"LD_PRELOAD": f"{_library()} {os.environ.get('LD_PRELOAD', '')}"}


def restore_environment() -> None:
    """Leave only the user's own preloads, for the result to record and for ssh to inherit."""
    preloads, package = os.environ.pop("LD_PRELOAD", "").split(), Path(__file__).parents[1]
    if others := " ".join(each for each in preloads if not Path(each).is_relative_to(package)):
        os.environ["LD_PRELOAD"] = others


def round_trips_of_this_thread() -> ctypes.c_int64:
    """A live count, which costs no call to read."""
    if not _IS_LOADED:
        return ctypes.c_int64()
    return ctypes.c_int64.from_address(_libraries.mdsbench_round_trips())


def connections() -> int:
    """The TCP connections that this process and its forked children have tried so far."""
    return int(_libraries.mdsbench_connections()) if _IS_LOADED else 0


def bytes_received() -> int:
    """What this process and its forked children have received on sockets so far."""
    return int(_libraries.mdsbench_bytes_received()) if _IS_LOADED else 0
