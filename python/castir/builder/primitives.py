"""One op on scalars or on Vectors: what the casts and the ufuncs are written with."""

from typing import Any, NamedTuple

from castir.builder.constants import literal
from castir.builder.scope import make
from castir.builder.values import Array


def type_like(value: Any, element: Any) -> Any:
    """Return the value type that has the shape of `value` and the elements `element`."""
    return value._type.with_element(element) if isinstance(value, Array) else element


def op(name: str, *operands: Any, result: Any = None, attributes: Any = None) -> Any:
    """Insert an op whose result is like its last operand, but for the element class `result`."""
    last = operands[-1]
    return make(type_like(last, result or last._element), name, operands, attributes)


def full_like(value: Any, number: Any, element: Any = None) -> Any:
    """Return a constant with the shape of `value`, and its element class by default."""
    element = element or value._element
    return literal(number, element, type_like(value, element) if isinstance(value, Array) else None)


def select(condition: Any, chosen: Any, other: Any) -> Any:
    """Choose between two values of one type, either of which may be a Python number."""
    if not hasattr(chosen, "_element"):
        chosen = full_like(other, chosen)
    elif not hasattr(other, "_element"):
        other = full_like(chosen, other)
    return op("arith.select", condition, chosen, other)


class Op(NamedTuple):
    """A ufunc that is a single op for some kind of element."""

    name: str
    predicate: int | None = None
