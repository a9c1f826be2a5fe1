"""Reads a run of a tensor's last axis as a vector, computing it in place where it can.

Linalg fuses an elementwise op only into one that takes a single element at a time, and packing and
quantising take many.
"""

from collections.abc import Sequence

from mlir import ir

from castir._native.queries import defining_op, operands, users
from castir._native.rewrite import generalize
from castir.casters.slots import AnyValue
from castir.passes.plain.arithmetic import add
from castir.passes.plain.emitting import copy_op, copy_ops, emit
from castir.passes.plain.generics import Generic, Loops, indexing_map
from castir.passes.plain.reading import Size, is_tensor, made_by, results, shaped_type

UNCHECKED = {"castir.unchecked": "unit"}  # For an access that is in range by construction.

_ELEMENTWISE = ("arith.", "math.", "castir.convert")
_MAX_DEPTH = 64  # A longer chain of ops is cut, to stay within Python's recursion limit.


def _fusable_producer(reader: ir.Operation, operand: int) -> Generic | None:
    """Return the elementwise op of simple arithmetic that makes a tensor for `reader` alone."""
    tensor = operands(reader)[operand]
    op = defining_op(tensor)
    if op is None or not op.name.startswith("linalg.") or not len(op.regions):
        return None
    readers = {user for user in users(tensor) if user.name != "tensor.dim"}
    if len(op.results) != 1 or len(readers) != 1 or op.block != reader.block:
        return None
    # Such a tensor reads a memref when it is used, so the use may not move.
    if any(made_by(value, "bufferization.to_tensor") for value in operands(op)):
        return None
    if op.name != "linalg.generic" and not generalize(op):
        return None
    generic = Generic.read(defining_op(operands(reader)[operand]))
    if generic is None or generic.indices or generic.outputs[0].loops != tuple(range(generic.rank)):
        return None
    values = [*generic.elements, *(value for step in generic.ops for value in results(step))]
    fits = (
        all(x.loops.count(loop) < 2 for x in generic.inputs for loop in range(generic.rank))
        and all(step.name.startswith(_ELEMENTWISE) for step in generic.ops)
        and not any(isinstance(value.type, ir.VectorType | ir.ComplexType) for value in values)
    )
    return generic if fits else None


def read_run(
    reader: ir.Operation,
    operand: int,
    position: Sequence[Size],
    count: int,
    along: int | None,
    depth: int = 0,
) -> AnyValue:
    """Return `count` elements of an op's operand from `position` on, along one axis.

    With None for the axis they are all the same.
    """
    if along is not None and depth < _MAX_DEPTH and (maker := _fusable_producer(reader, operand)):
        return _compute_run(maker, position, count, along, depth + 1)
    tensor = operands(reader)[operand]  # The search may have replaced its op.
    element, rank = shaped_type(tensor).element_type, shaped_type(tensor).rank
    vector = ir.VectorType.get([count], element)

    def extract(step: int) -> AnyValue:
        place = (add(index, step if axis == along else 0) for axis, index in enumerate(position))
        return emit("tensor.extract", element, tensor, *place, **UNCHECKED)

    if along is None:
        return emit("vector.broadcast", vector, extract(0))
    if str(element) == "f80":  # Its arrays have gaps that its vectors lack.
        return emit("vector.from_elements", vector, *map(extract, range(count)))
    return emit(
        "vector.transfer_read",
        vector,
        tensor,
        *position,
        emit("ub.poison", element),
        permutation_map=indexing_map((along,), rank),
        in_bounds="[true]",
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, rank, 1, 0]),
        **UNCHECKED,
    )


def _compute_run(
    generic: Generic, position: Sequence[Size], count: int, along: int, depth: int
) -> AnyValue:
    runs: dict[AnyValue, AnyValue] = {}

    def run_of(value: AnyValue) -> AnyValue:
        if value in runs:
            return runs[value]
        return emit("vector.broadcast", ir.VectorType.get([count], value.type), value)

    def read(number: int, loops: Loops) -> AnyValue:
        if not is_tensor((value := operands(generic.op)[number]).type):
            return run_of(value)
        at = [0 if loop is None else position[loop] for loop in loops]
        axis = loops.index(along) if along in loops else None
        # What is broadcast is computed once, not for each row.
        is_repeated = len({*loops} - {None}) < len(position)
        return read_run(generic.op, number, at, count, axis, _MAX_DEPTH if is_repeated else depth)

    # As in `x * x`, one read may serve two operands. Reading one frees ops, so these come first.
    firsts = [generic.accesses.index(access) for access in generic.accesses]
    reads: dict[int, AnyValue] = {}
    for element, first in zip(generic.elements, firsts, strict=True):
        if users(element):
            if first not in reads:
                reads[first] = read(first, generic.accesses[first].loops)
            runs[element] = reads[first]
    for step in generic.ops:
        old = results(step)
        if step.name == "arith.constant":
            new = [run_of(value) for value in copy_ops([step], {}, old)]
        else:
            types = [ir.VectorType.get([count], value.type) for value in old]
            new = copy_op(step, [*map(run_of, operands(step))], types)
        runs.update(zip(old, new, strict=True))
    return run_of(generic.yielded[0])
