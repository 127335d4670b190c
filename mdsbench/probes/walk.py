"""Walks a tree's newest shots. Each function here is work for a probe on a client host."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

from mdsbench.builtin import codec_available
from mdsbench.clients.tree_files import TreeFileFinder
from mdsbench.engines.base import Engine, Target
from mdsbench.engines.tree_paths import Term, terms_of
from mdsbench.errors import MdsbenchError, printable
from mdsbench.model.recording import Shot
from mdsbench.model.survey import Datafile, Kind, Node, Survey
from mdsbench.probes import listing
from mdsbench.probes.reading import Ration, TimeIsUpError
from mdsbench.probes.shot import StoredShot, by_tree
from mdsbench.probes.tree import StoredNode
from mdsbench.probes.values import LEAST_PLAIN_BYTES

SHOTS_WALKED = 3
_SHARE_FOR_LISTING = 0.4
_SHARE_FOR_OLDER_SHOTS = 0.4
"""Only the newest shot may use all of the time."""


@dataclass(frozen=True)
class Source:
    """Where the trees are: on `target`'s server, or else in its local path."""

    target: Target
    allowed: frozenset[str] = frozenset()
    """The site's functions that the user vouches for."""
    old_paths: dict[str, str] = field(default_factory=dict)
    """An old server cannot look for a tree's files, so each tree's folders are noted here."""

    @contextmanager
    def files(self, engine: Engine) -> Iterator[TreeFileFinder]:
        @cache
        def ask_the_server(tree: str) -> str:
            with closing(engine.thin(Target(self.target.server))) as session:
                path = listing.Server(session, True, Ration()).path_of(tree)
            folders = (term.folder for term in terms_of(path) if not term.server)
            terms = (str(Term(self.target.server, each)) for each in folders)
            return self.old_paths.setdefault(tree, ";".join(terms))

        mode = (
            "local" if self.target.local_path else "distributed" if self.target.is_old else "thin"
        )
        with closing(TreeFileFinder(mode, self.target, ask_the_server)) as finder:
            yield finder

    def newest_shots(self, tree: str, ration: Ration, engine: Engine) -> list[int]:
        if self.target.local_path:
            return listing.newest_shots(tree, self.target.local_path, listing.list_here)
        with closing(engine.thin(Target(self.target.server))) as session:
            server = listing.Server(session, self.target.is_old, ration)
            try:
                if shots := server.newest_shots(tree):
                    return shots
            except TimeIsUpError:
                raise MdsbenchError(
                    f"the time ran out while the shots of tree {tree} were being listed. "
                    "Give a larger --budget, or --shots"
                ) from None
            path = printable(server.path_of(tree))
        if not path:
            raise MdsbenchError(
                f"{self.target.server} has no shot of a tree {tree}, and no {tree}_path. "
                "Check the tree's name"
            )
        old = ", or its release is too old to list such folders" if self.target.is_old else ""
        raise MdsbenchError(
            f"no shot of tree {tree} was found in {path} on {self.target.server}. Its shots may "
            f"lie on another server{old}. Check the tree's name, or give --shots"
        )


def walk(
    source: Source, tree: str, shots: Sequence[int], ration: Ration, engine: Engine
) -> tuple[Survey, dict[str, str]]:
    """Surveys the newest of these shots, or of all if none is given. Also gives `old_paths`."""
    for_older = ration.part(_SHARE_FOR_OLDER_SHOTS)
    shots = shots or source.newest_shots(tree, ration.part(_SHARE_FOR_LISTING), engine)
    found, nodes, longest_s = Survey(), dict[str, Node](), 0.0
    with source.files(engine) as finder:
        for number in sorted(shots, reverse=True):
            left_s = ration.left_s
            if len(found.shots) == SHOTS_WALKED or (found.shots and for_older.left_s < longest_s):
                break
            with ExitStack() as cleanup:
                shot = StoredShot(finder, Shot(tree, number), ration, cleanup)
                found.gaps += [
                    f"Tree {name} of shot {number} was not opened: {why}"
                    for name, why in shot.unopened.items()
                ]
                if shot.trees:
                    _add(shot, source.allowed, ration, found, nodes)
                    longest_s = max(longest_s, left_s - ration.left_s)
            del shot  # Two large shots would not fit in memory together.
    if not found.shots:
        listed = ", ".join(map(str, sorted(shots)[-SHOTS_WALKED:]))
        cause = found.gaps[0] if found.gaps else f"Tree {tree} has no shot such as {listed}"
        remedy = (
            "Check the tree, or give --shots" if ration.left_s > 0 else "Give a larger --budget"
        )
        raise MdsbenchError(f"no shot could be surveyed. {cause}. {remedy}")
    found.nodes = list(nodes.values())
    return found, source.old_paths


def _add(
    shot: StoredShot, allowed: frozenset[str], ration: Ration, found: Survey, nodes: dict[str, Node]
) -> None:
    """Adds an older shot to what is known. Only nodes that had no data so far take its place."""
    stored = shot.examine(shot.nodes.values(), allowed, ration.part(0.8))
    if found.shots and any(each.node.kind is Kind.UNSEEN and not each.doubt for each in stored):
        return  # No node could be read in a shot that was seen only in part.
    news = [each for each in stored if _is_news(each.node, nodes.get(each.node.path))]
    if unseen := _look_at_values(news, ration.part(0.7)):
        why = "in time" if codec_available() else "since mdsbench was built with no C compiler"
        found.gaps.append(f"The values of {unseen:,} large nodes were not looked at {why}")
    for tree in shot.trees:
        dead = tree.dead_bytes(ration.part(0.3))
        found.datafiles.append(Datafile(tree.name, *shot.shot, tree.top, tree.datafile.size, dead))
    top = shot.trees[0].top
    nodes |= {each.node.path: each.node for each in news if each.node.path != top}
    for each in stored:
        if known := nodes.get(each.node.path):
            known.refusal = known.refusal or each.node.refusal  # It is read in every shot.
            known.dead_bytes = max(known.dead_bytes, each.node.dead_bytes)
    found.shots.append(shot.shot.number)
    found.read_only += [shot.shot.number] * shot.is_read_only


def _is_news(node: Node, known: Node | None) -> bool:
    return known is None or (known.kind is Kind.EMPTY and node.kind is not Kind.EMPTY)


def _look_at_values(nodes: list[StoredNode], ration: Ration) -> int:
    """The largest come first. Returns how many there was no look at."""
    large = [n for n in nodes if n.contents.arrays and n.node.bytes >= LEAST_PLAIN_BYTES]
    large.sort(key=lambda each: -each.node.stored_bytes)
    trees = by_tree(large) if codec_available() else {}
    for done, (tree, some) in enumerate(trees.items()):
        with suppress(TimeIsUpError):
            tree.look_at_values(some, ration.part(min(1, 2 / (len(trees) - done))))
    return sum(bool(each.contents.arrays) for each in large)
