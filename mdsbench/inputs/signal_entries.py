"""From what a user wrote for one signal to its tree and its TDI."""

import re

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.cells import is_error
from mdsbench.inputs.source import Source, shown
from mdsbench.model.plan import Signal
from mdsbench.model.spans import Span
from mdsbench.tdi import syntax
from mdsbench.tdi.reads import NotAReadError, examine_signal, harm
from mdsbench.tdi.wildcards import wildcard_in

MOST_SIGNALS = 100_000
MOST_CHARACTERS = 4_000
PTDATA = "ptdata"
TREE = re.compile(r"[A-Za-z][\w$-]{0,62}", re.ASCII)
NODE = re.compile(r"\\*[.:]?[\w$]+(?:(?:::|[.:])[\w$]+)*", re.ASCII)
EXPRESSION_ROLES = (
    *("expression", "expr", "tdi", "node", "path", "fullpath", "tag"),
    *("pointname", "point", "signal"),
)
"""The headers and keys that may hold an expression, with the surest first."""
_TREE_FIRST = re.compile(
    rf"(?!(?:public|private|fun|not|if|for|while)\b)({TREE.pattern}) +"
    rf"(?!(?:{syntax.OPERATORS}) )(?=[.:]?[A-Za-z_\\$\"]|[.:][*%?]|\*\*\*|\*$)(.*)",
    re.I | re.A,
)
_TREE_SLASH_NODE = re.compile(r"([A-Za-z]\w*)/(\\?[.:]?[A-Za-z][\w$.:/]*)", re.ASCII)
_OWN_TREE = re.compile(r"\\([A-Za-z]\w*)::", re.ASCII)
_POINT = re.compile(r"\\*([\w+.-]+)", re.ASCII)
_POINT_FUNCTION = re.compile(r"pt(?:data|head)")
_PLACEHOLDER = re.compile(r"\{\w*\}|(?<![\w$])\$(?![A-Za-z_])")
_FOREIGN = re.compile(r"[^\s!-~§]")


class Signals:
    """Collects signals in order, without repeats and without those that write."""

    def __init__(self, source: Source, tree: str | None) -> None:
        self.source = source
        self.tree = tree
        self.found: dict[tuple[str | None, str], Signal] = {}
        self.wildcards: dict[str, bool] = {}
        """The entries that may be wildcards, and whether each can be nothing else."""
        self._listed = 0
        self._variables: frozenset[str] = frozenset()
        """The variables that the signals so far have set."""

    def add(
        self, line: int, text: str, tree: str = "", name: str = "", span: Span | None = None
    ) -> None:
        if error := next(filter(is_error, (text.strip(), tree.strip())), None):
            self.source.note(line, f"ignored a row with no signal: {shown(error)} is an error cell")
            return
        text, tree, name = text.strip(), tree.strip().lower(), "" if is_error(name) else name
        if set(syntax.masked(text)) == {"§"}:  # quoted once too often: nobody times a constant
            text = text[1:-1].strip()
        if self._is_sure_wildcard(path := _tidied_wildcard(text), tree):
            self._add_wildcard(line, path, tree, span)
            return
        self._check(line, text, tree)
        if why := harm(text):
            self._leave_out(line, text, f"{why}, which could change the server")
            return
        expression = _tidied(text)
        if not syntax.is_balanced(expression):
            raise self.source.fault(
                line,
                f"{shown(text)} has an unmatched bracket or quote. Close it, "
                "or quote the whole expression if a comma has split it",
            )
        code = syntax.masked(expression)
        if _PLACEHOLDER.search(code):
            raise self.source.fault(
                line, f"{shown(text)} has a placeholder that nothing fills. The shot is $SHOT"
            )
        if (tree or self.tree) == PTDATA and (point := _POINT.fullmatch(expression)):
            expression, name = f'ptdata2("{point[1]}", $SHOT)', name or point[1]
        if why := syntax.slip(expression):
            raise self.source.fault(
                line,
                f"{shown(text)} is not TDI: it {why}. "
                "Write a signal as `tree expression`, and put # before any other text",
            )
        chosen = tree or self._tree_for(line, text, expression)
        if chosen == PTDATA and syntax.nodes_in(expression):
            raise self.source.fault(
                line,
                f"{shown(text)} is not a point's name, and PTDATA has no nodes. "
                'In an expression, write each point as ptdata2("name")',
            )
        try:
            read = examine_signal(expression, self._variables)
        except NotAReadError as error:
            self._leave_out(line, text, str(error))
            return
        self._variables |= read.sets
        expression = read.text.strip()
        signal = Signal(
            None if chosen == PTDATA else chosen, expression, name.strip() or text, span
        )
        if signal.tree and wildcard_in(expression) and not _variables_in(expression):
            self.wildcards[expression] = False
        # Node names ignore case. Strings may not.
        key = (signal.tree, expression if "§" in code else expression.lower())
        if self.found.setdefault(key, signal) is not signal:
            self.source.note(line, f"dropped {shown(signal.name)}, listed before")

    def _is_sure_wildcard(self, text: str, tree: str) -> bool:
        """A*_B is arithmetic only if an earlier signal has set that variable."""
        if len(text) > MOST_CHARACTERS or (tree or self.tree) == PTDATA:
            return False
        wildcard = wildcard_in(text)
        if not wildcard or text in ("...", ":::", "?", "??", "???", "%"):  # These fill gaps.
            return False
        return wildcard.operands is None or not _variables_in(text) <= self._variables

    def _add_wildcard(self, line: int, text: str, tree: str, span: Span | None) -> None:
        self._check(line, "TOP", tree)
        own = _OWN_TREE.match(text)
        if not (chosen := tree or (own[1].lower() if own else self.tree)):
            raise self.source.fault(
                line, f"the wildcard {shown(text)} names no tree. Give --tree, or write it before"
            )
        signal = Signal(chosen, text, text, span)
        if self.found.setdefault((chosen, text.lower()), signal) is signal:
            self.wildcards[text] = True

    def _leave_out(self, line: int, text: str, why: str) -> None:
        self.source.note(line, f"left out {shown(text)}: it {why}", urgent=True)

    def _check(self, line: int, text: str, tree: str) -> None:
        self._listed += 1
        if self._listed > MOST_SIGNALS:
            raise MdsbenchError(f"{self.source.name} has over {MOST_SIGNALS:,} signals. Use fewer")
        if len(text) > MOST_CHARACTERS:
            why = f"an expression is over {MOST_CHARACTERS:,} characters. Is it the right file?"
        elif _PLACEHOLDER.search(tree):
            why = f"the tree {shown(tree)} is a placeholder that nothing fills. Write its name"
        elif tree and not TREE.fullmatch(tree):
            why = f"{shown(tree)} is not a tree's name. Give the tree, then the expression"
        elif not re.search(r"[A-Za-z]", text):
            why = f"{shown(text)} names no node or function. Is this a list of signals?"
            if (tree == PTDATA and _POINT.fullmatch(text)) or (
                text.startswith("\\") and NODE.fullmatch(text)
            ):
                return
        elif _FOREIGN.search(syntax.masked(text)) or not "".join(text.split()).isprintable():
            why = f"{shown(text)} has a character that TDI lacks. Retype it, or put # before text"
        else:
            return
        raise self.source.fault(line, why)

    def _tree_for(self, line: int, text: str, expression: str) -> str | None:
        """The tree of an entry that was given none. It is None if the entry names no node."""
        nodes = syntax.nodes_in(expression)
        if own := _OWN_TREE.search(syntax.masked(expression)):
            return own[1].lower()
        calls = syntax.calls_in(expression)
        if not nodes and any(_POINT_FUNCTION.search(call.name) for call in calls):
            return None
        if slashed := _TREE_SLASH_NODE.fullmatch(text):
            remedy = f"If {slashed[1]} is a tree, write `{slashed[1]} {slashed[2]}`"
            if self.tree in (None, slashed[1].lower()):
                raise self.source.fault(line, f"in TDI, {shown(text)} is a division. {remedy}")
            self.source.note(line, f"took {shown(text)} for a division. {remedy}", urgent=True)
        if self.tree is None and nodes:
            path = "" if self.source.is_file or "\\" in text else "is not a file, and "
            raise self.source.fault(
                line, f"{shown(text)} {path}names no tree. Give --tree, or write \\TREE::TAG"
            )
        return self.tree


