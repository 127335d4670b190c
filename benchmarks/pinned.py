"""Checks the prediction for other CPUs against pinned runs.

    python benchmarks/pinned.py [RESULT.json]

Shared and pinned cases of the math workload take turns in one run, which is kept in RESULT.json.
If that file exists, it is read and nothing is run.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import mdsbench
from mdsbench.analysis.figures.limits.cpus import cpus_for_case
from mdsbench.analysis.figures.limits.more_cpus import costs_of


def main(path: Path) -> None:
    if not path.exists():
        halves = [0, len(os.sched_getaffinity(0)) // 2]
        plan = mdsbench.load_plan(
            workload="math", clients=6, samples=100_000, server_cpus=halves, rounds=12, duration=0.7
        )
        mdsbench.run(plan, output=path)
    summary = mdsbench.summarize(mdsbench.load_result(path))
    rows = {row.case: row for row in summary.rows}
    for case, pinned in rows.items():
        if not case.server_cpus:
            continue
        shared = rows[replace(case, server_cpus=0)]
        costs = costs_of(shared.record, shared.figures, shared.diagnosis)
        if not (costs and pinned.figures.mb_s_total):
            print(f"{case.key()}: no prediction. {shared.diagnosis.evidence}")
            continue
        client_cpus = cpus_for_case(summary.result, pinned.record, list(pinned.record.software))
        predicted = costs.mb_s_total(case.server_cpus, client_cpus)
        measured = pinned.figures.mb_s_total
        print(
            f"{case.key()}: shared {shared.figures.mb_s_total:.1f} MB/s; pinned {measured:.1f}, "
            f"predicted {predicted:.1f} ({predicted / measured - 1:+.1%}); "
            f"{pinned.diagnosis.evidence}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "pinned.json"))
