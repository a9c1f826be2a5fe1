"""Converts a value to a declared type, and finds the type at which two paths can meet."""

from typing import Any

import numpy as np
from mlir import ir

from castir.builder import rules, scalars
from castir.builder.casts import cast
from castir.builder.constants import as_operand, element_of, operand, tensor_constant
from castir.builder.memref import MemRef, constant_memref
from castir.builder.scope import current_scope, make
from castir.builder.tensor import Tensor
from castir.builder.value_types import STRIDED, Foreign, Shaped, describe, is_scalar_class
from castir.builder.values import Array, Numeric, alias, type_of_value


def type_of_operand(candidate: Any) -> Any:
    """Return the value type that something has as an operand, or None if it cannot be one."""
    number = as_operand(candidate)
    if number is None:
        return type_of_value(candidate) if isinstance(candidate, ir.Value) else None
    if isinstance(number, Numeric):
        return type_of_value(number)
    element = element_of(number)
    return Shaped(Tensor, element, number.shape) if isinstance(number, np.ndarray) else element


def coerce(candidate: Any, target: Any) -> Any:
    """Return a number, array or value as the value type `target`.

    Numbers convert as by `ct.f32(x)`. Arrays must have the target's rank, and its element type if
    that is a MemRef, which is shared and not copied.
    """
    if type(candidate) is target:
        return candidate
    if isinstance(target, Foreign):
        expected = current_scope().type(target)
        if not isinstance(candidate, ir.Value) or candidate.type != expected:
            raise _mismatch(candidate, target)
        return candidate
    value = operand(candidate)
    if not isinstance(target, Shaped):
        if isinstance(value, Array) and not value.ndim:
            value = value[()]
        if isinstance(value, (Array, np.ndarray)):
            raise _mismatch(value, target)
        return cast(value, target, checked=True)
    if isinstance(value, np.ndarray):
        value = constant_memref(value) if target.container is MemRef else tensor_constant(value)
    if np.ndim(value) != len(target.dims):
        raise _mismatch(value, target)
    if not isinstance(value, target.container):
        value = target.container(cast(value, target.element))
    if value._element is not target.element and value._element != target.element:
        if _is_same_type(value._element, target.element):
            value = alias(value, value._type.with_element(target.element))
        elif target.container is MemRef:
            raise _mismatch(value, target)
        else:
            value = cast(value, target.element)
    return _cast_shape(value, target)


def _cast_shape(value: Any, target: Shaped) -> Any:
    for have, wanted in zip(value._dims, target.sizes, strict=True):
        if None not in (have, wanted) and have != wanted:
            raise ValueError(f"expected {target!r}, got {value._type!r}")
    scope = current_scope()
    if scope.type(value._type) == scope.type(target):
        return value
    if target.container is MemRef and target.layout is None and value._type.layout is not None:
        raise TypeError(f"expected a contiguous {target!r}, got a view; pass its .copy()")
    return make(target, f"{value._dialect}.cast", (value,))


def _is_same_type(first: Any, second: Any) -> bool:
    """Tell whether two scalar classes differ only in that one's sign is unknown."""
    kinds = {scalars.kind_of(first), scalars.kind_of(second)}
    return (
        "?" in kinds
        and kinds <= set("iu?")
        and scalars.index not in (first, second)
        and scalars.bits_of(first) == scalars.bits_of(second)
    )


def _mismatch(candidate: Any, target: Any) -> TypeError:
    found = type_of_operand(candidate)
    shown = repr(candidate)[:80] if found is None else describe(found)
    return TypeError(f"expected {describe(target)}, got {shown}")


def common_type(first: Any, second: Any) -> Any:
    """Return the value type that holds either of two without changing it, or None."""
    if first is second or first == second:
        return first
    if isinstance(first, Shaped) and isinstance(second, Shaped):
        return _common_shaped(first, second)
    if not is_scalar_class(first) or not is_scalar_class(second):
        return None
    if first._operand is None or second._operand is None:
        unknown, other = (first, second) if first._operand is None else (second, first)
        return unknown if other is scalars.index or _is_same_type(first, second) else None
    found = rules.merged(first._operand, second._operand)
    return None if found is None else scalars.scalar_class(found)


def _common_shaped(first: Shaped, second: Shaped) -> Shaped | None:
    if first.element != second.element or len(first.dims) != len(second.dims):
        return None
    dims = tuple(a if a == b else None for a, b in zip(first.dims, second.dims, strict=True))
    if first.container is not second.container:
        # As in `x = x * 2` on a MemRef. Stores into the result are then refused.
        is_memory = {first.container, second.container} == {MemRef, Tensor}
        return Shaped(Tensor, first.element, dims) if is_memory else None
    if first.container is MemRef:
        is_plain = first.layout is None and second.layout is None
        return Shaped(MemRef, first.element, dims, None if is_plain else STRIDED)
    if first.container is Tensor and first.layout is None and second.layout is None:
        return Shaped(Tensor, first.element, dims)
    return None


def placeholder(value_type: Any) -> Any:
    """Return some value of a type, for a path on which it is never read."""
    if isinstance(value_type, Shaped) and not value_type.container._is_register:
        return value_type.container._placeholder(value_type)
    return make(value_type, "ub.poison", ())
