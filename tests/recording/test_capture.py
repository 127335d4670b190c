"""Captures that are made up from real MDSplus's conversations, whole and damaged."""

import io
import json
import random
from pathlib import Path

import numpy as np
import pytest

from mdsbench import MdsbenchError
from mdsbench.cli.show import diagnose_file
from mdsbench.inputs.results import load_result
from mdsbench.recording import limits
from mdsbench.recording.capture.reading import convert, record_capture
from mdsbench.recording.loading import load_recording
from tests.builtin import small
from tests.recording.packets import LINKS, MS, as_pcap, as_pcapng, packets_of
from tests.recording.support import CONVERSATIONS, FILE, HEADING, events_of, parsed
from tests.recording.test_clients import OPEN, answered, asked, message
from tests.support import cli

pytestmark = pytest.mark.no_server

CAPTURE = Path("mdsip.pcap")
DATA = np.frombuffer(b"DATA" * 5000, np.uint8)


def talk(*texts, user="reader"):
    """A login, an open, and then each text. Only `WAVE` has a large answer."""
    messages = [(b">", message(user)), (b"<", message(None, status=1))]
    for each in (OPEN, *texts):
        words = (each,) if isinstance(each, str) else each
        messages += [(b">", sent) for _, sent in asked(*words)]
        messages += [(b"<", answered(DATA if each == "WAVE" else np.int32(1))[0][1])]
    return messages


def converted(capture):
    file = io.BytesIO()
    convert(io.BytesIO(capture), "mdsip.pcap", file)
    return parsed(file.getvalue())


def gist(traffic):
    return [
        (r.kind, r.expression, r.shot, r.status, r.round_trips, r.sent_bytes, r.received_bytes)
        for _, r in traffic
    ]


def diagnosis_of(packets):
    CAPTURE.write_bytes(as_pcap(sorted(packets, key=lambda each: each.ns)))
    record_capture(CAPTURE, FILE)
    return diagnose_file(FILE, frozenset())


