"""Runs the loop over the lanes of a vector as that one vector.

Unpacking and dequantising decode a whole group, then pick a lane of it for each element. LLVM does
not vectorise a loop that holds vectors, so the ops that follow the pick are widened here.
"""

from collections.abc import Mapping, Sequence

from mlir import ir

from castir._native.queries import operands, users
from castir.casters.slots import AnyValue
from castir.passes.optimize.reductions import COMMUTATIVE, sum_in_chunks
from castir.passes.plain.arithmetic import binary
from castir.passes.plain.control import nest
from castir.passes.plain.emitting import (
    constant,
    copy_op,
    copy_ops,
    create,
    emit,
    float_constant,
    materialize,
)
from castir.passes.plain.generics import Access, Generic
from castir.passes.plain.reading import Size, results, static_shape

# Either zero or the initial value can start each lane of these.
COMBINERS = tuple(name for name in COMMUTATIVE if "mul" not in name and "xor" not in name)

_CHUNK = 128  # Each lane adds this many terms in a row.


def lower_lanes(generic: Generic, order: Sequence[int]) -> bool:
    """Insert loops in this `order` for `generic` if one picks lanes, and tell whether one does."""
    lane = next((loop for x, loop in generic.indices.items() if _picks(generic, x, loop)), None)
    if lane is None or not _can_widen(generic, lane):
        return False
    wide = _Widened(generic, lane)
    extents = {loop: generic.extent(loop) for loop in order if loop != lane}
    if lane in generic.reductions:
        summed = {loop: extents.pop(loop) for loop in generic.reductions if loop != lane}
        nest({x: (0, n) for x, n in extents.items()}, lambda at: wide.reduce(at, summed))
    else:
        nest({x: (0, n) for x, n in extents.items()}, wide.update)
    return True


def _picks(generic: Generic, index: AnyValue, loop: int) -> bool:
    return any(_is_pick(generic, op, loop) for op in users(index))


def _is_pick(generic: Generic, op: ir.Operation, lane: int) -> bool:
    if op.name != "vector.extract" or len(op.operands) != 2:
        return False
    vector, position = operands(op)
    is_whole = static_shape(vector) == [generic.static_extent(lane)]
    return is_whole and generic.indices.get(position) == lane


def _is_scalar(of_type: ir.Type) -> bool:
    # Not f80: its arrays have gaps that its vectors lack.
    return isinstance(of_type, ir.IntegerType | ir.IndexType | ir.F32Type | ir.F64Type | ir.F16Type)


def _can_widen(generic: Generic, lane: int) -> bool:
    for access in generic.accesses:
        if lane in access.loops:
            is_dense = (
                access.loops.index(lane) == len(access.loops) - 1 and access.strides()[-1] == 1
            )
            if not (is_dense and _is_scalar(access.element_type)):
                return False
    if lane in generic.reductions:
        if len(generic.outputs) != 1 or not generic.combiner(0, *COMBINERS):
            return False
        if set(generic.reductions) & set(generic.outputs[0].loops):
            return False
    elif not all(lane in access.loops for access in generic.outputs):
        return False
    for op in generic.ops:
        varying = [x for x in operands(op) if generic.varies_with(x) & {lane, -1}]
        if _is_pick(generic, op, lane):
            is_fit = varying == operands(op)[1:]
        elif varying:
            is_fit = op.name.startswith(("arith.", "math.")) and all(
                _is_scalar(x.type) for x in (*operands(op), *results(op))
            )
        else:
            is_fit = op.name.startswith(("arith.", "math.", "vector.")) and len(op.results) > 0
        if not is_fit:
            return False
    return True


class _Widened:
    """The body of a generic op, for all the indices of one loop at once."""

    def __init__(self, generic: Generic, lane: int) -> None:
        self.generic, self.lane = generic, lane
        self.count = generic.static_extent(lane) or 0

    def _type(self, element: ir.Type) -> ir.Type:
        return ir.VectorType.get([self.count], element)

    def _place(self, access: Access, indices: Mapping[int, Size]) -> list[Size]:
        return [access.array, *access.position({**indices, self.lane: 0})]

    def _load(self, access: Access, indices: Mapping[int, Size]) -> AnyValue:
        if self.lane not in access.loops:
            return access.load(indices)
        return emit("vector.load", self._type(access.element_type), *self._place(access, indices))

    def _run(self, indices: Mapping[int, Size], outputs: Sequence[AnyValue]) -> list[AnyValue]:
        generic, lane = self.generic, self.lane
        elements = [*(self._load(access, indices) for access in generic.inputs), *outputs]
        known = dict(zip(generic.elements, elements, strict=True))
        steps = emit("vector.step", self._type(ir.IndexType.get()))
        known |= {
            x: steps if n == lane else materialize(indices[n]) for x, n in generic.indices.items()
        }

        def spread(old: AnyValue) -> AnyValue:
            new: AnyValue = known.get(old, old)
            return (
                new if new.type != old.type else emit("vector.broadcast", self._type(old.type), new)
            )

        for op in generic.ops:
            inputs, old = operands(op), results(op)
            if _is_pick(generic, op, lane):
                new = [known.get(inputs[0], inputs[0])]
            elif generic.varies_with(old[0]) & {lane, -1}:
                new = copy_op(op, [*map(spread, inputs)], [self._type(x.type) for x in old])
            else:
                new = copy_ops([op], {x: known.get(x, x) for x in inputs}, old)
            known.update(zip(old, new, strict=True))
        return list(map(spread, generic.yielded))

    def update(self, indices: Mapping[int, Size]) -> None:
        """Compute and store all the lanes of each output."""
        outputs = self.generic.outputs
        values = self._run(indices, [self._load(access, indices) for access in outputs])
        for access, value in zip(outputs, values, strict=True):
            create("vector.store", (), [value, *self._place(access, indices)])

    def reduce(self, outer: Mapping[int, Size], extents: Mapping[int, Size]) -> None:
        """Reduce each lane over the loops `extents`, then the lanes into the output."""
        (output,), combiner = self.generic.outputs, self.generic.combiner(0, *COMBINERS)
        assert combiner is not None
        name, element, initial = combiner[0].name, output.element_type, output.load(outer)
        start = float_constant(-0.0, element) if name == "arith.addf" else initial
        start = constant(0, element) if name == "arith.addi" else start
        starts = [emit("vector.broadcast", self._type(element), start)]

        def step(inner: Mapping[int, Size], *sums: AnyValue) -> list[AnyValue]:
            return self._run({**outer, **inner}, sums)

        if name == "arith.addf" and extents:
            (sums,) = sum_in_chunks(extents, _CHUNK, step, starts)
        else:
            (sums,) = nest({x: (0, n) for x, n in extents.items()}, step, starts)
        terms = results(create("vector.to_elements", [element] * self.count, [sums]))
        terms.append(initial)
        while len(terms) > 1:  # In pairs.
            terms = [*terms[2:], binary(name, *terms[:2])]
        output.store(terms[0], outer)
