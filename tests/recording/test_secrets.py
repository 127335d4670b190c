"""Secrets are planted in requests and command lines, and must be in nothing that is shared."""

import json
import random
import string
import struct
import zlib
from pathlib import Path

import pytest

from mdsbench import load_result
from mdsbench.builtin import serial
from mdsbench.cli import main
from mdsbench.cli.flags import FORMATS
from mdsbench.model.recording import RequestKind
from mdsbench.model.statuses import status_in_words
from mdsbench.recording.events import Happened, Heading, pack_event, pack_heading
from mdsbench.recording.loading import load_recording
from mdsbench.recording.traffic import PEER
from tests.builtin import small
from tests.recording.support import FILE, python, record, totals
from tests.support import cli, flags, words

# Each @ becomes a secret word, and each # a secret number. A list of lists is a getMany.
LOGINS = [
    [["dblogin($, $, $)", "@", "@", "@"]],
    [["DbLogin('@', \"@\", #)"]],
    [['if_error(long(DBLOGIN /* @ */ ("@", $, "@")), 0)', "@"]],
    [["execute($)", 'dblogin("@", "@", "@")']],
    [[["RAW"], ["dblogin($, $, '@')", "@", "@"], ["ABSENT"]]],
]
OTHERS = [
    [['mine("@", #, #.5e3, @) /* @ */']],
    [["mine($, $)", "@", "#"]],
    [['_a = "@"'], ["_b = _a // $", "@"], ["mine(_b)"]],
    [["_c = $", "@"], ["dblogin(_c, _c, _c)"]],
    [["_d = #"], ["execute($)", "mine(_d)"]],
    [['"@" // "' + "x" * 300 + '" // mine(1)']],
    [['mine("' + "x" * 180 + '@@@")']],
    [['mine("@"@(")']],
    [["mine(1 /* /* */ @(1) */)"]],
    [["Lib->routine(ref('@'), val(#))"]],
    [['TreePut("RAW", "@")']],
    [[["mine('@')"], ["LONG"], ["mine($)", "@"], ['_e = "@"']], ["mine(_e)"]],
]
WORDS = [
    *(["-p@"], ["--password", "@"], ["--token=@"], ["NAME=@"], ["@"], ["#"], ["-#"]),
    *(["https://me:@/path?key=@"], ["-c", "print('@')"], ["--key", "--@"], ["@.py"]),
]
ENOUGH_READS = [["RAW"]] * 40
"""A replay is refused if much of its recording must be left out."""
PROGRAM = """
    import contextlib, json, mdsthin
    for shot, group in enumerate(json.load(open("requests.json"))):
        connection = mdsthin.Connection(SERVER)
        connection.openTree("small", 1 + shot % 2)
        for request in group:
            with contextlib.suppress(mdsthin.MdsException):
                if isinstance(request[0], str):
                    connection.get(*request)
                    continue
                batch = connection.getMany()
                for item in request:
                    batch.append(item[0], *item)
                batch.execute()
        connection.disconnect()
"""


class Planter:
    def __init__(self, seed):
        self.chance, self.secrets = random.Random(seed), []

    def plant(self, value):
        if isinstance(value, list):
            return list(map(self.plant, value))
        return "".join(map(self._secret_for, value))

    def _secret_for(self, mark):
        if not (letters := {"@": string.ascii_lowercase, "#": "123456789"}.get(mark)):
            return mark
        self.secrets.append("".join(self.chance.choices(letters, k=9)))
        return self.secrets[-1]

    def found_in(self, text):
        """A secret counts even if it was cut short, wrapped, or changed in case."""
        text = "".join(text.lower().split())
        return [each for each in self.secrets if each[: 9 if each.isdigit() else 6] in text]


def program_asking(groups):
    Path("requests.json").write_text(json.dumps(groups))
    return python(PROGRAM)


def everything_shown(path, capsys, *more):
    for format in FORMATS:
        assert main(["show", str(path), "--details", "--format", format, *more]) in (0, 1)
    assert main(["show", str(path), *more]) in (0, 1)
    assert main(["report", str(path), "--output", "page.html", *more]) == 0
    return "".join(capsys.readouterr()) + Path("page.html").read_text()


