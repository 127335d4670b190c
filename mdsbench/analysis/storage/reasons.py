"""Why a signal is slow, going by how its nodes are stored."""

from mdsbench.analysis.storage.costs import name_of, why_costly
from mdsbench.errors import printable
from mdsbench.model.result import Result
from mdsbench.model.survey import Danger
from mdsbench.tdi import syntax


def why_slow(result: Result, signal: int) -> str:
    """As in "300 segments of 40 bytes". It is empty where that is not known."""
    node = result.nodes.get(signal)
    if node is None:
        return ""
    reason = why_costly(node)
    if node.refusal and not node.segments:  # Then what is stored may be the least of its cost.
        if node.refusal.danger is Danger.UNKNOWN:
            return ""
        reason = node.refusal.reason
    is_the_node = len(syntax.tokens_in(result.plan.signals[signal].expression)) == 1
    return printable(reason if is_the_node else f"{name_of(node.path)}: {reason}")


def named_with_reason(result: Result, signal: int) -> str:
    name, reason = result.plan.signals[signal].name, why_slow(result, signal)
    return f"{name} ({reason})" if reason else name
