"""Runs a plan's cases on a testbed, round by round."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime

from mdsbench.errors import MdsbenchError, explaining_process_limit
from mdsbench.model import __version__
from mdsbench.model.result import CaseResult, Result, format_for
from mdsbench.runner.placement import Pools, why_too_big, why_uncapped
from mdsbench.runner.player import OnShots, Player
from mdsbench.runner.round import StoppedError
from mdsbench.runner.turns import Schedule, Turn
from mdsbench.testbeds.base import Context, PlannedRound, Testbed
from mdsbench.workloads.registry import planned

_BEFORE_ROUND_SECONDS = 600


class Runner:
    def __init__(
        self,
        context: Context,
        testbed: Testbed,
        save: Callable[[Result], None],
        earlier: Result | None = None,
    ) -> None:
        """With `earlier`, an interrupted result of the same plan, the run goes on from there."""
        self._began, self._save, self._notice = time.monotonic(), save, context.notice
        plan, engine = context.plan, context.engine
        self._context, self._plan, self._testbed = context, plan, testbed
        self._pools = Pools(context, testbed)
        # Every host loads its engines now, so that a broken one stops the run before it starts.
        installations = plan.values("client_mdsplus") or [""]
        self._versions = {each: self._pools.load(each) for each in installations}
        cases = planned(plan, testbed.defaults)
        for record in cases:
            record.skipped = self._why_skipped(record)
        testbed.prepare([each.case for each in cases if not each.skipped])
        self.result = Result(
            format=format_for(plan),
            mdsbench=__version__,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            plan=plan,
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
        self._schedule = Schedule(self.result)

    @property
    def stop_reason(self) -> str | None:
        return self._testbed.stop_reason

    def turns_left(self) -> list[Turn]:
        return self._schedule.due()

    def expect(self, turns: list[Turn]) -> None:
        """Tell the testbed what may be to come, so that it can state its bounds."""
        turns = self._schedule.possible(turns)
        self._testbed.expect(
            [PlannedRound(turn.record.case, len(turn.shots), turn.is_first_pass) for turn in turns]
        )

    def play(self, turn: Turn, on_shots: OnShots = lambda done, total: None) -> None:
        """Add a round to the turn's case, unless that has failed already."""
        record = turn.record
        if record.failure or record.skipped:
            return
        self._before_round()
        player = Player(self._context, self._testbed, self._pools, self.result, turn, on_shots)
        try:
            measured = player.play()
        except StoppedError:
            return
        except KeyboardInterrupt:
            if record.unfinished:
                self.save()
            raise
        self.save()
        if record.failure:
            self._notice(f"Failed: {turn}: {record.failure}")
            self._pools.recover()
        self._testbed.round_ended(record, measured)

    def save(self) -> None:
        self.result.elapsed_s = time.monotonic() - self._began
        self._save(self.result)

    def _adopt(self, earlier: Result) -> None:
        begun = {each.case: each for each in earlier.cases if each.software}
        for position, fresh in enumerate(self.result.cases):
            if record := begun.get(fresh.case):
                record.skipped = None if record.rounds else fresh.skipped
                self.result.cases[position] = record
        self.result.started, self.result.bad_shots = earlier.started, earlier.bad_shots
        self._began -= earlier.elapsed_s

    def _why_skipped(self, record: CaseResult) -> str | None:
        case, engine = record.case, self._context.engine
        version = self._versions[case.client_mdsplus]
        groups = [case.lead, case.as_writers] if case.writers else [case]
        of_files = any(group.traits.reads_files for group in groups)
        if case.wire_compression and (reason := engine.why_not_compressed(version, of_files)):
            return reason
        return (
            self._context.unsupported(case)
            or self._testbed.unsupported(case)
            or why_too_big(record, self._testbed)
            or why_uncapped(record, self._testbed, self._plan.settings.max_mb_s)
        )

    def _before_round(self) -> None:
        if command := self._plan.settings.before_round:
            # A command that wrote straight to a closed pipe would die of it, and end the run.
            with tempfile.TemporaryFile("w+", errors="replace") as said:
                try:
                    with explaining_process_limit():
                        subprocess.run(
                            command,
                            shell=True,
                            check=True,
                            stdout=said,
                            stderr=said,
                            timeout=_BEFORE_ROUND_SECONDS,
                        )
                except subprocess.SubprocessError as error:
                    raise MdsbenchError(f"--before-round: {error} Mend the command") from None
                finally:
                    said.seek(0)
                    sys.stderr.write(said.read())
