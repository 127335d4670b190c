"""The base of the lab and of loopback, the two testbeds that start their own servers."""

from contextlib import suppress
from dataclasses import replace

from mdsbench.clients.login import Greeting
from mdsbench.engines.base import MODERN_PROTOCOL, WRITING, Target, Trees
from mdsbench.engines.tree_paths import Term, for_every_tree, terms_of
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import Host
from mdsbench.hosts.sockets import Snapshot
from mdsbench.model.address import TCP, over
from mdsbench.model.axes import AXES, Case
from mdsbench.model.modes import NO_GETMANY, THICK, THICK_IS_DISTRIBUTED
from mdsbench.model.result import CaseResult, Round
from mdsbench.model.writes import TOO_OLD_TO_WRITE
from mdsbench.testbeds.base import Arrangement, Context, ServerState, Testbed
from mdsbench.testbeds.servers.admission import Admission
from mdsbench.testbeds.servers.listener import Relay
from mdsbench.testbeds.servers.pair import RunningServer, start_pair, start_server
from mdsbench.testbeds.servers.server import ONLY_IN_THE_LAB, Server, ServerSpec
from mdsbench.workloads.archive.search import Archive
from mdsbench.workloads.archive.served import ServedArchive
from mdsbench.workloads.base import Dataset
from mdsbench.workloads.writes import folders


def why_only_in_the_lab(case: Case, context: Context) -> str | None:
    """Why the case's server may not be started on a real host, if it may not."""
    is_threaded = case.server_model == "thread"
    listens_everywhere = is_threaded and context.server_engine(case).threads_listen_everywhere
    return ONLY_IN_THE_LAB if case.uses_udt or listens_everywhere else None


