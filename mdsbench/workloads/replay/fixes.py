"""Rewrites a client's steps as a programmer would rewrite the program. Its pauses all stay."""

import itertools
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace

from mdsbench.clients.script import (
    Batch,
    Close,
    Connect,
    FileWork,
    Open,
    Pause,
    Read,
    Step,
    reads_in,
)
from mdsbench.model.recording import Shot
from mdsbench.tdi.reads import examine
from mdsbench.tdi.requests import subject_of
from mdsbench.tdi.syntax import is_balanced
from mdsbench.workloads.replay import file_work
from mdsbench.workloads.replay.screening import can_be_an_item

_MOST_IN_A_BATCH, _MOST_BYTES_IN_A_BATCH = 1000, 100_000_000
"""The server holds a getMany's whole answer in memory, several times over."""
_VARIABLE = "_mdsbench_signal"


def applied(steps: list[Step], codes: list[str]) -> list[Step]:
    is_of_files = any(isinstance(each, FileWork) for each in steps)
    for code, fix in (file_work.FIXES if is_of_files else _FIXES).items():
        if code in codes:
            steps = fix(steps)
    return steps


def batched(steps: list[Step], size: int, valueless: Container[int]) -> list[Step]:
    """Reads that follow each other go in one getMany, of at most `size` if that is not 0.

    A read whose key is among `valueless` goes by itself, since it would crash mdsip there.
    """
    result: list[Step] = []
    reads: list[Read] = []
    held_bytes = 0

    def send() -> None:
        nonlocal held_bytes
        result.extend([Batch(tuple(reads))] if len(reads) > 1 else reads)
        reads.clear()
        held_bytes = 0

    for step in steps:
        if isinstance(step, Read) and _can_be_batched(step) and step.key not in valueless:
            is_full = len(reads) == (size or _MOST_IN_A_BATCH)
            is_too_big = held_bytes + step.received_bytes > _MOST_BYTES_IN_A_BATCH
            if is_full or is_too_big or (reads and reads[0].shot != step.shot):
                send()
            reads.append(step)
            held_bytes += step.received_bytes
            continue
        if not isinstance(step, Pause):
            send()
        result.append(step)
    send()
    return result


def _can_be_batched(read: Read) -> bool:
    is_plain = not (read.items or read.expression.changes_context or read.size == 0)
    # SerializeOut would give another form of the value there.
    return (
        is_plain and "serializeout" not in read.expression.calls and can_be_an_item(read.arguments)
    )


def _without_failures(steps: list[Step]) -> list[Step]:
    return _without(steps, [isinstance(each, Open | Read) and bool(each.failed) for each in steps])


def _without_repeats(steps: list[Step]) -> list[Step]:
    return _without(steps, list(_are_repeats(steps)))


def _are_repeats(steps: list[Step]) -> Iterator[bool]:
    """`dim_of(_sig)` repeats only if `_sig` does, though two signals may share their times."""
    numbers: dict[object, int] = {}
    held: dict[str, int] = {}
    for step in steps:
        if not isinstance(step, Read):
            yield False
            continue
        asked = step.key, *(held.get(name) for name in sorted(step.expression.uses))
        yield asked in numbers
        held |= dict.fromkeys(step.expression.sets, numbers.setdefault(asked, len(numbers)))


def _without(steps: list[Step], are_needless: list[bool]) -> list[Step]:
    """A needless read stays if a later one depends on it."""
    kept: list[Step] = []
    needed: frozenset[str] = frozenset()
    for step, is_needless in zip(reversed(steps), reversed(are_needless), strict=True):
        if isinstance(step, Read):
            expression = step.expression
            if is_needless and not (expression.changes_context or expression.sets & needed):
                continue
            needed = (needed - expression.sets) | expression.uses
        elif is_needless:
            continue
        kept.append(step)
    return kept[::-1]


def _one_evaluation(steps: list[Step]) -> list[Step]:
    """X, dim_of(X) and units_of(X) in a row become _x = X, dim_of(_x) and units_of(_x)."""
    steps = list(steps)
    asked = ((place, step) for place, step in enumerate(steps) if not isinstance(step, Pause))
    for subject, group in itertools.groupby(asked, lambda pair: _subject_of(pair[1])):
        reads = [(place, step) for place, step in group if isinstance(step, Read)]
        if not subject or len(reads) < 2 or reads[0][1].failed is not False:
            continue
        stand_ins = [f"({_VARIABLE} = ({subject}))", *[_VARIABLE] * (len(reads) - 1)]
        for (place, read), stand_in in zip(reads, stand_ins, strict=True):
            before, _, after = read.expression.text.rpartition(subject)
            rewritten = examine(before + stand_in + after, read.expression.calls)
            steps[place] = replace(read, expression=rewritten)
    return steps


