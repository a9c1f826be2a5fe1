"""What each op on small floats, and each of castir's, becomes on scalars and vectors."""

import math
from typing import Any

import numpy as np
from mlir import ir

from castir.bridge import from_attr
from castir.bridge.types import make_type
from castir.builder.scope import Scope
from castir.builder.values import typed
from castir.casters.slots import AnyValue
from castir.dialect import Rounding
from castir.dialect.ops import element_of, with_element
from castir.dtypes import SCALARS, DType, complex64, dtype, float32, float64, int64, uint8, uint32
from castir.passes.conversion import cast
from castir.passes.failures import PassError
from castir.passes.numerics import groups, integers
from castir.passes.numerics.floats import format_of
from castir.passes.numerics.scalars import Converter, is_small, to_integer
from castir.passes.plain.emitting import copy_op, emit, replace
from castir.passes.storage.elements import bytes_type
from castir.passes.typed_ops import emit_like, resize

_SMALL = {d.mlir_name: d for d in SCALARS if is_small(d)}
TO_INTEGER = {"arith.fptosi": True, "arith.fptoui": False}  # Whether the result is signed.
_FROM_INTEGER = {"arith.sitofp": True, "arith.uitofp": False}
_ROUNDING_MODES = {0: Rounding.nearest_even, 3: Rounding.toward_zero}  # By arith's numbers.
# f32 has too few bits for a product and a sum to round as if once.
_FUSED = ("math.fma", "vector.fma")


def small_dtype(mlir_type: ir.Type) -> DType | None:
    return _SMALL.get(ir.Type.__str__(element_of(mlir_type)))


def to_bits(old: ir.Type) -> ir.Type | None:
    d = _SMALL.get(ir.Type.__str__(old))
    return None if d is None else ir.IntegerType.get_signless(d.bits, old.context)


def define_out_of_range(op: ir.Operation) -> None:
    source, bits = op.operands[0], element_of(op.result.type).width
    d = _dtype(op, source.type)
    with Scope.before(op):
        replace(op, [to_integer(typed(source), d, bits, TO_INTEGER[op.name])])


def _dtype(op: Any, mlir_type: ir.Type, unsigned: bool = False) -> DType:
    if isinstance(mlir_type, ir.VectorType) and mlir_type.scalable:
        raise PassError(f"cannot convert the scalable {mlir_type}; give it a fixed length", at=op)
    try:
        d = dtype(element_of(mlir_type))
    except TypeError:
        raise PassError(f"cannot convert {element_of(mlir_type)}: it has no dtype", at=op) from None
    return dtype(f"uint{d.value_bits}") if unsigned else d


def _signless(value: AnyValue, d: DType) -> Any:
    element = element_of(value.type)
    if isinstance(element, ir.IndexType):
        return emit_like("arith.index_cast", value, int64)
    if d.is_integer:
        return cast(value, with_element(value.type, make_type(d, True, value.context)))
    return value


def _as_result(value: AnyValue, result: ir.Type) -> Any:
    element = element_of(result)
    if isinstance(element, ir.IndexType):
        return emit("arith.index_cast", result, value)
    return cast(value, result) if isinstance(element, ir.IntegerType) else value


def _convert(converter: Converter, op: Any, value: Any, random_bits: Any = None) -> Any:
    source = _dtype(op, op.input.type, op.unsigned_input)
    target = _dtype(op, op.result.type, op.unsigned_result)
    if random_bits is not None:
        width = dtype(f"uint{element_of(random_bits.type).width}")
        random_bits = typed(_signless(random_bits, width), width)
    how = op.rounding.value, op.saturate, random_bits
    result = converter.convert(_signless(value, source), source, target, *how)
    return _as_result(result, op.result.type)


def _resize_float(converter: Converter, op: Any, value: Any, scale: Any = None) -> Any:
    source, target = _dtype(op, op.operands[0].type), _dtype(op, op.result.type)
    mode = op.attributes.get("roundingmode")
    if mode is not None and mode.value not in _ROUNDING_MODES:
        raise PassError(f"{target} can be rounded to nearest even or toward zero only", at=op)
    if scale is not None:
        # The scaling ops use only the exponent of their scale.
        e8m0 = dtype("float8_e8m0fnu")
        scale = converter.convert(
            scale, _dtype(op, op.operands[1].type), e8m0, Rounding.toward_zero
        )
        value, scale = converter.convert(value, source, float64), converter.widen(scale, e8m0)
        value = value * scale if op.operation.name.endswith("extf") else value / scale
        source = float64
    return converter.convert(value, source, target, _ROUNDING_MODES[mode.value if mode else 0])


