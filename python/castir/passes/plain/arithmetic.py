"""Arithmetic on sizes and logic on conditions, folded where they are known."""

import functools
from collections.abc import Sequence
from typing import TypeAlias

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.plain.emitting import emit, i64_attribute, integer_type, materialize
from castir.passes.plain.reading import PREDICATES, Size, width

Condition: TypeAlias = "bool | AnyValue"

_HOLDS_FOR = {"eq": (0,), "ne": (-1, 1), "lt": (-1,), "le": (-1, 0), "gt": (1,), "ge": (0, 1)}


def _alike(left: Size, right: Size) -> tuple[AnyValue, AnyValue]:
    of_type = next(x.type for x in (left, right) if not isinstance(x, int))
    return materialize(left, of_type), materialize(right, of_type)


def binary(name: str, left: Size, right: Size) -> AnyValue:
    """Insert an op whose operands and result have one type. One operand may be an int."""
    first, second = _alike(left, right)
    return emit(name, first.type, first, second)


def is_number(size: object, number: int) -> bool:
    """Tell whether `size` is known to be `number`."""
    return isinstance(size, int) and size == number


def add(left: Size, right: Size) -> Size:
    """Return `left + right`."""
    if isinstance(left, int) and isinstance(right, int):
        return left + right
    if is_number(left, 0) or is_number(right, 0):
        return right if is_number(left, 0) else left
    return binary("arith.addi", left, right)


def subtract(left: Size, right: Size) -> Size:
    """Return `left - right`."""
    return add(left, -right) if isinstance(right, int) else binary("arith.subi", left, right)


def multiply(left: Size, right: Size) -> Size:
    """Return `left * right`."""
    if isinstance(left, int) and isinstance(right, int):
        return left * right
    if is_number(left, 1) or is_number(right, 1):
        return right if is_number(left, 1) else left
    return binary("arith.muli", left, right)


def minimum(left: Size, right: Size) -> Size:
    """Return the lesser of two signed numbers."""
    if isinstance(left, int) and isinstance(right, int):
        return min(left, right)
    return binary("arith.minsi", left, right)


def floor_divide(size: Size, divisor: int) -> Size:
    """Return `size // divisor`, for a positive divisor."""
    return size // divisor if isinstance(size, int) else binary("arith.floordivsi", size, divisor)


def resize(size: Size, bits: int) -> Size:
    """Sign-extend or truncate an integer or an index to `bits`."""
    if isinstance(size, int) or size.type == integer_type(bits):
        return size
    name = "arith.extsi" if width(size.type) < bits else "arith.trunci"
    name = "arith.index_cast" if isinstance(size.type, ir.IndexType) else name
    return emit(name, integer_type(bits), size)


def exact_product(sizes: Sequence[Size], bits: int) -> Size:
    """Return the product of `sizes` in an integer of `bits`, wide enough not to wrap."""
    return functools.reduce(multiply, (resize(size, bits) for size in sizes), 1)


def compare(predicate: str, left: Size, right: Size) -> Condition:
    """Return the comparison that `arith.cmpi` calls `predicate`."""
    if isinstance(left, int) and isinstance(right, int):
        if predicate[0] == "u":
            left, right = left % 2**64, right % 2**64
        return (left > right) - (left < right) in _HOLDS_FOR[predicate[-2:]]
    first, second = _alike(left, right)
    if not isinstance(first.type, ir.VectorType) and ir.Value.__eq__(first, second):
        return 0 in _HOLDS_FOR[predicate[-2:]]
    return _comparison("arith.cmpi", predicate, first, second)


def compare_floats(predicate: str, left: AnyValue, right: AnyValue) -> AnyValue:
    """Return the comparison that `arith.cmpf` calls `predicate`."""
    return _comparison("arith.cmpf", predicate, left, right)


def _comparison(name: str, predicate: str, left: AnyValue, right: AnyValue) -> AnyValue:
    of_type, result = left.type, integer_type(1)
    if isinstance(of_type, ir.VectorType):
        result = ir.VectorType.get(of_type.shape, result)
    number = i64_attribute(PREDICATES[name].index(predicate))
    return emit(name, result, left, right, predicate=number)


def _combine(name: str, decisive: bool, conditions: Sequence[Condition]) -> Condition:
    if any(condition is decisive for condition in conditions):
        return decisive
    unknown = [condition for condition in conditions if not isinstance(condition, bool)]
    return functools.reduce(functools.partial(binary, name), unknown) if unknown else not decisive


def all_of(*conditions: Condition) -> Condition:
    """Return the conjunction of `conditions`."""
    return _combine("arith.andi", False, conditions)


def any_of(*conditions: Condition) -> Condition:
    """Return the disjunction of `conditions`."""
    return _combine("arith.ori", True, conditions)


def select(condition: Condition, chosen: Size, otherwise: Size) -> Size:
    """Return `chosen if condition else otherwise`."""
    if isinstance(condition, bool):
        return chosen if condition else otherwise
    both = isinstance(chosen, int) and isinstance(otherwise, int)
    first, second = _alike(materialize(chosen) if both else chosen, otherwise)
    return emit("arith.select", first.type, condition, first, second)
