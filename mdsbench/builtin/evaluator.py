"""Evaluation of descriptors: TDI's variables, node references and function calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Protocol

import numpy as np

from . import arithmetic, limits, serial
from .descriptors import (
    Compressed,
    Descriptor,
    Dtype,
    Ident,
    Nid,
    NodePath,
    Opcode,
    RecordDescriptor,
    Value,
    as_value,
    name_of,
)
from .errors import REFUSAL, BuiltinError, Status, corrupt, too_big, too_deep, unsupported

Functions = Mapping[str, Callable[..., Value]]
NO_FUNCTIONS: Functions = MappingProxyType({})


class Nodes(Protocol):
    """What evaluation needs of a tree."""

    shot: int

    def find(self, path: str) -> int: ...

    def record(self, nid: int) -> Descriptor: ...


class Evaluator:
    """The TDI state of one connection or one Tree. `tree` gives the tree that is now open."""

    def __init__(self, tree: Callable[[], Nodes], functions: Functions) -> None:
        self._tree = tree
        self._functions = functions
        self._variables: dict[str, Value] = {}
        # What stored records assign lasts for one evaluation only. Otherwise `_data = ...`
        # in a node would keep its array alive in every idle connection.
        self._node_variables: dict[str, Value] = {}
        self._raw: list[Descriptor] = []  # $VALUE of each signal under evaluation
        self._depth = self._nodes_entered = self._steps = 0

    def data(self, item: Descriptor) -> Value:
        """Reduce `item` to a number, an array or text."""
        with self._step():
            return self._reduce(self._resolve(item))

    def _resolve(self, item: Descriptor) -> Descriptor:
        """Follow references and run functions, but leave signals and compressed arrays whole."""
        match item:
            case Ident(name):
                return self._variable(name.upper())
            case NodePath(path):
                return self._node(self._tree().find(path))
            case Nid(number):
                return self._node(number)
            case RecordDescriptor(Dtype.FUNCTION, slots, int(opcode)):
                with self._step():
                    return self._function(opcode, slots)
        return item

    @contextmanager
    def _step(self) -> Iterator[None]:
        # Depth stops a loop of references; the count stops nodes that each use the next twice.
        if self._depth >= limits.EVALUATION_DEPTH:
            raise too_deep("an expression, or a loop of node references,", limits.EVALUATION_DEPTH)
        if self._steps >= limits.ITEMS:
            raise too_big("the number of steps in an evaluation", limits.ITEMS)
        self._depth += 1
        self._steps += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self._steps = 0
                self._node_variables.clear()

    def _reduce(self, item: Descriptor) -> Value:
        match item:
            case str() | np.ndarray() | np.generic():
                return item
            case Compressed():
                return item.expand()
            case RecordDescriptor(Dtype.WITH_UNITS | Dtype.PARAMETER, (value, *_)):
                return self.data(value)
            case RecordDescriptor(Dtype.SIGNAL, (value, raw, *_)):
                self._raw.append(raw)
                try:
                    return self.data(value)
                finally:
                    self._raw.pop()
            case RecordDescriptor():
                raise unsupported(f"data() of a record of dtype {name_of(Dtype, item.dtype)}")
            case None:
                raise BuiltinError(Status.TdiMISS_ARG, "a value is missing")
        raise unsupported(f"data() of a {type(item).__name__}")

    def _node(self, nid: int) -> Descriptor:
        self._nodes_entered += 1
        try:
            with self._step():
                return self._resolve(self._tree().record(nid))
        finally:
            self._nodes_entered -= 1

    def _function(self, opcode: int, slots: Sequence[Descriptor]) -> Descriptor:
        match opcode, slots:
            case _, [operand] if opcode in arithmetic.UNARY:
                return arithmetic.unary(opcode, self.data(operand))
            case _, [left, right] if opcode in arithmetic.BINARY:
                return arithmetic.binary(opcode, self.data(left), self.data(right))
            case Opcode.DATA, [operand]:
                return self.data(operand)
            case Opcode.COMMA | Opcode.STATEMENT, [*earlier, last]:
                for item in earlier:
                    self._resolve(item)
                return self._resolve(last)
            case Opcode.EQUALS, [Ident(name), value]:
                return self._assign(name.upper(), self.data(value))
            case Opcode.SHOT, []:
                return np.int32(self._tree().shot)
            case Opcode.VALUE, []:
                if not self._raw:
                    raise unsupported("$VALUE outside a signal")
                return self._resolve(self._raw[-1])
            case Opcode.EXT_FUNCTION, [None, str(name), *operands]:
                return self._external(name, operands)
            case Opcode.EXT_FUNCTION, [str(library), str(name), *operands]:
                return self._external(f"{library}->{name}", operands)
            case Opcode.EXT_FUNCTION, _:
                raise corrupt("a function call names no function")
        raise unsupported(f"TDI opcode {name_of(Opcode, opcode)} with {len(slots)} operands")

    def _variable(self, name: str) -> Value:
        for scope in self._node_variables, self._variables:
            if name in scope:
                return scope[name]
        raise BuiltinError(Status.TdiUNKNOWN_VAR, name)

    def _assign(self, name: str, value: Value) -> Value:
        self._node_variables.pop(name, None)
        scope = self._node_variables if self._nodes_entered else self._variables
        held = [value, *(other for key, other in scope.items() if key != name)]
        if len(held) > limits.VARIABLES:
            raise too_big("the number of variables", limits.VARIABLES)
        if sum(item.nbytes for item in held if isinstance(item, np.ndarray)) > limits.MESSAGE_BYTES:
            raise too_big("the size of all variables", limits.MESSAGE_BYTES)
        scope[name] = value
        return value

    def _external(self, name: str, operands: Sequence[Descriptor]) -> Descriptor:
        match name.lower(), operands:
            case "serializeout", [operand]:
                return np.frombuffer(serial.pack(self._resolve(operand)), np.uint8)
            # MDSplus looks up a bare name as it compiles, so before a TreeOpen in the same
            # request has run. This is the way to name a node there that works with both.
            case "build_path", [operand]:
                if not isinstance(path := self.data(operand), str):
                    raise BuiltinError(Status.TdiINVDTYDSC, "build_path takes text")
                return self._resolve(NodePath(path))
        function = self._functions.get(name.lower())
        if function is None:
            # MDSplus's status for a function it cannot find.
            raise BuiltinError(Status.TdiUNKNOWN_VAR, f"{REFUSAL}the function {name}")
        arguments = [self.data(operand) for operand in operands]
        try:
            return as_value(function(*arguments))
        except (BuiltinError, OSError):
            raise
        except Exception as error:  # a stored record or a peer chose the arguments
            raise BuiltinError(Status.MDSplusERROR, f"{name} failed: {error!r}") from error
