"""`compare` of two recordings: the seconds, and what became of each read."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench.analysis.judge import reads
from mdsbench.analysis.judge.reads import Fate, Reads
from mdsbench.analysis.questions.rewrite import RecordedRun, Rewrite, answer_of
from mdsbench.inputs.secrets.requests import Secrecy
from mdsbench.model.recording import Connection, Item, Recording, Request, RequestKind, Sent, Shot
from mdsbench.model.spans import Span
from mdsbench.recording.names import TreeFiles
from mdsbench.tdi.reads import effect_of
from mdsbench.tdi.spelling import spelling_of
from tests.recording.support import diagnosed, python
from tests.support import cli, words
from tests.workloads.test_own_data import write_shots

SHOT = Shot("tok", 1)
no_server = pytest.mark.no_server


def get(text, size=4000, **facts):
    facts = {"meaning": text, "effect": effect_of(text), "shot": SHOT} | facts
    facts |= {"answer_bytes": size, "answer_shape": (size // 4,)}
    return Request(RequestKind.GET, 0, 0, expression=text, **facts)


def many(*texts, size=4040):
    items = tuple(Item(each, each, answer_bytes=size, meaning=each) for each in texts)
    return Request(
        RequestKind.GET_MANY, 0, 0, expression="GetManyExecute($)", items=items, shot=SHOT
    )


def node(path, **facts):
    shot = Shot(path[1:].partition("::")[0].lower(), 1)
    return Request(RequestKind.NODE, 0, 0, expression=path, shot=shot, main_shot=SHOT, **facts)


def run(*requests, rtt_s=0.01, own_s=1, host="mds", **facts):
    connection = Connection(0, 1, host, 8000)
    for n, each in enumerate([Request(RequestKind.CONNECT, 0, 0), *requests]):
        times = {"started": n * rtt_s, "ended": (n + 1) * rtt_s, "waiting_s": rtt_s}
        connection.requests.append(replace(each, **times))
    facts = {"exit_status": 0, "wall_s": connection.requests[-1].ended + own_s} | facts
    recording = Recording(["program"], "", "here", "", connections=[connection], **facts)
    found = Reads(recording.traffic(), Secrecy(recording.traffic, frozenset()).masked)
    return RecordedRun(Path("it.mdsrec"), diagnosed(recording), found)


def fates(before, after):
    verdicts = Rewrite(run(*before), run(*after), 0.05).verdicts
    return {fate: [each.read.name for each in found] for fate, found in verdicts.items() if found}


def status(before, after):
    rewrite = Rewrite(before, after, 0.05)
    return 2 if rewrite.doubt else int(rewrite.regressed)


@no_server
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("A.B:C", r"data( (\TOK::TOP.a:b.c;) )"),
        (r"\top:a", ":A"),
        (r"dim_of(\ip)", r"DATA(DIM_OF(\IP, 0))"),
        (r"units(\ip)", r"units_of(\ip)"),
        (r"\ip", r"\magnetics::ip"),
        (r"\spectro::top:ece * 2", "SPECTRO:ECE*2"),
    ],
)
def test_a_read_is_the_same_however_it_is_spelt(one, other):
    assert fates([get(one)], [get(other)]) == {Fate.SAME: [one]}


@no_server
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("A:C", "B:C"),
        ("A:C", "C"),
        ("dim_of(A)", "dim_of(A,1)"),
        ("A", "raw_of(A)"),
        ("A*2", "A*3"),
        ("(A)+(B)", "A+B[1]"),
        (r"\one::ip", r"\other::ip"),
        ('ptdata("ip")', 'ptdata("bt")'),
    ],
)
def test_other_reads_are_told_apart(one, other):
    assert spelling_of(one, "tok") != spelling_of(other, "tok")
    assert set(fates([get(one)], [get(other)])) == {Fate.GONE, Fate.NEW}


@no_server
def test_each_read_has_its_fate():
    context = Span(1, 2)
    before = [*map(get, ["A", "A", "B", "C", "D", "E", "F", "G", "dim_of(G)"]), get("H", status=0)]
    after = [
        many("A"),
        get("B", 40, time_context=context),
        get("C", time_context=context),
        get("D", 8000),
        get("E", status=0),
        get("_g=G[1:2]", 40, meaning="G[1:2]"),
        get("dim_of(_g)", 40, meaning="dim_of(G[1:2])"),
        get("F", shot=Shot("tok", 2)),
    ]
    assert fates(before, after) == {
        Fate.SAME: ["A", "C"],
        Fate.PART: ["B", "G", "dim_of(G)"],
        Fate.RESIZED: ["D"],
        Fate.FAILS: ["E"],
        Fate.GONE: ["F"],
        Fate.NEW: ["F"],
    }


@no_server
def test_a_distributed_client_shows_what_a_tag_stands_for_and_a_thin_one_does_not():
    ece, probe, raw = r"\SPECTRO::TOP:ECE", r"\MAG::TOP:PROBE", r"\MAG::TOP:RAW"
    nodes = [node(r"\TOK::TOP:NOTE"), node(ece, tags=("TE",)), node(probe, refers=True), node(raw)]
    thin = [get(r"\te"), get("dim_of(.MAG:PROBE)")]
    assert fates(nodes, thin) == {
        Fate.SAME: [ece, probe],
        Fate.UNKNOWN: [raw],
        Fate.GONE: [r"\TOK::TOP:NOTE"],
    }
    assert fates(thin, nodes[1:]) == {Fate.SAME: [r"\te", "dim_of(.MAG:PROBE)"]}
    assert fates(nodes, nodes[:3])[Fate.GONE] == [raw]
    assert fates([get(ece)], [get(r"\te")]) == {Fate.UNKNOWN: [ece]}


@no_server
def test_a_librarys_packaging_is_no_change_of_size():
    as_doubles = replace(get("A"), answer_bytes=8000, sent=Sent("FT_FLOAT((A))"))
    serialized = replace(get("A", 4016), answer_shape=(), sent=Sent("serializeout(`(data(A)))"))
    for other in (as_doubles, serialized, many("A")):
        assert fates([get("A")], [other]) == {Fate.SAME: ["A"]}
    assert fates([serialized], [replace(serialized, answer_bytes=4020)]) == {Fate.RESIZED: ["A"]}


@no_server
def test_a_read_of_unknown_meaning_may_be_any_other():
    assert fates([get("A")], [get("_x", meaning="")])[Fate.UNKNOWN] == ["A"]
    assert fates([get("_x", meaning="")], [get("A")])[Fate.UNKNOWN] == ["_x"]


@no_server
@pytest.mark.parametrize(
    ("before", "after", "fate"),
    [
        ("dim_of(A)", "[data(dim_of(A))[0], data(dim_of(A))[size(data(dim_of(A))) - 1]]", "PART"),
        ("dim_of(A)", "[A[0], A[1]]", "GONE"),
        ("data(GetSegment(A,7))", "data(A)", "SAME"),
        ("dim_of(GetSegment(A,7))", "dim_of(A)", "SAME"),
        ("dim_of(GetSegment(A,7))", "A", "GONE"),
        ("GetSegment(A,7)", "GetSegment(A,8)", "GONE"),
        ("GetSegment(A,7)", "A[1:2]", "GONE"),
        ("size(A)", 'getnci(A, "length")', "SAME"),
    ],
)
def test_a_read_may_be_served_by_another(before, after, fate):
    assert fates([get(before)], [get(after, 16)])[Fate[fate]] == [before]


@no_server
@pytest.mark.parametrize(("end", "fate"), [(2, Fate.SAME), (3, Fate.PART)])
def test_a_time_context_may_stand_for_a_subscript(end, fate):
    after = get("A", 4004, time_context=Span(1.0, float(end)))
    assert fates([get("A[1:2:1D-3]")], [after]) == {fate: ["A[1:2:1D-3]"]}


@no_server
def test_a_program_that_fails_less_may_take_longer_for_what_it_now_reads():
    names = [f"S{n}" for n in range(60)]
    before = run(*map(get, names[:30]), get("S30", status=0))
    after = run(*map(get, names))
    assert (status(before, after), status(run(*map(get, names[:30])), after)) == (0, 1)
    assert answer_of(Rewrite(before, after, 0.05)).codes[0] == "fails-less"
    assert status(before, run(*map(get, names * 5))) == 1


@no_server
def test_a_finding_that_went_backs_a_saving_in_the_server():
    before = run(*[get(f"size(S{n})") for n in range(3)])
    for request in before.diagnosis.recording.connections[0].requests[1:]:
        request.waiting_s, request.ended = 0.3, request.started + 0.3
    before = replace(before, diagnosis=diagnosed(before.diagnosis.recording))
    after = run(*[get(f'getnci(S{n},"length")') for n in range(3)], own_s=0.1)
    assert answer_of(Rewrite(before, after, 0.05)).codes[0] == "faster"


@no_server
def test_a_habit_that_was_too_small_to_name_is_not_new():
    reads = [get(f"S{n}") for n in range(20)]
    answer = answer_of(Rewrite(run(*reads, own_s=9), run(*reads, own_s=0.1), 0.05))
    assert answer.findings[-1].claim == "Findings there before, but named only now: unbatched."


@no_server
def test_a_context_that_now_cuts_another_shot_is_a_regression():
    shots = [get("A", shot=Shot("tok", n)) for n in (2, 9)]
    cut = get("A", 40, shot=Shot("tok", 9), time_context=Span(1, 2))
    assert status(run(*shots), run(get("SetTimeContext(1,2)", meaning=""), shots[0], cut)) == 1


@no_server
def test_a_damaged_tree_file_has_no_tags():
    assert TreeFiles().tags_of(1, 1) == ()


@no_server
def test_the_exit_status_is_0_only_if_no_harm_is_settled(monkeypatch):
    once, often = run(get("A")), run(*[get("A")] * 100)
    assert (status(often, once), status(once, once), status(once, often)) == (0, 0, 1)
    assert Rewrite(often, once, 0.05).counted_s == pytest.approx(0.99)
    assert status(once, run(get("B"))) == status(once, run(get("A"), exit_status=3)) == 1
    for doubtful in (
        run(get("A"), own_s=2),
        run(get("A"), rtt_s=0.001),
        run(get("A"), host="other"),
        run(get("B"), gaps=["The disk was full"]),
    ):
        assert status(once, doubtful) == 2
    assert answer_of(Rewrite(run(get("A"), own_s=2), once, 0.05)).codes[0] == "in-doubt"
    monkeypatch.setattr(reads, "MOST_READS", 1)
    two = run(get("A"), get("B"))
    assert (len(two.reads.fetched), status(two, two)) == (1, 2)


@no_server
def test_a_secret_stays_masked():
    secret = [get('_p="hunter2"'), get("mine(_p)", meaning='mine("hunter2")')]
    secret.append(get("A//_p", meaning='A//"hunter2"'))
    found = fates(secret, [get("B")])
    assert len(found[Fate.GONE]) == 2
    assert "hunter2" not in str(found)


PROGRAM = """
    import mdsthin
    server, mended, names = sys.argv[1], sys.argv[2] == "mended", sys.argv[3:]
    connection = mdsthin.Connection(server)
    for shot in (10, 11):
        connection.openTree("own", shot)
        batch = connection.getMany()
        for name in names:
            if mended:
                batch.append(name, f"data(\\\\own::top:{name})")
            else:
                connection.get(f"_sig={name}"), connection.get("_sig"), time.sleep(0.2)
        if mended:
            batch.execute()
