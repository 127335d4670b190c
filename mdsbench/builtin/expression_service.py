"""The server's side of expressions, which thin clients use."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice

import numpy as np

from mdsbench.tdi.loops import CLOSE_ALL, LIST_FILES, NAMES_AT_ONCE

from . import limits, serial
from .descriptors import Descriptor, Value
from .errors import TREE_SUCCESS, BuiltinError, Status, too_big, unsupported
from .evaluator import Evaluator, Functions
from .files import LocalFiles
from .parser import parse
from .reader import TreeReader

RELEASE = "mdsbench builtin"


class ExpressionService:
    """The open trees, variables and compression level of one connection."""

    def __init__(self, folder: LocalFiles, functions: Functions, level: int) -> None:
        self.level = level
        self._folder = folder
        self._trees: dict[tuple[str, int], TreeReader] = {}  # the last is the current one
        self._in_get_many = False
        self._listing: Iterator[str] | None = None
        commands: Functions = {
            "treeopen": self._tree_open,
            "treeclose": self._tree_close,
            "getmanyexecute": self._get_many,
            "mdssetcompression": self._set_compression,
            "mdsshr->mdsrelease": lambda: RELEASE,
            # Every connection has trees of its own already.
            "treeshr->treeuseprivatectx": lambda _: np.int32(0),
            "val": lambda value: value,
        }
        self._evaluator = Evaluator(self._current, {**functions, **commands})

    def evaluate(self, text: str, arguments: Sequence[Descriptor]) -> Value | None:
        # Knowing these two by sight spares us loops, which a peer could make endless.
        if text == LIST_FILES:
            return self._list_files(*arguments[:2])
        if text == CLOSE_ALL:
            count = len(self._trees)
            self.close()
            return np.int32(count)
        compiled = parse(text, arguments)
        return None if compiled is None else self._evaluator.data(compiled)

    def close(self) -> None:
        while self._trees:
            self._trees.popitem()[1].close()

    def _current(self) -> TreeReader:
        if not self._trees:
            raise BuiltinError(Status.TreeNOT_OPEN)
        return next(reversed(self._trees.values()))

    # These two give their status as their value: the request itself succeeds.

    def _tree_open(self, name: Value, shot: Value, _read_only: Value = "") -> Value:
        key = _tree_key(name, shot)
        try:
            reader = self._trees.pop(key) if key in self._trees else TreeReader(*key, self._folder)
        except BuiltinError as error:
            return np.int32(error.status)
        self._trees[key] = reader  # one that was open already becomes the current one again
        if len(self._trees) > limits.OPEN_TREES:
            self._trees.pop(next(iter(self._trees))).close()
        return np.int32(TREE_SUCCESS)

    def _tree_close(self, *which: Value) -> Value:
        key = _tree_key(*which) if which else next(reversed(self._trees), None)
        if key is None or key not in self._trees:
            return np.int32(Status.TreeNOT_OPEN)
        self._trees.pop(key).close()
        return np.int32(TREE_SUCCESS)

    def _list_files(self, pattern: Descriptor = None, width: Descriptor = None) -> str:
        """Whichever folder the pattern names, only the server's own is listed."""
        if not (isinstance(pattern, str) and isinstance(width, np.integer) and 0 < width <= 32):
            raise BuiltinError(Status.TdiINVDTYDSC, "a listing needs a pattern and a width")
        wanted = pattern.rpartition(":")[2][:100]
        self._listing = self._listing or (n for n in self._folder.names() if fnmatchcase(n, wanted))
        names = list(islice(self._listing, NAMES_AT_ONCE))
        if len(names) < NAMES_AT_ONCE:
            self._listing = None
        return "".join(name.rjust(width)[-width:] for name in names)

    def _set_compression(self, level: Value) -> Value:
        previous, self.level = self.level, min(max(_integer(level), 0), 9)
        return np.int32(previous)

    def _get_many(self, request: Value) -> Value:
        if self._in_get_many:
            raise unsupported("GetManyExecute within GetManyExecute")
        queries = serial.unpack(request.tobytes()) if isinstance(request, np.ndarray) else None
        if not isinstance(queries, list):
            raise BuiltinError(Status.TdiINVCLADSC, "GetManyExecute takes a serialized list")
        answers: dict[str, Descriptor] = {}
        size = 0
        self._in_get_many = True
        try:
            for query in queries:
                name, text, arguments = _query(query)
                try:
                    value = self.evaluate(text, arguments)
                except (BuiltinError, OSError) as error:
                    answers[name] = {"error": describe(error)}
                    continue
                answers[name] = {"value": value}
                size += len(value) if isinstance(value, str) else getattr(value, "nbytes", 0)
                if size > limits.ARRAY_BYTES:
                    raise too_big("the size of a getMany answer", limits.ARRAY_BYTES)
        finally:
            self._in_get_many = False
        return np.frombuffer(serial.pack(answers), np.int8)


def describe(error: Exception) -> str:
    """An error's text for a client, kept short since it may quote what the client sent."""
    known = (
        error if isinstance(error, BuiltinError) else BuiltinError(Status.MDSplusERROR, repr(error))
    )
    return str(known)[:500]


def _query(query: Descriptor) -> tuple[str, str, Sequence[Descriptor]]:
    if isinstance(query, dict):
        name, text, arguments = query.get("name"), query.get("exp"), query.get("args")
        if isinstance(name, str) and isinstance(text, str) and isinstance(arguments, list | None):
            return name, text, arguments or ()
    raise BuiltinError(Status.TdiINVCLADSC, "a getMany item needs a name, an exp and args")


def _tree_key(name: Value, shot: Value) -> tuple[str, int]:
    if not isinstance(name, str):
        raise BuiltinError(Status.TdiINVDTYDSC, "the name of a tree must be text")
    return name.strip().lower(), _integer(shot)


def _integer(value: Value) -> int:
    if not isinstance(value, np.integer):
        raise BuiltinError(Status.TdiINVDTYDSC, "an integer is needed")
    return int(value)
