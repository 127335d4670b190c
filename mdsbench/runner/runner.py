"""Runs a plan's cases on a testbed, round by round."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import psutil

from mdsbench.engines.base import Target
from mdsbench.errors import MdsbenchError, explaining_process_limit
from mdsbench.inputs.secrets.commands import without_commands, without_echoes
from mdsbench.inputs.secrets.results import StoredSecrets
from mdsbench.model import __version__
from mdsbench.model.axes import Case
from mdsbench.model.budget import Budget, OutOfTimeError
from mdsbench.model.copies import source_of
from mdsbench.model.questions import question_of
from mdsbench.model.result import FORMAT, CaseResult, Cut, Result, Round
from mdsbench.runner.copies import Copies, Draft
from mdsbench.runner.placement import Pools, why_too_big, why_uncapped
from mdsbench.runner.player import OnShots, Player
from mdsbench.runner.read_only import TreeHeaders
from mdsbench.runner.reasons import look_at_slow_signals
from mdsbench.runner.stopwatch import Allowance, CutError, Pace, StoppedError, Stopwatch
from mdsbench.runner.turns import Schedule, Turn
from mdsbench.runner.yardstick import Yardstick
from mdsbench.testbeds.base import Context, PlannedRound, Testbed
from mdsbench.testbeds.pools import MAY_BE_BUSY
from mdsbench.workloads.registry import planned

_MOST_SECONDS = 600


class Runner:
    def __init__(
        self,
        context: Context,
        testbed: Testbed,
        save: Callable[[Result], None],
        earlier: Result | None = None,
    ) -> None:
        """With `earlier`, an interrupted result of the same plan, the run goes on from there."""
        self.budget, self._save, self._notice = context.budget, save, context.notice
        self._began = self.budget.began if context.plan.settings.budget else time.monotonic()
        self._paces: dict[tuple[Case, tuple[int, ...]], Pace] = {}
        """The quickest finished round of each case over each list of shots."""
        self._round_s: dict[Case, float] = {}
        self._has_warned = self._has_looked = False
        self._last_read: tuple[Case, Target] | None = None
        """Where the latest good round over the site's own trees found them."""
        self._headers = TreeHeaders()
        plan, engine = context.plan, context.engine
        self._context, self._plan, self._testbed = context, plan, testbed
        self._pools = Pools(context, testbed)
        self._copies = Copies(self._pools, on_other_machines=bool(plan.settings.hosts))
        self._expected: list[Turn] = []
        # Every host loads its engines now, so that a broken one stops the run before it starts.
        installations = plan.values("client_mdsplus") or [""]
        self._versions = {each: self._pools.load(each) for each in installations}
        cases = planned(plan, testbed.defaults)
        for record in cases:
            record.skipped = self._why_skipped(record)
        cases = [each for each in cases if not (each.skipped and plan.is_extra(each.case))] or cases
        testbed.prepare([each.case for each in cases if not each.skipped])
        self.result = Result(
            format=FORMAT,
            mdsbench=__version__,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            # Only now is it known whether a site's servers run different versions.
            plan=replace(plan, question=question_of(plan, testbed.server_versions)),
            engine=engine.name,
            engine_version=self._versions[installations[0]],
            testbed=testbed.name,
            hosts={host.name: host.facts for host in testbed.hosts},
            server_host=testbed.server.name if testbed.server else None,
            cases=cases,
            server_versions=testbed.server_versions,
            ceilings=testbed.ceilings,
            paths=testbed.paths,
        )
        if earlier:
            self._adopt(earlier)
        self._secrets = StoredSecrets(without_commands(plan))
        self._secrets.remove_from(self.result)
        self._schedule = Schedule(self.result)
        self._yardstick = Yardstick(testbed, self.result.yardsticks)

    @property
    def stop_reason(self) -> str | None:
        return self._testbed.stop_reason

    def turns_left(self) -> list[Turn]:
        return self._schedule.due()

    def expect(self, turns: list[Turn]) -> None:
        """Tell the testbed what may be to come, so that it can state its bounds."""
        self._expected, rounds = turns, list[PlannedRound]()
        for turn in self._schedule.possible(turns):
            case, shots = turn.record.case, len(turn.shots)
            if case.traits.reads_a_copy and not self._copies.is_made(case, self._good(turn)):
                making = PlannedRound(source_of(case), shots, is_first_pass=True)
                rounds += [] if making in rounds else [making]
            rounds.append(PlannedRound(case, shots, turn.is_first_pass))
        self._testbed.expect(rounds)

    def round_s(self, record: CaseResult) -> float:
        """How long the case's last round took, with all that goes before it. 0 if not known."""
        if record.cut:
            return record.cut.round_s
        if record.rounds and record.case not in self._round_s:  # An earlier command played it.
            self._round_s[record.case] = record.rounds[-1].tally.wall_s
        return self._round_s.get(record.case, 0)

    def play(
        self,
        turn: Turn,
        on_shots: OnShots = lambda done, total: None,
        allowance: Allowance = Allowance(),  # noqa: B008
    ) -> bool:
        """Add a round to the turn's case, unless that has failed already. False if it was cut."""
        record = turn.record
        if record.failure or record.skipped or not record.case.traits.reads_a_copy:
            return self._play(turn, on_shots, allowance)
        copy = self._copies.draft_for(record, self._good(turn))
        if not copy.made:
            self._make(copy, turn, on_shots, allowance)
        if failure := copy.maker.failure:
            self._copies.discard(record.case)
            record.rounds.append(Round(failure=f"the copy could not be made: {failure}"))
            self.save()
            self._notice(f"Failed: {turn}: {record.failure}")
        if failure or self.stop_reason:
            return True
        if not copy.made:  # A later turn goes on with it.
            record.cut = None if record.rounds else copy.maker.cut
            return False
        record.copy = copy.made
        return self._play(turn, on_shots, allowance, copy)

    def _make(self, copy: Draft, turn: Turn, on_shots: OnShots, allowance: Allowance) -> None:
        if not copy.maker.first_pass_shots:
            self._play(Turn(copy.maker, copy.shots, is_first_pass=True), on_shots, allowance, copy)
        if copy.maker.first_pass_shots:
            with suppress(OutOfTimeError), self.budget.enforced():
                self._copies.finish(copy, self._good(turn))
        if copy.made and self._expected:  # The turn's own round is now the next.
            self.expect(self._expected)

    def _good(self, turn: Turn) -> list[int]:
        return [shot for shot in turn.shots if shot not in self.result.bad_shots]

    def _play(
        self, turn: Turn, on_shots: OnShots, allowance: Allowance, copy: Draft | None = None
    ) -> bool:
        record, shots, began = turn.record, tuple(turn.shots), time.monotonic()
        if record.failure or record.skipped:
            return True
        if not self.budget.left_s:
            return False
        self._yardstick.take()
        try:
            if command := self._plan.settings.before_round:
                run_before_round(command, self.budget)
        except OutOfTimeError:
            self._round_s[record.case] = max(self.round_s(record), time.monotonic() - began)
            return False
        # Shots that are cold, or the rest of a pass, are other work than a rival's round.
        # Nor is a copy a rival of the server, since its rounds leave out its making.
        is_whole = not (turn.is_first_pass or record.unfinished or copy)
        shots_due = len(record.unfinished.shots_left if record.unfinished else shots)
        rivals = {c: pace for c in allowance.rivals if (pace := self._paces.get((c, shots)))}
        stopwatch = Stopwatch(self.budget, allowance, rivals if is_whole else {})
        player = Player(
            self._context,
            self._testbed,
            self._pools,
            self._headers,
            self.result,
            turn,
            on_shots,
            stopwatch,
            copy,
        )
        try:
            measured = player.play()
        except StoppedError:
            return True
        except CutError:
            if record.unfinished and not record.unfinished.shots_left:
                record.unfinished = None  # It was reading its shots again, and is no whole round.
            self._note_cut(record, stopwatch.cut(shots_due, len(self.result.plan.shots)))
            return False
        except KeyboardInterrupt:
            if record.unfinished:
                self.save()
            raise
        finally:
            if player.abandoned and record.case.traits.uses_server:
                self._warn_of_a_busy_server()
        if not turn.is_first_pass:
            record.cut = None
            if shots and player.target and not (record.failure or record.case.traits.reads_a_copy):
                self._last_read = record.case, player.target
            self._round_s[record.case] = max(time.monotonic() - began, measured.tally.wall_s)
        if is_whole and (pace := stopwatch.pace) and not record.failure:
            best = self._paces.setdefault((record.case, shots), pace)
            self._paces[record.case, shots] = min(best, pace, key=lambda each: each.seconds)
        self.save()
        if record.failure:
            if not (copy and record is copy.maker):  # That fails the case which reads the copy.
                self._notice(f"Failed: {turn}: {record.failure}")
            self._pools.recover()
        self._testbed.round_ended(record, measured)
        return True

    def learn_why_slow(self) -> None:
        """Looks once at how the slowest signals are stored. No first pass may be left to warm."""
        if self._has_looked or self.result.nodes or self.stop_reason or not self._last_read:
            return
        self._has_looked, (case, target) = True, self._last_read
        with suppress(MdsbenchError, OSError):  # The answer can do without the reasons.
            pool = self._pools.on(self._testbed.clients[0], case.variables(), case.client_mdsplus)
            look_at_slow_signals(self.result, case.mode, target, pool, self._testbed, self.budget)
        self.save()

    def save(self) -> None:
        self.result.elapsed_s = time.monotonic() - self._began
        self._secrets.remove_from(self.result)
        self._save(self.result)

    def close(self) -> None:
        self._copies.close()

    def _note_cut(self, record: CaseResult, cut: Cut) -> None:
        """A second cut may have come early, so it takes nothing from what the first has shown."""
        if record.rounds or not cut.round_s:
            return
        earlier = record.cut or cut
        telling = max(earlier, cut, key=lambda each: each.slowdown or 0)
        record.cut = replace(telling, round_s=max(earlier.round_s, cut.round_s))

    def _warn_of_a_busy_server(self) -> None:
        if self._testbed.name == "site" and not self._has_warned:
            self._has_warned = True
            self._notice(MAY_BE_BUSY)

    def _adopt(self, earlier: Result) -> None:
        begun = {each.case: each for each in earlier.cases if each.software}
        for position, fresh in enumerate(self.result.cases):
            if record := begun.get(fresh.case):
                record.skipped = None if record.rounds else fresh.skipped
                self.result.cases[position] = record
        self.result.started, self.result.bad_shots = earlier.started, earlier.bad_shots
        self.result.absent_subtrees, self.result.nodes = earlier.absent_subtrees, earlier.nodes
        self.result.yardsticks = earlier.yardsticks
        self._began -= earlier.elapsed_s
        self.result.elapsed_s = earlier.elapsed_s

    def _why_skipped(self, record: CaseResult) -> str | None:
        case, engine = record.case, self._context.engine
        version = self._versions[case.client_mdsplus]
        groups = [case.lead, case.as_writers] if case.writers else [case]
        of_files = any(group.traits.reads_files for group in groups)
        if case.wire_compression and (reason := engine.why_not_compressed(version, of_files)):
            return reason
        return (
            self._context.unsupported(case)
            or self._testbed.unsupported(source_of(case))
            or why_too_big(record, self._testbed)
            or why_uncapped(record, self._testbed, self._plan.settings.max_mb_s)
            or (self._copies.why_not(case) if case.traits.reads_a_copy else None)
        )


def run_before_round(command: str, budget: Budget) -> None:
    """Runs the command of `--before-round`, which no error may quote."""
    # A pipe would keep us waiting for whatever the command leaves in the background, and our own
    # streams would kill it once their reader had gone.
    with tempfile.TemporaryFile("w+", errors="replace") as output, explaining_process_limit():
        shell = psutil.Popen(command, shell=True, stdout=output, stderr=output)
        try:
            with budget.enforced():
                status = shell.wait(_MOST_SECONDS)
        except psutil.TimeoutExpired:
            status = None
        finally:
            _end_with_its_children(shell)
        output.seek(0)
        if said := output.read():
            print(without_echoes(said, [command]), end="", file=sys.stderr)
    if status is None:
        raise MdsbenchError(f"--before-round took over {_MOST_SECONDS} s. Mend the command")
    if status:
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        raise MdsbenchError(f"--before-round ended with {how}. Mend the command")


def _end_with_its_children(process: psutil.Process) -> None:
    with suppress(psutil.Error):  # It has ended already, unless it was interrupted.
        process.suspend()  # Now it can start no other.
        for child in process.children():
            _end_with_its_children(child)
        process.kill()
