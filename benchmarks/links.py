"""The lab's links, and our figures on them, against iperf3; and loopback's against the lab's."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from common import main, measure

import mdsbench
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.model.link import Link
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.lab.lab import Lab
from mdsbench.testbeds.lab.network import address_of


@contextmanager
def lab_with(**path: str) -> Iterator[Lab]:
    plan = mdsbench.load_plan(workload="small", mode="thin", profile="large-buffers", **path)
    with closing(Lab(Context(plan, BuiltinEngine(), print))) as lab:
        if reason := lab.unsupported(plan.cases()[0]):
            raise SystemExit(reason)
        lab.arrange(plan.cases()[0])
        yield lab


def iperf3_mb_s(link: str, seconds: int = 3, **path: str) -> float:
    """From the server to a client."""
    with lab_with(link=link, **path) as lab:
        lab.server.start({}, subprocess.Popen, ["iperf3", "--server", "--one-off"])
        time.sleep(1)
        command = [
            "iperf3",
            "--client",
            address_of(0),
            "--reverse",
            f"--time={seconds}",
            "--omit=1",
            "--json",
        ]
        client = lab.clients[0].start({}, subprocess.Popen, command, stdout=subprocess.PIPE)
        output, _ = client.within(seconds + 60).call(subprocess.Popen.communicate)
    return float(json.loads(output)["end"]["sum_received"]["bits_per_second"]) / 8e6


def totals() -> None:
    """uncompressed total MB/s over iperf3's on the same link"""
    for link, clients in (("100mbit", "1,6"), ("1gbit", "6")):
        ceiling = iperf3_mb_s(link)
        summary = measure(workload="raw", compression="off", link=link, clients=clients, rounds=3)
        for row in summary.rows:
            rate = row.figures.mb_s_total or 0
            case = f"{summary.result.engine}, {link}, {row.case.clients} {row.case.mode}"
            print(f"  {case}: {rate:.2f} / {ceiling:.2f} = {rate / ceiling:.3f}")


def delay() -> None:
    """the round trip over that asked for, and iperf3 at a distance"""
    links = [f"1gbit@{ms}ms" for ms in (5, 20, 80, 150)]
    result = measure(workload="small", mode="thin", link=links, quick=True, duration=0.1).result
    for link, ceiling in result.ceilings.items():
        print(f"  {link}: {ceiling.round_trip_s / Link.parse(link).round_trip_s:.3f}")
    print(f"  iperf3 at 1gbit@20ms: {8 * iperf3_mb_s('1gbit@20ms'):.0f} Mbit/s")


def shaper() -> None:
    """the study's ratios on loopback's links, which are shaped in user space, over the lab's"""
    for link, rounds in (("100mbit", 1), ("1gbit", None)):
        summaries = (
            measure("study", link=link, testbed=testbed, rounds=rounds)
            for testbed in ("lab", "loopback")
        )
        lab, loopback = (
            {c.other.case.experiment: c.ratio.value for c in each.comparisons if c.axis == "mode"}
            for each in summaries
        )
        print(f"  {link}: {', '.join(f'{n} {r / lab[n]:.2f}' for n, r in loopback.items())}")


if __name__ == "__main__":
    main(totals, delay, shaper)
