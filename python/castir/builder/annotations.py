"""From what users write for a type, such as `ct.MemRef[ct.f32, N]`, to value types."""

import operator
import typing
from typing import Any, Literal, TypeVar

from mlir import ir

from castir.builder import rules, scalars
from castir.builder.mlir_types import read_type
from castir.builder.value_types import Foreign, Shaped
from castir.builder.values import Array, Scalar
from castir.builder.vector import Vector
from castir.dtypes import dtype
from castir.errors import DTypeError

_VALUE_CLASS = type(Scalar)


def resolve(annotation: Any) -> Any:
    """Return the value type for a value class, a shaped type, a dtype-like or an MLIR type."""
    if isinstance(annotation, (Shaped, Foreign, TypeVar)):
        return annotation
    if isinstance(annotation, ir.Type):
        return read_type(annotation, signed=True)
    if hasattr(annotation, "_make_type"):  # A type of a dialect that is defined in Python.
        return Foreign(annotation)
    if isinstance(annotation, type):
        if issubclass(annotation, Array):
            name = annotation.__name__
            raise TypeError(f"{name} needs an element type and dims, as in ct.{name}[ct.f32, int]")
        if issubclass(annotation, Scalar) and hasattr(annotation, "_element"):
            return annotation._element
        if annotation in rules.WEAK:
            return scalars.scalar_class(annotation)
    found = dtype(annotation)
    if found.lanes > 1 and found.bits >= 8:
        return Shaped(Vector, scalars.scalar_class(found.element), (found.lanes,))
    return scalars.scalar_class(found)


def resolve_element(annotation: Any) -> Any:
    """Return the scalar class that a dtype argument names; as in NumPy, `float` is float64."""
    if type(annotation) is _VALUE_CLASS and "_element" in annotation.__dict__:
        return annotation
    is_python = isinstance(annotation, type) and annotation in rules.WEAK
    element = resolve(dtype(annotation) if is_python else annotation)
    if isinstance(element, Shaped):
        raise DTypeError(f"{element!r} cannot be an element; add a dimension for its lanes")
    return element


def subscript(container: Any, parameters: Any) -> Shaped:
    """Return `container[element, *dims]`."""
    element, *dims = parameters if isinstance(parameters, tuple) and parameters else (parameters,)
    shaped = Shaped(container, resolve_element(element), tuple(map(_dim, dims)))
    if container is Vector and not all(type(size) is int and size > 0 for size in shaped.dims):
        raise TypeError(f"the sizes of a Vector are fixed and positive, unlike {shaped!r}")
    return shaped


def _dim(dim: Any) -> int | TypeVar | None:
    if dim is int or dim is Any or dim is None:
        return None
    if isinstance(dim, TypeVar):
        return dim
    if typing.get_origin(dim) is Literal and len(typing.get_args(dim)) == 1:
        (dim,) = typing.get_args(dim)
    if not hasattr(dim, "__index__") or not 0 <= operator.index(dim) < 2**63:
        raise TypeError(f"a dim is int, a TypeVar or a size such as Literal[4], not {dim!r}")
    return operator.index(dim)