def _from_integer(converter: Converter, op: Any, value: Any) -> Any:
    if element_of(value.type).width > 64:
        return NotImplemented
    x = integers.to_float_for_rounding(value, _FROM_INTEGER[op.operation.name])
    return converter.convert(x, x.dtype, _dtype(op, op.result.type))


def _to_integer(converter: Converter, op: Any, value: Any) -> Any:
    source, bits = _dtype(op, op.operands[0].type), element_of(op.result.type).width
    return to_integer(converter.widen(value, source), source, bits, TO_INTEGER[op.operation.name])


def _bitcast(converter: Converter, op: Any, value: Any) -> Any:
    old = op.result.type
    bits = to_bits(element_of(old))
    new = old if bits is None else with_element(old, bits)
    if value.type == new:
        return value
    is_complex = isinstance(value.type, ir.ComplexType) or isinstance(new, ir.ComplexType)
    return emit("complex.bitcast" if is_complex else "arith.bitcast", new, value)


def _complex_constant(converter: Converter, op: Any) -> Any:
    parts = b"".join(from_attr(part).tobytes() for part in op.attributes["value"])
    return int.from_bytes(parts, "little", signed=True)


def _is_normal(converter: Converter, op: Any, value: Any) -> Any:
    d = _dtype(op, op.operands[0].type)
    form, magnitude = format_of(d), np.abs(converter.widen(value, d))
    return (magnitude >= 2.0 ** (form.has_zero - form.bias)) & (magnitude < math.inf)


def _compute_wide(converter: Converter, op: Any, *operands: Any) -> Any:
    """Do the op in f32, and round its results: what ml_dtypes does."""
    real = float64 if op.operation.name in _FUSED else float32

    def wide(d: DType) -> DType:
        return complex64 if d.is_complex else real

    sources, targets = (
        [small_dtype(value.type) and _dtype(op, value.type) for value in values]
        for values in (op.operands, op.results)
    )
    results = copy_op(
        op,
        [
            converter.convert(x, d, wide(d)) if d else x
            for x, d in zip(operands, sources, strict=True)
        ],
        [
            with_element(x.type, make_type(wide(d), True, op.context)) if d else x.type
            for x, d in zip(op.results, targets, strict=True)
        ],
    )
    return [
        converter.convert(x, wide(d), d) if d else x for x, d in zip(results, targets, strict=True)
    ]


def _bytes_of(group: Any) -> Any:
    data = cast(group, bytes_type(group.type))
    if not isinstance(data.type, ir.VectorType):
        data = emit("vector.broadcast", ir.VectorType.get([1], data.type), data)
    return typed(data, uint8)


def _group_of(data: Any, group: Any) -> Any:
    if data.shape == (1,):
        data = emit("vector.extract", data.type.element_type, data, static_position="array<i64: 0>")
    return cast(data, group)


def _pack(converter: Converter, op: Any, lanes: Any) -> Any:
    bits = op.result.type.element_type.width
    lanes = cast(lanes, with_element(lanes.type, ir.IntegerType.get_signless(bits)))
    return _group_of(groups.pack(resize(lanes, uint32), bits), op.result.type)


def _unpack(converter: Converter, op: Any, packed: Any) -> Any:
    bits = packed.type.element_type.width
    codes = groups.unpack(_bytes_of(packed), bits, packed.type.lanes)
    return _as_result(resize(codes, bits), op.result.type)


def _quantize(converter: Converter, op: Any, lanes: Any) -> Any:
    x, block = converter.widen(lanes, _dtype(op, op.input.type)), op.result.type
    if x.dtype.bits > 64:
        x = integers.narrow_to_float64(x, to_odd=True)
    return _group_of(groups.quantize(x, dtype(block.element_type)), block)


def _dequantize(converter: Converter, op: Any, block: Any) -> Any:
    return groups.dequantize(_bytes_of(block), dtype(block.type.element_type), block.type.size)


PATTERNS: dict[str, Any] = {
    "arith.* math.* complex.* vector.*": _compute_wide,
    "arith.extf arith.truncf arith.scaling_extf arith.scaling_truncf": _resize_float,
    "arith.sitofp arith.uitofp": _from_integer,
    "arith.fptosi arith.fptoui": _to_integer,
    "arith.bitcast complex.bitcast": _bitcast,
    "math.isnormal": _is_normal,
    "complex.constant": _complex_constant,
    "castir.convert": _convert,
    "castir.pack": _pack,
    "castir.unpack": _unpack,
    "castir.quantize": _quantize,
    "castir.dequantize": _dequantize,
}
