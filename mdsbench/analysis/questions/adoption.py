"""The exact lines that make a case's settings a site's own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mdsbench.analysis.examples import script_lines
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.confirmation import changes
from mdsbench.model.axes import MALLOC, WINDOW_VARIABLE, Case
from mdsbench.model.fixtures import TREE
from mdsbench.model.result import Result

_IN_A_SCRIPT = ("mode", "batch", "habit")
_HABITS = {
    "reuse": "connect and open the tree once, before the loop",
    "reopen": "connect once, before the loop",
    "reconnect": "make a new connection for each read",
}
_NODE_FLAGS = {
    "on": "/compress_on_put /nodo_not_compress",
    "off": "/nocompress_on_put /do_not_compress",
}


def adoption_lines(
    result: Result, current: Case, winner: Row, shots: Sequence[int] = ()
) -> list[str]:
    """A new way to read a user's own signals, over `shots`, comes as a whole script."""
    axes = changes(current, winner.case)
    if "profile" in axes and "congestion" in axes:
        axes.remove("congestion")  # One file of sysctls holds both.
    if not (result.plan.signals and set(axes) & set(_IN_A_SCRIPT)):
        return [line for axis in axes for line in _lines(axis, result, winner)]
    others = [
        line if line.startswith("#") else f"#   {line}"
        for axis in axes
        if axis not in _IN_A_SCRIPT
        for line in _lines(axis, result, winner)
    ]
    return [*others, *script_lines(result, winner, shots or result.plan.shots)]


def _lines(axis: str, result: Result, winner: Row) -> Iterator[str]:
    case = winner.case
    if axis == "mode":
        yield from _mode(winner)
    elif axis == "batch" and case.batch:
        yield f"# Put {case.batch} signals in each getMany."
    elif axis == "habit":
        yield f"# In your scripts, {_HABITS[case.habit]}."
    elif axis == "compression":
        yield "# In mdstcl, with the model tree open. It holds for the shots written from then on:"
        yield f"set node *** {_NODE_FLAGS[case.compression]}"
    elif axis == "wire_compression" and case.mode == "distributed":
        yield "# In each client, before it opens a tree. Real MDSplus does not do this reliably:"
        yield f'MDSplus.Data.execute("MdsSetCompression({case.wire_compression})")'
    elif axis == "wire_compression":
        yield "# Where the server is started, such as in mdsipd:"
        yield f"mdsip -c {case.wire_compression}"
    elif axis == "malloc":
        yield f"# In the environment of the clients{'' if case.server else ' and of mdsip'}:"
        for name, value in MALLOC["retain"].items():
            yield f"export {name}={value}" if case.malloc == "retain" else f"unset {name}"
    elif axis == "tcp_window":
        yield "# In the clients' environment:"
        # The size that was measured, which net.core.rmem_max may have capped.
        size = min(case.tcp_window, (winner.figures.client_receive_buffer or 0) // 2)
        yield f"export {WINDOW_VARIABLE}={size}" if size else f"unset {WINDOW_VARIABLE}"
    elif axis in ("profile", "congestion"):
        yield from _profile(result, winner)


def _mode(winner: Row) -> Iterator[str]:
    case, paths = winner.case, winner.record.tree_paths
    server = case.server or "SERVER"
    if not case.traits.reads_files:
        method = "getMany" if case.traits.batches else "get"
        yield f"# In your scripts, with its {method}() for the reads:"
        yield f'connection = MDSplus.Connection("{server}")'
        return
    example = "/the/trees/folder" if case.mode == "local" else f"{server}::"
    path = paths[0] if paths else example
    yield "# In the clients' environment, for each tree, and read with MDSplus.Tree:"
    yield f"export {TREE}_path='{path}'"


def _profile(result: Result, winner: Row) -> Iterator[str]:
    tuned = winner.record.tuning.sysctls
    if not tuned:
        yield "# Return the TCP sysctls to what the hosts had."
        return
    # A profile never lowers a limit, so hosts that began unlike may have ended unlike.
    hosts_with: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for host, values in tuned.items():
        hosts_with[tuple(f"{key} = {value}" for key, value in values.items())].append(host)
    for lines, hosts in hosts_with.items():
        where = ", ".join(hosts) if winner.case.server else "the server and the clients"
        yield f"# In /etc/sysctl.d/90-mdsbench.conf on {where}, then `sysctl --system`:"
        yield from lines
