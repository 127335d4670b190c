"""Finds the way to read a part of each of a site's signals, once for each shot."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from mdsbench.clients import calls
from mdsbench.clients.probes import opens
from mdsbench.clients.reader import value_or_error
from mdsbench.clients.ways import way_for
from mdsbench.engines.base import Engine, EngineSession, Target
from mdsbench.errors import LostError
from mdsbench.model.axes import Case
from mdsbench.model.modes import MODES
from mdsbench.model.plan import Plan, Signal
from mdsbench.model.spans import ALL_INSIDE, COARSE, WAYS, WHOLE, Span
from mdsbench.model.tally import Tally
from mdsbench.tdi.ranges import Way
from mdsbench.tdi.syntax import tokens_in
from mdsbench.workloads.base import Probe, probe_each

_Key = tuple[int, int]
"""A shot, and a signal's position in the plan."""
Ways = dict[_Key, Way]

_REQUESTS_IN_A_LOOK = 6
_LONGEST_PAUSE_SECONDS = 2


class _Sought(NamedTuple):
    shot: int
    position: int
    hint: Way | None


class WayFinder:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._found: dict[tuple[object, ...], Ways] = defaultdict(dict)

    def ways(self, case: Case, target: Target, shots: Sequence[int], probe: Probe) -> Ways:
        """Those of every signal in these shots."""
        asked = [n for n, each in enumerate(self._plan.signals) if case.span or each.span]
        return self.ways_of([(shot, n) for shot in shots for n in asked], case, target, probe)

    def ways_of(self, keys: list[_Key], case: Case, target: Target, probe: Probe) -> Ways:
        """A distributed client takes long over whole signals, so a thin one leads if it may."""
        if not self._plan.reads_parts(case):
            return {}
        if not case.traits.reads_files:
            return self._look("thin", case, target, keys, probe, {})
        has_thin = any(not MODES[mode].reads_files for mode in self._plan.values("mode"))
        hints: Ways = {}
        if has_thin and case.traits.uses_server:
            hints = self._look("thin", case, target, keys, probe, {})
        return self._look(case.mode, case, target, keys, probe, hints)

    def _look(
        self, mode: str, case: Case, target: Target, keys: list[_Key], probe: Probe, hints: Ways
    ) -> Ways:
        settings, signals = self._plan.settings, self._plan.signals
        found = self._found[mode, case.span, case.server, case.client_mdsplus, case.server_mdsplus]
        # They go tree by tree, as in a round.
        trees = list(dict.fromkeys(each.tree for each in signals))
        positions = defaultdict(list)
        for shot, n in sorted(keys, key=lambda key: trees.index(signals[key[1]].tree)):
            positions[shot].append(n)
        shots = list(positions)
        work = partial(_ways_of, mode, target, signals, case.span, settings.max_mb_s)
        limit_s = settings.timeout and _REQUESTS_IN_A_LOOK * (settings.timeout + 1)

        def look_at(some: Sequence[int]) -> None:
            new = [(shot, n) for shot in some for n in positions[shot] if (shot, n) not in found]
            sought = [_Sought(*key, hints.get(key)) for key in new]
            for each, (way, owed_s) in probe_each(partial(probe, timeout=limit_s), work, sought):
                found[each.shot, each.position] = way
                time.sleep(owed_s)

        try:
            look_at(shots)
        except LostError:
            for shot in shots:  # One of them kills or hangs its reader, and the round will name it.
                with suppress(LostError):
                    look_at([shot])
                for n in positions[shot]:
                    found.setdefault((shot, n), Way())
        return {key: found[key] for key in keys}


def why_no_part(signals: Sequence[Signal], case: Case, tally: Tally) -> str | None:
    """Why a round did not read the part that was asked for, if it did not."""
    entries = tally.ledger.signals
    ranged = sum(each.ranged for each in entries.values())
    resampled = sum(each.resampled for each in entries.values())
    if case.time_range != WHOLE and not ranged:
        what, remedy = "the time range", "Give --time-range in seconds, inside your signals"
    elif case.resample != WHOLE and not resampled:
        what, remedy = "resampling", "Give --resample a step that is longer than your signals'"
    elif not (ranged or resampled):
        what, remedy = "the list's `resample`", "Check it and `rescale`, or take it out"
    else:
        return None
    names = defaultdict(list)
    for position, entry in sorted(entries.items()):
        for way in entry.ways:
            names[way].append(signals[position].name)
    if not names:  # No part was asked for, or no signal had a value.
        return None
    lacked = COARSE if ranged else ALL_INSIDE  # A way that worked did only the other thing.
    found = "; ".join(
        f"{first}{f' and {len(rest):,} more' if rest else ''}: {lacked if way in WAYS else way}"
        for way, (first, *rest) in names.items()
    )
    return f"{what} was seen in effect on no signal ({found}). {remedy}"


def _ways_of(
    mode: str,
    target: Target,
    signals: list[Signal],
    span: Span,
    most_mb_s: float | None,
    sought: list[_Sought],
    engine: Engine,
) -> Iterator[tuple[Way, float]]:
    """Runs on a client host. With each way comes the wait that `--max-mb-s` still asks for."""
    session = engine.connect(mode, target)
    opened, is_there = None, False
    try:
        for shot, position, hint in sought:
            signal = signals[position].in_shot(shot)
            began, before = time.monotonic(), calls.bytes_received()
            try:
                if opened != (signal.tree, shot):
                    opened = signal.tree, shot
                    is_there = not signal.tree or opens(session, signal.tree, shot)
                    _set_variables(session, signals[:position] if is_there else [], shot)
                way = way_for(session, signal, span, hint) if is_there else Way()
            except Exception as error:
                raise LostError(str(error)) from None
            due = began + (calls.bytes_received() - before) / (1e6 * most_mb_s) if most_mb_s else 0
            # A probe must answer in time, so the coordinator waits for the rest.
            time.sleep(min(max(0, due - time.monotonic()), _LONGEST_PAUSE_SECONDS))
            yield way, max(0, due - time.monotonic())
    finally:
        with suppress(Exception):
            session.close()


def _set_variables(session: EngineSession, earlier: list[Signal], shot: int) -> None:
    """A probe may begin in the middle of a list, where a signal needs what an earlier one set."""
    for each in earlier:
        if "=" in each.expression and any(t.text == "=" for t in tokens_in(each.expression)):
            value_or_error(session, f"{each.in_shot(shot).expression.rstrip('; ')};1")
