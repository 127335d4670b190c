"""Whose connections are whose, on a server that other people use too."""

from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import Host
from mdsbench.plan.axes import Case
from mdsbench.testbeds.base import ServerState


class PortWatch:
    """For one round, made before its clients connect. Ours are the connections that then arrive."""

    def __init__(self, server: Host, port: int, case: Case) -> None:
        self._server, self._port = server, port
        # Connections that come and go take their counts with them.
        self._expected = None if case.habit == "reconnect" else case.clients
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
