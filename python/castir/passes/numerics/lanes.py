"""`castir-hoist-lanes`: decodes each block once, ahead of the loop over its lanes."""

from typing import Any

from mlir import ir

from castir._native import rewrite as native
from castir.builder.scope import Scope
from castir.passes.manager import register_pass
from castir.passes.raw_ops import emit, index_constant

LANE = "castir.lane"
"""Marks the `vector.extract` that picks one lane of a group that came from a tensor."""


@register_pass("castir-hoist-lanes")
def hoist_lanes(module: ir.Operation) -> None:
    """Move the decoding of packed and MX elements out of the loops that linalg became.

    LLVM cannot: it must assume that the loop's stores change the block, and its loop vectoriser
    gives up on a loop that holds vectors.
    """
    with module.context:
        for op in native.find_ops(module, ["vector.extract"]):
            if LANE in op.attributes and len(op.operands) == 2:
                _hoist(op)


def _hoist(extract: Any) -> None:
    loop, (lanes, position) = extract.parent, extract.operands
    if loop.name != "scf.for" or (steps := _invariant_ops(lanes, extract.block)) is None:
        return
    for step in steps:
        step.move_before(loop)
    if not isinstance(extract.result.type, ir.F32Type):
        return  # Packed elements have few lanes, so LLVM unrolls their loop.
    with Scope.before(loop) as scope:
        buffer = ir.MemRefType.get(lanes.type.shape, extract.result.type)
        scratch = emit("memref.alloca", buffer, operandSegmentSizes="array<i32: 0, 0>")
        scope.emit("vector.store", (), [lanes, scratch, index_constant(0)])
    with Scope.before(extract):
        lane = emit("memref.load", extract.result.type, scratch, position)
    extract.result.replace_all_uses_with(lane)
    extract.erase()


def _invariant_ops(value: Any, body: ir.Block) -> list[Any] | None:
    """Return in order the ops of `body` that make `value`, or None if it varies in the loop."""
    needed, found = {ir.Value(value)}, []
    for op in reversed([*body.operations]):
        if not needed.isdisjoint(map(ir.Value, op.results)):
            if op.regions:
                return None
            found.append(op)
            needed.update(map(ir.Value, op.operands))
    return found[::-1] if needed.isdisjoint(map(ir.Value, body.arguments)) else None
