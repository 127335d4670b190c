"""Capturing the built-in server's users, with tcpdump and without, and playing them again."""

import json
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import mdsthin
import pytest

from mdsbench.builtin import Tree, serve_connection
from tests.builtin.conftest import listen  # noqa: F401
from tests.builtin.small import GOLDEN, receive
from tests.recording.packets import MS, as_pcap, packets_of
from tests.recording.support import FILE
from tests.support import cli

# tcpdump insists on changing its user if it is root, which a user namespace does not allow.
NAMESPACE = ["unshare", "--user", "--map-user=1", "--map-group=1", "--keep-caps", "--net"]
UNDER_TCPDUMP = """
import socket, subprocess, sys, threading, time, mdsthin
from pathlib import Path
from mdsbench.builtin import serve_connection
subprocess.run("ip link set lo up".split(), check=True)
listener = socket.create_server(("127.0.0.1", 8765))
words = "tcpdump -i any -s 0 -B 65536 -U --immediate-mode -w mdsip.pcap tcp".split()
tcpdump = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
try:
    assert any("listening" in line for line in tcpdump.stderr)
    for user in ("first", "second", "second"):
        serve = lambda: serve_connection(listener.accept()[0], Path(sys.argv[1]))
        threading.Thread(target=serve, daemon=True).start()
        connection = mdsthin.Connection(f"{user}@127.0.0.1:8765")
        connection.openTree("golden", 42)
        connection.get("F32_CMP")
        connection.disconnect()
    socket.create_connection(("127.0.0.1", 8765)).sendall(b"the end")
    for _ in range(400):
        time.sleep(0.05 * (b"the end" not in Path("mdsip.pcap").read_bytes()))
finally:
    tcpdump.terminate()
    tcpdump.wait()
"""


def test_tcpdump_sees_each_user():
    if not shutil.which("tcpdump") or subprocess.run([*NAMESPACE, "true"]).returncode:
        pytest.skip("this needs tcpdump, and a network namespace")
    subprocess.run(
        [*NAMESPACE, sys.executable, "-c", UNDER_TCPDUMP, GOLDEN], check=True, timeout=99
    )
    assert cli("record", "--capture=mdsip.pcap", "--output", FILE).returncode == 0
    said = json.loads(cli("show", FILE, "--format=json").stdout)
    counts = {each["user"]: (each["connections"], each["round_trips"]) for each in said["users"]}
    assert counts == {"first@127.0.0.1": (1, 3), "second@127.0.0.1": (2, 6)}
    assert said["caveats"] == []


class Tap:
    """The built-in server, with every connection's messages noted."""

    def __init__(self, listen):  # noqa: F811
        self.talks, self.delay_s = [], 0
        self.address = listen(self._relay).address

    def _relay(self, client):
        near, far = socket.socketpair()
        threading.Thread(target=serve_connection, args=(far, GOLDEN), daemon=True).start()
        self.talks.append(talk := [])
        with near, suppress(OSError):
            while message := receive(client):
                talk.append((b">", message))
                near.sendall(message)
                if message[11] + 1 >= message[10]:
                    talk.append((b"<", receive(near)))
                    time.sleep(self.delay_s * (b"F32_CMP" in message))
                    client.sendall(talk[-1][1])

    def count(self, text):
        return sum(text in sent for talk in self.talks for way, sent in talk if way == b">")


@pytest.fixture
def tap(listen):  # noqa: F811
    """A thin user logs in three times, 0.1 s apart, beside a distributed one."""
    tap = Tap(listen)
    for _ in range(3):
        connection = mdsthin.Connection(f"captured-name@{tap.address}")
        connection.openTree("golden", 42)
        for _ in range(4):
            connection.get("F32_CMP")
        connection.disconnect()
    with closing(Tree("golden", 42, f"{tap.address}::{GOLDEN}")) as tree:
        tree.evaluate("F32_GZIP")
    packets = [
        packet
        for n, talk in enumerate(tap.talks)
        for packet in packets_of(talk, host=2 + n // 3, port=40000 + n, start=n % 3 * 100 * MS)
    ]
    Path("mdsip.pcap").write_bytes(as_pcap(sorted(packets, key=lambda each: each.ns)))
    assert cli("record", "--capture=mdsip.pcap", "--output", FILE).returncode == 0
    tap.talks.clear()
    return tap


def replay(tap, *flags):
    words = "--server", tap.address, "--tree-path", f"{tap.address}::{GOLDEN}", "--rounds=1"
    done = cli("run", "--replay", FILE, *words, "--engine=builtin", "--format=json", *flags)
    assert done.returncode == 0, done.stderr + done.stdout
    return json.loads(done.stdout)


def test_clients_multiplies_every_user_and_none_lends_a_name(tap):
    said = replay(tap, "--clients=1,2", "--connect-rate=1000")
    assert tap.count(b"F32_CMP") == 12 * (1 + 2) and tap.count(b".datafile") == 1 + 2
    assert tap.count(b"captured-name") == 0
    assert [each["clients"] for each in said["cases"]] == [2, 4]
    once, twice = (e for e in said["users"] if e["user"] == "captured-name@192.0.2.2")
    assert twice["captured_s"] == pytest.approx(2 * once["captured_s"])
    assert len(said["users"]) == 4


def test_the_user_whom_the_server_slows_falls_behind(tap):
    tap.delay_s = 0.1
    said = replay(tap, "--connect-rate=1000")
    [slowed] = (each for each in said["users"] if each["user"].startswith("captured-name"))
    assert slowed["waiting_s"] >= 1.2 and slowed["behind_s"] >= 0.9 and not slowed["keeps_up"]
    assert "fell behind" in said["answer"]["sentences"][0]


def test_our_own_limit_on_logins_is_not_blamed_on_the_server(tap):
    assert "no verdict" in replay(tap, "--connect-rate=2")["answer"]["sentences"][0]


def test_what_suits_only_one_program_is_refused(tap):
    for words, said in [
        (["run"], "with --server"),
        (["run", "--server", tap.address, "--fix=repeats"], "Drop --fix"),
        (["advise", "--server", tap.address], "is of a capture"),
    ]:
        assert said in cli(*words, "--replay", FILE).stderr
    assert tap.talks == []


def test_the_stated_limits_follow_from_the_capture(tap):
    words = "run", "--replay", FILE, "--server", tap.address, "--clients=1,2", "--dry-run"
    said = cli(*words, "--engine=builtin").stdout
    assert "2 cases of 4 rounds" in said
    assert "each user's own" in said and "thin" not in said.split()
    size = re.search(r"at once and (\d+ MB)", said)[1]
    assert f"at once and {size}" in cli(*words, "--engine=builtin", "--budget=45s").stdout


def test_a_case_is_named_by_its_load_and_by_no_one_mode(tap):
    replay(tap, "--clients=1,2", "--connect-rate=1000", "--output=r.json")
    said = cli("show", "r.json", "--details").stdout
    assert "each user's own mode" in said and "2x the load" in said
    assert "thin" not in said.split() and "4 clients" not in said
