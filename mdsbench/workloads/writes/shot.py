"""The life of the scratch shot: vet its folder, make it, read it back and remove it.

Each public function is a probe. It runs on a writer's host, untimed, and acts through the server.
"""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from mdsbench.clients.failures import describe
from mdsbench.engines.base import Engine, Target
from mdsbench.engines.writing import Keeper, Write
from mdsbench.errors import MdsbenchError, printable
from mdsbench.model.axes import Case
from mdsbench.model.settings import Settings
from mdsbench.model.writes import RECORD, SCRATCH_FILES, SCRATCH_MARK, SCRATCH_VARIABLE
from mdsbench.workloads.writes import amounts
from mdsbench.workloads.writes.claim import check_not_taken
from mdsbench.workloads.writes.folders import is_one_folder
from mdsbench.workloads.writes.pattern import Pattern

_USABLE_SHARE = 0.5
"""A round may take this share of the free space, so as to spare the disk's other users."""
_PINGS, _SPARE_SECONDS = 10, 1
_MOST_NODES = 200_000
_TO_PREPARE = (
    "On the server, run `mdsbench trees scratch DIR` and do as it says, or "
    "`mdsbench serve --scratch DIR`"
)
_SHORTER = "Shorten --duration, or pace the writers with --write-every"


@dataclass(frozen=True)
class ScratchShot:
    """A scratch shot that is ready for one round."""

    folder: str
    pattern: Pattern
    when_used_up: str
    """What to tell the user if the writers need more than `pattern.most`."""


@dataclass(frozen=True)
class ReadBack:
    fault: str | None
    stored_bytes: int = 0


def find_folder(target: Target, engine: Engine) -> str:
    with closing(engine.keeper(target)) as keeper:
        return _vetted_folder(keeper, target)


def look(target: Target, run: str, engine: Engine) -> int | None:
    """The scratch folder's free bytes, once any shot that was left there is gone."""
    with closing(engine.keeper(target)) as keeper:
        folder = _vetted_folder(keeper, target)
        _empty(keeper, target, folder, run)
        return keeper.free_bytes(folder)


def make(
    target: Target, case: Case, settings: Settings, pattern: Pattern, engine: Engine
) -> ScratchShot:
    with closing(engine.keeper(target)) as keeper:
        folder = _vetted_folder(keeper, target)
        _empty(keeper, target, folder, pattern.run)
        most, when_used_up = min(_limits(keeper, folder, case, settings))
        if most < amounts.least_writes(case, settings):
            raise MdsbenchError(when_used_up)
        pattern = replace(pattern, most=most)
        try:
            keeper.create(pattern.all_nodes(), compress=case.compression == "on")
            keeper.open_scratch()
            for writer in range(pattern.writers if pattern.first else 0):
                for write in pattern.writes(writer, range(pattern.first)):
                    keeper.write(write)
        except Exception as error:
            raise MdsbenchError(
                f"the scratch shot could not be made in {folder} ({describe(error)}). Check that "
                "the account to which mdsip maps this user can write there"
            ) from None
    return ScratchShot(folder, pattern, when_used_up)


def read_back(
    target: Target, shot: ScratchShot, counts: Mapping[int, int], bytes_per_s: float, engine: Engine
) -> ReadBack:
    """`counts` has each writer's number of writes, and `bytes_per_s` caps the load of this."""
    pattern = shot.pattern
    with closing(engine.keeper(target)) as keeper:
        try:
            keeper.open_scratch()
            for writer in range(pattern.writers):
                nodes = pattern.nodes_of(writer, counts[writer])
                stored = _capped(
                    keeper.stored(pattern.kind, nodes, pattern.recipe.samples), bytes_per_s
                )
                if fault := pattern.fault_in(writer, counts[writer], stored):
                    return ReadBack(fault)
            return ReadBack(None, keeper.stored_bytes())
        except Exception as error:
            return ReadBack(
                f"what was written cannot be read back ({describe(error)}), so writes were lost"
            )


def remove(target: Target, run: str, engine: Engine) -> int | None:
    """Returns the bytes that were free while the shot was still there."""
    with closing(engine.keeper(target)) as keeper:
        folder = _vetted_folder(keeper, target)
        free = keeper.free_bytes(folder)
        _empty(keeper, target, folder, run)
        return free


def _vetted_folder(keeper: Keeper, target: Target) -> str:
    """The guard before every change on a server. Only its administrator can make this pass."""
    folder = keeper.scratch_path()
    if not folder:
        why = f"it has no {SCRATCH_VARIABLE}"
    elif not is_one_folder(folder):
        why = f"its {SCRATCH_VARIABLE}, {printable(folder)[:200]}, is not one plain, local folder"
    elif not keeper.present(folder, [SCRATCH_MARK]):
        why = f"{printable(folder)} is not marked as a scratch folder"
    else:
        return folder
    raise MdsbenchError(f"nothing is written to {target.server}, since {why}. {_TO_PREPARE}")


def _empty(keeper: Keeper, target: Target, folder: str, run: str) -> None:
    """A file that stayed could be a link to another tree's, which making the shot would empty."""
    check_not_taken(keeper, target, folder, run)
    keeper.remove(folder)
    if left := keeper.present(folder, SCRATCH_FILES):
        raise MdsbenchError(
            f"{folder}/{left[0]} on {target.server} cannot be removed. Remove it there, and let "
            "the account to which mdsip maps this user write in that folder"
        )


def _limits(
    keeper: Keeper, folder: str, case: Case, settings: Settings
) -> Iterator[tuple[int, str]]:
    """Each limit on one writer's writes, with what to say if it is reached."""
    cap = f"--scratch-mb {settings.scratch_mb:,g}"
    yield (
        amounts.most_writes(case, settings),
        f"a round needs more than {cap}. Raise it. {_SHORTER}",
    )
    if (free := keeper.free_bytes(folder)) is not None:
        yield (
            amounts.most_writes(case, settings, _USABLE_SHARE * free),
            f"the disk of {folder} has {free / 1e6:,.0f} MB free, and a round needs more than the "
            f"half of that which it may take. Make room, or use another scratch folder. {_SHORTER}",
        )
    if case.write == RECORD:
        most = _MOST_NODES // case.writers
        if not case.write_every:  # Nodes take time to make, and no write is quicker than a ping.
            seconds = (3 if case.clients else 1.5) * settings.duration + _SPARE_SECONDS
            most = min(most, amounts.WRITES_AROUND_A_WINDOW + math.ceil(seconds / _ping_s(keeper)))
        yield most, f"each record needs a node, and a writer has only {most:,}. {_SHORTER}"


def _ping_s(keeper: Keeper) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < _PINGS and sum(times) < 0.1):
        began = time.monotonic()
        keeper.read("1")
        times.append(time.monotonic() - began)
    return min(times)


def _capped(writes: Iterator[Write], bytes_per_s: float) -> Iterator[Write]:
    paid_at = time.monotonic()
    for write in writes:
        yield write
        paid_at += write.values.nbytes / bytes_per_s
        if (wait_s := paid_at - time.monotonic()) > 0:
            time.sleep(wait_s)
