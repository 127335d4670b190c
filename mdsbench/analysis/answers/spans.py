"""What became of a time range or a step: which signals took it, in which way, and which did not."""

from collections import defaultdict
from collections.abc import Iterator

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.examples import lines_for_parts
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.summary import Summary, fastest_first
from mdsbench.analysis.words import a_few, counted, joined
from mdsbench.model.spans import COARSE, NO_SAMPLES, WAYS, Span

WAYS_USED, NOT_RANGED = "ways", "not-ranged"
_MOST_NAMED = 4


def ways_used(summary: Summary) -> Iterator[Finding]:
    """How the quickest case that read parts of signals did it, with the code to do the same."""
    rows = [row for row in summary.measured if summary.result.plan.reads_parts(row.case)]
    for row in sorted(fastest_first(rows), key=lambda row: row.case.traits.reads_a_copy)[:1]:
        names = _names_by_way(summary, row)
        used = [f"a {way} for {counted(len(names[way]), 'signal')}" for way in WAYS if way in names]
        claim = f"Checked against the whole signals, what works is {joined(used)}."
        example = lines_for_parts(summary.result, row)
        yield Finding(Topic.ACROSS, WAYS_USED, claim, rows=[row], example=example)


def not_ranged(summary: Summary) -> Iterator[Finding]:
    """Names the signals that did not take what was asked, once for the cases that are alike."""
    cases: dict[str, list[Row]] = defaultdict(list)
    rows = [row for row in summary.measured if summary.result.plan.reads_parts(row.case)]
    for row in rows:
        for reason, names in _names_by_way(summary, row).items():
            if reason not in WAYS:
                fate = "Left out" if reason == NO_SAMPLES else "Read whole"
                fate = "Not resampled" if reason == COARSE else fate
                cases[f"{fate}, for having {reason}: {a_few(names, _MOST_NAMED)}"].append(row)
    for claim, alike in cases.items():
        where = summary.labels.of_all([row.case for row in alike])
        claim += "." if len(alike) == len(rows) else f" (in {where})."
        yield Finding(Topic.CAVEAT, NOT_RANGED, claim, rows=alike)


def _names_by_way(summary: Summary, row: Row) -> dict[str, list[str]]:
    names = defaultdict(list)
    for position, entry in sorted(row.record.rounds[0].tally.ledger.signals.items()):
        signal = summary.result.plan.signals[position]
        counts = {way: used.count for way, used in entry.ways.items()}
        total, parts = sum(counts.values()), sum(counts.get(way, 0) for way in WAYS)
        if row.case.span.over(signal.span or Span()).step and parts > entry.resampled:
            counts[COARSE] = counts.get(COARSE, 0) + parts - entry.resampled
        for way, count in counts.items():
            share = f" in {count:,} of {counted(total, 'shot')}" if count < total else ""
            names[way].append(signal.name + share)
    return names