"""


def test_compare_and_report_take_two_recordings(serve, tmp_path):
    server = serve(write_shots(tmp_path / "own"))
    for name, *rest in (["old", "WAVE", "IMAGE"], ["mended", "WAVE", "IMAGE"], ["less", "WAVE"]):
        done = cli("record", "--output", name, "--", *python(PROGRAM), server, name, *rest)
        assert done.returncode == 0, done.stderr
    found = json.loads(cli("compare", "old", "mended", "--format", "json").stdout)
    assert (found["reads"]["same"], found["differences"]) == (4, [])
    assert found["before"]["round_trips"] - found["after"]["round_trips"] == 2 * 3
    rows = csv.DictReader(cli("compare", "old", "mended", "--format", "csv").stdout.splitlines())
    assert {row["figure"]: row["saved"] for row in rows}["round_trips"] == "6"
    done = cli("compare", "old", "less")
    assert (done.returncode, len(done.stdout.splitlines()) < 24) == (1, True)
    assert "No longer read: IMAGE in 10-11" in words(done.stdout)
    for other, leads in (("mended", True), ("less", False)):
        page = Path(cli("report", "old", other).stdout.strip()).read_text()
        assert (page.partition("<h2>")[2].startswith("What did the rewrite save?")) is leads
    Path("result.json").write_text("{}")
    done = cli("compare", "result.json", "old")
    assert (done.returncode, done.stdout) == (2, "")
    assert "old is a recording of a program, and result.json is not" in words(done.stderr)
