"""Tree paths: the variables that tell a client where a tree's files are."""

import os
from collections.abc import Mapping


def path_of(tree: str, variables: Mapping[str, str] = os.environ) -> str:
    """As MDSplus would look it up. Empty if there is none."""
    return variables.get(f"{tree}_path") or variables.get("default_tree_path", "")


def is_remote(path: str) -> bool:
    return "::" in path


def servers_of(tree: str, given_path: str) -> list[str]:
    places = filter(is_remote, (given_path or path_of(tree)).split(";"))
    return list(dict.fromkeys(place.rpartition("::")[0].strip() for place in places))


def use_for_every_tree(path: str) -> None:
    """Subtrees too, or a subtree might be read in another mode than the one being measured."""
    if os.environ.get("default_tree_path") != path:  # noqa: SIM112 (MDSplus's own spelling)
        os.environ["default_tree_path"] = path  # noqa: SIM112
    for name in [name for name in os.environ if name.endswith("_path") and name.islower()]:
        if os.environ[name] != path:
            os.environ[name] = path
