"""Loopback, which stands in for the lab where the kernel refuses that."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from mdsbench.engines.base import MODERN_PROTOCOL
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.host import local_host
from mdsbench.hosts.sockets import Snapshot
from mdsbench.model.axes import AXES, WINDOW_VARIABLE, Case
from mdsbench.model.counters import Traffic
from mdsbench.model.link import UNSHAPED, USUAL_SHARE_OF_A_BUFFER, Link
from mdsbench.model.loss import BBR
from mdsbench.model.profile import DEFAULT
from mdsbench.model.result import Round
from mdsbench.model.sysctls import CONGESTION_CONTROL, RECEIVE_BUFFERS, SEND_BUFFERS
from mdsbench.testbeds.base import Arrangement, Context
from mdsbench.testbeds.lab.lab import measure_ceiling
from mdsbench.testbeds.loopback import read_only
from mdsbench.testbeds.loopback.shaper import PTDATA_ADDRESS, SERVER_ADDRESS, Shaper, why_no_shaper
from mdsbench.testbeds.real_hosts import RealHosts
from mdsbench.testbeds.servers.admission import SameUser
from mdsbench.workloads.archive.search import functions_of

_NEEDS_THE_LAB = "needs the lab, whose links carry the kernel's TCP; see `mdsbench doctor`"
_LEAST_ROUND_TRIP_S = 0.00015
"""That of a LAN. A request and its answer spend about as long in the lab's network."""
_STOCK_BUFFER_BYTES = 4 << 20
_RESTART_AFTER_IDLE = "net.ipv4.tcp_slow_start_after_idle"
_TEMPORARY_PLACES = ("/tmp", "/var/tmp", "/dev/shm", os.devnull)


class Loopback(RealHosts):
    name = "loopback"

    def __init__(self, context: Context) -> None:
        if context.plan.settings.testbed == "auto" and not why_no_shaper():
            self.defaults = {}  # In the lab's place, it has the lab's usual link.
        links = {case.link for case in context.plan.cases(self.defaults)}
        archive, self._link = context.archive, UNSHAPED
        if archive and not read_only.has_landlock():
            read_only.check_not_writable(archive.folders)
        # An archive's TDI functions may call a site's servers, which the shaper does not allow.
        is_wanted = archive or links != {UNSHAPED}
        self._shaper = Shaper() if is_wanted and not why_no_shaper() else None
        server, client = (
            local_host(name, self._environment(context, name)) for name in ("server", "client")
        )
        addresses = (SERVER_ADDRESS, PTDATA_ADDRESS) if self._shaper else ("127.0.0.1",) * 2
        super().__init__(
            context, SameUser(), (server, addresses[0]), [client], (server, addresses[1]), archive
        )
        if archive and read_only.has_landlock():
            self._protect(archive.folders)

    @classmethod
    def why_no_link(cls, case: Case) -> str | None:
        if case.drops_packets:
            return f"{'loss' if case.loss_share else 'a queue'} {_NEEDS_THE_LAB}"
        if case.link == UNSHAPED:
            return None
        if case.profile != DEFAULT:
            return f"a profile {_NEEDS_THE_LAB}"
        if case.sysctls or case.tcp_window:
            return f"{AXES['congestion' if case.sysctls else 'tcp_window'].flag} {_NEEDS_THE_LAB}"
        if os.environ.get(WINDOW_VARIABLE) and Link.parse(case.link).round_trip_s:
            return f"the environment's {WINDOW_VARIABLE} {_NEEDS_THE_LAB}"
        return (reason := why_no_shaper()) and f"no link can be shaped here, since {reason}"

    def unsupported(self, case: Case) -> str | None:
        if reason := super().unsupported(case):
            return reason
        if Link.parse(case.link).round_trip_s and self._greet(case).protocol < MODERN_PROTOCOL:
            return f"an old server may fix its buffers, so a delay {_NEEDS_THE_LAB}"
        return None

    def prepare(self, cases: list[Case]) -> None:
        super().prepare(cases)
        for link in dict.fromkeys(case.link for case in cases if case.link != UNSHAPED):
            assert self._shaper
            self._shaper.shape(_as_shaped(link), window_bytes=sys.maxsize // 2)
            ceiling = measure_ceiling(self.server, SERVER_ADDRESS, self.clients[0])
            self.ceilings[link] = replace(ceiling, window_bytes=self._window_bytes)

    def arrange(self, case: Case) -> Arrangement:
        self._link = case.link
        if self._shaper:
            sysctls = self.server.facts.sysctls
            restarts = sysctls.get(_RESTART_AFTER_IDLE) != "0"
            restarts &= sysctls.get(CONGESTION_CONTROL) != BBR
            self._shaper.shape(_as_shaped(case.link), self._window_bytes, restarts)
        return super().arrange(case)

    def amend(self, measured: Round) -> None:
        """Of what the kernel counted on loopback, only the amounts hold for the link too."""
        if not self._shaper or self._link == UNSHAPED:
            return
        is_distant, received_bytes = _as_shaped(self._link).round_trip_s, 0
        for tally in (host.tally for host in measured.hosts_of_all_groups):
            if seen := tally.traffic:
                received_bytes += seen.bytes_received or 0
                rtt_s = self.ceilings[self._link].round_trip_s if is_distant else seen.min_rtt_s
                amounts = seen.bytes_sent, seen.bytes_received, seen.segments_sent
                tally.traffic = Traffic(*amounts, None, None, None, None, min_rtt_s=rtt_s)
        if self._shaper.carried_bytes < received_bytes / 2 and not measured.failure:
            measured.failure = (
                "the clients' traffic went round the link, which a preloaded library shapes. "
                "Use the lab, or --link none"
            )

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self._shaper:
                self._shaper.close()

    @property
    def _window_bytes(self) -> int:
        """The most that this machine's buffers would let TCP have in flight."""
        buffers = (self.server.facts.sysctls.get(key) for key in (RECEIVE_BUFFERS, SEND_BUFFERS))
        least = min(int(each.split()[-1]) if each else _STOCK_BUFFER_BYTES for each in buffers)
        return int(USUAL_SHARE_OF_A_BUFFER * least)

    def _connections(self) -> Snapshot:
        """How the server's sockets fared on loopback says nothing of a shaped link."""
        return super()._connections() if self._link == UNSHAPED else {}

    def _protect(self, archive: list[Path]) -> None:
        needed = [Path(each) for each in (os.environ.get("TMPDIR"), *_TEMPORARY_PLACES) if each]
        needed += [self._context.writes.folder()] if self._context.plan.has_writers else []
        try:
            for host in self.hosts:
                host.call(read_only.give_up_writing, archive, needed)
        except OSError as error:
            self.close()
            raise MdsbenchError(
                f"Landlock did not make the archive read-only ({error}), so it is not served. "
                "Use the lab, or --server"
            ) from None

    def _environment(self, context: Context, host: str) -> dict[str, str]:
        shaping = self._shaper.environment(of_servers=host == "server") if self._shaper else {}
        return shaping | functions_of(context.archive)


def _as_shaped(text: str) -> Link:
    """A link is never as near as loopback, whether it goes through a real switch or the lab's."""
    link = Link.parse(text)
    if link.bits_per_s:
        return replace(link, round_trip_s=max(link.round_trip_s, _LEAST_ROUND_TRIP_S))
    return link
