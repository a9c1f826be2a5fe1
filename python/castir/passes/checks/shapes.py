"""Checks on sizes that must agree or be valid: allocations, casts, reshapes and copies."""

from collections.abc import Sequence

from mlir import ir

from castir._native.queries import defining_op, operands
from castir.casters.slots import AnyValue
from castir.dtypes import dtype
from castir.passes.checks.rules import axis_of, checks, name_of
from castir.passes.failures import PassError
from castir.passes.plain.arithmetic import (
    Condition,
    add,
    all_of,
    any_of,
    compare,
    exact_product,
    multiply,
    resize,
)
from castir.passes.plain.arrays import layout_of, rank_of, reach, shape_of, size_of
from castir.passes.plain.control import require
from castir.passes.plain.emitting import emit
from castir.passes.plain.reading import (
    DYNAMIC,
    Size,
    attribute,
    dialect_of,
    folded,
    is_row_major,
    made_by,
    mixed,
    operand_groups,
    reassociation,
    results,
    shaped_type,
    static_shape,
    strided_lists,
)

# The first of the operands that are sizes.
_FIRST_SIZE = {"tensor.empty": 0, "tensor.generate": 0, "tensor.splat": 1, "memref.realloc": 1}


def _none_negative(sizes: Sequence[Size]) -> Condition:
    return all_of(*(compare("sge", folded(size), 0) for size in sizes))


def _require_sizes(sizes: Sequence[Size]) -> None:
    require(_none_negative(sizes), ValueError, "negative dimensions are not allowed")


@checks("memref.alloc", "memref.alloca", "bufferization.alloc_tensor", *_FIRST_SIZE)
def _allocation(op: ir.Operation) -> None:
    first = _FIRST_SIZE.get(op.name)
    sizes = operand_groups(op)[0] if first is None else operands(op)[first:]
    _require_sizes([size for size in sizes if not made_by(size, "memref.dim", "tensor.dim")])


def _declared_layout(array: AnyValue) -> list[int]:
    strides, offset = shaped_type(array).get_strides_and_offset()
    return [*strides, offset]


def _ranked(array: AnyValue, rank: int, message: str) -> AnyValue:
    """Check the rank of an unranked array, and cast it to one that claims nothing else."""
    of_type = shaped_type(array)
    if of_type.has_rank:
        return array
    # Upstream would fold the two casts into one that is invalid, and abort.
    if cast := made_by(array, "memref.cast", "tensor.cast"):
        original = shaped_type(operands(cast)[0])
        if original.has_rank and original.rank != rank:
            raise PassError(message, at=cast)
    require(compare("eq", rank_of(array), rank), ValueError, message)
    shape = [DYNAMIC] * rank
    if dialect_of(array) == "tensor":
        return emit("tensor.cast", ir.RankedTensorType.get(shape, of_type.element_type), array)
    layout = ir.StridedLayoutAttr.get(DYNAMIC, shape)
    ranked = ir.MemRefType.get(shape, of_type.element_type, layout, of_type.memory_space)
    return emit("memref.cast", ranked, array)


@checks("memref.cast", "tensor.cast")
def _cast(op: ir.Operation) -> None:
    (source,), (result,) = operands(op), results(op)
    if not shaped_type(result).has_rank:
        return
    start = f"cannot cast {name_of(source)} to {result.type}"
    source = _ranked(source, shaped_type(result).rank, f"{start}: its rank differs")
    for axis, size in enumerate(static_shape(result)):
        if size != DYNAMIC:
            message = f"{start}: its size on axis {axis} differs"
            require(compare("eq", size_of(source, axis), size), ValueError, message)
    if dialect_of(source) == "tensor" or (is_row_major(source) and is_row_major(result)):
        return
    wanted: list[Size] = list(_declared_layout(result))
    if not is_row_major(result) and all(
        claimed in (DYNAMIC, known)
        for claimed, known in zip(wanted, _declared_layout(source), strict=True)
    ):
        return
    shape, layout = shape_of(source), layout_of(source)
    if is_row_major(result):
        for axis in reversed(range(len(shape) - 1)):
            wanted[axis] = multiply(wanted[axis + 1], shape[axis + 1])
    # Nothing is reached through the stride of a unit axis, nor through any of an empty array.
    agree = [
        any_of(compare("eq", actual, claimed), compare("eq", size, 1))
        for actual, claimed, size in zip(
            [*layout.strides, layout.offset], wanted, [*shape, 0], strict=True
        )
        if not (isinstance(claimed, int) and claimed == DYNAMIC)
    ]
    empty = [compare("eq", size, 0) for size in shape]
    require(any_of(all_of(*agree), *empty), ValueError, f"{start}: its layout differs")


@checks("memref.copy", "bufferization.materialize_in_destination")
def _copy(op: ir.Operation) -> None:
    source, target = operands(op)
    start = f"cannot copy {name_of(source, 'an array')} into {name_of(target, 'another')}"
    ranks = [shaped_type(x).rank for x in (source, target) if shaped_type(x).has_rank]
    if not ranks:
        require(
            compare("eq", rank_of(source), rank_of(target)), ValueError, f"{start}: ranks differ"
        )
        return
    source, target = (_ranked(x, ranks[0], f"{start}: ranks differ") for x in (source, target))
    for axis in range(ranks[0]):
        same = compare("eq", size_of(source, axis), size_of(target, axis))
        require(same, ValueError, f"{start}: their sizes on axis {axis} differ")


