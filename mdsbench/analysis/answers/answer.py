"""A result in a few sentences: what to use, what it gains, how sure that is, and the limit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mdsbench.analysis.answers.caveats import caveats_of, scope_of
from mdsbench.analysis.answers.findings import MISSING_EVERYWHERE, findings_of
from mdsbench.analysis.answers.next_step import OWN_DATA, NextStep, next_step
from mdsbench.analysis.answers.question import axis_in_question, title_of
from mdsbench.analysis.answers.writers import about_deadlines, about_rates
from mdsbench.analysis.figures.budget import cut_sentences, left_behind
from mdsbench.analysis.figures.limits.bottleneck import LIMITS, Limit
from mdsbench.analysis.figures.limits.more_cpus import predicted_line
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.contest import Contest, contests_of, gain_interval, sides, span, times
from mdsbench.analysis.judge.verdicts import Comparison, Outcome, obstacle_in
from mdsbench.analysis.questions.distance import distance_sentences, is_about_distance
from mdsbench.analysis.questions.scaling import Curve, curves, settings_compared
from mdsbench.analysis.questions.study import is_the_study
from mdsbench.analysis.questions.upgrade import in_doubt, upgrade_sentences
from mdsbench.analysis.summary import Summary, by_mode
from mdsbench.analysis.words import Labels, counted, duration, joined, number, rounds_in
from mdsbench.model.axes import AXES

_MOST_NAMED = 2
_SMALL_READ_MB = 0.1


@dataclass(frozen=True)
class Answer:
    title: str
    """What was measured."""
    axis: str | None
    """The axis that the question is about, or None if the run varied nothing."""
    sentences: list[str]
    """The first is the recommendation, unless a tree or a store was missing in every shot."""
    caveats: list[str]
    """What went wrong or held a case back, where that may change the answer."""
    scope: str
    """What the figures hold for. It may be empty."""
    next_step: NextStep
    prediction: str
    """What separate hosts would give where shared CPUs were used up. It may be empty."""


def answer_to(summary: Summary, saved: Path | None = None) -> Answer:
    """`saved` is the result's file, which the next command may have to name."""
    axis, findings = axis_in_question(summary), findings_of(summary)
    contests = contests_of(each for each in summary.comparisons if each.axis == axis)
    rows = [row for row in summary.rows if row.is_ok]
    best = max(rows, key=lambda row: row.figures.mb_s_total or 0, default=None)
    swept = [curve for curve in curves(summary) if curve.measured[1:]] if axis == "clients" else []
    lead = contests[0] if contests and not swept else None
    if summary.pairs and best:
        sentences, lead = upgrade_sentences(summary), in_doubt(summary)
    elif best is None:
        sentences = _nothing_measured(summary)
    elif any(row.remarks_of(Kind.DISAGREE) for row in rows):
        sentences = ["Do not act on these figures.", "The cases did not read the same values."]
    elif is_about_distance(summary):
        sentences, lead, axis = [*distance_sentences(summary), _limit(rows)], None, None
    elif on_time := about_deadlines(summary):
        sentences, lead = on_time, None
    elif summary.has_writers and any(row.writes.writes for row in rows):
        sentences = _writing(summary, axis, contests if lead else [], rows)
    elif swept:
        sentences = [*_scaling(summary, swept), _asides(summary, axis, []), _limit_at_peak(swept)]
    elif lead:
        sentences = [_recommendation(summary, lead), _certainty(summary, lead)]
        sentences += [_asides(summary, axis, contests[1:]), _limit_in(lead, rows)]
    else:
        steady = [row.case for each in findings if each.code == "steady" for row in each.rows]
        sentences = _rate(summary, best, axis)
        if steady:
            sentences.append(f"No drift and no leak was seen in {summary.labels.of_all(steady)}.")
        else:
            sentences.append(_asides(summary, axis, []))
        sentences.append(_limit(rows))
    sentences[1:1] = cut_sentences(summary.result)
    first = [each.claim for each in findings if each.code == MISSING_EVERYWHERE]
    sentences = first + [each for each in sentences if each]
    caveats = caveats_of(summary, findings, " ".join(sentences))
    scope, step = scope_of(summary, best), next_step(summary, axis, lead, saved)
    if scope and is_the_study(summary.result.plan) and step.purpose != OWN_DATA:
        scope += " --signals and --shots ask about your own data."
    if best and axis in (None, "clients") and _is_load_of_readers(summary):
        scope = f"{scope} It judged only readers; the plan `operations` adds writers.".lstrip()
    prediction = (
        _prediction(summary, rows) if axis in (None, "mode") and not summary.has_writers else ""
    )
    return Answer(title_of(summary, axis), axis, sentences, caveats, scope, step, prediction)


