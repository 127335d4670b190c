"""The nodes of a shot that a wildcard matches, by the rules of MDSplus's own search."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase

from mdsbench.probes.shot import StoredShot
from mdsbench.tdi.wildcards import SEARCHES, Wildcard


class Matcher:
    def __init__(self, shot: StoredShot) -> None:
        self._shot = shot
        self._below: dict[str, list[str]] = defaultdict(list)
        """The steps that lead down from each path, such as `:IP`."""
        for path in list(shot.nodes)[1:]:
            last = max(path.rfind("."), path.rfind(":"))
            self._below[path[:last]].append(path[last:])

    def paths(self, wildcard: Wildcard) -> set[str]:
        found = set(self._tagged(wildcard))
        for step in wildcard.steps:
            found = self._search(found, step) if step in SEARCHES else self._step(found, step)
        return found

    def _tagged(self, wildcard: Wildcard) -> Iterator[str]:
        for tree in self._shot.trees:
            if _fits(tree.name.upper(), wildcard.tree or "*"):
                for tag, nid in {**tree.structure.tags(), "TOP": 0}.items():
                    if _fits(tag, wildcard.tag) and nid in tree.nodes:
                        yield tree.nodes[nid].node.path
                        if not wildcard.tree and tag == wildcard.tag:
                            return  # A plain tag is that of the first tree to have it.

    def _step(self, starts: set[str], step: str) -> set[str]:
        # Only beside a wildcard does it matter whether a node is a child or a member.
        marks = step[0] if step[0] != "~" and set(step) & set("*%?") else ".:"
        return {
            path + each
            for path in starts
            for each in self._below[path]
            if each[0] in marks and _fits(each[1:], step[1:])
        }

    def _search(self, starts: set[str], search: str) -> set[str]:
        marks = SEARCHES[search]
        found, level = set(starts if len(marks) > 1 else ()), starts
        while level := {p + s for p in level for s in self._below[p] if s[0] in marks} - found:
            found |= level
        return found


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("%", "?"))
