"""Reads what upstream ops mean: constants, sizes, slices and groups of operands.

Values come back as plain `ir.Value`s, whose `==` is identity whatever casters are active.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from mlir import ir

from castir._native.queries import defining_op, operands, ops_in
from castir.casters.slots import AnyValue

Size: TypeAlias = "int | AnyValue"

DYNAMIC = -(2**63)  # Stands for an operand in a list of static sizes, and for `?` in a type.

# In the order of upstream's enums.
PREDICATES = {
    "arith.cmpi": ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"),
    "arith.cmpf": (
        *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
        *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
    ),
}

STRIDED_LISTS = ("static_offsets", "static_sizes", "static_strides")

# The ops that take a memref, and neither write it nor make a view of it.
READERS = frozenset(
    {"affine.load", "affine.vector_load", "memref.dim", "memref.load", "memref.prefetch"}
    | {"memref.rank", "vector.expandload", "vector.gather", "vector.load", "vector.maskedload"}
    | {"vector.transfer_read"}
)

_MAX_TRACE = 16  # Keeps the time for a long chain of ops linear.
_ALLOCATIONS = frozenset({"memref.alloc", "memref.alloca", "tensor.empty", "tensor.generate"})
_SAME_SHAPE = frozenset({"memref.cast", "tensor.cast", "bufferization.to_tensor"})
_SLICES = frozenset({"memref.subview", "memref.reinterpret_cast", "tensor.extract_slice"})


class Dim(NamedTuple):
    """A size that is known only as that of an axis of a memref or tensor."""

    array: AnyValue
    axis: int


class Slice(NamedTuple):
    """The part of one axis that a subview or a slice takes."""

    offset: Size
    size: Size
    stride: Size


def results(op: ir.Operation) -> list[AnyValue]:
    """Return the results of `op`."""
    return [ir.Value(result) for result in op.results]


def arguments(block: ir.Block) -> list[AnyValue]:
    """Return the arguments of `block`."""
    return [ir.Value(argument) for argument in block.arguments]


def body(op: ir.Operation, region: int = 0) -> ir.Block:
    """Return the first block of a region of `op`."""
    return op.regions[region].blocks[0]


def yielded(block: ir.Block) -> list[AnyValue]:
    """Return the operands of the terminator of `block`."""
    return operands(ops_in(block)[-1])


def attribute(op: ir.Operation, name: str) -> Any:
    """Return an attribute of `op`, or None."""
    attributes = op.attributes
    return attributes[name] if name in attributes else None  # noqa: SIM401


def predicate(comparison: ir.Operation) -> str:
    """Return the name of the predicate of an `arith.cmpi` or `arith.cmpf`."""
    return PREDICATES[comparison.name][int(attribute(comparison, "predicate").value)]


def made_by(value: AnyValue, *names: str) -> ir.Operation | None:
    """Return the op that defines `value`, if it has one of these names."""
    op = defining_op(value)
    return op if op is not None and op.name in names else None


def operand_groups(op: ir.Operation) -> list[list[AnyValue]]:
    """Split the operands of an op that has several variadic groups of them."""
    remaining = iter(operands(op))
    return [[next(remaining) for _ in range(n)] for n in attribute(op, "operandSegmentSizes")]


def folded(size: Size) -> Size:
    """Return a scalar integer constant as a signed int, and any other value as it is."""
    if isinstance(size, int) or (op := made_by(size, "arith.constant", "index.constant")) is None:
        return size
    number = attribute(op, "value")
    if not isinstance(number, ir.IntegerAttr | ir.BoolAttr):
        return size
    # The bindings abort on reading more than 64 bits.
    return int(number.value if width(size.type) <= 64 else str(number).split()[0])


def width(integer_type: ir.Type) -> int:
    """Return the number of bits of an integer type or of `index`."""
    return integer_type.width if isinstance(integer_type, ir.IntegerType) else 64


def shaped_type(value: AnyValue) -> Any:
    """Return the type of a memref, tensor or vector."""
    return value.type


def static_shape(value: AnyValue) -> list[int]:
    """Return the shape in the type of `value`, with DYNAMIC for `?`."""
    return list(shaped_type(value).shape)


def is_row_major(array: AnyValue) -> bool:
    """Tell whether a ranked memref has the default layout."""
    of_type = shaped_type(array)
    layout, identity = of_type.layout, ir.AffineMap.get_identity(of_type.rank)
    return isinstance(layout, ir.AffineMapAttr) and layout.value == identity


def mixed(static: Any, dynamic: list[AnyValue]) -> list[Size]:
    """Merge a list of static sizes with the operands for its DYNAMIC entries."""
    remaining = iter(dynamic)
    return [folded(next(remaining)) if size == DYNAMIC else size for size in static]


def strided_lists(op: ir.Operation) -> list[list[Size]]:
    """Return the offsets, the sizes and the strides of a slicing op or a `reinterpret_cast`."""
    groups = zip(STRIDED_LISTS, operand_groups(op)[-3:], strict=True)
    return [mixed(attribute(op, name), group) for name, group in groups]


def slices(op: ir.Operation) -> list[Slice]:
    """Return what a subview, `extract_slice` or `insert_slice` takes of each axis."""
    return list(map(Slice, *strided_lists(op)))


def kept_axes(op: ir.Operation, part: AnyValue) -> list[int]:
    """Return the axes of the slice `op` that `part` has, whose type may leave out unit axes."""
    shape = static_shape(part)
    kept: list[int] = []
    for axis, size in enumerate(attribute(op, "static_sizes")):
        if len(kept) < len(shape) and shape[len(kept)] == size:
            kept.append(axis)
    return kept


def kept_sizes(op: ir.Operation, part: AnyValue) -> list[Size]:
    """Return the sizes that the slice `op` gives `part`."""
    sizes = strided_lists(op)[1]
    return [sizes[axis] for axis in kept_axes(op, part)]


def reassociation(op: ir.Operation) -> list[list[int]]:
    """Return the groups of axes of an `expand_shape` or a `collapse_shape`."""
    return [[axis.value for axis in group] for group in attribute(op, "reassociation")]


def indexing_maps(op: ir.Operation) -> list[ir.AffineMap]:
    """Return the map from loops to indices for each operand of a structured linalg op."""
    from mlir._mlir_libs._mlirDialectsLinalg import get_indexing_maps  # type: ignore[import-not-found]

    return [entry.value for entry in get_indexing_maps(op)]


def dim_read_by(size: AnyValue) -> Dim | None:
    """Return the axis that `size` is the `memref.dim` or `tensor.dim` of, if it is one."""
    if (op := made_by(size, "memref.dim", "tensor.dim")) is None:
        return None
    array, axis = operands(op)
    known, of_type = folded(axis), shaped_type(array)
    is_valid = isinstance(known, int) and of_type.has_rank and 0 <= known < of_type.rank
    return Dim(array, known) if is_valid else None


def trace_size(array: AnyValue, axis: int) -> "Size | Dim":
    """Follow the size of an axis back to a number, a value or an array that it came from."""
    dim = Dim(array, axis)
    for _ in range(_MAX_TRACE):
        size = _earlier_size(*dim)
        earlier = size if isinstance(size, int | Dim | None) else dim_read_by(size) or size
        if not isinstance(earlier, Dim):
            return dim if earlier is None else earlier
        dim = earlier
    return dim


def _earlier_size(array: AnyValue, axis: int) -> "Size | Dim | None":
    shape = static_shape(array)
    if shape[axis] != DYNAMIC:
        return shape[axis]
    if (op := defining_op(array)) is None:
        return None
    name, inputs = op.name, operands(op)
    if name in _ALLOCATIONS:
        return mixed(shape, inputs)[axis]
    if name in _SLICES:
        return kept_sizes(op, array)[axis]
    if name.endswith(".expand_shape"):
        return mixed(attribute(op, "static_output_shape"), inputs[1:])[axis]
    if name in _SAME_SHAPE and shaped_type(inputs[0]).has_rank:
        return Dim(inputs[0], axis)
    if name.startswith("linalg.") and len(op.regions) == 1:
        return Dim(inputs[ir.OpResult(array).result_number - len(op.results)], axis)
    return None


def dialect_of(array: AnyValue) -> str:
    """Return "memref" or "tensor"."""
    return "memref" if is_memref(array) else "tensor"


def is_memref(value: AnyValue) -> bool:
    """Tell whether `value` is a memref, ranked or not."""
    return isinstance(value.type, ir.MemRefType | ir.UnrankedMemRefType)


def is_tensor(kind: ir.Type) -> bool:
    """Tell whether `kind` is a tensor type, ranked or not."""
    return isinstance(kind, ir.RankedTensorType | ir.UnrankedTensorType)


def ancestors(op: ir.Operation) -> Iterator[ir.Operation]:
    """Yield `op` and the ops around it, inside its function."""
    current: ir.Operation | None = op
    while current is not None and current.name != "func.func":
        yield current
        current = current.parent
