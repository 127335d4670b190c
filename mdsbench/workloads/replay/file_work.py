"""A distributed program's requests as the file operations that it made, and the fixes of those."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

from mdsbench.builtin import BuiltinError, layout
from mdsbench.builtin.framing import Io
from mdsbench.clients.script import Connect, FileWork, Pause, Step
from mdsbench.model.recording import FileOperation, Request, RequestKind
from mdsbench.tdi.reads import NotAReadError

_STAGES = {
    RequestKind.OPEN: "open",
    RequestKind.OPEN_DATA: "open",
    RequestKind.CLOSE: "close",
    RequestKind.NODE: "read",
}
_OPENS = (Io.OPEN, Io.OPEN_ONE)
_MOST_BYTES_OF_A_READ = 2**31 - 2**10


def work_of(request: Request) -> FileWork:
    """Raises unless every round trip of the request only reads a tree's files."""
    if request.status is None:
        raise NotAReadError("got no answer, and may have crashed the server")
    if len(request.operations) < request.round_trips or not request.operations:
        raise NotAReadError("writes, or works on files other than a tree's")
    if not all(map(_is_sound, request.operations)):
        raise NotAReadError("names a file or a size that is not valid")
    shot = request.main_shot or request.shot
    name = request.expression or f"the {request.kind}"
    return FileWork(
        _STAGES.get(request.kind, "open"),
        f"{name} of {shot.tree} {shot.number}" if shot else name,
        shot,
        tuple(request.operations),
        request.failed,
        request.refers,
        request.received_bytes,
    )


def is_replayed(request: Request) -> bool:
    try:
        work_of(request)
    except NotAReadError:
        return False
    return True


def _is_sound(operation: FileOperation) -> bool:
    """A recording may come from anyone, and mdsip allocates whatever a read asks for."""
    try:
        if operation.file.shot:
            layout.stem(*operation.file.shot)
    except BuiltinError:
        return False
    is_read = operation.opcode in (Io.READ, Io.READ_X)
    return not is_read or 0 <= operation.words[-1] <= _MOST_BYTES_OF_A_READ


def _without_failures(steps: list[Step]) -> list[Step]:
    return [each for each in steps if not (isinstance(each, FileWork) and each.failed)]


def _without_repeats(steps: list[Step]) -> list[Step]:
    """A node that refers to others stays, and so do those after it: it may have reached them."""
    kept: list[Step] = []
    seen: set[int] = set()
    is_after_a_reference = False
    for step in steps:
        if isinstance(step, FileWork) and step.stage == "read":
            is_after_a_reference |= step.refers
            if step.key in seen and not is_after_a_reference:
                continue
            seen.add(step.key)
        elif isinstance(step, FileWork) and step.stage == "close":
            is_after_a_reference = False
        kept.append(step)
    return kept


def _one_connection(steps: list[Step]) -> list[Step]:
    """A shot that the last connection had open needs no opening either."""
    if sum(isinstance(each, Connect) for each in steps) < 2:
        return steps
    runs = itertools.groupby(_with_shots(steps), lambda pair: pair[0])
    kept = [step for _, run in runs for step in _opened_once([step for _, step in run])]
    first = next(each for each in kept if isinstance(each, Connect))
    return [each for each in kept if each is first or not isinstance(each, Connect)]


def _one_open_for_each_shot(steps: list[Step]) -> list[Step]:
    """All reads of a shot come together, as if the loops were swapped."""
    by_shot: dict[int | None, list[Step]] = {}
    for number, step in _with_shots(steps):
        by_shot.setdefault(number, []).append(step)
    return [step for group in by_shot.values() for step in _opened_once(group)]


def _with_shots(steps: list[Step]) -> Iterator[tuple[int | None, Step]]:
    """A step that names no shot, such as a login, belongs to the shot that follows it."""
    numbers: list[int | None] = []
    for step in reversed(steps):
        shot = step.shot if isinstance(step, FileWork) else None
        numbers.append(shot.number if shot else numbers[-1] if numbers else None)
    return zip(reversed(numbers), steps, strict=True)


def _opened_once(steps: list[Step]) -> list[Step]:
    """One shot's steps, with the first login, each file's first open, and the closes at the end."""
    kept: list[Step] = []
    closes: list[Step] = []
    done: set[object] = set()

    def is_new(*what: object) -> bool:
        count = len(done)
        done.add(what)
        return len(done) > count

    for step in steps:
        if isinstance(step, Connect):
            kept += [step] if is_new("login") else []
        elif not isinstance(step, FileWork) or step.stage == "read" or not step.shot:
            kept.append(step)
        elif step.stage == "close":
            if left := tuple(each for each in step.operations if is_new("close", each.file)):
                closes.append(replace(step, operations=left))
        else:
            opens = (each for each in step.operations if each.opcode in _OPENS)
            new = {each.file for each in opens if is_new("open", each.file, each.place)}
            if left := tuple(each for each in step.operations if each.file in new):
                kept.append(replace(step, operations=left))
    last = max((n for n, each in enumerate(kept) if not isinstance(each, Pause)), default=0)
    return [*kept[: last + 1], *closes, *kept[last + 1 :]]


# Each comes before those that it may leave more to do.
FIXES: dict[str, Callable[[list[Step]], list[Step]]] = {
    "failures": _without_failures,
    "repeats": _without_repeats,
    "reconnects": _one_connection,
    "reopens": _one_open_for_each_shot,
}
