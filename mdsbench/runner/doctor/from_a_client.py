"""What any client can learn of how a server is run. None of it opens a tree in the server."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from mdsbench.builtin import layout
from mdsbench.clients.login import Login
from mdsbench.clients.pool import NoAnswerError
from mdsbench.clients.tree_files import TreeFileFinder
from mdsbench.engines.base import Engine, Target
from mdsbench.errors import MdsbenchError
from mdsbench.model.address import parse_address
from mdsbench.model.modes import MODES
from mdsbench.model.recording import Shot
from mdsbench.model.settings import Settings
from mdsbench.runner.doctor.check import Check, State
from mdsbench.testbeds.site.first_look import FirstLook, Scout

_SLOW_LOGIN_S, _SLOW_LOCK_S = 0.25, 0.005
_LOCKS, _LOCKING_S = 7, 2
_SHARED = (
    "users of {} get each other's data: all its connections share one open tree, so when one opens "
    "a shot, the others read that shot. Serve the port from xinetd or mdsip.socket, without -m or "
    "-s. Until then, each client must first send TreeShr->TreeUsePrivateCtx(val(1))"
)
_SLOW_PARTS = (
    "looking up the server's name. Check this host's /etc/resolv.conf",
    "TCP's handshake, so packets are lost or the listener's queue is full. On the server, see "
    "`nstat -az TcpExtListenOverflows`",
    "the server's start of mdsip and its reverse DNS look-up. On the server, time `getent hosts` "
    "with this host's address, and add it to /etc/hosts if that is slow; otherwise time setup.sh",
)


class _Logins(NamedTuple):
    seconds: float
    parts: list[float]
    """What each of `_SLOW_PARTS` took, beyond the round trip that it needs."""
    share_a_tree: bool


def audit_logins(scout: Scout, server: str, version: str, settings: Settings) -> Iterator[Check]:
    runs = f"{server} runs {version}"
    if not parse_address(server).is_tcp:
        yield Check("  login", State.OK, runs)
        return
    try:
        found = scout.probe(partial(_log_in_twice, server, 1 / settings.connect_rate))
    except MdsbenchError as error:
        yield Check("  login", State.WARNING, f"{runs}, but two logins at once failed: {error}")
        return
    if found.share_a_tree:
        yield Check("shared tree", State.BROKEN, _SHARED.format(server), comes_first=True)
    slow = [
        f"{_ms(seconds)} goes to {part}"
        for seconds, part in zip(found.parts, _SLOW_PARTS, strict=True)
        if seconds > _SLOW_LOGIN_S
    ]
    detail = ". ".join([f"{runs}; a login takes {_ms(found.seconds)}", *slow])
    yield Check("  login", State.WARNING if slow else State.OK, detail)


def audit_locks(scout: Scout, found: FirstLook, shots: list[Shot]) -> Iterator[Check]:
    mode = next((each for each in found.targets if MODES[each].uses_server), None)
    if not (mode and shots):
        return
    try:
        seconds = scout.probe(partial(_time_a_lock, mode, found.targets[mode], shots))
    except MdsbenchError as error:
        state = State.WARNING if isinstance(error, NoAnswerError) else State.MISSING
        yield Check("  locks", state, f"a lock on a tree's file could not be timed: {error}")
        return
    if seconds is not None and seconds <= _SLOW_LOCK_S:
        yield Check("  locks", State.OK, f"a read's lock takes under {_ms(_SLOW_LOCK_S)}")
    elif seconds is not None:
        detail = (
            f"locking a tree's file to read a byte takes {_ms(seconds)}, and every read takes "
            "locks. The trees may be on NFS, which --server-host shows with the line to change, "
            "or a writer may hold the lock"
        )
        yield Check("  locks", State.WARNING, detail)


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


# The rest runs on a client host, as probes.


def _log_in_twice(server: str, pause_s: float, engine: Engine) -> _Logins:
    with closing(Login(server)) as one:
        time.sleep(pause_s)
        with closing(Login(server)) as other:
            times = [(each.look_up_s, each.connect_s, each.login_s) for each in (one, other)]
            look_up, connect, login = map(min, *times)  # One slow login may be chance.
            trip = min(one.round_trip_s(), connect)
            parts = [look_up, connect - trip, login - trip]
            return _Logins(look_up + connect + login, parts, _share_a_tree(one, other))


def _share_a_tree(one: Login, other: Login) -> bool:
    """Opening a shot to find out would change what others read, so this compares addresses."""

    def ask(login: Login, text: bytes) -> bytes | None:
        header, answer = login.evaluate(text)
        return answer if header.status & 1 else None

    process, tree = b"MdsShr->getpid()", b"TreeShr->TreeDbid:Q()"
    if ask(one, process) != ask(other, process):
        return False
    # Another user's open moves the address, so one connection is asked before and after the other.
    before, between, after = (ask(each, tree) for each in (one, other, one))
    if between and any(between):
        return between in (before, after)
    # An old release does not tell. It shares the tree exactly when it shares variables.
    if ask(one, b"_mdsbench_shares=1") is None:
        return False
    is_seen = ask(other, b"_mdsbench_shares") is not None
    ask(one, b'deallocate("_mdsbench_shares")')
    return is_seen


def _time_a_lock(mode: str, target: Target, shots: list[Shot], engine: Engine) -> float | None:
    """How much longer a cached byte takes, for which mdsip locks, than a size, for which not."""
    with closing(TreeFileFinder(mode, target)) as files:
        for shot in shots:
            with files.opened(shot, layout.CHARACTERISTICS) as file:
                if file:
                    return _least_s(partial(file.read, 0, 1)) - _least_s(file.size)
    return None


def _least_s(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < _LOCKS and sum(times) < _LOCKING_S):
        began = time.monotonic()
        work()
        times.append(time.monotonic() - began)
    return min(times)
