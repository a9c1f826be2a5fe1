"""Inserts, copies and replaces ops."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlir import ir

from castir._native.rewrite import clone_ops
from castir.casters.slots import AnyValue, plain_result
from castir.passes.plain.reading import Size, results, width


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
    """Insert an op. An int among its operands becomes an index, and an attribute may be text."""
    # Creating an op of a dialect that is not loaded aborts; asking for its descriptor loads it.
    context = ir.Context.current
    assert context is not None
    context.get_dialect_descriptor(name.partition(".")[0])
    values = [constant(x) if isinstance(x, int) else x for x in inputs]
    for key, given in attributes.items():
        if isinstance(given, str):
            attributes[key] = ir.Attribute.parse(given)
    return ir.Operation.create(name, types, values, attributes, None, regions)


def emit(name: str, result: ir.Type, *inputs: Size, **attributes: Any) -> AnyValue:
    """Insert an op with one result, and return that."""
    return ir.Value(plain_result(create(name, [result], inputs, **attributes)))


def copy_ops(
    ops: Sequence[ir.Operation], mapping: dict[AnyValue, AnyValue], wanted: Sequence[AnyValue]
) -> list[AnyValue]:
    """Insert copies of `ops` that read the values of `mapping`; return the copies of `wanted`."""
    point = ir.InsertionPoint.current
    return clone_ops(ops, list(mapping.items()), point.block, point.ref_operation, wanted)


def copy_op(op: Any, inputs: Iterable[AnyValue], types: Iterable[ir.Type]) -> list[Any]:
    """Insert a copy of `op` with other operands and result types, and return its results."""
    copy = op.operation.clone()
    for position, value in enumerate(inputs):
        copy.operands[position] = value
    made = results(copy)
    for result, of_type in zip(made, types, strict=True):
        result.set_type(of_type)
    return made


def replace(op: ir.Operation, values: Sequence[AnyValue]) -> None:
    """Put `values` in the place of the results of `op`, and erase it."""
    for result, value in zip(results(op), values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def integer_type(bits: int) -> ir.Type:
    """Return the signless integer type of this width."""
    return ir.IntegerType.get_signless(bits)


def i64_attribute(number: int) -> ir.Attribute:
    """Return a number as most ops hold one."""
    return ir.IntegerAttr.get(integer_type(64), number)


def constant(number: int, of_type: ir.Type | None = None) -> AnyValue:
    """Return an integer constant: an index by default, and a splat for a vector type."""
    of_type = of_type or ir.IndexType.get()
    if isinstance(of_type, ir.VectorType):
        return emit("vector.broadcast", of_type, constant(number, of_type.element_type))
    if width(of_type) > 64:
        return emit("arith.constant", of_type, value=f"{number} : {of_type}")
    return emit("arith.constant", of_type, value=ir.IntegerAttr.get(of_type, number))


def float_constant(number: float, of_type: ir.Type) -> AnyValue:
    """Return a floating-point constant, which is a splat for a vector type."""
    if isinstance(of_type, ir.VectorType):
        return emit("vector.broadcast", of_type, float_constant(number, of_type.element_type))
    return emit("arith.constant", of_type, value=ir.FloatAttr.get(of_type, number))


def zero(of_type: ir.Type) -> AnyValue:
    """Return the zero of an integer, float or vector type."""
    if isinstance(of_type, ir.VectorType):
        return emit("vector.broadcast", of_type, zero(of_type.element_type))
    return (
        float_constant(0.0, of_type) if isinstance(of_type, ir.FloatType) else constant(0, of_type)
    )


def materialize(size: Size, of_type: ir.Type | None = None) -> AnyValue:
    """Return `size` as a value."""
    return constant(size, of_type) if isinstance(size, int) else size
