"""The fallback testbed: everything on 127.0.0.1, with no links and no profiles."""

from mdsbench.hosts.host import local_host
from mdsbench.plan.axes import Case
from mdsbench.plan.link import UNSHAPED
from mdsbench.serving.admission import SameUser
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.own_servers import OwnServers
from mdsbench.tuning.profile import DEFAULT


class Loopback(OwnServers):
    name = "loopback"
    defaults = {"link": UNSHAPED}  # noqa: RUF012

    def __init__(self, context: Context) -> None:
        place = local_host("server"), "127.0.0.1"
        super().__init__(context, SameUser(), server=place, ptdata=place)
        self.clients = [local_host("client")]

    def unsupported(self, case: Case) -> str | None:
        if case.link != UNSHAPED:
            return "loopback has no link to shape; that needs the lab"
        if case.profile != DEFAULT:
            return "loopback would have to tune this machine itself; profiles need the lab"
        return None
