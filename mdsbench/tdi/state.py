"""A connection's state as the server keeps it, and so what each of its expressions means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from mdsbench.model.recent import Recent
from mdsbench.model.recording import Argument, Shot
from mdsbench.model.spans import Span
from mdsbench.tdi import literals, syntax
from mdsbench.tdi.names import BY_NAME, CONTEXT, READS
from mdsbench.tdi.reads import contexts_in, is_variable, outputs_of, read_in, variables_in
from mdsbench.tdi.requests import with_arguments

_OPEN_TREES = 8
_MOST_VARIABLES, _LONGEST_MEANING, _DEEPEST = 1000, 4000, 20
_OPENS = ("treeopen", "treeopenedit", "treeopennew")
_CHANGES = CONTEXT | {*_OPENS, "treequit"}
_BRANCHES = ("if", "if_error", "where", "switch", "conditional", "and", "or", "as_is", "using")
"""These may leave an argument unevaluated, or evaluate it in another tree."""
_ASSIGNMENT = re.compile(r"(_[\w$]*)\s*=(?!=)(.*)", re.S)
_ASSIGNS = re.compile(r"(?<![=!<>])=(?!=)|\+\+|--|<<=|>>=")
_TOP = re.compile(r"\\(\w*::)?top", re.IGNORECASE)
_BY_DEFAULT_NODE = BY_NAME | {"treefindnodewild", "treeabspath", "getdefaultnid"}
_UNKNOWN = "?"
"""Stands in a text for what is not known. No valid expression has it where a value belongs."""


@dataclass
class OpenTree:
    """The server keeps these for each open tree. None is for what we could not follow."""

    shot: Shot | None = None
    default_node: str | None = ""
    time_context: Span | None = field(default_factory=Span)


class Meaning(NamedTuple):
    text: str = ""
    """It is empty where it is not known."""
    is_from_a_variable: bool = False


class _Value(NamedTuple):
    """What a variable holds."""

    text: str
    place: tuple[Shot | None, Span | None] | None
    """The shot and the time context in which it was read, unless it is a constant."""
    is_an_output: bool = False
    """Whether a function set it, as findsig("ip", _tree) does."""


class ConnectionState:
    def __init__(self) -> None:
        self._trees: list[OpenTree] = []  # The last is the current one.
        self._variables: Recent[str, _Value] = Recent(_MOST_VARIABLES)
        self.last_read = OpenTree()
        """The tree in which the last expression got its value, though it may have closed it."""

    @property
    def tree(self) -> OpenTree:
        return self._trees[-1] if self._trees else OpenTree()

    def open(self, shot: Shot | None) -> None:
        """A shot that is open already keeps its default node and its time context."""
        tree = next((each for each in self._trees if shot and each.shot == shot), None)
        self._trees = [each for each in self._trees if each is not tree]
        if not tree:
            tree = OpenTree(shot)
            if len(self._trees) == _OPEN_TREES:  # It takes the oldest's place, and its context.
                tree.time_context = self._trees.pop(0).time_context
        self._trees.append(tree)

    def close(self, shot: Shot | None = None) -> None:
        """With no shot, it closes the current one."""
        closed = [each for each in self._trees if each.shot == shot] if shot else self._trees[-1:]
        self._trees = [each for each in self._trees if all(each is not c for c in closed)]

    def close_all(self) -> None:
        self._trees.clear()

    def follow(
        self, text: str, arguments: Sequence[Argument] | None = (), failed: bool = False
    ) -> Meaning:
        """Does to the state what the expression does, and tells what its value is.

        `arguments` is None if they are not known.
        """
        read, self.last_read = read_in(text), self.tree
        if read and not (read.changes_context or read.uses or read.sets or "$" in text):
            return Meaning(self._known(_bare(self._with_nothing_assigned(_plain(read.text)))))
        code = syntax.without_comments(text.rstrip("\0"))
        code = _with_literals(code, arguments)
        if len(code) > _LONGEST_MEANING or not syntax.is_balanced(code):
            self._lose(text)
            return Meaning()
        if failed and (not read or read.changes_context):
            # Nodes are looked up before anything runs, so most failures leave all as it was.
            self._forget(variables_in(text))
            return Meaning()
        is_held = bool(read and any(self._holds_data(name) for name in read.uses))
        meaning = self._known(self._value(code, 0))
        if not read:  # It may have done anything to the variables that it names.
            self._forget(variables_in(" ".join([text, code])))
            return Meaning()
        if failed:
            self._forget(read.sets)
        return Meaning(meaning, is_held and not read.calls_own_function and not _has_nodes(code))

    def written_out(self, text: str, arguments: Sequence[Argument]) -> str:
        """The text with its arguments and its known variables filled in."""
        return self._filled(_with_literals(text, arguments))

    def _known(self, meaning: str) -> str:
        read = read_in(meaning) if len(meaning) <= _LONGEST_MEANING else None
        is_known = read and not (read.varies or read.changes_context or _has_a_gap(meaning))
        return meaning if is_known and self.tree.time_context is not None else ""

    def _value(self, text: str, depth: int) -> str:
        """Statements are taken in turn, as the server takes them. The last gives the value."""
        if depth > _DEEPEST:
            self._lose(text)
            return _UNKNOWN
        match _statements(text):
            case [text]:
                pass
            case several:
                return [_UNKNOWN, *(self._value(each, depth + 1) for each in several)][-1]
        if inner := syntax.inside_brackets(text):
            return self._value(inner, depth + 1)
        if assignment := _ASSIGNMENT.fullmatch(text):
            value = self._value(assignment[2], depth + 1)
            self._assign(assignment[1].lower(), value)
            return value
        call = syntax.whole_call(text.removeprefix("TreeShr->"))
        if call and call.name in _CHANGES:
            self._change(
                call.name, [self._value(each or "*", depth + 1) for each in call.arguments]
            )
            return _UNKNOWN
        if not (_ASSIGNS.search(syntax.masked(text)) or _changes_context(text)):
            return _bare(self._with_nothing_assigned(text))
        if call and call.name in READS and call.name not in _BRANCHES:
            values = [
                each and syntax.operand(self._value(each, depth + 1)) for each in call.arguments
            ]
            return f"{call.function.text}({','.join(values)})"
        self._lose(text)
        return _UNKNOWN

    def _with_nothing_assigned(self, text: str) -> str:
        default_node = self.tree.default_node
        if self._trees and self.last_read is not self.tree and _has_nodes(text):
            self.last_read = self.tree
        if default_node != "" and _needs_the_default_node(text, is_known=bool(default_node)):
            self._forget(self._outputs_in(text))
            return _UNKNOWN
        outputs = self._outputs_in(text)
        text = self._filled(syntax.under(default_node or "", text), outputs)
        for name in outputs:
            self._variables[name] = _Value(f"({text},{name})", self._place, is_an_output=True)
        return text

    def _outputs_in(self, text: str) -> frozenset[str]:
        """The variables that a function sets. A site's own is taken to leave assigned ones."""
        held = ((name, self._variables.get(name)) for name in _given_to_own_functions(text))
        unassigned = (name for name, value in held if not value or value.is_an_output)
        return _set_by_stock_reads(text).union(unassigned)

    def _filled(self, text: str, outputs: frozenset[str] = frozenset()) -> str:
        tokens = [each for each in _variables_of(text) if each.word not in outputs]
        return syntax.replaced(text, {each: self._term_for(each, text) for each in tokens})

    def _term_for(self, variable: syntax.Token, text: str) -> str:
        value = self._variables.get(variable.word)
        if not value or value.place not in (None, self._place):
            return _UNKNOWN
        around = text[: variable.start].rstrip()[-1:] + text[variable.end :].lstrip()[:1]
        is_alone = around in ("", "()", "(,", ",)", ",,")
        return syntax.operand(value.text) if is_alone else syntax.as_a_term(value.text)

    @property
    def _place(self) -> tuple[Shot | None, Span | None]:
        return self.tree.shot, self.tree.time_context

    def _holds_data(self, name: str) -> bool:
        value = self._variables.get(name)
        return bool(value and value.place)

    def _assign(self, name: str, value: str) -> None:
        is_constant = not re.search(r"[\w$]\s*\(|\$", syntax.masked(value)) and not _has_nodes(
            value
        )
        kept = value if len(value) <= _LONGEST_MEANING else _UNKNOWN
        self._variables[name] = _Value(kept, None if is_constant else self._place)

    def _change(self, function: str, values: list[str]) -> None:
        tree = self.tree
        if function in _OPENS:
            self.open(literals.shot_in(values))
            self.last_read = self.tree
        elif function in ("treeclose", "treequit"):
            self.close(literals.shot_in(values))
        elif function == "settimecontext":
            tree.time_context = literals.span_in(values[:3])
        elif function == "setdefaultnid":
            tree.default_node = "" if values == ["0"] else None
        else:
            tree.default_node = _from_the_top(literals.text_in("".join(values)), tree.default_node)

    def _forget(self, names: frozenset[str]) -> None:
        for name in names:
            if value := self._variables.get(name):
                self._variables[name] = _Value(_UNKNOWN, self._place, value.is_an_output)

    def _lose(self, text: str) -> None:
        """We cannot tell what the text did, so all that it could have changed is unknown."""
        read = read_in(text)
        self._forget(read.sets if read else variables_in(text))
        contexts = contexts_in(text)
        if "tree" in contexts:
            self.open(None)
        if "time" in contexts:
            self.tree.time_context = None
        if "default" in contexts:
            self.tree.default_node = None


