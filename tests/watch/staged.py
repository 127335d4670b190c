"""A server that is run as sites run mdsip, and users with habits who count their own bytes.

As a program, this is the listener. It starts the built-in server for each connection, in a process
that is named mdsip and that logs as mdsip does.
"""

import os
import socket
import struct
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from mdsbench.builtin.server import serve_connection

SPINNER = "spinner"


def log_line(user, host="localhost", pid=1, at=None, verb="received", descriptor=0):
    who = f"{user}@{host} [127.0.0.1]"
    return f"{time.ctime(at)} ({descriptor}) (pid {pid}) Connection {verb} from {who}\r\n"


def _serve(connection, folder):
    Path("/proc/self/comm").write_text("mdsip")
    header = connection.recv(48, socket.MSG_PEEK | socket.MSG_WAITALL)
    user = connection.recv(int.from_bytes(header[:4], "little"), socket.MSG_PEEK)[48:].decode()
    with (folder / "access").open("a") as log:
        log.write(log_line(user, pid=os.getpid()))
    with (folder / "tok_1001.tree").open("w"):
        if user == SPINNER:
            connection.sendall(connection.recv(999))
            end = time.monotonic() + 60
            while time.monotonic() < end:
                pass
        serve_connection(connection, folder)


def _listen(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            with listener.accept()[0] as connection:
                if not os.fork():
                    listener.close()
                    try:
                        _serve(connection, folder)
                    finally:
                        os._exit(0)
            with suppress(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)


class Users:
    def __init__(self, port):
        self.port, self.bytes, self.logins, self.open = port, Counter(), Counter(), []

    def log_in(self, user):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        self.open.append((user, connection))
        self.logins[user] += 1
        self.ask(self.open[-1], user, arguments=0)
        return self.open[-1]

    def ask(self, session, text, arguments=1):
        user, connection = session
        text = text.encode()
        header = struct.pack(
            "<iiHBBBBBB32x", 48 + len(text), 0, len(text), arguments, 0, 1, 14, 2, 0
        )
        connection.sendall(header + text)
        with connection.makefile("rb") as answer:
            size = int.from_bytes(answer.read(4), "little")
            answer.read(size - 4)
        self.bytes[user] += len(header + text) + size

    def leave(self, session):
        self.open.remove(session)
        session[1].close()

    def close(self):
        for session in list(self.open):
            self.leave(session)


if __name__ == "__main__":
    _listen(Path(sys.argv[1]))
