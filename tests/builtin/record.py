"""Remake the tree `small` and the recordings with real MDSplus. See golden/README.md."""

import os
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import MDSplus
import mdsthin
import numpy as np

from . import small

EXPRESSIONS = [
    *("RAW", "\\SMALL::TOP:GRID", "data(REF1)", "MATH", "SUMS", "WORD", "sentence", "$SHOT"),
    *("NOWHERE", "DANGLING", "1 +", "no_such(1)", "_unset", "$", '"a"+1', "sin(1,2)", '""', ""),
    *("5000000000", "-7/2", "1/0", "1./0.", "1e38*1e38", "1q+1.", "1bu-2b", "1lu+1w", "1d0/3"),
    *("sin(1)", "cos(1q)", "-1bu", "_kept = 4", "_KEPT * 2", "1,2;3;", '"a\\"b\\n"'),
    *('TreeOpen("small",2); data(build_path("LONG"))', 'TreeOpen("small",1)', "$SHOT"),
    *("TreeClose()", "$SHOT", 'TreeClose("small",9)', 'TreeOpen("small",9)', "$SHOT"),
]


def write_trees():
    os.environ.update(small_path="golden")
    for shot in 1, 2:
        tree = MDSplus.Tree("small", shot, "new")
        for name in small.NODES:
            tree.addNode(name)
        tree.write()
        for name, (text, arguments) in small.NODES.items():
            node = tree.getNode(name)
            node.do_not_compress = shot == 2
            node.putData(tree.tdiCompile(text, *arguments))
        tree.close()


@contextmanager
def recording(name, *options):
    """The address of one mdsip, reached through a relay that saves what passes."""
    conversation = []

    def relay(source, target, sender):
        with suppress(OSError):
            while message := small.receive(source):
                conversation.append((sender, message))
                target.sendall(message)
            target.shutdown(socket.SHUT_WR)

    def serve():
        with listener.accept()[0] as client, socket.create_connection(address) as server:
            with listener.accept()[0] as stdin:
                mdsip = subprocess.Popen(
                    [Path(os.environ["MDSPLUS_DIR"], "bin/mdsip"), "-h", hosts.name, *options],
                    stdin=stdin,
                    stdout=subprocess.DEVNULL,
                    env=os.environ | {"small_path": "golden"},
                )
            threading.Thread(target=relay, args=(client, server, b">")).start()
            relay(server, client, b"<")
            mdsip.wait()

    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.NamedTemporaryFile() as hosts:
        Path(hosts.name).write_text("*@127.0.0.1 | SELF\n")
        address = listener.getsockname()
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield "{}:{}".format(*address)
        thread.join()
    small.save(name, conversation)


def thin(connection):
    connection.get("TreeShr->TreeUsePrivateCtx(val(1))")
    connection.openTree("small", 1)
    for expression in EXPRESSIONS:
        with suppress(Exception):  # failures are recorded too
            connection.get(expression)
    odd = np.array([np.nan, np.inf, -0.0, np.pi / 2], np.float32)
    for expression in "sin($)+cos($1)+tan($1)", "1/$", "-$":
        connection.get(expression, odd)
    connection.get("$ * $", np.arange(6.0).reshape(2, 3), 2)
    connection.openTree("small", 1)
    for expression in "REF1", "data(GRID)", "WORD":
        with suppress(Exception):  # mdsthin cannot unpack a compressed array
            connection.getObject(expression)
    connection.closeTree("small", 1)
    connection.closeAllTrees()
    with suppress(Exception):
        connection.get("RAW")


def get_many(connection):
    connection.openTree("small", 1)
    request = connection.getMany()
    for name in "REF1", "TINY", "WORD":  # not GRID: mdsip sends a stray pointer with 2-D arrays
        request.append(name.lower(), name)
    request.append("sum", "$ + NUMBER", np.arange(3, dtype=np.float32))
    request.execute()


def compressed(connection):
    connection.openTree("small", 1)
    for expression in "RAW", "NUMBER", "MdsSetCompression(0)", "RAW", "MdsSetCompression(9)", "RAW":
        connection.get(expression)


def distributed(name, directory, shot, reads):
    with recording(name) as address:
        os.environ.update(small_path=f"{address}::{directory}")
        tree = MDSplus.Tree("small", shot)
        for node in reads:
            tree.getNode(node).data()
        assert tree.getNode("RAW").rlength
        tree.close()


def main():
    os.chdir(small.GOLDEN.parent)  # so that the recordings hold only relative paths
    write_trees()
    for name, connect, talk, *options in [
        ("thin", MDSplus.Connection, thin),
        ("thin-mdsthin", mdsthin.Connection, thin),
        ("getmany", MDSplus.Connection, get_many),
        ("getmany-mdsthin", mdsthin.Connection, get_many),
        ("thin-level5", MDSplus.Connection, compressed, "-c", "5"),
    ]:
        with recording(name, *options) as address:
            connection = connect(address)
            talk(connection)
            connection.disconnect()
    distributed("distributed", "golden", 1, small.DISTRIBUTED_READS)
    distributed("thick", "", 2, small.DISTRIBUTED_READS)
    MDSplus.Data.execute("MdsSetCompression(5)")
    distributed("distributed-level5", "golden", 2, small.COMPRESSED_READS)


if __name__ == "__main__":
    main()
