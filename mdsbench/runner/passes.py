"""A pass over a site's shots, which goes on after a dropped connection or a shot that kills.

The clients read in stretches, and a failure ends a stretch. One client then tries the shot that
it happened in, between two readings of a shot that is known to be good: a damaged tree may kill
only a reader that has had another tree open. If that fails too, the shot is bad. Otherwise the
failure was the connection's, and it counts as one failed read. The next stretch reads the rest.
"""

from collections import Counter
from dataclasses import replace
from typing import Protocol

from mdsbench.clients.failures import MOST_ERRORS, MOST_ERRORS_IN_A_ROW
from mdsbench.clients.report import Failure
from mdsbench.model.result import Round
from mdsbench.model.roles import Role
from mdsbench.model.tally import CHANGED, Tally, merged
from mdsbench.runner.round import PlayedRound

_MOST_CONTROLS = 3
"""How many other shots are tried, in search of one that shows the fault to be a single shot's."""
_MOST_FAILURES_OF_A_SHOT = 3
"""A shot that fails this often in one pass is bad, even if it never fails when it is tried."""


class Stretches(Protocol):
    """How a pass has its case's clients read."""

    @property
    def good_shots(self) -> list[int]:
        """The plan's shots, less those known to be bad."""

    def read(self, shots: list[int], earlier_s: float, shots_done: int) -> PlayedRound:
        """All the clients read these shots, as part of a pass that has come so far."""

    def try_alone(self, shots: list[int]) -> PlayedRound:
        """One client reads these shots in order, which counts for nothing."""

    def works_with_other_versions(self, shots: list[int]) -> bool:
        """Whether the same trial succeeds with another pair of versions, if any are compared."""

    def leave_out(self, shot: int, reason: str) -> None:
        """The shot is bad."""


