"""Emits signless integer arithmetic and control flow, as MLIR defines them, for passes.

The typed builder follows NumPy and costs an import; bounds checks and loop nests need neither. A
size may be a Python int and a condition a Python bool: what is known folds, and emits nothing.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from mlir import ir

from castir._native.transforms import clone_ops
from castir.casters.slots import AnyValue, plain_result
from castir.passes.reading import (
    DYNAMIC,
    PREDICATES,
    STRIDED_LISTS,
    Dim,
    Size,
    arguments,
    results,
    shaped_type,
    trace_size,
    width,
)

Condition: TypeAlias = "bool | AnyValue"

_MAX_NESTING = 3  # LLVM's time grows much faster than the depth of a nest of loops.
_HOLDS_FOR = {"eq": (0,), "ne": (-1, 1), "lt": (-1,), "le": (-1, 0), "gt": (1,), "ge": (0, 1)}


@contextmanager
def before(op: ir.Operation) -> Iterator[None]:
    """Insert ahead of `op`, with its location."""
    with ir.InsertionPoint(op), op.location:
        yield


def create(
    name: str,
    types: Sequence[ir.Type] = (),
    inputs: Sequence[Size] = (),
    regions: int = 0,
    **attributes: Any,
) -> ir.Operation:
    """Insert an op. An int among its operands becomes an index."""
    # Creating an op of a dialect that is not loaded aborts; asking for its descriptor loads it.
    context = ir.Context.current
    assert context is not None
    context.get_dialect_descriptor(name.partition(".")[0])
    values = [constant(x) if isinstance(x, int) else x for x in inputs]
    return ir.Operation.create(name, types, values, attributes, None, regions)


def emit(name: str, result: ir.Type, *inputs: Size, **attributes: Any) -> AnyValue:
    """Insert an op with one result, and return that."""
    return ir.Value(plain_result(create(name, [result], inputs, **attributes)))


def copy_ops(
    ops: Sequence[ir.Operation], mapping: dict[AnyValue, AnyValue], wanted: Sequence[AnyValue]
) -> list[AnyValue]:
    """Insert copies of `ops` that read the values of `mapping`; return the copies of `wanted`."""
    point = ir.InsertionPoint.current
    old, new = list(mapping), list(mapping.values())
    return clone_ops(ops, old, new, point.block, point.ref_operation, wanted)


def replace(op: ir.Operation, values: Sequence[AnyValue]) -> None:
    """Put `values` in the place of the results of `op`, and erase it."""
    for result, value in zip(results(op), values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def integer_type(bits: int) -> ir.Type:
    """Return the signless integer type of this width."""
    return ir.IntegerType.get_signless(bits)


def constant(number: int, of_type: ir.Type | None = None) -> AnyValue:
    """Return an integer constant: an index by default, and a splat for a vector type."""
    of_type = of_type or ir.IndexType.get()
    if isinstance(of_type, ir.VectorType):
        return emit("vector.broadcast", of_type, constant(number, of_type.element_type))
    if width(of_type) > 64:
        return emit("arith.constant", of_type, value=ir.Attribute.parse(f"{number} : {of_type}"))
    return emit("arith.constant", of_type, value=ir.IntegerAttr.get(of_type, number))


def float_constant(number: float, of_type: ir.Type) -> AnyValue:
    """Return a floating-point constant, which is a splat for a vector type."""
    if isinstance(of_type, ir.VectorType):
        return emit("vector.broadcast", of_type, float_constant(number, of_type.element_type))
    return emit("arith.constant", of_type, value=ir.FloatAttr.get(of_type, number))


def materialize(size: Size, of_type: ir.Type | None = None) -> AnyValue:
    """Return `size` as a value."""
    return constant(size, of_type) if isinstance(size, int) else size


def _alike(left: Size, right: Size) -> tuple[AnyValue, AnyValue]:
    of_type = next(x.type for x in (left, right) if not isinstance(x, int))
    return materialize(left, of_type), materialize(right, of_type)


def binary(name: str, left: Size, right: Size) -> AnyValue:
    """Insert an op whose operands and result have one type. One operand may be an int."""
    first, second = _alike(left, right)
    return emit(name, first.type, first, second)


def is_number(size: object, number: int) -> bool:
    """Tell whether `size` is known to be `number`."""
    return isinstance(size, int) and size == number


def add(left: Size, right: Size) -> Size:
    """Return `left + right`."""
    if isinstance(left, int) and isinstance(right, int):
        return left + right
    if is_number(left, 0) or is_number(right, 0):
        return right if is_number(left, 0) else left
    return binary("arith.addi", left, right)


def subtract(left: Size, right: Size) -> Size:
    """Return `left - right`."""
    return add(left, -right) if isinstance(right, int) else binary("arith.subi", left, right)


def multiply(left: Size, right: Size) -> Size:
    """Return `left * right`."""
    if isinstance(left, int) and isinstance(right, int):
        return left * right
    if is_number(left, 1) or is_number(right, 1):
        return right if is_number(left, 1) else left
    return binary("arith.muli", left, right)


def minimum(left: Size, right: Size) -> Size:
    """Return the lesser of two signed numbers."""
    if isinstance(left, int) and isinstance(right, int):
        return min(left, right)
    return binary("arith.minsi", left, right)


def floor_divide(size: Size, divisor: int) -> Size:
    """Return `size // divisor`, for a positive divisor."""
    return size // divisor if isinstance(size, int) else binary("arith.floordivsi", size, divisor)


def resize(size: Size, bits: int) -> Size:
    """Sign-extend or truncate an integer or an index to `bits`."""
    if isinstance(size, int) or size.type == integer_type(bits):
        return size
    name = "arith.extsi" if width(size.type) < bits else "arith.trunci"
    name = "arith.index_cast" if isinstance(size.type, ir.IndexType) else name
    return emit(name, integer_type(bits), size)


def exact_product(sizes: Sequence[Size], bits: int) -> Size:
    """Return the product of `sizes` in an integer of `bits`, wide enough not to wrap."""
    return functools.reduce(multiply, (resize(size, bits) for size in sizes), 1)


def compare(predicate: str, left: Size, right: Size) -> Condition:
    """Return the comparison that `arith.cmpi` calls `predicate`."""
    if isinstance(left, int) and isinstance(right, int):
        if predicate[0] == "u":
            left, right = left % 2**64, right % 2**64
        return (left > right) - (left < right) in _HOLDS_FOR[predicate[-2:]]
    first, second = _alike(left, right)
    if not isinstance(first.type, ir.VectorType) and ir.Value.__eq__(first, second):
        return 0 in _HOLDS_FOR[predicate[-2:]]
    return _comparison("arith.cmpi", predicate, first, second)


def compare_floats(predicate: str, left: AnyValue, right: AnyValue) -> AnyValue:
    """Return the comparison that `arith.cmpf` calls `predicate`."""
    return _comparison("arith.cmpf", predicate, left, right)


def _comparison(name: str, predicate: str, left: AnyValue, right: AnyValue) -> AnyValue:
    of_type, result = left.type, integer_type(1)
    if isinstance(of_type, ir.VectorType):
        result = ir.VectorType.get(of_type.shape, result)
    number = ir.IntegerAttr.get(integer_type(64), PREDICATES[name].index(predicate))
    return emit(name, result, left, right, predicate=number)


def _combine(name: str, decisive: bool, conditions: Sequence[Condition]) -> Condition:
    if any(condition is decisive for condition in conditions):
        return decisive
    unknown = [condition for condition in conditions if not isinstance(condition, bool)]
    return functools.reduce(functools.partial(binary, name), unknown) if unknown else not decisive


def all_of(*conditions: Condition) -> Condition:
    """Return the conjunction of `conditions`."""
    return _combine("arith.andi", False, conditions)


def any_of(*conditions: Condition) -> Condition:
    """Return the disjunction of `conditions`."""
    return _combine("arith.ori", True, conditions)


def select(condition: Condition, chosen: Size, otherwise: Size) -> Size:
    """Return `chosen if condition else otherwise`."""
    if isinstance(condition, bool):
        return chosen if condition else otherwise
    both = isinstance(chosen, int) and isinstance(otherwise, int)
    first, second = _alike(materialize(chosen) if both else chosen, otherwise)
    return emit("arith.select", first.type, condition, first, second)


def dialect_of(array: AnyValue) -> str:
    """Return "memref" or "tensor"."""
    return "memref" if isinstance(array.type, ir.MemRefType | ir.UnrankedMemRefType) else "tensor"


def read_dim(dim: Dim) -> AnyValue:
    """Insert the op that reads `dim`."""
    return emit(f"{dialect_of(dim.array)}.dim", ir.IndexType.get(), *dim)


def size_of(array: AnyValue, axis: int) -> Size:
    """Return the size of an axis, without a use of `array` where that can be avoided."""
    size = trace_size(array, axis)
    return read_dim(size) if isinstance(size, Dim) else size


def shape_of(array: AnyValue) -> list[Size]:
    """Return the size of every axis."""
    return [size_of(array, axis) for axis in range(shaped_type(array).rank)]


class Layout(NamedTuple):
    """Where the elements of a memref lie, counted in elements from the start of `base`."""

    base: AnyValue
    offset: AnyValue
    sizes: list[AnyValue]
    strides: list[AnyValue]


def layout_of(memref: AnyValue) -> Layout:
    """Insert the op that reads the layout of a ranked memref."""
    of_type = shaped_type(memref)
    base = ir.MemRefType.get([], of_type.element_type, memory_space=of_type.memory_space)
    types = [base, *[ir.IndexType.get()] * (1 + 2 * of_type.rank)]
    start, offset, *rest = results(create("memref.extract_strided_metadata", types, [memref]))
    return Layout(start, offset, rest[: of_type.rank], rest[of_type.rank :])


def strides_and_offset(array: AnyValue) -> list[Size]:
    """Return the stride of each axis of a memref, and last its offset."""
    layout = layout_of(array)
    return [*layout.strides, layout.offset]


def declared(static: Sequence[int], sizes: Sequence[Size]) -> list[Size]:
    """Return `sizes` as a type has them: its own number, or a value for each `?`."""
    return [materialize(x) if n == DYNAMIC else n for n, x in zip(static, sizes, strict=True)]


def split_static(sizes: Sequence[Size]) -> tuple[list[int], list[AnyValue]]:
    """Return `sizes` as ops hold them: a list with DYNAMIC for each value, and those values."""
    static = [size if isinstance(size, int) else DYNAMIC for size in sizes]
    return static, [size for size in sizes if not isinstance(size, int)]


def strided_op(
    name: str,
    types: Sequence[ir.Type],
    arrays: Sequence[AnyValue],
    offsets: Sequence[Size],
    sizes: Sequence[Size],
    strides: Sequence[Size],
) -> ir.Operation:
    """Insert a subview, a `reinterpret_cast` or one of the ops on slices of tensors."""
    static, dynamic = zip(*map(split_static, (offsets, sizes, strides)), strict=True)
    attributes: dict[str, Any] = dict(
        zip(STRIDED_LISTS, map(ir.DenseI64ArrayAttr.get, static), strict=True),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([*[1] * len(arrays), *map(len, dynamic)]),
    )
    return create(name, types, [*arrays, *itertools.chain(*dynamic)], **attributes)


def reinterpret(
    of_type: Any, memref: AnyValue, offset: Size, sizes: Sequence[Size], strides: Sequence[Size]
) -> AnyValue:
    """Return a view of the buffer of `memref`. What `of_type` states goes before the numbers."""
    static_strides, static_offset = of_type.get_strides_and_offset()
    lists = map(
        declared, ([static_offset], of_type.shape, static_strides), ([offset], sizes, strides)
    )
    return results(strided_op("memref.reinterpret_cast", [of_type], [memref], *lists))[0]


def store(value: AnyValue, *place: Size) -> None:
    """Write `value` at `place`: a memref and its indices."""
    create("memref.store", (), [value, *place])


def loop(
    start: Size,
    stop: Size,
    step: int,
    each: Callable[..., Sequence[AnyValue] | None],
    carried: Sequence[AnyValue] = (),
) -> list[AnyValue]:
    """Insert an `scf.for` whose body is `each(index, *carried)`, and return what it carries."""
    types = [value.type for value in carried]
    op = create("scf.for", types, [start, stop, step, *carried], regions=1)
    block = op.regions[0].blocks.append(ir.IndexType.get(), *types)
    with ir.InsertionPoint(block):
        create("scf.yield", (), each(*arguments(block)) or ())
    return results(op)


def branch(
    condition: Condition,
    then: Callable[[], Sequence[AnyValue] | None],
    otherwise: Callable[[], Sequence[AnyValue] | None],
    types: Sequence[ir.Type] = (),
) -> list[AnyValue]:
    """Insert an `scf.if` that gives values of `types`, or just one side if that is known."""
    if isinstance(condition, bool):
        return list((then if condition else otherwise)() or ())
    op = create("scf.if", types, [condition], regions=2)
    for region, side in zip(op.regions, (then, otherwise), strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            create("scf.yield", (), side() or ())
    return results(op)


def blocks(
    extent: Size,
    length: int,
    each: Callable[..., Sequence[AnyValue] | None],
    carried: Sequence[AnyValue] = (),
) -> list[AnyValue]:
    """Run `each(start, stop, *carried)` on pieces of `range(extent)` of at most `length`."""
    if isinstance(extent, int) and extent <= length:
        return list(each(0, extent, *carried) or ())

    def piece(start: AnyValue, *values: AnyValue) -> Sequence[AnyValue] | None:
        stop = add(start, length)
        is_even = isinstance(extent, int) and extent % length == 0
        return each(start, stop if is_even else minimum(stop, extent), *values)

    return loop(0, extent, length, piece, carried)


def nest(
    ranges: Mapping[int, tuple[Size, Size]],
    each: Callable[..., Sequence[AnyValue] | None],
    carried: Sequence[AnyValue] = (),
) -> list[AnyValue]:
    """Insert a loop for each of `ranges` round `each(indices, *carried)`, with the same keys."""
    keys = list(ranges)
    if len(keys) > _MAX_NESTING:
        return _flat_nest(ranges, each, carried)

    def level(indices: dict[int, Size], *values: AnyValue) -> Sequence[AnyValue] | None:
        if len(indices) == len(keys):
            return each(indices, *values)
        key = keys[len(indices)]
        return loop(*ranges[key], 1, lambda i, *inner: level({**indices, key: i}, *inner), values)

    return list(level({}, *carried) or ())


def _flat_nest(
    ranges: Mapping[int, tuple[Size, Size]],
    each: Callable[..., Sequence[AnyValue] | None],
    carried: Sequence[AnyValue],
) -> list[AnyValue]:
    """Do as `nest` does, with one loop in the place of all but the last few."""
    split = len(ranges) - _MAX_NESTING + 1
    outer, inner = list(ranges.items())[:split], dict(list(ranges.items())[split:])
    counts = {key: subtract(stop, start) for key, (start, stop) in outer}

    def step(flat: AnyValue, *values: AnyValue) -> list[AnyValue]:
        indices: dict[int, Size] = {}
        for key, (start, _) in reversed(outer):
            indices = {key: add(start, binary("arith.remui", flat, counts[key])), **indices}
            flat = binary("arith.divui", flat, counts[key])
        return nest(inner, lambda at, *state: each({**indices, **at}, *state), values)

    return loop(0, functools.reduce(multiply, counts.values()), 1, step, carried)
