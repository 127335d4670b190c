"""Starting a client pool on a host, with the engine as it is installed there."""

import logging
from collections.abc import Callable, Mapping
from typing import TypeVar

from mdsbench.clients import calls
from mdsbench.clients.pool import ClientPool, NoAnswerError
from mdsbench.engines.base import Engine
from mdsbench.engines.choice import locate_client, locate_engine
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.host import Host, Service
from mdsbench.model.budget import OutOfTimeError
from mdsbench.model.settings import Settings

R = TypeVar("R")

MAY_BE_BUSY = (
    "We ended a client that was waiting for the server, so its mdsip may still be busy. On the "
    "server, run `ps -C mdsip -o pid,user,etime,pcpu`, and kill one of that age that stays busy"
)


def start_pool(
    host: Host,
    engine_name: str,
    settings: Settings,
    variables: Mapping[str, str],
    installation: str = "",
) -> Service[ClientPool]:
    """`installation` is a value of `--client-mdsplus`, which stands in for the usual engine."""
    directory = None if settings.remote_setup else settings.mdsplus_dir
    try:
        if installation:
            engine, environment = host.call(locate_client, installation)
        else:
            engine, environment = host.call(locate_engine, engine_name, directory)
        environment |= host.call(calls.preloading)
        return host.start({**environment, **variables}, ClientPool, engine)
    except MdsbenchError as error:
        where = f"on {host.name}: " if settings.hosts else ""
        which = f"--client-mdsplus {installation}: " if installation else ""
        raise type(error)(f"{where}{which}{error}") from None


def run_probe(
    pool: Service[ClientPool], work: Callable[[Engine], R], timeout: float, at_a_site: bool = True
) -> R:
    try:
        return pool.within(timeout + 5).call(ClientPool.run_probe, work, timeout)
    except (NoAnswerError, KeyboardInterrupt, OutOfTimeError):
        # It is said here because some callers pass over the error. Our own servers end with us.
        if at_a_site:
            logging.getLogger("mdsbench.progress").warning(MAY_BE_BUSY)
        raise