def _with_literals(text: str, arguments: Sequence[Argument] | None) -> str:
    written = [literals.written(each) or _UNKNOWN for each in arguments or ()]
    return with_arguments(text, [*written, *[_UNKNOWN] * text.count("$")]) if "$" in text else text


def _from_the_top(path: str | None, default_node: str | None) -> str | None:
    if not path or not re.fullmatch(r"[\\.:]?[\w$.:]+", path := path.strip()):
        return None
    if path.startswith("\\"):
        return "" if _TOP.fullmatch(path) and not re.match(r"\\\w+::", path) else path
    if default_node is None:
        return None
    return (default_node or "\\TOP") + ("" if path[0] in ".:" else ":") + path


@lru_cache(maxsize=4096)
def _statements(text: str) -> tuple[str, ...]:
    return tuple(
        each for line in syntax.split(text, ";") for each in syntax.split(line, ",") if each
    )


def _plain(text: str) -> str:
    """With no variable to pass anything on, only the last statement counts."""
    return (_statements(text) or (text,))[-1]


@lru_cache(maxsize=4096)
def _bare(text: str) -> str:
    for _ in range(_DEEPEST):
        inner = syntax.inside_brackets(text)
        if not inner or len(_statements(inner)) != 1:
            break
        text = _statements(inner)[0]
    return text


