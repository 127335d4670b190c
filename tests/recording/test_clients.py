"""What each client library sends for the same work, and the state that a connection builds up."""

import itertools

import numpy as np
import pytest

from mdsbench.builtin import Status, framing, serial
from mdsbench.inputs.secrets.requests import Secrecy
from mdsbench.model.recording import ExpressionEffect, RequestKind, Shot
from mdsbench.model.spans import Span
from mdsbench.recording.events import Happened, pack_event
from mdsbench.recording.loading import load_recording
from tests.recording.support import FILE, HEADING, events_of, parsed, python, record

pytestmark = pytest.mark.no_server

WRAPPERS = {
    "Python, mdsthin and IDL": "{}",
    "getObject": "serializeout(`({};))",
    "mdsthin's getObject": "SerializeOut(`({};))",
    "C++": "serializeout(`(data({})))",
    "Java and MATLAB": "serializeout(`(data(({}))))",
    "mdsplus-api": "__$so(({};))",
    "C, for floats": "FS_FLOAT(({}))",
    "C, for text": "TEXT(({}))",
}
NO_WRITE_SHOT = 265388450
OPEN = ("TreeOpen($,$)", "lab", np.int32(41))


def message(value, **fields):
    found = framing.Message(dtype=0) if value is None else framing.from_value(value, 0)
    return b"".join(framing.encode(found._replace(**fields)))


def asked(text, *arguments, number=1):
    values = [text, *arguments]
    return [
        (Happened.SENT, message(each, nargs=len(values), position=place, message_id=number))
        for place, each in enumerate(values)
    ]


def answered(value=np.int32(1), status=1, number=1):  # noqa: B008
    return [(Happened.RECEIVED, message(value, status=status, message_id=number))]


def heard(*turns):
    events = (
        pack_event(kind, 10**9 + n * 10**6, body, 1)
        for n, (kind, body) in enumerate(itertools.chain(*turns))
    )
    _, traffic = parsed(b"".join([HEADING, *events_of("thin")[:3], *events]))
    return [request for _, request in traffic][1:]


def requests_for(*texts):
    """Each is a text, or a text and its arguments. All succeed, after an open of shot 41."""
    texts = [(each,) if isinstance(each, str) else each for each in (OPEN, *texts)]
    return heard(*(asked(*each) + answered() for each in texts))[1:]


def serialized(value):
    return np.frombuffer(serial.pack(value), np.uint8)


@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_the_same_reads_mean_the_same_from_every_library(wrapper):
    texts = ["_sig=S1", "dim_of(_sig)", "_sig=S1", "S2[0 : 5]"]
    requests = requests_for(*map(wrapper.format, texts))
    assert [each.expression for each in requests] == texts
    assert [each.as_sent.text for each in requests] == list(map(wrapper.format, texts))
    assert [each.meaning for each in requests] == ["S1", "dim_of(S1)", "S1", "S2[0 : 5]"]
    assert [each.is_from_a_variable for each in requests] == [False, True, False, False]
    assert requests[0].effect is ExpressionEffect.READS


@pytest.mark.parametrize(
    "text",
    ["LONG((A))+LONG((B))", "serializeout(`(A;)),spawn((B;))", "long((A))", "LONG((A /*))"],
)
def test_what_only_looks_like_a_wrapper_stays(text):
    assert requests_for(text)[0].expression == text


@pytest.mark.parametrize(
    ("texts", "meaning"),
    [
        (["_a=A+B", "_a*2"], "(A+B)*2"),
        (["_a=A", "_b=_a[0]", "size(_B)"], "size(A[0])"),
        (["_n=S2,(_n>60)"], "S2>60"),
        (["_a=A; _b=B; _a+_b;"], "A+B"),
        (["DIM_OF( _img = (A), 2)"], "DIM_OF(A,2)"),
        (["DIM_OF( _img = (A), 2)", "_img"], "A"),
        ([("_sig=A", None)], "A"),
        ([("A[$1 : $2]", np.float32(0.1), np.float64(2))], "A[0.1 : 2.0D0]"),
        ([("getnci($,$)", "\\ip", "length")], 'getnci("\\\\ip","length")'),
        ([("A*$", np.arange(1000))], ""),
        (["A>0 ? A : B"], "A>0 ? A : B"),
        (["_unset"], ""),
        (["_a=A", "_a+=1", "_a"], ""),
        (["_a=A", "if (B) _a=C;", "_a"], ""),
        (["_a=A", 'execute("_a=B")', "_a"], ""),
        (["_a=random(3)", "_a"], ""),
        (["_a=A", 'TreeOpen("lab",42)', "_a"], ""),
        (["_n=3", 'TreeOpen("lab",42)', "A[_n]"], "A[3]"),
        (["_a=A", "SetTimeContext(1,2,*)", "_a"], ""),
        (["SetTimeContext(T0,2,*)", "A"], ""),
        (['findsig("a",_t)', 'findsig("b",_t)'], 'findsig("b",_t)'),
        (['findsig("a",_t)', 'findsig("b",_t)', "_t"], '(findsig("b",_t),_t)'),
        ([("TreeSetDefault($)", "\\mag::top.coils"), "A+\\b"], "\\mag::top.coils:A+\\b"),
        (['TreeSetDefault(".x")', 'TreeSetDefault(".y")', ":A"], "\\TOP.x.y:A"),
        (['TreeSetDefault(".x")', 'TreeSetDefault("\\\\::TOP")', "A"], "A"),
        (['TreeSetDefault(".x")', "_a=A", 'TreeSetDefault(".y")', "_a"], "\\TOP.x:A"),
        (['TreeSetDefault(".x")', 'getnci("A","length")'], ""),
        (['TreeSetDefault(".x")', OPEN, "A"], "\\TOP.x:A"),
        (['TreeSetDefault(".x")', 'JavaOpen("lab",41)', "A"], "A"),
        (["SetDefaultNid(7)", "A"], ""),
        (["SetDefaultNid(7)", "\\a"], "\\a"),
        (["_a=A", *["_a=_a+_a"] * 40, "_a"], ""),
        (["(" * 3000 + "_a=A" + ")" * 3000, "_a"], ""),
    ],
)
def test_a_meaning_needs_nothing_of_the_connection(texts, meaning):
    assert requests_for(*texts)[-1].meaning == meaning


