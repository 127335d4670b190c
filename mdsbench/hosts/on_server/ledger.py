"""Counts what the census saw to the users that it belongs to."""

import os
import time
from collections import Counter, defaultdict
from typing import Any, Dict, List

from mdsbench.hosts.on_server.access_log import UNKNOWN
from mdsbench.hosts.on_server.census import Census
from mdsbench.hosts.on_server.owners import PARTING_S, Link, Session, Who
from mdsbench.hosts.on_server.server_processes import Process

Look = Dict[str, Any]
"""What `model.watch.Look` is read from."""

SHARED = "(all users)"
_LONGEST_WAIT_FOR_AN_OWNER_S = 60
_SPINNING_SHARE, _FEW_BYTES = 0.15, 50_000


class Ledger:
    def __init__(self, census: Census, boot: float) -> None:
        self._census, self._boot, self.looked = census, boot, census.now
        self._rows: Dict[Who, Dict[str, Any]] = defaultdict(lambda: defaultdict(int))
        self._minute = 0
        self._this_minute: Dict[Who, int] = Counter()
        self._parting: List[Session] = []
        self._peaks: Dict[int, int] = {}
        self._nameless = self._elsewhere = 0

    def settle(self) -> None:
        """Finds the owners of connections, and counts what has ended."""
        census, now = self._census, self._census.now
        for who in census.logins:
            self._count_login(who)
        for session in census.ended:
            if session.process and (session.who or session.link):
                self._count_cpu(self._name_of(session), session.process)
        self._parting = [each for each in self._parting if now - each.ended < 2 * PARTING_S]
        self._parting += census.ended
        census.logins, census.ended = [], []
        self._find_owners()
        for cookie, link in list(census.links.items()):
            # Its last counts come a moment after it has left the kernel's table.
            if link.closed and now - link.closed > PARTING_S:
                self._count_bytes(link, link.who() or (UNKNOWN, link.socket.peer))
                del census.links[cookie]
        by_port = Counter(each.socket.port for each in census.links.values() if not each.closed)
        self._peaks = {port: max(self._peaks.get(port, 0), by_port[port]) for port in census.ports}

    def _find_owners(self) -> None:
        census = self._census
        unowned = [each for each in census.links.values() if not each.session]
        if not unowned:
            return
        free = [each for each in (*census.sessions.values(), *self._parting) if not each.link]
        holders = {inode: each for each in free for inode in each.sockets(census.now)}
        for link in unowned:
            if link.socket.inode in holders:
                link.join(holders[link.socket.inode])
        for link in unowned:
            if not link.session and link.has_logged_in and link.uncounted:
                link.narrow(free, census.now)

    def is_in_doubt(self) -> bool:
        links = self._census.links.values()
        return any(each.uncounted > _FEW_BYTES and not each.who() for each in links)

    def look(self) -> Look:
        census, seconds = self._census, self._census.now - self.looked
        for link in census.links.values():
            self._look_at_link(link)
        self._look_at_sessions(seconds)
        for process in census.processes.values():
            if process.is_shared and census.may_serve_us(process):
                self._look_at_shared(process, seconds)
        clients = [dict(row, user=user, host=host) for (user, host), row in self._rows.items()]
        at, self.looked = self._boot + self.looked, census.now
        self._rows.clear()
        return {
            "at": at,
            "zone_s": time.localtime(at).tm_gmtoff,
            "seconds": seconds,
            "clients": clients,
            "server": self._server(),
        }

    def _look_at_link(self, link: Link) -> None:
        """Bytes whose owner is not yet sure are held, and are counted once that is known."""
        if not link.has_logged_in:
            return
        now, who = self._census.now, link.who()
        is_named = who and (not link.session or link.session.who)
        if not link.uncounted or is_named or (who and link.is_settled(now)):
            self._count_bytes(link, who or (UNKNOWN, link.socket.peer))
            link.waiting_since = now
        elif now - (link.waiting_since or link.accepted) > _LONGEST_WAIT_FOR_AN_OWNER_S:
            self._count_bytes(link, (UNKNOWN, link.socket.peer))
        else:
            self._rows[who or (UNKNOWN, link.socket.peer)]["held_bytes"] += link.uncounted

    def _look_at_sessions(self, seconds: float) -> None:
        """Idle sockets cannot be paired with their sessions, but both can still be counted."""
        census = self._census
        unowned = [
            link
            for link in census.links.values()
            if not (link.session or link.closed) and link.has_logged_in
        ]
        by_peer: Dict[str, List[Link]] = defaultdict(list)
        # A session has been idle for at least as long as any socket that may be its own.
        least_idle_s: Dict[object, float] = {}
        for link in sorted(unowned, key=lambda each: -each.socket.idle_s):
            by_peer[link.socket.peer].append(link)
            owners = (link.socket.peer, "") if link.candidates is None else link.candidates
            least_idle_s.update(dict.fromkeys(owners, link.socket.idle_s))
        only_peer = next(iter(by_peer)) if len(by_peer) == 1 else ""
        hostless = self._nameless = self._elsewhere = 0
        for session in census.sessions.values():
            bounds = [
                least_idle_s[key] for key in (session, session.address) if key in least_idle_s
            ]
            self._look_at_session(session, min(bounds, default=0), seconds)
            if session.who and not session.link:
                self._note_peer(session.who, only_peer)
                hostless += not session.address
                has_none = not (by_peer[session.address] if session.address else unowned)
                is_calm = not (session.process and session.process.quiet_s)
                self._elsewhere += has_none and is_calm and census.now - session.seen > PARTING_S
                del by_peer[session.address][-1:]
        left = [each for links in by_peer.values() for each in links if each.is_settled(census.now)]
        for link in left[hostless:]:
            peer = UNKNOWN if hostless and not only_peer else link.socket.peer
            self._add(UNKNOWN, peer, "idle_s", link.socket.idle_s)

    def _look_at_session(self, session: Session, least_idle_s: float, seconds: float) -> None:
        now, process = self._census.now, session.process
        if process and not session.who:
            may_yet_log_in = process.is_mdsip and now - process.started < PARTING_S
            if may_yet_log_in or not (session.link or self._census.may_serve_us(process)):
                return
        who = self._name_of(session)
        idle_s = session.link.socket.idle_s if session.link else session.idle_s(least_idle_s, now)
        if session.link:
            self._note_peer(who, session.link.socket.peer)
            idle_s += now - (session.link.closed or now)
        socket = session.link.socket if session.link else None
        if session.who or socket:
            self._add(*who, "idle_s", 0 if socket and socket.is_waiting else idle_s)
        self._nameless += bool(socket and not session.who)
        if process:
            cpu_s = self._look_at_process(who, process)
            has_left = bool(socket and not socket.is_open)
            self._look_for_spin(who, process, cpu_s * (idle_s >= seconds), has_left=has_left)

    def _look_at_shared(self, process: Process, seconds: float) -> None:
        """Its threads cannot be told apart, but a request that runs away is never answered."""
        who = SHARED, f"process {process.pid}"
        cpu_s, links = self._look_at_process(who, process), self._census.links.values()
        quiet = [each for each in links if each.socket.idle_s >= seconds]
        waiting = [each for each in quiet if each.socket.is_waiting and not each.closed]
        is_stuck = len(quiet) == len(links) or (bool(waiting) and cpu_s > seconds / 2)
        names = {"@".join(each.who() or (UNKNOWN, each.socket.peer)) for each in waiting}
        self._look_for_spin(who, process, cpu_s * is_stuck, waiting=sorted(names)[:10])

    def _look_for_spin(self, who: Who, process: Process, quiet_cpu_s: float, **more: Any) -> None:
        seconds = self._census.now - self.looked
        process.quiet_s = process.quiet_s + seconds if quiet_cpu_s else 0
        process.quiet_cpu_s = process.quiet_cpu_s + quiet_cpu_s if quiet_cpu_s else 0
        if process.quiet_cpu_s > _SPINNING_SHARE * process.quiet_s:
            spin = {"pid": process.pid, "seconds": process.quiet_s, "cpu_s": process.quiet_cpu_s}
            self._add(*who, "spins", dict(spin, **more))

    def _look_at_process(self, who: Who, process: Process) -> float:
        cpu_s, row = self._count_cpu(who, process), self._rows[who]
        if cpu_s or (not process.trees and self._census.now - process.started < 10):
            process.read_files()
        row["memory"] += process.memory
        row["trees"] = list(dict.fromkeys([*row.get("trees", []), *process.trees]))[:20]
        return cpu_s

    def _name_of(self, session: Session) -> Who:
        peer = session.link.socket.peer if session.link else UNKNOWN
        return session.who or (session.account(), peer)

    def _add(self, user: str, host: str, key: str, value: object) -> None:
        self._rows[user, host].setdefault(key, []).append(value)

    def _note_peer(self, who: Who, peer: str) -> None:
        """Where the log gives no host, the user's sockets do."""
        if who[1] == UNKNOWN and peer and peer not in self._rows[who].get("peers", ()):
            self._add(*who, "peers", peer)

    def _count_cpu(self, who: Who, process: Process) -> float:
        cpu_s, process.counted_cpu_s = process.cpu_s - process.counted_cpu_s, process.cpu_s
        self._rows[who]["cpu_s"] += cpu_s
        return cpu_s

    def _count_bytes(self, link: Link, who: Who) -> None:
        if link.has_logged_in and link.uncounted:
            if link.born_after and not link.counted and not self._census.logs:
                self._count_login(who)
            self._rows[who]["bytes"] += link.uncounted
            self._note_peer(who, link.socket.peer)
            link.counted += link.uncounted

    def _count_login(self, who: Who) -> None:
        minute = int(self._boot + self._census.now) // 60
        if minute != self._minute:
            self._minute, self._this_minute = minute, Counter()
        self._this_minute[who] += 1
        self._rows[who]["logins"] += 1
        self._rows[who]["busiest_minute"] = self._this_minute[who]
        self._rows[who]["busiest_at"] = 60 * minute

    def _server(self) -> Dict[str, Any]:
        census = self._census
        by_port = {each["port"]: each for each in census.listeners}
        return {
            "host": os.uname().nodename,
            "ports": [
                {
                    "number": port,
                    "peak": self._peaks.get(port, 0),
                    "cap": by_port.get(port, {}).get("cap"),
                    "cap_setting": by_port.get(port, {}).get("cap_setting", ""),
                }
                for port in sorted(census.ports)
            ],
            "logs": sorted({log.path for log in census.logs.values()}),
            "forbidden_logs": sorted(census.forbidden_logs),
            "nameless": self._nameless,
            "elsewhere": self._elsewhere,
            "is_root": os.geteuid() == 0,
            "hides_files": any(not each.sockets for each in census.processes.values()),
            "counts_every_end": census.closings.is_whole,
        }
