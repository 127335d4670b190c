"""What a run picked for itself, in words."""

import shlex
from collections.abc import Iterator

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.words import counted, joined, ranges
from mdsbench.model.plan import Plan


def what_was_picked(plan: Plan) -> str:
    """It is empty if the user named everything."""
    picks, parts = plan.picks, []
    if picks.is_sample:
        parts.append(f"a sample of {counted(len(picks.nodes), 'node')}")
    elif picks.wildcards:
        nodes = counted(len(picks.nodes), "node")
        parts.append(f"{nodes} for {counted(len(picks.wildcards), 'wildcard')}")
    if picks.takes_newest:
        shots = plan.sampled_from or plan.shots
        read = f", of which {ranges(plan.shots)} fitted the budget" * (plan.shots != shots)
        parts.append(f"the newest shot{'s' * (len(shots) > 1)}, {ranges(shots)}{read}")
    return f"Picked {joined(parts)}" if parts else ""


def picks_of(plan: Plan, file: str) -> Iterator[Finding]:
    """`file` is the result's own."""
    if claim := what_was_picked(plan):
        remedy = f"To read the same again, give --signals {shlex.quote(file)}"
        left_out = plan.picks.left_out
        yield Finding(Topic.CAVEAT, "picked", f"{claim}.", left_out, remedy)
