"""Protects tensors whose sizes differ between the turns of a loop or the sides of a branch."""

from mlir import ir

from castir._native.queries import find_ops, operands
from castir.passes.copies.snapshots import copy_of
from castir.passes.manager import register_pass
from castir.passes.plain.control import branch
from castir.passes.plain.emitting import before, integer_type, replace
from castir.passes.plain.reading import (
    DYNAMIC,
    Dim,
    arguments,
    body,
    static_shape,
    trace_size,
    yielded,
)


@register_pass("castir-protect-loop-sizes")
def protect_loop_sizes(module: ir.Operation) -> None:
    """Start each `scf.for` that may resize a tensor from a copy, which no pattern looks through.

    Upstream's canonicalisation gives a carried tensor the static sizes of its first value, so a
    tensor that grows would lose its elements.
    """
    for loop in find_ops(module, ["scf.for"]):
        carried = zip(
            operands(loop)[3:], arguments(body(loop))[1:], yielded(body(loop)), strict=True
        )
        for place, (first, current, following) in enumerate(carried, 3):
            if not isinstance(first.type, ir.RankedTensorType) or first.type.encoding is not None:
                continue
            dynamic = [axis for axis, size in enumerate(static_shape(first)) if size == DYNAMIC]
            if any(
                trace_size(following, axis) not in (Dim(current, axis), trace_size(first, axis))
                for axis in dynamic
            ):
                with before(loop):
                    loop.operands[place] = copy_of(first)


@register_pass("castir-restore-branches")
def restore_branches(module: ir.Operation) -> None:
    """Turn each `arith.select` between two whole tensors into an `scf.if`.

    Canonicalisation makes such a select of a branch, and `convert-elementwise-to-linalg` would then
    take both tensors to have the sizes of the first.
    """
    for op in find_ops(module, ["arith.select"]):
        condition, *sides = operands(op)
        if isinstance(sides[0].type, ir.RankedTensorType) and condition.type == integer_type(1):
            with before(op):
                replace(op, branch(condition, sides[:1].copy, sides[1:].copy, [sides[0].type]))