def _is_load_of_readers(summary: Summary) -> bool:
    return not summary.has_writers and any(row.case.clients > 1 for row in summary.rows)


def _nothing_measured(summary: Summary) -> list[str]:
    row = next((row for row in summary.rows if row.fault), summary.rows[0])
    what = "failed" if row.fault else "has no round" if row.record.cut else "did not run"
    reason = (row.figures.reason or "").rstrip(".")
    case = f'The case "{summary.labels.of(row.case)}"'
    return ["There is no answer, since no case has a rate.", f"{case} {what}: {reason}."]


def _writing(
    summary: Summary, axis: str | None, contests: list[Contest], rows: list[Row]
) -> list[str]:
    """Beside readers, a contest is between the readers' rates, and so it is only an aside."""
    if not contests or any(row.case.clients for row in rows):
        asides = _asides(summary, axis, contests).replace("Also,", "For the readers,", 1)
        return [*about_rates(summary), asides, _limit(rows)]
    lead = contests[0]
    verdict = [_recommendation(summary, lead), _certainty(summary, lead)]
    return [
        *verdict,
        *about_rates(summary),
        _asides(summary, axis, contests[1:]),
        _limit_in(lead, rows),
    ]


def _recommendation(summary: Summary, lead: Contest) -> str:
    wins, losses, total = lead.wins, lead.losses, len(lead.comparisons)
    if wins and losses:
        return (
            f"It depends: {lead.other} is {times(wins)} as fast in {_where(summary, wins)}, "
            f"and {lead.base} {times(losses)} in {_where(summary, losses)}."
        )
    if not (found := wins or losses):
        return _without_a_winner(lead)
    axis = found[0].axis
    fast, slow = (lead.other, lead.base) if wins else (lead.base, lead.other)
    share = f" in {len(found)} of {total} comparisons" if total > 1 else ""
    if AXES[axis].sets_scene:  # The reader cannot choose it, so there is no advice.
        return f"The total rate with {fast} is {times(found)} that with {slow}{share}."
    gain = f"{times(found)} as fast as {slow}"
    if any(row.fault and row.case.label(axis) == fast for row in summary.rows):
        return f"Do not rely on {fast} yet: it is {gain}{share}, but it also failed."
    winner, loser = max(map(sides, found), key=lambda pair: pair[0].figures.mb_s_total or 0)
    if winner.record.work.is_pass:
        quick, long = (duration(job_s(row.record)) for row in (winner, loser))
        job = f"the job takes {quick}, against {long} with {slow}"
        if total == 1:
            return f"Use {fast}: {job}, so it is {times(found)} as fast."
        name = summary.labels.of(winner.case, leaving_out=axis)
        return f"Use {fast}: it is {gain}{share}; for {name}, {job}."
    if total == 1:
        rates = " against ".join(number(row.figures.mb_s_total) for row in (winner, loser))
        return f"Use {fast}: it is {gain}, at {rates} MB/s in all."
    if 2 * len(found) <= total:
        return f"Use {fast} where it helps: it is {gain}, but only in {_where(summary, found)}."
    return f"Use {fast}: it is {gain}{share}."


