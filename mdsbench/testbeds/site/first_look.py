"""A first look at a site's server: whether it answers, and what can be read from it and how."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from mdsbench.clients import probes
from mdsbench.clients.login import Greeting
from mdsbench.clients.path_probe import measure_path
from mdsbench.clients.pool import ClientPool
from mdsbench.clients.probes import PROBE_SECONDS
from mdsbench.engines.base import MODERN_PROTOCOL, Engine, Target
from mdsbench.engines.tree_paths import Term, path_of, terms_of
from mdsbench.errors import MdsbenchError, NoFixturesError, printable
from mdsbench.hosts.host import Service
from mdsbench.model.address import is_udt, parse_address
from mdsbench.model.copies import source_of
from mdsbench.model.fixtures import PTDATA_SERVER_VARIABLE
from mdsbench.model.modes import MODES, NO_GETMANY, THICK, THICK_IS_DISTRIBUTED
from mdsbench.model.path import PATH_SECONDS, SitePath
from mdsbench.model.releases import UNKNOWN
from mdsbench.model.writes import TOO_OLD_TO_WRITE
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.pools import run_probe
from mdsbench.testbeds.site.forecast import volume
from mdsbench.testbeds.site.paths import choose_local_path, choose_tree_path
from mdsbench.testbeds.site.safeguards import wait_to_connect
from mdsbench.workloads.base import Dataset

R = TypeVar("R")

_ONE_CONTEXT = (
    "{} runs an old `mdsip -s`, which keeps one open tree for all its clients, so opening ours "
    "would change what they read. Use a port that xinetd, systemd or `mdsip -m` serves, "
    "or --mode distributed"
)
_FOR_UDT = "Check that `mdsip -m -P udt` runs on that port, and that no firewall stops UDP to it"


@dataclass
class FirstLook:
    version: str = UNKNOWN
    targets: dict[str, Target] = field(default_factory=dict)
    datasets: dict[str, Dataset] = field(default_factory=dict)
    """Both by mode, for the modes that work."""
    unusable: dict[str, str] = field(default_factory=dict)
    """The reason, by mode."""
    without_fixtures: set[str] = field(default_factory=set)
    """Those of the unusable modes that lack only our fixtures."""
    notes: dict[str, list[str]] = field(default_factory=dict)
    """By mode: what its reader must know about how the trees were reached."""
    versions: dict[str, list[str]] = field(default_factory=dict)
    """By mode: the releases of the servers that it reads from, which a tree path may choose."""
    no_ptdata: str | None = None
    no_writers: dict[str, str] = field(default_factory=dict)
    """Why writers cannot work, by their mode."""
    path: SitePath = field(default_factory=SitePath)


class Scout:
    """Looks at one server from one client host."""

    def __init__(self, pool: Service[ClientPool], context: Context, server: str) -> None:
        self._pool, self._context = pool, context
        self._plan, self._engine = context.plan, context.engine
        self._target = Target(server)
        [self._workload, *others] = dict.fromkeys(context.workloads.values())
        if others:
            raise MdsbenchError(
                f"a run at a site reads one kind of work, not {self._workload.kind} and "
                f"{others[0].kind}. Make it two runs"
            )
        self._trees = self._workload.trees
        self._greetings: dict[str, Greeting | None] = {}
        self._has_one_context = False
        self._folders: list[str] = []
        self._found = FirstLook()

    def look(self, with_path: bool = True) -> FirstLook:
        """Raises if the server does not let us in."""
        found, cases = self._found, self._plan.cases()
        if self._target.server:
            self._meet_the_server()
        for mode in dict.fromkeys(source_of(case).mode for case in cases):
            found.notes[mode] = []
            try:
                target = self._target_for(mode)
                found.datasets[mode] = self._workload.find(mode, target, self.probe)
                found.versions[mode] = list(map(self._version_of, self._servers_of(mode, target)))
                found.targets[mode] = target
            except MdsbenchError as error:
                found.unusable[mode] = str(error)
                if isinstance(error, NoFixturesError):
                    found.without_fixtures.add(mode)
        if any(map(self._context.needs_ptdata, cases)):
            found.no_ptdata = self._why_no_ptdata()
        if writing := [c for c in cases if c.writers and not self._context.unsupported(c)]:
            self._prepare_to_write({case.as_writers.mode for case in writing})
        if with_path:
            found.path = self._measure_path()
        return found

    def probe(self, work: Callable[[Engine], R], timeout: float | None = None) -> R:
        """One look at a server, within the limit on new connections."""
        wait_to_connect(self._plan.settings)
        return run_probe(self._pool, work, timeout or self._plan.settings.timeout or PROBE_SECONDS)

    def _greet(self, server: str) -> Greeting | None:
        if server not in self._greetings:
            self._greetings[server] = self.probe(partial(probes.log_in, server), PROBE_SECONDS)
        return self._greetings[server]

    def _version_of(self, server: str) -> str:
        if server == self._target.server:
            return self._found.version
        return greeting.version if (greeting := self._greet(server)) else UNKNOWN

    def _meet_the_server(self) -> None:
        server = self._target.server
        greeting = self._greet(server)
        try:
            told = self.probe(partial(probes.ask_about_server, server, greeting, self._trees))
            target = Target(server, protocol=told.protocol)
            if told.protocol <= MODERN_PROTOCOL:
                self.probe(partial(probes.leave_a_mark, target))
                self._has_one_context = self.probe(partial(probes.take_the_mark, target))
        except MdsbenchError as error:
            remedy = _FOR_UDT if is_udt(server) else "Check the address"
            raise MdsbenchError(f"cannot use {server}: {error}. {remedy}") from None
        self._found.version, self._folders = told.version, told.tree_paths
        self._target = replace(
            target,
            ptdata_server=_seen_from_here(told.ptdata, server) if told.ptdata else None,
            shared_server=not target.is_old,  # older releases have no threads to keep apart
        )

    def _target_for(self, name: str) -> Target:
        """Raises with the reason if the mode cannot work."""
        mode, target = MODES[name], self._target
        cases = [case for case in self._plan.cases() if case.mode == name and case.clients]
        reasons = [self._workload.unsupported(case, self._engine) for case in cases]
        # Writers that the engine cannot run are skipped, each with its reason.
        if cases and all(reasons) and self._workload is not self._context.writes:
            raise MdsbenchError(reasons[0])
        if not mode.uses_server:
            target = replace(target, local_path=choose_local_path(self._plan, self._trees))
        elif name == THICK:
            target = self._as_thick_client()
        elif mode.reads_files:
            target = self._as_distributed_client(self._found.notes[name])
        elif mode.batches and target.is_old:
            raise MdsbenchError(NO_GETMANY.format(target.server))
        else:
            self._check_expressions()
        self._note_compression(name, target)
        return target

    def _prepare_to_write(self, modes: set[str]) -> None:
        """Raises unless the server offers a scratch folder. Any shot that was left there goes."""
        server = self._target.server
        if self._target.is_old:
            raise MdsbenchError(TOO_OLD_TO_WRITE.format(server))
        self._check_expressions()  # The shot is made and read back as a thin client.
        folder, free = self._context.writes.claim(self._pool.host, self._target, self.probe)
        room = "an unknown amount" if free is None else volume(free)
        self._context.notice(f"Writers use {printable(folder)} on {server}, which has {room} free")
        if "distributed" in modes:
            try:
                self._check_files(server)
            except MdsbenchError as error:
                self._found.no_writers["distributed"] = str(error)

    def _note_compression(self, mode: str, target: Target) -> None:
        is_thick_client = mode == THICK and target.is_old
        of_files = MODES[mode].reads_files and not is_thick_client
        for server in dict.fromkeys(self._servers_of(mode, target)):
            greeting = self._greet(server)
            if greeting and (
                greeting.compresses_files if of_files else greeting.compresses_answers
            ):
                self._found.notes[mode].append(
                    f"{server} compresses what it sends, which costs it CPU time and saves bytes. "
                    "To measure without that, start its mdsip with -c 0"
                )

    def _check_expressions(self) -> None:
        """For the clients that have the server open their trees."""
        server = self._target.server
        if self._has_one_context:
            raise MdsbenchError(_ONE_CONTEXT.format(server))
        if (greeting := self._greet(server)) and greeting.compresses_answers:
            self._check_compression(server, of_files=False)

    def _check_files(self, server: str) -> None:
        if (greeting := self._greet(server)) and greeting.compresses_files:
            self._check_compression(server, of_files=True)

    def _check_compression(self, server: str, of_files: bool) -> None:
        version = self._pool.call(ClientPool.software).engine_version
        if reason := self._engine.why_not_compressed(version, of_files):
            raise MdsbenchError(
                f"{server} compresses what it sends, and {reason}. Start its mdsip with -c 0"
            )

    def _as_thick_client(self) -> Target:
        target = self._target
        if not target.server:
            raise MdsbenchError("mode thick is the tree path SERVER::, so it needs --server")
        if target.is_old:
            self._check_expressions()
        else:
            self._check_files(target.server)
            self._found.notes[THICK].append(THICK_IS_DISTRIBUTED)
        return replace(target, tree_path=f"{target.server}::")

    def _as_distributed_client(self, notes: list[str]) -> Target:
        path, replacement = choose_tree_path(self._workload, self._target.server)
        if replacement:
            notes.append(replacement)
        terms = [term for tree in self._trees for term in terms_of(path or path_of(tree))]
        servers = list(dict.fromkeys(term.server for term in terms))
        down: dict[str, MdsbenchError] = {}
        for server in servers:
            try:
                self._greet(server)
            except MdsbenchError as error:
                down[server] = error
        if servers and len(down) == len(servers):
            raise down[servers[0]]
        # MDSplus passes over a server that is down, so the path is measured as it stands.
        notes += [
            f"any shot that only {server} holds counts as missing: {down[server]}"
            for server in down
        ]
        for term in terms:
            if term.server not in down:
                self._check_is_distributed(term)
                self._check_files(term.server)
        return replace(self._target, tree_path=path, servers_down=frozenset(down))

    def _check_is_distributed(self, term: Term) -> None:
        is_ours, greeting = term.server == self._target.server, self._greet(term.server)
        is_old = (
            greeting.protocol < MODERN_PROTOCOL if greeting else is_ours and self._target.is_old
        )
        if term.folder or not is_old:
            return
        folders = (
            [each.folder for path in self._folders for each in terms_of(path)] if is_ours else []
        )
        path = ";".join(str(Term(term.server, each)) for each in dict.fromkeys(folders or ["/DIR"]))
        raise MdsbenchError(
            f"{term.server} is older than MDSplus 7.79, so the tree path {term} gives a thick "
            f"client, not a distributed one. Use --mode thick, or --tree-path '{path}'"
        )

    def _measure_path(self) -> SitePath:
        """The path to the first server that a mode reads from, if all its servers share a host."""
        servers = {
            mode: live
            for mode, target in self._found.targets.items()
            if (live := self._servers_of(mode, target))
            and all(parse_address(each).is_tcp for each in live)
        }
        hosts = {mode: {parse_address(each).host for each in servers[mode]} for mode in servers}
        first = next((mode for mode in servers if len(hosts[mode]) == 1), None)
        if first is None:
            return SitePath()
        settings = self._plan.settings
        cap = settings.max_mb_s * 1e6 if settings.max_mb_s else None
        interval_s = 1 / settings.connect_rate
        work = partial(measure_path, servers[first][0], cap, interval_s)
        try:
            path = self.probe(work, PATH_SECONDS + interval_s)
        except MdsbenchError:
            return SitePath()  # The run can do without it, and its rounds will show what is wrong.
        return replace(path, modes=tuple(mode for mode in hosts if hosts[mode] == hosts[first]))

    def _servers_of(self, mode: str, target: Target) -> list[str]:
        if not MODES[mode].uses_server:
            return []
        if not MODES[mode].reads_files:
            return [target.server]
        paths = [target.tree_path or path_of(tree) for tree in self._trees]
        servers = [term.server for path in paths for term in terms_of(path)]
        return [each for each in servers if each and each not in target.servers_down]

    def _why_no_ptdata(self) -> str | None:
        remedy = "`mdsbench serve` runs one"
        if self._target.ptdata_server is None:
            return (
                f"the server's {PTDATA_SERVER_VARIABLE} names no stand-in PTDATA server; {remedy}"
            )
        try:
            self._greet(self._target.ptdata_server)
        except MdsbenchError as error:
            return f"the stand-in PTDATA server is absent; {remedy} ({error})"
        return None


def _seen_from_here(ptdata: str, server: str) -> str:
    """A server that names its own loopback means itself."""
    address = parse_address(ptdata)
    return f"{parse_address(server).host}:{address.port}" if address.is_loopback else ptdata
