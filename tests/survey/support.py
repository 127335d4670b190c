import hashlib
import time
from pathlib import Path

import numpy as np

from mdsbench import builtin
from mdsbench.analysis.storage.faults import faults_in
from mdsbench.engines.base import Target
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.probes.reading import Ration
from mdsbench.probes.walk import Source, walk

TRAPS = Path(__file__).with_name("traps")
random = np.random.default_rng(5)


def counts(size):
    return (9000 * np.sin(np.linspace(0, 20, size)) + random.normal(0, 8, size)).astype(np.int16)


def write(folder, nodes, tree="own", shot=1, compress=True):
    """Each node is an array, or TDI text."""
    records = {n: (v, []) if isinstance(v, str) else ("$", [v]) for n, v in nodes.items()}
    builtin.write_tree(Path(folder), tree, shot, records, compress=compress)
    return Path(folder).absolute()


def walked(path, tree="own", shots=(), allowed=(), seconds=60):
    source = Source(Target(local_path=str(path)), frozenset(allowed))
    return walk(source, tree, shots, Ration(time.monotonic() + seconds), BuiltinEngine())[0]


def last_name(path):
    return path.replace(":", ".").rpartition(".")[2]


def by_name(survey):
    return {last_name(each.path): each for each in survey.nodes}


def blamed(survey):
    """The last names of the nodes, by the code of their fault."""
    found = {}
    for fault in faults_in(survey):
        found.setdefault(fault.code, set()).update(map(last_name, fault.paths))
    return found


def digests(folder):
    files = sorted(each for each in Path(folder).rglob("*") if each.is_file())
    return {each: hashlib.sha256(each.read_bytes()).hexdigest() for each in files}
