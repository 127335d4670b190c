"""The remark that lists what the built-in engine could not read of a site's own data."""

from collections import defaultdict
from collections.abc import Iterator

from mdsbench.analysis.figures.remarks.remark import Remark
from mdsbench.model.archive import BUILTIN_CANNOT
from mdsbench.model.result import CaseResult, Result

_MOST_REASONS = 4


def remarks(result: Result, record: CaseResult) -> Iterator[Remark]:
    signals = result.plan.signals
    refused: dict[str, list[str]] = defaultdict(list)
    for index, entry in sorted(record.rounds[0].tally.ledger.signals.items()):
        if reason := next((gap for gap in entry.gaps if gap.startswith(BUILTIN_CANNOT)), None):
            refused[reason.removeprefix(BUILTIN_CANNOT)].append(signals[index].name)
    if not refused:
        return
    parts = [
        f"{what} ({first}{f' and {len(rest):,} more' if rest else ''})"
        for what, (first, *rest) in refused.items()
    ]
    if len(parts) > _MOST_REASONS:
        parts[_MOST_REASONS:] = ["and more, which --format json lists"]
    yield Remark(
        "needs MDSplus",
        f"the rates leave out {sum(map(len, refused.values())):,} of your signals, since the "
        f"built-in engine cannot read {'; '.join(parts)}. Real MDSplus can",
    )
