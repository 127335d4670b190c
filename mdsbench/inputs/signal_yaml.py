"""Signals in YAML or JSON: mdsh5's layout, or entries that each give a tree and a node."""

from mdsbench.inputs.shot_numbers import Shots, is_grouped, words
from mdsbench.inputs.signal_entries import (
    EXPRESSION_ROLES,
    NODE,
    PTDATA,
    Signals,
    role_of,
    tree_and_expression,
)
from mdsbench.inputs.signal_resample import Resampling
from mdsbench.inputs.source import Source, shown
from mdsbench.inputs.yaml_nodes import Node
from mdsbench.tdi.wildcards import wildcard_in

_MDSH5 = ("trees", "point_names", "shot_numbers", "shots", "resample")
_TYPES = ("", "mds", "mdsplus", "tdi", PTDATA)
_SURE_KEYS = ("node", "expression", "expr", "tdi", PTDATA)


def add_yaml_shots(shots: Shots, documents: list[Node]) -> None:
    source = shots.source
    for document in documents:
        lists = document.get("shot_numbers") + document.get("shots")
        for listed in [document] if document.kind == "list" else lists:
            for item in listed.items():
                if item.kind == "map" and item.get("search_shots"):
                    why = "left out search_shots: its condition is Python, which is never run"
                    source.note(item.line, why, urgent=True)
                    continue
                text = _text(source, item)
                if not text:  # YAML takes a bare #N/A for a comment.
                    source.note(item.line, "ignored an empty entry")
                whole = text.isdigit() or is_grouped(text)
                for word in [text] if whole else words(text.replace(",", " ")):
                    shots.add(item.line, word)


def add_yaml_signals(signals: Signals, document: Node) -> None:
    if document.get("trees") or document.get("point_names"):
        _read_mdsh5(signals, document)
    elif document.kind == "text" and document.text:
        raise signals.source.fault(
            document.line, "this is plain text, not YAML. Give the file's name a .txt ending"
        )
    else:
        read_definitions(signals, document)


def _text(source: Source, node: Node) -> str:
    if node.kind == "escaped":
        raise source.fault(
            node.line,
            f"in double quotes, YAML takes the backslash of {shown(node.text)} for an escape. "
            "Use single quotes",
        )
    if node.kind != "text":
        raise source.fault(
            node.line, f"found a {node.kind} where one value belongs. Put it in single quotes"
        )
    return node.text.strip()


def _read_mdsh5(signals: Signals, document: Node) -> None:
    source = signals.source
    resampling = Resampling(source, document)
    used = (*_MDSH5, "rescale") if resampling.span else _MDSH5
    others = [key.text for key, _ in document.pairs() if key.text.lower() not in used]
    if others:
        more = f" and {len(others) - 12} more" if len(others) > 12 else ""
        source.note(0, "ignored the settings " + ", ".join(map(shown, others[:12])) + more)
    names = [name for listed in document.get("point_names") for name in listed.items()]
    trees = [tree for listed in document.get("trees") for tree in listed.items()]
    maps = [tree for tree in trees if tree.kind == "map"]
    for tree, listed in (pair for each in maps for pair in each.pairs()):
        if not listed.items():
            source.note(tree.line, f"the tree {shown(tree.text)} lists no signal")
        for name in listed.items():
            _add_point(signals, _text(source, tree), name, resampling)
    plain = [_text(source, tree) for tree in trees if tree.kind != "map"]
    if (plain and not names) or len(plain) not in (0, 1, len(names)):
        raise source.fault(
            trees[0].line,
            f"{len(plain)} trees for {len(names)} point_names. List the names under each tree",
        )
    for index, name in enumerate(names):
        _add_point(signals, plain[index % len(plain)] if plain else "", name, resampling)


