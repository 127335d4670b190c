"""Keeps up with a server's sockets, processes and logs, none of which it touches."""

import os
from contextlib import suppress
from typing import Dict, Iterable, List, Set, Tuple

from mdsbench.hosts.on_server import server_processes
from mdsbench.hosts.on_server.access_log import Line, Log
from mdsbench.hosts.on_server.listeners import link_of, listeners, option, serves_many
from mdsbench.hosts.on_server.owners import Link, Session, Who
from mdsbench.hosts.on_server.server_processes import Finder, Process
from mdsbench.hosts.on_server.sock_diag import CONNECTED, LISTENING, Closings, Socket, sockets

Key = Tuple[int, bytes]
"""A session's process, and its descriptor there if that process serves many."""

_USUAL_PORT, _USUAL_LOG = 8000, "/var/log/mdsplus/mdsipd/access"
_SEARCH_EVERY_S = 3
_LOG_CLOCK_S = 2
"""The log gives whole seconds."""


class Census:
    def __init__(self, ports: List[int], logs: List[str], boot: float) -> None:
        """Ports and logs that are not given are looked for. `boot` is the time of the boot."""
        self.listeners = listeners()
        self.ports, self._finds_ports = set(ports), not ports
        named = {each["log"] for each in self.listeners if each["log"]}
        self._log_paths, self._finds_logs = set(logs) or named or {_USUAL_LOG}, not logs
        self.logs: Dict[Tuple[int, int], Log] = {}
        self.forbidden_logs: Set[str] = set()
        self.processes: Dict[int, Process] = {}
        self.links: Dict[int, Link] = {}
        self.sessions: Dict[Key, Session] = {}
        self.ended: List[Session] = []
        self.logins: List[Who] = []
        """The ledger empties `ended` and `logins` as it counts them."""
        self._finder, self._boot = Finder(), boot
        self.listening = {each.inode: each.port for each in sockets(LISTENING)}
        self.now = self._began = self._searched = server_processes.now()
        self._find_processes(list(sockets(CONNECTED)))
        self.closings = Closings()
        self.now = self._began = server_processes.now()
        self._at_start = {each.cookie: each.sent + each.received for each in sockets(CONNECTED)}
        for log in self._open_logs():
            self._name_the_connected(log)
        for process in self.processes.values():
            process.read()
            process.counted_cpu_s = process.cpu_s

    def close(self) -> None:
        self.closings.close()
        for log in self.logs.values():
            log.close()

    def may_serve_us(self, process: Process) -> bool:
        """Where ports were given, the servers of other ports are left out, if we can tell them."""
        ports = {self.listening.get(inode) for inode in process.sockets}
        return self._finds_ports or not process.sockets or not self.ports.isdisjoint(ports)

    def take(self) -> None:
        """Reads the sockets, then the logs, then the processes.

        In this order, an answered socket has its line in the log, and a line has its process.
        """
        before, self.now = self.now, server_processes.now()
        closed, connected = self.closings.take(), list(sockets(CONNECTED))
        is_searching = self.now - self._searched > _SEARCH_EVERY_S
        if is_searching:
            self._searched = self.now
            self.listening = {each.inode: each.port for each in sockets(LISTENING)}
            self._find_ports(self.processes.values(), connected)
        late = self._open_logs() if is_searching else []
        lines = [line for log in late for line in self._since_we_began(log)]
        for key, log in list(self.logs.items()):
            is_gone = is_searching and log.is_deleted
            lines += log.new_lines()
            if is_gone:
                self.logs.pop(key).close()
        self._find_processes(connected)
        for line in lines:
            self._note(line)
            if line.is_login:
                self.logins.append((line.user, line.host))
        for process in [each for each in self.processes.values() if not each.read()]:
            del self.processes[process.pid]
            keys = self.sessions if process.is_shared else [(process.pid, b"")]
            self._end([key for key in keys if key[0] == process.pid])
        self._update_links(connected, closed, before)

    def _find_processes(self, connected: List[Socket]) -> None:
        new = self._finder.new_servers()
        self.processes.update((each.pid, each) for each in new)
        # A process of `mdsbench serve` shows what it is for only by the sockets that it holds.
        ours = [p for p in self.processes.values() if not (p.is_mdsip or p.has_a_session)]
        for process in {*new, *ours}:
            process.read_files()
            listens = not self.listening.keys().isdisjoint(process.sockets)
            process.is_shared = listens or (process.is_mdsip and serves_many(process.words()))
        self._find_ports([*new, *ours], connected)
        served = {each.inode for each in connected if each.port in self.ports} if ours else set()
        for process in {*new, *ours}:
            if not process.is_shared and (process.is_mdsip or served & process.sockets):
                self.sessions[process.pid, b""] = Session(process, self.now)
                process.has_a_session = True
            log = link_of(f"/proc/{process.pid}/fd/1") if process.is_mdsip else ""
            if self._finds_logs and log not in self._log_paths and os.path.isfile(log):
                self._log_paths.add(log)
                self._searched = 0

    def _find_ports(self, processes: Iterable[Process], connected: List[Socket]) -> None:
        # Where mdsip is known to listen elsewhere, its usual port may be a web server's.
        named = {each["port"] for each in self.listeners} or {_USUAL_PORT}
        held: Set[int] = set()
        for process in processes:
            held |= process.sockets
            port = option(process.words(), "-p", "--port") if process.is_shared else None
            named.add(int(port) if port and port.isdecimal() else 0)
        if held:
            named |= {port for inode, port in self.listening.items() if inode in held}
            named |= {each.port for each in connected if each.inode in held}
        if self._finds_ports:
            self.ports |= named.intersection(self.listening.values())

    def _open_logs(self) -> List[Log]:
        """A log that was rotated stays open too, since those who began in it go on writing it."""
        opened = []
        for path in sorted(self._log_paths):
            with suppress(FileNotFoundError, NotADirectoryError):
                try:
                    status = os.stat(path)
                    if os.path.isfile(path) and (status.st_dev, status.st_ino) not in self.logs:
                        opened.append(Log(path))
                        self.logs[status.st_dev, status.st_ino] = opened[-1]
                except PermissionError:
                    self.forbidden_logs.add(path)
        return opened

    def _since_we_began(self, log: Log) -> List[Line]:
        began = int(self._boot + self._began)
        return [line for line in log.earlier_lines(began) if line.at >= began][::-1]

    def _name_the_connected(self, log: Log) -> None:
        nameless = dict(self.processes)
        newest: Dict[Key, Line] = {}
        oldest = min([self.now, *(each.started for each in nameless.values())])
        for line in log.earlier_lines(self._boot + oldest - _LOG_CLOCK_S):
            if not nameless:
                break
            process = nameless.get(line.pid)
            # An earlier process may have had the same id.
            if process and line.at >= self._boot + process.started - _LOG_CLOCK_S:
                newest.setdefault((line.pid, line.descriptor), line)
                if not process.is_shared:
                    del nameless[line.pid]
        for line in newest.values():
            self._note(line)

    def _note(self, line: Line) -> None:
        process = self.processes.get(line.pid)
        key = (line.pid, line.descriptor if process and process.is_shared else b"")
        if key[1] or not process:
            self._end([key])
        if line.is_login:
            session = self.sessions.setdefault(key, Session(None, self.now))
            session.who, session.address = (line.user, line.host), line.address
            held = link_of(f"/proc/{line.pid}/fd/{key[1].decode()}") if key[1] else ""
            session.inode = int(held[8:-1]) if held.startswith("socket:[") else 0
            if not process:  # It came and went between two looks.
                self._end([key])

    def _end(self, keys: List[Key]) -> None:
        for key in filter(self.sessions.__contains__, keys):
            self.ended.append(self.sessions.pop(key))
            self.ended[-1].ended = self.now

    def _update_links(self, connected: List[Socket], closed: List[Socket], before: float) -> None:
        for socket in [*connected, *closed]:
            if socket.port in self.ports and socket.peer_port:
                if socket.cookie not in self.links:
                    counted = self._at_start.pop(socket.cookie, None)
                    born_after = before if counted is None else 0
                    self.links[socket.cookie] = Link(socket, born_after, counted or 0)
                self.links[socket.cookie].update(socket, before, self.now)
        cookies = {each.cookie for each in connected}
        for cookie, link in self.links.items():
            link.closed = 0 if cookie in cookies else link.closed or self.now