def _without_a_winner(lead: Contest) -> str:
    pair = f"{lead.other} and {lead.base}"
    example = max(lead.comparisons, key=lambda each: each.base.figures.mb_s_total or 0)
    job = ""
    if example.base.record.work.is_pass:
        job = f"; the job takes {span(job_s(row.record) for row in sides(example))} s"
    if not lead.unsettled:
        advice = "It matters little" if AXES[example.axis].sets_scene else "Either will do"
        return f"{advice}: {pair} differ by under 5%{job}."
    if all(each.outcome is Outcome.SAME_RATE for each in lead.unsettled):
        rows = example.other, example.base
        if all(row.figures.p99_ms for row in rows):
            waits = joined([number(row.figures.p99_ms) for row in rows])
            return f"At the rate offered, 99% of the reads of {pair} took under {waits} ms."
    ratios = span(each.ratio.value for each in lead.comparisons)
    return (
        f"No winner can be named: {lead.other} ran at {ratios} times the rate of {lead.base}{job}."
    )


def _certainty(summary: Summary, lead: Contest) -> str:
    decided, unsettled = lead.wins + lead.losses, lead.unsettled
    if not decided and not unsettled:
        return f"That rests on {_rounds(lead.comparisons)} of each, taken in turns."
    noisy = [each for each in unsettled if each.outcome is Outcome.NO_DIFFERENCE]
    barred = [each for each in unsettled if each not in noisy]
    if not (decided or noisy or lead.ties):
        return f"That is no verdict: {barred[0].reason.rstrip('.')}."
    clauses = []
    if len(decided) == 1:
        clauses.append(f"The gain is beyond noise (95% interval {span(gain_interval(decided[0]))})")
    elif decided:
        least = min(gain_interval(each)[0] for each in decided)
        clauses.append(f"Each gain is beyond noise (95% intervals from {number(least)} up)")
    elif noisy:
        ends = [end for each in noisy for end in (each.ratio.low, each.ratio.high) if end]
        clauses.append(f"After {_rounds(noisy)}, noise leaves room for {span(ends)} times")
    else:
        clauses.append(f"They differ by under 5% in {_where(summary, lead.ties)}")
    if decided and lead.ties:
        clauses.append(f"they differ by under 5% in {_where(summary, lead.ties)}")
    if decided and unsettled:
        clauses.append(f"it is unsettled in {_where(summary, unsettled)}")
    elif barred:
        clauses.append(f"there is no verdict in {_where(summary, barred)}")
    return "; ".join(clauses) + "."


def _asides(summary: Summary, axis: str | None, rivals: list[Contest]) -> str:
    """One sentence on the contests other than the leading one."""
    modes = [each for each in summary.comparisons if each.axis == "mode"]
    others = [each for each in modes + settings_compared(summary) if each.axis != axis]
    contests = [
        contest
        for contest in rivals + contests_of(others)
        if any(each.outcome is not Outcome.ONE_ROUND for each in contest.comparisons)
    ]
    clauses = [contest.in_brief() for contest in contests[:_MOST_NAMED]]
    if len(contests) > _MOST_NAMED:
        clauses.append(f"--details has {len(contests) - _MOST_NAMED} more")
    return f"Also, {'; '.join(clauses)}." if clauses else ""


def _rate(summary: Summary, best: Row, axis: str | None) -> list[str]:
    figures, name = best.figures, summary.labels.of(best.case)
    rate = f"{number(figures.mb_s_total)} MB/s in all, at {number(figures.reads_per_s)} reads/s"
    if best.record.work.is_pass:
        rate = f"the job in {duration(job_s(best.record))}: {rate}"
    clients = counted(best.case.clients, f"{best.case.mode} client")
    first = f"{clients} read {rate}."
    if left_behind(summary.result):
        first = f"The fastest, {name}, read {rate}."
    elif len(summary.rows) > 1:
        why = "Too few cases have a rate to compare" if axis else "Nothing was compared"
        first = f"{why}; the fastest, {name}, read {rate}."
    if not (figures.ci_low and figures.ci_high):
        return [first, "That is one round, which cannot show how much it varies."]
    interval = span([figures.ci_low, figures.ci_high])
    return [first, f"Over {figures.rounds} rounds, the 95% interval is {interval} MB/s."]


