"""Views of a memref whose elements become a last axis."""

from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from castir.passes.conversion import TypeConversion
from castir.passes.plain.arithmetic import binary, multiply, subtract
from castir.passes.plain.arrays import (
    declared,
    layout_of,
    rank_of,
    reinterpret,
    shape_of,
    strided_op,
)
from castir.passes.plain.emitting import emit, materialize
from castir.passes.plain.reading import DYNAMIC, reassociation, results, strided_lists


def gains_axis(old: Any, new: Any) -> bool:
    """Tell whether the memref type `old` has one more axis as `new`."""
    return isinstance(old, ir.MemRefType) and new.rank > old.rank


def _scaled(numbers: Sequence[int], lanes: int) -> list[int]:
    return [number if number == DYNAMIC else number * lanes for number in numbers]


def with_last_axis(old: Any, lanes: int, element: ir.Type) -> ir.Type:
    """Return the type of the same memory, with each element as `lanes` of `element`."""
    layout = None
    if old.layout != ir.AffineMapAttr.get(ir.AffineMap.get_identity(old.rank)):
        strides, offset = old.get_strides_and_offset()
        offset, *strides = _scaled([offset, *strides], lanes)
        layout = ir.StridedLayoutAttr.get(offset, [*strides, 1])
    return ir.MemRefType.get([*old.shape, lanes], element, layout, old.memory_space)


def first_bytes(stored: Any) -> Any:
    """Return the view of a stored memref that has the first item of its last axis, without it."""
    *shape, _ = stored.type.shape
    (*strides, _), offset = stored.type.get_strides_and_offset()
    layout = ir.StridedLayoutAttr.get(offset, strides)
    result = ir.MemRefType.get(shape, stored.type.element_type, layout, stored.type.memory_space)
    sizes, rank = declared(stored.type.shape, shape_of(stored)), stored.type.rank
    cut = [0] * rank, [*sizes[:-1], 1], [1] * rank
    return results(strided_op("memref.subview", [result], [stored], *cut))[0]


def _rebuild(op: Any, result: ir.Type, operands: Sequence[Any], **changed: Any) -> Any:
    kept = {name: op.attributes[name] for name in op.attributes}
    for name, value in changed.items():
        kept[name] = ir.DenseI64ArrayAttr.get(value) if isinstance(value, list) else value
    return emit(op.operation.name, result, *operands, **kept)


def _subview(op: Any, new: Any, *operands: Any) -> Any:
    last = {"static_offsets": 0, "static_sizes": new.shape[-1], "static_strides": 1}
    return _rebuild(op, new, operands, **{key: [*op.attributes[key], last[key]] for key in last})


def _reshape(op: Any, new: Any, *operands: Any) -> Any:
    source = operands[0].type
    groups = reassociation(op)
    # To or from rank 0, the axes of size one have no group but the new one.
    first = sum(map(len, groups))
    groups.append([*range(first, max(source.rank, new.rank))])
    changed: dict[str, Any] = {"reassociation": str(groups)}
    if "static_output_shape" in op.attributes:
        changed["static_output_shape"] = [*op.attributes["static_output_shape"], new.shape[-1]]
    return _rebuild(op, new, operands, **changed)


def _transpose(op: Any, new: Any, source: Any) -> Any:
    order = [ir.AffineDimExpr(axis).position for axis in op.attributes["permutation"].value.results]
    permutation = ir.AffineMap.get_permutation([*order, len(order)])
    return _rebuild(op, new, [source], permutation=ir.AffineMapAttr.get(permutation))


def _reinterpret(op: Any, new: Any, source: Any, *numbers: Any) -> Any:
    lanes, ((offset,), sizes, strides) = new.shape[-1], strided_lists(op)
    offset, *strides = (multiply(number, lanes) for number in (offset, *strides))
    return reinterpret(new, source, offset, [*sizes, lanes], [*strides, 1])


def _metadata(op: Any, new: Any, source: Any) -> Any:
    lanes, layout = new.shape[-1], layout_of(source)
    base = reinterpret(new, layout.base, 0, [lanes], [1])
    offset, *strides = (
        binary("arith.divsi", number, lanes) for number in (layout.offset, *layout.strides[:-1])
    )
    return [base, offset, *layout.sizes[:-1], *strides]


def _type_cast(op: Any, new: Any, source: Any) -> Any:
    return source  # Its last axis is the vector already.


_VIEWS: dict[str, Callable[..., Any]] = {
    "memref.subview": _subview,
    "memref.expand_shape": _reshape,
    "memref.collapse_shape": _reshape,
    "memref.transpose": _transpose,
    "memref.reinterpret_cast": _reinterpret,
    "memref.extract_strided_metadata": _metadata,
    "vector.type_cast": _type_cast,
}


def add_patterns(storage: TypeConversion) -> None:
    """Teach `storage` the ops that name axes."""

    @storage.pattern(*_VIEWS)
    def view(op: Any, *operands: Any) -> Any:
        old = op.results[0].type
        new = storage.convert(old)
        return (
            _VIEWS[op.operation.name](op, new, *operands)
            if gains_axis(old, new)
            else NotImplemented
        )

    @storage.pattern("memref.rank")
    def rank(op: Any, source: Any) -> Any:
        element = op.operands[0].type.element_type
        probe = ir.MemRefType.get([], element)
        if not gains_axis(probe, storage.convert(probe)):
            return NotImplemented
        return materialize(subtract(rank_of(source), 1))
