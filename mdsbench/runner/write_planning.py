"""What writers ask of a plan: the flags that must go together, and the size of a write."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import AXES
from mdsbench.model.plan import Experiment
from mdsbench.model.settings import Settings
from mdsbench.model.writes import ALONE, NEWEST

WRITERS_AXES = ("write", "write_every", "deadline", "write_mode", "write_samples")
_OF_READERS = ("rate", "habit", "workers", "cache", "batch")

Axes = dict[str, list[Any]]


def with_writers(
    experiment: Experiment, settings: Settings, flags: Container[str], chosen_by: str | None
) -> Experiment:
    """`flags` are the axes that the user gave, and `chosen_by` a flag that chose what is read."""
    axes = dict(experiment.axes)
    if ALONE in axes.get("workload", []):
        axes = {"clients": [0], "writers": [1]} | axes
        if axes["clients"] != [0] or axes["workload"] != [ALONE]:
            raise MdsbenchError(
                f"the workload {ALONE} has no readers. For readers beside writers, give --writers "
                "with the workload that they read"
            )
    has_readers = any(axes.get("clients", [1]))
    if not any(axes.get("writers", [0])):
        return replace(experiment, axes=_without_writers(axes, flags, has_readers))
    if settings.testbed == "site" and "server" not in axes:
        raise MdsbenchError("writers at a site need --server HOST:PORT")
    if NEWEST in axes.get("workload", []) and not all(axes["writers"]):
        raise MdsbenchError(f"the workload {NEWEST} reads what is written, so drop --writers 0")
    if not has_readers:
        idle = [AXES[name].flag for name in _OF_READERS if name in flags]
        if stray := chosen_by or next(iter(idle), None):
            raise MdsbenchError(f"{stray} is for readers, and --clients 0 has none. Drop one")
        axes["workload"] = [ALONE]
    reads_fixtures = not chosen_by and not {ALONE, NEWEST} >= set(axes.get("workload", ["raw"]))
    _size_the_writes(axes, flags, reads_fixtures and settings.testbed == "site")
    return replace(experiment, axes=axes)


def _without_writers(axes: Axes, flags: Container[str], has_readers: bool) -> Axes:
    """`--writers 0` takes the writers out of a plan, along with what the plan says of them."""
    stray = [n for n in WRITERS_AXES if n in flags or (n in axes and "writers" not in axes)]
    if stray:
        raise MdsbenchError(f"{AXES[stray[0]].flag} is for writers. Add --writers N")
    if NEWEST in axes.get("workload", []):
        raise MdsbenchError(f"the workload {NEWEST} reads what is written. Add --writers N")
    if not has_readers:
        raise MdsbenchError("--clients 0 leaves nobody to measure. Give 1 or more, or --writers N")
    return {name: values for name, values in axes.items() if name not in WRITERS_AXES}


def _size_the_writes(axes: Axes, flags: Container[str], reads_site_fixtures: bool) -> None:
    """`--samples` is the size of a write. It sizes the readers' array too, except at a site."""
    if "samples" in flags and "write_samples" in axes and "write_samples" not in flags:
        axes["write_samples"] = axes["samples"]
    if reads_site_fixtures:  # They have the size that they were built with.
        sizes = axes.pop("samples", [AXES["samples"].default])
        axes.setdefault("write_samples", sizes)
