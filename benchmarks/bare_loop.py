"""What a user would write to time a thin client, with the same check as mdsbench makes."""

import time

from mdsbench.clients.checks import digest
from mdsbench.engines.base import Engine


def read_for(
    seconds: float, server: str, shot: int, node: str, engine: Engine
) -> tuple[float, float]:
    """Reads a second, and the check's share of the time."""
    library = __import__("MDSplus" if engine.name == "mdsplus" else "mdsthin")
    connection = library.Connection(server)
    connection.openTree("mdsbench", shot)
    expected = digest(connection.get(node).data())
    connection.get(node).data()
    reads, checking_s, began = 0, 0.0, time.monotonic()
    while (now := time.monotonic()) - began < seconds:
        value = connection.get(node).data()
        arrived = time.monotonic()
        if digest(value) != expected:
            raise ValueError(f"{node} changed")
        checking_s += time.monotonic() - arrived
        del value
        reads += 1
    return reads / (now - began), checking_s / (now - began)
