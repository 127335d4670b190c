"""The sentences of an answer that are about writers."""

from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import obstacle_in
from mdsbench.analysis.questions.deadline import Ladder, ladders
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels, count, counted, number

_MOST_LADDERS = 3
_FAR_SLOWER = 2


def deadline_verdicts(summary: Summary) -> list[tuple[Ladder, str]]:
    """Each ladder with its sentence, which names it if there are several."""
    found = ladders(summary.rows)
    labels = Labels([ladder.rows[0].record for ladder in found], ignoring="clients")
    named = []
    for ladder in found:
        text = ladder.sentence()
        if found[1:]:
            text = f"for {labels.of(ladder.rows[0].case)}: {text}"
        named.append((ladder, f"{text[0].upper()}{text[1:]}."))
    return named


def about_deadlines(summary: Summary) -> list[str]:
    """There are none unless writers with a deadline ran."""
    found = deadline_verdicts(summary)
    sentences = [text for _, text in found[:_MOST_LADDERS]]
    if len(found) > _MOST_LADDERS:
        sentences.append(f"--details has {len(found) - _MOST_LADDERS} more.")
    elif len(found) == 1:
        sentences += [_certainty(found[0][0]), _connecting(found[0][0])]
    return sentences


def about_rates(summary: Summary) -> list[str]:
    """The highest rate of writing, and the lowest that readers brought those same writers to."""
    rows = [row for row in summary.rows if row.writes.write_mb_s_total]
    if not rows:
        return []
    best = max(rows, key=lambda row: row.writes.write_mb_s_total or 0)
    writes = best.writes
    text = (
        f"{number(writes.write_mb_s_total)} MB/s in all, at {number(writes.writes_per_s)} writes/s"
    )
    if writes.round_trips_per_write:
        trips = count(writes.round_trips_per_write)
        text += f" of {trips} round trip{'' if trips == '1' else 's'} each"
    if rows[1:]:
        text = f"The most was written with {summary.labels.of(best.case)}: {text}"
    else:
        text = f"{counted(best.case.writers, f'{best.case.as_writers.mode} writer')} wrote {text}"
    if best.case.clients:
        text += f", while {_readers(best)}"
    alike = [row for row in rows if row.case.key({"clients"}) == best.case.key({"clients"})]
    crowded = max(alike, key=lambda row: row.case.clients)
    if crowded is best:
        return [f"{text}."]
    rate = number(crowded.writes.write_mb_s_total)
    return [f"{text}.", f"The same writers made {rate} MB/s while {_readers(crowded)}."]


def _readers(row: Row) -> str:
    return f"{counted(row.case.clients, 'reader')} read {number(row.figures.mb_s_total)} MB/s"


def _certainty(ladder: Ladder) -> str:
    if not ladder.kept:
        return ""
    allowed = ladder.kept[-1]
    writes = allowed.writes
    where = f"With {allowed.case.label('clients')}" if ladder.rows[1:] else "In all"
    text = (
        f"{where}, {writes.late_writes:,} of {counted(writes.writes or 0, 'write')} were late, and "
        f"the slowest took {number(writes.write_max_ms)} ms"
    )
    if ladder.is_thin_on_writes:
        return f"{text}; a longer --duration gives more."
    obstacle = obstacle_in(allowed)
    if obstacle and obstacle.kind is not Kind.DISAGREE and allowed.case.clients:
        return f"{text}, but readers elsewhere may press harder than these ({obstacle.short})."
    return f"{text}."


def _connecting(ladder: Ladder) -> str:
    """A writer that is slow to connect misses the start of its shot, though no write is late."""
    timed = [(row, ms) for row in ladder.rows if (ms := row.writes.write_connect_ms)]
    if not timed[1:]:
        return ""
    (first, first_ms), (worst, worst_ms) = timed[0], max(timed, key=lambda pair: pair[1])
    if worst_ms < max(_FAR_SLOWER * first_ms, 1000 * worst.case.deadline_s):
        return ""
    return (
        f"A writer took {number(worst_ms)} ms to connect and open with "
        f"{worst.case.label('clients')}, against {number(first_ms)} ms with "
        f"{first.case.label('clients')}."
    )
