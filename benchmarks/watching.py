"""What `watch` costs a server."""

import json
import os
import re
import resource
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import psutil
from common import main

COMMAND = [sys.executable, "-m", "mdsbench"]


def crowd() -> None:
    """A minute beside 1,000 connections, each with its process, of which 50 are busy"""
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )

    def ask(connection: socket.socket, text: bytes, arguments: int) -> None:
        header = struct.pack(
            "<iiHBBBBBB32x", 48 + len(text), 0, len(text), arguments, 0, 1, 14, 2, 0
        )
        connection.sendall(header + text)
        connection.recv(999)

    with ExitStack() as stack:
        serve = [*COMMAND, "serve", "--listen", "127.0.0.1:0", "--samples", "1000"]
        server = stack.enter_context(subprocess.Popen(serve, stdout=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        port = re.findall(r"127.0.0.1:(\d+)", server.stdout.readline())[0]
        connections = []
        for _ in range(1000):
            connections.append(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
            ask(connections[-1], b"user", 0)
        watch = [*COMMAND, "watch", "--port", port, "--duration", "60", "--format", "json"]
        watcher = psutil.Popen(watch, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        watcher.stderr.readline()
        starting_s, end = sum(watcher.cpu_times()[:2]), time.monotonic() + 58
        while time.monotonic() < end:
            for connection in connections[:50]:
                ask(connection, b"1", 1)
            time.sleep(0.2)
        spent_s = sum(watcher.cpu_times()[:2]) - starting_s
        seen = sum(each["connections"] for each in json.loads(watcher.communicate()[0])["clients"])
    print(f"  {spent_s / 58:.1%} of a CPU, after {starting_s:.2f} s to start; it saw {seen:,}")


def log() -> None:
    """Ten million lines, of 300 users over a year"""
    with tempfile.NamedTemporaryFile("w") as file:
        for n in range(10**7):
            who = f"user{n * n % 599}@host{n % 3}.example [192.0.2.{n % 3}]"
            when = time.ctime(1.7e9 + 3 * n)
            file.write(f"{when} (0) (pid {n % 99999}) Connection received from {who}\r\n")
        file.flush()
        began = time.monotonic()
        watch = [*COMMAND, "watch", file.name, "--format", "json"]
        with subprocess.Popen(watch, stdout=subprocess.PIPE) as watcher:
            logins = sum(each["logins"] for each in json.load(watcher.stdout)["clients"])
            peak_mb = os.wait4(watcher.pid, 0)[2].ru_maxrss * 1024 / 1e6
    print(f"  {logins:,} logins in {time.monotonic() - began:.0f} s and {peak_mb:.0f} MB")


if __name__ == "__main__":
    main(crowd, log)
