"""Whether a comparison of versions can be trusted. Run it in a network namespace of its own:

    OLD=DIR NEW=DIR COPY=DIR unshare -rn sh -c 'ip link set lo up; python benchmarks/versions.py'

COPY is a copy of NEW. BARE_PYTHON names a Python with numpy 1, for the bare script.
"""

import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from common import main, measure

import mdsbench
from mdsbench.analysis.questions.upgrade import standings
from mdsbench.analysis.stats import estimate
from mdsbench.model.axes import MALLOC
from mdsbench.runner.run import Observer

SECONDS, ROUNDS = 0.25, 6
_MALLOC = os.environ.get("MALLOC", "retain")
"""With `default`, glibc makes a large read's page faults depend on how the script is written."""


def _environment(root: str, trees: str) -> dict[str, str]:
    folders = {"LD_LIBRARY_PATH": "lib", "MDS_PATH": "tdi", "PYTHONPATH": "python"}
    variables = {name: f"{root}/{folder}" for name, folder in folders.items()}
    variables |= MALLOC[_MALLOC]
    return {"MDSPLUS_DIR": root, "mdsbench_path": trees, "OPENBLAS_NUM_THREADS": "1", **variables}


def _serve(root: str, trees: str) -> str:
    """Starts an mdsip for each connection, as xinetd does, and returns the address."""
    listener, hosts = socket.create_server(("127.0.0.1", 0)), Path(trees, "hosts")
    hosts.write_text("* | SELF\n")
    command, quiet = [f"{root}/bin/mdsip", "-h", hosts, "-c", "0"], subprocess.DEVNULL

    def accept() -> None:
        while True:
            with listener.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                variables = _environment(root, trees)
                subprocess.Popen(
                    command, stdin=connection, stdout=quiet, stderr=quiet, env=variables
                )

    threading.Thread(target=accept, daemon=True).start()
    return f"127.0.0.1:{listener.getsockname()[1]}"


class _BareRounds(Observer):
    """Gives the bare script a round before each of the run's own, so both meet the same noise."""

    def __init__(self, roots: list[str], trees: str) -> None:
        self._trees, self._servers = trees, {root: _serve(root, trees) for root in roots}
        self.rounds: list[dict[tuple[str, str], dict[str, float]]] = []

    def progress(self, result: object, done: int, total: int, upcoming: str) -> None:
        if done % (total // ROUNDS):
            return
        script = Path(__file__).with_name("bare_versions.py")
        command = [os.environ.get("BARE_PYTHON", sys.executable), script, str(SECONDS), self._trees]
        self.rounds.append({})
        for client in random.sample(list(self._servers), len(self._servers)):
            variables = _environment(client, self._trees)
            told = subprocess.check_output([*command, *self._servers.values()], env=variables)
            for server, address in self._servers.items():
                self.rounds[-1][client, server] = json.loads(told)[address]


def bare() -> None:
    """Each ratio of the plan `upgrade`, against that of a script that shares no code with it."""
    roots = [os.environ["OLD"], os.environ["NEW"]]
    with tempfile.TemporaryDirectory() as trees:
        build = [sys.executable, "-m", "mdsbench", "trees", "build", trees]
        subprocess.run([*build, "--mdsplus-dir", roots[1]], check=True, capture_output=True)
        script = _BareRounds(roots, trees)
        options = {"testbed": "loopback", "trees": trees, "rounds": ROUNDS, "duration": SECONDS}
        options["malloc"] = _MALLOC
        plan = mdsbench.load_plan("upgrade", client_mdsplus=roots, server_mdsplus=roots, **options)
        summary = mdsbench.summarize(mdsbench.run(plan, observer=script))
    inside = overlapping = 0
    for standing in standings(summary):
        for named, each in standing.comparisons.items():
            task, ours, case = str(named), each.ratio, each.other.case
            pair, first = (case.client_mdsplus, case.server_mdsplus), (roots[0], roots[0])
            its = estimate([one[pair][task] / one[first][task] for one in script.rounds])
            inside += ours.low <= its.value <= ours.high
            overlapping += ours.low <= its.high and its.low <= ours.high
            both = (f"{r.value:.2f} ({r.low:.2f} to {r.high:.2f})" for r in (ours, its))
            print(f"{standing.pair.both_ends}, {task}: {', bare '.join(both)}")
    total = len(summary.upgrades)
    print(f"Of {total} intervals, {inside} hold the bare ratio and {overlapping} meet its interval")


def copies() -> None:
    """Two copies of one installation at both ends: how many of 20 runs name a winner."""
    both = [os.environ["NEW"], os.environ["COPY"]]
    winners = 0
    for seed in range(20):
        workload, mode = ["raw", "small", "shots"][seed % 3], ["thin", "distributed"][seed % 2]
        options = {"workload": workload, "mode": mode, "seed": seed, "duration": 0.1, "budget": 6}
        summary = measure(client_mdsplus=both, server_mdsplus=both, **options)
        winners += any(each.winner for each in summary.upgrades)
        print(workload, mode, *(each.outcome.code for each in summary.upgrades), flush=True)
    print(f"{winners} of 20 runs name a winner")


if __name__ == "__main__":
    main(bare, copies)
