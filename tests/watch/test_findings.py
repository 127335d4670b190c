"""The rules, and the bounds on what a long watch keeps."""

import msgspec
import pytest

from mdsbench.analysis.questions.watch import caveats_of, findings_of
from mdsbench.model.watch import MOST_CLIENTS, SHARED, Activity, Look, Port, Server, Spin, Watch

pytestmark = pytest.mark.no_server
MB = 10**6


def watched(seconds, at_second, peak=1, look_s=1):
    server = Server(
        "mds1", [Port(8000, peak, 64, "MaxConnections")], ["access"], [], True, False, True
    )
    watch = Watch(1)
    for second in range(0, seconds, look_s):
        clients = [Activity(user, "h", **seen) for user, seen in at_second(second).items()]
        watch.add(Look(1e9 + second, 0, look_s, clients, server))
    return watch


CASES = {
    "heavy in bytes": (lambda t: {"a": {"bytes": 50 * MB}, "b": {"bytes": MB}}, {"heavy"}),
    "equals": (lambda t: {"a": {"bytes": 9 * MB}, "b": {"bytes": 8 * MB}}, set()),
    "alone but light": (lambda t: {"a": {"bytes": MB}}, set()),
    "heavy in CPU": (lambda t: {"a": {"cpu_s": 0.9, "bytes": 99}}, {"heavy"}),
    "a spinner is not also heavy": (
        lambda t: {"a": {"cpu_s": 1, "spins": [Spin(7, t + 1, t + 1, False)]}},
        {"spinning"},
    ),
    "a computation that ended": (
        lambda t: {"a": {"cpu_s": 1, "spins": [Spin(7, t + 1, t + 1, False)]}} if t < 10 else {},
        set(),
    ),
    "a storm": (lambda t: {"a": {"logins": 2}}, {"login-storm"}),
    "workers that log in once": (
        lambda t: {"a": {"logins": 0 if t else 200, "busiest_minute": 200, "idle_s": [0] * 200}},
        set(),
    ),
    "one idle scope": (lambda t: {"a": {"idle_s": [9999]}}, set()),
    "many idle": (lambda t: {"a": {"idle_s": [9999] * 5}}, {"idle"}),
    "many idle, for a while": (lambda t: {"a": {"idle_s": [t] * 5 * (t < 70)}}, {"idle"}),
    "rising memory": (lambda t: {"a": {"memory": (9 + t) * MB}}, {"growing"}),
    "one step of memory": (lambda t: {"a": {"memory": (9 + 900 * (t > 50)) * MB}}, set()),
    "memory that is freed": (lambda t: {"a": {"memory": (9 + t % 10 * t) * MB}}, set()),
    "rising connections": (lambda t: {"a": {"idle_s": [0] * (1 + t // 9)}}, {"growing"}),
}


@pytest.mark.parametrize(("at_second", "codes"), CASES.values(), ids=CASES)
def test_rules(at_second, codes):
    found = {(each.code, each.user) for each in findings_of(watched(100, at_second))}
    assert found == {(code, "a") for code in codes}


@pytest.mark.parametrize(("peak", "codes"), [(51, []), (52, ["near-cap"])])
def test_the_cap_is_near_from_four_fifths(peak, codes):
    assert [each.code for each in findings_of(watched(5, lambda t: {}, peak))] == codes


def test_a_heavy_hour_is_not_lost_in_a_day():
    def at_second(second):
        return {"a": {"bytes": 3000 * MB * (7200 <= second < 10800)}, "b": {"bytes": 60 * MB}}

    (finding,) = findings_of(watched(86400, at_second, look_s=100))
    assert finding.claim.startswith("a@h moved 30.0 MB/s, 98% of all, in the 17.1 min from Sun")


def test_a_look_is_spread_over_the_steps_that_it_spans():
    watch = watched(9, lambda t: {"a": {"bytes": 30}}, look_s=3)
    assert [each.bytes for each in watch.clients[0].spans.values()] == [10] * 9


def test_one_process_for_all_is_said_not_to_be_split():
    watch = watched(5, lambda t: {SHARED: {"cpu_s": 1, "memory": MB}, "a": {"idle_s": [0]}})
    assert ([each.code for each in caveats_of(watch)], findings_of(watch)) == (["shared"], [])


def test_a_runaway_request_in_one_process_for_all_is_not_cured_by_kill():
    def at_second(second):
        return {SHARED: {"cpu_s": 1, "spins": [Spin(7, second, second, waiting=["a@h"])]}}

    (finding,) = findings_of(watched(10, at_second))
    assert finding.code == "spinning" and "not answered a@h" in finding.claim
    assert "kill" not in finding.remedy


def test_days_of_ever_new_names_take_bounded_room_and_lose_no_count():
    def at_second(second):
        return {"a": {"bytes": 600 * MB}, f"user{second}": {"logins": 1}}

    watch = watched(3 * 86400, at_second, look_s=100)
    assert len(watch.clients) <= MOST_CLIENTS and len(msgspec.json.encode(watch)) < MB
    assert sum(each.logins for each in watch.clients) == 3 * 864
    assert [(each.code, each.user) for each in findings_of(watch)] == [("heavy", "a")]
