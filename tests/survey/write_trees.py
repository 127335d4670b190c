"""Run with real MDSplus as `write_trees.py KIND DIR`.

traps   Shot 7 of a small tree with a subtree. Its nodes hide code in every place that MDSplus
        evaluates. The copy in `traps/` lets the tests do without MDSplus.
faults  Shot 7 of a tree with each fault of storage in several forms, beside healthy nodes.

Whatever code runs leaves the file ran.txt in the working folder of the process that ran it.
"""

import os
import sys

import MDSplus as mds
import numpy as np

RUN = 'spawn("echo >> ran.txt")'
random = np.random.default_rng(1)


def counts(size):
    return (8000 * np.sin(np.linspace(0, 30, size)) + random.normal(0, 10, size)).astype(np.int16)


def signal(values):
    times = mds.Range(mds.Float64(0), mds.Float64((len(values) - 1) * 1e-6), mds.Float64(1e-6))
    return mds.Signal(mds.makeArray(values).setUnits("V"), None, times)


def put_segments(node, values, rows):
    for first in range(0, len(values), rows):
        ends = [mds.Float64(each / 1024) for each in (first, first + rows - 1)]
        times = mds.Range(*ends, mds.Float64(1 / 1024))
        node.makeSegment(*ends, times, mds.makeArray(values[first : first + rows]))


def new_tree(name, members, subtrees=()):
    with mds.Tree(name, 7, "NEW") as tree:
        for member in members.split():
            node = tree.addNode(member, "any")
            node.addTag(f"{member}_tag")
            node.compress_on_put = node.compress_segments = not member.startswith("plain")
        for subtree in subtrees:
            tree.addNode(f".{subtree}", "subtree")
        tree.write()


def traps():
    new_tree("inner", "tiny stamps runs hidden scaled squished")
    members = "number across to_code library own by_text round1 round2 lost action clock nothing"
    new_tree("traps", members, ["inner", "absent"])
    tree = mds.Tree("traps", 7)
    node = {each.node_name.lower(): each for each in tree.getNodeWild("***")}
    records = {
        "runs": RUN,
        "number": "1.5",
        "across": r'build_path("\\tiny_tag")',
        "to_code": r"build_signal([1, 2], *, \runs_tag)",
        "library": "libc->getpid()",
        "own": "calibrate(number)",
        "by_text": 'getnci("inner:runs", "record")',
        "round1": "round2",
        "round2": "round1",
        "lost": r'build_path("\\absent::top:x")',
        "action": f'build_action(build_dispatch(2, "s", "init", 1, *), {RUN})',
        "clock": "* : * : 0.001",
    }
    for name, text in records.items():
        node[name].putData(tree.tdiCompile(text))
    put_segments(node["tiny"], counts(1500), 10)
    for row in range(40):
        node["stamps"].putRow(10, mds.Float32(row), mds.Int64(1000 * row))
    for name in ("hidden", "scaled", "squished"):
        put_segments(node[name], counts(30), 10)
    node["hidden"].updateSegment(mds.Float64(1), mds.Float64(2), tree.tdiCompile(RUN), 1)
    node["scaled"].setSegmentScale(tree.tdiCompile(f"$VALUE * {RUN}"))
    node["squished"].setExtendedAttribute("SquishFun", "squish_mine")
    tree.close()


def faults():
    links = " ".join(f"link{n} step{n}" for n in range(7))
    new_tree("deep", "plain plain_seg rewritten long wide wide32 wide_seg tiny locked")
    new_tree("faults", f"noise packed large_seg runs head result {links}", ["deep"])
    tree = mds.Tree("faults", 7)
    node = {each.node_name.lower(): each for each in tree.getNodeWild("***")}
    node["plain"].putData(signal(counts(300_000)))
    put_segments(node["plain_seg"], counts(300_000), 100_000)
    for _ in range(8):
        node["rewritten"].putData(mds.Float32Array(random.uniform(-1, 1, 100_000)))
    clock = "build_dim(build_window(0, 1999999, 0D0), * : * : 1D-6)"
    scaled = f'build_signal(build_with_units($VALUE * .001, "V"), $1, {clock})'
    node["long"].putData(tree.tdiCompile(scaled, mds.Int16Array(counts(2_000_000))))
    node["wide"].putData(signal(counts(200_000) * 0.00123))
    node["wide32"].putData(mds.Float64Array(random.normal(0, 1, 200_000).astype("f4")))
    put_segments(node["wide_seg"], (counts(300_000) / 3276.8).astype("f4"), 100_000)
    for name in ("tiny", "locked"):
        put_segments(node[name], counts(400), 10)
    node["locked"].write_once = True
    node["noise"].putData(mds.Float32Array(random.uniform(-1, 1, 300_000)))
    node["packed"].putData(signal(counts(600_000)))
    put_segments(node["large_seg"], counts(600_000), 300_000)
    node["runs"].putData(tree.tdiCompile(RUN))
    for name in ("link", "step"):
        node[f"{name}0"].putData(signal(counts(100)))
    for n in range(1, 7):
        node[f"link{n}"].putData(node[f"link{n - 1}"])
        node[f"step{n}"].putData(tree.tdiCompile(f"step{n - 1} * 1.5"))
    node["head"].putData(node["link6"])
    node["result"].putData(tree.tdiCompile("step6 + 1"))
    tree.close()


if __name__ == "__main__":
    os.environ["default_tree_path"] = sys.argv[2]  # noqa: SIM112
    {"traps": traps, "faults": faults}[sys.argv[1]]()
