import socket
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from mdsbench.builtin import serve_connection


class Listener:
    """Gives each loopback connection to `handle` in a thread, and keeps what that raises."""

    def __init__(self, handle):
        self._handle = handle
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._port = self._socket.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self._served, self._errors = [], []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self._port), timeout=20)

    def wait(self):
        """Until every connection accepted so far has ended."""
        for _, thread in self._served:
            thread.join(20)
            assert not thread.is_alive()

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._socket.close()
        for sock, _ in self._served:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RD)
        self.wait()
        if self._errors:
            raise self._errors[0]

    def _accept(self):
        with suppress(OSError):
            while True:
                sock, _ = self._socket.accept()
                thread = threading.Thread(target=self._serve, args=(sock,), daemon=True)
                self._served.append((sock, thread))
                thread.start()

    def _serve(self, sock):
        with sock:
            try:
                self._handle(sock)
            except BaseException as error:
                self._errors.append(error)


@pytest.fixture
def listen():
    """Start a listener for a handler. The test fails if the handler ever raises."""
    with ExitStack() as stack:
        yield lambda handle: stack.enter_context(closing(Listener(handle)))


@pytest.fixture
def serve(listen):
    return lambda folder, **options: listen(lambda s: serve_connection(s, folder, **options))
