"""What may explain a change between two runs: the costs that grew, and what differs around them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mdsbench.analysis.figures.group import MB, total_tally
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import figures_by_signal
from mdsbench.analysis.judge.machine import speed_over
from mdsbench.analysis.storage.reasons import named_with_reason
from mdsbench.analysis.words import BLANK, count, number, ranges
from mdsbench.model.axes import AXES
from mdsbench.model.counters import over
from mdsbench.model.night import speed_from
from mdsbench.model.path import SitePath
from mdsbench.model.result import Result
from mdsbench.model.tally import StepTotal
from mdsbench.model.versions import engine_versions, server_version

_OPENING, _READING = "opening", "reading"
_STANDS_OUT = 1.5
LEAST_GROWTH = 1.05
"""A cost has grown only if it is this many times what it was."""
_LEAST_SHARE_OF_THE_LOSS = 0.2
"""A time is named only if its growth is this share of the time that each read lost."""
LEAST_ADDED_DELAY_S = 0.0005
"""Round trips on a LAN vary by more than their own size, and by less than this."""


class Difference(NamedTuple):
    name: str
    old: str
    new: str


def what_grew(old: Row, new: Row) -> list[Difference]:
    """The costs that rose enough to have a part in a slowdown."""
    lost_ms = ms_between_reads(new) - ms_between_reads(old)
    grown = []
    for measure, least in ((_times, _LEAST_SHARE_OF_THE_LOSS * lost_ms), (_counts, 0)):
        before, after = measure(old), measure(new)
        for name, then in before.items():
            now = after[name]
            if (
                then is not None
                and now is not None
                and now > max(LEAST_GROWTH * then, then + least)
            ):
                grown.append(Difference(name, count(then), count(now)))
    return grown


def ms_between_reads(row: Row) -> float:
    return 1000 * row.case.clients / (row.figures.reads_per_s or 1)


def cause_of_slowdown(result: Result, old: Row, new: Row) -> str:
    """A sentence that names the step, or the signal, in which most of the added time goes."""
    before, after = _ms_by_step(old), _ms_by_step(new)
    lost_ms = ms_between_reads(new) - ms_between_reads(old)
    if lost_ms <= 0 or _reads_in_a_job(old) != _reads_in_a_job(new):
        return ""  # The time of a read says nothing where a fix has left reads out.
    step = max(before, key=lambda name: after[name] - before[name])
    share = (after[step] - before[step]) / lost_ms
    costs: list[tuple[float | None, float | None, str]] = [(before[step], after[step], "ms a read")]
    signal = _signal_that_grew(old, new) if step == _READING else None
    if signal is not None and _added_ms(old, new, signal) > _LEAST_SHARE_OF_THE_LOSS * lost_ms:
        then, now = (figures_by_signal(row.record)[signal] for row in (old, new))
        step = f"reading {named_with_reason(result, signal)}"
        share = _added_ms(old, new, signal) / lost_ms
        costs = [(then.ms_per_read, now.ms_per_read, "ms")]
        costs.append((then.round_trips_per_read, now.round_trips_per_read, "round trips"))
    elif step == _READING:
        costs.append(
            (old.figures.round_trips_per_read, new.figures.round_trips_per_read, "round trips")
        )
    elif step == _OPENING:
        costs.append((old.steps.open_round_trips, new.steps.open_round_trips, "round trips"))
    if share < _LEAST_SHARE_OF_THE_LOSS:
        return ""
    grown = [
        f"{count(b)} {unit} in place of {count(a)}"
        for a, b, unit in costs
        if a and b and b > LEAST_GROWTH * a
    ]
    takes = ", and ".join(grown)
    part = "Most" if share > 1 / 2 else f"{share:.0%}"
    return f"{part} of the added time goes in {step}{f', which takes {takes}' if grown else ''}."


def _reads_in_a_job(row: Row) -> int:
    return sum(each.reads for each in row.record.rounds[0].tally.ledger.signals.values())


def _signal_that_grew(old: Row, new: Row) -> int | None:
    """None stands out where all have grown alike, as on a slower link."""
    timed = [
        {signal for signal, each in figures_by_signal(row.record).items() if each.ms_per_read}
        for row in (old, new)
    ]
    added = {signal: _added_ms(old, new, signal) for signal in timed[0] & timed[1]}
    most, second, *_ = [*sorted(added.values(), reverse=True), 0, 0]
    return max(added, key=added.__getitem__) if most > _STANDS_OUT * max(0, second) else None


def _added_ms(old: Row, new: Row, signal: int) -> float:
    """What the signal's slowdown adds to the average read."""
    ledgers = [total_tally(row.record).ledger.signals for row in (old, new)]
    then, now = (each[signal].seconds / sum(e.reads for e in each.values()) for each in ledgers)
    return 1000 * (now - then)


def _ms_by_step(row: Row) -> dict[str, float]:
    """The time of each step, spread over the reads."""
    tally = total_tally(row.record)
    # A timed round's clients connect and open their first tree before the window. A pass's do not.
    untimed = 0 if row.record.work.is_pass else row.case.clients * row.figures.rounds

    def ms_per_read(name: str) -> float:
        step = tally.steps.get(name, StepTotal())
        timed = max(0, step.count - untimed)
        return 1000 * step.seconds / step.count * timed / tally.all_reads if timed else 0

    steps = {
        "connecting": ms_per_read("connect") + ms_per_read("close"),
        _OPENING: ms_per_read("open"),
        "asking for missing data": ms_per_read("missing"),
    }
    if row.steps.pass_s and row.steps.pass_read_s is not None:
        steps[_READING] = ms_between_reads(row) * row.steps.pass_read_s / row.steps.pass_s
    else:
        steps[_READING] = max(0, ms_between_reads(row) - sum(steps.values()))
    return steps