@pytest.mark.parametrize("seed", range(2))
def test_no_planted_secret_is_in_any_output(site, capsys, seed):
    site.delay_s, planter = 0.005, Planter(seed)
    groups = planter.chance.sample(LOGINS + OTHERS, len(LOGINS + OTHERS))
    if seed:  # After this one, no variable is trusted, which would hide a fault in following them.
        groups.remove(OTHERS[3])
    groups = [[*group, ["RAW * 2"], *group] for group in planter.plant(groups)]
    arguments = [word for each in planter.chance.sample(WORDS, len(WORDS)) for word in each]
    command = ["env", planter.plant("KEY=@"), *program_asking(groups), *planter.plant(arguments)]
    done = record(*command)
    assert done.returncode == 0, done.stderr
    shown = done.stderr + everything_shown(FILE, capsys)
    assert "RAW * 2" in shown and "program.py" in shown and "--token=..." in shown
    assert not planter.found_in(shown)

    commands = {"before_round": planter.plant("true @"), "remote_setup": planter.plant("X=@")}
    options = flags(**commands, replay=FILE, output="out.json", samples=None, duration=None)
    refusal = cli("run", *options).stderr
    assert "it would leave out" in refusal and not planter.found_in(refusal)

    site.delay_s = 0
    assert record(*program_asking([*groups, ENOUGH_READS * 25])).returncode == 0
    for verb in ["run", "advise"][: 1 if seed else 2]:
        done = cli(verb, *options, "--details", "--budget=90s" if verb == "run" else "--budget=25s")
        shown = done.stdout + done.stderr + Path("out.json").read_text()
        assert "mine(?" in shown
        assert not planter.found_in(shown + everything_shown("out.json", capsys))


@pytest.mark.parametrize("wire_level", [0, 5])
def test_a_recording_keeps_nothing_of_a_login_but_its_counts(site, wire_level):
    site.wire_level, planter = wire_level, Planter(0)
    command = program_asking(planter.plant(LOGINS))
    assert record(*command, planter.plant("dblogin('@')")).returncode == 0
    assert not planter.found_in(FILE.read_bytes().decode("latin-1"))
    recording = load_recording(FILE)
    assert totals(recording) == site.counts
    [batch] = [each for _, each in recording.traffic() if each.kind is RequestKind.GET_MANY]
    assert [each.expression for each in batch.items] == ["RAW", "dblogin(?)", "ABSENT"]
    assert not batch.is_whole
    if not wire_level:
        assert [each.failed for each in batch.items] == [False, True, True]


def message(payload, position=0, nargs=1, dtype=14, level=None, status=0):
    dims = [len(payload)] * (dtype != 14)
    length, flags = 1 if dims else len(payload), 2
    if level is not None:
        flags |= 0x20
        payload = struct.pack("<I", 48 + len(payload)) + zlib.compress(payload, level)
    fields = 48 + len(payload), status, length, nargs, position, 1, dtype, flags, len(dims)
    return struct.pack("<IiHBBBBBB8i", *fields, *dims, *[0] * (8 - len(dims))) + payload


@pytest.mark.parametrize("level", [None, 0, 1, 9])
def test_a_login_is_found_in_a_compressed_request_and_its_echo_is_dropped(
    listen, monkeypatch, level
):
    def echo(sock):
        while asked := small.receive(sock):
            if asked[11] + 1 >= asked[10]:
                sock.sendall(message(asked[48:][-200:] if b"RAW" not in asked else b"no"))

    monkeypatch.setenv("SERVER", listen(echo).address)
    planter = Planter(1)
    reads = [f"RAW * {planter.chance.random()}" for _ in range(2000)]
    items = [{"name": text, "exp": text} for text in reads]
    login = {"name": planter.plant("@"), "exp": "DBlogin($)", "args": [planter.plant("@")]}
    requests = [
        [message(planter.plant('dblogin("@", "@")').encode(), level=level)],
        [message(b"dblogin($)", 0, 2, level=level), message(planter.plant("@").encode(), 1, 2)],
        *(
            [message(b"GetManyExecute($)", 0, 2), message(serial.pack(each), 1, 2, 2, level)]
            for each in ([*items, login, items[0]], items)
        ),
    ]
    Path("requests.json").write_text(json.dumps([b"".join(each).hex() for each in requests]))
    source = """
        import json
        sock = log_in()
        for request in json.load(open("requests.json")):
            sock.sendall(bytes.fromhex(request))
            size = struct.unpack_from("<I", sock.recv(48, socket.MSG_WAITALL))[0]
            sock.recv(size - 48, socket.MSG_WAITALL)
    """
    assert record(*python(source)).returncode == 0
    _, *kept = [each for _, each in load_recording(FILE).traffic()][:5]
    assert [each.sent_bytes for each in kept] == [len(b"".join(each)) for each in requests]
    assert [each.expression.strip() for each in kept[:2]] == ["dblogin(?)"] * 2
    assert [each.expression for each in kept[2].items] == [*reads, "dblogin(?)", reads[0]]
    assert [each.expression for each in kept[3].items] == reads
    assert [each.is_whole for each in kept[1:]] == [False, False, True]
    assert [each.error for each in kept[:3]] == [status_in_words(0)] * 3
    assert not planter.found_in(FILE.read_bytes().decode("latin-1") + repr(kept))


