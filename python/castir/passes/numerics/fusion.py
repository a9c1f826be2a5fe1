"""Reads a run of a tensor's last axis as a vector, computing it in place where it can.

Linalg fuses an elementwise op only into one that takes a single element at a time, and packing and
quantising take many.
"""

from collections.abc import Sequence
from typing import Any

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.raw_ops import copy_op, emit, index_constant

_ELEMENTWISE = ("arith.", "math.", "castir.convert")


def _fusable_producer(tensor: AnyValue, uses: int) -> Any:
    """Return the parallel generic of simple arithmetic that makes `tensor` for one reader alone."""
    op = ir.Value(tensor).owner
    if isinstance(op, ir.Block) or op.operation.name != "linalg.generic" or len(op.results) != 1:
        return None
    readers = {use.owner for use in tensor.uses if use.owner.operation.name != "tensor.dim"}
    *maps, own = (attribute.value for attribute in op.attributes["indexing_maps"])
    body = op.regions[0].blocks[0]
    *steps, _ = (step.operation for step in body.operations)
    values = [*body.arguments, *(value for step in steps for value in step.results)]
    fits = (
        len(readers) <= uses
        and own == ir.AffineMap.get_identity(own.n_dims)
        and all(_axes(each) is not None for each in maps)
        and all(step.name.startswith(_ELEMENTWISE) for step in steps)
        and not any(isinstance(value.type, ir.VectorType | ir.ComplexType) for value in values)
    )
    return op if fits else None


def _axes(indexing: ir.AffineMap) -> list[int | None] | None:
    """Return the loop that each axis follows, with None for one held at 0; or None if neither."""
    words = [str(result) for result in indexing.results]
    loops = [int(word[1:]) for word in words if word[0] == "d" and word[1:].isdecimal()]
    if len(set(loops)) + words.count("0") != len(words):
        return None
    return [None if word == "0" else int(word[1:]) for word in words]


def read_run(tensor: Any, position: Sequence[Any], count: int, along: int | None = -1) -> Any:
    """Return `count` elements from `position` on, along one axis or, with None, all the same."""
    element, rank = tensor.type.element_type, tensor.type.rank
    vector = ir.VectorType.get([count], element)
    unchecked = {"castir.unchecked": ir.UnitAttr.get()}
    if along is None:
        return emit("vector.broadcast", vector, emit("tensor.extract", element, tensor, *position))
    along %= rank
    producer = _fusable_producer(tensor, uses=1)
    if producer is not None:
        return _compute_run(producer, position, count, along)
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
        **unchecked,
    )


def _compute_run(op: Any, position: Sequence[Any], count: int, along: int) -> Any:
    body = op.regions[0].blocks[0]
    runs: dict[AnyValue, Any] = {}

    def run_of(value: AnyValue) -> Any:
        if ir.Value(value) in runs:
            return runs[ir.Value(value)]
        return emit("vector.broadcast", ir.VectorType.get([count], value.type), value)

    maps = op.attributes["indexing_maps"]
    for operand, argument, indexing in zip(op.operands, body.arguments, maps, strict=True):
        if not any(True for _ in argument.uses):
            continue
        if not isinstance(operand.type, ir.RankedTensorType):
            runs[ir.Value(argument)] = run_of(operand)
            continue
        axes = _axes(indexing.value) or []
        at = [index_constant(0) if axis is None else position[axis] for axis in axes]
        runs[ir.Value(argument)] = read_run(
            operand, at, count, axes.index(along) if along in axes else None
        )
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
