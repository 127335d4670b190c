"""Untimed looks at a server, each made in a process of its own by `ClientPool.aside`."""

from contextlib import closing

from mdsbench.clients.checks import as_array, digest
from mdsbench.clients.job import Request
from mdsbench.engines.base import Engine, Target
from mdsbench.engines.modes import MODES
from mdsbench.fixtures.definition import Node, Recipe
from mdsbench.fixtures.values import within_tolerance


def digest_if_close(
    mode: str, target: Target, request: Request, node: Node, recipe: Recipe, engine: Engine
) -> str | None:
    """The digest of a node that C libraries may round differently, if its values are right."""
    with closing(MODES[mode].connect(engine, target)) as session:
        session.open(request.tree, request.shot)
        value = as_array(session.read(request.expression))
    return digest(value) if within_tolerance(value, node, recipe) else None
