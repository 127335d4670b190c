"""Reaches the files of a site's trees, on a server or in an archive, without evaluating a node."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from mdsbench.builtin import BuiltinError, layout
from mdsbench.clients import probes
from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import MODERN_PROTOCOL, Engine, Target
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.choice import choose_engine
from mdsbench.errors import LibraryError, MdsbenchError, printable
from mdsbench.hosts.cluster.places import open_places
from mdsbench.hosts.host import Service
from mdsbench.model.archive import has_marks
from mdsbench.model.recording import Shot
from mdsbench.model.settings import Settings
from mdsbench.model.survey import Survey
from mdsbench.probes.listing import MOST_SHOTS
from mdsbench.probes.reading import Ration
from mdsbench.probes.walk import Source, walk
from mdsbench.tdi.reads import function_names
from mdsbench.testbeds.pools import run_probe, start_pool
from mdsbench.testbeds.site.safeguards import wait_to_connect
from mdsbench.workloads.archive.search import Archive, find_archive, functions_of

R = TypeVar("R")

_MOST_MAIN_TREES = 4
_GRACE_SECONDS = 8
"""A probe looks at the clock between reads, so it is killed only this long after its time."""


class Explorer:
    def __init__(
        self, pool: Service[ClientPool], settings: Settings, server: str, archive: Archive | None
    ) -> None:
        self.pool, self._settings, self._archive = pool, settings, archive
        self._sources: dict[str, Source] = {}
        self.source = self.source_on(server)

    def source_on(self, server: str) -> Source:
        if server not in self._sources:
            target = Target(server, local_path=self._archive.tree_path if self._archive else "")
            if server and (
                greeting := self.probe(partial(probes.log_in, server), probes.PROBE_SECONDS)
            ):
                target = replace(target, protocol=min(greeting.protocol, MODERN_PROTOCOL))
            allowed = function_names(self._settings.allow_functions or "")
            self._sources[server] = Source(target, allowed)
        return self._sources[server]

    def probe(self, work: Callable[[Engine], R], seconds: float) -> R:
        if not self._archive:
            wait_to_connect(self._settings)
        return run_probe(self.pool, work, seconds + _GRACE_SECONDS, at_a_site=not self._archive)

    def look(self, work: Callable[[Ration, Engine], R], seconds: float) -> R:
        return self.probe(rationed(work, seconds, self._settings), seconds)

    def newest_shots(self, source: Source, tree: str, seconds: float) -> list[int]:
        return self._shots_of(tree) or self.look(partial(source.newest_shots, tree), seconds)

    def ration(self, seconds: float) -> Ration:
        cap = 1e6 * (self._settings.max_mb_s or math.inf)
        return Ration(time.monotonic() + seconds, cap)

    def walk(self, tree: str | None, shots: Sequence[int], seconds: float) -> Survey:
        """With no `tree`, an archive's main trees are walked. With no `shots`, the newest are."""
        whole, ends = Survey(), time.monotonic() + seconds
        trees = [tree] if tree else self.main_trees(whole.gaps)
        for done, name in enumerate(trees):
            share_s = (ends - time.monotonic()) / (len(trees) - done)
            wanted = shots or self._shots_of(name)
            work = partial(walk, self.source, name, wanted)
            found, old_paths = self.look(work, share_s)
            self.source.old_paths.update(old_paths)
            for field in ("shots", "nodes", "datafiles", "read_only", "gaps"):
                getattr(whole, field).extend(getattr(found, field))
        whole.shots = sorted(set(whole.shots), reverse=True)
        return whole

    def _shots_of(self, tree: str) -> list[int]:
        """Those that the search of an archive has met already."""
        found = self._archive.shots.get(tree, []) if self._archive else []
        return sorted(each for each in found if each > 0)[-MOST_SHOTS:]

    def main_trees(self, gaps: list[str]) -> list[str]:
        """The archive's trees that are no other's subtree, those with the newest shots first."""
        given = str(self._settings.archive)
        names = (
            [name for name in self._archive.shots if self._shots_of(name)] if self._archive else []
        )
        if not names:
            remedy = "Give --tree" if has_marks(given) else "Check the folder"
            raise MdsbenchError(f"--archive {given} shows no file such as TREE_SHOT.tree. {remedy}")
        newest = [Shot(name, self._shots_of(name)[-1]) for name in names]
        subtrees = self.probe(partial(_subtrees_of, self.source, newest), probes.PROBE_SECONDS)
        newest.sort(key=lambda shot: (-shot.number, shot.tree))
        main = [shot.tree for shot in newest if shot.tree not in subtrees] or [newest[0].tree]
        if others := main[_MOST_MAIN_TREES:]:
            listed = printable(", ".join(others[:10]))
            gaps.append(f"The archive also has {listed}. Name one in --tree")
        return main[:_MOST_MAIN_TREES]


@contextmanager
def exploring(settings: Settings, server: str, shots: Sequence[int] = ()) -> Iterator[Explorer]:
    """`server` is empty where the trees are those of `settings.archive`."""
    archive = find_archive(settings.archive, (), shots) if settings.archive else None
    with ExitStack() as cleanup:
        host = open_places(replace(settings, server_host=None), cleanup).clients[0]
        engine = choose_engine(settings.engine, settings.mdsplus_dir)
        try:
            pool = start_pool(host, engine.name, settings, functions_of(archive))
        except LibraryError:  # The run that follows says whether it can do without MDSplus.
            pool = start_pool(host, BuiltinEngine.name, settings, {})
        cleanup.callback(pool.stop)
        yield Explorer(pool, settings, server, archive)


def rationed(
    work: Callable[[Ration, Engine], R], seconds: float, settings: Settings
) -> Callable[[Engine], R]:
    return partial(_with_a_ration, work, seconds, 1e6 * (settings.max_mb_s or math.inf))


def _with_a_ration(
    work: Callable[[Ration, Engine], R], seconds: float, bytes_per_s: float, engine: Engine
) -> R:
    """It is made on the client's host, since each host has a monotonic clock of its own."""
    return work(Ration(time.monotonic() + seconds, bytes_per_s), engine)


def _subtrees_of(source: Source, shots: list[Shot], engine: Engine) -> set[str]:
    names: set[str] = set()
    with source.files(engine) as finder:
        for shot in shots:
            with finder.opened(shot, layout.STRUCTURE) as file, suppress(BuiltinError):
                names.update(file.structure(shot.tree).subtrees() if file else ())
    return names
