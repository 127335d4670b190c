"""Run with real MDSplus as `write_archive.py DIR SHOTS`: a small archive like a site's.

Tree `plasma` has the subtree `diag`. Every tenth shot is absent, and some nodes are empty. It
writes signals.csv, and expected.json with what a pass over all the shots must count.
"""

import json
import os
import sys
from pathlib import Path

import MDSplus
import numpy as np

FIRST_SHOT = 1000
KINDS = {"SIG": 40, "SEG": 6, "IMG": 4, "NUM": 5, "TXT": 3, "REF": 2}
IN_SUBTREE = 10


def fill(node, kind, random):
    """Returns the bytes that a read of the node's data gives."""
    wave = np.rint(random.normal(0, 50, 5000)).astype(np.float32)
    if kind == "SEG":
        for first in (0.0, 1000.0, 2000.0):
            times = MDSplus.Range(first, first + 999, 1.0)
            node.makeSegment(first, first + 999, times, MDSplus.Float32Array(wave[:1000]))
        return 3 * 4000
    value, size = {
        "IMG": (wave[:2000].reshape(40, 50), 8000),
        "NUM": (MDSplus.Float64(wave[0]), 8),
        "TXT": ("a good shot", 11),
        "REF": (MDSplus.TreePath(r"\PLASMA::TOP:SIG1"), wave.nbytes),
    }.get(kind) or (
        MDSplus.Signal(MDSplus.WithUnits(wave, "V"), None, MDSplus.Range(0.0, 4999.0, 1.0)),
        wave.nbytes,
    )
    node.putData(value)
    return size


def main(folder, count):
    os.environ.update(plasma_path=str(folder), diag_path=str(folder))
    nodes = {f"{kind}{n}": kind for kind, many in KINDS.items() for n in range(1, many + 1)}
    below = {f"SIG{n}": "SIG" for n in range(1, IN_SUBTREE + 1)}
    for name, members in (("diag", below), ("plasma", nodes)):
        with MDSplus.Tree(name, -1, "NEW") as model:
            for member in members:
                model.addNode(member, "ANY")
            if name == "plasma":
                model.addNode("DIAG", "SUBTREE")
            model.write()
    paths = nodes | {f".DIAG:{name}": kind for name, kind in below.items()}

    shots = range(FIRST_SHOT, FIRST_SHOT + count)
    expected = {"reads": 0, "bytes": 0, "empty": 0, "absent": [s for s in shots if s % 10 == 3]}
    for shot in sorted(set(shots) - set(expected["absent"])):
        MDSplus.Tree("plasma", -1).createPulse(shot)
        with MDSplus.Tree("plasma", shot) as tree:
            for number, (path, kind) in enumerate(paths.items()):
                if number and (shot + number) % 17 == 0:
                    expected["empty"] += 1
                else:
                    expected["reads"] += 1
                    expected["bytes"] += fill(
                        tree.getNode(path), kind, np.random.default_rng([shot, number])
                    )
    rows = [rf"plasma,\PLASMA::TOP{'' if path[0] == '.' else ':'}{path}" for path in paths]
    (folder / "signals.csv").write_text("\n".join(["tree,expression", *rows]) + "\n")
    (folder / "expected.json").write_text(json.dumps(expected | {"signals": len(paths)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
