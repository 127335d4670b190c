"""The rules for faults, on trees that the built-in engine writes, and the words for cures."""

import numpy as np
import pytest

from mdsbench.analysis.storage.advice import advice_on
from mdsbench.builtin import layout
from mdsbench.model.survey import Kind, Node, Proof, Reach, Survey, Timing
from mdsbench.probes.values import step_of
from tests.survey.support import blamed, counts, random, walked, write

pytestmark = pytest.mark.no_server


def test_only_large_plain_arrays_that_would_compress_are_uncompressed():
    noise = random.uniform(-1, 1, 100_000).astype("f4")
    nodes = {"PLAIN": counts(100_000), "NOISE": noise, "SMALL": counts(5000)}
    assert blamed(walked(write("a", nodes, compress=False))) == {"uncompressed": {"PLAIN"}}
    assert blamed(walked(write("b", nodes))) == {}


@pytest.mark.parametrize("compress", [True, False])
def test_floats_that_hold_less_than_their_type_are_wide(compress):
    size = 300_000
    idle_at_first = np.concatenate([np.zeros(size // 2), random.normal(0, 1, size // 2)])
    nodes = {
        "COUNTS": (counts(size) * 0.00247).astype("f4"),
        "DOUBLED": random.normal(0, 1, size).astype("f4").astype("f8"),
        "PRECISE": random.normal(0, 1, size),
        "LATE": idle_at_first,
        "TIMES": np.arange(size) / 1000,
        "FLAG": np.arange(size, dtype="f4") // 200_000,
        "SHORT": counts(1000).astype("f8"),
    }
    assert blamed(walked(write("a", nodes, compress=compress)))["wide-type"] == {
        "COUNTS",
        "DOUBLED",
    }


@pytest.mark.parametrize("step", [1, 0.001, 10 / 32768, 1 / 3276.8, 2.5e-7, 1234.5])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_step_that_is_found_gives_the_same_values(step, dtype):
    raw = counts(20_000)
    for values in ((raw * step).astype(dtype), raw.astype(dtype) * np.dtype(dtype).type(step)):
        assert np.array_equal((raw * np.float64(step_of(values))).astype(dtype), values)


def test_only_the_head_of_a_long_chain_is_blamed():
    chain = {"L0": counts(10), **{f"L{n}": f"L{n - 1}" for n in range(1, 10)}}
    short = {"S0": counts(10), **{f"S{n}": f"S{n - 1} * 2" for n in range(1, 5)}}
    to_code = {"C0": 'spawn("true")', **{f"C{n}": f"C{n - 1}" for n in range(1, 10)}}
    assert blamed(walked(write("a", chain | short | to_code))) == {"long-chain": {"L9"}}


def test_dead_space_is_put_down_to_the_node_that_left_it():
    noise = random.uniform(-1, 1, 400_000).astype("f4")
    folder = write("a", {"KEPT": noise, "REWRITTEN": noise})
    assert blamed(walked(folder)) == {}
    datafile, entries = (
        folder / f"own_001{each}" for each in (layout.DATAFILE, layout.CHARACTERISTICS)
    )
    old = datafile.read_bytes()
    write(folder, {"KEPT": noise, "REWRITTEN": "1"})
    datafile.write_bytes(old)
    survey = walked(folder)
    assert blamed(survey) == {"dead-space": {"REWRITTEN"}}
    assert survey.datafiles[0].dead_bytes == len(old) // 2
    with entries.open("r+b") as file:  # With versions, earlier records are kept on purpose.
        file.write(bytes([layout.HAS_VERSIONS]))
    assert blamed(walked(folder)) == {}


def segmented(name, segments, each_bytes, shape=(10,)):
    size = segments * each_bytes
    reach = Reach(1, segments, size, size, size)
    return Node(
        rf"\T::TOP:{name}", "t", 1, Kind.SEGMENTS, size, size, segments, reach=reach, shape=shape
    )


def test_small_segments_are_grouped_by_likeness_with_the_costliest_first():
    nodes = [
        segmented("SOME", 100, 40_000),
        segmented("TINY", 900, 40),
        segmented("TINY2", 1000, 40),
        segmented("FEW", 10, 40),
        segmented("LARGE", 100, 400_000),
        segmented("FRAMES", 500, 30_000, shape=(1, 120, 125)),
    ]
    found = [each.fault.paths for each in advice_on(Survey(nodes=nodes))]
    assert found == [[nodes[2].path, nodes[1].path], [nodes[0].path]]


def test_only_a_long_signal_with_one_time_base_is_unsegmented():
    def signal(name, shape, time_bases=1, kind=Kind.SIGNAL):
        size = 4 * int(np.prod(shape))
        return Node(f":{name}", "t", 1, kind, size, size, shape=shape, time_bases=time_bases)

    nodes = [
        signal("LONG", (5_000_000,)),
        signal("MOVIE", (100, 480, 640)),
        signal("SHORT", (10**5,)),
    ]
    nodes += [signal("MAP", (500, 129, 129), 3), signal("TABLE", (10**7,), 0, Kind.ARRAY)]
    assert blamed(Survey(nodes=nodes)) == {"unsegmented": {"LONG", "MOVIE"}}


def advice_after(before, after, is_over_the_link=True, **proof):
    node = segmented("TINY", 1000, 40)
    timings = [
        {
            "distributed": Timing([s, 1.02 * s, 0.99 * s], trips, 0, is_over_the_link),
            "thin": Timing([0.1, 0.1, 0.1], 1, 0, True),
        }
        for s, trips in ((before, 13_000), (after, 40))
    ]
    tried = Proof(
        "small-segments", node.path, [node.path], before=timings[0], after=timings[1], **proof
    )
    return advice_on(Survey(nodes=[node], link="1gbit@10ms", proofs=[tried]))[0]


def test_a_gain_is_the_measured_one_with_the_links_time_added_where_it_was_left_out():
    assert advice_after(8, 2).gain == pytest.approx(4)
    assert "distributed reads get 4.0 times as fast" in advice_after(8, 2).finding.remedy
    assert advice_after(2, 0.1, False).gain == pytest.approx((2 + 130) / (0.1 + 0.4), rel=0.01)


def test_a_cure_that_gains_nothing_or_spoils_the_values_is_not_advised():
    spoilt = advice_after(8, 2, failure="the cure changed a copy", changes_values=True)
    for advice in (advice_after(2, 2), spoilt):
        assert advice.finding.remedy.startswith("Leave it") and not advice.finding.example
    assert spoilt.gain is None


def test_a_cure_that_was_not_tried_says_why_and_has_no_gain():
    advice = advice_after(8, 2, failure="it is too large to copy")
    assert advice.finding.remedy.endswith("not proved, since it is too large to copy.")
    assert advice.gain is None and "Try it on a copy first" in advice.finding.example[0]
    compile("\n".join(advice.finding.example), "cure", "exec")
