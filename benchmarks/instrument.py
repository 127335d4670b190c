"""The harness against a bare loop, the engines against each other, and its own overhead."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
from bare_loop import read_for
from common import main, measure

import mdsbench
from mdsbench.analysis.stats import estimate
from mdsbench.engines.choice import choose_engine
from mdsbench.hosts.host import Host, local_host
from mdsbench.model.fixtures import Recipe
from mdsbench.model.plan import Plan
from mdsbench.runner.run import Observer, open_runner
from mdsbench.runner.turns import Turn
from mdsbench.testbeds.pools import run_probe, start_pool
from mdsbench.testbeds.servers.admission import SameUser
from mdsbench.testbeds.servers.server import Server, ServerSpec
from mdsbench.workloads.fixtures import store

PAIRS, SECONDS = 20, 0.4
# The bare loop runs in a client pool, which must be able to import it.
os.environ["PYTHONPATH"] = f"{Path(__file__).parent}:{os.environ.get('PYTHONPATH', '')}".rstrip(":")


def serve(host: Host, name: str) -> str:
    engine = choose_engine(name)
    spec = ServerSpec(store.cached(Recipe(), engine, print).folder, "127.0.0.1", SameUser())
    return f"127.0.0.1:{host.start(engine.environment(), Server, engine, spec).call(Server.port)}"


def show(label: str, ours: list[float], theirs: list[float]) -> None:
    ratio = estimate([a / b for a, b in zip(ours, theirs, strict=True)])
    print(f"  {label}: {ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f})", flush=True)


def overhead() -> None:
    """reported reads/s over a bare loop's, with the same library, server and check"""
    name = choose_engine("auto").name
    for workload in ("raw", "small"):
        plan = mdsbench.load_plan(
            workload=workload, mode="thin", testbed="loopback", duration=SECONDS
        )
        ours, rates, check_shares = zip(*(_pair(plan, name) for _ in range(PAIRS)), strict=True)
        show(f"{name}, {workload}", list(ours), list(rates))
        print(f"    the check is {statistics.fmean(check_shares):.1%} of a read")


def _pair(plan: Plan, engine: str) -> tuple[float, float, float]:
    """In new processes, since a ratio between two long-lived sets is off by up to 6% either way."""
    with closing(local_host()) as host, open_runner(plan, None, Observer()) as runner:
        pool, [record] = start_pool(host, engine, plan.settings, {}), runner.result.cases
        bare = partial(read_for, SECONDS, serve(host, engine), 1, record.case.workload.upper())
        runner.play(Turn(record, []))
        return record.rounds[0].reads_per_s, *run_probe(pool, bare, 30)


def server() -> None:
    """the builtin server over real mdsip, for the same real client"""
    settings = mdsbench.load_plan().settings
    with closing(local_host()) as host:
        pool = start_pool(host, "mdsplus", settings, {})
        servers = [serve(host, name) for name in ("builtin", "mdsplus")]
        for shot, node in ((1, "RAW"), (2, "RAW"), (1, "SMALL")):
            pairs = [
                [run_probe(pool, partial(read_for, 0.3, at, shot, node), 30)[0] for at in servers]
                for _ in range(8)
            ]
            show(f"{node} of shot {shot}", *map(list, zip(*pairs, strict=True)))


def engines() -> None:
    """builtin over mdsplus in the study, and the wall time over the time spent reading"""
    began = time.monotonic()
    real = measure(engine="mdsplus", quick=True)
    wall_s = time.monotonic() - began
    # The built-in engine lacks the last experiment.
    for theirs, ours in zip(real.rows, measure(engine="builtin", quick=True).rows, strict=False):
        a, b = ours.figures, theirs.figures
        print(
            f"  {ours.case.experiment}, {ours.case.mode}: "
            f"bytes {a.wire_mb_per_read / b.wire_mb_per_read:.4f}, "
            f"round trips {a.round_trips_per_read:g} and {b.round_trips_per_read:g}, "
            f"MB/s {a.mb_s_total / b.mb_s_total:.3f} "
            f"at {theirs.figures.ceiling_share:.0%} of the link"
        )
    tallies = [each.tally for row in real.rows for each in row.record.rounds]
    reading_s = sum(
        t.wall_s + t.steps["warm-up"].seconds / t.steps["warm-up"].count for t in tallies
    )
    print(f"  wall time {wall_s:.1f} s over {reading_s:.1f} s of reading: {wall_s / reading_s:.2f}")


def slow_link() -> None:
    """builtin over mdsplus for a lone client at 100 Mbit/s, where CPU time matters little"""
    options = {"workload": "raw", "link": "100mbit", "rounds": 3}
    ours, theirs = (measure(engine=name, **options).rows for name in ("builtin", "mdsplus"))
    for a, b in zip(ours, theirs, strict=True):
        print(f"  {a.case.mode}: {a.figures.mb_s_total / b.figures.mb_s_total:.3f}")


def growth() -> None:
    """time and memory at ten times the size, over the usual size"""
    with closing(local_host()) as host:
        own = f"--server {serve(host, 'builtin')} --tree mdsbench --signals NODES001"
        sizes = {
            "array": ("--workload raw --samples {}", 2_000_000, 20_000_000),
            "clients": ("--workload raw --clients {}", 6, 60),
            "shots": (f"{own} --shots 1-{{}}", 1000, 10_000),
            "cases": (
                "--workload small --rate {}",
                *(",".join(map(str, range(900, 900 + n))) for n in (3, 30)),
            ),
        }
        for name, (flags, *pair) in sizes.items():
            usual, tenfold = (
                _cost(f"run --mode thin --quick --duration 0.3 {flags.format(size)}")
                for size in pair
            )
            print(f"  {name}: time {tenfold[0] / usual[0]:.1f}, memory {tenfold[1] / usual[1]:.1f}")


def _cost(arguments: str) -> tuple[float, int]:
    """Seconds, and the most memory that the run's processes held together."""
    began, peak = time.monotonic(), 0
    command = [sys.executable, "-m", "mdsbench", *arguments.split(), "--output", ".growth.json"]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(
                peak,
                sum(p.memory_full_info().pss for p in [process, *process.children(recursive=True)]),
            )
        except psutil.Error:
            continue
        time.sleep(0.2)
    Path(".growth.json").unlink()
    if process.returncode:
        raise SystemExit(f"mdsbench {arguments} failed")
    return time.monotonic() - began, peak


def start_up() -> None:
    """seconds for `mdsbench --help`"""
    times = []
    for _ in range(10):
        began = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "mdsbench", "--help"], check=True, capture_output=True
        )
        times.append(time.monotonic() - began)
    print(f"  {statistics.median(times):.3f}")


if __name__ == "__main__":
    main(overhead, server, engines, slow_link, growth, start_up)
