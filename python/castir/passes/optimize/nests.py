"""Lowers `linalg.generic` on memrefs to loop nests that LLVM vectorises well.

The innermost loop runs along memory, and is as long as the layouts allow.
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

from mlir import ir

from castir._native.queries import find_ops
from castir.casters.slots import AnyValue
from castir.passes.manager import register_pass
from castir.passes.optimize.elementwise import lower_map
from castir.passes.optimize.host import processor
from castir.passes.optimize.lanes import lower_lanes
from castir.passes.optimize.matmul import Product, lower_product, read_product
from castir.passes.optimize.reductions import COMMUTATIVE, reduce_along
from castir.passes.optimize.small_matmul import is_small, lower_small_product
from castir.passes.plain.arithmetic import add, all_of, any_of, compare, floor_divide, multiply
from castir.passes.plain.arrays import layout_of, size_of
from castir.passes.plain.control import branch, loop, nest, without_unrolling
from castir.passes.plain.emitting import before, emit
from castir.passes.plain.generics import Access, Generic, loop_index, make_generic
from castir.passes.plain.reading import DYNAMIC, Size, is_row_major, shaped_type, static_shape

_MAX_GUESSES = 2
_TINY_PRODUCT = 256  # In multiplications.
_JAM, _JAM_OPS = 4, 32  # How many rows are reduced at once, by a body of at most so many ops.


@register_pass("castir-lower-generics")
def lower_generics(module: ir.Operation, target: str = "") -> None:
    """Replace generic ops on memrefs with loops. `target` names a row of `host.PROCESSORS`."""
    for op in reversed(find_ops(module, ["linalg.generic"])):
        if len(op.results) or (generic := Generic.read(op)) is None:
            continue
        if not generic.outputs or not all(access.is_array for access in generic.outputs):
            continue
        with before(op):
            merged = _merge_loops(generic)
            if product := read_product(merged):
                _lower_by_shape(product, target)
            else:
                _lower_by_layout(merged, _guesses(merged))
        if merged is not generic:
            merged.op.erase()
        op.erase()


def _merge_loops(generic: Generic) -> Generic:
    """Return `generic` with one loop for each run of loops that walk every operand contiguously."""
    widest = max(generic.accesses, key=lambda access: len(access.loops))
    pairs = itertools.pairwise(widest.loops)
    follows = {inner: outer for outer, inner in pairs if _adjoin(generic, outer, inner)}
    if not follows:
        return generic
    kept = [loop for loop in range(generic.rank) if loop not in follows]
    accesses = []
    for access in generic.accesses:
        groups: list[list[int]] = []
        for axis, index in enumerate(access.loops):
            groups += [] if index in follows else [[]]
            groups[-1].append(axis)
        loops = tuple(
            None if x is None else kept.index(x) for x in access.loops if x not in follows
        )
        is_same = len(groups) == len(access.loops)
        accesses.append(Access(access.array if is_same else _collapse(access, groups), loops))

    def each(elements: list[AnyValue]) -> list[AnyValue]:
        return generic.inline(
            elements, {x: loop_index(kept.index(x)) for x in generic.indices.values()}
        )

    count = len(generic.inputs)
    reductions = [kept.index(loop) for loop in generic.reductions if loop in kept]
    op = make_generic(accesses[:count], accesses[count:], len(kept), reductions, each)
    return Generic(op, accesses)


def _adjoin(generic: Generic, outer: int | None, inner: int | None) -> bool:
    if outer is None or inner is None or {outer, inner} & set(generic.indices.values()):
        return False
    if (outer in generic.reductions) != (inner in generic.reductions):
        return False
    for array, loops in generic.accesses:
        count = loops.count(outer) + loops.count(inner)
        is_pair = count == 2 and (outer, inner) in itertools.pairwise(loops)
        if count and not (is_pair and outer != inner and is_row_major(array)):
            return False
    return True


def _collapse(access: Access, groups: list[list[int]]) -> AnyValue:
    shape = static_shape(access.array)
    parts = [[shape[axis] for axis in group] for group in groups]
    sizes = [DYNAMIC if DYNAMIC in part else math.prod(part) for part in parts]
    space = shaped_type(access.array).memory_space
    merged = ir.MemRefType.get(sizes, access.element_type, memory_space=space)
    return emit("memref.collapse_shape", merged, access.array, reassociation=str(groups))


def _lower_by_shape(product: Product, target: str) -> None:
    """Block a matrix product, unless packing would not pay: it is small, or one row or column."""
    generic = product.generic
    m, n, k = map(generic.extent, (product.row, product.column, product.depth))

    def blocked() -> None:
        lower_product(product, processor(target))

    def small() -> None:
        lower_small_product(product, processor(target))

    def by_column() -> None:
        branch(compare("eq", n, 1), lambda: _nest(generic, product.column), by_size)

    def by_size() -> None:
        branch(fits, small, blocked)

    fits = is_small(product, processor(target))
    is_tiny = fits is False and compare("ule", multiply(multiply(m, n), k), _TINY_PRODUCT)
    with without_unrolling():  # It would take a third of the time to compile, and gain nothing.
        branch(any_of(compare("eq", m, 1), is_tiny), lambda: _nest(generic, product.row), by_column)


def _guesses(generic: Generic) -> list[tuple[Access, int]]:
    """Return the operands of unknown strides, each with an axis that may be its dense one."""
    guesses = [
        (access, axis)
        for access in sorted(generic.accesses, key=lambda x: -len(x.loops))
        if set(access.strides()) == {DYNAMIC}
        for axis in dict.fromkeys([len(access.loops) - 2, 0])
        if len(access.loops) > 1 and access.loops[axis] is not None
    ]
    return guesses[:_MAX_GUESSES]


def _lower_by_layout(generic: Generic, guesses: Sequence[tuple[Access, int]]) -> None:
    """Insert a nest for each guess at a transposed operand, and one for the usual layout."""
    if not guesses:
        _nest(generic)
        return
    (access, axis), of_type = guesses[0], shaped_type(guesses[0][0].array)

    def transposed() -> None:
        strides = [1 if x == axis else DYNAMIC for x in range(of_type.rank)]
        layout = ir.StridedLayoutAttr.get(of_type.get_strides_and_offset()[1], strides)
        known = ir.MemRefType.get(of_type.shape, of_type.element_type, layout, of_type.memory_space)
        view = emit("memref.cast", known, access.array)
        accesses = [Access(view, x.loops) if x == access else x for x in generic.accesses]
        _nest(Generic(generic.op, accesses))

    is_dense = compare("eq", layout_of(access.array).strides[axis], 1)
    is_long = compare("sgt", size_of(access.array, axis), 1)
    branch(all_of(is_dense, is_long), transposed, lambda: _lower_by_layout(generic, guesses[1:]))


def _order(generic: Generic) -> list[int]:
    """Return the loops from outermost to innermost."""
    # The operands with the most axes are the largest, so their layout matters most. The output
    # of an elementwise op settles a tie.
    weights = [0.0] * generic.rank
    for index in generic.outputs[0].by_stride()[:1]:
        weights[index] = 0.5
    for access in generic.accesses:
        certainty = 2 if 1 in access.strides() else 1
        for depth, index in enumerate(access.by_stride()):
            weights[index] += certainty * 16.0 ** len(access.loops) / 2**depth
    order = sorted(range(generic.rank), key=lambda x: (generic.static_extent(x) != 1, weights[x]))
    if all(generic.combiner(n, *COMMUTATIVE) for n in range(len(generic.outputs))):
        return order
    in_turn = iter(generic.reductions)
    return [next(in_turn) if loop in generic.reductions else loop for loop in order]


def _nest(generic: Generic, outermost: int | None = None) -> None:
    order = sorted(_order(generic), key=lambda x: x != outermost)
    if lower_lanes(generic, order):
        return
    extents = {x: generic.extent(x) for x in order}
    stored = {x for access in generic.outputs for x in access.loops}
    is_reduced = (set(generic.reductions) - stored).__contains__
    reduced = {x: extents[x] for x in [*itertools.takewhile(is_reduced, order[::-1])][::-1]}
    ranges: dict[int, tuple[Size, Size]] = {x: (0, extents[x]) for x in order if x not in reduced}

    def element(indices: Mapping[int, Size]) -> None:
        if reduced:
            values = reduce_along(generic, reduced, indices)
        else:
            values = generic.inline([x.load(indices) for x in generic.accesses], indices)
        generic.store(values, indices)

    if order and not generic.reductions:
        lower_map(generic, extents)
    elif not reduced and len(order) > 1 and is_reduced(order[-2]) and len(generic.ops) <= _JAM_OPS:
        _reduce_across(generic, ranges)
    else:
        nest(ranges, element)


def _reduce_across(generic: Generic, ranges: dict[int, tuple[Size, Size]]) -> None:
    """Reduce the last loop but one, with several of its steps for each load and store."""
    *others, across, along = ranges
    count = ranges[across][1]

    def plane(outer: Mapping[int, Size]) -> None:
        def steps(number: int, first: AnyValue) -> None:
            def element(index: AnyValue) -> None:
                values = [x.load({**outer, along: index}) for x in generic.outputs]
                for offset in range(number):
                    indices = {**outer, across: add(first, offset), along: index}
                    inputs = [x.load(indices) for x in generic.inputs]
                    values = generic.inline(inputs + values, indices)
                generic.store(values, indices)

            loop(*ranges[along], 1, element)

        whole = multiply(floor_divide(count, _JAM), _JAM)
        loop(0, whole, _JAM, functools.partial(steps, _JAM))
        loop(whole, count, 1, functools.partial(steps, 1))

    nest({x: ranges[x] for x in others}, plane)
