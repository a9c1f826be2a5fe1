"""Linalg ops on memrefs whose elements change."""

from typing import Any

from mlir import ir

from castir._native.queries import find_ops
from castir._native.rewrite import generalize, linalg_to_loops
from castir.builder.scope import Scope
from castir.casters.slots import AnyValue
from castir.passes.conversion import cast
from castir.passes.plain.emitting import emit
from castir.passes.plain.generics import loop_index
from castir.passes.plain.reading import indexing_maps, yielded
from castir.passes.storage import views
from castir.passes.storage.elements import from_bytes, is_sub_byte, storage, to_bytes
from castir.passes.storage.views import gains_axis


def adapt_linalg(module: ir.Operation, memrefs: list[ir.Type]) -> None:
    """Rewrite the linalg ops on these memref types so that they work on the stored elements."""
    for op in find_ops(module, types=memrefs):
        if op.name.startswith("linalg."):
            _prepare_linalg(op)
    for op in find_ops(module, types=memrefs):
        if op.name == "linalg.generic":
            _load_wide_inputs(op)
            _store_bytes_in_body(op)


def _is_wide(value: AnyValue) -> bool:
    return gains_axis(value.type, storage.convert(value.type))


def _prepare_linalg(op: Any) -> None:
    """Leave a linalg op in generic form, which later passes optimise, or else as loops."""
    stays = op.regions and not any(map(_is_wide, op.operands[-_output_count(op) :]))
    if not stays or (op.name != "linalg.generic" and not generalize(op)):
        linalg_to_loops(op)


def _output_count(op: Any) -> int:
    return len(yielded(op.regions[0].blocks[0]))


def _load_wide_inputs(op: Any) -> None:
    """Make the body of a linalg.generic load each element that takes several bytes.

    The operand becomes a view of each element's first byte, from which the loops get their sizes.
    """
    body = op.regions[0].blocks[0]
    for position, indexing in enumerate(indexing_maps(op)):
        operand, argument = op.operands[position], body.arguments[position]
        if not _is_wide(operand):
            continue
        with Scope.before(body.operations[0]):
            loops = [loop_index(n) for n in range(indexing.n_dims)]
            maps = (ir.AffineMap.get(len(loops), 0, [result]) for result in indexing.results)
            at = [_apply(each, loops) for each in maps]
            argument.replace_all_uses_with(emit("memref.load", argument.type, operand, *at))
        with Scope.before(op):
            first = views.first_bytes(cast(operand, storage.convert(operand.type)))
        op.operands[position] = first
        argument.set_type(first.type.element_type)


def _apply(indexing: Any, loops: list[Any]) -> Any:
    (result,) = indexing.results
    for position, loop in enumerate(loops):
        if result == ir.AffineDimExpr.get(position):
            return loop
    return emit("affine.apply", loops[0].type, *loops, map=ir.AffineMapAttr.get(indexing))


def _store_bytes_in_body(op: ir.Operation) -> None:
    """Make the body of a linalg.generic take and yield bytes for its sub-byte memrefs."""
    body = op.regions[0].blocks[0]
    terminator = body.operations[len(body.operations) - 1]
    with Scope.before(body.operations[0]):
        for operand, argument in zip(op.operands, body.arguments, strict=True):
            element = argument.type
            if isinstance(operand.type, ir.MemRefType) and is_sub_byte(element):
                uses = [(use.owner, use.operand_number) for use in argument.uses]
                argument.set_type(ir.IntegerType.get_signless(8))
                value = from_bytes(argument, element, operand)
                for user, position in uses:
                    user.operands[position] = value
    with Scope.before(terminator):
        for position, value in enumerate([*terminator.operands]):
            terminator.operands[position] = to_bytes(value)
