"""Inserts the ops that make, measure and view memrefs and tensors."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.plain.arithmetic import add, minimum, multiply, subtract
from castir.passes.plain.emitting import create, emit, i64_attribute, materialize
from castir.passes.plain.reading import (
    DYNAMIC,
    STRIDED_LISTS,
    Dim,
    Size,
    dialect_of,
    results,
    shaped_type,
    trace_size,
)


def rank_of(array: AnyValue) -> Size:
    """Return the rank of an array, which may be unranked."""
    if shaped_type(array).has_rank:
        return int(shaped_type(array).rank)
    return emit(f"{dialect_of(array)}.rank", ir.IndexType.get(), array)


def read_dim(dim: Dim) -> AnyValue:
    """Insert the op that reads `dim`."""
    return emit(f"{dialect_of(dim.array)}.dim", ir.IndexType.get(), *dim)


def size_of(array: AnyValue, axis: int) -> Size:
    """Return the size of an axis, without a use of `array` where that can be avoided."""
    size = trace_size(array, axis)
    return read_dim(size) if isinstance(size, Dim) else size


def shape_of(array: AnyValue) -> list[Size]:
    """Return the size of every axis."""
    return [size_of(array, axis) for axis in range(shaped_type(array).rank)]


class Layout(NamedTuple):
    """Where the elements of a memref lie, counted in elements from the start of `base`."""

    base: AnyValue
    offset: AnyValue
    sizes: list[AnyValue]
    strides: list[AnyValue]


def layout_of(memref: AnyValue) -> Layout:
    """Insert the op that reads the layout of a ranked memref."""
    of_type = shaped_type(memref)
    base = ir.MemRefType.get([], of_type.element_type, memory_space=of_type.memory_space)
    types = [base, *[ir.IndexType.get()] * (1 + 2 * of_type.rank)]
    start, offset, *rest = results(create("memref.extract_strided_metadata", types, [memref]))
    return Layout(start, offset, rest[: of_type.rank], rest[of_type.rank :])


def address_of(memref: AnyValue) -> AnyValue:
    """Insert the op that gives the address of a memref's buffer, before any offset."""
    return emit("memref.extract_aligned_pointer_as_index", ir.IndexType.get(), memref)


def reach(offset: Size, sizes: Sequence[Size], strides: Sequence[Size]) -> tuple[Size, Size]:
    """Return the lowest and the highest place of an element in a layout that is not empty."""
    lowest = highest = offset
    for size, stride in zip(sizes, strides, strict=True):
        span = multiply(subtract(size, 1), stride)
        backwards = minimum(span, 0)
        lowest, highest = add(lowest, backwards), add(highest, subtract(span, backwards))
    return lowest, highest


def dynamic_sizes(shape: Sequence[int], sizes: Sequence[Size]) -> list[Size]:
    """Return those of `sizes` for which a type's `shape` has `?`."""
    return [size for size, static in zip(sizes, shape, strict=True) if static == DYNAMIC]


def declared(static: Sequence[int], sizes: Sequence[Size]) -> list[Size]:
    """Return `sizes` as a type has them: its own number, or a value for each `?`."""
    return [materialize(x) if n == DYNAMIC else n for n, x in zip(static, sizes, strict=True)]


def split_static(sizes: Sequence[Size]) -> tuple[list[int], list[AnyValue]]:
    """Return `sizes` as ops hold them: a list with DYNAMIC for each value, and those values."""
    static = [size if isinstance(size, int) else DYNAMIC for size in sizes]
    return static, [size for size in sizes if not isinstance(size, int)]


def strided_op(
    name: str,
    types: Sequence[ir.Type],
    arrays: Sequence[AnyValue],
    offsets: Sequence[Size],
    sizes: Sequence[Size],
    strides: Sequence[Size],
) -> ir.Operation:
    """Insert a subview, a `reinterpret_cast` or one of the ops on slices of tensors."""
    static, dynamic = zip(*map(split_static, (offsets, sizes, strides)), strict=True)
    attributes: dict[str, Any] = dict(
        zip(STRIDED_LISTS, map(ir.DenseI64ArrayAttr.get, static), strict=True),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([*[1] * len(arrays), *map(len, dynamic)]),
    )
    return create(name, types, [*arrays, *itertools.chain(*dynamic)], **attributes)


def reinterpret(
    of_type: Any, memref: AnyValue, offset: Size, sizes: Sequence[Size], strides: Sequence[Size]
) -> AnyValue:
    """Return a view of the buffer of `memref`. What `of_type` states goes before the numbers."""
    static_strides, static_offset = of_type.get_strides_and_offset()
    lists = map(
        declared, ([static_offset], of_type.shape, static_strides), ([offset], sizes, strides)
    )
    return results(strided_op("memref.reinterpret_cast", [of_type], [memref], *lists))[0]


def store(value: AnyValue, *place: Size) -> None:
    """Write `value` at `place`: a memref and its indices."""
    create("memref.store", (), [value, *place])


def buffer(name: str, element: ir.Type, *sizes: Size) -> AnyValue:
    """Return new memory from `memref.alloc` or `memref.alloca`, aligned for any vector."""
    shape, dynamic = split_static(sizes)
    return emit(
        name,
        ir.MemRefType.get(shape, element),
        *dynamic,
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([len(dynamic), 0]),
        alignment=i64_attribute(64),
    )


def empty_tensor(shape: Sequence[int], sizes: Sequence[Size], element: ir.Type) -> AnyValue:
    """Return an unset tensor whose type has `shape`, and whose sizes are `sizes`."""
    dynamic = dynamic_sizes(shape, sizes)
    return emit("tensor.empty", ir.RankedTensorType.get(list(shape), element), *dynamic)
