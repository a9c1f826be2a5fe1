"""Views of a MemRef, and their strided types."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.builder import scalars, sizes
from castir.builder.scope import current_scope, make
from castir.builder.value_types import DYNAMIC, Shaped
from castir.builder.values import typed


def _layout(source: Any) -> tuple[list[int | None], int | None]:
    strides, offset = ir.MemRefType(source.type).get_strides_and_offset()
    return [None if s == DYNAMIC else s for s in strides], None if offset == DYNAMIC else offset


def _strided_type(
    source: Any, dims: Sequence[int | None], strides: Sequence[int | None], offset: int | None
) -> Shaped:
    shaped = Shaped(source._type.container, source._element, tuple(dims))
    first, *rest = (DYNAMIC if part is None else part for part in (offset, *strides))
    whole = ir.MemRefType(source.type)
    exact = ir.MemRefType.get(
        shaped.mlir_sizes,
        whole.element_type,
        ir.StridedLayoutAttr.get(first, rest),
        whole.memory_space,
    )
    return Shaped(source._type.container, source._element, shaped.dims, exact)


def _times(first: int | None, second: int | None) -> int | None:
    if 0 in (first, second):  # As MLIR's own inference has it.
        return 0
    return None if first is None or second is None else first * second


def window(source: Any, selected: Sequence[sizes.Window | None]) -> Any:
    """Return the view of what `sizes.windows` has selected."""
    if any(cut is None for cut in selected):
        return _with_new_axes(window(source, [w for w in selected if w is not None]), selected)
    cuts = [cut for cut in selected if cut is not None]
    if all(_is_whole(source, axis, cut) for axis, cut in enumerate(cuts)):
        return source
    strides, offset = _layout(source)
    for start, stride in zip(
        sizes.static_sizes([cut.offset for cut in cuts]), strides, strict=True
    ):
        moved = _times(start, stride)
        offset = None if offset is None or moved is None else offset + moved
    steps = sizes.static_sizes([cut.step for cut in cuts])
    kept = [axis for axis, cut in enumerate(cuts) if cut.is_kept]
    extents = [cuts[axis].size for axis in kept]
    result = _strided_type(
        source,
        sizes.static_sizes(extents),
        [_times(steps[axis], strides[axis]) for axis in kept],
        offset,
    )
    operands, attributes, segments = sizes.slice_operands(cuts)
    attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([1, *segments])
    view = make(result, "memref.subview", (source, *operands), attributes)
    return sizes.remember_sizes(view, extents)


def _with_new_axes(source: Any, selected: Sequence[sizes.Window | None]) -> Any:
    """Return a view of `source` with an axis of size 1 for each None in `selected`."""
    scope, rank = current_scope(), source.ndim
    whole = ir.MemRefType(source.type)
    base_type = ir.MemRefType.get([], whole.element_type, memory_space=whole.memory_space)
    result_types = [base_type, *[scope.type(scalars.index)] * (1 + 2 * rank)]
    _, offset, *rest = map(
        typed, scope.emit("memref.extract_strided_metadata", result_types, [source]).results
    )
    old = iter(zip(source.shape, rest[rank:], strict=True))
    axes = [(1, 1) if w is None else next(old) for w in selected if w is None or w.is_kept]
    operands, attributes, segments = sizes.slice_operands([sizes.Window(0, *axis) for axis in axes])
    attributes["static_offsets"] = ir.DenseI64ArrayAttr.get([DYNAMIC])
    attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([1, 1, *segments[1:]])
    extents, strides = zip(*axes, strict=True)
    result = _strided_type(source, sizes.static_sizes(extents), sizes.static_sizes(strides), None)
    view = make(result, "memref.reinterpret_cast", (source, offset, *operands), attributes)
    return sizes.remember_sizes(view, extents)


def _is_whole(source: Any, axis: int, cut: sizes.Window) -> bool:
    whole = source._dims[axis] if source._dims[axis] is not None else source._sizes.get(axis)
    same_size = cut.size is whole or (type(cut.size) is type(whole) is int and cut.size == whole)
    return cut.is_kept and same_size and sizes.static_sizes([cut.offset, cut.step]) == (0, 1)


def transposed(source: Any, given: Any) -> Any:
    """Return the view whose axes are in the order `given`."""
    order = np.lib.array_utils.normalize_axis_tuple(given, source.ndim)
    if len(order) != source.ndim:
        raise ValueError(f"the axes {given} do not match an array of {source.ndim} dimensions")
    if order == tuple(range(source.ndim)):
        return source
    strides, offset = _layout(source)
    dims = [source._dims[axis] for axis in order]
    result = _strided_type(source, dims, [strides[axis] for axis in order], offset)
    permutation = ir.AffineMapAttr.get(ir.AffineMap.get_permutation(list(order)))
    return make(result, "memref.transpose", (source,), {"permutation": permutation})
