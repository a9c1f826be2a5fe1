"""Turns ops on tensors into `linalg.generic`s that hold the same op on one element or group."""

from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from castir._native import rewrite as native
from castir.builder.scope import Scope, current_scope, require
from castir.builder.values import typed
from castir.casters.handles import is_live
from castir.dialect.ops import element_of
from castir.dialect.types import PackedType
from castir.passes.failures import PassError
from castir.passes.numerics.fusion import UNCHECKED, read_run
from castir.passes.raw_ops import copy_op, emit, index_constant

_DYNAMIC = ir.ShapedType.get_dynamic_size()
_CARRIERS = ("arith.constant", "arith.select", "arith.bitcast")  # They stay on whole tensors.


def expand(op: ir.Operation) -> None:
    """Replace an elementwise or grouping op on tensors."""
    if any(isinstance(value.type, ir.UnrankedTensorType) for value in (*op.operands, *op.results)):
        raise PassError(f"{op.name} cannot be lowered on unranked tensors; cast them first", at=op)
    with Scope.before(op):
        results = _EXPANSIONS[op.name](op) if op.name in _EXPANSIONS else _elementwise(op)
    for old, new in zip(op.results, results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()


def _sizes(tensor: Any) -> list[Any]:
    index = ir.IndexType.get()
    return [
        typed(emit("tensor.dim", index, tensor, index_constant(axis))) if size == _DYNAMIC else size
        for axis, size in enumerate(tensor.type.shape)
    ]


def _position(axis: int) -> Any:
    return typed(emit("linalg.index", ir.IndexType.get(), dim=f"{axis} : i64"))


def _generic(
    inputs: Sequence[Any],
    results: Sequence[Any],
    sizes: Sequence[Any],
    body: Callable[..., Sequence[Any]],
) -> list[Any]:
    """Build parallel loops over `sizes`. An input of lower rank takes the outer ones."""
    scope, rank = current_scope(), len(sizes)
    outputs = []
    for result in results:
        dynamic = [size for size, dim in zip(sizes, result.shape, strict=True) if dim == _DYNAMIC]
        dynamic = [index_constant(size) if type(size) is int else size for size in dynamic]
        outputs.append(emit("tensor.empty", result, *dynamic))
    operands = [*inputs, *outputs]
    loops = ir.AffineMap.get_identity(rank).results
    maps = [ir.AffineMap.get(rank, 0, [*loops][: value.type.rank]) for value in operands]
    parallel = ir.Attribute.parse("#linalg.iterator_type<parallel>")
    attributes = {
        "indexing_maps": ir.ArrayAttr.get([ir.AffineMapAttr.get(each) for each in maps]),
        "iterator_types": ir.ArrayAttr.get([parallel] * rank),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(inputs), len(outputs)]),
    }
    generic = scope.emit("linalg.generic", results, operands, attributes, regions=1)
    block = generic.regions[0].blocks.append(*(value.type.element_type for value in operands))
    with Scope.at_end(block, generic.location) as inner:
        inner.emit("linalg.yield", (), body(*[*block.arguments][: len(inputs)]))
    return [*generic.results]


def _elementwise(op: ir.Operation) -> list[Any]:
    operands, results = [*op.operands], [result.type for result in op.results]
    is_tensor = [isinstance(value.type, ir.RankedTensorType) for value in operands]
    tensors = [value for value, chosen in zip(operands, is_tensor, strict=True) if chosen]

    def body(*elements: Any) -> list[Any]:
        rest = iter(elements)
        scalars = [next(rest) if t else value for value, t in zip(operands, is_tensor, strict=True)]
        return copy_op(op, scalars, map(element_of, results))

    return _generic(tensors, results, _sizes(tensors[0]), body)


def _group_size(group: Any) -> int:
    return group.lanes if isinstance(group, PackedType) else group.size


def _split(op: Any) -> list[Any]:
    """Unpack or dequantize: the lane is the innermost loop, in which the group does not change."""
    source, result = op.operands[0], op.result.type
    count, rank, element = (
        _group_size(source.type.element_type),
        source.type.rank,
        result.element_type,
    )

    def body(group: Any) -> list[Any]:
        (lanes,) = copy_op(op, [group], [ir.VectorType.get([count], element)])
        attributes = {"static_position": f"array<i64: {_DYNAMIC}>", **UNCHECKED}
        return [emit("vector.extract", element, lanes, _position(rank), **attributes)]

    by_lane = ir.RankedTensorType.get([*source.type.shape, count], element)
    (lanes,) = _generic([source], [by_lane], [*_sizes(source), count], body)
    if rank == 0:
        return [lanes]
    groups = [*([axis] for axis in range(rank - 1)), [rank - 1, rank]]
    return [emit("tensor.collapse_shape", result, lanes, reassociation=str(groups))]


def _join(op: Any) -> list[Any]:
    """Pack or quantize: each step computes its own run of the input."""
    source, result = op.operands[0], op.result.type
    count = _group_size(result.element_type)
    *outer, last = _sizes(source)
    if type(last) is not int:
        message = f"{op.name} needs a last axis that is a multiple of {count}"
        require(last % count == 0, ValueError, message)

    def body() -> list[Any]:
        *position, run = map(_position, range(result.rank))
        lanes = read_run(op, 0, [*position, run * count], count, along=result.rank - 1)
        return copy_op(op, [lanes], [result.element_type])

    return _generic([], [result], [*outer, last // count], body)


_EXPANSIONS: dict[str, Callable[[Any], list[Any]]] = {
    "castir.pack": _join,
    "castir.quantize": _join,
    "castir.unpack": _split,
    "castir.dequantize": _split,
}


def expand_all(module: ir.Operation, names: Sequence[str], types: Sequence[ir.Type]) -> None:
    """Expand the ops on tensors that have one of `names`, or compute on one of `types`."""
    for op in native.find_ops(module, names, types):
        if not is_live(op):  # A named op that has been generalised, to fuse it.
            continue
        name = op.name
        computes = name.startswith(("arith.", "math.", "castir.")) and name not in _CARRIERS
        if computes and isinstance(op.results[0].type, ir.RankedTensorType | ir.UnrankedTensorType):
            expand(op)
