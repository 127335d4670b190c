"""Which tree path a client gets at a site. A path is used only in the mode that it really gives."""

from collections.abc import Sequence

from mdsbench.engines.tree_paths import Term, path_of, terms_of
from mdsbench.errors import MdsbenchError
from mdsbench.model.address import TCP, UDT, is_udt, over
from mdsbench.model.plan import Plan
from mdsbench.workloads.base import Workload


def choose_local_path(plan: Plan, trees: Sequence[str]) -> str:
    """Empty where the user's own `<tree>_path` variables hold."""
    settings = plan.settings
    if settings.local_path:
        return settings.local_path
    paths = [settings.tree_path or path_of(tree) for tree in trees]
    if all(paths) and not any(term.server for path in paths for term in terms_of(path)):
        return settings.tree_path or ""
    raise MdsbenchError("mode local needs the trees' folder: give --local-path or set <tree>_path")


def choose_tree_path(workload: Workload, server: str) -> tuple[str, str | None]:
    """A distributed client's path, and a note if that replaces the user's own.

    The path is empty where the user's own `<tree>_path` variables hold.
    """
    plan = workload.plan
    if given := plan.settings.tree_path:
        if not all(term.server for term in terms_of(given)):
            raise MdsbenchError(
                "--tree-path has a local folder in it, so this would not be a distributed client. "
                "Write it as HOST::/dir, and give a folder for mode local as --local-path"
            )
        if plan.values("transport"):
            transport = UDT if is_udt(server) else TCP
            carried = (Term(over(transport, term.server), term.folder) for term in terms_of(given))
            return ";".join(map(str, carried)), None
        return given, None

    own = list(dict.fromkeys(map(path_of, workload.trees))) if workload.follows_own_paths else [""]
    terms = [term for path in own for term in terms_of(path)]
    remote = [term for term in terms if term.server]
    path = f"{server}::"
    if len({case.server for case in plan.cases()}) > 1:
        why = "several servers are being compared"
    elif UDT in plan.values("transport"):
        why = "--transport decides how the server is reached"
    elif not all(own):
        why = "not every tree has one"
    elif remote == terms:
        return "", None
    else:
        why = "a local folder would make this no distributed client"
        if remote and len(own) == 1:
            path = ";".join(map(str, remote))
    if path == "::":
        raise MdsbenchError(
            "a distributed client needs --server, or a --tree-path such as HOST::/dir"
        )
    if not terms:
        return path, None
    replaced = ", ".join(filter(None, own))
    return path, f"your tree path {replaced} was replaced by {path}, because {why}"
