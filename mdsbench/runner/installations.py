"""Checks a plan's installations of MDSplus, and chooses the clients' if nothing names one."""

from dataclasses import replace

from mdsbench.engines.choice import locate_client, locate_server
from mdsbench.engines.installation import find_installation, installation_at
from mdsbench.errors import MdsbenchError
from mdsbench.model.plan import Experiment, Plan
from mdsbench.model.settings import Settings


def on_a_cluster(settings: Settings, experiments: list[Experiment]) -> bool:
    """Whether the run starts servers on another host. It does so only if both are named."""
    names_servers = all("server_mdsplus" in each.axes for each in experiments)
    if names_servers and settings.server_host and settings.testbed in ("auto", "cluster"):
        return True
    if settings.testbed == "cluster" or (names_servers and settings.hosts):
        raise MdsbenchError(
            "to start servers on a cluster, give both --server-host and --server-mdsplus. "
            "For servers that already run, give their ports in --server"
        )
    return False


def check_installations(plan: Plan) -> None:
    """Looks at those that are to run on this host. Other hosts look at their own."""
    ends = (
        ("client", locate_client, not plan.settings.hosts),
        ("server", locate_server, plan.settings.testbed != "cluster"),
    )
    for end, locate, is_here in ends:
        for directory in filter(None, plan.values(f"{end}_mdsplus") if is_here else []):
            try:
                locate(None, directory)
            except MdsbenchError as error:
                raise MdsbenchError(f"--{end}-mdsplus {directory}: {error}") from None


def with_installations(plan: Plan) -> Plan:
    """Where MDSplus is named only for the servers, the clients use the first that has a client."""
    settings = plan.settings
    clients, servers = plan.values("client_mdsplus"), plan.values("server_mdsplus")
    if clients and settings.engine == "builtin":
        raise MdsbenchError("--client-mdsplus names real MDSplus. Drop --engine builtin")
    if servers and settings.testbed == "site":
        raise MdsbenchError(
            "--server-mdsplus applies only to servers that the run itself starts. At a site, serve "
            "each version on a port of its own, and give --server HOST:OLD_PORT,HOST:NEW_PORT"
        )
    if clients or not servers or settings.engine == "builtin":
        return plan
    if find_installation(settings.mdsplus_dir):
        return plan
    whole = [each for each in servers if installation_at(each).package][:1]
    axes = {"client_mdsplus": whole} if whole else {}
    return replace(plan, experiments=[replace(e, axes=e.axes | axes) for e in plan.experiments])
