"""What is known of a MemRef's layout while building, and views that reinterpret it."""

from collections.abc import Sequence
from typing import Any

from mlir import ir

from castir.builder import scalars, sizes, views
from castir.builder.memref import MemRef
from castir.builder.scope import current_scope, make
from castir.builder.tensor.value import segments
from castir.builder.value_types import DYNAMIC, Shaped
from castir.builder.values import typed

RESHAPED = object()
"""Stands for the key in the origin of a view that is contiguous because it was reshaped so."""


def _strides(source: Any) -> list[int]:
    strides: list[int] = ir.MemRefType(source.type).get_strides_and_offset()[0]
    return strides


def is_contiguous(source: Any) -> bool:
    """Tell whether a MemRef is known to be row-major with no gaps."""
    if source._type.layout is None:
        return True
    expected: int | None = 1
    for size, stride in zip(source._dims[::-1], _strides(source)[::-1], strict=True):
        if size != 1 and stride != expected:
            break
        expected = None if size is None or expected is None else expected * size
    else:
        return True
    # A dynamic stride says nothing, but whole rows of a contiguous array are contiguous.
    whole, key = getattr(source, "_origin", (None, None))
    return key is RESHAPED or (whole is not None and _takes_rows(key) and is_contiguous(whole))


def _takes_rows(key: Any) -> bool:
    keys = [item for item in (key if isinstance(key, tuple) else (key,)) if item is not None]
    while keys and (keys[-1] is ... or _is_colon(keys[-1])):
        keys.pop()
    if keys and isinstance(keys[-1], slice) and keys[-1].step is None:
        keys.pop()
    return not any(item is ... or isinstance(item, slice) for item in keys)


def _is_colon(key: Any) -> bool:
    return isinstance(key, slice) and key.start is key.stop is key.step is None


def is_evenly_spaced(source: Any, *, by_one: bool = False) -> bool:
    """Tell whether one step leads through all of a MemRef, so that any shape can view it."""
    return is_contiguous(source) or (source.ndim == 1 and not by_one)


def _layout(source: Any) -> tuple[Any, list[Any]]:
    """Return the offset and the strides of a MemRef, as values where its type lacks them."""
    whole, scope = ir.MemRefType(source.type), current_scope()
    base = ir.MemRefType.get([], whole.element_type, memory_space=whole.memory_space)
    types = [base, *[scope.type(scalars.index)] * (1 + 2 * source.ndim)]
    _, offset, *rest = scope.emit("memref.extract_strided_metadata", types, [source]).results
    pairs = zip(_strides(source), rest[source.ndim :], strict=True)
    return typed(offset), [typed(value) if known == DYNAMIC else known for known, value in pairs]


def _reinterpreted(source: Any, shape: Sequence[Any], strides: Sequence[Any], *offset: Any) -> Any:
    """Return a view of the memory of `source`. Without an offset it is row-major from the start."""
    windows = [sizes.Window(0, *axis) for axis in zip(shape, strides, strict=True)]
    operands, attributes, counts = sizes.slice_operands(windows)
    shaped = Shaped(MemRef, source._element, sizes.static_sizes(shape))
    if offset:
        whole = ir.MemRefType(source.type)
        layout = ir.StridedLayoutAttr.get(DYNAMIC, list(attributes["static_strides"]))
        exact = ir.MemRefType.get(shaped.mlir_sizes, whole.element_type, layout, whole.memory_space)
        shaped = Shaped(MemRef, source._element, shaped.dims, exact)
    attributes["static_offsets"] = ir.DenseI64ArrayAttr.get([DYNAMIC if offset else 0])
    attributes["operandSegmentSizes"] = segments(1, len(offset), *counts[1:])
    view = make(shaped, "memref.reinterpret_cast", (source, *offset, *operands), attributes)
    return sizes.remember_sizes(view, shape)


def reshaped_view(source: Any, shape: Sequence[Any]) -> Any:
    """Return a view of an evenly spaced MemRef in a shape with as many elements."""
    offsets, step, is_dense = [], 1, is_contiguous(source)
    if source._type.layout is not None:
        offset, own = _layout(source)
        offsets, step = [offset], 1 if is_dense else own[-1]
    strides: list[Any] = [step] * len(shape)
    for axis in reversed(range(len(shape) - 1)):
        inner, size = strides[axis + 1], shape[axis + 1]
        strides[axis] = size if type(inner) is int and inner == 1 else inner * size
    view = _reinterpreted(source, shape, strides, *offsets)
    if is_dense:
        view._origin = source, RESHAPED
    return view


def window_in_two_steps(source: Any, selected: Sequence[sizes.Window | None]) -> Any:
    """Return the view that a key selects: first a slice with every axis, then its new axes."""
    cuts = [cut._replace(is_kept=True) for cut in selected if cut is not None]
    part = views.window(source, cuts)
    offset, strides = _layout(part)
    old = zip(part.shape, strides, strict=True)
    axes = [(1, 1) if cut is None else next(old) for cut in selected]
    kept = [axis for axis, cut in zip(axes, selected, strict=True) if cut is None or cut.is_kept]
    shape, strides = map(list, zip(*kept, strict=True))
    return _reinterpreted(part, shape, strides, offset)
