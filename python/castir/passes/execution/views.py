"""Rewrites the views that upstream lowers wrongly, or aborts on."""

import functools
import itertools

from mlir import ir

from castir._native.queries import find_ops, operands
from castir.builder.rules import is_ambiguous_slice
from castir.casters.slots import AnyValue
from castir.passes.manager import register_pass
from castir.passes.plain.arithmetic import add, is_number, multiply
from castir.passes.plain.arrays import declared, layout_of, reinterpret, split_static, strided_op
from castir.passes.plain.emitting import before, emit, replace
from castir.passes.plain.reading import (
    DYNAMIC,
    Size,
    attribute,
    kept_axes,
    mixed,
    reassociation,
    results,
    shaped_type,
    slices,
    static_shape,
    strided_lists,
)

_INSERTS = ("tensor.insert_slice", "tensor.parallel_insert_slice")


@register_pass("castir-clarify-slices")
def clarify_slices(module: ir.Operation) -> None:
    """Rewrite each slice that drops axes of size 1, if upstream could mistake which.

    A size that folds to 1 misleads it too, so this comes before any folding.
    """
    for op in find_ops(module, ["memref.subview", "tensor.extract_slice", *_INSERTS]):
        part = operands(op)[0] if op.name in _INSERTS else results(op)[0]
        if shaped_type(part).rank == len(attribute(op, "static_sizes")):
            continue
        kept = kept_axes(op, part)
        sizes = [None if size == DYNAMIC else size for size in static_shape(part)]
        steps = [1 if is_number(step, 1) else None for step in strided_lists(op)[2]]
        if is_ambiguous_slice(kept, sizes, steps):
            with before(op):
                rewrite = _reinterpreted if op.name == "memref.subview" else _reshaped
                replace(op, rewrite(op, part, kept))


def _reinterpreted(op: ir.Operation, part: AnyValue, kept: list[int]) -> list[AnyValue]:
    source, cuts = operands(op)[0], slices(op)
    layout = layout_of(source)
    steps = (multiply(cut.offset, stride) for cut, stride in zip(cuts, layout.strides, strict=True))
    offset = functools.reduce(add, steps, layout.offset)
    strides = [multiply(cuts[axis].stride, layout.strides[axis]) for axis in kept]
    return [reinterpret(part.type, source, offset, [cuts[axis].size for axis in kept], strides)]


def _reshaped(op: ir.Operation, part: AnyValue, kept: list[int]) -> list[AnyValue]:
    """Slice a tensor with all its axes, and drop or add those of size 1 by a reshape."""
    offsets, sizes, steps = strided_lists(op)
    shape, element = list(attribute(op, "static_sizes")), shaped_type(part).element_type
    sizes = declared(shape, sizes)
    full = ir.RankedTensorType.get(shape, element, shaped_type(part).encoding)
    ends = [0, *kept[1:], len(shape)]
    groups = str([list(range(*pair)) for pair in itertools.pairwise(ends)])
    if op.name not in _INSERTS:
        (whole,) = results(strided_op(op.name, [full], operands(op)[:1], offsets, sizes, steps))
        return [emit("tensor.collapse_shape", part.type, whole, reassociation=groups)]
    # The region of a parallel insertion may hold nothing else.
    with before(op if len(op.results) else op.parent or op):
        whole = emit(
            "tensor.expand_shape",
            full,
            part,
            *split_static(sizes)[1],
            reassociation=groups,
            static_output_shape=ir.DenseI64ArrayAttr.get(shape),
        )
    types = [value.type for value in results(op)]
    return results(strided_op(op.name, types, [whole, operands(op)[1]], offsets, sizes, steps))


def lower_expansions(module: ir.Operation) -> None:
    """Use the sizes of a `memref.expand_shape` where one group has two dynamic ones."""
    for op in find_ops(module, ["memref.expand_shape"]):
        (source, *dynamic), (view,), groups = operands(op), results(op), reassociation(op)
        shape = static_shape(view)
        if all(sum(shape[axis] == DYNAMIC for axis in group) < 2 for group in groups):
            continue
        sizes = mixed(attribute(op, "static_output_shape"), dynamic)
        with before(op):
            layout = layout_of(source)
            strides: list[Size] = [
                functools.reduce(multiply, sizes[axis + 1 : group[-1] + 1], stride)
                for group, stride in zip(groups, layout.strides, strict=True)
                for axis in group
            ]
            replace(op, [reinterpret(view.type, layout.base, layout.offset, sizes, strides)])