@pytest.mark.parametrize(
    ("texts", "number"),
    [
        (['TreeOpen("lab",42); data(build_path("A"))'], 42),
        (['_s=TreeOpen("lab",42)', "A"], 42),
        (["_shot=42", 'TreeOpen("lab",_shot)', "A"], 42),
        (['TreeOpen("lab",42)', "TreeClose()", "A"], 41),
        (['TreeOpen("lab",42);_a=data(build_path("A"));TreeClose();_a'], 42),
        (['TreeOpen("lab",42);_a=data(build_path("A"));TreeClose();_a', "A"], 41),
        (['JavaOpen("lab",42)', "A"], 42),
        (['JavaOpen("lab",42)', 'JavaClose("lab",42)', "A"], None),
        ([("serializeout(`(data((TreeOpen($, $)))))", "lab", np.int32(42)), "A"], 42),
        (['Tcl("set tree lab/shot=42")', "A"], None),
    ],
)
def test_a_read_is_of_the_shot_that_the_server_has_open(texts, number):
    assert requests_for(*texts)[-1].shot == (number and Shot("lab", number))


def test_a_time_context_stays_with_its_tree():
    context = ("SetTimeContext($,$,$)", np.float64(4), np.float32(4.05), None)
    requests = requests_for(
        context, "A", 'TreeOpen("lab",42)', "A", OPEN, "A", "SetTimeContext()", "A"
    )
    spans = [each.time_context for each in requests[1::2]]
    assert spans == [Span(4, 4.05), Span(), Span(4, 4.05), Span()]


def test_jscope_reads_what_its_user_typed():
    typed = "( _ROW = 0; _COLUMN = 1; _INDEX = 0; \\ip ; )"
    numbers = np.float32([-np.inf]), np.float32([4.5]), np.int32([1000])
    segments, fetch, units = requests_for(
        'long(MdsMisc->IsSegmented("{}"))'.format(typed.replace("\\", "\\\\")),
        (" MdsMisc->GetXYSignal:DSC($,$,$,$,$)", typed, "", *numbers),
        f"( _jscope_0 = ({typed}), Units(_jscope_0))",
    )
    assert segments.meaning == "GetNumSegments(\\ip)"
    assert (fetch.expression, fetch.meaning, fetch.time_context) == (
        "\\ip",
        "\\ip",
        Span(None, 4.5),
    )
    assert (units.meaning, units.time_context) == ("Units(\\ip)", Span())


def test_an_answers_shape_is_known_unless_it_is_wrapped():
    plain = asked("A") + answered(np.zeros((5, 3), "f4"))
    wrapped = asked("serializeout(`(data(A)))") + answered(serialized(np.zeros((5, 3), "f4")))
    assert [each.answer_shape for each in heard(plain, wrapped)] == [(5, 3), ()]


@pytest.mark.parametrize(
    "text",
    [
        "TreePut($,$,$)",
        "treeput($, $, $)",
        "LONG((TreePut($,$,$)))",
        "TreePut('RAW','$',$)",
        "TreePutDeserialized('RAW','$',$)",
        "_status = MakeSegment(RAW,0,1,*,$,-1,5);",
        "serializeout(`(data((PutRow(RAW,1000,$,$)))))",
    ],
)
def test_a_write_has_the_status_that_came_as_its_value(text):
    wrap = serialized if text.startswith("serializeout") else np.int32
    stored, refused = heard(
        *(asked(text) + answered(wrap(np.int32(n))) for n in (3, NO_WRITE_SHOT))
    )
    assert (stored.writes, stored.failed, refused.writes) == (True, False, True)
    assert refused.status == NO_WRITE_SHOT
    assert refused.error == Secrecy(list, frozenset()).masked(refused).error
    assert "-NOWRITESHOT, " in refused.error


