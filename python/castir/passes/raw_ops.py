"""Ops that lowerings need and the typed builder has no spelling for."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.bridge.types import make_type
from castir.builder.scope import current_scope
from castir.builder.values import typed
from castir.casters.slots import AnyValue
from castir.dialect.ops import element_of, with_element
from castir.dtypes import DType


def load_dialects(context: ir.Context, *names: str) -> None:
    """Load the dialects that a lowering emits, which its input may not have used."""
    for name in names:
        context.get_dialect_descriptor(name)


def emit(name: str, result: ir.Type, *operands: AnyValue, **attributes: Any) -> Any:
    """Insert an op with one result, and return that. An attribute may be given as MLIR's text."""
    for key, attribute in attributes.items():
        if isinstance(attribute, str):
            attributes[key] = ir.Attribute.parse(attribute)
    return current_scope().emit(name, [result], operands, attributes).result


def emit_like(name: str, value: AnyValue, element: DType | ir.Type, *others: AnyValue) -> Any:
    """Insert an op whose result has the shape of `value` and other elements."""
    if isinstance(element, ir.Type):
        return emit(name, with_element(value.type, element), value, *others)
    result = with_element(value.type, make_type(element, True, value.context))
    return typed(emit(name, result, value, *others), element)


def resize(value: AnyValue, target: DType | int, *, signed: bool = False) -> Any:
    """Extend or truncate integers to a dtype, or to a width that may have none."""
    bits = target if isinstance(target, int) else target.value_bits
    width = element_of(value.type).width
    if bits != width:
        name = "arith.trunci" if bits < width else "arith.extsi" if signed else "arith.extui"
        value = emit_like(name, value, ir.IntegerType.get_signless(bits))
    return value if isinstance(target, int) else typed(value, target)


def index_constant(number: int) -> Any:
    """Return an index value."""
    index = ir.IndexType.get()
    return typed(emit("arith.constant", index, value=ir.IntegerAttr.get(index, number)))


def vector_constant(numbers: Iterable[int], d: DType) -> Any:
    """Return a vector of integers."""
    array: Any = np.fromiter(numbers, d.numpy)
    result = ir.VectorType.get(array.shape, make_type(d, True, current_scope().context))
    return typed(
        emit("arith.constant", result, value=ir.DenseElementsAttr.get(array, type=result)), d
    )


def shuffle(first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """Return the chosen lanes of two vectors, counted through the first and on into the second."""
    result = ir.VectorType.get([len(lanes)], first.type.element_type)
    mask = ir.DenseI64ArrayAttr.get([*lanes])
    return typed(emit("vector.shuffle", result, first, second, mask=mask), first.dtype)


def copy_op(op: Any, operands: Iterable[AnyValue], results: Iterable[ir.Type]) -> list[Any]:
    """Insert a copy of `op` with other operands and result types, and return its results."""
    copy = op.operation.clone(current_scope())
    for position, operand in enumerate(operands):
        copy.operands[position] = operand
    for result, result_type in zip(copy.results, results, strict=True):
        result.set_type(result_type)
    return [*copy.results]
