"""Evaluates an assignment: reads off its structure, finds the plan for that, and runs it."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from mlir import ir

from castir.builder import Builder
from castir.builder.rules import Operand, to_numpy
from castir.casters.context import Context
from castir.dtypes import DType, dtype
from castir.errors import user_frame
from castir.taco.formats import Format
from castir.taco.launch import Compute
from castir.taco.notation import Access, Expression, IndexVar
from castir.taco.planner import Planner
from castir.taco.precision import cast, compute_dtype, real_dtype
from castir.taco.schedule import Kind
from castir.taco.steps import Step
from castir.taco.storage import Storage
from castir.taco.terms import Term, summed, with_sums

_MAX_OPERANDS, _MAX_INDICES = 64, 32
_TOO_LONG = (
    f"an expression has at most {_MAX_OPERANDS} operands and {_MAX_INDICES} indices; "
    "assign parts of it to tensors"
)
_SCALAR = Format()
# An axis is vast if it is longer than this, and than a few times all that the operands store.
_VAST_AXIS, _VAST_RATIO = 2**22, 8


class Plan(NamedTuple):
    """The steps for one expression, set of formats and set of dtypes."""

    steps: Sequence[Step]
    result: int
    numbers: Sequence[tuple[int, DType]]  # The slots of the constants, and their dtypes.

    def module(self) -> ir.Module:
        """Build the IR of its kernels, in the order in which they run."""
        parts = (part for step in self.steps for part in step.parts())
        with Builder(Context(())) as builder:
            for number, step in enumerate(part for part in parts if isinstance(part, Compute)):
                step.build(builder, f"_{number}")
        return builder.module


class _Reading:
    """Takes an expression apart into a key for its plan and the data to run that on."""

    __slots__ = ("numbers", "operands", "sizes", "sources", "variables")

    def __init__(self) -> None:
        self.numbers: dict[IndexVar, int] = {}
        self.variables: list[IndexVar] = []
        self.sizes: list[int] = []
        self.sources: list[Expression | None] = []  # Where each size was first seen.
        self.operands: list[Any] = []

    def _add(self, variable: IndexVar, size: int, source: Expression | None) -> int:
        number = self.numbers[variable] = len(self.sizes)
        self.variables.append(variable)
        self.sizes.append(size)
        self.sources.append(source)
        return number

    def bind(self, access: Expression, shape: Sequence[int]) -> tuple[int, ...]:
        """Number the indices of `access`, and require that their sizes agree with the others'."""
        found = []
        for variable, size in zip(access.indices, shape, strict=True):
            number = self.numbers.get(variable)
            if number is None:
                number = self._add(variable, size, access)
            elif self.sizes[number] != size:
                if (first := self.sources[number]) is not None:
                    raise ValueError(
                        f"the index {_name(variable)} has size {self.sizes[number]} in "
                        f"{_spell(first)} but {size} in {_spell(access)}"
                    )
                self.sizes[number], self.sources[number] = size, access
            found.append(number)
        return tuple(found)

    def key(self, node: Expression) -> tuple[Any, ...]:
        """Return the structure of `node`, and note its operands from left to right."""
        op = node.op
        if op == "load":
            storage = node.source._current()
            self.operands.append(storage)
            return op, self.bind(node, storage.shape), storage.format, storage.dtype
        if op == "number":
            self.operands.append(node.source)
            return op, type(node.source)
        if isinstance(node, IndexVar):
            return op, self.numbers[node] if node in self.numbers else self._add(node, -1, None)
        if op != "sum":
            return op, *map(self.key, node.args)
        (variable,) = node.indices
        outer = self.numbers.get(variable)
        number = self._add(variable, -1, None)
        inside = self.key(node.args[0])
        del self.numbers[variable]
        if outer is not None:
            self.numbers[variable] = outer
        return op, number, inside


def _name(thing: Any) -> str:
    """Return the name that `thing` was given, or else that of the user's variable for it."""
    frame = user_frame()
    variables = [*frame.f_locals.items(), *frame.f_globals.items()] if not thing.is_named else []
    return next((name for name, value in variables if value is thing), str(thing.name))


def _spell(access: Expression) -> str:
    return f"{_name(access.source)}[{', '.join(map(_name, access.indices))}]"


def _term(key: tuple[Any, ...], operands: list[tuple[Format | None, Operand]]) -> Term:
    op, *rest = key
    if op == "load":
        operands.append((rest[1], rest[2]))
        return Term(op, (), rest[0], len(operands) - 1)
    if op == "number":
        operands.append((None, dtype(rest[0]) if issubclass(rest[0], np.generic) else rest[0]))
        return Term("load", (), (), len(operands) - 1)
    if op == "coordinate":
        return Term(op, (), (rest[0],))
    if op == "sum":
        return summed([rest[0]], _term(rest[1], operands))
    return Term(op, tuple(_term(arg, operands) for arg in rest))


@functools.lru_cache(maxsize=512)
def _plan(key: tuple[Any, ...], fmt: Format, left: DType, is_vast: bool) -> Plan:
    operands: list[tuple[Format | None, Operand]] = []
    indices, term = tuple(range(fmt.order)), _term(key, operands)
    if len(operands) > _MAX_OPERANDS:
        raise ValueError(_TOO_LONG)
    compute = compute_dtype(term, [kind for _, kind in operands], left)
    kinds, numbers = [], []
    for slot, (own, kind) in enumerate(operands):
        if own is None or not isinstance(kind, DType):
            kind = compute if dtype(kind).is_complex else real_dtype(compute)
            numbers.append((slot, kind))
        kinds.append(Kind(own or _SCALAR, kind))
    planner = Planner(kinds, compute, is_vast)
    result = planner.assign(indices, fmt, with_sums(term, term.free().difference(indices)))
    return Plan(planner.steps, result.slot, numbers)


def evaluate(
    left: Access, shape: tuple[int, ...], fmt: Format, stored: DType, right: Expression
) -> tuple[Storage, Plan]:
    """Compute `left = right`, for a tensor of that shape, format and dtype."""
    reading = _Reading()
    reading.bind(left, shape)
    sizes, operands = reading.sizes, reading.operands
    if len(sizes) != len(shape):
        raise ValueError(f"cannot assign to {_spell(left)}: an index is repeated")
    try:
        key = reading.key(right)
    except RecursionError:
        raise ValueError(_TOO_LONG) from None
    if len(sizes) > _MAX_INDICES:
        raise ValueError(_TOO_LONG)
    if -1 in sizes:
        unused = _name(reading.variables[sizes.index(-1)])
        raise ValueError(f"the index {unused} has no size, since it indexes no tensor")
    is_vast = bool(sizes) and max(sizes) > _VAST_AXIS and _is_vast(max(sizes), shape, fmt, operands)
    plan = _plan(key, fmt, stored, is_vast)
    slots = dict(enumerate(operands))
    for slot, kind in plan.numbers:
        slots[slot] = Storage((), _SCALAR, kind, np.array([to_numpy(slots[slot], kind)]))
    for step in plan.steps:
        step.run(slots, sizes)
    result = slots[plan.result]
    if result.dtype is not stored:
        result = Storage(shape, fmt, stored, cast(result.values, stored), result.indices)
    return result, plan


def _is_vast(size: int, shape: Sequence[int], fmt: Format, operands: Sequence[Any]) -> bool:
    storages = [operand for operand in operands if isinstance(operand, Storage)]
    stored = sum(len(array) for own in storages for array in (own.values, *own.indices))
    return size > _VAST_RATIO * (stored + fmt.is_dense * math.prod(shape))
