"""Reads and makes `linalg.generic` ops whose operands are indexed by plain loop indices."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from mlir import ir

from castir._native.queries import find_ops, has_no_effect, operands, ops_in, users
from castir.casters.slots import AnyValue
from castir.passes.plain.arrays import size_of, store
from castir.passes.plain.emitting import copy_ops, create, emit, i64_attribute, materialize
from castir.passes.plain.reading import (
    DYNAMIC,
    Size,
    arguments,
    attribute,
    body,
    is_row_major,
    made_by,
    operand_groups,
    results,
    static_shape,
    yielded,
)

Loops = tuple[int | None, ...]


class Access(NamedTuple):
    """An operand, and the loop that indexes each of its axes: None for an index of 0."""

    array: AnyValue
    loops: Loops

    @property
    def is_array(self) -> bool:
        """Tell a memref or tensor from a scalar operand."""
        return isinstance(self.array.type, ir.MemRefType | ir.RankedTensorType)

    @property
    def element_type(self) -> ir.Type:
        """The type of what the body sees."""
        of_type: ir.Type = self.array.type
        return ir.ShapedType(of_type).element_type if self.is_array else of_type

    def strides(self) -> list[int]:
        """Return the strides of a memref, with DYNAMIC for those that its type leaves open."""
        of_type = self.array.type
        if isinstance(of_type, ir.MemRefType) and isinstance(of_type.layout, ir.StridedLayoutAttr):
            return list(of_type.layout.strides)
        last = 1 if not isinstance(of_type, ir.MemRefType) or is_row_major(self.array) else DYNAMIC
        return [*[DYNAMIC] * (len(self.loops) - 1), last][: len(self.loops)]

    def by_stride(self) -> list[int]:
        """Return the loops that index the operand, from the least stride up as far as is known."""
        pairs = sorted(zip(self.strides()[::-1], self.loops[::-1], strict=True), key=_magnitude)
        return [loop for _, loop in pairs if loop is not None]

    def position(self, indices: Mapping[int, Size]) -> list[Size]:
        """Return the index on each axis, given that of each loop."""
        return [0 if loop is None else indices[loop] for loop in self.loops]

    def load(self, indices: Mapping[int, Size]) -> AnyValue:
        """Read an element of a memref."""
        if not self.is_array:
            return self.array
        return emit("memref.load", self.element_type, self.array, *self.position(indices))

    def store(self, value: AnyValue, indices: Mapping[int, Size]) -> None:
        """Write an element of a memref."""
        store(value, self.array, *self.position(indices))


def _magnitude(pair: tuple[int, int | None]) -> int:
    return abs(pair[0])


class Generic:
    """A `linalg.generic`."""

    def __init__(self, op: ir.Operation, accesses: list[Access]) -> None:
        self.op, self.accesses = op, accesses
        count = len(operand_groups(op)[0])
        self.inputs, self.outputs = accesses[:count], accesses[count:]
        # Reading the items of this attribute would import all of mlir.dialects.linalg.
        kinds = re.findall("parallel|reduction", str(attribute(op, "iterator_types")))
        self.rank = len(kinds)
        self.reductions = [loop for loop, kind in enumerate(kinds) if kind == "reduction"]
        self.elements = arguments(body(op))
        self.accumulators = self.elements[count:]
        self.yielded = yielded(body(op))
        self.indices: dict[AnyValue, int] = {}
        for index in find_ops(op, ["linalg.index"]):
            self.indices[results(index)[0]] = attribute(index, "dim").value
            if index != (first := ops_in(body(op))[0]):
                index.move_before(first)  # Out of any nested region.
        self.ops = ops_in(body(op))[len(self.indices) : -1]

    @classmethod
    def read(cls, op: ir.Operation | None) -> "Generic | None":
        """Return `op` as a Generic, or None if it is not one or has other kinds of index."""
        if op is None or op.name != "linalg.generic" or len(find_ops(op, ["linalg.yield"])) > 1:
            return None
        accesses = []
        for array, entry in zip(operands(op), attribute(op, "indexing_maps"), strict=True):
            loops: list[int | None] = []
            for index in entry.value.results:
                if isinstance(index, ir.AffineDimExpr):
                    loops.append(index.position)
                elif isinstance(index, ir.AffineConstantExpr) and index.value == 0:
                    loops.append(None)
                else:
                    return None
            if isinstance(array.type, ir.VectorType) and loops:
                return None
            if isinstance(array.type, ir.RankedTensorType) and array.type.encoding is not None:
                return None
            accesses.append(Access(array, tuple(loops)))
        return cls(op, accesses)

    @cached_property
    def is_pure(self) -> bool:
        """Whether the body only computes: it cannot fault, and touches no memory itself."""
        return all(map(has_no_effect, self.ops))

    def overwrites(self, number: int) -> bool:
        """Tell whether the op sets each element of an output once, without reading it."""
        loops = self.outputs[number].loops
        is_whole = len(loops) == self.rank and set(loops) == set(range(self.rank))
        return is_whole and not self.reductions and not users(self.accumulators[number])

    @property
    def is_map(self) -> bool:
        """Whether each element of the one output can be computed by itself, anywhere."""
        return len(self.outputs) == 1 and self.overwrites(0) and self.is_pure

    def _axis_of(self, loop: int) -> tuple[AnyValue, int]:
        axes = [(x.array, x.loops.index(loop)) for x in self.accesses if loop in x.loops]
        return max(axes, key=lambda found: static_shape(found[0])[found[1]])

    def static_extent(self, loop: int) -> int | None:
        """Return how often a loop runs, if the types say."""
        array, axis = self._axis_of(loop)
        return None if (size := static_shape(array)[axis]) == DYNAMIC else size

    def extent(self, loop: int) -> Size:
        """Return how often a loop runs."""
        return size_of(*self._axis_of(loop))

    def inline(self, elements: Sequence[AnyValue], indices: Mapping[int, Size]) -> list[AnyValue]:
        """Insert a copy of the body, and return what it yields."""
        mapping = dict(zip(self.elements, elements, strict=True))
        mapping.update({value: materialize(indices[loop]) for value, loop in self.indices.items()})
        return copy_ops(self.ops, mapping, self.yielded)

    def store(self, values: Sequence[AnyValue], indices: Mapping[int, Size]) -> None:
        """Write one element of each output."""
        for access, value in zip(self.outputs, values, strict=True):
            access.store(value, indices)

    @cached_property
    def _needs(self) -> dict[AnyValue, frozenset[int]]:
        """For each value of the body, the loops that it varies with; -1 is an accumulator."""
        needs = {value: frozenset([loop]) for value, loop in self.indices.items()}
        for element, access in zip(self.elements, self.inputs, strict=False):
            needs[element] = frozenset(loop for loop in access.loops if loop is not None)
        needs.update(dict.fromkeys(self.accumulators, frozenset([-1])))
        for op in self.ops:
            parts = [needs.get(value, ()) for value in operands(op)]
            whole = frozenset([-1] if len(op.regions) else []).union(*parts)
            needs.update(dict.fromkeys(results(op), whole))
        return needs

    def varies_with(self, value: AnyValue) -> frozenset[int]:
        """Return the loops that a value in the body depends on, with -1 for any output."""
        return self._needs.get(value, frozenset())

    def compute(self, value: AnyValue, indices: Mapping[int, Size]) -> AnyValue:
        """Insert the loads and ops that give one value of a body without effects, at `indices`."""
        loops = self.varies_with(value)
        mapping = {
            x: materialize(indices[loop]) for x, loop in self.indices.items() if loop in loops
        }
        for element, access in zip(self.elements, self.inputs, strict=False):
            if self.varies_with(element) <= loops:
                mapping[element] = access.load(indices)
        ops = [op for op in self.ops if self.varies_with(results(op)[0]) <= loops]
        return copy_ops(ops, mapping, [value])[0]

    def combiner(self, number: int, *names: str) -> tuple[ir.Operation, AnyValue] | None:
        """If an output is just `name(accumulator, term)`, return that op and the term."""
        accumulator, result = self.accumulators[number], self.yielded[number]
        op = made_by(result, *names)
        if op is None or users(accumulator) != [op] or len(users(result)) != 1:
            return None
        (term,) = set(operands(op)) - {accumulator}
        return op, term


def make_generic(
    inputs: Sequence[Access],
    outputs: Sequence[Access],
    rank: int,
    reductions: Collection[int],
    each: Callable[[list[AnyValue]], Sequence[AnyValue]],
) -> ir.Operation:
    """Insert a `linalg.generic` whose body is `each(elements)`."""
    accesses = [*inputs, *outputs]
    kinds = ("reduction" if loop in reductions else "parallel" for loop in range(rank))
    iterators = ", ".join(f"#linalg.iterator_type<{kind}>" for kind in kinds)
    op = create(
        "linalg.generic",
        [x.array.type for x in outputs if isinstance(x.array.type, ir.RankedTensorType)],
        [x.array for x in accesses],
        regions=1,
        indexing_maps=ir.ArrayAttr.get([indexing_map(x.loops, rank) for x in accesses]),
        iterator_types=f"[{iterators}]",
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([len(inputs), len(outputs)]),
    )
    block = op.regions[0].blocks.append(*(x.element_type for x in accesses))
    with ir.InsertionPoint(block):
        create("linalg.yield", (), each(arguments(block)))
    return op


def indexing_map(loops: Loops, rank: int) -> ir.Attribute:
    """Return the map from `rank` loops to the indices `loops`."""
    zero = ir.AffineExpr.get_constant(0)
    indices = [zero if loop is None else ir.AffineExpr.get_dim(loop) for loop in loops]
    return ir.AffineMapAttr.get(ir.AffineMap.get(rank, 0, indices))


def loop_index(loop: int | None) -> Size:
    """Return the index of a loop of the generic op that is being built; 0 for None."""
    if loop is None:
        return 0
    return emit("linalg.index", ir.IndexType.get(), dim=i64_attribute(loop))
