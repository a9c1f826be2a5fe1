"""The dialect's element types."""

import operator
from typing import Any, ClassVar, Self, SupportsIndex

from mlir import ir

from castir._native import dialect as native
from castir.casters import builtin_values
from castir.casters.element_types import numpy_dtype
from castir.casters.slots import type_slot, value_slot
from castir.errors import entry_point


@entry_point
def register_dialect(context: ir.Context | None = None) -> None:
    """Load the `castir` dialect into a plain `ir.Context`, by default the current one."""
    native.load(current_context(context))


def current_context(context: ir.Context | None) -> ir.Context:
    """Return `context`, or the entered one if it is None."""
    if context is None:
        context = ir.Context.current
        if context is None:
            raise ValueError(
                "no MLIR context: enter one with `with ct.Context():` or pass context="
            )
    elif not isinstance(context, ir.Context):
        raise TypeError(f"context must be an ir.Context, got {context!r:.80}")
    return context


def _count(count: SupportsIndex) -> int:
    count = operator.index(count)
    if count.bit_length() > 63:
        raise ValueError(f"the number of elements does not fit 64 bits: {count}")
    return count


def _check_parameters(context: ir.Context | None, *parameters: ir.Type) -> None:
    for parameter in parameters:
        if not isinstance(parameter, ir.Type):
            raise TypeError(f"expected an ir.Type, got {parameter!r}; ct.to_mlir converts a dtype")
        context = context or parameter.context
        if parameter.context is not context:
            raise ValueError(f"the type {parameter} belongs to another context")


class ElementType(ir.Type):
    """A type of the `castir` dialect. It is also a NumPy dtype-like."""

    __slots__ = ()
    static_typeid: ClassVar[ir.TypeID]
    __numpy_dtype__ = numpy_dtype

    @entry_point
    def __init__(self, cast_from_type: ir.Type) -> None:
        name = type(self).__name__
        if not isinstance(cast_from_type, ir.Type):
            raise TypeError(f"{name} expects an MLIR type, got {cast_from_type!r}")
        if not self.isinstance(cast_from_type):
            raise ValueError(f"Cannot cast type to {name} (from {cast_from_type!r})")
        super().__init__(cast_from_type)

    @classmethod
    def isinstance(cls, other: ir.Type) -> bool:
        """Tell whether `other`, of whatever Python class, is this kind of type."""
        return bool(other.typeid == cls.static_typeid)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"


class PackedType(ElementType):
    """`!castir.packed<2 x f4E2M1FN>`: sub-byte lanes that fill whole bytes, low bits first."""

    __slots__ = ()
    __match_args__ = ("lanes", "element_type")
    static_typeid = native.packed_typeid()

    @classmethod
    @entry_point
    def get(
        cls, lanes: SupportsIndex, element_type: ir.Type, context: ir.Context | None = None
    ) -> Self:
        """Return the type of `lanes` packed elements."""
        _check_parameters(context, element_type)
        return cls(native.packed_get(_count(lanes), element_type))

    @property
    def lanes(self) -> int:
        """The number of elements."""
        return native.packed_lanes(self)

    @property
    def element_type(self) -> Any:
        """The type of one lane."""
        return native.packed_element_type(self).maybe_downcast()


class BlockType(ElementType):
    """`!castir.block<32 x f4E2M1FN, f8E8M0FNU>`: a scale, then the elements that share it."""

    __slots__ = ()
    __match_args__ = ("size", "element_type", "scale_type")
    static_typeid = native.block_typeid()

    @classmethod
    @entry_point
    def get(
        cls,
        size: SupportsIndex,
        element_type: ir.Type,
        scale_type: ir.Type,
        context: ir.Context | None = None,
    ) -> Self:
        """Return the type of `size` elements with one scale."""
        _check_parameters(context, element_type, scale_type)
        return cls(native.block_get(_count(size), element_type, scale_type))

    @property
    def size(self) -> int:
        """The number of elements."""
        return native.block_size(self)

    @property
    def element_type(self) -> Any:
        """The type of one element."""
        return native.block_element_type(self).maybe_downcast()

    @property
    def scale_type(self) -> Any:
        """The type of the shared scale."""
        return native.block_scale_type(self).maybe_downcast()


class Float8E5M3FNUType(ElementType):
    """`!castir.f8E5M3FNU`: ml_dtypes' `float8_e5m3fnu`, which MLIR lacks."""

    __slots__ = ()
    static_typeid = native.f8e5m3fnu_typeid()
    width = 8

    @classmethod
    @entry_point
    def get(cls, context: ir.Context | None = None) -> Self:
        """Return the type, by default in the current context."""
        return cls(native.f8e5m3fnu_get(current_context(context)))


TYPE_CLASSES = (PackedType, BlockType, Float8E5M3FNUType)

for _class in TYPE_CLASSES:
    type_slot(_class.static_typeid, _class).claimed = True
    value_slot(_class.static_typeid).default = builtin_values.cast
