"""What `advise` says of its search."""

from mdsbench.analysis.answers.question import work_of
from mdsbench.analysis.figures.budget import ample_budget, times_at_least
from mdsbench.analysis.figures.limits.bottleneck import LIMITS, Limit
from mdsbench.analysis.figures.missing import missing_in_every_shot
from mdsbench.analysis.questions.advice import HELD_CLIENTS, WORTH_IT, Advice, changes
from mdsbench.analysis.summary import Row
from mdsbench.analysis.words import counted, number
from mdsbench.report.layout import engine_line
from mdsbench.report.table import Ending, Layout, Table
from mdsbench.report.words import with_bound

_MOST_SHOWN = 6
_KEPT = {"reconnect": "keeping the connection", "reopen": "keeping the tree open"}


def lay_out_advice(advice: Advice, details: bool = False) -> Layout:
    """With `details`, it lists every set-up that was tried, and those that could not be."""
    current = advice.current
    rows = [row for row in advice.tried.rows if row.figures.mb_s_total]
    rows.sort(key=lambda row: -(row.figures.mb_s_total or 0))
    cells = [
        [
            _changed(current, row),
            str(row.figures.rounds),
            number(row.figures.mb_s_total),
            row.diagnosis.bottleneck or "",
        ]
        for rank, row in enumerate(rows)
        if details or rank < _MOST_SHOWN or row is current
    ]
    shown, slow = "all" if len(cells) == len(rows) else "the best of", _hopeless(advice)
    cells += [[_changed(current, row), "0", "cut short", _behind(current, row)] for row in slow]
    title = f"The search: {shown} {counted(len(rows + slow), 'set-up')} tried, in total MB/s"
    table = Table(title, ["Change", "Rounds", "MB/s", "Bottleneck"], "lrrl", cells)
    heading = [f"A faster way to read {work_of(advice.tried)}", engine_line(advice.tried.result)]
    answer = f"{recommendation(advice)} {_limit_today(current)}".rstrip()
    return Layout(heading, [table], ending=Ending(answer, _caveats(advice, details)))


def _hopeless(advice: Advice) -> list[Row]:
    return [row for row in advice.tried.rows if row.record.cut and row.record.cut.rival]


def _behind(current: Row, row: Row) -> str:
    cut = row.record.cut
    assert cut and cut.rival
    rival = ", ".join(cut.rival.label(axis) for axis in changes(current.case, cut.rival))
    return f"{times_at_least(cut)} as slow as {rival or 'the current one'}"


def _limit_today(current: Row) -> str:
    limit, evidence = current.diagnosis.limit, current.diagnosis.evidence
    if limit is None:
        return ""
    if limit is Limit.UNCLEAR and (share := _share_of_habits(current)) > 1 / 2:
        return f"The current set-up spends {share:.0%} of its time in connecting and opening."
    if limit is Limit.UNCLEAR:
        return f"The current set-up has no single clear limit: {evidence}."
    return f"The current set-up is limited by {LIMITS[limit]}: {evidence}."


def _share_of_habits(row: Row) -> float:
    steps = row.steps
    if not steps.pass_s:
        return 0
    return ((steps.pass_connect_s or 0) + (steps.pass_open_s or 0)) / steps.pass_s


def _caveats(advice: Advice, details: bool) -> list[str]:
    rows, caveats, not_tried = advice.tried.rows, [], _not_tried(advice)
    untried = sum(not (row.figures.rounds or row.record.skipped) for row in rows)
    if untried := untried - len(_hopeless(advice)):
        remedy = "" if _more(advice) in recommendation(advice) else f" {_more(advice)}"
        caveats.append(f"The budget left {counted(untried, 'set-up')} untried.{remedy}")
    if details or len(not_tried) < 2 or not any(row.is_ok for row in rows[1:]):
        caveats += not_tried
    else:
        caveats.append(f"{len(not_tried)} kinds of change could not be tried; --details says why.")
    if advice.was_held:
        caveats.append(HELD_CLIENTS)
    for shot, what in sorted(advice.tried.result.bad_shots.items()):
        caveats.append(f"Shot {shot} is bad, and is left out of every rate: {what.rstrip('.')}.")
    return caveats


def recommendation(advice: Advice) -> str:
    return " ".join(filter(None, [missing_in_every_shot(advice.tried.result), _advised(advice)]))


def _advised(advice: Advice) -> str:
    check = advice.confirmation
    if advice.unconfirmed:
        return f"No advice yet. {_seemed(advice.current, advice.unconfirmed)} {_more(advice)}"
    if not (_hopeless(advice) or any(row.is_ok for row in advice.tried.rows[1:])):
        if advice.needed_s:
            return f"No advice: the budget lasted only for the current set-up. {_more(advice)}"
        return "No advice: nothing but the current set-up could be tried."
    obstacle = advice.obstacle
    if check is None and obstacle:
        return f"No advice: {obstacle.text}."
    if check is None:
        return f"Keep what you have: nothing tried was {WORTH_IT - 1:.0%} faster."
    ratio, change = check.ratio, _changed(advice.current, check.other)
    gain = (
        f"{ratio.value:.2f} times as fast (95% interval {ratio.low:.2f} to {ratio.high:.2f}): "
        f"{number(check.other.figures.mb_s_total)} MB/s against "
        f"{number(check.base.figures.mb_s_total)}, on {check.other.figures.rounds} fresh rounds"
    )
    if advice.winner:
        return f"Change to {change}. It is {gain}."
    if obstacle:
        return f"No advice. The best candidate, {change}, was {gain}. But {obstacle.text}."
    why = with_bound(check) if check.winner is None else "too little to change for"
    return f"Keep what you have. The best candidate, {change}, was {gain}: {why}."


def _seemed(current: Row, best: Row) -> str:
    name, cut = _changed(current, best), current.record.cut
    new, old = best.figures.mb_s_total, current.figures.mb_s_total
    if new and old:
        gain = f"seemed {new / old:.2f} times as fast"
    elif cut and cut.rival == best.case:
        gain = f"was {times_at_least(cut)} as fast as the current set-up, which was cut short"
    else:
        gain = f"read {number(new)} MB/s, while the current set-up finished no round"
    return f"The best candidate, {name}, {gain}. The budget ended before that was confirmed."


def _more(advice: Advice) -> str:
    if not advice.needed_s:
        return "Raise --budget."
    return f"The whole search needs --budget {ample_budget(advice.needed_s)} or more."


def _not_tried(advice: Advice) -> list[str]:
    """Each reason stands once, with the fewest changes that met it."""
    rows = [row for row in advice.tried.rows if row.record.skipped or row.record.failure]
    rows.sort(key=lambda row: -len(changes(advice.current.case, row.case)))
    simplest = {row.figures.reason: row for row in rows}
    return [f"Not tried, {_changed(advice.current, row)}: {why}." for why, row in simplest.items()]


def _changed(current: Row, other: Row) -> str:
    words = {axis: other.record.label(axis) for axis in changes(current.case, other.case)}
    if words.get("habit") == "reuse":
        words["habit"] = _KEPT[current.case.habit]
    return ", ".join(words.values()) or "none (current)"
