"""Operators in place, such as `t += x`, on the immutable arrays: Tensors and Vectors.

They give a new value, which Python binds to the name. NumPy would change the array itself, so a
function is refused if it could tell the difference.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from mlir import ir

from castir._native.queries import find_ops
from castir.builder.casts import cast
from castir.builder.scope import active, current_scope, make
from castir.builder.tensor.broadcasting import show
from castir.builder.tensor.value import Tensor, as_array, with_dims
from castir.builder.vector import Vector
from castir.errors import BuildError, entry_point, traceback_at

_OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
    "matmul",
]
_MARKER, _MARK = "builtin.unrealized_conversion_cast", "castir.updated"
_ARRAYS = (ir.RankedTensorType.static_typeid, ir.VectorType.static_typeid)
# What NumPy gives as a view of the first operand, as ops and as the bodies of generics.
_VIEWS = frozenset(
    {f"tensor.{name}" for name in ("cast", "extract_slice", "expand_shape", "collapse_shape")}
    | {"linalg.transpose", "linalg.broadcast", "vector.extract", "vector.extract_strided_slice"}
    | {"vector.shuffle", "arith.bitcast", "complex.re", "complex.im", "linalg.yield"}
)
_CALLERS = "an argument or a MemRef"  # Stands for all the memory that outlives a function.


def require_same_kind(name: str, result: Any, target: Any) -> None:
    """Raise unless NumPy would store elements of the class `result` in place in `target`."""
    if not np.can_cast(result.dtype.numpy, target.dtype.numpy, "same_kind"):
        raise TypeError(
            f"cannot store the {result.dtype} result of {name} in place "
            f"in an array of {target.dtype}"
        )


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    compute = getattr(operator, f"__{name}__")

    def update(target: Any, other: Any) -> Any:
        result = compute(target, as_array(other))
        if current_scope().is_pass:
            return result
        require_same_kind(name, result._element, target)
        units = [[size == 1 for size in x._dims] for x in (target, result)]
        if units[0] != units[1]:
            shapes = f"{show(result._dims)} in place in one of {show(target._dims)}"
            raise ValueError(f"cannot store an array of shape {shapes}")
        if active.function is None:
            raise BuildError("an operator in place needs a ct.Builder's function; write t = t + x")
        result = target._type.container(cast(result, target._element))
        result = result if target._is_register else with_dims(result, target._dims)
        make(None, _MARKER, (target, result), {_MARK: ir.UnitAttr.get()})
        active.function.on_end[_check_updates] = None
        return result

    return entry_point(update)


class _Fact(NamedTuple):
    """What NumPy would have in place of a value."""

    memory: frozenset[object]  # The values in whose memory it may lie.
    changed_by: str | None = None  # The line of a later update, which NumPy would show in it.


_Facts = dict[Any, _Fact]


def _either(facts: Sequence[_Fact]) -> _Fact:
    memory = frozenset[object]().union(*(fact.memory for fact in facts))
    return _Fact(memory, next((f.changed_by for f in facts if f.changed_by is not None), None))


def _joined(*paths: Sequence[_Fact]) -> list[_Fact]:
    return list(map(_either, zip(*paths, strict=True)))


def _merge(paths: Sequence[_Facts]) -> _Facts:
    values = {value for facts in paths for value in facts}
    return {value: _either([facts[value] for facts in paths if value in facts]) for value in values}


def _line(op: Any) -> str:
    at = op.location
    return f"{at.filename}:{at.start_line}" if at.is_a_file() else str(at)


def _refusal(line: str, reason: str) -> BuildError:
    file, _, number = line.rpartition(":")
    error = BuildError(
        f"{line}: in NumPy this operator in place would also change {reason}, but a "
        "Tensor or a Vector is immutable; write t = t + x, or work on t.copy()"
    )
    is_place = number.isdecimal()
    return error.with_traceback(traceback_at(file, int(number), "<update>") if is_place else None)


class _Walk:
    """Follows a function as NumPy would run it, to find what would see an update in place."""

    def __init__(self, function: Any, callers: Sequence[Any] = ()) -> None:
        self.function, self.callers = function, (*callers, function)
        self.facts: _Facts = {}
        self._carried: dict[Any, list[_Fact]] = {}  # By loop: what any of its turns may start with.

    def _of(self, values: Any) -> list[_Fact]:
        return [self.facts.get(ir.Value(value), _Fact(frozenset())) for value in values]

    def _define(self, values: Any, facts: Sequence[_Fact]) -> None:
        for value, fact in zip(values, facts, strict=False):
            if value.type.typeid in _ARRAYS:
                plain: Any = ir.Value(value)
                self.facts[plain] = fact if fact.memory else _Fact(frozenset([plain]))

    def block(self, block: Any, arguments: Sequence[_Fact] = ()) -> list[_Fact]:
        """Follow a block, and return the facts of what it yields."""
        self._define(block.arguments, arguments)
        *ops, last = (op.operation for op in block.operations)
        for op in ops:
            self._define(op.results, self._op(op))
        if last.name == "func.return":
            self._read(last)
        return self._of(last.operands)

    def _read(self, op: Any) -> None:
        for fact in self._of(op.operands):
            if fact.changed_by is not None:
                raise _refusal(fact.changed_by, f"the array that {_line(op)} reads")

    def _op(self, op: Any) -> Sequence[_Fact]:
        if op.name == "scf.if":
            return self._branches(op)
        if op.name in ("scf.for", "scf.while"):
            return self._loop(op)
        if op.name == _MARKER and _MARK in op.attributes:
            self._update(op)
        elif viewed := _viewed(op):
            return self._of(viewed)
        elif op.name != "tensor.dim":
            for inner in find_ops(op, ["tensor.*", "vector.*"]) if len(op.regions) else ():
                self._read(inner)
            self._read(op)
        if op.name == "func.call" and (results := self._call(op)):
            return results
        shared = [_CALLERS] if op.name == "bufferization.alloc_tensor" else []
        return [_Fact(frozenset(shared))] * len(op.results)

    def _update(self, marker: Any) -> None:
        target, result = self._of(marker.operands)
        if _CALLERS in target.memory:
            raise _refusal(_line(marker), _CALLERS)
        for value, fact in self.facts.items():
            if fact.memory & target.memory:
                self.facts[value] = _Fact(fact.memory, _line(marker))
        # In a loop, the target may be this same result from the turn before.
        self._define([marker.operands[1]], [result])

    def _branches(self, op: Any) -> list[_Fact]:
        before, paths, outcomes = self.facts, [], []
        for region in op.regions:
            self.facts = dict(before)
            outcomes += [self.block(block) for block in region]
            paths.append(self.facts)
        self.facts = _merge(paths)
        return _joined(*outcomes)

    def _loop(self, op: Any) -> list[_Fact]:
        """Follow a loop until another turn would show nothing new."""
        is_for = op.name == "scf.for"
        coming = self._of(op.operands)[3 * is_for :]  # The bounds and the step come first.
        while True:
            before = dict(self.facts), self._carried.get(op, coming)
            carried = self._carried[op] = _joined(before[1], coming)
            leaving = carried if is_for else self.block(op.regions[0].blocks[0], carried)[1:]
            counter = [_Fact(frozenset())] * is_for
            coming = self.block(op.regions[not is_for].blocks[0], [*counter, *leaving])
            if before == (self.facts, _joined(carried, coming)):
                return leaving

    def _call(self, op: Any) -> list[_Fact]:
        callee = ir.SymbolTable(self.function.parent)[op.attributes["callee"].value].operation
        if len(callee.regions[0].blocks) != 1 or not len(op.results):
            return []
        given = self._of(op.operands)
        if callee in self.callers or not _is_complete(callee):
            return [_either(given)] * len(op.results)
        returned = _Walk(callee, self.callers).block(callee.regions[0].blocks[0], given)
        # What the callee makes is new at each call.
        known = _either(given).memory | {_CALLERS}
        return [
            _Fact(
                frozenset(
                    part if part in known else (ir.Value(op.results[0]), part)
                    for part in fact.memory
                )
            )
            for fact in returned
        ]


def _is_complete(function: Any) -> bool:
    ops = function.regions[0].blocks[0].operations
    return bool(len(ops)) and ops[len(ops) - 1].operation.name == "func.return"


def _viewed(op: Any) -> list[Any]:
    """Return the array of which NumPy would give the result of `op` as a view, in a list."""
    if not len(op.results) or op.results[0].type.typeid not in _ARRAYS:
        return []
    if op.name != "linalg.generic":
        return [op.operands[0]] if op.name in _VIEWS else []
    if len(op.operands) == 1:  # A reversal reads its source by position.
        return [read.operands[0] for read in find_ops(op, ["tensor.extract"])]
    body = op.regions[0].blocks[0].operations
    return [op.operands[0]] if all(inner.operation.name in _VIEWS for inner in body) else []


def _check_updates(function: Any) -> None:
    try:
        for block in function.regions[0]:
            shared = [_Fact(frozenset([_CALLERS]))] * len(block.arguments)
            _Walk(function).block(block, shared)
    finally:
        for marker in find_ops(function, [_MARKER]):
            if _MARK in marker.attributes:
                marker.erase()


for _name in _OPERATORS:
    for _class in (Tensor, Vector):
        setattr(_class, f"__i{_name}__", _in_place(_name))
