"""What a link carries with no MDSplus involved: its round trip, and one raw TCP transfer."""

from mdsbench.hosts.host import Host
from mdsbench.result.model import Ceiling
from mdsbench.testbeds.plain_tcp import LIMIT_SECONDS, Receiver, Sender


def measure_ceiling(server: Host, address: str, client: Host) -> Ceiling:
    sender, receiver = server.start({}, Sender, address), client.start({}, Receiver)
    try:
        port = sender.call(Sender.port)
        return Ceiling(*receiver.within(2 * LIMIT_SECONDS).call(Receiver.measure, address, port))
    finally:
        sender.stop()
        receiver.stop()
