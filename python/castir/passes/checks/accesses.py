"""Checks on reading and writing elements, vectors and slices."""

import math
from collections.abc import Sequence

import numpy as np
from mlir import ir

from castir._native.queries import operands
from castir.casters.slots import AnyValue
from castir.passes.checks.rules import axis_of, checks, name_of
from castir.passes.plain.arithmetic import (
    Condition,
    add,
    all_of,
    any_of,
    binary,
    compare,
    is_number,
    minimum,
    multiply,
    resize,
    subtract,
)
from castir.passes.plain.arrays import rank_of, shape_of, size_of
from castir.passes.plain.control import require
from castir.passes.plain.emitting import emit, integer_type, materialize
from castir.passes.plain.reading import (
    Size,
    attribute,
    dialect_of,
    folded,
    is_row_major,
    kept_sizes,
    made_by,
    mixed,
    operand_groups,
    results,
    shaped_type,
    slices,
    static_shape,
)

# Where the array is among the operands. Its indices follow it.
_ARRAY_OPERAND = {
    "memref.load": 0,
    "memref.store": 1,
    "memref.atomic_rmw": 1,
    "memref.generic_atomic_rmw": 0,
    "tensor.extract": 0,
    "tensor.insert": 1,
}


def _require_index(condition: Condition, array: AnyValue, axis: int) -> None:
    require(condition, IndexError, f"index out of range for {axis_of(array, axis)}")


def _fits(start: Size, length: Size, size: Size) -> Condition:
    # With the first two, `size - length` cannot wrap.
    return all_of(
        compare("sge", length, 0),
        compare("sge", start, 0),
        compare("sle", start, subtract(size, length)),
    )


@checks(*_ARRAY_OPERAND)
def _element(op: ir.Operation) -> None:
    array, *indices = operands(op)[_ARRAY_OPERAND[op.name] :]
    for axis, index in enumerate(indices):
        _require_index(compare("ult", folded(index), size_of(array, axis)), array, axis)


@checks("memref.dim", "tensor.dim")
def _dim(op: ir.Operation) -> None:
    array, axis = operands(op)
    message = f"axis out of range for {name_of(array)}"
    require(compare("ult", folded(axis), rank_of(array)), IndexError, message)


@checks(
    "memref.subview", "tensor.extract_slice", "tensor.insert_slice", "tensor.parallel_insert_slice"
)
def _slice(op: ir.Operation) -> None:
    inserts = "insert" in op.name
    array = operands(op)[inserts]
    for axis, (offset, length, stride) in enumerate(slices(op)):
        size = size_of(array, axis)
        if is_number(stride, 1):
            inside = _fits(offset, length, size)
        else:
            span = multiply(subtract(resize(length, 128), 1), resize(stride, 128))
            last = add(resize(offset, 128), span)
            inside = all_of(
                compare("sge", length, 0),
                compare("ult", offset, size),
                compare("sge", last, 0),
                compare("slt", last, resize(size, 128)),
            )
        message = f"slice out of range for {axis_of(array, axis)}"
        require(any_of(inside, compare("eq", length, 0)), IndexError, message)
    if inserts:
        part = operands(op)[0]
        for axis, length in enumerate(kept_sizes(op, part)):
            message = f"the value and the slice that it is put into differ in size on axis {axis}"
            require(compare("eq", size_of(part, axis), length), ValueError, message)


@checks("vector.extract", "vector.insert")
def _lane(op: ir.Operation) -> None:
    vector, *dynamic = operands(op)[op.name == "vector.insert" :]
    positions = mixed(attribute(op, "static_position"), dynamic)
    for axis, (position, size) in enumerate(zip(positions, static_shape(vector), strict=False)):
        message = f"index out of range for axis {axis} of a vector of size {size}"
        require(compare("ult", position, size), IndexError, message)


def _flat(vector: AnyValue) -> AnyValue:
    shape = static_shape(vector)
    flat = ir.VectorType.get([math.prod(shape)], shaped_type(vector).element_type)
    return vector if len(shape) == 1 else emit("vector.shape_cast", flat, vector)


def _lanes_fit(start: Size, offsets: AnyValue, mask: AnyValue, size: Size) -> Condition:
    """Tell whether `start + offsets` is within `size` in each lane that `mask` turns on."""

    def spread(scalar: Size) -> AnyValue:
        value = materialize(resize(scalar, 64), integer_type(64))
        return emit("vector.broadcast", offsets.type, value)

    outside = compare("uge", binary("arith.addi", spread(start), offsets), spread(size))
    return compare("eq", _lane_bits(binary("arith.andi", outside, _flat(mask))), 0)


def _lane_bits(mask: AnyValue) -> AnyValue:
    """Return the lanes of a mask as the bits of one integer."""
    bits = integer_type(math.prod(static_shape(mask)))
    packed = emit("vector.bitcast", ir.VectorType.get([1], bits), _flat(mask))
    return emit("vector.extract", bits, packed, static_position=ir.DenseI64ArrayAttr.get([0]))


