"""The tree `small` and the conversations about it, shared by record.py and the tests."""

import gzip
import struct
from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).parent / "golden"


def wave(count):
    """Compressible float32 from integers alone, so that it is the same on every machine."""
    steps = np.arange(count)
    return ((abs(steps % 200 - 100) + steps * steps % 3) / 64).astype(np.float32)


NODES = {
    "RAW": ("$", [wave(1000)]),
    "LONG": ("$", [wave(9000)]),  # two pieces when not compressed
    "GRID": ("$", [np.arange(600, dtype=np.int16).reshape(20, 30)]),
    "TINY": ("$", [wave(32)]),
    "MATH": ("_data = $, sin(_data)+cos(_data)+tan(_data)", [wave(500)]),
    "CALL": ('some_fun("COUNTS", $SHOT)', []),
    "SUMS": ("_a = -2.5; -NUMBER * (_a - 1) / 4q;", []),
    "NUMBER": ("$", [np.int32(-7)]),
    "WORD": ("$", ["ten chars."]),
    "SENTENCE": ("$", ["eleven char"]),
    "DANGLING": ("NOWHERE", []),
    **{f"REF{i}": (f"REF{i + 1}" if i < 9 else "RAW", []) for i in range(1, 10)},
}
# Enough requests that the message id wraps.
DISTRIBUTED_READS = ["RAW", "LONG", "MATH", "NUMBER", "SENTENCE", "SUMS", *["REF1"] * 6]
COMPRESSED_READS = ["RAW", "LONG"]


def save(name, conversation):
    data = b"".join(sender + message for sender, message in conversation)
    (GOLDEN / f"{name}.traffic.gz").write_bytes(gzip.compress(data, mtime=0))


def load(name):
    """(sender, message) pairs, where the sender is b">" for the client or b"<" for the server."""
    data = gzip.decompress((GOLDEN / f"{name}.traffic.gz").read_bytes())
    conversation, at = [], 0
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 1)
        conversation.append((data[at : at + 1], data[at + 1 : at + 1 + size]))
        at += 1 + size
    return conversation


def receive(sock):
    """One message as it was sent, or b"" at the end. Independent of the code under test."""
    data, size = b"", 48
    while len(data) < size:
        if not (chunk := sock.recv(size - len(data))):
            return b""
        data += chunk
        if len(data) >= 48:
            (size,) = struct.unpack_from("<I", data)
    return data
