"""Ops on the builder's typed values that NumPy has no spelling for."""

from typing import Any

from mlir import ir

from castir.bridge.types import make_type
from castir.builder.values import typed
from castir.casters.slots import AnyValue
from castir.dialect.ops import element_of, with_element
from castir.dtypes import DType
from castir.passes.plain.emitting import emit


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
