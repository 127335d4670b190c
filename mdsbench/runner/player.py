"""Plays one turn: sets its case up, has its clients read, and enters the round in the result."""

from collections.abc import Callable
from dataclasses import replace

from mdsbench.clients.pool import ClientPool
from mdsbench.clients.report import ClientReport
from mdsbench.engines.base import Target
from mdsbench.engines.tree_paths import path_of
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import in_parallel
from mdsbench.model.axes import Case
from mdsbench.model.budget import OutOfTimeError
from mdsbench.model.questions import compared_axes
from mdsbench.model.result import CaseResult, Result, Round
from mdsbench.model.sysctls import RECEIVE_BUFFERS, SEND_BUFFERS
from mdsbench.model.tally import Tally
from mdsbench.runner.copies import Draft
from mdsbench.runner.groups import Group, HostClients
from mdsbench.runner.jobs import job_for, probe_on, step_timeout
from mdsbench.runner.passes import Pass
from mdsbench.runner.placement import Pools
from mdsbench.runner.read_only import TreeHeaders, unreadable_shots
from mdsbench.runner.round import PlayedRound, RoundRunner
from mdsbench.runner.stopwatch import CutError, StoppedError, Stopwatch
from mdsbench.runner.turns import Turn
from mdsbench.runner.writers import Writers
from mdsbench.testbeds.base import Arrangement, Context, Testbed

_SECONDS_TO_FIND_A_CAUSE = 2
OnShots = Callable[[int, int], None]
"""Hears how many of a pass's shots are done, and how many there are."""


class ChangedError(MdsbenchError):
    """A resumed case would not run as its earlier rounds did."""


