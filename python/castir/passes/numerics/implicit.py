"""Spells out arithmetic on small floats where an op leaves no room for conversions around it."""

from collections.abc import Sequence
from typing import Any

from mlir import ir

from castir._native.queries import find_ops
from castir.dialect.ops import with_element
from castir.passes.conversion_rules import carries_values
from castir.passes.manager import run_unverified
from castir.passes.numerics.patterns import small_dtype
from castir.passes.plain.emitting import before, create, emit, replace
from castir.passes.plain.reading import results


def spell_out(module: ir.Operation, types: Sequence[ir.Type]) -> None:
    """Rewrite the masks, atomic updates and affine reductions that have one of `types`."""
    reduces = False
    for op in find_ops(module, ["vector.mask", "memref.atomic_rmw", "affine.parallel"]):
        if not any(result.type in types for result in op.results):
            continue
        if op.name == "vector.mask":
            _widen_masked(op)
        elif op.name == "memref.atomic_rmw":
            _expand_atomic(op)
        else:
            reduces = True
    if reduces:
        run_unverified(module, "lower-affine")


def _widen_masked(mask: Any) -> None:
    """A mask holds exactly one op, so that op moves to f32 and the conversions go outside."""
    inner, f32 = mask.regions[0].blocks[0].operations[0].operation, ir.F32Type.get()
    if carries_values(inner.name):
        return
    with before(mask):
        for op in (mask, inner):
            for position, value in enumerate(op.operands):
                if small_dtype(value.type):
                    wide = with_element(value.type, f32)
                    op.operands[position] = emit("castir.convert", wide, value)
        narrow = mask.result.type
        for op in (mask, inner):
            op.result.set_type(with_element(narrow, f32))
        result = emit("castir.convert", narrow, mask.result)
    result.owner.move_after(mask)
    mask.result.replace_all_uses_except(result, result.owner.operation)


def _expand_atomic(op: Any) -> None:
    from mlir.dialects.arith import AtomicRMWKind

    value, *place = op.operands
    kind = AtomicRMWKind(op.attributes["kind"].value).name
    with before(op):
        generic = create("memref.generic_atomic_rmw", [value.type], place, regions=1)
        block = generic.regions[0].blocks.append(value.type)
        with ir.InsertionPoint(block):
            if kind != "assign":
                value = emit(f"arith.{kind}", value.type, block.arguments[0], value)
            create("memref.atomic_yield", (), [value])
    replace(op, results(generic))
