"""`Vector`: a fixed number of lanes in a register.

Called on the class, as in `ct.Vector.insert(v, 0, x)`, its methods also work on NumPy's arrays
outside a builder.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from mlir import ir

from castir.bridge.constants import to_attr
from castir.builder import scalars, sizes
from castir.builder.casts import cast
from castir.builder.constants import element_of, literal, operand, strong
from castir.builder.memref import storable
from castir.builder.scope import current_scope, is_building, make
from castir.builder.tensor.broadcasting import broadcast_dims, show
from castir.builder.tensor.value import as_array, as_tensor, scalar
from castir.builder.value_types import DYNAMIC, Shaped, describe
from castir.builder.values import Array, Numeric, typed
from castir.dtypes import result_type
from castir.errors import DTypeError, entry_point

MAX_LANES = 1 << 16  # LLVM's code generator takes minutes, and then aborts, on more.

_Lane = TypeVar("_Lane")
_V = TypeVar("_V")

if TYPE_CHECKING:
    from castir.builder.array_types import _E, Methods, _Dims
    from castir.builder.array_types import VectorBase as _Base
else:
    # A nanobind class cannot also derive from Generic, so at run time the subscript is a lookup.
    _Base, _E, _Dims = {(None,): Array}, None, ()


class Vector(_Base[_E, *_Dims]):
    """An immutable array in a register, of the type `ct.Vector[element, *sizes]`.

    Operators work lane by lane. `ct.Vector(x)` takes a list of numbers, or an array of a static
    shape; outside a builder it is a NumPy array.
    """

    __slots__ = ()
    _is_register = True
    _dialect = "vector"

    @classmethod
    def _shaped_type(cls, shaped: Shaped, element: ir.Type) -> ir.Type:
        vector_type(shaped.element, shaped.dims)
        return ir.VectorType.get(list(shaped.dims), element)

    @classmethod
    def _convert(cls, value: Any) -> Any:
        if not is_building():
            return typed(value) if isinstance(value, ir.Value) else np.array(value)
        if isinstance(value, (list, tuple)) and any(isinstance(x, Numeric) for x in value):
            return _from_items([operand(item) for item in value])
        source = as_array(value)
        if isinstance(source, Vector):
            return source
        if not isinstance(source, Numeric):
            return _constant(np.asarray(source))
        shaped = vector_type(strong(source._element), source._dims)
        return _from_lanes(shaped, source)

    @classmethod
    def _placeholder(cls, shaped: Shaped) -> Any:
        return make(shaped, "ub.poison", ())

    def _stored(self) -> Any:
        return as_tensor(self)._stored()

    if not TYPE_CHECKING:

        @entry_point
        def __getitem__(self, key):
            return _index(self, key)

        @entry_point
        def __setitem__(self, key, value):
            raise TypeError("a Vector is immutable; write v = ct.Vector.insert(v, i, value)")

    @entry_point
    def copy(self) -> Self:
        """Return a Vector with the same lanes, for an operator in place to work on."""
        copied: Self = make(self._type, "vector.broadcast", (self,))
        return copied

    @entry_point
    def extract(self: Any, position: Any) -> Any:
        """Return `v[position]`: one lane, or with fewer indices than axes a smaller Vector."""
        return self[position]

    @entry_point
    def insert(self: _V, position: Any, value: Any) -> _V:
        """Return a Vector that has `value`, cast as a store casts it, at `position`."""
        changed: _V = _insert(self, position, value)
        return changed

    @staticmethod
    @entry_point
    def broadcast(value: Any, lanes: int | Sequence[int]) -> Any:
        """Return the Vector that repeats a number or a smaller Vector."""
        if not is_building():
            return np.full(lanes, value)
        source = scalar(as_array(value))
        shaped = vector_type(strong(element_of(source)), static_shape(lanes))
        source = Vector(source) if np.ndim(source) else cast(source, shaped.element)
        if broadcast_dims(source._dims, shaped.dims) != shaped.dims:
            raise ValueError(f"cannot broadcast the shape {source.shape} to {shaped.dims}")
        return make(shaped, "vector.broadcast", (source,))

    @staticmethod
    @entry_point
    def mask(count: Any, lanes: int) -> Any:
        """Return the mask whose first `count` lanes are true."""
        if not is_building():
            return np.arange(lanes) < count
        shaped = vector_type(scalars.boolean, static_shape([lanes]))
        return make(shaped, "vector.create_mask", (sizes.as_value(sizes.as_size(count)),))

    @entry_point
    def reduce(self: Any, ufunc: np.ufunc) -> Any:
        """Combine all the lanes with a ufunc such as `np.add`, as `ufunc.reduce` does."""
        return ufunc.reduce(self, axis=None)

    @entry_point
    def fma(self: _V, factor: Any, addend: Any) -> _V:
        """Return `v * factor + addend`, rounded once."""
        from castir.builder.fused import fma

        return fma(self, factor, addend)

    @staticmethod
    @entry_point
    def load(
        source: "Methods[_Lane, *tuple[Any, ...]] | np.ndarray",
        index: Any,
        lanes: int,
        *,
        mask: Any = None,
        fill: Any = None,
    ) -> "Vector[_Lane, Any]":
        """Read `lanes` elements along the last axis of a MemRef, from `index` on.

        Where `mask` is false nothing is read, and the lane is `fill`, by default zero.
        """
        from castir.builder.transfers import load

        return load(source, index, lanes, mask, fill)  # type: ignore[no-any-return]

    @entry_point
    def store(self: Any, target: Any, index: Any, *, mask: Any = None) -> None:
        """Write the lanes along the last axis of a MemRef from `index` on, where `mask` is true."""
        from castir.builder.transfers import store

        store(self, target, index, mask)


def static_shape(lanes: Any) -> tuple[int | None, ...]:
    """Return the sizes that a `lanes` argument gives."""
    return sizes.static_sizes(sizes.as_shape(lanes))


def vector_type(element: Any, dims: Sequence[int | None]) -> Shaped:
    """Return the type of a Vector, or raise if there can be none."""
    if not all(dims):
        raise TypeError(f"the sizes of a Vector are fixed and positive, unlike {show(dims)}")
    if math.prod(filter(None, dims)) > MAX_LANES:
        raise ValueError(
            f"a Vector has at most {MAX_LANES} lanes, unlike {show(dims)}; use a Tensor"
        )
    # A vector of long doubles has no padding between them, unlike an array.
    if isinstance(element, type) and (scalars.kind_of(element) in "cV" or element is scalars.f80):
        raise DTypeError(f"a Vector cannot hold {describe(element)}; use a Tensor")
    return Shaped(Vector, element, tuple(dims))


def _constant(array: Any) -> Any:
    shaped, context = vector_type(element_of(array), array.shape), current_scope().context
    if shaped.element.dtype.mlir_name.startswith("!"):  # No builtin attribute holds a castir type.
        return _from_lanes(shaped, array)
    lanes = [to_attr(lane, signless=True, context=context) for lane in array.flat]
    value = ir.DenseElementsAttr.get(lanes, current_scope().type(shaped))
    return make(shaped, "arith.constant", (), {"value": value})


def _from_lanes(shaped: Shaped, source: Any) -> Any:
    places = np.ndindex(shaped.dims)
    lanes = [source[at] for at in places] if source.ndim else [scalar(source)]
    return make(shaped, "vector.from_elements", [cast(lane, shaped.element) for lane in lanes])


def _from_items(items: Sequence[Any]) -> Any:
    if any(np.ndim(item) for item in items):
        return Vector(as_tensor(list(items)))
    element = scalars.scalar_class(result_type(*(element_of(item).dtype for item in items)))
    lanes = [cast(scalar(item), element) for item in items]
    return make(vector_type(element, [len(items)]), "vector.from_elements", lanes)


def _index(vector: Any, key: Any) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    if all(map(sizes.is_position, keys)):
        return _extract(vector, keys)
    if vector.ndim == 1 and isinstance(key, slice):
        ((first, count, step, _),) = sizes.windows(vector, key)  # type: ignore[misc]
        if type(count) is type(first) is type(step) is int:
            lanes = ir.DenseI64ArrayAttr.get([first + n * step for n in range(count)])
            shaped = vector_type(vector._element, (count,))
            return make(shaped, "vector.shuffle", (vector, vector), {"mask": lanes})
    return as_tensor(vector)[key]


def _places(vector: Any, keys: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """Return the operands and the attribute that say a position to an op."""
    if len(keys) > vector.ndim:
        raise IndexError(f"too many indices: the Vector has {vector.ndim} axes, not {len(keys)}")
    places = [sizes.position(vector, axis, key) for axis, key in enumerate(keys)]
    static = [DYNAMIC if at is None else at for at in sizes.static_sizes(places)]
    return sizes.dynamic_sizes(places), {"static_position": ir.DenseI64ArrayAttr.get(static)}


def _extract(vector: Any, keys: Sequence[Any]) -> Any:
    places, attributes = _places(vector, keys)
    dims = vector._dims[len(keys) :]
    if dims and any(type(key) is not int for key in keys):
        return Vector(as_tensor(vector)[keys])  # LLVM picks a row of a vector only by a constant.
    result = Shaped(Vector, vector._element, dims) if dims else vector._element
    return make(result, "vector.extract", (vector, *places), attributes)


def _insert(given: Any, position: Any, value: Any) -> Any:
    if not is_building():
        changed = np.array(given)
        changed[position] = value if type(value) is int else np.asarray(value).astype(given.dtype)
        return changed
    vector = Vector(given)
    places, attributes = _places(vector, position if type(position) is tuple else (position,))
    if dims := vector._dims[len(attributes["static_position"]) :]:
        part = Vector.broadcast(cast(as_array(value), vector._element), dims)
    else:
        part = storable(value, vector._element)
    return make(vector._type, "vector.insert", (part, vector, *places), attributes)


def reduce_lanes(vector: Any, kind: str) -> Any:
    """Combine all the lanes, in any order, by one of `vector.reduction`'s kinds."""
    if vector.ndim != 1:
        vector = make(vector_type(vector._element, [vector.size]), "vector.shape_cast", (vector,))
    attributes = {"kind": ir.Attribute.parse(f"#vector.kind<{kind}>")}
    if kind in ("add", "mul") and scalars.kind_of(vector._element) == "f":
        attributes["fastmath"] = ir.Attribute.parse("#arith.fastmath<reassoc>")
    return make(vector._element, "vector.reduction", (vector,), attributes)


def spread(operands: Sequence[Any], elements: Sequence[Any]) -> list[Any]:
    """Cast each operand to its element class and, if any is a Vector, to that one's shape."""
    for x in operands:
        if isinstance(x, Vector):
            break
    else:
        return [
            cast(x, element, checked=True) for x, element in zip(operands, elements, strict=True)
        ]
    operands = [_constant(x) if isinstance(x, np.ndarray) else x for x in operands]
    shapes = [x._dims for x in operands if isinstance(x, Vector)]
    dims = broadcast_dims(*shapes)
    if dims is None:
        shown = " and ".join(map(show, shapes))
        raise ValueError(f"operands could not be broadcast together with shapes {shown}")
    spread_out = []
    for x, element in zip(operands, elements, strict=True):
        shaped = vector_type(element, dims)
        if not isinstance(x, Numeric):
            spread_out.append(literal(x, element, shaped))
            continue
        x = cast(x, element, checked=True)
        fits = isinstance(x, Vector) and x._dims == dims
        spread_out.append(x if fits else make(shaped, "vector.broadcast", (x,)))
    return spread_out
