"""The parser, on conversations with real MDSplus and on damaged copies of them."""

import io
import json
import struct
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdsbench.builtin import framing
from mdsbench.errors import MdsbenchError
from mdsbench.model.recording import RequestKind, Shot
from mdsbench.recording import limits
from mdsbench.recording.events import Happened, pack_event
from mdsbench.recording.loading import load_recording
from mdsbench.report.diagnosis import program_report
from mdsbench.report.formats import write
from tests.builtin import small
from tests.builtin.support import damaged, seeded
from tests.recording.support import CONVERSATIONS, FILE, HEADING, diagnosed, events_of, parsed

pytestmark = pytest.mark.no_server

EVENTS = {name: events_of(name)[:150] for name in CONVERSATIONS}
brief = settings(seeded, max_examples=50)
conversations = st.sampled_from(CONVERSATIONS)


def summary(traffic):
    return [(each.kind, each.expression, each.round_trips, each.status) for _, each in traffic]


def test_a_real_distributed_clients_reads_have_the_names_that_it_asked_for():
    _, traffic = parsed(HEADING + b"".join(events_of("distributed")))
    nodes = [each for _, each in traffic if each.kind is RequestKind.NODE]
    chain = [f"REF{number}" for number in range(1, 10)] + ["RAW"]
    # SUMS refers to NUMBER, and the client ends by asking for the length of RAW.
    asked = [*small.DISTRIBUTED_READS[:6], "NUMBER", *chain * 6, "RAW"]
    assert [each.expression for each in nodes] == [f"\\SMALL::TOP:{name}" for name in asked]
    assert {each.shot for each in nodes} == {Shot("small", 1)}


@pytest.mark.parametrize(
    ("text", "kind", "shot"),
    [
        ("treeopen('Lab', 41)", RequestKind.OPEN, Shot("lab", 41)),
        ('TreeOpen("lab",-1,1);', RequestKind.OPEN, Shot("lab", -1)),
        ('TreeShr->TreeOpen(ref("lab\\0"),val(41),val(1))', RequestKind.OPEN, Shot("lab", 41)),
        ('TreeOpen("lab", _shot)', RequestKind.OPEN, None),
        ('TreeOpen("lab", 41 + 1)', RequestKind.OPEN, None),
        ('LONG((TreeOpen("lab",41)))', RequestKind.OPEN, Shot("lab", 41)),
        ("TreeClose()", RequestKind.CLOSE, None),
        ('TreeOpen("lab", 41); spawn("x")', RequestKind.GET, None),
        ('TreeOpen("lab", 41), data(X)', RequestKind.GET, None),
    ],
)
def test_an_open_is_known_however_it_is_written(text, kind, shot):
    request = request_for(framing.encode(framing.from_value(text, 0)._replace(nargs=1)))
    assert (request.kind, request.shot) == (kind, shot)


def request_for(parts):
    login = events_of("thin")[:3]
    sent = pack_event(Happened.SENT, 10**9, b"".join(parts), 1)
    return parsed(b"".join([HEADING, *login, sent]))[1][1][1]


def test_a_request_that_inflates_past_the_limit_is_not_inflated():
    size = limits.REQUEST_BYTES + 1
    stream = struct.pack("<I", 48 + size) + zlib.compress(bytes(size))
    header = framing.HEADER.pack(48 + len(stream), 0, 0, 1, 0, 1, 14, 0x22, *[0] * 9)
    assert not request_for([header, stream]).is_whole


@brief
@given(conversations, st.integers(0, 149), st.integers(1, 10**6))
def test_a_torn_write_loses_only_its_own_event(name, place, cut):
    events = EVENTS[name]
    place %= len(events)
    torn = events[place][: 1 + cut % (len(events[place]) - 1)]
    recording, traffic = parsed(b"".join([HEADING, *events[:place], torn, *events[place:]]))
    assert summary(traffic) == summary(parsed(b"".join([HEADING, *events]))[1])
    assert "damaged or cut short" in recording.gaps[0]


@brief
@given(conversations, conversations, st.randoms(use_true_random=False))
def test_connections_are_told_apart_however_they_interleave(first, second, random):
    queues = [EVENTS[first][:40], events_of(second, connection=2)[:40]]
    alone = [summary(parsed(b"".join([HEADING, *each]))[1]) for each in queues]
    turns = [
        0,
        *random.sample(
            [0] * (len(queues[0]) - 1) + [1] * len(queues[1]), len(queues[0]) - 1 + len(queues[1])
        ),
    ]
    _, traffic = parsed(HEADING + b"".join(queues[turn].pop(0) for turn in turns))
    assert [summary(each for each in traffic if each[0].number == n) for n in (0, 1)] == alone


@seeded
@given(
    conversations,
    st.lists(st.tuples(st.integers(0, 149), st.integers(8, 130), st.integers(0, 255)), max_size=30),
)
def test_whatever_the_events_hold_they_can_be_diagnosed(name, edits):
    events = list(EVENTS[name])
    for place, position, byte in edits:
        events[place % len(events)] = damaged(events[place % len(events)], [(position, byte)])
    recording, traffic = parsed(b"".join([HEADING, *events]))
    out = io.StringIO()
    write(program_report(diagnosed(recording, lambda: iter(traffic)), FILE), "json", out)
    document = json.loads(out.getvalue(), parse_constant=pytest.fail)
    assert 0 <= document["waiting_s"] <= document["wall_s"]
    assert all(0 <= each["saves_s"] <= document["wall_s"] for each in document["findings"])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is not a recording"),
        (b'{"format": 2}', "is not a recording"),
        (HEADING[:-9], "its start is damaged"),
        (HEADING.replace(b"recording 1", b"recording 2"), "in format 2.*Upgrade"),
    ],
)
def test_a_file_that_is_no_recording_of_ours_is_refused(content, said):
    FILE.write_bytes(content)
    with pytest.raises(MdsbenchError, match=said):
        load_recording(FILE)


@pytest.mark.parametrize("limit", ["LOADED_REQUESTS", "LOADED_BYTES", "FILE_BYTES"])
def test_a_recording_past_a_limit_is_refused(limit, monkeypatch):
    FILE.write_bytes(HEADING + b"".join(events_of("thin")))
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(MdsbenchError, match="over the limit"):
        load_recording(FILE)


def test_a_recording_of_format_1_opens_whole():
    """Never regenerate this file: it stands for the recordings that users have saved."""
    diagnosis = diagnosed(load_recording(Path(__file__).with_name("format-1.mdsrec")))
    assert (diagnosis.connections, diagnosis.round_trips) == (2, 19)  # As the packets counted.
    assert diagnosis.recording.gaps == []
