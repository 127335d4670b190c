"""What an axis is, and what it may declare about itself. `axes.py` declares every axis."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mdsbench.model.options import Option, Parser


@dataclass(frozen=True, kw_only=True)
class Axis(Option):
    sets_scene: bool
    """It describes the situation, and is no setting under test. Its values are compared only in
    an experiment that varies nothing else."""
    restarts_server: bool
    """A server of ours must start again for a new value to take effect."""
    may_differ_between_runs: bool = False
    """It may be the very change that two runs are compared for, so it leaves them comparable."""
    is_advised: bool = False
    """`advise` may recommend another value."""
    needs_own_server: bool = False
    """Only the default is possible on a server that already runs."""
    is_served: bool = False
    """`mdsbench serve` takes it too."""
    runs_code: bool = False
    """Its values name programs to run, so no file may set it."""
    only_for: str | None = None
    """The one kind of workload that can take any value but the default."""
    changes_values: bool = False
    """Its values do one job with other data. They are judged by the job's time, not by its bytes,
    and do not check each other."""
    shapes_writes: bool = False
    """A case with writers can take it too, whatever its readers' workload."""
    words: Callable[[Any], str] | None = None
    """Names a value, where the axis's name followed by the value would not do."""
    variables: Callable[[Any], Mapping[str, str]] | None = None
    """What a value adds to the environment of the clients, and of servers that we start."""

    def label(self, value: object) -> str:
        return self.words(value) if self.words else f"{self.name.replace('_', ' ')} {value}"


def axis(
    default: object,
    parser: Parser,
    metavar: str,
    help: str,
    *,
    sets_scene: bool,
    restarts_server: bool,
    **meaning: Any,
) -> Any:
    """A field of `Case` that is an axis.

    `sets_scene` and `restarts_server` have no default, as forgetting either would falsify a run.
    """
    meaning |= {"sets_scene": sets_scene, "restarts_server": restarts_server}
    declared = Axis("", default, parser, metavar, help, **meaning)
    return dataclasses.field(default=default, metadata={"axis": declared})
