"""How often bottlenecks, winners, regressions and predictions are right."""

import itertools
import os
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from common import main, measure, measure_each

import mdsbench
from mdsbench.analysis.judge.changes import compare
from mdsbench.analysis.judge.verdicts import ratio_at_a_look
from mdsbench.analysis.questions.prediction import fit_of
from mdsbench.analysis.stats import Estimate, holm
from mdsbench.analysis.summary import Summary
from mdsbench.model.link import Link
from mdsbench.model.plan import Plan
from mdsbench.workloads.fixtures.store import cache_folder

THIN, DISTRIBUTED = {"mode": "thin"}, {"mode": "distributed"}
CONSTRUCTED = {
    "network": [
        {**THIN, "clients": 6},
        {**THIN, "link": "100mbit"},
        {**DISTRIBUTED, "link": "100mbit"},
        {**DISTRIBUTED, "workload": "ptdata", "clients": 3, "link": "300mbit@2ms"},
    ],
    "tcp-window": [
        {**THIN, "profile": "small-buffers", "link": "1gbit@5ms"},
        {**DISTRIBUTED, "profile": "small-buffers", "link": "1gbit@5ms", "clients": 2},
        {**THIN, "tcp_window": "128K", "link": "1gbit@10ms"},
    ],
    "round-trips": [
        {**DISTRIBUTED, "workload": "indirect", "link": "1gbit@10ms"},
        {**THIN, "workload": "small", "link": "1gbit@10ms"},
        {**DISTRIBUTED, "workload": "shots", "link": "1gbit@5ms", "clients": 4},
        {**THIN, "workload": "small", "habit": "reconnect", "link": "1gbit@40ms"},
    ],
    "server-cpu": [{**THIN, "workload": "math"}, {**THIN, "wire_compression": 9}],
    "client-cpu": [
        {**DISTRIBUTED, "workload": "math"},
        {"mode": "local", "workload": "math"},
        {"mode": "local", "workload": "small", "workers": "thread", "clients": 8},
    ],
    "shared-cpu": [
        {**THIN, "workload": "math", "clients": 4},
        {**THIN, "clients": 6, "link": "none"},
    ],
}
COLD = {"cache": "cold", "compression": "off", "samples": 25_000}
ON_A_BUSY_DISK = [{**COLD, "mode": "local"}, {**COLD, **THIN}]


@contextmanager
def busy_disk() -> Iterator[None]:
    """A fast disk is no bottleneck by itself, so other users queue writes on it."""
    write = "dd if=/dev/zero of=$0 bs=32M count=4 oflag=direct conv=notrunc,fsync status=none"
    loop = ["timeout", "60", "sh", "-c", f"while {write}; do :; done"]
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        writers = [subprocess.Popen([*loop, f"{folder}/{n}"]) for n in range(2)]
        try:
            yield
        finally:
            for writer in writers:
                writer.terminate()
                writer.wait()


def bottlenecks() -> None:
    """cases built to have each bottleneck"""
    built_for = [name for name, cases in CONSTRUCTED.items() for _ in cases]
    rows = measure_each(list(itertools.chain(*CONSTRUCTED.values())), quick=True).rows
    built_for += ["disk"] * len(ON_A_BUSY_DISK)
    measure_each(ON_A_BUSY_DISK, quick=True)  # builds their fixtures
    with busy_disk():
        rows += measure_each(ON_A_BUSY_DISK, quick=True, duration=2).rows
    found = [row.diagnosis.bottleneck for row in rows]
    for wanted, row in zip(built_for, rows, strict=True):
        print(f"  {wanted}: {row.diagnosis.bottleneck}: {row.diagnosis.evidence}")
    right = sum(a == b for a, b in zip(built_for, found, strict=True))
    print(f"  right {right}, unclear {found.count('unclear')}, of {len(rows)}")


def simulated() -> None:
    """tables of identical cases that name a winner, and intervals that hold the truth"""
    random, tables, pairs = np.random.default_rng(1), 10_000, 12
    plans = [mdsbench.load_plan(**each) for each in ({"rounds": 5}, {"workload": "raw"}, {})]
    for plan in plans:
        looks, winners, covered = list(plan.settling.looks) if plan.settles else [5], 0, 0
        for _ in range(tables):
            # Each pair has noise of its own size, and one side may have twice the other's.
            sizes = random.uniform(0.01, 0.1, (pairs, 1, 1)) * random.uniform(1, 2, (pairs, 1, 2))
            logs = random.normal(0, sizes, (pairs, max(looks), 2))
            ratios, holds = _settled(plan, looks, np.exp(logs).tolist())
            winners += any(holds)
            covered += sum(each.low <= 1 <= each.high for each in ratios) / pairs
        print(f"  looks at {looks}: {winners / tables:.2%} win; {covered / tables:.2%} cover")


