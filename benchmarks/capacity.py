"""Whether mdsbench itself holds up under many clients and many reads."""

import threading
import tracemalloc
from contextlib import suppress

import msgspec
import numpy as np
import psutil
from common import main, measure

from mdsbench.clients.client import Recorder


def crowd() -> None:
    """1,500 client threads on the threaded builtin server"""
    done, peak = threading.Event(), {"bytes": 0, "connections": 0}

    def watch() -> None:
        while not done.wait(0.5):
            with suppress(psutil.Error):
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                peak["bytes"] = max(peak["bytes"], sum(p.memory_full_info().pss for p in family))
                peak["connections"] = max(
                    peak["connections"], *(p.num_threads() - 1 for p in family)
                )

    threading.Thread(target=watch).start()
    options = {"workers": "thread", "server_model": "thread", "engine": "builtin"}
    try:
        [row] = measure(workload="small", mode="thin", clients=1500, rounds=2, **options).rows
    finally:
        done.set()
    print(f"  {row.figures.status}, {row.figures.errors} errors, {row.figures.reads:,} reads")
    print(f"  {peak['connections']} server threads at once, {peak['bytes'] / 1e9:.2f} GB in all")


def recorder() -> None:
    """the recorder's memory and stored size"""
    latencies = np.random.default_rng(1).lognormal(-6, 1.5, 10_000).tolist()
    for seconds in (100, 1000):
        record = Recorder()
        tracemalloc.start()
        for second in range(seconds):
            for latency in latencies:
                record.count(second - latency, second, 400)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        stored = len(msgspec.json.encode(record.tally))
        print(f"  {record.tally.all_reads:,} reads: {peak:,} bytes at most, {stored:,} stored")


if __name__ == "__main__":
    main(crowd, recorder)
