"""Made-up programs, whose requests take just the time that a test gives them."""

from mdsbench.model.recording import Connection, Recording, Request, RequestKind, Shot
from tests.recording.support import diagnosed

RTT = 0.04
NAMES = ["RAW", "LONG", "GRID", "TINY"]


class Program:
    """Each request takes its round trips and the server's time, and then the program pauses."""

    def __init__(self, rtt=RTT, mode="thin", thread=1, server="server:8000", process=1):
        self.rtt, self.mode, self.thread, self.server = rtt, mode, thread, server
        self.connections, self.now, self.shot, self.process = [], 0.0, None, process

    def ask(self, kind, trips=1, server_s=0.0, pause_s=0.002, **facts):
        seconds = trips * self.rtt + server_s + facts.get("transfer_s", 0)
        request = Request(kind, self.now, self.now + seconds, self.thread, shot=self.shot, **facts)
        request.round_trips, request.waiting_s = trips, seconds
        self.connections[-1].requests.append(request)
        self.now += seconds + pause_s

    def connect(self, **facts):
        host, port = self.server.split(":")
        number = 1000 * self.thread + len(self.connections)
        self.connections.append(
            Connection(number, self.process, host, int(port), self.mode, self.rtt)
        )
        self.shot = None
        self.ask(RequestKind.CONNECT, server_s=self.rtt, **facts)

    def open(self, shot, **facts):
        self.shot = Shot("small", shot)
        self.ask(RequestKind.OPEN, 1 if self.mode == "thin" else 6, **facts)

    def get(self, *names, **facts):
        for name in names:
            kind, trips = (RequestKind.GET, 1) if self.mode == "thin" else (RequestKind.NODE, 5)
            self.ask(kind, trips, expression=name, **{"meaning": name} | facts)

    def disconnect(self):
        self.ask(RequestKind.DISCONNECT, 0)


def diagnosis_of(*programs, **facts):
    connections = [each for program in programs for each in program.connections]
    wall_s = max(each.now for each in programs)
    facts = {"exit_status": 0, "connections": connections} | facts
    return diagnosed(Recording([], "", "", "", wall_s, **facts))


def saved(*programs, **facts):
    """Each finding's saving, in round trips."""
    return {
        each.code: round(each.saves_s / RTT, 1)
        for each in diagnosis_of(*programs, **facts).findings
    }
