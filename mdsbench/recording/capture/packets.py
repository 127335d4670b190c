"""The TCP segments in a pcap or pcapng file.

dpkt decodes every header. Its own readers are not used, since they trust a record's length, drop a
packet's full size, and take all of a pcapng file's interfaces to be like the first.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import dpkt
from dpkt import pcap, pcapng

from mdsbench.errors import MdsbenchError
from mdsbench.recording import limits

_PCAPNG = b"\n\r\r\n"
_TICKS_PER_S = {pcap.TCPDUMP_MAGIC: 10**6, pcap.TCPDUMP_MAGIC_NANO: 10**9}
_LINKS = {1: (12, 14), 113: (14, 16), 276: (0, 20)}
"""Where Ethernet and Linux's two cooked headers name their payload's type, and where they end."""
_BARE_LINKS = {0: 4, 108: 4, 12: 0, 14: 0, 101: 0, 228: 0, 229: 0}
"""Where IP starts on BSD's loopback and on raw links."""
_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
_IP_TYPES = (b"\x08\x00", b"\x86\xdd")

Endpoint = tuple[bytes, int]


class Segment(NamedTuple):
    time_ns: int
    source: Endpoint
    destination: Endpoint
    sequence: int
    acknowledged: int
    flags: int
    data: bytes
    size: int
    """That of its payload on the wire, of which `data` may be only the start."""


class _Frame(NamedTuple):
    time_ns: int
    link: int
    content: bytes
    size: int


class Packets:
    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name
        self.count = self.unreadable = self.shortened = 0
        self.is_torn = False

    def __iter__(self) -> Iterator[Segment]:
        for frame in self._frames():
            self.count += 1
            self.shortened += len(frame.content) < frame.size
            try:
                segment = _segment_in(frame)
            except Exception:  # dpkt raises errors of every kind on a malformed packet.
                self.unreadable += 1
                continue
            if segment:
                yield segment

    def _frames(self) -> Iterator[_Frame]:
        magic = self._file.read(4)
        try:
            yield from self._of_pcapng(magic) if magic == _PCAPNG else self._of_pcap(magic)
        except (dpkt.Error, struct.error, ValueError, IndexError):
            self.is_torn = True

    def _read(self, size: int) -> bytes:
        if not 0 <= size <= limits.PACKET_BYTES or len(content := self._file.read(size)) < size:
            raise dpkt.NeedData
        return content

    def _of_pcap(self, magic: bytes) -> Iterator[_Frame]:
        is_little = int.from_bytes(magic, "little") in _TICKS_PER_S
        if not (is_little or int.from_bytes(magic, "big") in _TICKS_PER_S):
            raise MdsbenchError(
                f"{self._name} is not a pcap or pcapng file. Give the file that `tcpdump -w` "
                "wrote, and unpack it first if it is compressed"
            )
        heading = (pcap.LEFileHdr if is_little else pcap.FileHdr)(magic + self._read(20))
        tick_ns = 10**9 // _TICKS_PER_S[heading.magic]
        while start := self._file.read(16):
            head = (pcap.LEPktHdr if is_little else pcap.PktHdr)(start)
            time_ns = head.tv_sec * 10**9 + head.tv_usec * tick_ns
            yield _Frame(time_ns, heading.linktype & 0xFFFF, self._read(head.caplen), head.len)

    def _of_pcapng(self, magic: bytes) -> Iterator[_Frame]:
        order, interfaces = "<", list[tuple[int, int, int]]()
        while start := magic + self._file.read(12 - len(magic)):
            if start.startswith(_PCAPNG):
                order, interfaces = "<" if start[8:] == b"M<+\x1a" else ">", []
            magic, (kind, size) = b"", struct.unpack_from(f"{order}II", start)
            block, suffix = start + self._read(size - 12), "LE" * (order == "<")
            if kind == pcapng.PCAPNG_BT_IDB and len(interfaces) < limits.INTERFACES:
                found = getattr(pcapng, f"InterfaceDescriptionBlock{suffix}")(block)
                options = {each.code: each.data for each in found.opts}
                [power] = options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\6")
                offset = options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8))
                ticks_per_s = (2 if power & 0x80 else 10) ** (power & 0x7F)
                interfaces.append(
                    (found.linktype, ticks_per_s, *struct.unpack(f"{order}q", offset))
                )
            elif kind == pcapng.PCAPNG_BT_EPB:
                packet = getattr(pcapng, f"EnhancedPacketBlock{suffix}")(block)
                link, ticks_per_s, offset_s = interfaces[packet.iface_id]
                time_ns = (packet.ts_high << 32 | packet.ts_low) * 10**9 // ticks_per_s
                yield _Frame(time_ns + offset_s * 10**9, link, packet.pkt_data, packet.pkt_len)
            elif kind in (pcapng.PCAPNG_BT_PB, pcapng.PCAPNG_BT_SPB):
                yield _Frame(0, -1, b"", 0)  # These obsolete or untimed ones count as unreadable.


def _segment_in(frame: _Frame) -> Segment | None:
    content = frame.content
    if (at := _BARE_LINKS.get(frame.link)) is None:
        type_at, at = _LINKS[frame.link]
        while content[type_at : type_at + 2] in _VLAN_TYPES:
            type_at, at = at + 2, at + 4
        if content[type_at : type_at + 2] not in _IP_TYPES:
            return None
    is_six = content[at] >> 4 == 6
    packet = (dpkt.ip6.IP6 if is_six else dpkt.ip.IP)(content[at:])
    if getattr(packet, "p", None) != dpkt.ip.IP_PROTO_TCP:
        return None
    tcp, stated = packet.data, packet.plen if is_six else packet.len
    # A frame that the network card is yet to split up may state no length.
    whole = stated + 40 * is_six if stated else frame.size - at
    size = len(tcp.data) + max(whole - (len(content) - at), 0)
    ends = (packet.src, tcp.sport), (packet.dst, tcp.dport)
    return Segment(frame.time_ns, *ends, tcp.seq, tcp.ack, tcp.flags, tcp.data, size)