def test_a_putmany_fails_if_any_of_its_writes_does():
    outcomes = serialized({"A": "Success", "B": "%TREE-W-NNF, Node Not Found"})
    (request,) = heard(asked("PutManyExecute($)", serialized([])) + answered(outcomes))
    assert (request.writes, request.status) == (True, Status.TreeNNF)


def test_a_failed_open_says_why_in_words():
    (request,) = heard(asked(*OPEN) + answered(np.int32(Status.TreeFOPENR)))
    assert "Error opening file read-only" in request.error


def test_events_are_neither_reads_nor_answers():
    event = [(Happened.RECEIVED, b"".join(framing.encode(framing.Message(dtype=99, payload=b"e"))))]
    unanswered = asked("---EVENTAST---REQUEST---", "new_shot", np.uint8(1))  # As from Java.
    requests = heard(unanswered, asked("A"), event, answered(np.zeros(10, "f4")), event)
    assert [each.kind.value for each in requests] == ["event", "event", "get", "event"]
    assert requests[2].answer_bytes == 40
    assert not any(each.failed for each in requests)
    assert sum(each.round_trips for each in requests) == 1


def test_a_late_answer_is_not_the_next_requests():
    late = answered(np.zeros(10, "f4"), number=1)
    first, second = heard(asked("A"), asked("B", number=2), late, answered(number=2))
    assert (first.status, second.answer_bytes, second.kind) == (None, 4, RequestKind.GET)


@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_a_secret_is_in_no_meaning(wrapper):
    texts = ['_p="hunter2"', "_q=_p", "_q", "mylogin(_p)", ("_r=mylogin($)", "hunter2"), "_r"]
    texts = [(each,) if isinstance(each, str) else each for each in texts]
    requests = requests_for(*((wrapper.format(text), *rest) for text, *rest in texts))
    secrecy = Secrecy(lambda: ((None, each) for each in requests), frozenset())
    assert "hunter2" in repr(requests)
    assert "hunter2" not in repr([secrecy.masked(each) for each in requests])


def on_a_file(opcode, words, answer, payload=b""):
    asking = framing.Message(position=opcode, dims=(len(payload), *words), payload=payload)
    return [(Happened.SENT, b"".join(framing.encode(asking))), *answered(answer, number=0)]


def test_a_distributed_clients_write_is_one_request_with_the_reads_that_it_needs():
    def opened(suffix, flags, handle):
        path = f"/data/lab_041.{suffix}\0".encode()
        return on_a_file(framing.Io.OPEN, (flags, 0), np.int32(handle), path)

    def write(written):
        return [
            *on_a_file(framing.Io.LOCK, (3, 42, 0, 42, 2), np.int32(1)),
            *on_a_file(framing.Io.READ_X, (4, 0, 0, 8), np.zeros(8, "i1")),
            *on_a_file(framing.Io.WRITE, (5,), np.int32(written), bytes(8)),
            *on_a_file(framing.Io.LOCK, (3, 42, 0, 42, 0), np.int32(1)),
        ]

    opens = opened("datafile", 0, 4), opened("characteristics", 2, 3), opened("datafile", 2, 5)
    _, stored, cut_short = heard(*opens, write(8), write(-1))
    assert (stored.writes, stored.failed, stored.round_trips) == (True, False, 6)
    assert (cut_short.writes, cut_short.status) == (True, Status.TreeFAILURE)
    assert heard(opened("datafile", 2, -1))[0].status == Status.TreeFOPENW


def test_the_library_keeps_statuses_and_no_data_whatever_the_wrapper():
    refusal, data = np.int32(NO_WRITE_SHOT), np.int32(0x5EC12E75)
    values = serialized({"a": {"value": data}, "b": {"error": "%TREE-W-NNF"}})
    queries = serialized([{"name": name, "exp": name} for name in "ab"])
    event = b"".join(framing.encode(framing.Message(dtype=99, payload=b"e")))
    turns = [
        (["serializeout(`(data((TreePut('A',')')))))"], serialized(refusal)),
        (["LONG((PutRow(A,10,1Q,2)))"], refusal),
        (['JavaOpen("lab",1)'], refusal),
        (["PutManyExecute($)", queries], serialized({"A": "%TREE-W-NNF, Node Not Found"})),
        (["TreePut('A','1');B"], data),
        (["serializeout(`(data((GetManyExecute($)))))", queries], serialized(values)),
    ]
    script = [
        (b"".join(body for _, body in asked(*request)), event + message(value, status=1))
        for request, value in turns
    ]
    program = f"""
        listener = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(listener.getsockname())
        server = listener.accept()[0]
        for request, answer in [(message(b"somebody", 0), {message("", status=1)!r}), *{script!r}]:
            client.sendall(request)
            server.recv(len(request), socket.MSG_WAITALL)
            server.sendall(answer)
            for _ in answer:
                client.recv(1)
    """
    record(*python(program))
    requests = load_recording(FILE).connections[0].requests
    *others, many = (each for each in requests[1:] if each.expression)
    assert [each.status for each in others] == [*[NO_WRITE_SHOT] * 3, Status.TreeNNF, 1]
    assert [each.error for each in many.items] == ["", "%TREE-W-NNF"]
    assert data.tobytes() not in FILE.read_bytes()
