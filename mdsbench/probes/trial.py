"""Tries a cure on a copy: runs it, checks the values, and times both copies. Each is a probe."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mdsbench.clients import calls
from mdsbench.clients.checks import as_array
from mdsbench.clients.failures import describe
from mdsbench.clients.reader import value_or_error
from mdsbench.engines.base import Engine, EngineSession, Target
from mdsbench.engines.tree_paths import use_for_every_tree
from mdsbench.model.recording import Shot
from mdsbench.model.survey import Timing

_LEAST_ROUND_SECONDS = 0.05
"""A quicker read is repeated, so that one delay of the scheduler cannot decide a round."""
_MOST_ROUNDS = 6


class Outcome(NamedTuple):
    failure: str = ""
    changes_values: bool = False
    times: Sequence[Any] = ()
    """The first and the last time of each node, or None for one with no time base."""


def cure(
    script: str, shot: Shot, paths: Sequence[str], before: Path, after: Path, engine: Engine
) -> Outcome:
    """Runs the script on the copy in `after`, and holds that against the one in `before`."""
    use_for_every_tree(str(after), shot.tree)  # The script can now reach no other tree.
    try:
        exec(script, {})
    except AssertionError:
        return Outcome("the cure would not keep the values of a copy", changes_values=True)
    except Exception as error:
        return Outcome(f"the cure failed on a copy ({describe(error)})")
    times = []
    for path in paths:
        old, new = (_value_times_and_units(each, shot, path, engine) for each in (before, after))
        if not _is_same(old, new):
            return Outcome(f"the cure changed a copy of {path}", changes_values=True)
        times.append(None if old[1] is None or old[1].ndim != 1 else old[1][[0, -1]].tolist())
    return Outcome(times=times)


def _value_times_and_units(folder: Path, shot: Shot, path: str, engine: Engine) -> list[Any]:
    with closing(engine.files(str(folder))) as session:
        session.open(*shot)
        parts = [value_or_error(session, f"{of}({path})") for of in ("data", "dim_of", "units_of")]
    return [
        None if isinstance(each, Exception) or each is None else as_array(each) for each in parts
    ]


def _is_same(old: list[Any], new: list[Any]) -> bool:
    """Times are worked out from a start and a step, so they may differ in their last digits."""
    (values, times, units), (new_values, new_times, new_units) = old, new
    if values is None or new_values is None:
        return values is new_values
    if (
        not np.array_equal(values, new_values, equal_nan=values.dtype.kind == "f")
        or units != new_units
    ):
        return False
    if times is None or new_times is None or times.shape != new_times.shape:
        return times is None
    if times.dtype.kind != "f" or times.size < 2:
        return np.array_equal(times, new_times)
    step = np.ptp(times) / times.size
    return np.allclose(
        times, new_times, 8 * float(np.finfo(times.dtype).eps), step / 1e3, equal_nan=True
    )


def time_by_turns(
    mode: str,
    target: Target,
    sides: Sequence[tuple[Shot, Sequence[str]]],
    is_over_the_link: bool,
    until: float,
    engine: Engine,
) -> list[Timing]:
    """Each side is a shot and its reads. Rounds go on while another could end in time."""
    with ExitStack() as cleanup:
        sessions = [cleanup.enter_context(closing(engine.connect(mode, target))) for _ in sides]
        rounds: list[list[tuple[float, int, int]]] = [[] for _ in sides]
        for session, (shot, _) in zip(sessions, sides, strict=True):
            session.open(*shot)
        for number in range(_MOST_ROUNDS + 1):
            began = time.monotonic()
            for side in list(range(len(sides)))[:: -1 if number % 2 else 1]:
                rounds[side].append(_round(sessions[side], sides[side][1]))
            if 2 * time.monotonic() - began > until:
                break
    # The first round opens the files and TCP's window, so it counts only if there were few others.
    kept = [each[1:] if len(each) > 2 else each for each in rounds]
    return [Timing([s for s, *_ in each], *each[-1][1:], is_over_the_link) for each in kept]


def _round(session: EngineSession, reads: Sequence[str]) -> tuple[float, int, int]:
    """The seconds, round trips and bytes of one reading."""
    trips = calls.round_trips_of_this_thread()
    began, first_trip, first_byte, count = time.monotonic(), trips.value, calls.bytes_received(), 0
    while (seconds := time.monotonic() - began) < _LEAST_ROUND_SECONDS:
        for each in reads:
            session.read(each)
        count += 1
    moved = trips.value - first_trip, calls.bytes_received() - first_byte
    return seconds / count, moved[0] // count, moved[1] // count