def why_not_listed(signals: list[Signal]) -> str | None:
    """Why no list could have given these signals, if none could. A result may come from anyone."""
    variables: frozenset[str] = frozenset()
    for signal in signals:
        if signal.tree is not None and not TREE.fullmatch(signal.tree):
            return f"has the tree {shown(signal.tree)}, which is no tree's name"
        try:
            read = examine_signal(signal.expression, variables)
        except NotAReadError as error:
            return str(error)
        if read.text != signal.expression:  # Releases differ on where a comment ends.
            return "has a comment in it"
        variables |= read.sets
    return None


def tree_and_expression(text: str) -> tuple[str, str]:
    """Splits `tree expression` at its first space. The tree is empty if the text has none."""
    match = _TREE_FIRST.fullmatch(text)
    return (match[1], match[2]) if match else ("", text)


def role_of(heading: str) -> str:
    """A column's header or a YAML key, without the usual variations of its spelling."""
    if set(heading) & set("\\.(") or is_error(heading):
        return "?"  # It is an expression, or a cell such as #NAME?.
    word = re.sub(r"[\W_]", "", heading.lower())
    word = re.sub(r"^(mds(plus)?|tdi(?=ex))", "", word).removesuffix("s")
    if word == "signalname":
        return "signal"
    return re.sub(r"^(tree|node|tag)(name|path)$", r"\1", word)


def _variables_in(text: str) -> set[str]:
    return {token.word for token in syntax.tokens_in(text) if token.kind == "variable"}


def _tidied_wildcard(text: str) -> str:
    return re.sub(r"^\\+|^(?=\w+::\w)", r"\\", text)


def _tidied(text: str) -> str:
    text = re.sub(r"\$?\{(?:shot|pulse)\}|\$shot\b", "$SHOT", text, flags=re.I)
    # Tags copied out of Python or C keep their doubled backslash.
    for match in reversed(list(re.finditer(r"\\{2,}", syntax.masked(text)))):
        text = text[: match.start() + 1] + text[match.end() :]
    if NODE.fullmatch(text) and "::" in text and not text.startswith("\\"):
        text = "\\" + text
    ends = [call.bounds[-1] for call in syntax.calls_in(text) if _lacks_shot(call)]
    for end in reversed(ends):
        text = f"{text[:end].rstrip()}, $SHOT{text[end:]}"
    return text


def _lacks_shot(call: syntax.Call) -> bool:
    """Whether it reads a point by its name alone, as ptdata2("ip") does."""
    if not call.name.endswith(("ptdata", "ptdata2")) or len(call.arguments) != 1:
        return False
    return [token.kind for token in syntax.tokens_in(call.arguments[0])] == ["string"]
