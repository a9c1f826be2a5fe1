"""Runs a chain of generic ops one row at a time, so that its temporaries stay in the cache.

Softmax and layer norm are such chains: a reduction keeps them from fusing into one op.
"""

from mlir import ir

from castir._native.queries import operands, users
from castir.casters.slots import AnyValue
from castir.passes.manager import register_pass
from castir.passes.optimize.fusion import tensor_generics
from castir.passes.optimize.matmul import read_product
from castir.passes.plain.arrays import declared, empty_tensor, shape_of, strided_op
from castir.passes.plain.control import loop
from castir.passes.plain.emitting import before, replace
from castir.passes.plain.generics import Access, Generic, loop_index, make_generic
from castir.passes.plain.reading import DYNAMIC, Size, made_by, results, shaped_type, static_shape


@register_pass("castir-fuse-rows")
def fuse_rows(module: ir.Operation) -> None:
    """Put the generic ops that pass rows to one another in one loop over the first axis."""
    for run in tensor_generics(module):
        _fuse_run(run)


def _fuse_run(run: list[Generic]) -> None:
    places = {value: place for place, x in enumerate(run) for value in results(x.op)}
    taken: set[Generic] = set()
    for root in reversed(run):
        if root in taken or _row_loop(root) is None:
            continue
        chain = _chain(root, run, places)
        if sum(member.rank > 1 for member in chain) > 1:
            taken.update(chain)
            _fuse_run(_tile(chain))


def _row_loop(generic: Generic) -> int | None:
    """Return the loop that runs over the first axis of the outputs, and over no later axis."""
    rows = {access.loops[0] if access.loops else None for access in generic.outputs}
    row = rows.pop()
    if rows or row in generic.reductions or any(row in x.loops[1:] for x in generic.accesses):
        return None
    if any(0 in static_shape(x.array) for x in generic.accesses if x.loops):
        return None  # Upstream refuses any slice of such a tensor.
    is_whole = read_product(generic) or any(map(_may_be_transposed, generic.inputs))
    return None if is_whole else row


def _may_be_transposed(access: Access) -> bool:
    view = made_by(access.array, "bufferization.to_tensor")
    if view is None or len(access.loops) < 2:
        return False
    return Access(operands(view)[0], access.loops).strides()[-1] == DYNAMIC


def _chain(root: Generic, run: list[Generic], places: dict[AnyValue, int]) -> list[Generic]:
    """Return, in order, `root` and the ops whose rows only it needs."""
    chain, members = [root], {root.op}
    waiting: set[int] = set()
    whole = {x.array for x in root.outputs}  # Tensors that are needed all at once.
    newest: Generic | None = root
    while True:
        for array, loops in newest.accesses if newest else ():
            if newest and loops[:1] != (_row_loop(newest),):
                whole.add(array)
            elif array in places:
                waiting.add(places[array])
        if not waiting:
            return chain[::-1]
        waiting.remove(place := max(waiting))
        newest, made = run[place], results(run[place].op)
        is_private = all(members.issuperset(users(value)) for value in made)
        if is_private and whole.isdisjoint(made) and _row_loop(newest) is not None:
            chain.append(newest)
            members.add(newest.op)
        else:
            newest = None


def _row(name: str, arrays: list[AnyValue], index: AnyValue, sizes: list[Size]) -> AnyValue:
    """Insert the `extract_slice` or `insert_slice` for one row of the last of `arrays`."""
    whole = arrays[-1]
    shape = static_shape(whole)[1:]
    element = shaped_type(whole).element_type
    result = whole.type if len(arrays) > 1 else ir.RankedTensorType.get(shape, element)
    cut = [index, *[0] * len(shape)], [1, *declared(shape, sizes)], [1] * (len(shape) + 1)
    return results(strided_op(name, [result], arrays, *cut))[0]


def _tile(chain: list[Generic]) -> list[Generic]:
    """Replace `chain` with a loop over rows, and return the ops in that loop."""
    root = chain[-1]
    made: list[ir.Operation] = []
    inside = {value for member in chain for value in results(member.op)}

    def each_row(index: AnyValue, *carried: AnyValue) -> list[AnyValue]:
        rows: dict[AnyValue, AnyValue] = {}

        def row_of(access: Access) -> AnyValue:
            array = access.array
            if array in rows:
                return rows[array]
            if made_by(array, "tensor.empty"):
                return empty_tensor(static_shape(array)[1:], sizes[array], access.element_type)
            return _row("tensor.extract_slice", [array], index, sizes[array])

        for member in chain:
            row = _row_loop(member)
            inputs = [row_of(x) if row in x.loops else x.array for x in member.inputs]
            if member is root:
                pairs = zip(carried, root.outputs, strict=True)
                outputs = [
                    _row("tensor.extract_slice", [c], index, sizes[x.array]) for c, x in pairs
                ]
            else:
                outputs = list(map(row_of, member.outputs))
            with member.op.location:
                made.append(_without_loop(member, row, index, inputs + outputs))
            computed = results(made[-1])
            rows.update(zip(results(member.op), computed, strict=True))
        return [
            _row("tensor.insert_slice", [part, whole], index, sizes[x.array])
            for part, whole, x in zip(computed, carried, root.outputs, strict=True)
        ]

    with before(root.op):
        arrays = (x for member in chain for x in member.accesses if x.loops)
        sizes = {x.array: shape_of(x.array)[1:] for x in arrays if x.array not in inside}
        count = shape_of(root.outputs[0].array)[0]
        whole = loop(0, count, 1, each_row, [x.array for x in root.outputs])
    replace(root.op, whole)
    for member in reversed(chain[:-1]):
        member.op.erase()
    return [generic for generic in map(Generic.read, made) if generic]


def _without_loop(
    generic: Generic, row: int | None, index: AnyValue, arrays: list[AnyValue]
) -> ir.Operation:
    """Insert `generic` for one `index` of the loop `row`, on `arrays` that lack that axis."""
    kept = [loop for loop in range(generic.rank) if loop != row]
    accesses = [
        Access(array, tuple(None if x is None else kept.index(x) for x in old.loops if x != row))
        for array, old in zip(arrays, generic.accesses, strict=True)
    ]

    def each(elements: list[AnyValue]) -> list[AnyValue]:
        loops = generic.indices.values()
        return generic.inline(
            elements, {x: index if x == row else loop_index(kept.index(x)) for x in loops}
        )

    count, reductions = len(generic.inputs), list(map(kept.index, generic.reductions))
    return make_generic(accesses[:count], accesses[count:], len(kept), reductions, each)
