"""Takes the census as often as is cheap, and gives a look at the users each second."""

import os
import time
from contextlib import closing
from typing import Iterator, List, Optional

from mdsbench.hosts.on_server import server_processes
from mdsbench.hosts.on_server.census import Census
from mdsbench.hosts.on_server.ledger import Ledger, Look

_LOOK_EVERY_S, _SHORTEST_PAUSE_S = 1, 0.04
_CPU_SHARE, _MOST_SAVED_S = 0.015, 0.3


def looks(ports: List[int], logs: List[str], duration: Optional[float]) -> Iterator[Look]:
    boot = time.time() - server_processes.now()
    with closing(Census(ports, logs, boot)) as census:
        if _fault(census, logs):
            yield {"error": _fault(census, logs)}
            return
        ledger = Ledger(census, boot)
        end = census.now + (duration or float("inf"))
        is_first, pause_s, pace = True, 0.0, _Pace()
        while census.now < end:
            census.closings.wait(min(pause_s, end - server_processes.now()))
            spent_s = time.process_time()
            census.take()
            ledger.settle()
            is_due = is_first or census.now >= min(end, ledger.looked + _LOOK_EVERY_S)
            look = ledger.look() if is_due else None
            pause_s = pace.pause_after(time.process_time() - spent_s, ledger.is_in_doubt())
            is_first = False
            if look:
                yield look


def _fault(census: Census, logs: List[str]) -> str:
    host = os.uname().nodename
    for path in set(logs) - {log.path for log in census.logs.values()}:
        return f"{path} is no file that this user can read. Check --log, or use sudo"
    for port in census.ports - set(census.listening.values()):
        return f"nothing listens on port {port}. Check --port"
    if not census.ports:
        return (
            f"no mdsip was found on {host}. To watch another host, give --server-host; "
            "if this is the server, give its --port"
        )
    return ""


class _Pace:
    """Keeps to a share of one CPU. It saves some up, since quick looks tell users apart."""

    def __init__(self) -> None:
        self._saved_s = _MOST_SAVED_S

    def pause_after(self, spent_s: float, is_in_doubt: bool) -> float:
        may_hurry = is_in_doubt and self._saved_s > spent_s
        pause_s = max(_SHORTEST_PAUSE_S, 0 if may_hurry else spent_s / _CPU_SHARE * 1.2)
        self._saved_s = min(_MOST_SAVED_S, self._saved_s - spent_s + pause_s * _CPU_SHARE)
        return pause_s
