"""What each step of a client's work cost: connecting, opening, reading and closing."""

from dataclasses import dataclass
from statistics import fmean

from mdsbench.analysis.figures.group import MB, Figures, total_tally
from mdsbench.model.result import CaseResult, Round
from mdsbench.model.tally import StepTotal, Tally

PASS_STEPS = ("connect", "open", "read", "missing", "close")


@dataclass
class StepFigures:
    """Each field is a CSV column. None is a blank, for what was not measured."""

    pass_s: float | None = None
    """How long a round over the user's own shots took. The six parts below add up to it."""
    pass_connect_s: float | None = None
    pass_open_s: float | None = None
    pass_read_s: float | None = None
    pass_missing_s: float | None = None
    pass_close_s: float | None = None
    pass_idle_s: float | None = None
    """The average client was in no step: it was paced, paused, or waited for the others."""
    login_ms: float | None = None
    """`connect_ms` without TCP's handshake. A distributed client logs in when it opens a tree."""
    login_round_trips: float | None = None
    open_without_handshake_ms: float | None = None
    """`open_ms`, less TCP's handshake if the client connects anew in each open."""
    open_round_trips: float | None = None
    warm_up_round_trips: float | None = None


@dataclass(frozen=True)
class SignalFigures:
    """What one read of one of the user's own signals cost, over all rounds."""

    ms_per_read: float | None
    """It is None in a getMany, whose signals cannot be timed apart."""
    mb_per_read: float
    round_trips_per_read: float | None


@dataclass(frozen=True)
class SlowerSignal:
    """One that takes longer than it did in a baseline."""

    position: int
    """Its place among the plan's signals."""
    usual_ms: float
    ms: float
    then: SignalFigures
    now: SignalFigures
    """Its figures on one of the baseline's nights, and in this run."""
    is_clear: bool
    """Whether that is beyond noise, with allowance for the number of signals."""


def step_figures(record: CaseResult, figures: Figures) -> StepFigures:
    found = StepFigures()
    if figures.status != "ok":
        return found
    steps = total_tally(record).steps
    if figures.connect_ms is not None and figures.rtt_ms is not None:
        found.login_ms = max(0, figures.connect_ms - figures.rtt_ms)
    found.open_without_handshake_ms = figures.open_ms
    connects_in_open = record.reconnects and "connect" not in steps
    if connects_in_open and figures.open_ms and figures.rtt_ms:
        found.open_without_handshake_ms = max(0, figures.open_ms - figures.rtt_ms)
    found.login_round_trips = _round_trips(steps.get("connect"))
    found.open_round_trips = _round_trips(steps.get("open"))
    found.warm_up_round_trips = _round_trips(steps.get("warm-up"))
    if record.work.is_pass:
        found.pass_s = fmean(map(length_s, record.rounds))
        spent = [_seconds_by_step(each.tally) for each in record.rounds]
        parts = {name: fmean(s[name] for s in spent) / record.case.clients for name in PASS_STEPS}
        for name, seconds in parts.items():
            setattr(found, f"pass_{name}_s", seconds)
        found.pass_idle_s = max(0, found.pass_s - sum(parts.values()))
    return found


def job_s(record: CaseResult) -> float:
    """How long it takes to read every signal of every shot once. A pass may read them again."""
    return fmean(map(job_s_in, record.rounds))


def job_s_in(one: Round) -> float:
    tally = one.tally
    once = sum(entry.reads for entry in tally.ledger.signals.values())
    return length_s(one) * (min(1, once / tally.window_reads) if once else 1)


def length_s(one: Round) -> float:
    return max(host.window_s for host in one.hosts)


def _seconds_by_step(tally: Tally) -> dict[str, float]:
    """The seconds that all clients together spent in each step of a pass."""
    return {name: tally.steps.get(name, StepTotal()).seconds for name in PASS_STEPS}


def figures_by_signal(record: CaseResult) -> dict[int, SignalFigures]:
    """The signals that were read, by their position in the plan."""
    is_batched = record.case.traits.batches
    return {
        index: SignalFigures(
            None if is_batched else 1000 * entry.seconds / entry.reads,
            entry.data_bytes / entry.reads / MB,
            entry.round_trips / entry.reads or None,
        )
        for index, entry in total_tally(record).ledger.signals.items()
        if entry.reads
    }


def _round_trips(step: StepTotal | None) -> float | None:
    return step.round_trips / step.count if step and step.round_trips else None
