"""Picks the engine for a run, and the installation for each end of a case."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from mdsbench.engines.base import Engine
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.installation import HOW_TO_GET_IT, installation_at
from mdsbench.engines.mdsplus import MdsplusEngine, find_mdsplus
from mdsbench.errors import MdsbenchError

if TYPE_CHECKING:  # Every agent imports this module, and none has a plan.
    from mdsbench.model.plan import Plan


def choose_engine(name: str, mdsplus_dir: str | None = None) -> Engine:
    if name == BuiltinEngine.name:
        return BuiltinEngine()
    if real := find_mdsplus(mdsplus_dir):
        return real
    if name == "auto":
        return BuiltinEngine()
    raise MdsbenchError(f"MDSplus is not installed. {HOW_TO_GET_IT}, or use --engine builtin")


def engine_for(plan: Plan) -> Engine:
    """The engine that writes the fixtures, and stands at each end that no axis names."""
    settings = plan.settings
    if clients := plan.values("client_mdsplus"):
        # At a site nothing runs on this engine, and the installations may be on other hosts only.
        usual = None if settings.testbed == "site" else find_mdsplus(settings.mdsplus_dir)
        return usual or MdsplusEngine(installation_at(clients[0]))
    return choose_engine(settings.engine, settings.mdsplus_dir)


def may_fall_back(plan: Plan) -> bool:
    """Whether the builtin engine may stand in for an MDSplus that does not work.

    MDSplus's packages set MDSPLUS_DIR for every login, so that alone is no choice of the user's.
    """
    settings = plan.settings
    named = settings.mdsplus_dir, *map(plan.values, ("client_mdsplus", "server_mdsplus"))
    return settings.engine == "auto" and not (any(named) or settings.hosts)


def environment_for(_: object, engine: Engine) -> dict[str, str]:
    """The engine's environment. A host's agent calls this, as its TDI functions may not be ours."""
    return engine.environment()


def locate_engine(_: object, name: str, mdsplus_dir: str | None) -> tuple[Engine, dict[str, str]]:
    """For a host's agent to call: the engine as it is installed there, and its environment."""
    engine = choose_engine(name, mdsplus_dir)
    return engine, engine.environment()


def locate_client(_: object, directory: str) -> tuple[Engine, dict[str, str]]:
    """The same for a value of `--client-mdsplus`."""
    engine = _engine_at(directory)
    if engine.installation.package is None:
        raise MdsbenchError(
            "it has no python/MDSplus. Give the folder that holds MDSplus's lib, tdi and python"
        )
    return engine, engine.environment()


def locate_server(_: object, directory: str) -> tuple[Engine, dict[str, str]]:
    """The same for a value of `--server-mdsplus`."""
    engine = _engine_at(directory)
    if not os.access(Path(directory, "bin", "mdsip"), os.X_OK):
        raise MdsbenchError(
            "it has no bin/mdsip. Give the folder that holds MDSplus's bin, lib and tdi"
        )
    return engine, engine.environment()


def _engine_at(directory: str) -> MdsplusEngine:
    if not os.access(f"{directory}/.", os.R_OK):
        raise MdsbenchError(
            "there is no such folder that you can read. Give an installation's folder, "
            "such as /usr/local/mdsplus"
        )
    return MdsplusEngine(installation_at(directory))
