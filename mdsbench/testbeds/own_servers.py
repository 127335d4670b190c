"""What the lab and loopback share: fixtures and servers of our own."""

from pathlib import Path

from mdsbench.engines.base import Target
from mdsbench.errors import MdsbenchError
from mdsbench.fixtures import store
from mdsbench.fixtures.definition import PTDATA_SERVER_VARIABLE, Recipe
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import Host, Service
from mdsbench.plan.axes import Case
from mdsbench.serving.admission import Admission
from mdsbench.serving.server import Server, ServerSpec
from mdsbench.testbeds.base import Arrangement, Context, ServerState, Testbed


class OwnServers(Testbed):
    server: Host

    def __init__(
        self,
        context: Context,
        admission: Admission,
        server: tuple[Host, str],
        ptdata: tuple[Host, str],
    ) -> None:
        """`server` and `ptdata` are each a host, and the address to listen on there."""
        super().__init__(context)
        self._admission = admission
        self._places = {"server": server, "ptdata": ptdata}
        self.server = server[0]
        self._fixtures: dict[Recipe, store.Fixture] = {}
        self._running: dict[str, tuple[Service[Server], int]] = {}
        self._running_for: object = None

    @property
    def hosts(self) -> list[Host]:
        return list(dict.fromkeys([*super().hosts, self._places["ptdata"][0]]))

    def prepare(self, cases: list[Case]) -> None:
        for case in cases:
            self._fixture(case)
        if cases:
            self._serve(cases[0])

    def arrange(self, case: Case) -> Arrangement:
        fixture = self._fixture(case)
        self._serve(case)
        server, ptdata = self._address("server"), self._address("ptdata")
        target = Target(server, f"{server}::{fixture.folder}", case.wire_compression, ptdata)
        return Arrangement(target, fixture.manifest)

    def server_state(self) -> ServerState:
        crashes = [service.call(Server.crash) for service, _ in self._running.values()]
        ends = [s.host.call(Agent.connections, port) for s, port in self._running.values()]
        connections = {inode: state for end in ends for inode, state in (end or {}).items()}
        usage = self._running["server"][0].call(Server.usage)
        return ServerState(usage, connections, crash=next(filter(None, crashes), None))

    def round_ended(self, failed: bool) -> None:
        if failed:
            self._stop_servers()

    def _stop_servers(self) -> None:
        for service, _ in self._running.values():
            service.stop()
        self._running, self._running_for = {}, None

    def _serve(self, case: Case) -> None:
        # Accepted sockets inherit their listener's buffers, so a new profile needs new listeners.
        folder = self._fixture(case).folder
        variables = case.variables()
        wanted = (folder, case.wire_compression, case.profile, variables)
        if wanted != self._running_for:
            self._stop_servers()
            self._start("ptdata", folder, 0, variables)
            ptdata = {PTDATA_SERVER_VARIABLE: self._address("ptdata")}
            self._start("server", folder, case.wire_compression, variables | ptdata)
            self._running_for = wanted

    def _start(self, role: str, folder: Path, wire_level: int, variables: dict[str, str]) -> None:
        host, address = self._places[role]
        engine = self._context.engine
        spec = ServerSpec(folder, address, self._admission, wire_level=wire_level)
        service = host.start(engine.environment() | variables, Server, engine, spec)
        self._running[role] = service, service.call(Server.port)

    def _address(self, role: str) -> str:
        return f"{self._places[role][1]}:{self._running[role][1]}"

    def _fixture(self, case: Case) -> store.Fixture:
        recipe = Recipe(case.data, case.samples)
        if recipe not in self._fixtures:
            given = self._context.plan.settings.trees
            self._fixtures[recipe] = (
                _matching(store.Fixture.open(Path(given)), recipe)
                if given
                else store.cached(recipe, self._context.engine, self._context.notice)
            )
        return self._fixtures[recipe]


def _matching(fixture: store.Fixture, wanted: Recipe) -> store.Fixture:
    built = fixture.manifest.recipe
    if (built.data, built.samples) != (wanted.data, wanted.samples):
        raise MdsbenchError(
            f"{fixture.folder} holds other data than the plan asks for. "
            f"Drop --trees, or ask for --data {built.data} --samples {built.samples}"
        )
    return fixture
