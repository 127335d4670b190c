"""Servers of ours on real hosts, which are tuned only when asked."""

from dataclasses import replace

from mdsbench.hosts.host import Host
from mdsbench.model.axes import Case
from mdsbench.model.link import UNSHAPED
from mdsbench.model.settings import Settings
from mdsbench.testbeds.base import Arrangement, Context
from mdsbench.testbeds.own_servers import OwnServers, why_only_in_the_lab
from mdsbench.testbeds.servers.admission import Admission
from mdsbench.testbeds.tuner import Tuner, why_not_tuned
from mdsbench.workloads.archive.search import Archive


class RealHosts(OwnServers):
    defaults = {"link": UNSHAPED}

    def __init__(
        self,
        context: Context,
        admission: Admission,
        server: tuple[Host, str],
        clients: list[Host],
        ptdata: tuple[Host, str] | None = None,
        archive: Archive | None = None,
    ) -> None:
        """By default, the PTDATA stand-in listens where the server does."""
        super().__init__(context, admission, server, ptdata or server, archive)
        self.clients = clients
        self._tuner = Tuner(context, self.server, self.clients)

    @classmethod
    def why_no_link(cls, case: Case) -> str | None:
        if case.link != UNSHAPED or case.drops_packets:
            return f"{cls.name} has no link to shape; that needs the lab"
        return None

    @classmethod
    def ruled_out(cls, case: Case, settings: Settings) -> str | None:
        if reason := cls.why_no_link(case):
            return reason
        if case.server_cpus:
            return "--server-cpus needs the lab; `mdsbench doctor` says how to get it"
        return why_not_tuned(case, settings)

    def unsupported(self, case: Case) -> str | None:
        if reason := why_only_in_the_lab(case, self._context):
            return reason
        return super().unsupported(case) or self._tuner.why_no_congestion_control(case)

    def prepare(self, cases: list[Case]) -> None:
        self._tuner.begin()
        super().prepare(cases)

    def arrange(self, case: Case) -> Arrangement:
        tuning = self._tuner.apply(case)
        return replace(super().arrange(case), tuning=tuning)

    def close(self) -> None:
        try:
            self._tuner.close()
        finally:
            super().close()
