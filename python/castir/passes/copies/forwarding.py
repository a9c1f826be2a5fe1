"""Computes a result where it is to be copied to, as for `out[:] = x + y` and `x += y`."""

from mlir import ir

from castir._native.queries import find_ops, has_no_effect, operands, ops_in, users
from castir.casters.slots import AnyValue
from castir.passes.copies.origins import holders_in, may_overlap, origin_of
from castir.passes.manager import register_pass
from castir.passes.plain.arithmetic import Condition, add, all_of, any_of, compare, multiply
from castir.passes.plain.arrays import address_of, layout_of, reach
from castir.passes.plain.control import branch
from castir.passes.plain.emitting import before, create, emit
from castir.passes.plain.footprint import element_size, static_bytes
from castir.passes.plain.generics import Access, Generic
from castir.passes.plain.reading import DYNAMIC, Size, made_by, results, shaped_type, static_shape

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
            _forward(copy, earlier)
            if not users(temporary):
                allocation.erase()


def _keeps_no_view(op: ir.Operation) -> bool:
    return op.name in ("memref.copy", "memref.dim") or op.name.startswith("linalg.")


def _fills(generic: Generic, array: AnyValue) -> bool:
    """Tell whether `array` is the one output of an op, which sets each element of it."""
    return [access.array for access in generic.outputs] == [array] and generic.overwrites(0)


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


def _forward(copy: ir.Operation, earlier: list[ir.Operation]) -> None:
    """Redirect the op that fills the source of `copy`, if it may move to the end of `earlier`."""
    temporary, target = operands(copy)
    writers = (op for op in reversed(earlier) if op.name not in _HARMLESS and not has_no_effect(op))
    last = next(writers, None)
    if last is None or static_shape(temporary) != static_shape(target):
        return
    if last.name == "memref.copy" and operands(last)[1] == temporary:
        _forward_copy(last, copy)
    elif (generic := Generic.read(last)) and _fills(generic, temporary) and generic.is_pure:
        _forward_generic(generic, copy)


def _overlap(arrays: list[AnyValue], copy: ir.Operation) -> Condition:
    """Return whether one of `arrays` overlaps the target of `copy`, or True to spare the test."""
    temporary, target = operands(copy)
    risks = [x for x in dict.fromkeys(arrays) if may_overlap(origin_of(x), origin_of(target))]
    if not risks:
        return False
    if shaped_type(temporary).has_static_shape and static_bytes(shaped_type(temporary)) <= _SMALL:
        return True
    start, end = _extent(target)
    return any_of(*(_meets(start, end, array) for array in risks))


def _copy_if(condition: Condition, source: AnyValue, target: AnyValue) -> None:
    branch(condition, lambda: results(create("memref.copy", (), [source, target])), lambda: ())


def _forward_copy(first: ir.Operation, second: ir.Operation) -> None:
    (source, temporary), (_, target) = operands(first), operands(second)
    if not isinstance(source.type, ir.MemRefType):
        return
    with before(second):
        overlaps = _overlap([source], second)
        if overlaps is True:
            return
        _copy_if(overlaps, source, temporary)
        _copy_if(overlaps, temporary, target)
        _copy_if(overlaps is False or compare("eq", overlaps, 0), source, target)
    first.erase()
    second.erase()


def _forward_generic(generic: Generic, copy: ir.Operation) -> None:
    temporary, target = operands(copy)
    # Reading an element just before it is written does no harm.
    own = Access(target, generic.outputs[0].loops)
    arrays = [access.array for access in generic.inputs if access.is_array and access != own]
    with before(copy):
        overlaps = _overlap([array for array in arrays if array != temporary], copy)
        if overlaps is True:
            return
        destination = target
        if overlaps is not False:
            either = _common_type(temporary, target)
            choices = (emit("memref.cast", either, array) for array in (temporary, target))
            destination = emit("arith.select", either, overlaps, *choices)
        # LLVM vectorises an update in place only if it sees one pointer read and written.
        if own in generic.inputs and temporary not in arrays:
            _copy_if(overlaps, target, temporary)
            for place, access in enumerate(generic.inputs):
                if access == own:
                    generic.op.operands[place] = destination
        generic.op.operands[len(generic.inputs)] = destination
        generic.op.move_before(copy)
        _copy_if(overlaps, temporary, target)
    copy.erase()


def _meets(start: Size, end: Size, array: AnyValue) -> Condition:
    other_start, other_end = _extent(array)
    return all_of(compare("ult", start, other_end), compare("ult", other_start, end))


def _extent(array: AnyValue) -> tuple[Size, Size]:
    """Return the addresses at which the elements of a memref start and end."""
    layout, size = layout_of(array), element_size(shaped_type(array).element_type)
    lowest, highest = reach(layout.offset, layout.sizes, layout.strides)
    base = address_of(array)
    start, end = (add(base, multiply(at, size)) for at in (lowest, add(highest, 1)))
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
