"""The sysctls that mdsbench may touch, and reading and writing them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mdsbench.errors import MdsbenchError


@dataclass(frozen=True)
class Key:
    host_wide: bool = False
    """A network namespace cannot have a value of its own."""


RECEIVE_BUFFERS = "net.ipv4.tcp_rmem"
SEND_BUFFERS = "net.ipv4.tcp_wmem"
NO_METRICS_SAVE = "net.ipv4.tcp_no_metrics_save"

KEYS = {
    RECEIVE_BUFFERS: Key(),
    SEND_BUFFERS: Key(),
    "net.ipv4.tcp_mem": Key(host_wide=True),
    "net.core.rmem_max": Key(host_wide=True),
    "net.core.wmem_max": Key(host_wide=True),
    "net.ipv4.tcp_congestion_control": Key(),
    "net.ipv4.tcp_slow_start_after_idle": Key(),
    NO_METRICS_SAVE: Key(),
}


@dataclass(frozen=True)
class Sysctls:
    root: Path = Path("/proc/sys")

    def read(self, keys: Iterable[str]) -> dict[str, str]:
        """The values, with plain spaces. Keys that this kernel lacks are left out."""
        values = {}
        for key in keys:
            with suppress(OSError):
                values[key] = " ".join(self.path(key).read_text().split())
        return values

    def write(self, values: Mapping[str, str]) -> None:
        for key, value in values.items():
            try:
                self.path(key).write_text(f"{value}\n")
            except OSError as error:
                raise MdsbenchError(f"cannot set {key} to {value}: {error.strerror}") from None

    def path(self, key: str) -> Path:
        if key not in KEYS:
            raise MdsbenchError(f"{key} is not a TCP or socket-buffer key that mdsbench may use")
        return self.root / key.replace(".", "/")
