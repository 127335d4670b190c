"""Following every connection of a capture, and counting what could not be followed."""

import itertools
from collections import Counter, OrderedDict
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from dpkt.tcp import TH_ACK, TH_SYN

from mdsbench.errors import MdsbenchError
from mdsbench.model import __version__
from mdsbench.model.recent import Recent
from mdsbench.recording import limits
from mdsbench.recording.capture.flows import Flow, Rules
from mdsbench.recording.capture.packets import Endpoint, Packets, Segment
from mdsbench.recording.capture.writing import Writer
from mdsbench.recording.events import Heading, pack_heading
from mdsbench.recording.passwords import remove_passwords
from mdsbench.recording.program import create, has_request, keep, recording_to

_Key = tuple[Endpoint, Endpoint]
_MDSIP_PORT = 8000
_SWEEP_NS = 5 * 10**8
_LONGEST_NS, _LATEST_S = 2**61, 2**32


def record_capture(capture: Path, path: Path) -> None:
    """Whatever goes wrong, `path` stays as it was."""
    try:
        source = capture.open("rb")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise MdsbenchError(f"cannot read {capture}: {cause}. Check the path") from None
    with source, recording_to(path, is_drafted=True) as draft:
        try:
            create(draft, b"")
            with draft.open("r+b") as file:
                gaps = convert(source, str(capture), file)
            remove_passwords(draft, is_capture=True)
            if not has_request(draft):
                raise MdsbenchError(
                    f"{capture} holds no mdsip request whose login was captured too. "
                    + (". ".join(gaps) or "Capture the server's port while users connect")
                )
            keep(draft, path)
        except OSError as error:
            raise MdsbenchError(
                f"cannot turn {capture} into {path}: {error.strerror}. Check that there is room"
            ) from None
        finally:
            draft.unlink(missing_ok=True)  # An unfinished one may still hold a password.


def convert(source: BinaryIO, name: str, file: BinaryIO) -> list[str]:
    """Writes the recording, and returns a sentence for each thing that it lacks."""
    packets = Packets(source, name)
    segments = iter(packets)
    first = list(itertools.islice(segments, 1))
    origin_ns = first[0].time_ns if first else 0
    began = datetime.fromtimestamp(min(max(origin_ns // 10**9, 0), _LATEST_S), UTC).astimezone()
    title = Path(name).name.encode(errors="replace").decode()
    file.write(pack_heading(Heading([], began.isoformat(), "", __version__, 0, title)))
    writer, gaps = Writer(file), []
    flows = _Flows(writer)
    for segment in itertools.chain(first, segments):
        flows.add(segment._replace(time_ns=min(max(segment.time_ns - origin_ns, 0), _LONGEST_NS)))
        if writer.is_full:
            gaps.append(
                f"Only its first {packets.count:,} packets were read: the recording is full"
            )
            break
    gaps += flows.finish()
    if packets.shortened:
        gaps.append(
            f"The snap length cut {packets.shortened:,} of {packets.count:,} packets short. "
            "Give tcpdump -s 0"
        )
    if packets.unreadable:
        gaps.append(
            f"{packets.unreadable:,} of {packets.count:,} packets were malformed, fragments, or "
            "from a kind of link that is not known"
        )
    if packets.is_torn:
        gaps.append(f"The capture is damaged or cut off after {packets.count:,} packets")
    writer.finish(flows.now_ns, gaps)
    return gaps


class _Flows:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._rules, self._numbers = writer, Rules(), itertools.count(1)
        self._open: OrderedDict[_Key, Flow] = OrderedDict()
        self._over: Recent[_Key, bool] = Recent(5 * limits.OPEN_CONNECTIONS)
        """Whether what still passes on each of these is mdsip that is left out."""
        self._handshakes: Recent[int, tuple[_Key, int]] = Recent(limits.OPEN_CONNECTIONS)
        self._late: Recent[_Key, int] = Recent(5 * limits.OPEN_CONNECTIONS)
        self._ports, self._counts = {_MDSIP_PORT}, Counter[str]()
        self._unproven = Counter[int]()
        """By port, the connections that lost bytes before they could show a login."""
        self._held_bytes = self._swept_ns = self.now_ns = 0

    def add(self, segment: Segment) -> None:
        self.now_ns = max(self.now_ns, segment.time_ns)
        key = min(segment.source, segment.destination), max(segment.source, segment.destination)
        if segment.flags & TH_SYN:
            self._begin(key, segment)
        if flow := self._open.get(key):
            self._open.move_to_end(key)
            self._advance(key, flow, segment)
        elif key in self._over:
            self._counts["unfollowed"] += segment.size * self._over[key]
        elif segment.size:
            self._late[key] = self._late.get(key, 0) + segment.size
        if self.now_ns > self._swept_ns + _SWEEP_NS or self._held_bytes > limits.HELD_BYTES:
            self._swept_ns, is_forced = self.now_ns, self._held_bytes > limits.HELD_BYTES
            for each in list(self._open.items()):
                self._advance(*each, is_forced=is_forced)

    def _begin(self, key: _Key, segment: Segment) -> None:
        client, server, number = segment.source, segment.destination, segment.sequence
        if segment.flags & TH_ACK:
            client, server, number = server, client, (segment.acknowledged - 1) % 2**32
        known, since_ns = self._handshakes.get(number, (None, 0))
        if known == key:
            return
        if known and segment.time_ns < since_ns + 10**9:
            self._over[key] = False  # It is the same connection, with its addresses translated.
            return
        self._handshakes[number] = key, segment.time_ns
        if key in self._open or len(self._open) >= limits.OPEN_CONNECTIONS:
            self._end(key if key in self._open else next(iter(self._open)), key not in self._open)
        self._open[key] = Flow(next(self._numbers), client, server, self._rules, self._writer)

    def _advance(
        self, key: _Key, flow: Flow, segment: Segment | None = None, is_forced: bool = False
    ) -> None:
        self._held_bytes -= flow.stream.held_bytes
        if segment:
            flow.add(segment)
        else:
            flow.advance(self.now_ns, is_forced)
        self._held_bytes += flow.stream.held_bytes
        if flow.is_over:
            self._end(key)

    def _end(self, key: _Key, is_broken: bool = False) -> None:
        flow = self._open.pop(key)
        self._held_bytes -= flow.stream.held_bytes
        flow.advance(self.now_ns, is_forced=True)
        flow.end(is_broken=is_broken)
        self._over[key] = bool(flow.login) and flow.is_broken
        if flow.login:
            self._ports.add(flow.server[1])
            self._counts.update(missing=flow.missing_bytes, broken=flow.is_broken)
        elif flow.missing_bytes or is_broken:
            self._unproven[flow.server[1]] += 1

    def finish(self) -> list[str]:
        for key in list(self._open):
            self._end(key)
        counts, gaps = self._counts, []
        late = [n for ends, n in self._late.items() if any(p in self._ports for _, p in ends)]
        if late:
            gaps.append(
                f"Connections that began before the capture are left out: {len(late):,}, which "
                f"moved {sum(late):,} bytes. Capture for longer, or from before they log in"
            )
        if counts["missing"]:
            gaps.append(
                f"The capture lacks at least {counts['missing']:,} bytes of mdsip traffic. If "
                "tcpdump dropped packets, give it a larger -B"
            )
        if broken := counts["broken"] + sum(self._unproven[port] for port in self._ports):
            gaps.append(
                f"Connections that could not be followed to their end: {broken:,}. The rest of "
                f"each is left out, which is at least {counts['unfollowed']:,} bytes"
            )
        return gaps
