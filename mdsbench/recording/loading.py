"""Opening a recording: all at once for a replay, or a request at a time for a diagnosis."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mdsbench.errors import MdsbenchError, printable
from mdsbench.inputs.secrets.commands import masked_command_line
from mdsbench.model.recording import Connection, Item, Recording, Request, Traffic
from mdsbench.recording import limits
from mdsbench.recording.events import EventReader
from mdsbench.recording.traffic import TrafficParser
from mdsbench.recording.unseen import OTHER_CLOCK

_BYTES_OF_AN_OPERATION = 300
_UNFINISHED = "The recording ends before the program did: it still runs, or mdsbench was killed"


def load_recording(path: str | os.PathLike[str]) -> Recording:
    """The recording with all of its connections and their requests."""
    connections: dict[int, Connection] = {}
    size = 0
    with scanning(path) as (recording, traffic):
        for count, (connection, request) in enumerate(traffic, 1):
            size += _kept_bytes(request)
            if count > limits.LOADED_REQUESTS or size > limits.LOADED_BYTES:
                raise MdsbenchError(
                    f"{path} is over the limit of {limits.LOADED_REQUESTS:,} requests, or of "
                    f"{limits.LOADED_BYTES // 2**20:,} MB in them. Record a shorter run"
                )
            connections.setdefault(connection.number, connection).requests.append(request)
    recording.connections = [connections[number] for number in sorted(connections)]
    return recording


@contextmanager
def scanning(path: str | os.PathLike[str]) -> Iterator[tuple[Recording, Traffic]]:
    """The recording holds no connections, and its facts are complete once the traffic is read."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise OSError(0, "it is not a regular file")
        file = Path(path).open("rb")  # noqa: SIM115
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise MdsbenchError(f"cannot read {path}: {cause}. Check the path") from None
    with file:
        if os.fstat(file.fileno()).st_size > limits.FILE_BYTES:
            raise MdsbenchError(f"{path} is over the limit of 8 GB. Is it the right file?")
        yield scan(file, str(path))


def traffic_in(path: str | os.PathLike[str]) -> Traffic:
    with scanning(path) as (_, traffic):
        yield from traffic


def scan(file: BinaryIO, name: str) -> tuple[Recording, Traffic]:
    events = EventReader(file, name)
    heading = events.heading
    command = masked_command_line(heading.command)  # Earlier releases kept its values.
    recording = Recording(command, heading.started, heading.host, heading.mdsbench)
    recording.capture = printable(heading.capture)

    def traffic() -> Traffic:
        yield from TrafficParser(recording).parse(events)
        recording.gaps += events.gaps
        if events.has_other_clock:
            recording.unseen.append(OTHER_CLOCK)
        if recording.exit_status is None:
            recording.gaps.append(_UNFINISHED)

    return recording, traffic()


def _kept_bytes(request: Request) -> int:
    parts: list[Request | Item] = [request, *request.items]
    return _BYTES_OF_AN_OPERATION * len(request.operations) + sum(
        len(part.expression)
        + sum(
            len(each) if isinstance(each, str) else each.nbytes
            for each in part.arguments
            if each is not None
        )
        for part in parts
    )
