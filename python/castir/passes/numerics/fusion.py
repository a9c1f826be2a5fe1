"""Reads a run of a tensor's last axis as a vector, computing it in place where it can.

Linalg fuses an elementwise op only into one that takes a single element at a time, and packing and
quantising take many.
"""

from collections.abc import Sequence
from typing import Any

from mlir import ir

from castir._native import rewrite as native
from castir.casters.slots import AnyValue
from castir.passes.emitting import add
from castir.passes.raw_ops import copy_op, emit, index_constant

UNCHECKED = {"castir.unchecked": "unit"}  # For an access that is in range by construction.

_ELEMENTWISE = ("arith.", "math.", "castir.convert")
_MAX_DEPTH = 64  # A longer chain of ops is cut, to stay within Python's recursion limit.


def _fusable_producer(tensor: AnyValue) -> Any:
    """Return the parallel generic of simple arithmetic that makes `tensor` for one reader alone."""
    op: Any = ir.Value(tensor).owner
    if isinstance(op, ir.Block) or not op.operation.name.startswith("linalg.") or not op.regions:
        return None
    readers = [use for use in tensor.uses if use.owner.operation.name != "tensor.dim"]
    if len(op.results) != 1 or len({use.owner for use in readers}) != 1:
        return None
    reader, position = readers[0].owner, readers[0].operand_number
    if op.operation.block != reader.operation.block or any(map(_sees_stores, op.operands)):
        return None
    if op.operation.name != "linalg.generic":
        if not native.generalize(op.operation):
            return None
        op = ir.Value(reader.operands[position]).owner
    *maps, own = (attribute.value for attribute in op.attributes["indexing_maps"])
    body = op.regions[0].blocks[0]
    *steps, _ = (step.operation for step in body.operations)
    values = [*body.arguments, *(value for step in steps for value in step.results)]
    fits = (
        own == ir.AffineMap.get_identity(own.n_dims)
        and all(_axes(each) is not None for each in maps)
        and all(step.name.startswith(_ELEMENTWISE) for step in steps)
        and not any(isinstance(value.type, ir.VectorType | ir.ComplexType) for value in values)
    )
    return op if fits else None


def _sees_stores(tensor: AnyValue) -> bool:
    """Tell whether `tensor` reads a memref when it is used, so that the use may not move."""
    op = ir.Value(tensor).owner
    return not isinstance(op, ir.Block) and op.operation.name == "bufferization.to_tensor"


def _axes(indexing: ir.AffineMap) -> list[int | None] | None:
    """Return the loop that each axis follows, with None for one held at 0; or None if neither."""
    words = [str(result) for result in indexing.results]
    loops = [int(word[1:]) for word in words if word[0] == "d" and word[1:].isdecimal()]
    if len(set(loops)) + words.count("0") != len(words):
        return None
    return [None if word == "0" else int(word[1:]) for word in words]


def read_run(
    reader: Any,
    operand: int,
    position: Sequence[Any],
    count: int,
    along: int | None,
    depth: int = 0,
) -> Any:
    """Return `count` elements of an op's operand from `position` on, along one axis.

    With None for the axis they are all the same.
    """
    if along is not None and depth < _MAX_DEPTH:
        producer = _fusable_producer(reader.operands[operand])
        if producer is not None:
            return _compute_run(producer, position, count, along, depth + 1)
    tensor = reader.operands[operand]  # The search may have replaced its op.
    element, rank = tensor.type.element_type, tensor.type.rank
    vector = ir.VectorType.get([count], element)
    if along is None:
        one = emit("tensor.extract", element, tensor, *position, **UNCHECKED)
        return emit("vector.broadcast", vector, one)
    if str(element) == "f80":  # Its arrays have gaps that its vectors lack.
        places = (
            [*position[:along], add(position[along], n), *position[along + 1 :]]
            for n in range(count)
        )
        lanes = (emit("tensor.extract", element, tensor, *at, **UNCHECKED) for at in places)
        return emit("vector.from_elements", vector, *lanes)
    return emit(
        "vector.transfer_read",
        vector,
        tensor,
        *position,
        emit("ub.poison", element),
        permutation_map=ir.AffineMapAttr.get(
            ir.AffineMap.get(rank, 0, [ir.AffineDimExpr.get(along)])
        ),
        in_bounds="[true]",
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, rank, 1, 0]),
        **UNCHECKED,
    )


def _compute_run(op: Any, position: Sequence[Any], count: int, along: int, depth: int) -> Any:
    body = op.regions[0].blocks[0]
    runs: dict[AnyValue, Any] = {}

    def run_of(value: AnyValue) -> Any:
        if ir.Value(value) in runs:
            return runs[ir.Value(value)]
        return emit("vector.broadcast", ir.VectorType.get([count], value.type), value)

    maps = [attribute.value for attribute in op.attributes["indexing_maps"]]
    reads: list[Any] = [*zip(map(ir.Value, op.operands), maps, strict=True)]
    firsts = [*map(reads.index, reads)]  # As in `x * x`, where one read serves both.
    arguments: list[AnyValue] = [*map(ir.Value, body.arguments)]
    for number, (argument, first) in enumerate(zip(arguments, firsts, strict=True)):
        if not any(True for _ in argument.uses):
            continue
        if arguments[first] in runs:
            runs[argument] = runs[arguments[first]]
        elif isinstance(op.operands[number].type, ir.RankedTensorType):
            axes = _axes(maps[number]) or []
            at = [index_constant(0) if axis is None else position[axis] for axis in axes]
            axis = axes.index(along) if along in axes else None
            # What is broadcast is computed once, not for each row.
            is_repeated = len({*axes} - {None}) < len(position)
            runs[argument] = read_run(
                op, number, at, count, axis, _MAX_DEPTH if is_repeated else depth
            )
        else:
            runs[argument] = run_of(op.operands[number])
    *steps, terminator = body.operations
    for step in steps:
        if step.operation.name == "arith.constant":
            results = map(run_of, copy_op(step, (), [step.result.type]))
        else:
            operands = [*map(run_of, step.operands)]
            types = [ir.VectorType.get([count], result.type) for result in step.results]
            results = iter(copy_op(step, operands, types))  # type: ignore[assignment]
        runs.update(zip(map(ir.Value, step.results), results, strict=True))
    return run_of(terminator.operands[0])
