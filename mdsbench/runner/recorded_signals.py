"""Asks a recorded program's server about its costliest signals, and adds that to the recording."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from mdsbench.errors import MdsbenchError
from mdsbench.model.recording import RecordedSignal
from mdsbench.model.settings import Settings
from mdsbench.probes.signals import facts_of
from mdsbench.recording.events import EventReader, Happened, pack_event
from mdsbench.runner.exploring import exploring

SECONDS = 10


def add_facts(path: Path, signals: Sequence[RecordedSignal], allowed: frozenset[str]) -> None:
    """Only the first signal's server is asked. The diagnosis can do without its answer."""
    server = signals[0].server
    settings = Settings(engine="builtin", allow_functions=",".join(allowed))
    with suppress(MdsbenchError, OSError), exploring(settings, server) as explorer:
        if explorer.source.target.is_old:
            return  # Its clients may share one open tree, which ours would then replace.
        there = [each for each in signals if each.server == server]
        work = partial(facts_of, explorer.source, there, explorer.ration(SECONDS))
        facts = explorer.probe(work, SECONDS)
        with path.open("rb") as file:  # A later time would make the run seem longer.
            clock_ns = EventReader(file, str(path)).heading.clock_ns
        with path.open("ab") as file:
            file.write(pack_event(Happened.SIGNALS, clock_ns, msgspec.json.encode(facts)))
