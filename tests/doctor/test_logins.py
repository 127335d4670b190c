"""Each way in which a login fails is told by its own cause."""

import socket
import subprocess
import sys
import threading

import pytest

from mdsbench.clients import login
from mdsbench.errors import MdsbenchError

pytestmark = pytest.mark.no_server

WELCOME = b"\x30\0\0\0\x01" + bytes(43)
FIREWALL = """
import fcntl, os, struct, subprocess, sys, threading
from mdsbench.clients.reaching import connect

def checked(data, at):
    total = sum(struct.unpack(f">{len(data) // 2}H", data))
    return data[:at] + struct.pack(">H", -total % 0xFFFF) + data[at + 2 :]

def reject(code):
    while (packet := os.read(tun, 2000))[0] != 0x45:
        pass
    icmp = checked(bytes([3, code]) + bytes(6) + packet[:28], 2)
    head = struct.pack(">BxH4xBB2x", 0x45, 20 + len(icmp), 64, 1) + packet[16:20] + packet[12:16]
    os.write(tun, checked(head, 10) + icmp)

tun = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tun, 0x400454CA, struct.pack("16sH22x", b"wall", 0x1001))
subprocess.run("ip addr add 10.9.0.1/24 dev wall && ip link set wall up", shell=True, check=True)
if sys.argv[1] != "drop":
    threading.Thread(target=reject, args=[int(sys.argv[1])], daemon=True).start()
connect("10.9.0.2:8000", 0.5 if sys.argv[1] == "drop" else 20)
"""


def why(server):
    with pytest.raises(MdsbenchError) as caught:
        login.check_login(server)
    return str(caught.value)


def answering(*parts):
    listener = socket.create_server(("127.0.0.1", 0))

    def answer():
        with listener, listener.accept()[0] as connection:
            for part in parts:
                connection.sendall(part)

    threading.Thread(target=answer, daemon=True).start()
    return f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("line", ["hi", "Loading module mdsplus 7.145, " * 3 + "as of 2020"])
def test_a_script_that_prints_is_quoted(line):
    said = why(answering(f"\n{line}\nmore\n".encode(), WELCOME))
    assert said.startswith("the start-up script") and f'prints "{line}" on' in said


def test_what_a_script_prints_cannot_act_on_a_terminal():
    assert 'prints "a [2Jb"' in why(answering(b"a\x1b[2Jb\r\n", WELCOME))


def test_a_script_that_exits_is_among_the_causes():
    assert "start-up script (mdsipd, or the setup.sh that it reads) may have" in why(answering())
    said = why(answering(b"mdsipd: 23: cannot open setup.sh\n"))
    assert "start-up script" in said and '"mdsipd: 23: cannot open setup.sh"' in said


def test_a_server_that_turns_us_away_has_no_fault_in_its_script():
    said = why(answering(b"\x30" + bytes(47)))
    assert "mdsip.hosts" in said and "script" not in said


def test_silence_may_be_reverse_dns(monkeypatch):
    monkeypatch.setattr(login, "_SILENCE_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "reverse DNS" in why(f"127.0.0.1:{silent.getsockname()[1]}")


def test_a_closed_port():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "the port is closed" in why(f"127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("3", "a firewall rejects"),
        ("13", "a firewall rejects"),
        ("1", "No route to host"),
        ("drop", "a firewall drops"),
    ],
)
def test_a_firewall_is_no_closed_port(long_wire, answer, cause):
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", FIREWALL, answer]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert cause in done.stderr.splitlines()[-1]
