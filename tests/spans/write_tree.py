"""Run with real MDSplus as `write_tree.py DIR`: two shots with a node of each kind.

MIXED is segmented only in shot 1. A trace's value is its time in ms.
"""

import os
import sys

import MDSplus as mds
import numpy as np

RAMP = np.arange(2000, dtype=np.float32)


def in_segments(node, first_s=0):
    for at in range(0, 2000, 500):
        start, end = (mds.Float64(first_s + n / 1000) for n in (at, at + 499))
        times = mds.Range(start, end, mds.Float64(0.001))
        node.makeSegment(start, end, times, mds.Float32Array(RAMP[at : at + 500]))


def write(tree, shot):
    clock = "Build_Dim(Build_Window(0,1999,0D0),*:*:1D-3)"
    records = {
        "CLOCKED": (f"Build_Signal($,*,{clock})", RAMP),
        "LISTED": ("Build_Signal($,*,$)", RAMP, RAMP / 1000),
        "IN_MS": ('Build_Signal($,*,Build_With_Units($,"ms"))', RAMP, RAMP),
        "PROFILE": (
            'Build_Signal($,*,[.1,.2,.3],Build_With_Units($,"s"))',
            np.repeat(RAMP[:, None], 3, 1),
            RAMP / 1000,
        ),
        "DERIVED": ("Build_Signal(data(SEGMENTED)*1,*,dim_of(SEGMENTED))",),
        "BARE": ("$", RAMP),
        "NUMBER": ("2.5",),
    }
    for name in (*records, "SEGMENTED", "LATE", "MIXED", "EMPTY"):
        tree.addNode(name, "ANY")
    tree.write()
    in_segments(tree.getNode("SEGMENTED"))
    in_segments(tree.getNode("LATE"), first_s=10)
    if shot == 1:
        in_segments(tree.getNode("MIXED"))
    else:
        records["MIXED"] = records["CLOCKED"]
    for name, (text, *arguments) in records.items():
        tree.getNode(name).putData(tree.tdiCompile(text, *map(mds.makeArray, arguments)))


if __name__ == "__main__":
    os.environ.update(own_path=sys.argv[1])
    for shot in (1, 2):
        with mds.Tree("own", shot, "NEW") as tree:
            write(tree, shot)
