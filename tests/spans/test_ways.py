"""Finding a way and checking it, on a stand-in for MDSplus that has its silent faults."""

import re
from dataclasses import replace

import numpy as np
import pytest

from mdsbench.clients.checks import SignalChecker, digest
from mdsbench.clients.requests import ReadRequest
from mdsbench.clients.ways import Trace, is_part_of, way_for
from mdsbench.engines.base import Target
from mdsbench.model.axes import Case
from mdsbench.model.plan import Plan, Signal
from mdsbench.model.spans import (
    ALL_INSIDE,
    COARSE,
    CONTEXT,
    NO_SAMPLES,
    NO_TIME_BASE,
    NO_WAY,
    SUBSCRIPT,
    Span,
)
from mdsbench.model.tally import CHANGED, Tally
from mdsbench.tdi.ranges import Way
from mdsbench.workloads.spans import WayFinder

pytestmark = pytest.mark.no_server

TIMES = np.arange(1000) / 100
WHOLE = Trace(np.arange(1000, dtype=np.float32) ** 2, TIMES)
SIGNAL = Signal("own", "X", "X")


def cut(*places):
    return Trace(WHOLE.values[slice(*places)], TIMES[slice(*places)])


class Node:
    """A session with one node. `obeys` is a pattern for the one way that has an effect on it."""

    def __init__(self, obeys, times=TIMES, units=" "):
        self.obeys, self.times, self.units, self.asked = obeys, times, units, []

    def read(self, text):
        self.asked.append(text)
        places = slice(None)
        if re.search(self.obeys, text):
            start, end = (float(n.replace("D", "e")) for n in re.findall(r"[\d.]+D\d", text)[:2])
            places = (start <= self.times) & (self.times <= end)
        elif "[" in text:
            places = slice(400, 401)
        if "size(" in text:
            return np.int32(self.times[places].size)
        if "units_of" in text:
            return self.units
        return (self.times if re.search(r"dim_of\([X_]", text) else WHOLE.values)[places]


@pytest.mark.parametrize(
    ("node", "span", "name", "tdi"),
    [
        (Node("SetTime"), Span(4, 4.5), CONTEXT, "SetTimeContext(4D0,4.5D0,*)"),
        (Node(r"\[4"), Span(4, 4.5), SUBSCRIPT, "[4D0:4.5D0]"),
        (Node("pack"), Span(4, 4.02), SUBSCRIPT, "[pack("),
        (Node(r"\[4", TIMES * 1000, "ms"), Span(4, 4.5), SUBSCRIPT, "[4000D0:4500D0]"),
        (Node("nothing"), Span(4, 4.5), NO_WAY, ""),
        (Node(r"\[", np.arange(1000)), Span(4, 9), NO_TIME_BASE, ""),
        (Node(r"\[", units="m"), Span(4, 9), NO_TIME_BASE, ""),
        (Node("SetTime"), Span(40, 50), NO_SAMPLES, "SetTimeContext(40D0,50D0,*)"),
        (Node("SetTime"), Span(-1, 50), ALL_INSIDE, ""),
        (Node("SetTime"), Span(step=0.001), COARSE, ""),
    ],
)
def test_a_way_counts_only_if_it_was_seen_in_effect(node, span, name, tdi):
    way = way_for(node, SIGNAL, span)
    assert (way.name, way.is_ranged) == (name, name in (CONTEXT, SUBSCRIPT))
    assert way.tdi.startswith(tdi)


def test_a_sample_that_rounding_has_moved_off_the_edge_is_still_sought():
    class Rounded(Node):
        def read(self, text):
            return TIMES - 1e-9 if text.startswith("dim_of(_") else super().read(text)

    assert way_for(Rounded("SetTime"), SIGNAL, Span(4, 4.005)).name == CONTEXT


def test_no_time_context_is_set_without_a_tree_and_no_subscript_is_endless():
    node = Node("pack")
    assert way_for(node, replace(SIGNAL, tree=None), Span(4, 1e9)).name == SUBSCRIPT
    assert not any("SetTime" in text or ":" in text for text in node.asked)


def test_another_mode_s_way_is_taken_only_if_it_gives_the_same_values():
    hint = way_for(Node("SetTime"), SIGNAL, Span(4, 5))
    alike = Node("SetTime")
    assert (way_for(alike, SIGNAL, Span(4, 5), hint), len(alike.asked)) == (hint, 1)
    assert way_for(Node(r"\[4"), SIGNAL, Span(4, 5), hint).name == SUBSCRIPT


@pytest.mark.parametrize(
    ("part", "is_right"),
    [
        *((cut(400, 501), True), (cut(401, 500), True), (cut(399, 502), True)),
        *((cut(402, 501), False), (cut(400, 503), False), (cut(400, 401), False), (WHOLE, False)),
        (Trace(cut(400, 501).values + 1, cut(400, 501).times), False),
        (Trace(cut(400, 501).values, cut(0, 101).times), False),
    ],
)
def test_a_range_may_differ_only_by_rounding_at_its_edges(part, is_right):
    assert is_part_of(WHOLE, part, Span(4, 5)) is is_right


@pytest.mark.parametrize(
    ("part", "is_right"),
    [
        (cut(0, None, 10), True),
        (Trace(WHOLE.values.reshape(-1, 10).mean(1), TIMES[::10] + 0.05), True),
        *((cut(0, None, 5), False), (cut(0, None, 20), False), (cut(0, 100), False)),
        (Trace(WHOLE.values[:100], TIMES[::10]), False),
        (Trace(np.full(100, np.nan), TIMES[::10]), False),
    ],
)
def test_resampled_values_may_be_picked_or_averaged(part, is_right):
    assert is_part_of(WHOLE, part, Span(step=0.1)) is is_right


def test_a_timed_read_counts_only_with_the_value_that_was_checked():
    part, tally = cut(400, 501).values, Tally()
    way = Way(CONTEXT, "SetTimeContext(4,5,*)", is_ranged=True, digest=digest(part))
    request = ReadRequest("own", 1, ("X", "Y", "Z"), (0, 1, 2), ways=(way, way, Way(NO_SAMPLES)))
    answers = [[part], [WHOLE.values], [np.int32(0)]]
    assert SignalChecker().judge(request, answers, (1, 1), tally) == [404, 0, 0]
    assert [each.ranged for each in tally.ledger.signals.values()] == [1, 0, 0]
    assert [list(each.ways) for each in tally.ledger.signals.values()] == [
        [CONTEXT],
        [],
        [NO_SAMPLES],
    ]
    assert {kind: each.count for kind, each in tally.errors.items()} == {CHANGED: 1}


def test_a_shot_that_drops_the_connection_costs_the_others_nothing():
    opened = []

    class Fragile(Node):
        def connect(self, mode, target):
            return self

        def open(self, tree, shot):
            opened.append(shot)
            if shot == 2:
                raise ConnectionError("lost")

    def probe(work, timeout):
        return work(Fragile("SetTime"))

    finder = WayFinder(Plan("", [], signals=[SIGNAL]))
    for mode in ("thin", "getmany"):
        ways = finder.ways(Case(mode=mode, time_range="4:5"), Target(), [1, 2, 3], probe)
        assert [each.name for each in ways.values()] == [CONTEXT, NO_WAY, CONTEXT]
    assert opened == [1, 2, 1, 2, 3]
