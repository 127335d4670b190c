"""Before a replay sends a getMany, each of its items is seen to give a value or an error."""

from collections.abc import Iterator
from contextlib import closing, suppress

from mdsbench.clients.reader import value_or_error
from mdsbench.clients.script import Batch, Close, Open, Read, Step
from mdsbench.clients.valueless import is_valueless, valueless_among
from mdsbench.engines.base import Engine, EngineSession, Target, data_of
from mdsbench.tdi.syntax import operand
from mdsbench.workloads.replay.fixes import visits_in


def scripts_for(hands: list[list[Step]], seen: set[int]) -> list[list[Step]]:
    """The parts of the hands that hold an item which is not among `seen`. Each can run alone."""
    scripts, seen = [], set(seen)
    for hand in hands:
        visits = visits_in(hand)
        parts = [each.steps for each in visits] if all(v.stands_alone for v in visits) else [hand]
        for part in parts:
            if new := keys_in(part) - seen:
                scripts.append(part)
                seen |= new
    return scripts


def keys_in(steps: list[Step]) -> set[int]:
    """The reads that go in a getMany, and the recorded getManys."""
    batched = {read.key for each in steps if isinstance(each, Batch) for read in each.reads}
    return batched | {each.key for each in steps if isinstance(each, Read) and each.items}


def valueless_in(target: Target, scripts: list[list[Step]], engine: Engine) -> Iterator[set[int]]:
    """The keys of each script's reads that have no value. It runs on a client host."""
    with closing(engine.thin(target)) as session:
        for script in scripts:
            yield {key for step in script for key in _take(session, step)}


def _take(session: EngineSession, step: Step) -> list[int]:
    match step:
        case Open(shot):
            with suppress(Exception):  # The round will count it.
                session.open(*shot)
        case Close(expression, arguments):
            value_or_error(session, expression.text, *arguments)
        case Batch(reads) if not any(each.arguments for each in reads):
            found = valueless_among(session, [data_of(each.expression.text) for each in reads])
            return [each.key for each, is_so in zip(reads, found, strict=True) if is_so]
        case Batch(reads):
            return [each.key for each in reads if _has_no_value(session, each, "data")]
        case Read() if step.items:
            # The program's own getMany did not ask for the data of its items, so neither do we.
            found = [_has_no_value(session, each, "evaluate") for each in step.items]
            return [step.key] if any(found) else []
        case Read() if step.expression.sets or step.expression.changes_context:
            _has_no_value(session, step, "data")  # Later reads depend on it.
    return []


def _has_no_value(session: EngineSession, read: Read, function: str) -> bool:
    return is_valueless(session, f"{function}({operand(read.expression.text)})", *read.arguments)
