"""A result's file: one JSON document, replaced whole after every round."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mdsbench.analysis.summary import is_measured
from mdsbench.errors import MdsbenchError
from mdsbench.files import Output, read_bytes
from mdsbench.inputs.results import LARGEST_BYTES, load_result
from mdsbench.inputs.secrets.commands import without_commands
from mdsbench.model.result import Result

_SIGNATURE = rb'\s*\{\s*"format"\s*:\s*\d+\s*,\s*"mdsbench"\s*:'


@dataclass
class _Stamp:
    """The part of a result that tells one saving of it from any other."""

    started: str
    elapsed_s: float = 0


@contextmanager
def saving_to(
    path: Path | None, earlier: Result | None, notice: Callable[[str], None]
) -> Iterator[Callable[[Result], None]]:
    """Gives the function that saves a run's result. `earlier` is the one that the run resumes.

    Another run's result stays in the file until this one has measured something.
    """
    if path is None:
        yield lambda result: None
        return
    output = _output(path)
    with output.claimed():
        _check_same_run(path, earlier)
        is_ours = bool(earlier) or output.is_vacant
        if not is_ours:
            notice(f"The result in {path} is replaced once a round has been measured")

        def save(result: Result) -> None:
            nonlocal is_ours
            if is_ours := is_ours or is_measured(result):
                save_result(result, path)

        yield save


def check_output(path: Path, earlier: Result | None = None) -> None:
    """Raises if `saving_to` would, and changes nothing."""
    _output(path).check()
    _check_same_run(path, earlier)


def save_result(result: Result, path: Path) -> None:
    _output(path).write(msgspec.json.encode(replace(result, plan=without_commands(result.plan))))


def rounds_kept(result: Result) -> int:
    """The finished rounds of all cases, with their first passes."""
    first_passes = [each for each in result.cases if each.first_pass_shots]
    return len(first_passes) + sum(len(each.rounds) for each in result.cases)


def is_saved(result: Result, path: Path) -> bool:
    """Whether the file holds the result as it last stood."""
    try:
        stamp = msgspec.json.decode(read_bytes(path, LARGEST_BYTES), type=_Stamp)
    except (MdsbenchError, ValueError):
        return False
    return stamp == _Stamp(result.started, result.elapsed_s)


def _output(path: Path) -> Output:
    return Output(path, "an mdsbench result", "save the result", _SIGNATURE)


def _check_same_run(path: Path, earlier: Result | None) -> None:
    """A resumed run has rounds from its start, so it would replace any other result at once."""
    if (
        not earlier
        and path.is_symlink()
        and path.resolve().parent == path.with_suffix("").resolve()
    ):
        raise MdsbenchError(
            f"{path} leads to the latest night that pytest kept, which would be lost. "
            "Choose another --output"
        )
    if not earlier or _output(path).is_vacant:
        return
    saved = load_result(path)
    theirs, ours = ((r.started, [each.case for each in r.cases]) for r in (saved, earlier))
    if theirs != ours:
        raise MdsbenchError(
            f"{path} holds another run than the one that is to go on. Choose another --output"
        )
    if rounds_kept(saved) > rounds_kept(earlier):
        raise MdsbenchError(f"{path} holds more of this run. Resume from that file instead")
