"""`--signals`: a text, CSV or YAML file, a scope's file, a result, or a short comma list."""

import difflib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.shot_numbers import Shots
from mdsbench.inputs.signal_entries import MOST_CHARACTERS, TREE, Signals, tree_and_expression
from mdsbench.inputs.signal_omas import is_omas_mapping, read_omas_mapping
from mdsbench.inputs.signal_result import saved_plan
from mdsbench.inputs.signal_scope import is_scope_file, read_scope
from mdsbench.inputs.signal_table import read_signal_table
from mdsbench.inputs.signal_yaml import add_yaml_shots, add_yaml_signals
from mdsbench.inputs.source import Source, names_a_file, shown
from mdsbench.inputs.yaml_nodes import load
from mdsbench.model.plan import Picks, Signal
from mdsbench.tdi import syntax
from mdsbench.tdi.wildcards import EVERY_NODE

MOST_BYTES = 20_000_000
_PATH = re.compile(
    r"(?:~|\.{0,2}/|[a-z]:\\).*|[\w.-]+/[\w./ -]*"
    r"|[^\\(:]*\.(?:txt|[ct]sv|ya?ml|json|toml|dat|lst|list|xlsx?|cfg|conf|jscp)",
    re.I,
)


@dataclass(frozen=True)
class SignalList:
    signals: list[Signal]
    shots: list[int]
    """The shots that the same file lists, if any."""
    notes: list[str]
    picks: Picks = field(default_factory=Picks)


def read_signals(source: str, tree: str | None = None) -> SignalList:
    """Reads a file or a typed list. `tree` serves the entries that name none."""
    tree = tree_name(tree)
    if names_a_file(source) and (plan := saved_plan(Path(source).expanduser())):
        return SignalList(plan.signals, plan.shots, [], Picks(nodes=plan.picks.nodes))
    origin = Source(source, "--signals", MOST_BYTES, is_file=names_a_file(source))
    signals, shots = Signals(origin, tree), Shots(origin)
    if is_scope_file(origin):
        read_scope(signals, shots)
    elif origin.is_yaml:
        documents = load(origin)
        for document in documents:
            read = read_omas_mapping if is_omas_mapping(document) else add_yaml_signals
            read(signals, document)
        add_yaml_shots(shots, [each for each in documents if each.kind == "map"])
    elif origin.is_file:
        read_signal_table(signals)
    else:
        _read_typed(signals)
    if not signals.found:
        remedy = "found no signal to read. List one a line, as `tree expression`"
        raise MdsbenchError("\n".join([str(origin.fault(0, remedy)), *origin.notes()]))
    sure = [text for text, is_sure in signals.wildcards.items() if is_sure]
    picks = Picks(wildcards=list(signals.wildcards), sure_wildcards=sure)
    return SignalList(list(signals.found.values()), list(shots.found), origin.notes(), picks)


def sample_to_pick(tree: str | None) -> SignalList:
    """Stands for a sample of the tree. With no tree, it is of an archive's main ones."""
    picks = Picks(is_sample=True, wildcards=[EVERY_NODE], sure_wildcards=[EVERY_NODE])
    return SignalList([Signal(tree_name(tree), EVERY_NODE, EVERY_NODE)], [], [], picks)


def tree_name(typed: str | None) -> str | None:
    """The value of `--tree`, checked."""
    tree = (typed or "").strip().lower() or None
    if tree and not TREE.fullmatch(tree):
        raise MdsbenchError(f"--tree: {shown(tree)} is not a tree's name. Give one, such as efit01")
    return tree


def _read_typed(signals: Signals) -> None:
    source, text = signals.source, signals.source.text.strip()
    if len(text) > 5 * MOST_CHARACTERS:
        raise source.fault(0, "this list is too long. Put it in a file")
    parts = [part for line in syntax.split(text, "\n") for part in syntax.split(line, ",") if part]
    for part in parts:
        if _PATH.fullmatch(part):
            raise source.fault(
                0,
                f"{shown(part)} looks like a path, but there is no such file that can be read. "
                "Give one file, or put brackets around an expression",
            )
    # `signals.cvs` is a well-formed node path too.
    if re.fullmatch(r"[\w.-]+", text) and (meant := _similar_file(text)):
        raise source.fault(
            0,
            f"there is no file {shown(text)}. Did you mean {shown(meant)}? "
            f"If it is a node, write ({text})",
        )
    for part in parts:
        tree, expression = tree_and_expression(part)
        signals.add(0, expression, tree)


def _similar_file(name: str) -> str | None:
    with suppress(OSError):
        files = [path for path in islice(Path().iterdir(), 2000) if _PATH.fullmatch(path.name)]
        names = {path.stem: path.name for path in files} | {path.name: path.name for path in files}
        for close in difflib.get_close_matches(name, names, n=1, cutoff=0.85):
            return names[close]
    return None
