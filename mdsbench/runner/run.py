"""The one function behind both fronts: it takes a plan and returns a result."""

import os
import random
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from mdsbench import __version__
from mdsbench.clients.pool import ClientPool
from mdsbench.engines.choice import choose_engine
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import in_parallel
from mdsbench.plan.model import Plan
from mdsbench.result.model import FORMAT, CaseResult, Result, Round
from mdsbench.result.store import check_output, save_result
from mdsbench.runner.jobs import Jobs
from mdsbench.runner.pools import Pools
from mdsbench.runner.round import RoundRunner
from mdsbench.testbeds.base import Context, Testbed
from mdsbench.testbeds.choice import open_testbed
from mdsbench.tuning.sysctl import RECEIVE_BUFFERS, SEND_BUFFERS


class Observer:
    """Hears how a run is going. This one keeps quiet."""

    def notice(self, text: str) -> None:
        """Something that the user should know now."""

    def confirm(self, question: str) -> bool:
        return False

    def progress(self, result: Result, done: int, total: int, upcoming: str) -> None:
        """`done` of `total` rounds are in `result`."""


def run(
    plan: Plan, output: str | os.PathLike[str] | None = None, observer: Observer | None = None
) -> Result:
    """Measure every case of `plan`. With `output`, the result is saved there after each round."""
    observer = Observer() if observer is None else observer
    path = Path(output) if output else None
    if path:
        check_output(path)
    began = time.monotonic()
    notices: list[str] = []

    def notice(text: str) -> None:
        notices.append(text)
        observer.notice(text)

    engine = choose_engine(plan.settings.engine, plan.settings.mdsplus_dir)
    context = Context(plan, engine, notice, observer.confirm)
    with closing(open_testbed(context)) as testbed:
        runner = Runner(context, testbed)
        result = runner.result
        result.notices = notices
        for _ in runner.rounds(observer):
            result.elapsed_s = time.monotonic() - began
            if path:
                save_result(result, path)
    return result


class Runner:
    def __init__(self, context: Context, testbed: Testbed) -> None:
        plan, engine = context.plan, context.engine
        self._settings, self._testbed = plan.settings, testbed
        self._pools = Pools(context, testbed.clients)
        self._jobs = Jobs(plan.settings, testbed.connect_interval_s)
        # Every host loads its engine now, so that a broken one stops the run before it starts.
        pools = in_parallel(lambda host: self._pools.on(host, {}), testbed.clients)
        software = pools[0].call(ClientPool.software)
        cases = [
            CaseResult(case, skipped=engine.unsupported(case) or testbed.unsupported(case))
            for case in plan.cases(testbed.defaults)
        ]
        testbed.prepare([each.case for each in cases if not each.skipped])
        self.result = Result(
            format=FORMAT,
            mdsbench=__version__,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            plan=plan,
            engine=engine.name,
            engine_version=software.engine_version,
            testbed=testbed.name,
            hosts={host.name: host.facts for host in testbed.hosts},
            server_host=testbed.server.name if testbed.server else None,
            cases=cases,
            server_versions=testbed.server_versions,
            ceilings=testbed.ceilings,
        )

    def rounds(self, observer: Observer) -> Iterator[None]:
        """Give each case a turn in every pass, in shuffled order; yield when the result grows."""
        shuffler = random.Random(self._settings.seed)
        cases = [each for each in self.result.cases if not each.skipped]
        turns = [
            t for _ in range(self._settings.rounds) for t in shuffler.sample(cases, len(cases))
        ]
        for done, turn in enumerate(turns):
            if turn.failure:
                continue
            label = f"{turn.case.experiment}, {turn.case.mode}"
            observer.progress(self.result, done, len(turns), label)
            turn.rounds.append(self._round(turn))
            yield
            if turn.failure:
                observer.notice(f"Failed: {label}: {turn.failure}")
                self._pools.recover()
            self._testbed.round_ended(failed=bool(turn.failure))
            if reason := self._testbed.gave_up:
                observer.notice(reason.capitalize())
                for case in cases:
                    case.skipped = None if case.rounds else reason
                break
        else:
            self.result.finished = True
        yield

    def _round(self, record: CaseResult) -> Round:
        case = record.case
        try:
            arrangement = self._testbed.arrange(case)
            teams = self._pools.teams(case)
            if not record.rounds:
                if arrangement.manifest:
                    node = arrangement.manifest.workloads[case.workload]
                    record.data_bytes = node.data_bytes
                    record.stored_bytes = node.stored_bytes[case.compression]
                record.tuning = arrangement.tuning
                record.software = {
                    t.pool.host.name: t.pool.call(ClientPool.software) for t in teams
                }
            job = self._jobs.for_case(case, arrangement, teams)
            measured = RoundRunner(self._testbed, teams, job).run()
            if not measured.failure:
                measured.sysctls = self._read_back(record, set(measured.load))
            return measured
        except (MdsbenchError, OSError) as error:
            return Round([], failure=str(error))

    def _read_back(self, record: CaseResult, names: set[str]) -> dict[str, dict[str, str]]:
        hosts = [host for host in self._testbed.hosts if host.name in names]
        keys = {RECEIVE_BUFFERS, SEND_BUFFERS}.union(*record.tuning.sysctls.values())
        values = in_parallel(lambda host: host.call(Agent.read_sysctls, sorted(keys)), hosts)
        return {host.name: read for host, read in zip(hosts, values, strict=True)}
