"""The Python that cures each fault. The survey proves a cure by running this very code."""

import textwrap
from collections.abc import Sequence

from mdsbench.analysis.storage import faults
from mdsbench.analysis.storage.faults import Fault, owner_of
from mdsbench.model.survey import Kind, Node, Survey

_MOST_LISTED = 200

_IN_SEGMENTS = """
def store_in_segments(node, values, times, rows):
    node.deleteData()
    node.compress_segments = True
    for first in range(0, len(values), rows):
        part = axis = times[first : first + rows]
        if part.dtype.kind == "f" and len(part) > 2:  # Even steps need no array.
            step = (part[-1] - part[0]) / part.dtype.type(len(part) - 1)
            even = MDSplus.Range(part[0], part[-1], step)
            rounding = 4 * np.finfo(part.dtype).eps
            if step > 0 and even.data().shape == part.shape:
                axis = even if np.allclose(even.data(), part, rounding, step / 1e4) else part
        node.makeSegment(part[0], part[-1], axis, values[first : first + rows])
"""
_RESEGMENT = f"""
signal, units = node.record, node.units.strip()
is_scaled = isinstance(signal.raw, (MDSplus.Array, MDSplus.WithUnits))
stored, times = signal.raw.data() if is_scaled else values, signal.dim_of().data()
assert len(times) == len(stored), "its one dimension is not its slowest"
store_in_segments(node, stored, times, max(1, {faults.SEGMENT_BYTES:_} // stored[:1].nbytes))
if is_scaled or units:
    node.setSegmentScale(signal.value if is_scaled else MDSplus.dVALUE().setUnits(units))
"""
_COMPRESS = """
node.do_not_compress = False
node.compress_on_put = node.compress_segments = True
"""
_SKIP_THE_CHAIN = """
target = node
while isinstance(target.record, MDSplus.TreeNode):
    target = target.record
node.putData(target)
"""
_STORE_THE_RESULT = """
result = MDSplus.makeData(values).setUnits(node.units)
node.compress_on_put = True
node.putData({})
"""
_NARROW = """
step, dtype = narrow[path]
signal, units = node.record, node.units.strip()
stored = np.round(values / step).astype(np.int16) if step else values.astype(dtype)
convert = "FS_FLOAT" if dtype == "float32" else "FT_FLOAT"
scale = tree.tdiCompile(f"{convert}($VALUE * $1)", MDSplus.Float64(step)) if step else None
"""
_NARROW_SEGMENTS = """
rows = -(-len(stored) // node.getNumSegments())
store_in_segments(node, stored, signal.dim_of().data(), rows)
if step:
    node.setSegmentScale(scale.setUnits(units) if units else scale)
"""
_NARROW_RECORD = """
value = scale if step else MDSplus.makeArray(stored)
value = value.setUnits(units) if units else value
node.compress_on_put = True
if isinstance(signal, MDSplus.Signal):
    node.putData(MDSplus.Signal(value, stored if step else None, *signal.dims))
else:
    node.putData(MDSplus.Signal(value, stored) if step else value)
"""
_CHECK = "np.testing.assert_array_equal(node.data(), values)"


def cure_for(fault: Fault, survey: Survey, nodes: Sequence[Node] = ()) -> list[str]:
    """The lines of a script. With `nodes`, it cures only those of the fault's."""
    if datafile := fault.datafile:
        return [
            "import MDSplus",
            "",
            f"# In TCL: CLEAN {datafile.tree} /SHOT={datafile.shot}",
            f'MDSplus.Tree("{datafile.tree}", {datafile.shot}).cleanDatafile()',
        ]
    left_out = 0 if nodes else max(0, len(fault.nodes) - _MOST_LISTED)
    nodes, first = nodes or fault.nodes[:_MOST_LISTED], fault.nodes[0]
    body = _body(fault.code, nodes, survey)
    if fault.code != faults.UNCOMPRESSED:
        body = f"values = node.data()\n{body}\n{_CHECK}"
    if any(each.is_protected for each in nodes):
        body = (
            "marks = node.write_once, node.no_write_shot\n"
            f"node.write_once = node.no_write_shot = False\n{body}\n"
            "node.write_once, node.no_write_shot = marks"
        )
    if fault.code == faults.WIDE_TYPE:
        forms = [(each.path, each.narrow) for each in nodes if each.narrow]
        listed = [f'r"{path}": ({form.step!r}, "{form.dtype}"),' for path, form in forms]
        name, opening, closing = (
            "narrow",
            "{  # Each count's worth, and the type of the values",
            "}",
        )
    else:
        listed, name, opening, closing = [f'r"{each.path}",' for each in nodes], "paths", "[", "]"
    listed += [f"# The JSON lists {left_out:,} more."] * bool(left_out)
    owners = sorted({owner_of(each, survey) for each in nodes})
    rewrite = "compressDatafile" if fault.code == faults.UNCOMPRESSED else "cleanDatafile"
    return [
        "import MDSplus",
        *["import numpy as np"] * ("np." in body),
        *(f"\n{_IN_SEGMENTS}" * ("store_in_segments" in body)).splitlines(),
        "",
        f"{name} = {opening}",
        *(f"    {each}" for each in listed),
        closing,
        f'tree = MDSplus.Tree("{first.tree}", {first.shot})',
        f"for path in {name}:",
        "    node = tree.getNode(path)",
        *textwrap.indent(body, "    ").splitlines(),
        "tree.close()",
        *(f'MDSplus.Tree("{each}", {first.shot}).{rewrite}()' for each in owners),
    ]


def _body(code: str, nodes: Sequence[Node], survey: Survey) -> str:
    if code == faults.UNCOMPRESSED:
        return _COMPRESS.strip()
    if code == faults.WIDE_TYPE:
        return (
            _NARROW.strip() + (_NARROW_SEGMENTS if nodes[0].segments else _NARROW_RECORD).rstrip()
        )
    if code != faults.LONG_CHAIN:
        return _RESEGMENT.strip()
    if only_passes_on(nodes, survey):
        return _SKIP_THE_CHAIN.strip()
    by_path = {each.path: each for each in survey.nodes}
    has_time = all(_has_a_time_base(each, by_path) for each in nodes)
    record = "MDSplus.Signal(result, None, node.dim_of())" if has_time else "result"
    return _STORE_THE_RESULT.strip().format(record)


def only_passes_on(nodes: Sequence[Node], survey: Survey) -> bool:
    """Whether each chain is one of plain references, which can be skipped with nothing lost."""
    by_path = {each.path: each for each in survey.nodes}
    for node in nodes:
        while node.kind is Kind.REFERENCE and (further := _next(node, by_path)):
            node = further
        if node.reach.depth >= faults.SHORT_CHAIN:
            return False
    return True


def _has_a_time_base(node: Node, by_path: dict[str, Node]) -> bool:
    """Arithmetic hands a signal's dimensions on, so it is enough that the chain leads to one."""
    while not (node.time_bases or node.segments) and (further := _next(node, by_path)):
        node = further
    return bool(node.time_bases or node.segments)


def _next(node: Node, by_path: dict[str, Node]) -> Node | None:
    """The next node in its longest chain."""
    targets = [by_path[path] for path in node.refers_to if path in by_path]
    deepest = max(targets, key=lambda each: each.reach.depth, default=None)
    return deepest if deepest and deepest.reach.depth < node.reach.depth else None