def _scaling(summary: Summary, swept: list[Curve]) -> list[str]:
    labels = Labels([row.record for row in summary.rows], ignoring="clients")
    clauses = []
    for curve in swept:
        name = f" ({labels.of(curve.rows[0].case)})" if len(swept) > 1 else ""
        clauses.append(_knee(curve) + name)
    failures = [row.case.clients for curve in swept if (row := curve.first_failure)]
    most = max(curve.measured[-1].case.clients for curve in swept)
    failing = f"Reads first fail at {counted(min(failures), 'client')}" if failures else ""
    failing = failing or f"No read failed up to {counted(most, 'client')}"
    rows = [row for curve in swept for row in curve.measured]
    if obstacle := obstacle_in(*rows):
        failing += f", but the server may take more than this run shows ({obstacle.short})"
    elif all(row.figures.rounds == 1 for row in rows):
        failing += "; each case had one round, so noise may move that point"
    more = f"; --details has {len(clauses) - 3} more" if len(clauses) > 3 else ""
    return [f"Throughput {'; it '.join(clauses[:3])}{more}.", f"{failing}."]


def _knee(curve: Curve) -> str:
    knee = curve.knee or curve.measured[-1]
    rate = f"{number(knee.figures.mb_s_total)} MB/s"
    if (knee.figures.mb_s_total or 0) < _SMALL_READ_MB * (knee.figures.reads_per_s or 0):
        rate = f"{number(knee.figures.reads_per_s)} reads/s"
    if knee.record.work.is_pass:
        rate = f"{duration(job_s(knee.record))} for the job"
    trend = "still grows" if knee is curve.measured[-1] else "stops growing"
    return f"{trend} at {knee.case.label('clients')} and {rate}"


def _limit_at_peak(swept: list[Curve]) -> str:
    return _limit([curve.measured[-1] for curve in swept], " with the most clients")


def _limit_in(lead: Contest, rows: list[Row]) -> str:
    """Of one comparison, each side's limit says more than a count of cases."""
    pair, axis = sides(lead.comparisons[0]), lead.comparisons[0].axis
    limits = [LIMITS.get(row.diagnosis.limit or Limit.UNCLEAR, "unclear") for row in pair]
    names = [row.case.label(axis) for row in pair]
    if len(lead.comparisons) == 1 and limits[0] != limits[1]:
        return f"The limit was {limits[0]} for {names[0]}, and {limits[1]} for {names[1]}."
    if axis == "profile" and all(c.other.remarks_of(Kind.AMPLE_BUFFERS) for c in lead.comparisons):
        return f"{_limit(rows).rstrip('.')}; TCP's buffers were ample with either profile."
    return _limit(rows)


def _limit(rows: list[Row], when: str = "") -> str:
    counts = Counter(row.diagnosis.limit for row in rows)
    clear = [(LIMITS[limit], n) for limit, n in counts.most_common() if limit in LIMITS]
    evidence = f": {rows[0].diagnosis.evidence}" if len(rows) == 1 else ""
    if not clear:
        return f"No single limit was clear{when}{evidence}."
    (name, cases), *others = clear
    if cases == len(rows):
        return f"The limit{when} was {name}{evidence or ' in every case'}."
    second = f", and {others[0][0]} in {others[0][1]}" if others else ""
    return f"The limit{when} was {name} in {cases} of {len(rows)} cases{second}."


def _prediction(summary: Summary, rows: list[Row]) -> str:
    """Of the cases that used up shared CPUs in every mode, it is about the slowest."""
    groups = [list(modes.values()) for case, modes in by_mode(rows).items() if not case.server_cpus]
    for group in sorted(groups, key=lambda group: group[0].figures.mb_s_total or 0):
        if all(predicted_line([row]) for row in group) and (line := predicted_line(group)):
            name = f" for {summary.labels.without_mode(group[0].case)}" if len(groups) > 1 else ""
            return f"{line.replace('Predicted', f'Predicted{name}', 1)} MB/s per client."
    return ""


def _where(summary: Summary, comparisons: Sequence[Comparison]) -> str:
    names = [summary.labels.of(each.other.case, leaving_out=each.axis) for each in comparisons]
    if len(names) > _MOST_NAMED:
        return counted(len(names), "comparison")
    return joined([f'"{name}"' if "," in name else name for name in names])


def _rounds(comparisons: Sequence[Comparison]) -> str:
    return rounds_in([min(c.base.figures.rounds, c.other.figures.rounds) for c in comparisons])
