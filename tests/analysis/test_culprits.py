"""`compare` tells a slower machine from slower software or a slower path, and says which."""

import json
import re
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import mdsbench
from mdsbench.hosts import machine
from mdsbench.model.counters import Load
from mdsbench.model.result import Ceiling, Yardsticks
from mdsbench.runner.saving import save_result
from tests.analysis.test_compare import compared
from tests.released.support import call
from tests.support import words
from tests.synthetic import STEADY, result_with, run_at, tallies, yardstick_s

pytestmark = pytest.mark.no_server

NOISY = [100, 106, 94]


def cpu_bound(speed=1.0, work=1.0, rates=STEADY, **options):
    """A read takes 80 ms of CPU, on a machine of that speed, with software that does that work."""
    result = run_at(speed / work, False, rates, **{"mode": "thin", **options})
    return costing(result, speed, server_s=0.7 * work + 0.1 * (work - 1))


def costing(result, speed, server_s, client_s=0.1):
    result.yardsticks = Yardsticks(yardstick_s(speed))
    for record in result.cases:
        for one, tally in zip(record.rounds, tallies(record), strict=True):
            one.server.cpu_s, tally.user_s = server_s / speed, client_s / speed
    return result


def judged(old, new):
    status, text = compared(old, new, "--format json")
    document = json.loads(text)
    return status, [each["cause"] for each in document["cases"]], document


def test_a_slower_machine_is_no_regression_and_is_named():
    status, causes, document = judged(cpu_bound(), cpu_bound(speed=0.75))
    [case] = document["cases"]
    assert (status, causes, case["outcome"]) == (0, ["machine"], "slower-machine")
    assert (case["ratio"], case["machine_ratio"]) == pytest.approx((0.75, 0.75), abs=0.005)
    assert document["codes"] == ["slower-machine", "no-regression"]
    assert "25% slower at fixed work" in document["answer"][0]
    assert document["differences"] == {
        "clients: the machine's speed": {"old": "100%", "new": "75%"}
    }


@pytest.mark.parametrize("speed", [0.9, 1, 1.1])
def test_more_work_is_a_regression_whatever_the_machine_did(speed):
    status, causes, document = judged(cpu_bound(), cpu_bound(speed, work=1.3))
    assert (status, causes) == (1, ["software"])
    assert re.search(r"a read takes 3\d% more of the server's CPU", " ".join(document["answer"]))


def test_more_work_that_a_faster_machine_hides_does_not_pass():
    status, _, document = judged(cpu_bound(), cpu_bound(speed=1.6, work=1.65))
    assert status == 2
    assert "a faster machine hides that" in document["doubt"]


def test_a_slower_machine_is_no_excuse_where_the_link_sets_the_rate():
    status, causes, document = judged(run_at(1), costing(run_at(0.9), 0.8, server_s=0.2))
    assert (status, causes) == (1, ["path", "path"])
    assert "The cause is the network path: it carries 10% less." in document["answer"]


def apart(server_speed, work=1.0):
    result = cpu_bound(server_speed, work)
    result.hosts = result.hosts | {"server": replace(result.hosts["server"], machine="another")}
    result.yardsticks = Yardsticks(yardstick_s(1), yardstick_s(server_speed))
    for tally in tallies(result.cases[0]):
        tally.user_s = 0.01
    return result


def test_a_slower_server_of_the_sites_own_is_a_regression_with_its_cause():
    assert judged(apart(1), apart(0.7))[:2] == (1, ["server-machine"])
    assert judged(apart(1), apart(1, work=1.4))[:2] == (1, ["software"])


def test_with_no_yardstick_only_a_case_that_cpus_limit_gets_a_wider_interval():
    def unmeasured(result):
        return replace(result, yardsticks=Yardsticks())

    assert compared(unmeasured(cpu_bound()), cpu_bound(work=1.12))[0] == 2
    assert compared(unmeasured(cpu_bound()), cpu_bound(work=1.5))[0] == 1
    assert compared(unmeasured(run_at(1)), run_at(0.9))[0] == 1


def many(slowed, factor):
    def rates(case):
        return [rate * (factor if case.clients in slowed else 1) for rate in NOISY]

    clients = ",".join(map(str, range(1, 17)))
    result = result_with(rates, workload="raw", mode="thin", clients=clients)
    result.ceilings = {"1gbit": Ceiling(0, 100e6)}
    return result


def test_the_worst_of_many_cases_may_look_a_little_slower_by_chance():
    assert compared(many([], 1), many([3], 0.92))[0] == 0
    assert compared(many([], 1), many([3], 0.82))[0] == 2
    alone = (run_at(factor, False, NOISY, mode="thin") for factor in (1, 0.92))
    assert compared(*alone)[0] == 2