def _subject_of(step: Step) -> str | None:
    if not isinstance(step, Read) or step.arguments:
        return None
    if step.wrapper and step.wrapper.is_of_jscope:  # Its routine takes no other expression.
        return None
    expression = step.expression
    if expression.uses or expression.sets or expression.changes_context or expression.varies:
        return None
    subject = subject_of(expression.text)
    # A number could be taken for the index in dim_of(X, 1).
    is_whole = is_balanced(subject) and ";" not in subject and re.search("[A-Za-z]", subject)
    return subject if is_whole else None


def _one_connection(steps: list[Step]) -> list[Step]:
    """A shot that the last connection had open needs no opening either."""
    first = next((each for each in steps if isinstance(each, Connect)), None)
    if sum(isinstance(each, Connect) for each in steps) < 2:
        return steps
    kept = [each for each in steps if each is first or not isinstance(each, Connect)]
    return _merged(kept, only_neighbours=True)


def _one_open_for_each_shot(steps: list[Step]) -> list[Step]:
    """All of a connection's reads of a shot come together, as if the loops were swapped."""
    steps = _without(steps, list(_connects_for_the_same_shot(steps)))
    starts = [n for n, each in enumerate(steps) if isinstance(each, Connect) or n == 0]
    parts = (steps[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))
    return [step for part in parts for step in _merged(part, only_neighbours=False)]


def _connects_for_the_same_shot(steps: list[Step]) -> Iterator[bool]:
    """Whether each step is a connection that was made only to open the last shot again."""
    shots = [each.shot for each in steps if isinstance(each, Open)]
    opened = 0
    for step in steps:
        opened += isinstance(step, Open)
        is_for_an_open = isinstance(step, Connect) and step.is_part_of_open
        yield is_for_an_open and 0 < opened < len(shots) and shots[opened - 1] == shots[opened]


@dataclass
class Visit:
    """An open, and all that follows it until the next."""

    shot: Shot | None
    steps: list[Step] = field(default_factory=list)

    @property
    def stands_alone(self) -> bool:
        """Whether it means the same wherever it comes, and leaves the others' meaning alone."""
        known: frozenset[str] = frozenset()
        for read in (read for step in self.steps for read in reads_in(step)):
            expression = read.expression
            if expression.changes_context or expression.uses - known:
                return False
            if self.shot and read.shot != self.shot:
                return False
            known |= expression.sets
        return True


def visits_in(steps: list[Step]) -> list[Visit]:
    visits = [Visit(None)]
    for step in steps:
        if isinstance(step, Open):
            visits.append(Visit(step.shot))
        visits[-1].steps.append(step)
    return visits


def _merged(steps: list[Step], only_neighbours: bool) -> list[Step]:
    """Joins each visit to an earlier one of the same shot, where that cannot change a value."""
    visits = visits_in(steps)
    if not all(visit.stands_alone for visit in visits):
        return steps
    kept: list[Visit] = []
    earlier: dict[Shot | None, Visit] = {}
    for visit in visits:
        if same := earlier.get(visit.shot):
            _drop_last_closes(same.steps)
            same.steps += visit.steps[1:]
            continue
        if only_neighbours:
            earlier.clear()
        earlier[visit.shot] = visit
        kept.append(visit)
    return [step for visit in kept for step in visit.steps]


def _drop_last_closes(steps: list[Step]) -> None:
    pauses: list[Step] = []
    while isinstance(steps[-1], Close | Pause):
        if isinstance(last := steps.pop(), Pause):
            pauses.append(last)
    steps += pauses


# Each comes before those that it may leave more to do.
_FIXES: dict[str, Callable[[list[Step]], list[Step]]] = {
    "failures": _without_failures,
    "repeats": _without_repeats,
    "evaluations": _one_evaluation,
    "reconnects": _one_connection,
    "reopens": _one_open_for_each_shot,
}
