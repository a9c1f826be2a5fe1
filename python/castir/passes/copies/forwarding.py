"""Computes a result where it is to be copied to, as for `out[:] = x + y` and `x += y`."""

import functools

from mlir import ir

from castir._native.rewrite import find_ops
from castir._native.transforms import has_no_effect, operands, ops_in, users
from castir.casters.slots import AnyValue
from castir.passes.copies.origins import holders_in, may_overlap, origin_of
from castir.passes.emitting import (
    Condition,
    add,
    all_of,
    any_of,
    before,
    branch,
    compare,
    create,
    emit,
    minimum,
    multiply,
    select,
    subtract,
)
from castir.passes.execution.survey import static_bytes
from castir.passes.manager import register_pass
from castir.passes.optimize.generics import Generic
from castir.passes.reading import DYNAMIC, Size, made_by, results, shaped_type, static_shape

_HARMLESS = ("cf.assert", "memref.alloc", "memref.load")
_SMALL = 256  # Copying this many bytes costs less than testing for an overlap.


@register_pass("castir-forward-copies")
def forward_copies(module: ir.Operation) -> None:
    """Drop the copy of a temporary that nothing else reads, unless the arrays overlap."""
    for copy in find_ops(module, ["memref.copy"]):
        temporary, target = operands(copy)
        allocation = made_by(temporary, "memref.alloc")
        if allocation is None or not isinstance(target.type, ir.MemRefType):
            continue
        ops, others = ops_in(copy.block), set(users(temporary)) - {copy}
        if not others.issubset(ops) or not all(map(_keeps_no_view, others)):
            continue
        earlier, later = ops[: ops.index(copy)], ops[ops.index(copy) + 1 :]
        # An allocation outside of a loop may carry something from one turn to the next.
        is_local = allocation.block == copy.block
        coming = (op for op in (later if is_local else later + earlier) if op in others)
        following = next((op for op in coming if op.name != "memref.dim"), None)
        if is_local and following is None and _is_untouched(target, temporary, copy, earlier):
            copy.erase()
            target.replace_all_uses_with(temporary)
            target.owner.operation.erase()
        elif following is None or _overwrites(Generic.read(following), temporary):
            if generic := _last_writer(temporary, earlier):
                _forward(generic, copy)
            if not users(temporary):
                allocation.erase()


def _keeps_no_view(op: ir.Operation) -> bool:
    return op.name in ("memref.copy", "memref.dim") or op.name.startswith("linalg.")


def _fills(generic: Generic, array: AnyValue) -> bool:
    """Tell whether `array` is the one output of an op, which sets each element of it."""
    if generic.reductions or [access.array for access in generic.outputs] != [array]:
        return False
    loops = generic.outputs[0].loops
    is_whole = len(loops) == generic.rank and set(loops) == set(range(generic.rank))
    return is_whole and not users(generic.accumulators[0])


def _overwrites(generic: Generic | None, array: AnyValue) -> bool:
    """Tell whether nothing that `array` holds before an op matters after it."""
    return generic is not None and _fills(generic, array) and operands(generic.op).count(array) == 1


def _is_untouched(
    target: AnyValue, temporary: AnyValue, copy: ir.Operation, earlier: list[ir.Operation]
) -> bool:
    """Tell whether `target` is new memory, so that `temporary` can take its place."""
    allocation = made_by(target, "memref.alloc")
    if allocation is None or allocation.block != copy.block or target.type != temporary.type:
        return False
    return set(earlier).isdisjoint(holders_in(copy.block, user)[-1] for user in users(target))


def _last_writer(temporary: AnyValue, earlier: list[ir.Operation]) -> Generic | None:
    """Return the elementwise op that fills `temporary`, if it may move to the end of `earlier`."""
    last = next(
        (x for x in earlier[::-1] if x.name not in _HARMLESS and not has_no_effect(x)), None
    )
    generic = Generic.read(last)
    return generic if generic and _fills(generic, temporary) and generic.is_pure else None


def _forward(generic: Generic, copy: ir.Operation) -> None:
    temporary, target = operands(copy)
    # Reading an element just before it is written does no harm.
    risks = [
        access.array
        for access in generic.inputs
        if access.is_array
        and access != (target, generic.outputs[0].loops)
        and may_overlap(origin_of(access.array), origin_of(target))
        and access.array != temporary
    ]
    of_type = shaped_type(temporary)
    if risks and of_type.has_static_shape and static_bytes(of_type) <= _SMALL:
        return
    if static_shape(temporary) != static_shape(target):
        return
    with before(copy):
        destination = target
        if risks:
            start, end = _extent(target)
            overlaps = any_of(*(_meets(start, end, array) for array in dict.fromkeys(risks)))
            either = _common_type(temporary, target)
            choices = (emit("memref.cast", either, array) for array in (temporary, target))
            destination = select(overlaps, *choices)  # type: ignore[assignment]
        generic.op.move_before(copy)
        generic.op.operands[len(generic.inputs)] = destination
        if risks:
            branch(overlaps, lambda: results(create("memref.copy", (), operands(copy))), lambda: ())
    copy.erase()


def _meets(start: Size, end: Size, array: AnyValue) -> Condition:
    other_start, other_end = _extent(array)
    return all_of(compare("ult", start, other_end), compare("ult", other_start, end))


def _extent(array: AnyValue) -> tuple[Size, Size]:
    """Return the addresses at which the elements of a memref start and end."""
    of_type, index = shaped_type(array), ir.IndexType.get()
    one = ir.MemRefType.get([], of_type.element_type, memory_space=of_type.memory_space)
    types = [one, *[index] * (1 + 2 * of_type.rank)]
    _, offset, *rest = results(create("memref.extract_strided_metadata", types, [array]))
    sizes, strides = rest[: of_type.rank], rest[of_type.rank :]
    spans = [multiply(subtract(n, 1), stride) for n, stride in zip(sizes, strides, strict=True)]
    backwards = [minimum(span, 0) for span in spans]
    lowest = functools.reduce(add, backwards, offset)
    highest = functools.reduce(add, map(subtract, spans, backwards), offset)
    base = emit("memref.extract_aligned_pointer_as_index", index, array)
    start, end = (add(base, multiply(at, static_bytes(one))) for at in (lowest, add(highest, 1)))
    return start, end


def _common_type(first: AnyValue, second: AnyValue) -> ir.Type:
    """Return the memref type that keeps what the layouts of two memrefs agree on."""
    if first.type == second.type:
        return ir.MemRefType(first.type)
    layouts = (shaped_type(array).get_strides_and_offset() for array in (first, second))
    pairs = zip(*([offset, *strides] for strides, offset in layouts), strict=True)
    offset, *strides = (one if one == other else DYNAMIC for one, other in pairs)
    layout = ir.StridedLayoutAttr.get(offset, strides)
    return ir.MemRefType.get(static_shape(first), shaped_type(first).element_type, layout)