class Pass:
    def __init__(self, stretches: Stretches, shots: list[int], earlier: Round | None) -> None:
        """`earlier` is what an interrupted run had done of this pass."""
        self._stretches, self._shots = stretches, shots
        self.measured = earlier or Round(shots_left=list(shots))
        """The stretches so far, as one round."""
        self._values: set[tuple[int, int]] = set()
        self._failures: Counter[int] = Counter()
        self._errors_in_a_row = 0

    def run(self) -> None:
        """Ends with no shots left or with a failure, unless it raises an interruption."""
        while self.measured.shots_left and not self.measured.failure:
            self._read_a_stretch()
        if self.measured.hosts:
            self._check_repeats(self.measured.hosts[0].tally)

    def _read_a_stretch(self) -> None:
        so_far = self.measured
        earlier_s = max((host.tally.wall_s for host in so_far.hosts), default=0)
        done = len(self._shots) - len(so_far.shots_left)
        outcome = self._stretches.read(so_far.shots_left, earlier_s, done)
        report, failure = outcome.report, outcome.measured.failure
        self.measured = _joined(so_far, outcome.measured)
        self._drop(report.finished)
        self._values |= report.values
        if outcome.interruption:
            self.measured.failure = None
            raise outcome.interruption
        if report.finished:
            self._errors_in_a_row = 0
        # A failure outside any shot, such as a refused login, is the whole case's.
        if report.tally.failure or not (failure and report.suspects):
            return
        self.measured.failure = None
        self._errors_in_a_row += 1
        # Damage may show only when a client leaves the shot, and so in the one after it.
        clients = sum(host.clients for host in outcome.measured.hosts)
        before = dict(zip(so_far.shots_left[clients:], so_far.shots_left, strict=False))
        for shot, suspicion in sorted(report.suspects.items()):
            if shot in self._shots and not self.measured.failure:
                self._look_into(shot, before.get(shot), suspicion)
        self.measured.failure = self.measured.failure or self._why_to_give_up(failure)

    def _look_into(self, shot: int, shot_before: int | None, failure: Failure) -> None:
        self._failures[shot] += 1
        control = self._control(shot, shot_before)
        if self.measured.failure:
            return
        if control is None:
            if reason := self._try_alone([shot]).measured.failure:
                self.measured.failure = (
                    f"shot {shot} failed twice, and no other shot could be read in its place: "
                    f"{reason}. Give more shots, or fewer signals to find one that does harm"
                )
        else:
            for suspect in (each for each in self._shots[::-1] if each in (shot, shot_before)):
                trial = [control, suspect, control]
                if reason := self._try_alone(trial).measured.failure:
                    if not self.measured.failure and self._stretches.works_with_other_versions(
                        trial
                    ):
                        self.measured.failure = f"it cannot read shot {suspect}: {reason}"
                    self._leave_out(suspect, reason)
                    return
            if self._failures[shot] == _MOST_FAILURES_OF_A_SHOT:
                self._leave_out(shot, failure.reason)
                return
        self.measured.hosts[0].tally.add_error(*failure)
        # It goes last, or a limit on each connection's bytes would strike the same shot again.
        self.measured.shots_left.sort(key=lambda each: each == shot)

    def _control(self, suspect: int, shot_before: int | None) -> int | None:
        """A shot that reads well. Damage comes in runs of shots, so the farthest is tried first."""
        others = [shot for shot in self._stretches.good_shots if shot not in (suspect, shot_before)]
        others.sort(key=lambda shot: (shot not in self._shots, -abs(shot - suspect)))
        for shot in others[:_MOST_CONTROLS]:
            trial = self._try_alone([shot])
            if self.measured.failure:
                break
            if trial.report.tally.window_reads and not trial.measured.failure:
                return shot
        return None

    def _try_alone(self, shots: list[int]) -> PlayedRound:
        trial = self._stretches.try_alone(shots)
        self.measured.hosts[0].tally.connections += trial.report.tally.connections
        if trial.interruption:
            raise trial.interruption
        if trial.measured.failure and not trial.report.suspects:  # It never came to a shot.
            self.measured.failure = trial.measured.failure
        return trial

    def _why_to_give_up(self, failure: str) -> str | None:
        if self._errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
            return f"gave up after {MOST_ERRORS_IN_A_ROW} errors in a row: {failure}"
        if sum(self._failures[shot] for shot in self._shots) > MOST_ERRORS:
            return f"gave up as errors piled up: {failure}"
        return None

    def _leave_out(self, bad_shot: int, reason: str) -> None:
        if self.measured.failure:  # The server has gone, or the fault is not the shot's.
            return
        self._stretches.leave_out(bad_shot, reason)
        self._errors_in_a_row = 0
        self._shots = [shot for shot in self._shots if shot != bad_shot]
        if bad_shot in self.measured.shots_left:
            self._drop({bad_shot})
        else:  # Its reads are in the tally already, so the pass begins again.
            hosts = [replace(host, window_s=0, tally=Tally()) for host in self.measured.hosts]
            self.measured = Round(
                {Role.READERS: hosts}, started=self.measured.started, shots_left=list(self._shots)
            )

    def _drop(self, shots: set[int]) -> None:
        self.measured.shots_left = [each for each in self.measured.shots_left if each not in shots]

    def _check_repeats(self, tally: Tally) -> None:
        """The ledger has each shot once, so its other readings are checked against that one."""
        for shot, count in sorted(Counter(shot for shot, _ in self._values).items()):
            if count > 1:
                tally.add_error(CHANGED, f"shot {shot}, which gave other values when read again")


def _joined(first: Round, second: Round) -> Round:
    """Two stretches as one round. The server's side is known only of an unbroken pass."""
    if second.failure:  # Writes that were not read back count for nothing.
        second = second.of_group(Role.READERS)
    if not first.hosts:
        return replace(second, shots_left=first.shots_left)
    if not second.hosts:
        return replace(first, failure=second.failure)
    hosts = []
    for old, new in zip(first.hosts, second.hosts, strict=True):
        tally = merged([old.tally, new.tally])
        tally.wall_s, tally.reads_by_client = old.tally.wall_s + new.tally.wall_s, []
        hosts.append(replace(old, window_s=old.window_s + new.window_s, tally=tally))
    longer = max(first, second, key=lambda each: (bool(each.load), each.hosts[0].window_s))
    return replace(
        second.with_hosts(hosts),
        server=None,
        samples=first.samples + second.samples,
        load=longer.load,
        started=first.started,
        shots_left=first.shots_left,
    )