class Player:
    def __init__(
        self,
        context: Context,
        testbed: Testbed,
        pools: Pools,
        headers: TreeHeaders,
        result: Result,
        turn: Turn,
        on_shots: OnShots,
        stopwatch: Stopwatch,
        copy: Draft | None = None,
    ) -> None:
        """`copy` is the one that the turn's clients make or read."""
        self._context, self._testbed, self._pools, self._result = context, testbed, pools, result
        self._turn, self._record, self._on_shots = turn, turn.record, on_shots
        self._settings, self._stopwatch = context.plan.settings, stopwatch
        self._headers, self._copy = headers, copy
        self.abandoned = False
        """Whether a client was killed in the middle of a request."""
        self.target: Target | None = None
        """Where its clients found their data."""
        self._has_read_shots = False

    def play(self) -> Round:
        """Raises if it is interrupted. A pass then leaves its finished shots in the result."""
        record, turn = self._record, self._turn
        measured = self._read_a_pass() if turn.shots else self._read_a_round()
        if measured.failure:
            self._stop_for_an_outage(measured)
        if turn.is_first_pass and not measured.failure:
            record.first_pass_shots = len(self._good(turn.shots)) or len(turn.shots)
            if measured.tally.window_reads:  # A small block may hold no data.
                record.first_pass = measured
                plan = self._result.plan  # Picking nodes reads the start of each one's record.
                is_looked_at = plan.reads_parts(record.case) or bool(plan.picks.wildcards)
                record.was_warmed = record.case.traits.batches or is_looked_at
            return measured
        if record.case.clients and not measured.failure:
            tally, workload = measured.tally, self._context.workloads[record.case.workload]
            # A time range that no signal has samples in explains why there was no value.
            if tally.window_reads or self._result.plan.reads_parts(record.case):
                measured.failure = workload.why_other_work(record.case, tally)
            if not (measured.failure or tally.window_reads):
                measured.failure = _why_no_value(tally, record, self._result)
        timed_writes = sum(host.tally.latency.count for host in measured.writers)
        if measured.writers and not (measured.failure or timed_writes):
            measured.failure = "no write fell due inside the window. Raise --duration"
        measured.turn = turn.shared_as
        record.rounds.append(measured)
        return measured

    # A `Pass` calls the next five.

    @property
    def good_shots(self) -> list[int]:
        return self._good(self._result.plan.shots)

    def read(self, shots: list[int], earlier_s: float, shots_done: int) -> PlayedRound:
        def on_shots(count: int) -> None:
            self._on_shots(shots_done + count, shots_done + len(shots))

        least_s = 0 if self._turn.is_first_pass else self._result.plan.least_pass_s
        outcome = self._measure(self._record.case, shots, earlier_s, least_s, on_shots, self._copy)
        self._has_read_shots |= bool(outcome.report.finished)
        if outcome.measured.failure and not outcome.interruption:
            try:
                self._stop_for_an_outage(Round(failure=outcome.measured.failure))
            except (StoppedError, KeyboardInterrupt) as error:
                outcome.interruption = error  # The pass keeps the shots that it has finished.
        return outcome

    def try_alone(self, shots: list[int]) -> PlayedRound:
        return self._measure(replace(self._record.case, clients=1, writers=0), shots)

    def works_with_other_versions(self, shots: list[int]) -> bool:
        case = self._record.case
        axes = compared_axes(self._result.plan, self._result.server_versions)
        for other in (each.case for each in self._result.cases if not each.skipped):
            if other.key() != case.key() and other.key(axes) == case.key(axes):
                trial = self._measure(replace(other, clients=1), shots)
                if trial.interruption:
                    raise trial.interruption
                if not trial.measured.failure:
                    return True
        return False

    def leave_out(self, shot: int, reason: str) -> None:
        """Rates are compared over the same shots, so every pass that has read it is void."""
        self._stop_for_an_outage(Round(failure=reason))
        self._mark_as_bad(shot, reason, "it failed twice: ")

    def _mark_as_bad(self, shot: int, reason: str, lead_in: str = "") -> None:
        self._result.bad_shots[shot] = reason
        self._context.notice(f"Shot {shot} is left out, since {lead_in}{reason}")
        for record in self._result.cases:
            if not record.failure:
                record.rounds.clear()

    def _stop_for_an_outage(self, failed: Round) -> None:
        """A server or a host that has gone says nothing about the case, or about a shot."""
        cases = self._result.cases
        is_begun = any((c.rounds or c.first_pass or c.unfinished) and not c.failure for c in cases)
        if not (is_begun or self._has_read_shots):
            return  # There is nothing to go on from, so the failure stands as the case's.
        try:
            with self._context.budget.enforced(extra_s=_SECONDS_TO_FIND_A_CAUSE):
                cause = self._testbed.outage(self._record, failed)
        except OutOfTimeError:
            cause = "a round failed as the budget ended"
        except MdsbenchError as error:
            cause = str(error)
        if cause:
            self._testbed.stop_reason = f"the run stopped, since {cause}: {failed.failure}"
            raise StoppedError

    def _good(self, shots: list[int]) -> list[int]:
        return [shot for shot in shots if shot not in self._result.bad_shots]

    def _read_a_round(self) -> Round:
        outcome = self._measure(self._record.case, [], least_s=self._result.plan.least_pass_s)
        if outcome.interruption:
            raise outcome.interruption
        return outcome.measured

    def _read_a_pass(self) -> Round:
        record = self._record
        this_pass = Pass(self, self._good(self._turn.shots), record.unfinished)
        record.unfinished = None
        try:
            this_pass.run()
        except BaseException:
            if this_pass.measured.tally.window_reads:
                record.unfinished = this_pass.measured
            raise
        return this_pass.measured

    def _measure(
        self,
        case: Case,
        shots: list[int],
        earlier_s: float = 0,
        least_s: float = 0,
        on_shots: Callable[[int], None] = lambda count: None,
        copy: Draft | None = None,
    ) -> PlayedRound:
        record, unread = self._record, set[int]()
        try:
            with self._context.budget.enforced():
                arrangement = self._testbed.arrange(case)
                self.target = arrangement.target
                client_hosts = self._pools.client_hosts(case)
                writer_hosts = self._pools.writer_hosts(case)
                if case == record.case:  # A trial by one client has fewer hosts.
                    self._describe(arrangement, client_hosts + writer_hosts)
                readers = None
                if client_hosts:
                    unread = self._leave_out_read_only(case, shots, arrangement, client_hosts[0])
                    if unread and not (shots := self._good(shots)):
                        return PlayedRound(Round(), ClientReport(finished=unread))
                    job = job_for(
                        record,
                        shots,
                        self._settings,
                        arrangement,
                        client_hosts,
                        self._stopwatch,
                        self._count_a_look,
                    )
                    warms_up = self._result.plan.warms_up(len(record.rounds))
                    job = replace(job, earlier_s=earlier_s, least_s=least_s, warms_up=warms_up)
                    readers = Group(client_hosts, copy.with_place(job) if copy else job)

            def play(writers: Group | None) -> PlayedRound:
                runner = RoundRunner(self._testbed, readers, writers, on_shots, self._stopwatch)
                outcome = runner.run()
                self.abandoned |= outcome.report.abandoned
                return outcome

            if writer_hosts:
                writers = Writers(self._context, case, arrangement, writer_hosts)
                outcome = writers.measure(play, readers.job.timeout if readers else 0)
            else:
                outcome = play(None)
            if case.traits.reads_a_copy:
                outcome.measured.server = None
                outcome.measured.samples = [
                    replace(s, server=None) for s in outcome.measured.samples
                ]
            if not (outcome.measured.failure or outcome.interruption):
                outcome.measured.sysctls = self._read_back(set(outcome.measured.load))
        except (OutOfTimeError, CutError):
            return PlayedRound(Round(), interruption=CutError())
        except ChangedError:
            raise
        except (MdsbenchError, OSError) as error:
            return PlayedRound(Round(failure=str(error)))
        outcome.report.finished.update(unread)  # A pass has nothing more to do with those.
        return outcome

    def _count_a_look(self, received_bytes: int) -> None:
        self._testbed.looked(received_bytes)
        if self._testbed.stop_reason:
            raise StoppedError

    def _leave_out_read_only(
        self, case: Case, shots: list[int], arrangement: Arrangement, host: HostClients
    ) -> set[int]:
        """Returns the shots that must not be read. A replay cannot do without any of its own."""
        opened = self._context.workloads[case.workload].shots_to_open(case, shots)
        if not opened or case.traits.reads_a_copy:
            return set()
        probe = probe_on(
            host,
            arrangement,
            step_timeout(case, None, self._settings),
            self._settings,
            self._stopwatch,
        )
        headers = self._headers.of(opened, case.mode, arrangement.target, probe)
        for shot, trees in headers.items():
            for name in trees.absent_subtrees:
                known = self._result.absent_subtrees.setdefault(name, [])
                known += [] if shot.number in known else [shot.number]
        client = host.pool.call(ClientPool.software).engine_version
        found = unreadable_shots(
            headers, case.mode, self._context.engine, client, arrangement.server_versions
        )
        for number, reason in found.items():
            if not shots:
                raise MdsbenchError(f"shot {number} is not read, since {reason}")
            self._mark_as_bad(number, reason)
        return set(found)

    def _describe(self, arrangement: Arrangement, client_hosts: list[HostClients]) -> None:
        record = self._record
        case, mode, target = record.case, record.case.traits, arrangement.target
        before = (record.software, record.tree_paths)
        self._note_versions(arrangement.server_versions if mode.uses_server else [])
        record.tuning, record.notes = arrangement.tuning, arrangement.notes
        record.software = {
            host.pool.host.name: host.pool.call(ClientPool.software) for host in client_hosts
        }
        is_seen = arrangement.server_is_seen and not mode.reads_a_copy
        record.server_host = self._result.server_host if is_seen else None
        if case.clients and mode.reads_files and self._settings.testbed == "site":
            given = target.tree_path if mode.uses_server else target.local_path
            trees = self._context.workloads[case.workload].trees
            record.tree_paths = sorted({given or path_of(tree) for tree in trees})
        if before[0] and before != (record.software, record.tree_paths):
            record.software, record.tree_paths = before
            raise ChangedError(
                "the run cannot go on, since its tree paths, its libraries or a variable such as "
                "TCP_WINDOW_SIZE have changed. Use the environment that it began in, or start anew"
            )
        if case.clients:
            record.data_bytes, record.stored_bytes = arrangement.dataset.sizes(case)

    def _note_versions(self, versions: list[str]) -> None:
        if self._record.server_versions not in (None, versions):
            raise ChangedError(
                f"the run cannot go on, since the server's MDSplus is now {', '.join(versions)}. "
                "Put the earlier one back, or start anew"
            )
        self._record.server_versions = versions

    def _read_back(self, names: set[str]) -> dict[str, dict[str, str]]:
        hosts = [host for host in self._testbed.hosts if host.name in names]
        keys = {RECEIVE_BUFFERS, SEND_BUFFERS}.union(*self._record.tuning.sysctls.values())
        values = in_parallel(lambda host: host.call(Agent.read_sysctls, sorted(keys)), hosts)
        return {host.name: read for host, read in zip(hosts, values, strict=True)}


def _why_no_value(tally: Tally, record: CaseResult, result: Result) -> str:
    ledger, settings = tally.ledger, result.plan.settings
    if result.bad_shots and result.bad_shots.keys() >= set(result.plan.shots):
        return f"every shot is bad: {result.bad_shots[min(result.bad_shots)]}"
    causes = [f"no such shot of tree {tree}" for tree in ledger.missing_shots]
    causes += dict.fromkeys(reason for each in ledger.signals.values() for reason in each.gaps)
    found = f" ({'; '.join(causes[:3])})" if causes else ""
    if settings.archive:
        return f"no read gave a value{found}. Check what is read against the archive's trees"
    if record.work.is_recorded:
        return f"no read gave a value{found}. Check that the server holds the program's trees"
    return (
        f"no read gave a value{found}. "
        "Give `mdsbench doctor` the same --server, --signals and --shots"
    )
