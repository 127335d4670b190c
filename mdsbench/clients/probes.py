"""Untimed looks at a server, each made in a process of its own by `ClientPool.run_probe`."""

import re
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdsbench.clients.checks import is_explained, is_missing_shot
from mdsbench.clients.failures import describe
from mdsbench.clients.login import Greeting, greet, version_in
from mdsbench.clients.reader import value_or_error
from mdsbench.engines.base import MODERN_PROTOCOL, Engine, EngineSession, Target
from mdsbench.errors import MdsbenchError
from mdsbench.model.fixtures import (
    PTDATA_SERVER_VARIABLE,
)
from mdsbench.model.modes import MODES
from mdsbench.tdi.reads import MOST_CHARACTERS

PROBE_SECONDS = 30
_PAUSE_SECONDS = 0.05
_FIRST_MODERN_RELEASE = (7, 79)
_MARK = "_mdsbench_was_here"
_MISSING = 0
"""What TDI's kind() gives for no value. Asking for the kind keeps the data off the wire."""


class UnusableError(MdsbenchError):
    """A mode cannot work against this server, whatever is read."""


@dataclass(frozen=True)
class ServerFacts:
    version: str
    protocol: int
    ptdata: str
    """The address of its stand-in PTDATA server, if it has one."""
    tree_paths: list[str]
    """Its own paths to our trees. Only an old server is asked."""


def log_in(server: str, engine: Engine) -> Greeting | None:
    """`greet`, in the form that a probe has."""
    return greet(server)


def ask_about_server(
    server: str, greeting: Greeting | None, trees: list[str], engine: Engine
) -> ServerFacts:
    with closing(engine.thin(Target(server))) as session:
        if greeting:
            version, protocol = greeting.version, greeting.protocol
        else:  # This question is safe whatever the server's age.
            version = version_in(text_of(session, "MdsShr->MdsReleaseDsc:dsc()"))
            release = re.search(r"(\d+)[-.](\d+)", version)
            is_modern = release and (int(release[1]), int(release[2])) >= _FIRST_MODERN_RELEASE
            protocol = MODERN_PROTOCOL if is_modern else 0
        old_trees = trees if protocol < MODERN_PROTOCOL else []
        return ServerFacts(
            version,
            protocol,
            text_of(session, f'getenv("{PTDATA_SERVER_VARIABLE}")'),
            [text_of(session, f'getenv("{tree}_path")') for tree in old_trees],
        )


def leave_a_mark(target: Target, engine: Engine) -> None:
    """A private variable, which ends with its connection unless all share one context."""
    with closing(engine.thin(target)) as session:
        session.read(f"{_MARK}=1")


def take_the_mark(target: Target, engine: Engine) -> bool:
    """Whether the mark outlived its connection."""
    with closing(engine.thin(target)) as session:
        try:
            session.read(_MARK)
        except Exception as error:
            if "UNKNOWN_VAR" in str(error):
                return False
            raise
        session.read(f'deallocate("{_MARK}")')
    return True


def process_id(target: Target, engine: Engine) -> int | None:
    """The id of the server's process for a new connection, if the server can tell it."""
    with closing(engine.thin(Target(target.server))) as session:
        answer = value_or_error(session, "MdsShr->getpid()")
    return None if answer is None or isinstance(answer, Exception) else int(answer)


def fetch(session: EngineSession, mode: str, expression: str) -> Any:
    """One value or its error, in the way that the mode reads."""
    if MODES[mode].batches:
        return session.read_many([expression])[0]
    return value_or_error(session, expression)


def try_get_many(target: Target, engine: Engine) -> None:
    with closing(engine.thin(target)) as session:
        check_get_many(session)


def check_get_many(session: EngineSession) -> None:
    try:
        session.read_many(["1"])
    except Exception as error:
        reason = f"getMany does not work: {describe(error)}"
        if "KEYNOTFOU" in str(error):
            reason += ". The server lacks libMdsObjectsCppShr, which evaluates it: install it there"
        raise UnusableError(reason) from None


def text_of(session: EngineSession, expression: str) -> str:
    with suppress(Exception):  # a variable that is not set is an error to some servers
        if isinstance(value := session.read(expression), str):
            return value.strip("\0 ")
    return ""


def is_valueless(session: EngineSession, item: str, *arguments: Any) -> bool:
    """Whether the item gives neither a value nor an error, which in a getMany crashes mdsip.

    For a node, that depends on what the shot holds. It raises on an error that is not the item's.
    """
    kind = value_or_error(session, f"kind({item})", *arguments)
    if not isinstance(kind, Exception):
        return kind is None or int(kind) == _MISSING
    if not is_explained(kind):
        session.read("1")  # This fails too if the connection was lost.
    return False


def valueless_among(session: EngineSession, items: Sequence[str]) -> list[bool]:
    """It takes one request, unless an item does not compile."""
    if len(items) < 2:
        return [is_valueless(session, item) for item in items]
    text = "[{}]".format(",".join(f"if_error(kind({item}),1BU)" for item in items))
    kinds = value_or_error(session, text) if len(text) <= MOST_CHARACTERS else None
    if isinstance(kinds, np.ndarray) and kinds.shape == (len(items),):
        return [kind == _MISSING for kind in kinds.tolist()]
    half = len(items) // 2
    return valueless_among(session, items[:half]) + valueless_among(session, items[half:])


def opens(session: EngineSession, tree: str, shot: int) -> bool:
    try:
        session.open(tree, shot)
    except Exception as error:
        if not is_missing_shot(error):
            raise
        time.sleep(_PAUSE_SECONDS)  # A distributed client connects anew for each try.
        return False
    return True
