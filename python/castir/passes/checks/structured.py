"""Checks on the operands of linalg's structured ops, against the loops that they imply."""

from collections.abc import Sequence

from mlir import ir

from castir._native.queries import operands
from castir.passes.checks.rules import name_of
from castir.passes.plain.arithmetic import (
    add,
    all_of,
    any_of,
    compare,
    floor_divide,
    is_number,
    minimum,
    multiply,
    subtract,
)
from castir.passes.plain.arrays import read_dim, size_of
from castir.passes.plain.control import require
from castir.passes.plain.reading import Dim, Size, indexing_maps, static_shape, trace_size


def check_operands(op: ir.Operation) -> None:
    """Check that the sizes which one loop runs over agree, and that other indices stay inside."""
    arrays = operands(op)
    extents: dict[int, tuple[Size | Dim, str]] = {}
    computed = []
    for number, (array, indices) in enumerate(zip(arrays, indexing_maps(op), strict=True)):
        for axis, index in enumerate(indices.results):
            where = f"axis {axis} of {name_of(array, f'operand {number}')}"
            if not isinstance(index, ir.AffineDimExpr):
                computed.append((index, array, axis, where))
                continue
            size = trace_size(array, axis)
            extent, first = extents.setdefault(index.position, (size, where))
            if type(size) is not type(extent) or size != extent:
                message = f"shapes do not match in {op.name}: {first} and {where} differ in size"
                require(compare("eq", _read(size), _read(extent)), ValueError, message)
    for index, array, axis, where in computed:
        known = static_shape(array)[axis]
        if isinstance(index, ir.AffineConstantExpr) and 0 <= index.value < known:
            continue
        counts = {loop: _read(extent) for loop, (extent, _) in extents.items()}
        lowest, highest = _extremes(index, [counts[loop] for loop in sorted(counts)])
        inside = all_of(compare("sge", lowest, 0), compare("slt", highest, size_of(array, axis)))
        empty = [compare("eq", count, 0) for count in counts.values()]
        message = f"shapes do not match in {op.name}: {where} is too small"
        require(any_of(inside, *empty), ValueError, message)


def _read(size: "Size | Dim") -> Size:
    return read_dim(size) if isinstance(size, Dim) else size


def _extremes(index: ir.AffineExpr, counts: Sequence[Size]) -> tuple[Size, Size]:
    """Return the least and greatest value of `index` while each loop runs over its count."""
    if isinstance(index, ir.AffineConstantExpr):
        return index.value, index.value
    if isinstance(index, ir.AffineDimExpr):
        return 0, subtract(counts[index.position], 1)
    assert isinstance(index, ir.AffineBinaryExpr)  # linalg's maps have no symbols.
    low, high = _extremes(index.lhs, counts)
    right, right_high = _extremes(index.rhs, counts)
    if isinstance(index, ir.AffineAddExpr):
        return add(low, right), add(high, right_high)
    assert isinstance(right, int)  # Anything else is not affine.
    if isinstance(index, ir.AffineMulExpr):
        ends = multiply(low, right), multiply(high, right)
        return ends if right >= 0 else ends[::-1]
    if isinstance(index, ir.AffineModExpr):
        return 0, minimum(high, right - 1) if is_number(low, 0) else right - 1
    up = right - 1 if isinstance(index, ir.AffineCeilDivExpr) else 0
    return floor_divide(add(low, up), right), floor_divide(add(high, up), right)
