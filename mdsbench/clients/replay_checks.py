"""Checks a replayed request against what became of it when it was recorded."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from mdsbench.builtin import BuiltinError, serial
from mdsbench.clients.checks import as_array, digest, reason_for
from mdsbench.clients.script import Read
from mdsbench.engines.thin import AnswerError
from mdsbench.model.replay import NEW_ERROR
from mdsbench.model.tally import SignalTotal, Tally


@dataclass(frozen=True)
class ReplayedAnswer:
    """What a request gave, in the form that every mode can agree on."""

    size: int = 0
    error: Exception | None = None
    """Why there is no value. Of a getMany, it is the first error that was not recorded."""
    value: str = ""
    """Stands for the value. It is empty for one that cannot be compared."""
    is_size_exact: bool = True
    """Whether `size` is counted as the recording counted it."""


def outcome_of(read: Read, answer: Any) -> ReplayedAnswer:
    """`answer` is a value or an exception. Of a recorded getMany, it is the serialized answer."""
    if isinstance(answer, Exception):
        return ReplayedAnswer(error=answer)
    if answer is None:
        return ReplayedAnswer()
    array = as_array(answer)
    # Serialized bytes may hold stray pointers, so it is the value in them that counts.
    inner = _unpacked(array) if read.wrapper and read.wrapper.is_serialized else array
    if read.items:
        return _of_items(read, _errors_in(read, inner), array.nbytes, is_size_exact=True)
    if error := _if_another_part(read, inner):
        return ReplayedAnswer(error=error)
    is_comparable = not (read.expression.varies or read.expression.changes_context)
    is_plain = isinstance(inner, np.ndarray | np.generic | str)
    value = digest(as_array(inner)) if is_comparable and is_plain else ""
    # The libraries differ on whether text keeps its padding.
    return ReplayedAnswer(array.nbytes, None, value, is_size_exact=array.dtype.kind != "S")


def outcome_of_parts(read: Read, answers: list[Any]) -> ReplayedAnswer:
    """The outcome of a recorded getMany whose items were evaluated one by one."""
    parts = list(map(outcome_of, read.items, answers))
    errors = {str(place): part.error for place, part in enumerate(parts) if part.error}
    return _of_items(read, errors, sum(part.size for part in parts), is_size_exact=False)


def enter(read: Read, outcome: ReplayedAnswer, entry: SignalTotal, tally: Tally) -> None:
    """Count the read in its signal's entry, with how it differs from the recorded one."""
    if outcome.size:
        is_compared = outcome.value and not (read.is_repeat or read.failed)
        mark = f"{read.key}{outcome.value}".encode()
        entry.add_read(outcome.size, xxhash.xxh32_intdigest(mark) if is_compared else 0)
    if outcome.error:
        if not read.failed:
            reason = reason_for(outcome.error)
            if not read.is_repeat:
                entry.add_gap(reason, read.shot.number if read.shot else 0)
            if read.failed is not None:
                tally.add_error(NEW_ERROR, f"{_name_of(read)}: {reason}")
                entry.other_bytes += abs((read.size or 0) - outcome.size)
    elif read.failed or (outcome.is_size_exact and read.size not in (None, outcome.size)):
        before = "failed" if read.failed else f"gave {read.size:,} bytes"
        entry.add_resized(f"{_name_of(read)} {before}, and now gives {outcome.size:,}")
        entry.other_bytes += abs((read.size or 0) - outcome.size)


def _of_items(
    read: Read, errors: dict[str, Exception], size: int, is_size_exact: bool
) -> ReplayedAnswer:
    """`errors` has the items that failed, by their place."""
    failed = [str(place) in errors for place in range(len(read.items))]
    new = (errors[str(n)] for n, item in enumerate(read.items) if failed[n] and not item.failed)
    return ReplayedAnswer(size, next(new, None), str(failed), is_size_exact)


def _if_another_part(read: Read, value: Any) -> Exception | None:
    if read.wrapper and not read.wrapper.is_serialized:  # MdsLib has the type converted.
        return None
    if read.digest and isinstance(value, np.ndarray) and digest(as_array(value)) != read.digest:
        return AnswerError("it is not the part that was checked against the whole signal")
    return None


def _errors_in(read: Read, packed: Any) -> dict[str, Exception]:
    # An answer with types that we cannot unpack still shows a new error, by its size.
    answers = _unpacked(packed)
    errors: dict[str, Exception] = {}
    for place, item in enumerate(read.items if isinstance(answers, dict) else ()):
        match answers.get(str(place)):
            case {"error": text}:
                errors[str(place)] = AnswerError(str(text))
            case {"value": value} if error := _if_another_part(item, value):
                errors[str(place)] = error
    return errors


def _unpacked(packed: Any) -> Any:
    """It is None if the bytes hold a type that we cannot unpack."""
    with suppress(BuiltinError):
        return serial.unpack(np.ravel(packed).data.cast("B")) if packed is not None else None
    return None


def _name_of(read: Read) -> str:
    text = (read.wrapper.as_written if read.wrapper else read.expression.text)[:60]
    text = f"a getMany of {len(read.items)}" if read.items else text
    return f"{text} of {read.shot.tree} {read.shot.number}" if read.shot else text