def test_a_link_that_is_measured_to_be_slower_spares_its_cases_the_allowance_for_many():
    new = many(range(17), 0.85)
    assert compared(many([], 1), new)[0] == 2
    new.ceilings = {"1gbit": Ceiling(0, 85e6)}
    assert compared(many([], 1), new)[0] == 1


def test_server_cpu_that_grew_in_every_case_settles_a_noisy_slowdown():
    options = {"rates": [100, 125, 80], "clients": "1,2,3,4"}
    assert compared(cpu_bound(**options), cpu_bound(work=1.3, **options))[0] == 1
    # The clients' CPU time grew as much, so the yardstick may have missed a slow spell.
    alike = costing(cpu_bound(work=1.3, **options), 1, server_s=0.91, client_s=0.13)
    assert compared(cpu_bound(**options), alike)[0] == 2


def test_a_history_keeps_the_speed_of_each_night():
    Path("nights").mkdir()
    for day in range(1, 4):
        night = replace(cpu_bound(1 + day / 1000), started=f"2025-12-0{day}T00:00:00+00:00")
        save_result(night, Path(f"nights/{day}.json"))
    save_result(cpu_bound(0.7), Path("tonight.json"))
    status, text = call("compare nights tonight.json")
    assert status == 0
    assert "slower machine" in words(text)


def test_a_yardstick_of_no_time_is_a_damaged_result():
    save_result(cpu_bound(), Path("r.json"))
    document = json.loads(Path("r.json").read_text())
    document["yardsticks"]["clients"][0] = 0
    Path("r.json").write_text(json.dumps(document))
    with pytest.raises(mdsbench.MdsbenchError, match="yardstick"):
        mdsbench.load_result("r.json")


def beside_other_work(result):
    result.hosts = result.hosts | {"server": replace(result.hosts["server"], machine="another")}
    for one in result.cases[0].rounds:
        one.load["client"] = Load(0.99)
    return costing(result, speed=1.3, server_s=0.2)


def test_a_busy_client_host_is_in_doubt_even_if_the_reads_need_little_cpu():
    old, new = run_at(1, False, mode="thin"), beside_other_work(run_at(0.9, False, mode="thin"))
    status, causes, document = judged(old, new)
    assert (status, causes) == (2, ["machine"])
    assert "looks 10% slower, but other work kept" in document["doubt"]
    assert "clients: the machine's speed" not in document["differences"]


def test_a_busy_client_host_is_no_excuse_for_a_slower_path():
    new = beside_other_work(run_at(0.8, mode="thin"))
    assert judged(run_at(1, mode="thin"), new)[:2] == (1, ["path"])


def test_cpus_that_a_hypervisor_took_leave_a_slowdown_in_doubt():
    new = cpu_bound(work=1.4)
    for one in new.cases[0].rounds:
        one.load["client"] = Load(0.5, cpu_stolen=0.1)
    status, causes, document = judged(cpu_bound(), new)
    assert (status, causes) == (2, ["machine"])
    assert "a hypervisor gave" in document["doubt"]


def test_stolen_time_is_read_from_the_kernel():
    before = machine.counters()
    assert before.cpu_stolen_s <= psutil.cpu_times().steal + 0.1
    later = replace(before, clock=before.clock + 2, cpu_stolen_s=before.cpu_stolen_s + before.cpus)
    assert later.load_since(before).cpu_stolen == pytest.approx(0.5)


def test_fewer_cpus_are_a_slower_machine():
    def filling(cpus):
        result = costing(run_at(cpus, False, mode="thin", clients=4), 1, server_s=0.7)
        result.hosts = {name: replace(each, cpus=cpus) for name, each in result.hosts.items()}
        for one in result.cases[0].rounds:
            one.load = dict.fromkeys(one.load, Load(0.99))
        return result

    status, causes, document = judged(filling(2), filling(1))
    assert (status, causes) == (0, ["machine"])
    assert "its CPUs were 1, where the earlier run kept 2.0 busy" in document["answer"][0]


def test_far_longer_round_trips_are_a_regression_however_noisy_the_rates():
    def at(rtt_s):
        result = run_at(0.08 / (0.06 + 20 * rtt_s), False, [100, 160, 62], mode="thin")
        for tally in tallies(result.cases[0]):
            tally.round_trips, tally.traffic = 200, replace(tally.traffic, min_rtt_s=rtt_s)
        return result

    status, causes, document = judged(at(0.001), at(0.004))
    assert (status, causes) == (1, ["path"])
    assert "a round trip takes 4.00 ms, not 1.00" in " ".join(document["answer"])