def _block(
    array: AnyValue,
    starts: Sequence[Size],
    lengths: dict[int, Size],
    mask: AnyValue | None = None,
    padded: frozenset[int] = frozenset(),
) -> None:
    """Check an access that spans `lengths` of some axes, which are those of `mask`, in order.

    On the `padded` axes the op itself leaves out what lies past the end.
    """
    unused: Condition = False
    if mask is not None and (bounds := made_by(mask, "vector.create_mask")):
        # Stated without lanes, the check can be proved.
        pairs = zip(lengths.items(), operands(bounds), strict=True)
        lengths = {axis: minimum(length, folded(bound)) for (axis, length), bound in pairs}
        unused, mask = any_of(*(compare("sle", n, 0) for n in lengths.values())), None
    elif mask is not None and len(starts) > len(lengths):
        unused = compare("eq", _lane_bits(mask), 0)
    for axis, start in enumerate(map(folded, starts)):
        size = size_of(array, axis)
        if axis in padded:
            inside = compare("sge", start, 0)
        elif axis not in lengths:
            inside = compare("ult", start, size)
        elif mask is None:
            inside = _fits(start, lengths[axis], size)
        else:
            lanes = np.indices(static_shape(mask), np.int64)[list(lengths).index(axis)].ravel()
            of_type = ir.VectorType.get([lanes.size], integer_type(64))
            steps = ir.DenseElementsAttr.get(lanes, type=of_type)
            inside = _lanes_fit(start, emit("arith.constant", of_type, value=steps), mask, size)
        _require_index(any_of(inside, unused), array, axis)


def _trailing_lengths(array: AnyValue, vector: AnyValue) -> dict[int, Size]:
    if isinstance(shaped_type(array).element_type, ir.VectorType):
        return {}
    shape = static_shape(vector)
    return dict(enumerate(shape, shaped_type(array).rank - len(shape)))


@checks("vector.load", "vector.store")
def _vector(op: ir.Operation) -> None:
    vector, array, *starts = results(op) + operands(op)
    _block(array, starts, _trailing_lengths(array, vector))


@checks("vector.maskedload", "vector.maskedstore")
def _masked(op: ir.Operation) -> None:
    array, *starts, mask, vector = operands(op)
    _block(array, starts, _trailing_lengths(array, vector), mask)


@checks("vector.expandload", "vector.compressstore")
def _compressed(op: ir.Operation) -> None:
    array, *starts, mask, _ = operands(op)
    bits = _lane_bits(mask)
    count = emit("arith.index_castui", ir.IndexType.get(), emit("math.ctpop", bits.type, bits))
    for axis, start in enumerate(starts):
        inside = _fits(start, count if axis == len(starts) - 1 else 1, size_of(array, axis))
        _require_index(any_of(inside, compare("eq", count, 0)), array, axis)


@checks("vector.gather", "vector.scatter")
def _gathered(op: ir.Operation) -> None:
    array, *starts, offsets, mask, _ = operands(op)
    offsets, shape = _flat(offsets), shape_of(array)
    wide = ir.VectorType.get(static_shape(offsets), integer_type(64))
    if offsets.type != wide:
        is_index = isinstance(shaped_type(offsets).element_type, ir.IndexType)
        offsets = emit("arith.index_cast" if is_index else "arith.extsi", wide, offsets)
    start: Size = starts[-1]
    size = shape[-1]
    for axis in reversed(range(len(shape) - 1)):
        unused = compare("eq", _lane_bits(mask), 0)
        _require_index(any_of(compare("ult", starts[axis], shape[axis]), unused), array, axis)
        # Upstream's vectoriser gives offsets that run on into later rows.
        if dialect_of(array) == "tensor" or is_row_major(array):
            start, size = add(start, multiply(starts[axis], size)), multiply(size, shape[axis])
    _require_index(_lanes_fit(start, offsets, mask, size), array, len(shape) - 1)


@checks("vector.transfer_read", "vector.transfer_write")
def _transfer(op: ir.Operation) -> None:
    if op.name == "vector.transfer_read":
        vector, ((array,), starts, _, masks) = results(op)[0], operand_groups(op)
    else:
        (vector,), (array,), starts, masks = operand_groups(op)
    if (parent := op.parent) is not None and parent.name == "vector.mask":
        masks = operands(parent)
    expressions = attribute(op, "permutation_map").value.results
    spans = zip(expressions, static_shape(vector), attribute(op, "in_bounds"), strict=False)
    axes = sorted(
        (expression.position, length, in_bounds.value)
        for expression, length, in_bounds in spans
        if isinstance(expression, ir.AffineDimExpr)
    )
    padded = frozenset(axis for axis, _, in_bounds in axes if not in_bounds)
    _block(array, starts, {axis: n for axis, n, _ in axes}, masks[0] if masks else None, padded)