@pytest.mark.parametrize("seed", range(40))
def test_any_wrapping_order_and_repetition_gives_the_same_requests(seed):
    chance = random.Random(seed)
    name = CONVERSATIONS[seed % len(CONVERSATIONS)]
    first, size = chance.randrange(2**32), chance.choice([37, 1400, 9000, 70_000])
    packets = packets_of(small.load(name), first=first, size=size, is_six=chance.random() < 0.5)
    for _ in range(len(packets) // 5):
        at = chance.randrange(3, len(packets) - 3)
        moved = packets[at] if chance.random() < 0.5 else packets.pop(at)
        packets.insert(at + chance.randrange(6), moved)
    links, order = chance.sample(LINKS, 2), chance.choice("<>")
    capture = as_pcap(packets, links[0], order) if seed % 3 else as_pcapng(packets, links, order)
    recording, traffic = converted(capture)
    assert gist(traffic) == gist(parsed(HEADING + b"".join(events_of(name)))[1])
    assert recording.gaps == []


@pytest.mark.parametrize("seed", range(30))
def test_a_lost_packet_is_said_and_nothing_is_made_up(seed):
    packets = packets_of(talk("WAVE", "A", "WAVE", "B"), size=4000)
    whole = gist(converted(as_pcap(packets))[1])
    lost = random.Random(seed).choice([each for each in packets[5:] if each.payload])
    recording, traffic = converted(as_pcap([each for each in packets if each is not lost]))
    assert f"lacks at least {len(lost.payload):,} bytes" in recording.gaps[0]
    if lost.payload.startswith(b"DATA"):
        assert gist(traffic) == whole and len(recording.gaps) == 1
    else:
        assert gist(traffic) == whole[: len(traffic)] != whole
        assert "followed to their end: 1." in recording.gaps[1]


@pytest.mark.parametrize("seed", range(30))
def test_damage_gives_a_sound_recording_or_our_own_error(seed):
    chance = random.Random(seed)
    packets = packets_of(small.load(chance.choice(CONVERSATIONS))[:20])
    capture = bytearray(as_pcap(packets) if seed % 2 else as_pcapng(packets, ["cooked"]))
    for _ in range(chance.choice([1, 10, 100])):
        capture[chance.randrange(4, len(capture))] = chance.randrange(256)
    recording, traffic = converted(capture[: chance.randrange(4, 2 * len(capture))])
    assert recording.exit_status == 0
    assert all(0 <= each.started <= each.ended <= recording.wall_s for _, each in traffic)


def test_a_late_start_is_counted_and_no_request_is_taken_for_a_login():
    late = packets_of(talk("A", "WAVE"), host=3, port=40001)[8:]
    diagnosis = diagnosis_of(late + packets_of(talk("B")))
    assert list(diagnosis.users) == ["reader@192.0.2.2"]
    [gap] = diagnosis.recording.gaps
    assert f"left out: 1, which moved {sum(len(each.payload) for each in late):,} bytes" in gap


def test_a_short_snap_length_is_counted():
    packets = packets_of(talk("WAVE"), size=9000)
    recording, traffic = converted(as_pcap(packets, snap=2000))
    assert gist(traffic) == gist(converted(as_pcap(packets))[1])
    assert f"cut 3 of {len(packets)} packets short" in recording.gaps[-1]
    CAPTURE.write_bytes(as_pcap(packets, snap=68))
    with pytest.raises(MdsbenchError, match=r"no mdsip request.*-s 0"):
        record_capture(CAPTURE, FILE)


def test_the_limits_are_kept_and_said(monkeypatch):
    monkeypatch.setattr(limits, "LOGINS", 3)
    diagnosis = diagnosis_of(
        each for n in range(9) for each in packets_of(talk(), port=40000 + n, start=n * 9 * MS)
    )
    assert diagnosis.connections == 2 and "the recording is full" in diagnosis.recording.gaps[0]


@pytest.mark.parametrize("legs", [(20 * MS, 0), (0, 20 * MS), (6 * MS, 14 * MS)])
def test_times_are_the_clients_wherever_the_capture_was_taken(legs):
    diagnosis = diagnosis_of(packets_of(talk(*"ABCDEFGHIJ"), legs=legs))
    assert diagnosis.rtts_s == {"192.0.2.1:8123": pytest.approx(0.02)}
    parts = [diagnosis.parts_s[part] for part in ("open", "round trips", "server")]
    assert parts == pytest.approx([0.021, 0.2, 0.01])
    [finding] = diagnosis.findings
    assert (finding.code, finding.saves_s) == ("unbatched", pytest.approx(0.18))


def test_each_user_is_judged_alone_and_a_name_stays_text():
    packets, far = [], (20 * MS, 0)
    for n in range(8):
        own = {"start": n * 100 * MS, "legs": far}
        packets += packets_of(talk(f"A{n}", user="=loop\x1b[2J"), port=41000 + n, **own)
        packets += packets_of(talk(f"A{n}", user="leaky"), port=42000 + n, ends=False, **own)
        # These ask for the same, one after another, but each only once.
        packets += packets_of(talk("A0", user="once"), host=10 + n, port=43000 + n, **own)
        packets += packets_of(talk(f"A{n}", user="pool"), port=44000 + n, legs=far)
    diagnosis = diagnosis_of(packets)
    found = {user: [e.code for e in own.findings] for user, own in diagnosis.users.items()}
    assert {user: codes for user, codes in found.items() if codes} == {
        "=loop [2J@192.0.2.2": ["reconnects"],
        "leaky@192.0.2.2": ["leaks"],
    }
    said = cli("show", FILE).stdout
    assert "[leaks] leaky@192.0.2.2: It leaves 6" in said and "11 users waited" in said
    assert "program" not in said.replace(str(FILE), "") and "\x1b" not in said
    assert "\n'=loop" in cli("show", FILE, "--format=csv").stdout
    users = json.loads(cli("show", FILE, "--format=json").stdout)["users"]
    assert sorted(each["connections"] for each in users) == [1] * 8 + [8] * 3


@pytest.mark.parametrize(
    ("texts", "ends"),
    [
        ([("dblogin($,$,$)", "db", "me", "hunter2")], True),
        (['_p="hunter2"', 'dblogin("db","me",_p)'], True),
        ([("_p=$", "hunter2")], False),  # The login came after the capture had ended.
    ],
)
def test_no_data_and_no_password_is_kept(texts, ends):
    diagnosis_of(packets_of(talk("WAVE", *texts), size=50, ends=ends))
    assert b"WAVE" in FILE.read_bytes() and FILE.stat().st_mode & 0o077 == 0
    assert b"hunter2" not in FILE.read_bytes() and b"DATA" not in FILE.read_bytes()


def test_bad_input_loses_nothing():
    diagnosis_of(packets_of(talk("A")))
    Path("empty.pcap").write_bytes(as_pcap([]))
    before = {each: each.read_bytes() for each in Path().iterdir()}
    for capture, output, said in [
        (FILE, "new.mdsrec", "is not a pcap"),
        ("empty.pcap", FILE, "holds no mdsip request"),
        ("absent.pcap", FILE, "cannot read"),
        (CAPTURE, CAPTURE, "is not a recording"),
    ]:
        done = cli("record", "--capture", capture, "--output", output)
        assert done.returncode == 2 and said in done.stderr
    assert {each: each.read_bytes() for each in Path().iterdir()} == before


@pytest.mark.parametrize("is_six", [False, True])
def test_an_offloaded_frame_that_states_no_length_is_read_whole(is_six):
    messages = [*talk("A")[:-1], (b"<", answered(np.zeros(150_000, np.uint8))[0][1])]
    recording, traffic = converted(as_pcap(packets_of(messages, size=100_000, is_six=is_six)))
    assert traffic[2][1].answer_bytes == 150_000 and recording.gaps == []


@pytest.mark.parametrize(("apart_ms", "waits_ms"), [(100, 6 * (41 + 21)), (0, 41 + 21)])
def test_connections_share_a_users_wait_only_while_they_wait_together(apart_ms, waits_ms):
    """Six log in, which takes 41 ms, and a second later each opens a shot, in 21 ms."""
    packets = []
    for n in range(6):
        own = packets_of(talk(), port=40000 + n, start=n * apart_ms * MS, legs=(0, 20 * MS))
        packets += own[:5] + [each._replace(ns=each.ns + 1000 * MS) for each in own[5:]]
    assert diagnosis_of(packets).waiting_s == pytest.approx(waits_ms / 1000)


@pytest.mark.parametrize("content", [as_pcap([]), as_pcap([], order=">"), as_pcapng([], ["raw"])])
def test_a_capture_in_place_of_a_recording_is_sent_to_record(content):
    CAPTURE.write_bytes(content)
    for load in (load_result, load_recording):
        with pytest.raises(MdsbenchError, match=f"mdsbench record --capture {CAPTURE}"):
            load(CAPTURE)
