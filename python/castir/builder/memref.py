"""`MemRef`: an array in memory, with loads, stores and views."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.bridge.constants import to_attr
from castir.builder import rules, scalars, sizes, views
from castir.builder.casts import cast
from castir.builder.constants import element_of, operand
from castir.builder.scope import current_scope, is_building, make
from castir.builder.value_types import STRIDED, Foreign, Shaped
from castir.builder.values import Array, typed
from castir.errors import at_user_line, entry_point

_index = scalars.index


class MemRef(Array):
    """An array in memory, of the type `ct.MemRef[element, *dims]`.

    It is indexed as a NumPy array is. Slices are views, and a store casts as `astype` does.
    """

    __slots__ = ()
    _dialect = "memref"

    @classmethod
    def _shaped_type(cls, shaped: Shaped, element: ir.Type) -> ir.Type:
        layout = None
        if shaped.layout == STRIDED:
            layout = ir.StridedLayoutAttr.get_fully_dynamic(len(shaped.dims))
        return ir.MemRefType.get(shaped.mlir_sizes, element, layout)

    @classmethod
    def _convert(cls, value: Any) -> Any:
        if not is_building():
            return typed(value) if isinstance(value, ir.Value) else np.array(value)
        source = operand(np.array(value) if isinstance(value, (list, tuple)) else value)
        if isinstance(source, MemRef):
            return source
        return (constant_memref(source) if isinstance(source, np.ndarray) else source)._stored()

    @classmethod
    def _placeholder(cls, shaped: Shaped) -> Any:
        empty = alloc([size or 0 for size in shaped.dims], shaped.element)
        return empty if empty._type == shaped else make(shaped, "memref.cast", (empty,))

    def _snapshot(self) -> Any:
        return self._map(lambda element: element, self)

    def _stored(self) -> Any:
        return self.copy()

    def _indices(self, key: Any) -> Sequence[Any] | None:
        """Return the indices of the one element that `key` selects, or None if it is a slice."""
        keys = key if type(key) is tuple else (key,)
        if len(keys) != len(self._dims):
            return None
        for item in keys:
            if type(item) is not _index:
                break
        else:
            return keys
        if not all(map(sizes.is_position, keys)):
            return None
        return [sizes.as_value(sizes.position(self, *pair)) for pair in enumerate(keys)]

    def _part(self, key: Any) -> Any:
        """Return the view that `key` selects or, if it holds an array, a Tensor."""
        if sizes.holds_array(key):
            from castir.builder.tensor.indexing import gather

            return gather(self, key)
        selected = sizes.windows(self, key)
        if 0 in self._dims:
            return alloc(sizes.shape_of_empty(self, selected), self._element)
        if sizes.confuses_subview(selected):
            from castir.builder.tensor.memory import window_in_two_steps

            view = window_in_two_steps(self, selected)
        else:
            view = views.window(self, selected)
        if view is not self:
            view._origin = self, key
        return view

    def __getitem__(self, key: Any) -> Any:
        try:
            indices = self._indices(key)
            if indices is None:
                return self._part(key)
            return make(self._element, "memref.load", (self, *indices))
        except Exception as error:
            at_user_line(error)
            raise

    def __setitem__(self, key: Any, value: Any) -> None:
        try:
            indices = self._indices(key)
            if indices is None:
                from castir.builder.assignment import assign, assign_where

                # `x[key] += y` ends by storing the view that it has updated.
                array, same_key = getattr(value, "_origin", (None, None))
                if sizes.holds_array(key):
                    assign_where(self, key, value)
                elif array is not self or same_key is not key:
                    assign(self[key], value)
            elif isinstance(self._element, Foreign):
                _store_foreign(self, indices, value)
            else:
                if type(value) is not self._element:
                    value = storable(value, self._element)
                make(None, "memref.store", (value, self, *indices))
        except Exception as error:
            at_user_line(error)
            raise

    @entry_point
    def copy(self) -> Any:
        """Return a new, contiguous MemRef with the same elements."""
        copied = alloc(self.shape, self._element)
        make(None, "memref.copy", (self, copied))
        return copied

    @entry_point
    def fill(self, value: Any) -> None:
        """Store one number in every element."""
        self[...] = storable(value, self._element)

    @entry_point
    def transpose(self, *axes: Any) -> Any:
        """Return a view with the axes permuted, by default reversed."""
        given = axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes
        return views.transposed(self, given or range(self.ndim)[::-1])

    @property
    def T(self) -> Any:
        """A view with the axes reversed."""
        return self.transpose()


def _in_place(ufunc: np.ufunc) -> Callable[[MemRef, Any], MemRef]:
    @entry_point
    def update(self: MemRef, other: Any) -> MemRef:
        from castir.builder.assignment import update_in_place

        update_in_place(self, ufunc, other)
        return self

    return update


def install_in_place_operators(ufuncs: dict[str, np.ufunc]) -> None:
    """Make `x += y` and its like write to `x`, as they do for NumPy's arrays."""
    for name, ufunc in ufuncs.items():
        setattr(MemRef, f"__i{name}__", _in_place(ufunc))