def _settled(
    plan: Plan, looks: list[int], table: list[list[tuple[float, float]]]
) -> tuple[list[Estimate], list[bool]]:
    """Each pair stops at the first look that gives it a winner, or puts it within 5%."""
    ratios, doubtful = {}, range(len(table))
    for look in looks:
        ratios |= {n: ratio_at_a_look(table[n][:look], plan.error_share(look)) for n in doubtful}
        holds = holm([each.p for each in ratios.values()])
        doubtful = [
            n for n, r in ratios.items() if not (holds[n] or 0.95 <= r.low <= r.high <= 1.05)
        ]
    return list(ratios.values()), holds


def identical() -> None:
    """real runs of two identical cases, measured until they settle, that name a winner"""
    # Against a modern server, a thick client is a distributed one under another name.
    options = {"workload": "raw", "samples": 250_000, "duration": 0.05, "testbed": "loopback"}
    same = {**options, "mode": "distributed,thick"}
    summaries = [measure(**same, seed=seed) for seed in range(40)]
    verdicts = Counter(each.comparisons[0].verdict for each in summaries)
    print(
        f"  {dict(verdicts)}; rounds: {Counter(each.rows[0].figures.rounds for each in summaries)}"
    )


def slowdown() -> None:
    """a link that is 10% slower, as `compare` sees it"""
    options = {"workload": "raw", "mode": "thin", "samples": 250_000, "duration": 0.2}
    runs = [
        (measure(link="100mbit", **options), measure(link="90mbit", **options)) for _ in range(10)
    ]
    print(f"  caught in {sum(compare(old, new, 0.05).regressed for old, new in runs)} of 10")
    unchanged = [compare(a[0], b[0], 0.05) for a, b in itertools.pairwise(runs)]
    passed = sum(not (each.regressed or each.doubt) for each in unchanged)
    print(f"  an unchanged link passes in {passed} of 9")


def more_work() -> None:
    """a real mdsip that does 30% more work, as `compare` sees it"""
    options = {"workload": "math", "mode": "thin", "engine": "mdsplus", "duration": 0.5}
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("more_work.c"), f"{folder}/more_work.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        runs = []
        for variables in [{}, {"MORE_WORK": "1"}] * 10:
            with mock.patch.dict(os.environ, variables, LD_PRELOAD=library):
                runs.append(measure(**options))
    print(f"  30% more work: {_outcomes(itertools.product(runs[::2], runs[1::2]))}")
    print(f"  unchanged: {_outcomes(itertools.permutations(runs[::2], 2))}")


def studies() -> None:
    """five default studies, each held against the others"""
    runs = [measure() for _ in range(5)]
    print(f"  seconds: {[round(each.result.elapsed_s) for each in runs]}")
    print(f"  {_outcomes(itertools.permutations(runs, 2))}")


def _outcomes(pairs: Iterable[tuple[Summary, Summary]]) -> dict[str, int]:
    found = (compare(old, new, 0.05) for old, new in pairs)
    return dict(
        Counter("regression" if x.regressed else "doubt" if x.doubt else "pass" for x in found)
    )


def predictions() -> None:
    """from one run at 1gbit to six other links"""
    links = ["100mbit", "300mbit@5ms", "1gbit@20ms", "100mbit@40ms", "500mbit@60ms", "1gbit@80ms"]
    source = measure(workload="raw,math,indirect", rounds=2)
    models = {(row.case.workload, row.case.mode): fit_of(source.result, row) for row in source.rows}
    errors, pairs = [], {}
    for row in measure(workload="raw,math,indirect", link=links, quick=True, duration=0.5).rows:
        case, measured = row.case, row.figures.mb_s_per_client
        predicted = (
            models[case.workload, case.mode].models[0].mb_s_per_client(Link.parse(case.link))
        )
        print(f"  {case.link} {case.workload} {case.mode}: {predicted:.3g}, was {measured:.3g}")
        errors.append(abs(predicted / measured - 1))
        pairs.setdefault((case.link, case.workload), []).append((predicted, measured))
    ratios = [(thin[0] / far[0], thin[1] / far[1]) for thin, far in pairs.values()]
    clear = [(p > 1) == (m > 1) for p, m in ratios if max(m, 1 / m) >= 1.2]
    print(f"  median error {statistics.median(errors):.1%}, largest {max(errors):.1%}")
    print(f"  the right mode in {sum(clear)} of the {len(clear)} pairs that differ by 20%")


if __name__ == "__main__":
    main(bottlenecks, simulated, identical, slowdown, more_work, studies, predictions)
