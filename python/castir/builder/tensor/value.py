"""`Tensor`: an immutable array, and the ways between it and the other kinds of array."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from mlir import ir

from castir.builder import sizes
from castir.builder.casts import cast
from castir.builder.constants import element_of, operand, strong, tensor_constant
from castir.builder.memref import MemRef, alloc
from castir.builder.scope import current_scope, is_building, make
from castir.builder.value_types import Shaped
from castir.builder.values import Array, Scalar, typed

if TYPE_CHECKING:
    from castir.builder.array_types import _E, _Dims
    from castir.builder.array_types import TensorBase as _Base
else:
    # A nanobind class cannot also derive from Generic, so at run time the subscript is a lookup.
    _Base, _E, _Dims = {(None,): Array}, None, ()


class Tensor(_Base[_E, *_Dims]):
    """An immutable array, of the type `ct.Tensor[element, *dims]`.

    It has NumPy's operators and methods, which build linalg ops. `ct.Tensor(x)` holds what `x`
    holds at that line; outside a builder it is a NumPy array.
    """

    __slots__ = ()
    _dialect = "tensor"

    @classmethod
    def _shaped_type(cls, shaped: Shaped, element: ir.Type) -> ir.Type:
        return ir.RankedTensorType.get(shaped.mlir_sizes, element)

    @classmethod
    def _convert(cls, value: Any) -> Any:
        if not is_building():
            return typed(value) if isinstance(value, ir.Value) else np.array(value)
        return as_tensor(value)

    @classmethod
    def _placeholder(cls, shaped: Shaped) -> Any:
        nothing = empty([size or 0 for size in shaped.sizes], shaped.element)
        return with_dims(nothing, shaped.sizes)

    def _stored(self) -> Any:
        target = alloc(self.shape, self._element)
        store(self, target)
        return target


def as_array(value: Any) -> Any:
    """Return an operand, which may also be given as a list of numbers, arrays or values."""
    if not isinstance(value, (list, tuple)):
        return operand(value)
    items = [as_array(item) for item in value]
    if any(isinstance(item, ir.Value) for item in items):
        from castir.builder.tensor.joining import stack

        return stack(items)
    return np.array(items)


def as_tensor(value: Any) -> Any:
    """Return a number or any kind of array as a Tensor."""
    source = as_array(value)
    if isinstance(source, Tensor):
        return source
    if isinstance(source, MemRef):
        return snapshot(source)
    if not isinstance(source, (Array, Scalar)):
        return tensor_constant(np.asarray(source))
    element = strong(element_of(source))
    source = cast(source, element)
    lanes = [source[at] for at in np.ndindex(source.shape)] if source.ndim else [scalar(source)]
    return make(Shaped(Tensor, element, source.shape), "tensor.from_elements", lanes)


def scalar(value: Any) -> Any:
    """Return the element of a 0-d array, as NumPy's functions do, and anything else as it is."""
    return value[()] if isinstance(value, Array) and not value.ndim else value


def snapshot(source: Any, *, may_be_view: bool = False) -> Any:
    """Return what a MemRef holds now. Compiling drops the copy unless a store could tell.

    With `may_be_view`, NumPy may give a view here, so compiling refuses a store that it would show.
    """
    shaped, unit = Shaped(Tensor, source._element, source._dims), ir.UnitAttr.get()
    shape = tuple(source.shape)
    view = make(shaped, "bufferization.to_tensor", (source,), {"restrict": unit})
    attributes = {"operandSegmentSizes": segments(0, 1, 0)}
    if may_be_view:
        attributes["castir.maybe_view"] = unit
    copy = make(shaped, "bufferization.alloc_tensor", (view,), attributes)
    return sizes.remember_sizes(copy, shape)


def store(source: Any, target: Any) -> None:
    """Write a Tensor to a MemRef of its shape and element type."""
    operands = with_dims(source, target._dims), target
    writable = {"writable": ir.UnitAttr.get()}
    current_scope().emit("bufferization.materialize_in_destination", (), operands, writable)


def tensor_op(
    name: str, operands: Sequence[Any], shape: Sequence[Any], element: Any, attributes: Any = None
) -> Any:
    """Insert an op whose one result is a Tensor of this shape."""
    shaped = Shaped(Tensor, element, sizes.static_sizes(shape))
    return sizes.remember_sizes(make(shaped, name, operands, attributes), shape)


def empty(shape: Sequence[Any], element: Any) -> Any:
    """Return a Tensor that has a shape and no contents, for an op to write."""
    return tensor_op("tensor.empty", sizes.dynamic_sizes(shape), shape, element)


def with_dims(source: Any, dims: Sequence[int | None]) -> Any:
    """Return a Tensor with other sizes static or dynamic. The compiled code checks them."""
    if source._dims == tuple(dims):
        return source
    return make(Shaped(Tensor, source._element, tuple(dims)), "tensor.cast", (source,))


def segments(*counts: int) -> ir.Attribute:
    """Return the attribute that splits an op's operands into groups."""
    return ir.DenseI32ArrayAttr.get(list(counts))
