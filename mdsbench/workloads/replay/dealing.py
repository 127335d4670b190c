"""Shares a program's connections among a case's clients."""

import bisect
import math
from collections.abc import Callable, Container
from dataclasses import replace

from mdsbench.clients.script import Pause, Read, Step
from mdsbench.model.axes import Case
from mdsbench.model.replay import fixes_in
from mdsbench.workloads.replay import fixes
from mdsbench.workloads.replay.program import Conversation


def deal(
    conversations: list[Conversation],
    case: Case,
    until: float = math.inf,
    valueless: Container[int] = (),
    in_part: Callable[[list[list[Step]]], list[list[Step]]] = list,
) -> list[list[Step]]:
    """Each client's steps, after the case's fixes. There are never more hands than connections.

    Only what the program began by `until` is dealt, and no key in `valueless` enters a getMany.
    `in_part` rewrites the hands to read the case's time range or step.
    """
    conversations = _first(conversations, until)
    hands: list[list[Step]] = [[] for _ in range(min(case.clients, len(conversations)))]
    loads = [(0.0, number) for number in range(len(hands))]
    for conversation in conversations:
        timed = zip(conversation.steps, conversation.seconds, strict=True)
        kept = [pair for pair in timed if case.pauses == "on" or not isinstance(pair[0], Pause)]
        # As in a pool of workers, the client that would be free first takes the next connection.
        seconds, number = loads.pop(0)
        hands[number] += [step for step, _ in kept]
        bisect.insort(loads, (seconds + sum(each for _, each in kept), number))
    hands = with_repeats_marked([fixes.applied(hand, fixes_in(case.fix)) for hand in hands])
    hands = in_part(hands)
    if case.traits.batches:
        return [fixes.batched(hand, case.batch, valueless) for hand in hands]
    return hands


def _first(conversations: list[Conversation], until: float) -> list[Conversation]:
    parts = []
    for each in conversations:
        part = Conversation()
        for step, began, seconds in zip(each.steps, each.began, each.seconds, strict=True):
            if began <= until:
                part.add(step, began, seconds)
        parts.append(part)
    return [part for part in parts if part.steps]


def with_repeats_marked(hands: list[list[Step]]) -> list[list[Step]]:
    """Each value then counts once in the ledger, so that it is the same with a fix and without."""
    seen: set[int] = set()
    for hand in hands:
        for place, step in enumerate(hand):
            if isinstance(step, Read):
                if step.key in seen:
                    hand[place] = replace(step, is_repeat=True)
                seen.add(step.key)
    return hands