def test_an_old_recording_that_holds_secrets_shows_none(capsys):
    planter = Planter(2)
    command = planter.plant(["sh", "-c", "fetch @"])
    events = [(Happened.CONNECTED, PEER.pack(1000, 8000, b"192.0.2.1", b"server", b"sh"))]
    for text in [b"somebody", *[planter.plant('dblogin("@")').encode()] * 5]:
        answer = message(text, status=int(text == b"somebody"))
        events += [(Happened.SENT, message(text)), (Happened.RECEIVED, answer)]
    packed = [pack_event(kind, n * 10**8, body, 1) for n, (kind, body) in enumerate(events)]
    FILE.write_bytes(pack_heading(Heading(command, "", "", "", 0)) + b"".join(packed))
    shown = everything_shown(FILE, capsys)
    assert "dblogin(?): " in shown and "sh -c ..." in shown
    assert not planter.found_in(shown)


def test_an_old_result_that_holds_secrets_shows_none(site, capsys):
    assert (
        record(
            *program_asking([[["RAW"], ["LONG"], ["GRID"], ["mine()"], *ENOUGH_READS]])
        ).returncode
        == 0
    )
    cli("run", *flags(replay=FILE, output="out.json", samples=None, duration=None))
    planter, old = Planter(3), json.loads(Path("out.json").read_text())
    plan, [case] = old["plan"], old["cases"]
    setup, assignment = planter.plant("export KEY=@"), planter.plant('_pw = "@" // $')
    plan["settings"] |= {"remote_setup": setup, "allow_functions": "dblogin"}
    plan["replay"]["skipped"] = [
        {"reason": "calls mine", "count": 1, "example": planter.plant(text)}
        for text in ['mine("@", #)', '"@" // "' + "x" * 200, 'mine("@']
    ]
    plan["signals"][1] |= {"expression": assignment, "name": planter.plant(f"{assignment} with @")}
    plan["signals"][2] |= {"expression": "dblogin($)", "name": planter.plant("dblogin($) with @")}
    old["notices"] = [f"lost host a: bash: line 3: `{setup[4:]}'"]
    tally = case["rounds"][0]["groups"]["readers"][0]["tally"]
    tally["errors"] = {"new error": {"count": 1, "example": planter.plant("dblogin($): no @")}}
    tally["ledger"]["signals"]["2"]["gaps"] = {planter.plant("no @"): {"count": 1, "listed": [1]}}
    Path("out.json").write_text(json.dumps(old))
    shown = everything_shown("out.json", capsys)
    case["rounds"][0]["failure"] = f"the connection was lost in {assignment}"
    Path("out.json").write_text(json.dumps(old))
    main(["history", "out.json", "--details"])
    Path("page.html").unlink()
    shown += everything_shown("out.json", capsys)
    assert "GRID" in shown and "the connection was lost in" in shown
    assert not planter.found_in(shown + repr(load_result("out.json")))


def test_a_function_that_the_user_allows_is_shown_like_any_read(site, capsys):
    site.delay_s = 0.1
    # Only costly habits are quoted, so these must outweigh Python's start on a busy machine.
    groups = [[["_s = RAW * 3"], ['mine("ip", 7)']] * 20]
    done = record(*program_asking(groups))
    assert "give --allow-functions mine" in words(done.stderr)
    shown = everything_shown(FILE, capsys)
    assert "_s = RAW * 3" in shown and '"ip"' not in shown
    shown = everything_shown(FILE, capsys, "--allow-functions=mine")
    assert 'mine("ip", 7)' in shown and f"--replay {FILE} --allow-functions mine" in shown
    assert main(["show", str(FILE), "--allow-functions=DbLogin"]) == 2
