"""Puts mdsip's messages into packets and capture files, with no code of the reader's."""

import struct
from typing import NamedTuple

FIN, SYN, ACK = 1, 2, 16
MS = 10**6
LINKS = ["ethernet", "vlan", "raw", "cooked", "cooked2"]
_LINK_TYPES = dict(zip(LINKS, [1, 1, 101, 113, 276], strict=True))


class Packet(NamedTuple):
    ns: int
    ip: bytes
    payload: bytes
    is_from_client: bool


def packets_of(
    messages, host=2, port=40000, first=7, start=0, size=1400, is_six=False, legs=(0, 0), ends=True
):
    """`legs` are the round trips to the client and to the server, which takes 1 ms to answer."""
    numbers = {True: first + port, False: 2**32 - 100}
    packets, now = [], start

    def send(is_from_client, flags, payload=b""):
        nonlocal now
        if packets and packets[-1].is_from_client != is_from_client:
            now += legs[0] if is_from_client else legs[1] + MS * bool(payload)
        step = 1 if is_from_client else -1
        own, other = (numbers[each] % 2**32 for each in (is_from_client, not is_from_client))
        fields = *(port, 8123)[::step], own, other * bool(flags & ACK), 5 << 4, flags
        tcp = struct.pack(">HHIIBB6x", *fields) + payload
        length = len(tcp) * (len(tcp) < 65000)  # An offloaded frame may state none.
        if is_six:
            prefix, head = b" \x01\r\xb8" + bytes(11), struct.pack(">IHBB", 6 << 28, length, 6, 9)
        else:
            prefix = bytes([192, 0, 2])
            head = struct.pack(">BxH4xBB2x", 0x45, length and length + 20, 9, 6)
        addresses = b"".join(prefix + bytes([each]) for each in (host, 1)[::step])
        packets.append(Packet(now, head + addresses + tcp, payload, is_from_client))
        numbers[is_from_client] += len(payload) + bool(flags & (SYN | FIN))

    send(True, SYN), send(False, SYN | ACK), send(True, ACK)
    for sender, message in messages:
        for at in range(0, len(message), size):
            send(sender == b">", ACK, message[at : at + size])
    if ends:
        send(True, FIN | ACK), send(False, FIN | ACK), send(True, ACK)
    return packets


def _framed(packet, link):
    kind = b"\x86\xdd" if packet.ip[0] >> 4 == 6 else b"\x08\x00"
    heads = [bytes(12) + kind, bytes(12) + b"\x81\0\0\5" + kind, b"", bytes(14) + kind]
    return [*heads, kind + bytes(18)][LINKS.index(link)] + packet.ip


def as_pcap(packets, link="ethernet", order="<", snap=2**18):
    parts = [struct.pack(f"{order}IHH8xII", 0xA1B23C4D, 2, 4, snap, _LINK_TYPES[link])]
    for packet in packets:
        frame = _framed(packet, link)
        fields = *divmod(packet.ns + 10**18, 10**9), len(frame[:snap]), len(frame)
        parts += [struct.pack(f"{order}4I", *fields), frame[:snap]]
    return b"".join(parts)


def as_pcapng(packets, links, order="<"):
    """Every link sees each packet. The first counts microseconds, and the rest nanoseconds."""

    def block(kind, layout, *fields, content=b""):
        body = struct.pack(order + layout, *fields) + content + bytes(-len(content) % 4)
        size = struct.pack(f"{order}I", len(body) + 12)
        return struct.pack(f"{order}I", kind) + size + body + size

    parts = [block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)]
    for number, link in enumerate(links):
        parts.append(block(1, "H6xHHB7x", _LINK_TYPES[link], 9, 1, 9 if number else 6))
    for packet in packets:
        for number, link in enumerate(links):
            frame, ticks = _framed(packet, link), (packet.ns + 10**18) // (1 if number else 1000)
            fields = number, *divmod(ticks, 2**32), len(frame), len(frame)
            parts.append(block(6, "5I", *fields, content=frame))
    return b"".join(parts)
