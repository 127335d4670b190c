"""As a program, the builtin server of a folder of trees. It prints its address."""

import signal
import sys
from pathlib import Path

from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.testbeds.servers.admission import SameUser
from mdsbench.testbeds.servers.server import Server, ServerSpec

if __name__ == "__main__":
    server = Server(BuiltinEngine(), ServerSpec(Path(sys.argv[1]), "127.0.0.1", SameUser()))
    print(f"127.0.0.1:{server.port()}", flush=True)
    signal.pause()
