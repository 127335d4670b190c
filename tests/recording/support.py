"""Recording small programs, and making up recordings without running any."""

import io
import struct
import sys
import textwrap
from pathlib import Path

from mdsbench.analysis.programs.diagnosis import diagnose
from mdsbench.inputs.secrets.requests import Secrecy
from mdsbench.recording.events import Happened, Heading, pack_event, pack_heading
from mdsbench.recording.loading import scan
from mdsbench.recording.traffic import PEER
from tests.builtin import small
from tests.support import cli

FILE = Path("program.mdsrec")
CONVERSATIONS = sorted(path.name.split(".")[0] for path in small.GOLDEN.glob("*.traffic.gz"))
_PRELUDE = """\
import os, socket, struct, sys, time
SERVER, TREE_PATH = os.environ.get("SERVER", ":0"), os.environ.get("TREE_PATH")
def dial():
    return socket.create_connection(("localhost", int(SERVER.split(":")[1])))
def message(text, nargs=1, order="<", flags=2):
    fields = 48 + len(text), 0, len(text), nargs, 0, 1, 14, flags, 0
    return struct.pack(order + "IiHBBBBBB32x", *fields) + text
def ask(sock, text, nargs=1):
    sock.sendall(message(text, nargs))
    header = sock.recv(48, socket.MSG_WAITALL)
    size = struct.unpack_from("<I", header)[0] - 48
    return sock.recv(size, socket.MSG_WAITALL) if size else b""
def log_in():
    sock = dial()
    ask(sock, b"somebody", 0)
    return sock
"""


def python(source):
    """The command for a program, which may use the bare mdsip client of the prelude."""
    Path("program.py").write_text(_PRELUDE + textwrap.dedent(source))
    return [sys.executable, "program.py"]


def record(*command, **keywords):
    return cli("record", "--output", FILE, "--", *command, **keywords)


def totals(recording):
    requests = [request for _, request in recording.traffic()]
    return {
        "connections": len(recording.connections),
        "round_trips": sum(each.round_trips for each in requests),
        "bytes_received": sum(each.received_bytes for each in requests),
    }


HEADING = pack_heading(Heading(["program"], "2026-01-01T00:00:00+00:00", "host", "0", 0))


def events_of(conversation, connection=1):
    """The events of a conversation with real MDSplus, a millisecond apart, with all of it kept."""
    peer = PEER.pack(1000, 8000, b"192.0.2.1", b"server", b"program")
    events = [(Happened.CONNECTED, peer)]
    for sender, message in small.load(conversation):
        events.append((Happened.SENT if sender == b">" else Happened.RECEIVED, message))
    events += [(Happened.CLOSED, b""), (Happened.ENDED, struct.pack("<i", 0))]
    return [pack_event(kind, n * 10**6, body, connection) for n, (kind, body) in enumerate(events)]


def diagnosed(recording, traffic=None):
    """`traffic` gives the requests of a recording that does not hold them."""
    traffic = traffic or recording.traffic
    return diagnose(recording, Secrecy(traffic, frozenset()), traffic())


def parsed(content):
    recording, traffic = scan(io.BytesIO(content), "the recording")
    return recording, list(traffic)