def _times(row: Row) -> dict[str, float | None]:
    cpu = {
        "client CPU": row.figures.client_cpu_ms_per_read,
        "server CPU": row.figures.server_cpu_ms_per_read,
    }
    return {f"{name}, ms a read": ms for name, ms in {**_ms_by_step(row), **cpu}.items()}


def _counts(row: Row) -> dict[str, float | None]:
    counted = [each.tally.connections for each in row.record.rounds]
    return {
        "round trips a read": row.figures.round_trips_per_read,
        "round trips an open": row.steps.open_round_trips,
        "connections a round": sum(counted) / len(counted) if all(counted) else None,
        "wire MB a read": row.figures.wire_mb_per_read,
    }


def around_the_runs(old: Result, new: Result, pairs: Sequence[tuple[Row, Row]]) -> list[Difference]:
    """What differs in the software, the hosts, the data, the tree paths and the network."""
    found = []
    before, after = _surroundings(old), _surroundings(new)
    if bool(old.server_host) != bool(new.server_host):
        hosts = (each.server_host or "not seen" for each in (old, new))
        found.append(Difference("the server's host", *hosts))
        before, after = (_surroundings(each, with_server=False) for each in (old, new))
    for name in before | after:
        if before.get(name) != after.get(name):
            found.append(Difference(name, before.get(name, BLANK), after.get(name, BLANK)))
    for servers in dict.fromkeys((a.case.server, b.case.server) for a, b in pairs):
        found += _changes_in_the_path(old, new, *servers)
    busy = [sum(map(_met_other_work, rows)) for rows in zip(*pairs, strict=True)]
    if not any(busy):  # Other work upsets the yardstick.
        found += _changes_in_speed(old, new)
    if busy[0] != busy[1]:
        found.append(Difference("cases whose CPUs were full of other work", *map(str, busy)))
    return found


def _changes_in_speed(old: Result, new: Result) -> Iterator[Difference]:
    for side in ("clients", "server"):
        then, now = (speed_from(getattr(each.yardsticks, side)) for each in (old, new))
        if (speed := speed_over([then], now)) and speed.is_changed:
            yield Difference(f"{side}: the machine's speed", "100%", f"{speed.ratio:.0%}")


def _met_other_work(row: Row) -> bool:
    return bool(row.diagnosis.busy_cpus and row.diagnosis.busy_cpus.by_other_work)


def _changes_in_the_path(
    old: Result, new: Result, old_server: str, new_server: str
) -> Iterator[Difference]:
    """No two measurements of a path are equal, so only a marked change is listed."""
    before, after = old.paths.get(old_server), new.paths.get(new_server)
    if not (before and after):
        return
    name = f"path to {new_server}"
    then, now = before.bytes_per_s, after.bytes_per_s
    # A lower bound shows a change only if the other run's capacity is below it.
    slower = before if then and now and then < now else after
    if then and now and _is_marked(then, now) and not slower.is_lower_bound:
        yield Difference(f"{name}: MB/s", _capacity(before), _capacity(after))
    then, now = before.round_trip_s, after.round_trip_s
    if then and now and _is_marked(then, now) and abs(now - then) > LEAST_ADDED_DELAY_S:
        yield Difference(f"{name}: round trip ms", number(1000 * then), number(1000 * now))


def _is_marked(then: float, now: float) -> bool:
    return max(then, now) > LEAST_GROWTH * min(then, now)


def _capacity(path: SitePath) -> str:
    mb_s = number(over(path.bytes_per_s, MB))
    return f"at least {mb_s}" if path.is_lower_bound else mb_s


def _surroundings(result: Result, with_server: bool = True) -> dict[str, str]:
    values: dict[str, set[str]] = {}
    for name, value in (*_of_the_run(result), *_of_the_hosts(result, with_server)):
        values.setdefault(name, set()).add(str(value or BLANK))
    return {name: ", ".join(sorted(each)) for name, each in values.items()}


def _of_the_run(result: Result) -> Iterator[tuple[str, object]]:
    plan = result.plan
    yield "engine", f"{result.engine} {engine_versions(result)}"
    yield "testbed", result.testbed
    yield "mdsbench", result.mdsbench
    yield "round length", plan.settings.duration
    yield "--max-mb-s", plan.settings.max_mb_s
    for version in result.server_versions.values():
        yield "server version", version
    scene_first = sorted(AXES.values(), key=lambda axis: not axis.sets_scene)
    for record in result.cases:
        for axis in scene_first:
            if axis.may_differ_between_runs:
                yield axis.name, getattr(record.case, axis.name)
        if record.case.server_mdsplus and record.server_versions:
            yield "server version", server_version(record)
        for path in record.tree_paths:
            yield "tree path", path
    if plan.replay:
        yield "recording", plan.own_data()
    elif signals := plan.signals:
        yield "signals", f"{len(signals)}, from {signals[0].name} to {signals[-1].name}"
        yield "shots", f"{len(plan.shots)}, from {plan.shots[0]} to {plan.shots[-1]}"
    if result.bad_shots:
        yield "bad shots", ranges(result.bad_shots)


def _of_the_hosts(result: Result, with_server: bool) -> Iterator[tuple[str, object]]:
    for host, facts in result.hosts.items():
        side = "server" if host == result.server_host else "clients"
        if side == "server" and not with_server:
            continue
        for name in ("hostname", "kernel", "cpu", "cpus", "python"):
            yield f"{side}: {name}", getattr(facts, name)
        for name, value in facts.sysctls.items():
            yield f"{side}: {name}", value
    for record in result.cases:
        for software in record.software.values():
            for name, value in ({"numpy": software.numpy} | software.variables).items():
                yield f"clients: {name}", value