def _add_point(signals: Signals, tree: str, node: Node, resampling: Resampling) -> None:
    name = _text(signals.source, node)
    if not name:
        signals.source.note(node.line, "ignored an empty entry")
        return
    is_name = NODE.fullmatch(name) or ((wildcard := wildcard_in(name)) and not wildcard.operands)
    is_tag = is_name and name[0] not in "\\.:$*" and tree.lower() != PTDATA
    signals.add(node.line, "\\" + name if is_tag else name, tree, name, resampling.span_in(tree))


def read_definitions(signals: Signals, group: Node, tree: str = "") -> None:
    """Reads a map or a list of entries. `tree` is the one that an enclosing map names."""
    source = signals.source
    entries = [("", item) for item in group.items()] if group.kind != "map" else []
    entries += [(key.text, value) for key, value in group.pairs()]
    trees = [each for name, each in entries if role_of(name) == "tree" and each.kind == "text"]
    tree = trees[0].text if trees else tree
    for name, entry in entries:
        if name.lower() in ("shot_numbers", "shots") and not entry.get("node"):
            continue
        if role_of(name) == "tree" and entry.kind == "text":
            continue
        if expression_key(entry):
            _add_definition(signals, name, entry, tree)
            read_definitions(signals, _entries_within(entry), tree)
        elif group.kind != "map" and entry.kind == "text" and not entry.text:
            source.note(entry.line, "ignored an empty entry")
        elif group.kind != "map" and entry.kind != "map":
            own_tree, expression = tree_and_expression(_text(source, entry))
            signals.add(entry.line, expression, own_tree or tree)
        elif name.lower() == "signals" or _holds_definitions(entry):
            read_definitions(signals, entry, tree)
        else:
            why = "it has none of the keys `node`, `expression`, `tdi` and `ptdata`"
            source.note(entry.line, f"ignored {shown(name)}: {why}")


def _entries_within(entry: Node) -> Node:
    """The signals that an entry holds besides its own, with its tree."""
    pairs = [
        (key, value)
        for key, value in entry.pairs()
        if expression_key(value)
        or (key.text.lower() == "signals" and value.kind != "text")
        or (role_of(key.text) == "tree" and value.text)
    ]
    return Node(entry.line, "map", children=[node for pair in pairs for node in pair])


def _holds_definitions(entry: Node) -> bool:
    return bool(entry.get("signals")) or any(expression_key(each) for _, each in entry.pairs())


def expression_key(entry: Node) -> str | None:
    """The key of the entry that holds its signal, in lower case."""
    filled = {role_of(key.text): key.text.lower() for key, value in entry.pairs() if value.text}
    # Any settings may have a key such as `path`. Beside a tree, it can only be a node's.
    roles = [*_SURE_KEYS, *EXPRESSION_ROLES] if "tree" in filled else _SURE_KEYS
    if found := [filled[role] for role in roles if role in filled]:
        return found[0]
    # An empty value or a list under one of these is still meant for a signal.
    meant = [key for key in ("node", "expression") for each in entry.get(key) if each.kind != "map"]
    return meant[0] if meant else None


def _add_definition(signals: Signals, name: str, entry: Node, tree: str) -> None:
    def field(key: str) -> str:
        values = {_text(signals.source, value) for value in entry.get(key)}
        if len(values) > 1:
            raise signals.source.fault(entry.line, f"{shown(name)} has `{key}` twice. Keep one")
        return values.pop() if values else ""

    key = expression_key(entry) or ""
    kind, text = field("type").lower(), field(key)
    tree_keys = [each.text.lower() for each, _ in entry.pairs() if role_of(each.text) == "tree"]
    if kind not in _TYPES:
        why = f"ignored {shown(name)}: its type {shown(kind)} is neither MDS nor PTDATA"
        signals.source.note(entry.line, why)
    elif not text:
        signals.source.note(entry.line, f"ignored {shown(name)}: its `{key}` is empty")
    elif PTDATA in (kind, role_of(key)):
        signals.add(entry.line, text, PTDATA, name or field("name"))
    else:
        own_tree = field("tree") or (field(tree_keys[0]) if tree_keys else "")
        signals.add(entry.line, text, own_tree or tree, name or field("name"))