@lru_cache(maxsize=4096)
def _variables_of(text: str) -> tuple[syntax.Token, ...]:
    return tuple(each for each in syntax.tokens_in(text) if is_variable(each, text))


@lru_cache(maxsize=4096)
def _given_to_own_functions(text: str) -> frozenset[str]:
    calls = (call for call in syntax.calls_in(text) if call.name not in READS)
    given = (each.lower() for call in calls for each in call.arguments)
    return frozenset(each for each in given if re.fullmatch(r"_[\w$]*", each))


@lru_cache(maxsize=4096)
def _set_by_stock_reads(text: str) -> frozenset[str]:
    return frozenset(each.lower() for call in syntax.calls_in(text) for each in outputs_of(call))


@lru_cache(maxsize=4096)
def _has_a_gap(text: str) -> bool:
    return bool(re.search(r"(?:^|[^\w$)\]§.\s])\s*\?", syntax.masked(text)))


def _has_nodes(text: str) -> bool:
    return bool(syntax.nodes_in(text)) or any(c.name in BY_NAME for c in syntax.calls_in(text))


def _changes_context(text: str) -> bool:
    """Strings count only where something may run them, as Tcl does."""
    return bool(contexts_in(syntax.masked(text) if read_in(text) else text))


def _needs_the_default_node(text: str, is_known: bool) -> bool:
    """Whether it has a path that we cannot make start from the top."""
    tokens = syntax.tokens_in(text)
    if any(each.word == "$default" for each in tokens):
        return True
    for call in syntax.calls_in(text):
        path = literals.text_in("".join(call.arguments[:1]))
        is_by_text = call.name in ("using", "getdefaultnid") or (path and path[0] != "\\")
        if call.name in _BY_DEFAULT_NODE and is_by_text:
            return True
    return not is_known and syntax.under("\\TOP", text) != text