class OwnServers(Testbed):
    server: Host

    def __init__(
        self,
        context: Context,
        admission: Admission,
        server: tuple[Host, str],
        ptdata: tuple[Host, str],
        archive: Archive | None = None,
    ) -> None:
        """`server` and `ptdata` are each a host, and the address to listen on there.

        `archive` is served in place of the fixtures. The caller has made it read-only.
        """
        super().__init__(context)
        self._admission = admission
        self._archive = archive
        self._served = archive and ServedArchive(archive, context.workloads)
        self._places = {"server": server, "ptdata": ptdata}
        self.server = server[0]
        self._needs_ptdata = any(map(context.needs_ptdata, context.plan.cases()))
        self._running: dict[str, RunningServer] = {}
        """The servers by role: server, ptdata and relay."""
        self._running_for: object = None
        """The trees and the settings that the servers were started with."""
        self._idle: tuple[object, dict[str, RunningServer]] = None, {}
        """The previous servers with their settings, since cases that take turns soon need them."""
        self._left_over: set[int] = set()
        """The last round's connections, which may still be closing."""
        self._greetings: dict[str, Greeting] = {}
        """What the server of each installation showed of itself."""
        with suppress(MdsbenchError):  # There may be no cache.
            folders.sweep(folders.usual_folder())

    @property
    def hosts(self) -> list[Host]:
        return list(dict.fromkeys([*super().hosts, self._places["ptdata"][0]]))

    def unsupported(self, case: Case) -> str | None:
        if reason := super().unsupported(case) or self._dataset(case).lacks(case):
            return reason
        is_old = self._greet(case).protocol < MODERN_PROTOCOL
        if is_old and case.writers:
            return TOO_OLD_TO_WRITE.format("the server")
        return NO_GETMANY.format("the server") if is_old and case.traits.batches else None

    def prepare(self, cases: list[Case]) -> None:
        if cases:
            self._serve(cases[0])

    def arrange(self, case: Case) -> Arrangement:
        dataset, greeting = self._dataset(case), self._greet(case)
        self._serve(case)
        self._left_over = set(self._connections())
        server = over(case.transport, self._front.address)
        target = Target(
            server,
            tree_path=self._tree_path(server, dataset, greeting),
            local_path=str(self._trees(dataset)),
            wire_level=case.wire_compression,
            ptdata_server=self._running["ptdata"].address if self._needs_ptdata else None,
            shared_server=case.server_model != "process" or case.uses_udt,
            protocol=greeting.protocol,
        )
        notes = [THICK_IS_DISTRIBUTED] if case.mode == THICK and not target.is_old else []
        return Arrangement(target, dataset, notes=notes, server_versions=[greeting.version])

    def server_state(self) -> ServerState:
        crash = self.crash()
        connections = {k: v for k, v in self._connections().items() if k not in self._left_over}
        usages = {role: each.service.call(Server.usage) for role, each in self._running.items()}
        return ServerState(
            usages.pop("server"),
            connections,
            crash=crash,
            testbed_cpu_s=sum(usage.cpu_s for usage in usages.values()),
        )

    def crash(self) -> str | None:
        crashes = (each.service.call(Server.crash) for each in self._running.values())
        return next(filter(None, crashes), None)

    def round_ended(self, record: CaseResult, measured: Round) -> None:
        if record.failure:
            self._stop_servers()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._context.writes.close()

    def _greet(self, case: Case) -> Greeting:
        """Starts each installation's server once, so that a broken one stops the run at once."""
        installation = case.server_mdsplus
        if installation not in self._greetings:
            try:
                # mdsip -m may crash as a client leaves, and the case would be blamed for that.
                self._serve(replace(case, server_model="process", transport=TCP))
                server = self._running["server"]
                self._greetings[installation] = server.service.call(Server.greeting, server.address)
            except MdsbenchError as error:
                which = f"--server-mdsplus {installation}: " if installation else ""
                raise type(error)(f"{which}{error}") from None
        return self._greetings[installation]

    def _trees(self, dataset: Dataset) -> Trees:
        assert dataset.folder is not None
        return self._archive.tree_path if self._archive else dataset.folder

    def _tree_path(self, server: str, dataset: Dataset, greeting: Greeting) -> str:
        if not self._archive:
            return str(Term(server, str(dataset.folder)))
        if greeting.protocol >= MODERN_PROTOCOL:
            # Each folder that a client tried in vain would cost it round trips.
            return str(Term(server, ""))
        return ";".join(str(Term(server, t.folder)) for t in terms_of(self._archive.tree_path))

    def _connections(self) -> Snapshot:
        """The servers' ends of the connections that carry data over a link."""
        found: Snapshot = {}
        for each in filter(None, [self._front, self._running.get("ptdata")]):
            connections = each.service.host.call(Agent.connections, each.port)
            found |= connections or {}
        return found

    def _stop_servers(self) -> None:
        for each in self._running.values():
            each.service.stop()
        self._running, self._running_for = {}, None

    def _serve(self, case: Case) -> None:
        """Restart the servers, unless those that are running suit the case."""
        trees = self._trees(self._dataset(case))
        wanted = [trees, *(getattr(case, a.name) for a in AXES.values() if a.restarts_server)]
        if wanted != self._running_for:
            current = self._running_for, self._running
            (self._running_for, self._running), self._idle = self._idle, current
        if wanted == self._running_for and not self._crashed_while_idle():
            return
        self._stop_servers()
        place = self._place("server", trees)
        ptdata_place = self._place("ptdata", trees) if self._needs_ptdata else None
        self._running = start_pair(self._context.engine, case, place, ptdata_place)
        if case.relay == "on":
            server = self._running["server"]
            self._running["relay"] = start_server(*place, Relay(server.ip, server.port), {})
        self._running_for = wanted

    def _place(self, role: str, trees: Trees) -> tuple[Host, ServerSpec]:
        host, address = self._places[role]
        context = self._context
        writes = context.plan.has_writers and WRITING in context.engine.features
        scratch = context.writes.folder() if writes else None
        paths = for_every_tree(str(trees), self._archive.trees) if self._archive else {}
        return host, ServerSpec(trees, address, self._admission, scratch=scratch, variables=paths)

    def _crashed_while_idle(self) -> bool:
        """A crash between rounds is reported here, so that the next case is not blamed for it."""
        if crash := self._running["server"].service.call(Server.crash):
            self._context.notice(f"Restarting the server: between rounds, {crash}")
        return bool(crash)

    @property
    def _front(self) -> RunningServer:
        """The server that the clients connect to."""
        return self._running.get("relay") or self._running["server"]

    def _dataset(self, case: Case) -> Dataset:
        context = self._context
        workload = context.workloads[case.workload]
        return self._served or workload.prepare(case, context.engine, context.notice)
