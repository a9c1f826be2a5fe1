"""Finds the array sizes up to which a function is too quick to be worth releasing the GIL."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.execution.survey import Function, Survey
from castir.passes.plain.reading import ancestors

NEVER_SHORT = -1
_ANY_SIZE = 2**62
_BUDGET = 20_000  # Executed ops: some microseconds, a hundred times the cost of a release.
_DEEPEST = 24
_OPEN_ENDED = (
    "scf.while",
    "scf.parallel",
    "cf.br",
    "cf.cond_br",
    "cf.switch",
    "func.call_indirect",
    "llvm.call",
)
_COUNTED = ("scf.for", "memref.copy")
# Ops whose result is no larger than the sum of their operands. A memref stands for its sizes.
_ADDITIVE = {
    *(f"arith.{name}" for name in ("addi", "subi", "andi", "index_cast", "select", "cmpi")),
    *(
        f"arith.{name}{sign}"
        for name in ("div", "rem", "min", "max", "ceildiv")
        for sign in ("si", "ui")
    ),
    *(f"memref.{name}" for name in ("alloc", "alloca", "cast", "dim", "subview", "expand_shape")),
    "memref.extract_strided_metadata",
}


class _Bound(NamedTuple):
    """At most `factor * size ** degree`, where `size` is the largest dimension of an argument."""

    factor: float
    degree: int = 0


_UNKNOWN = _Bound(math.inf)


def _sum(bounds: Iterable[_Bound]) -> _Bound:
    factors, degrees = zip(_Bound(0), *bounds, strict=True)
    return _Bound(sum(factors), max(degrees))


def _product(bounds: Iterable[_Bound]) -> _Bound:
    factors, degrees = zip(_Bound(1), *bounds, strict=True)
    return _Bound(math.prod(max(factor, 1) for factor in factors), sum(degrees))


def short_sizes(survey: Survey, callbacks: Collection[str]) -> dict[str, int]:
    """Return for each function the largest dimension with which a call is surely short."""
    looping = {
        name for name, function in survey.defined.items() if function.find(*_OPEN_ENDED + _COUNTED)
    }
    linked = survey.declared.keys() - callbacks
    slow = survey.with_callers(looping | linked | survey.recursive())
    sizes = {}
    for name, function in survey.defined.items():
        is_open_ended = function.callees & slow or function.find(*_OPEN_ENDED)
        work = _UNKNOWN if is_open_ended else _Estimator(function).work()
        if work.factor > _BUDGET:
            sizes[name] = NEVER_SHORT
        else:
            room = _BUDGET / max(work.factor, 1)
            sizes[name] = int(room ** (1 / work.degree)) if work.degree else _ANY_SIZE
    return sizes


class _Estimator:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.known: dict[AnyValue, _Bound] = {}

    def work(self) -> _Bound:
        return _sum(self.cost(op) for op in self.function.find(*_COUNTED))

    def cost(self, op: ir.Operation) -> _Bound:
        trips = [self.span(loop, 0) for loop in ancestors(op) if loop.name == "scf.for"]
        if op.name == "scf.for":
            return _product([*trips, _Bound(len(op.regions[0].blocks[0].operations))])
        source = op.operands[0]
        if not isinstance(source.type, ir.MemRefType):
            return _UNKNOWN
        shape = ir.MemRefType(source.type).shape
        return _product(trips + [_Bound(n) if n >= 0 else self.bound(source, 0) for n in shape])

    def span(self, loop: ir.Operation, depth: int) -> _Bound:
        return _sum(self.bound(loop.operands[index], depth) for index in (0, 1))

    def bound(self, value: AnyValue, depth: int) -> _Bound:
        value = ir.Value(value)
        if value not in self.known:
            self.known[value] = _UNKNOWN if depth > _DEEPEST else self.derive(value, depth + 1)
        return self.known[value]

    def derive(self, value: AnyValue, depth: int) -> _Bound:
        owner = value.owner
        if isinstance(owner, ir.Block):
            parent = owner.owner.operation
            if parent.name == "scf.for" and ir.BlockArgument(value).arg_number == 0:
                return self.span(parent, depth)
            is_array = parent.name == "func.func" and isinstance(value.type, ir.MemRefType)
            return _Bound(1, 1) if is_array else _UNKNOWN
        op = owner.operation
        if op.name == "arith.constant" and isinstance(op.attributes["value"], ir.IntegerAttr):
            narrow = not isinstance(value.type, ir.IntegerType) or value.type.width <= 64
            return _Bound(abs(ir.IntegerAttr(op.attributes["value"]).value)) if narrow else _UNKNOWN
        if op.name != "arith.muli" and op.name not in _ADDITIVE:
            return _UNKNOWN
        bounds = [self.bound(operand, depth) for operand in op.operands]
        if op.name == "memref.dim":
            return bounds[0]
        if isinstance(value.type, ir.MemRefType):
            bounds.append(_Bound(max(0, 0, *ir.MemRefType(value.type).shape)))
        return _product(bounds) if op.name == "arith.muli" else _sum(bounds)
