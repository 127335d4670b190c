"""Untimed looks at a server, each made in a process of its own by `ClientPool.aside`."""

import re
import time
from contextlib import closing, suppress
from itertools import filterfalse

from mdsbench.clients.bookkeeper import is_missing_shot
from mdsbench.clients.checks import as_array, digest
from mdsbench.clients.login import check_login
from mdsbench.clients.requests import Request
from mdsbench.engines.base import Engine, Session, Target
from mdsbench.engines.modes import MODES
from mdsbench.errors import MdsbenchError
from mdsbench.fixtures.definition import (
    MANIFEST_NODE,
    MANIFEST_SHOT,
    PTDATA_SERVER_VARIABLE,
    TREE,
    Node,
    Recipe,
)
from mdsbench.fixtures.manifest import Manifest
from mdsbench.fixtures.values import within_tolerance

_MODEL = -1
_VETTING_SECONDS = 10
_BARE_NODE = re.compile(r"[\\\w.:]+")
_PAUSE_SECONDS = 0.05


def log_in(server: str, engine: Engine) -> None:
    check_login(server)


def ask_about_server(target: Target, engine: Engine) -> tuple[str, str]:
    """Its version, and the address of its stand-in PTDATA server if it has one."""
    with closing(engine.thin(target)) as session:
        version = _text(session, "MdsShr->MdsRelease:T()") or "unknown"
        return version, _text(session, f'getenv("{PTDATA_SERVER_VARIABLE}")')


def read_manifest(mode: str, target: Target, engine: Engine) -> Manifest:
    with closing(MODES[mode].connect(engine, target)) as session:
        session.open(TREE, MANIFEST_SHOT)
        text = as_array(session.read(MANIFEST_NODE)).tobytes()
    return Manifest.decode(text, f"shot {MANIFEST_SHOT} of its tree {TREE}")


def open_some_shot(mode: str, target: Target, tree: str, shots: list[int], engine: Engine) -> int:
    """The first of the shots that opens. If none does, says whether the tree exists at all."""
    with closing(MODES[mode].connect(engine, target)) as session:
        if (
            opened := next((shot for shot in shots if _opens(session, tree, shot)), None)
        ) is not None:
            return opened
        has_path = not MODES[mode].reads_files and _text(session, f'getenv("{tree}_path")')
        if has_path or _opens(session, tree, _MODEL):
            listed = ", ".join(map(str, shots))
            raise MdsbenchError(f"no such shot: tree {tree} is known, but has no shot {listed}")
    raise MdsbenchError(
        f"no such tree: {tree} has no model and none of these shots. Check {tree}_path"
    )


def valueless(target: Target, requests: list[Request], engine: Engine) -> str | None:
    """An expression that gives no value and no error, which inside a getMany crashes mdsip."""
    deadline = time.monotonic() + _VETTING_SECONDS
    with closing(engine.thin(target)) as session:
        for request in requests:
            if request.tree is None or _opens(session, request.tree, request.shot):
                for expression in filterfalse(_BARE_NODE.fullmatch, request.expressions):
                    with suppress(Exception):
                        if time.monotonic() < deadline and session.read(expression) is None:
                            return expression
    return None


def _opens(session: Session, tree: str, shot: int) -> bool:
    try:
        session.open(tree, shot)
    except Exception as error:
        if not is_missing_shot(error):
            raise
        time.sleep(_PAUSE_SECONDS)  # a distributed client connects anew for each try
        return False
    return True


def digest_if_close(
    mode: str, target: Target, shot: int, node: Node, recipe: Recipe, engine: Engine
) -> str | None:
    """The digest of a node that C libraries may round differently, if its values are right."""
    with closing(MODES[mode].connect(engine, target)) as session:
        session.open(TREE, shot)
        value = as_array(session.read(node.name))
    return digest(value) if within_tolerance(value, node, recipe) else None


def _text(session: Session, expression: str) -> str:
    with suppress(Exception):  # a variable that is not set is an error to some servers
        if isinstance(value := session.read(expression), str):
            return value.strip()
    return ""
