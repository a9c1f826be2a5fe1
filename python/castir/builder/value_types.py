"""What describes the type of a value.

A *value type* is hashable and, as a rule, independent of any context: a scalar class such as
`ct.f32`, a `Shaped`, or a `Foreign` for an MLIR type that castir has no class for. Each can make
its MLIR type (`_mlir_type`) and wrap a plain value (`_wrap`).
"""

from dataclasses import dataclass, replace
from typing import Any

from mlir import ir

from castir.bridge.types import make_type
from castir.builder import rules
from castir.casters.slots import AnyValue
from castir.dtypes import DType, dtype
from castir.errors import BuildError

STRIDED = "strided"
DYNAMIC = ir.ShapedType.get_dynamic_size()


@dataclass(frozen=True, repr=False)
class Shaped:
    """The type of a MemRef, Tensor or Vector, as `ct.MemRef[ct.f32, N, 4]` gives it."""

    container: Any
    element: Any  # A scalar class or, in an annotation, a TypeVar.
    dims: tuple[Any, ...]  # A size, None or, in an annotation, a TypeVar.
    # None for the default, STRIDED for any strides and offset, or else the whole MLIR type.
    layout: Any = None
    _is_plain = False

    @property
    def dtype(self) -> DType | None:
        """The dtype with lanes, such as float32x4, that a one-dimensional Vector type is."""
        if self.container.__name__ != "Vector" or len(self.dims) != 1:
            return None
        return known_dtype(self.element).with_lanes(self.dims[0])

    @property
    def sizes(self) -> tuple[int | None, ...]:
        """The static sizes, with None for every dynamic one."""
        return tuple(dim if type(dim) is int else None for dim in self.dims)

    @property
    def mlir_sizes(self) -> list[int]:
        """The sizes as MLIR's constructors take them."""
        return [DYNAMIC if size is None else size for size in self.sizes]

    def with_element(self, element: Any) -> "Shaped":
        """Return the same type with other elements."""
        return Shaped(self.container, element, self.dims, self.layout)

    def _mlir_type(self, context: ir.Context) -> ir.Type:
        if isinstance(self.layout, ir.Type):
            return self.layout
        with context, ir.Location.unknown(context):
            return self.container._shaped_type(self, self.element._mlir_type(context))  # type: ignore[no-any-return]

    def _wrap(self, plain: AnyValue, scope: Any, cls: Any = None) -> Any:
        value: Any = ir.Value.__new__(cls or self.container)
        ir.Value.__init__(value, plain)
        value._scope, value._element, value._dims, value._sizes = (
            scope,
            self.element,
            self.sizes,
            {},
        )
        value._type = self if self.dims == value._dims else replace(self, dims=value._dims)
        return value

    def __repr__(self) -> str:
        dims = ("int" if dim is None else getattr(dim, "__name__", str(dim)) for dim in self.dims)
        element = getattr(self.element, "__name__", repr(self.element))
        return f"{self.container.__name__}[{', '.join((element, *dims))}]"


@dataclass(frozen=True)
class Foreign:
    """A type that castir has no class for. Its values get their class from the casters."""

    type: Any  # An ir.Type, a DType from `ct.register_dtype`, or what has a `_make_type`.
    _is_plain = False

    @property
    def dtype(self) -> DType:
        """The dtype that the type is registered as."""
        return dtype(self.type)

    _operand = dtype

    def _mlir_type(self, context: ir.Context) -> ir.Type:
        if isinstance(self.type, DType):
            return make_type(self.type, False, context)
        if not isinstance(self.type, ir.Type):
            return self.type._make_type(context)  # type: ignore[no-any-return]
        if self.type.context is not context:
            raise BuildError(f"the type {self.type} belongs to another context")
        return self.type

    def _wrap(self, plain: AnyValue, scope: Any) -> Any:
        return ir.Value(plain).maybe_downcast()

    def __repr__(self) -> str:
        return str(self.type)


def is_scalar_class(value_type: Any) -> bool:
    """Tell whether a value type is a scalar class."""
    return isinstance(value_type, type) and hasattr(value_type, "_element")


def describe(value_type: Any) -> str:
    """Name a value type in a message."""
    if not isinstance(value_type, type):
        return repr(value_type)
    operand = getattr(value_type, "_operand", None)
    return value_type.__name__ if operand is None else rules.describe(operand)


def known_dtype(element: Any) -> DType:
    """Return the dtype of a scalar class, which raises if that depends on an unknown sign."""
    if element._operand is None:
        raise unknown_sign(element, "its dtype")
    return element.dtype  # type: ignore[no-any-return]


def unknown_sign(element: Any, what: str) -> BuildError:
    """Return the error for something that needs the sign of an integer from upstream."""
    bits = element._bits
    return BuildError(
        f"castir did not make this i{bits}, so its sign is unknown, and {what} depends on it; "
        f"say which with .view(ct.int{bits}) or .view(ct.uint{bits})"
    )
