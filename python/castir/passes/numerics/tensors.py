"""Turns ops on tensors into `linalg.generic`s that hold the same op on one element or group."""

from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from castir._native.queries import find_ops, operands
from castir.casters.handles import is_live
from castir.casters.slots import AnyValue
from castir.dialect.ops import element_of
from castir.dialect.types import PackedType
from castir.passes.failures import PassError
from castir.passes.numerics.fusion import UNCHECKED, read_run
from castir.passes.plain.arithmetic import binary, compare, floor_divide, multiply
from castir.passes.plain.arrays import dynamic_sizes, shape_of
from castir.passes.plain.control import require
from castir.passes.plain.emitting import before, copy_op, emit, replace
from castir.passes.plain.generics import Access, loop_index, make_generic
from castir.passes.plain.reading import DYNAMIC, Size, is_tensor, results, shaped_type

_CARRIERS = ("arith.constant", "arith.select", "arith.bitcast")  # They stay on whole tensors.


def expand(op: ir.Operation) -> None:
    """Replace an elementwise or grouping op on tensors."""
    if any(isinstance(value.type, ir.UnrankedTensorType) for value in (*op.operands, *op.results)):
        raise PassError(f"{op.name} cannot be lowered on unranked tensors; cast them first", at=op)
    with before(op):
        replace(op, _EXPANSIONS.get(op.name, _elementwise)(op))


def _generic(
    inputs: Sequence[AnyValue],
    types: Sequence[Any],
    sizes: Sequence[Size],
    compute: Callable[..., Sequence[AnyValue]],
) -> list[AnyValue]:
    """Build parallel loops over `sizes`. An input of lower rank takes the outer ones."""
    outputs = [emit("tensor.empty", x, *dynamic_sizes(x.shape, sizes)) for x in types]
    reads, writes = (
        [Access(x, tuple(range(shaped_type(x).rank))) for x in side] for side in (inputs, outputs)
    )
    op = make_generic(reads, writes, len(sizes), (), lambda xs: compute(*xs[: len(inputs)]))
    return results(op)


def _elementwise(op: ir.Operation) -> list[AnyValue]:
    inputs, types = operands(op), [result.type for result in op.results]
    tensors = [value for value in inputs if is_tensor(value.type)]

    def compute(*elements: AnyValue) -> list[AnyValue]:
        rest = iter(elements)
        scalars = [next(rest) if is_tensor(value.type) else value for value in inputs]
        return copy_op(op, scalars, map(element_of, types))

    return _generic(tensors, types, shape_of(tensors[0]), compute)


def _group_size(group: Any) -> int:
    return group.lanes if isinstance(group, PackedType) else group.size


def _split(op: Any) -> list[Any]:
    """Unpack or dequantize: the lane is the innermost loop, in which the group does not change."""
    source, result = operands(op)[0], op.result.type
    groups_type, element = shaped_type(source), result.element_type
    count, rank = _group_size(groups_type.element_type), groups_type.rank

    def compute(group: Any) -> list[Any]:
        (lanes,) = copy_op(op, [group], [ir.VectorType.get([count], element)])
        attributes = {"static_position": f"array<i64: {DYNAMIC}>", **UNCHECKED}
        return [emit("vector.extract", element, lanes, loop_index(rank), **attributes)]

    by_lane = ir.RankedTensorType.get([*groups_type.shape, count], element)
    (lanes,) = _generic([source], [by_lane], [*shape_of(source), count], compute)
    if rank == 0:
        return [lanes]
    groups = [*([axis] for axis in range(rank - 1)), [rank - 1, rank]]
    return [emit("tensor.collapse_shape", result, lanes, reassociation=str(groups))]


def _join(op: Any) -> list[Any]:
    """Pack or quantize: each step computes its own run of the input."""
    source, result = operands(op)[0], op.result.type
    count = _group_size(result.element_type)
    *outer, last = shape_of(source)
    rest = last % count if isinstance(last, int) else binary("arith.remui", last, count)
    message = f"{op.name} needs a last axis that is a multiple of {count}"
    require(compare("eq", rest, 0), ValueError, message)

    def compute() -> list[Any]:
        *position, run = map(loop_index, range(result.rank))
        lanes = read_run(op, 0, [*position, multiply(run, count)], count, along=result.rank - 1)
        return copy_op(op, [lanes], [result.element_type])

    return _generic([], [result], [*outer, floor_divide(last, count)], compute)


_EXPANSIONS: dict[str, Callable[[Any], list[Any]]] = {
    "castir.pack": _join,
    "castir.quantize": _join,
    "castir.unpack": _split,
    "castir.dequantize": _split,
}


def expand_all(module: ir.Operation, names: Sequence[str], types: Sequence[ir.Type]) -> None:
    """Expand the ops on tensors that have one of `names`, or compute on one of `types`."""
    for op in find_ops(module, names, types):
        if not is_live(op):  # A named op that has been generalised, to fuse it.
            continue
        name = op.name
        computes = name.startswith(("arith.", "math.", "castir.")) and name not in _CARRIERS
        if computes and is_tensor(op.results[0].type):
            expand(op)