def _require_same_count(old: Sequence[Size], new: Sequence[Size], array: AnyValue) -> None:
    bits = 64 * max(len(old), len(new), 1)
    same = compare("eq", exact_product(old, bits), exact_product(new, bits))
    message = f"cannot reshape {name_of(array)}: the new shape has another number of elements"
    require(all_of(_none_negative(new), same), ValueError, message)


@checks("memref.expand_shape", "tensor.expand_shape")
def _expand(op: ir.Operation) -> None:
    source, *dynamic = operands(op)
    shape = mixed(attribute(op, "static_output_shape"), dynamic)
    for axis, group in enumerate(reassociation(op)):
        _require_same_count([size_of(source, axis)], [shape[part] for part in group], source)


@checks("memref.collapse_shape")
def _collapse(op: ir.Operation) -> None:
    (source,) = operands(op)
    if is_row_major(source):
        return
    shape, strides, static = shape_of(source), layout_of(source).strides, static_shape(source)
    agree = []
    for group in reassociation(op):
        axes = [axis for axis in reversed(group) if static[axis] != 1]
        expected: Size = strides[axes[0]] if axes else 0
        for axis in axes:
            same = compare("eq", strides[axis], expected)
            agree.append(any_of(same, compare("eq", shape[axis], 1)))
            expected = multiply(expected, shape[axis])
    empty = [compare("eq", size, 0) for size in shape]
    message = f"cannot merge axes of {name_of(source)}: they are not contiguous"
    require(any_of(all_of(*agree), *empty), ValueError, message)


@checks("memref.reshape", "tensor.reshape")
def _reshape(op: ir.Operation) -> None:
    (source, sizes), (result,) = operands(op), results(op)
    if not (shaped_type(source).has_rank and shaped_type(result).has_rank):
        return
    read = "memref.load" if dialect_of(sizes) == "memref" else "tensor.extract"
    shape: list[Size] = []
    for axis, declared in enumerate(static_shape(result)):
        shape.append(resize(emit(read, shaped_type(sizes).element_type, sizes, axis), 64))
        if declared != DYNAMIC:
            message = f"the new shape does not match {result.type} on axis {axis}"
            require(compare("eq", shape[-1], declared), ValueError, message)
    _require_same_count(shape_of(source), shape, source)


@checks("tensor.concat")
def _concat(op: ir.Operation) -> None:
    joined, declared = attribute(op, "dim").value, static_shape(results(op)[0])
    first, *others = map(shape_of, operands(op))
    for shape in others:
        first[joined] = add(first[joined], shape[joined])
        for axis in sorted(set(range(len(shape))) - {joined}):
            message = f"cannot concatenate arrays whose sizes on axis {axis} differ"
            require(compare("eq", shape[axis], first[axis]), ValueError, message)
    _require_declared(first, declared, "concatenated")


@checks("tensor.pad")
def _pad(op: ir.Operation) -> None:
    (source,), low, high = operand_groups(op)
    sides = mixed(attribute(op, "static_low"), low), mixed(attribute(op, "static_high"), high)
    require(_none_negative([*sides[0], *sides[1]]), ValueError, "padding cannot be negative")
    shape = list(map(add, shape_of(source), map(add, *sides)))
    _require_sizes(shape)
    _require_declared(shape, static_shape(results(op)[0]), "padded")


def _require_declared(shape: Sequence[Size], declared: Sequence[int], what: str) -> None:
    for axis, (size, claimed) in enumerate(zip(shape, declared, strict=True)):
        if claimed != DYNAMIC:
            message = f"the {what} array must have size {claimed} on axis {axis}"
            require(compare("eq", size, claimed), ValueError, message)


@checks("memref.view")
def _view(op: ir.Operation) -> None:
    (buffer, shift, *dynamic), (result,) = operands(op), results(op)
    shape = mixed(static_shape(result), dynamic)
    _require_sizes(shape)
    bits = 64 * (len(shape) + 2)
    length = exact_product([*shape, dtype(shaped_type(result).element_type).itemsize], bits)
    end = add(resize(shift, bits), length)
    inside = all_of(compare("sge", shift, 0), compare("sle", end, resize(size_of(buffer, 0), bits)))
    require(inside, IndexError, f"view out of range for {axis_of(buffer, 0)}")


@checks("memref.reinterpret_cast")
def _reinterpret(op: ir.Operation) -> None:
    source, ((offset,), shape, strides) = operands(op)[0], strided_lists(op)
    _require_sizes(shape)
    # Any other source may be the start of a larger buffer, whose end is not known.
    is_whole = made_by(source, "memref.alloc", "memref.alloca", "memref.get_global")
    if not (is_whole or defining_op(source) is None):
        return
    if not shaped_type(source).has_rank or not is_row_major(source):
        return
    wide = ([resize(number, 192) for number in numbers] for numbers in (shape, strides))
    lowest, highest = reach(resize(offset, 192), *wide)
    count = exact_product(shape_of(source), 192)
    inside = all_of(compare("sge", lowest, 0), compare("slt", highest, count))
    empty = [compare("eq", size, 0) for size in shape]
    require(any_of(inside, *empty), IndexError, f"view out of range for {name_of(source)}")
