"""What a recording cannot show of a program's signals: their times, and how to read a part."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from mdsbench.clients.reader import value_or_error
from mdsbench.engines.base import Engine, EngineSession
from mdsbench.model.recording import RecordedSignal, SignalFacts
from mdsbench.model.spans import CONTEXT, Span
from mdsbench.model.survey import Node
from mdsbench.probes.picking import check
from mdsbench.probes.reading import Ration
from mdsbench.probes.walk import Source
from mdsbench.tdi import ranges, syntax

_SIGNAL = 195
_TIMES = (
    "_s = {}; _t = ft_float(data(dim_of(_s))); _n = size(_t); _d = _t[1 : _n - 1] - _t[0 : _n - 2];"
    "[_t[0], _t[_n - 1], _n, minval(_d), maxval(_d), kind(_s), rank(data(_s))]"
)
"""The server works these numbers out, so that no array crosses the wire."""
_EVEN, _TRIED_SHARE = 0.01, 0.1


def facts_of(
    source: Source, signals: Sequence[RecordedSignal], ration: Ration, engine: Engine
) -> list[SignalFacts]:
    """A signal is evaluated only once its nodes were seen to run no code."""
    found: list[SignalFacts | None] = []
    with closing(engine.thin(replace(source.target, shared_server=True))) as session:
        for tree, shot in dict.fromkeys((each.tree, each.shot) for each in signals):
            paths = {
                each: [token.text for token in syntax.nodes_in(each.expression)]
                for each in signals
                if (each.tree, each.shot) == (tree, shot)
            }
            wanted = [path for some in paths.values() for path in some]
            look = check(source, tree, [shot], wanted, ration.part(0.5), engine)
            session.open(tree, shot)
            for signal, some in paths.items():
                nodes = [look.nodes[path] for path in some if path in look.nodes]
                is_safe = len(nodes) == len(some) and not any(each.refusal for each in nodes)
                if nodes and is_safe and ration.left_s > 0:
                    found.append(
                        _facts(session, signal, max(nodes, key=lambda n: n.reach.segments))
                    )
    return list(filter(None, found))


def _facts(session: EngineSession, signal: RecordedSignal, node: Node) -> SignalFacts | None:
    answer = value_or_error(session, _TIMES.format(syntax.operand(signal.expression)))
    if not isinstance(answer, np.ndarray) or answer.shape != (7,) or not np.isfinite(answer).all():
        return None
    first, last, samples, least, most, kind, rank = answer.tolist()
    if rank > 1 and not node.reach.segments:  # Nobody can tell which of its dimensions is time.
        return SignalFacts(signal, node, 0, 0, int(samples), False, False, "")
    is_even = least > 0 and most - least <= _EVEN * least
    span = ranges.middle_of(first, last, _TRIED_SHARE)
    whole = _size(session, signal.expression)
    way = _way(session, signal.expression, span, whole, bool(node.reach.segments))
    return SignalFacts(signal, node, first, last, int(samples), kind == _SIGNAL, is_even, way)


def _way(session: EngineSession, text: str, span: Span, whole: int, has_segments: bool) -> str:
    """A wrong way is silent, so a way counts only if it gives about its share of the values."""
    tries = {CONTEXT: ranges.within(ranges.time_context(span), text)} if has_segments else {}
    tries |= {name: ranges.subscripted(text, of(span)) for name, of in ranges.SUBSCRIPTS.items()}
    expected = _TRIED_SHARE * whole
    return next(
        (n for n, t in tries.items() if expected / 2 <= _size(session, t) <= 2 * expected), ""
    )


def _size(session: EngineSession, text: str) -> int:
    size = value_or_error(session, f"size(data({syntax.operand(text)}))")
    return int(size) if isinstance(size, np.integer) else -1