def storable(value: Any, element: Any) -> Any:
    """Return one number as a value that a MemRef of `element` can hold."""
    number = operand(value)
    if isinstance(number, Array) and not number.ndim:
        number = number[()]
    if isinstance(number, (Array, np.ndarray)):
        raise ValueError("cannot store an array in one element; index a slice")
    source = element_of(number)._operand
    if scalars.kind_of(element) in "iuf" and source is not None and rules.rank(source) == 3:
        raise TypeError(
            f"cannot store {rules.describe(source)} in a MemRef of {element.dtype}: "
            "the imaginary part would be lost; store value.real"
        )
    return cast(number, element)


def _store_foreign(target: MemRef, indices: Sequence[Any], value: Any) -> None:
    scope = current_scope()
    if not isinstance(value, ir.Value) or value.type != scope.type(target._element):
        raise TypeError(f"cannot store {value!r:.80} in a MemRef of {target._element!r}")
    scope.emit("memref.store", (), (value, target, *indices))


@entry_point
def alloc(shape: Any, dtype: Any) -> Any:
    """Return a new, uninitialised MemRef, or outside a builder a NumPy array.

    Compiled code frees it when it is no longer used.
    """
    from castir.builder.annotations import resolve_element

    element = resolve_element(dtype)
    if not is_building():
        return np.empty(shape, element.dtype.numpy)
    extents = sizes.as_shape(shape)
    dynamic = sizes.dynamic_sizes(extents)
    segments = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(dynamic), 0])}
    shaped = Shaped(MemRef, element, sizes.static_sizes(extents))
    return sizes.remember_sizes(make(shaped, "memref.alloc", dynamic, segments), extents)


def constant_memref(array: Any) -> Any:
    """Return a read-only MemRef of a copy of `array`, which the module holds as a global."""
    import hashlib  # It takes a tenth of castir's start-up.

    scope = current_scope()
    array = np.asarray(array, order="C")
    shaped = Shaped(MemRef, element_of(array), array.shape)
    digest = hashlib.blake2b(repr((array.dtype, array.shape)).encode(), digest_size=8)
    digest.update(array.reshape(-1).view(np.uint8))
    name = f"constant_{digest.hexdigest()}"
    module = scope.block.owner.operation
    while module.name != "builtin.module":
        module = module.parent
    if name not in ir.SymbolTable(module):
        attributes = {
            "sym_name": ir.StringAttr.get(name),
            "sym_visibility": ir.StringAttr.get("private"),
            "type": ir.TypeAttr.get(scope.type(shaped)),
            "initial_value": to_attr(array, signless=True, context=scope.context),
            "constant": ir.UnitAttr.get(),
        }
        top = ir.InsertionPoint.at_block_begin(module.regions[0].blocks[0])
        ir.Operation.create("memref.global", attributes=attributes, loc=scope.location(), ip=top)
    return make(shaped, "memref.get_global", (), {"name": ir.FlatSymbolRefAttr.get(name)})
