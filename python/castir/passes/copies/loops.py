"""Keeps the sizes of a loop's tensors dynamic where they may change from turn to turn."""

from mlir import ir

from castir._native.rewrite import find_ops
from castir._native.transforms import operands
from castir.passes.copies.snapshots import copy_of
from castir.passes.emitting import before
from castir.passes.manager import register_pass
from castir.passes.reading import DYNAMIC, Dim, arguments, body, static_shape, trace_size, yielded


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
