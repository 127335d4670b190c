"""A server that already runs, with clients here or on cluster hosts. It is never restarted."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from mdsbench.clients import probes
from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import Target
from mdsbench.engines.tree_paths import path_of, terms_of
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.cluster.places import open_places
from mdsbench.hosts.host import Host, Service
from mdsbench.model.address import TCP, is_udt, over, parse_address
from mdsbench.model.axes import Case
from mdsbench.model.copies import source_of
from mdsbench.model.link import UNSHAPED
from mdsbench.model.path import PATH_SECONDS
from mdsbench.model.questions import compared_axes
from mdsbench.model.result import CaseResult, Round
from mdsbench.model.settings import Settings
from mdsbench.model.tally import DISCONNECTED, REFUSED, TIMEOUT, WRONG
from mdsbench.testbeds.base import Arrangement, Context, PlannedRound, ServerState, Testbed
from mdsbench.testbeds.pools import run_probe, start_pool
from mdsbench.testbeds.site import safeguards
from mdsbench.testbeds.site.first_look import FirstLook, Scout
from mdsbench.testbeds.site.limits import Limits
from mdsbench.testbeds.tuner import Tuner, why_not_tuned

_LEAST_SECONDS_FOR_A_PATH = 1.5 * PATH_SECONDS
"""With less of the budget left than this, measuring the path could leave no time for rounds."""
_IDLE_SECONDS = 0.5
_SECONDS_TO_COME_BACK, _SECONDS_BETWEEN_LOGINS = 1, 0.25
"""A server that refuses one login may only be full, or starting again."""


class Site(Testbed):
    name = "site"
    defaults = {"link": UNSHAPED}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings, cases = context.plan.settings, context.plan.cases()
        self._failures_in_a_row = 0
        self._looks: dict[tuple[str, str], FirstLook] = {}
        """By the server's address and the clients' installation."""
        self._watch: PortWatch | None = None
        safeguards.announce(context, cases)
        self._limits = Limits(context.plan, cases, context.notice)
        with ExitStack() as cleanup:
            places = open_places(settings, cleanup)
            self.clients, self.server = places.clients, places.server
            self._tuner = cleanup.enter_context(closing(Tuner(context, self.server, self.clients)))
            cleanup.callback(context.writes.close)
            self._take_first_looks(cases)
            self._cleanup = cleanup.pop_all()

    @classmethod
    def ruled_out(cls, case: Case, settings: Settings) -> str | None:
        if case.link != UNSHAPED:
            return "a site's link cannot be shaped; drop --link, or use the lab"
        if case.drops_packets:
            return "--loss and --queue need the lab; a site's own loss is seen without them"
        if case.wire_compression and not case.traits.reads_files:
            return "the server's own -c decides, and changing it could affect its other users"
        if case.uses_udt and not is_udt(case.address):
            return "UDT needs --server HOST:PORT, with the UDP port of an `mdsip -m -P udt`"
        for axis in case.changed_axes():
            if axis.needs_own_server:
                return f"{axis.flag} applies only to servers that the run itself starts"
        return why_not_tuned(case, settings)

    def unsupported(self, case: Case) -> str | None:
        found = self._looks[case.address, case.client_mdsplus]
        if reason := super().unsupported(case) or found.unusable.get(case.mode):
            return reason
        if case.writers and (reason := found.no_writers.get(case.as_writers.mode)):
            return reason
        if reason := found.datasets[case.mode].lacks(case):
            return reason
        if self._context.needs_ptdata(case) and found.no_ptdata:
            return found.no_ptdata
        return self._tuner.why_no_congestion_control(case)

    def prepare(self, cases: list[Case]) -> None:
        self._tuner.begin()

    def expect(self, rounds: Sequence[PlannedRound]) -> None:
        self._limits.expect(rounds)

    def arrange(self, case: Case) -> Arrangement:
        self._limits.clients_start()
        found = self._looks[case.address, case.client_mdsplus]
        if case.traits.reads_a_copy:
            self._watch, dataset = None, found.datasets[source_of(case).mode]
            return Arrangement(Target(), dataset, self._tuner.apply(case), server_is_seen=False)
        address = parse_address(case.address) if case.server else None
        tuning = self._tuner.apply(case)
        # With several servers, --server-host is where the first one runs.
        is_first = over(TCP, case.server) == over(TCP, next(iter(self.paths)))
        watched = is_first and bool(address and address.is_tcp)
        if case.traits.uses_server:
            safeguards.wait_to_connect(self._context.plan.settings)
        self._watch = None
        if self.server and address and watched:
            reconnects = self._context.workloads[case.workload].record_for(case).reconnects
            # Connections that come and go take their counts with them.
            lasting = None if reconnects and case.clients else case.clients + case.writers
            self._watch = PortWatch(self.server, address.port, lasting)
        target = replace(found.targets[case.mode], wire_level=case.wire_compression)
        if self.server and not watched and tuning.sysctls:
            tuning = replace(tuning, untuned=[case.server, *tuning.untuned])
        return Arrangement(
            target,
            found.datasets[case.mode],
            tuning,
            server_is_seen=watched,
            connect_interval_s=1 / self._context.plan.settings.connect_rate,
            notes=found.notes[case.mode],
            server_versions=sorted(set(found.versions[case.mode])),
        )

    def server_state(self) -> ServerState | None:
        return self._watch.state() if self._watch else None

    def outage(self, record: CaseResult, measured: Round) -> str | None:
        if reason := super().outage(record, measured) or self._why_no_login(record.case):
            return reason
        # The case has worked before, so a server that stalled or came back is not its fault.
        kinds = {kind for host in measured.hosts_of_all_groups for kind in host.tally.errors}
        if record.rounds and kinds & {REFUSED, DISCONNECTED, TIMEOUT} and WRONG not in kinds:
            return "the server stopped answering for a time"
        return None

    def _why_no_login(self, case: Case) -> str | None:
        settings, engine = self._context.plan.settings, self._context.engine
        pool = start_pool(self.clients[0], engine.name, settings, {}, case.client_mdsplus)
        try:
            servers = self._servers_of(case)
            return next(filter(None, (self._try_to_log_in(pool, each) for each in servers)), None)
        finally:
            pool.stop()

    def _servers_of(self, case: Case) -> list[str]:
        """Those that the case reads from, and that answered at first."""
        if not (case.traits.uses_server and case.traits.reads_files):
            return [case.address] if case.traits.uses_server else []
        target = self._looks[case.address, case.client_mdsplus].targets[case.mode]
        trees = self._context.workloads[case.workload].trees
        named = (t.server for tree in trees for t in terms_of(target.tree_path or path_of(tree)))
        return [each for each in dict.fromkeys(named) if each and each not in target.servers_down]

    def _try_to_log_in(self, pool: Service[ClientPool], server: str) -> str | None:
        give_up_at = time.monotonic() + _SECONDS_TO_COME_BACK
        while True:
            time.sleep(_SECONDS_BETWEEN_LOGINS)
            safeguards.wait_to_connect(self._context.plan.settings)
            try:
                run_probe(pool, partial(probes.log_in, server), probes.PROBE_SECONDS)
            except MdsbenchError as error:
                if time.monotonic() > give_up_at:
                    return f"{server} no longer lets us in ({error})"
            else:
                return None

    def looked(self, received_bytes: int) -> None:
        self._limits.looked(received_bytes)
        self.stop_reason = self._limits.stop_reason

    def round_progressed(self, received_bytes: int) -> None:
        self._limits.round_progressed(received_bytes)
        self.stop_reason = self._limits.stop_reason

    def round_ended(self, record: CaseResult, measured: Round) -> None:
        self._limits.round_ended(record, measured)
        self.stop_reason = self._limits.stop_reason
        self._failures_in_a_row = self._failures_in_a_row + 1 if record.failure else 0
        if self._failures_in_a_row == safeguards.MOST_FAILURES_IN_A_ROW:
            self.stop_reason = f"the run stopped after {self._failures_in_a_row} failures in a row"
        else:
            time.sleep(min(self._failures_in_a_row, self._context.budget.left_s))

    def close(self) -> None:
        self._cleanup.close()

    def _idle_rate(self) -> float | None:
        if not self.server:
            return None
        before = self.server.call(Agent.counters)
        time.sleep(_IDLE_SECONDS)
        return self.server.call(Agent.counters).load_since(before).sent_bytes_per_s

    def _take_first_looks(self, cases: list[Case]) -> None:
        plan, engine = self._context.plan, self._context.engine
        reachable = [case for case in cases if not self._context.why_no_udt(case)]
        if not reachable:
            raise MdsbenchError(self._context.why_no_udt(cases[0]))
        for client in dict.fromkeys(case.client_mdsplus for case in cases):
            pool = start_pool(self.clients[0], engine.name, plan.settings, {}, client)
            for server in dict.fromkeys(case.address for case in reachable):
                scout = Scout(pool, self._context, server)
                has_time = self._context.budget.left_s > _LEAST_SECONDS_FOR_A_PATH
                found = scout.look(with_path=has_time and server not in self.paths)
                self._looks[server, client] = found
                self.server_versions[server] = found.version
                if server not in self.paths:
                    self.paths[server] = replace(
                        found.path, idle_sent_bytes_per_s=self._idle_rate()
                    )
            self.idle_pools[client] = pool
        datasets = [each for found in self._looks.values() for each in found.datasets.values()]
        useless = [found for found in self._looks.values() if not found.targets]
        # Where versions are compared, a pair that cannot read is the answer, and no bad input.
        if useless and not (datasets and compared_axes(plan, self.server_versions)):
            raise MdsbenchError(next(iter(useless[0].unusable.values())))
        self.defaults = {**self.defaults, **datasets[0].defaults}


class PortWatch:
    """Tells our connections to a port from other users', for one round.

    It is made before the clients connect, and takes the connections that then arrive for ours.
    """

    def __init__(self, server: Host, port: int, expected: int | None) -> None:
        """`expected` is how many connections of ours will last through the round."""
        self._server, self._port, self._expected = server, port, expected
        self._before = server.call(Agent.connections, port)
        self._ours: set[int] | None = None

    def state(self) -> ServerState | None:
        connections = self._server.call(Agent.connections, self._port)
        if connections is None or self._before is None:
            return None
        if self._ours is None:  # our clients have just connected
            arrivals = connections.keys() - self._before.keys()
            self._ours = arrivals if len(arrivals) == self._expected else set()
        ours = {inode: state for inode, state in connections.items() if inode in self._ours}
        others = {inode: state for inode, state in connections.items() if inode not in ours}
        return ServerState(
            usage=self._server.call(Agent.usage_of_owners, set(ours), set(others)),
            connections=ours,
            others=others if ours else None,
        )
