"""A replay sends what each client library sent, and judges what is inside it."""

import numpy as np
import pytest

from mdsbench.builtin import serial
from mdsbench.clients.replay_checks import outcome_of
from mdsbench.clients.script import KeepExtremes, Open, reads_in
from mdsbench.model.axes import Case
from mdsbench.model.recording import Request, RequestKind
from mdsbench.workloads.replay.dealing import deal
from tests.recording.test_clients import WRAPPERS, requests_for, serialized
from tests.workloads.replay.test_steps import program, skipped

pytestmark = pytest.mark.no_server

FETCH = " MdsMisc->GetXYSignal:DSC($,$,$,$,$)"
RANGE = np.float32([0]), np.float32([1]), np.int32([1000])


def replay_of(*texts):
    return program([41, *requests_for(*texts)])


def steps_of(found, **axes):
    return deal(found.conversations, Case(**axes), found.time_of(0))[0]


def sent(found, **axes):
    return [read.sent.text for step in steps_of(found, **axes) for read in reads_in(step)]


@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_wrapped_reads_are_sent_batched_and_fixed_as_plain_ones_are(wrapper):
    found = replay_of(*map(wrapper.format, ["A", "dim_of(A)", "B", "A"]))
    # The function that mdsplus-api defines for itself is not there in a replay.
    wrapped = wrapper.replace("__$so((", "SerializeOut(`(").format
    assert sent(found) == list(map(wrapped, ["A", "dim_of(A)", "B", "A"]))
    assert len(steps_of(found, mode="getmany")) == 3
    fixed = ["(_mdsbench_signal = (A))", "dim_of(_mdsbench_signal)", "B"]
    assert sent(found, fix="repeats+evaluations") == list(map(wrapped, fixed))


@pytest.mark.parametrize(
    "request_",
    [
        *(each.format('spawn("x")') for each in WRAPPERS.values()),
        "__$so((`__$si(($;));))",
        'serializeout(`(data(A)),spawn(("x")))',
        (FETCH, 'spawn("x")', "", *RANGE),
        (FETCH, "A", 'spawn("x")', *RANGE),
        (FETCH, "A", "", *RANGE[:2], np.int32([0])),
        (FETCH, "A", "", "0", *RANGE[1:]),
        (FETCH + ";B", "A", "", *RANGE),
        "long(MdsMisc->IsSegmented(\"`spawn('x')\"))",
        'long(MdsMisc->IsSegmented("\\x73pawn(1)"))',
        'JavaOpen("lab",41,0)',
        "setenv('MDSPLUS_DEFAULT_RESAMPLE_MODE=Closest')",
        'GetTimeContext("f",_b,_c)',
        'TreeFindTagWild("***",_nid,12345q)',
        '_ctx=12345q;TreeFindTagWild("***",_nid,_ctx)',
        '_ctx=0q;_ctx++;TreeFindTagWild("***",_nid,_ctx)',
        '_ctx=0q;TreeFindTagWild("***",_ctx,_ctx)',
    ],
)
def test_no_wrapper_or_stock_read_lets_anything_else_through(request_):
    found = replay_of(request_)
    assert (found.reads, len(skipped(found))) == ([], 1)


def test_stock_reads_may_set_the_variables_that_they_are_given():
    search = 'TreeFindTagWild("***",_nid,_ctx)'
    texts = ["GetSegmentTimes(A,_n,_from,_to)", "_to", "_ctx=0q", search, "_nid", search]
    assert sent(replay_of(*texts)) == texts


def test_jscopes_requests_are_all_replayed():
    fetch = (FETCH, "( _ROW = 0; _COLUMN = 0; _INDEX = 0; A ; )", "", *RANGE)
    mode = "setenv('MDSPLUS_DEFAULT_RESAMPLE_MODE=MinMax')"
    found = replay_of('JavaOpen("lab",42)', mode, fetch)
    *_, opening, extremes, read = steps_of(found)
    assert (opening, extremes) == (Open(("lab", 42), closes_a_tree_first=True), KeepExtremes())
    assert (read.sent.text, read.sent.arguments[0], skipped(found)) == (*fetch[:2], {})


def test_none_is_replayed_as_an_argument():
    assert replay_of(("_sig=A", None)).reads[0].sent == ("_sig=A", (None,))


def test_a_stray_pointer_in_a_serialized_answer_is_no_other_value():
    [read] = replay_of("serializeout(`(data(A)))").reads
    image = np.ones((2, 3), "f4")
    answer, with_pointer = serialized(image), serialized(image).copy()
    with_pointer[16:20] = 255
    assert serial.unpack(with_pointer.tobytes()).shape == (2, 3)
    values = [
        outcome_of(read, each).value for each in (answer, with_pointer, serialized(2 * image))
    ]
    assert values[0] == values[1] != values[2]


def timed(text, waiting_s=1, **facts):
    return Request(RequestKind.GET, 0, 0, expression=text, waiting_s=waiting_s, **facts)


@pytest.mark.parametrize(
    "facts",
    [
        {"text": "dblogin(?)"},
        {"text": "TreePut($,$)", "writes": True},
    ],
)
def test_reads_have_a_rate_beside_logins_and_writes_unless_those_were_most_of_the_wait(facts):
    assert program([1, timed(**facts), timed("A", 2)]).why_other_work is None
    assert (
        "of the program's waiting" in program([1, timed(**facts), timed("A", 0.5)]).why_other_work
    )


def test_the_shots_before_a_server_died_have_a_rate():
    lost = [timed("A", status=None) for _ in range(9)]
    found = program([1, timed("A"), 2, timed("A"), 3, *lost])
    assert (found.why_other_work, len(found.reads)) == (None, 2)
