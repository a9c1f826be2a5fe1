"""What is known of a MemRef's layout while building, and views of it in another shape."""

from collections.abc import Sequence
from typing import Any

from mlir import ir

from castir.builder import scalars, sizes
from castir.builder.memref import MemRef
from castir.builder.scope import current_scope, make
from castir.builder.tensor.value import segments
from castir.builder.values import DYNAMIC, Shaped, typed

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


def reshaped_view(source: Any, shape: Sequence[Any]) -> Any:
    """Return a view of an evenly spaced MemRef in a shape with as many elements."""
    whole, scope = ir.MemRefType(source.type), current_scope()
    offset, step, is_dense = 0, 1, is_contiguous(source)
    if source._type.layout is not None:
        base = ir.MemRefType.get([], whole.element_type, memory_space=whole.memory_space)
        types = [base, *[scope.type(scalars.index)] * (1 + 2 * source.ndim)]
        parts = scope.emit("memref.extract_strided_metadata", types, [source]).results
        offset, step = typed(parts[1]), 1 if is_dense else typed(parts[-1])
    strides: list[Any] = [step] * len(shape)
    for axis in reversed(range(len(shape) - 1)):
        inner, size = strides[axis + 1], shape[axis + 1]
        strides[axis] = size if type(inner) is int and inner == 1 else inner * size
    windows = [sizes.Window(0, *axis) for axis in zip(shape, strides, strict=True)]
    operands, attributes, counts = sizes.slice_operands(windows)
    shaped = Shaped(MemRef, source._element, sizes.static_sizes(shape))
    offsets = sizes.dynamic_sizes([offset])
    if offsets:
        static = [DYNAMIC if stride is None else stride for stride in sizes.static_sizes(strides)]
        layout = ir.StridedLayoutAttr.get(DYNAMIC, static)
        exact = ir.MemRefType.get(shaped.mlir_sizes, whole.element_type, layout, whole.memory_space)
        shaped = Shaped(MemRef, source._element, shaped.dims, exact)
    attributes["static_offsets"] = ir.DenseI64ArrayAttr.get([DYNAMIC if offsets else 0])
    attributes["operandSegmentSizes"] = segments(1, len(offsets), *counts[1:])
    view = make(shaped, "memref.reinterpret_cast", (source, *offsets, *operands), attributes)
    if is_dense:
        view._origin = source, RESHAPED
    return sizes.remember_sizes(view, shape)
