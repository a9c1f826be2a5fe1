"""`astype`, `pack`, `unpack`, `quantize` and `dequantize` on values, and the rules of their types.

The public functions are in `castir.arrays`, which hands values on to these.
"""

import math
import operator
from typing import Any

from mlir import ir

from castir.bridge.types import make_type
from castir.builder import scalars
from castir.builder.casts import cast
from castir.builder.constants import constant, operand
from castir.builder.primitives import op, type_like
from castir.builder.scope import current_scope
from castir.builder.tensor import Tensor
from castir.builder.value_types import Shaped, known_dtype
from castir.builder.values import Array, Numeric
from castir.builder.vector import Vector, spread
from castir.dialect import Rounding, RoundingAttr
from castir.dialect.ops import with_element
from castir.dtypes import MX_FORMATS, DType, dtype, float32
from castir.errors import DTypeError


def check_conversion(source: DType, target: DType, rounding: Rounding, bits: DType | None) -> None:
    """Raise unless `astype` can convert like this; `bits` is the dtype of the random bits."""
    for d in (source, target):
        if not d.is_scalar:
            way = "ct.quantize and ct.dequantize" if d.is_block else "ct.pack and ct.unpack"
            hint = f"; use {way}" if d.is_block or d.is_packed else ""
            raise DTypeError(f"cannot convert {source} to {target}: {d} is no single number{hint}")
    if (rounding is Rounding.stochastic) != (bits is not None):
        raise ValueError("random_bits and rounding='stochastic' go together")
    if bits is not None and not (bits.is_integer and bits.is_scalar and bits.bits in (8, 16, 32)):
        raise DTypeError(f"random_bits must be integers of 8, 16 or 32 bits, not {bits}")
    if bits is not None and not (target.is_floating_point and target.bits <= 32):
        raise ValueError(f"stochastic rounding needs a float of at most 32 bits, not {target}")


def packed_dtype(element: DType, lanes: int | None) -> DType:
    """Return the dtype that `pack` gives; by default it has the fewest lanes that fill bytes."""
    if not element.is_scalar or element.bits >= 8:
        raise DTypeError(
            f"cannot pack {element}: only elements of fewer than 8 bits are packed; "
            "convert with ct.astype first"
        )
    fewest = 8 // math.gcd(8, element.bits)
    lanes = fewest if lanes is None else operator.index(lanes)
    if lanes < 1 or lanes % fewest:
        raise ValueError(
            f"lanes of {element} fill whole bytes in multiples of {fewest}, not {lanes}"
        )
    return element.with_lanes(lanes)


def block_dtype(source: DType, format: object) -> DType:
    """Return the MX format that `quantize` gives."""
    block = dtype(format)
    if not block.is_block:
        raise DTypeError(f"{block} is no MX format; use one of {', '.join(MX_FORMATS)}")
    if not source.is_scalar or source.is_complex:
        raise DTypeError(f"cannot quantize {source}: it takes real numbers")
    return block


def group_size(group: DType) -> int:
    """Return the number of elements in a packed or MX dtype."""
    return group.block_size or group.lanes


def check_group(source: DType, *, is_block: bool) -> None:
    """Raise unless `source` is what `dequantize`, or else `unpack`, takes."""
    if is_block and not source.is_block:
        raise DTypeError(f"cannot dequantize {source}: it takes MX blocks, as ct.quantize gives")
    if not is_block and not source.is_packed:
        raise DTypeError(f"cannot unpack {source}: it takes packed lanes, as ct.pack gives")


def joined_shape(shape: tuple[Any, ...], group: DType) -> tuple[Any, ...]:
    """Return `shape` with its last axis counted in groups. None is a size that is not known."""
    count = group_size(group)
    if not shape or (shape[-1] or 0) % count:
        raise ValueError(
            f"{group} holds {count} elements of the last axis, so its size must be a multiple of "
            f"{count}; the shape is {shape}"
        )
    return (*shape[:-1], shape[-1] and shape[-1] // count)


def split_shape(shape: tuple[Any, ...], group: DType) -> tuple[Any, ...]:
    """Return a shape in groups with its last axis counted in elements."""
    *outer, last = shape or (1,)
    return (*outer, last and last * group_size(group))


def _value(given: Any) -> Any:
    value = operand(given)
    return value if isinstance(value, Numeric) else constant(value)


def astype(x: Any, target: DType, rounding: Rounding, saturate: bool, random_bits: Any) -> Any:
    """Convert a value of any shape."""
    operands = [_value(x)] if random_bits is None else [_value(x), _value(random_bits)]
    source, *bits = (known_dtype(value._element) for value in operands)
    check_conversion(source, target, rounding, bits[0] if bits else None)
    element = scalars.scalar_class(target)

    def convert(*values: Any) -> Any:
        value, *random = spread(values, [scalars.scalar_class(d) for d in (source, *bits)])
        if source == "int1":  # To castir.convert a signless i1 is a bool.
            value = cast(value, scalars.i8)
        context = current_scope().context
        flags = {
            "saturate": saturate,
            "unsigned_input": source.kind == "u",
            "unsigned_result": target.kind == "u",
        }
        attributes: dict[str, Any] = {k: ir.UnitAttr.get(context) for k in flags if flags[k]}
        attributes["rounding"] = RoundingAttr.get(rounding, context)
        if target == "int1":
            return _without_sign(_with_sign(value, target, attributes), type_like(value, element))
        return op("castir.convert", value, *random, result=element, attributes=attributes)

    arrays = [value for value in operands if isinstance(value, Array) and not value._is_register]
    return arrays[0]._map(convert, *operands) if arrays else convert(*operands)


def pack(x: Any, lanes: int | None) -> Any:
    """Pack a Vector of exactly `lanes` elements into one value, and any other array to a Tensor."""
    value = _value(x)
    packed = packed_dtype(known_dtype(value._element), lanes)
    i64 = ir.IntegerType.get_signless(64, value.context)
    return _join("castir.pack", value, packed, {"lanes": ir.IntegerAttr.get(i64, packed.lanes)})


def quantize(x: Any, format: object) -> Any:
    """Quantize a Vector of one block's size into one value, and any other array to a Tensor."""
    value = _value(x)
    source = known_dtype(value._element)
    block = block_dtype(source, format)
    if not source.is_floating_point or source.bits > 64:
        value = cast(value, scalars.f64)
    block_type = ir.TypeAttr.get(make_type(block, False, value.context))
    return _join("castir.quantize", value, block, {"format": block_type})


def unpack(x: Any) -> Any:
    """Unpack one value to a Vector, and an array to a Tensor."""
    value = _value(x)
    check_group(packed := known_dtype(value._element), is_block=False)
    return _split("castir.unpack", value, packed.element)


def dequantize(x: Any, target: DType) -> Any:
    """Expand one block to a Vector, and an array of them to a Tensor."""
    value = _value(x)
    check_group(known_dtype(value._element), is_block=True)
    values = _split("castir.dequantize", value, float32)
    return (
        values if target is float32 else astype(values, target, Rounding.nearest_even, False, None)
    )


def _join(name: str, value: Any, group: DType, attributes: dict[str, Any]) -> Any:
    dims, result = joined_shape(value._dims, group), scalars.scalar_class(group)
    if not (isinstance(value, Vector) and dims == (1,)):
        value, result = Tensor(value), Shaped(Tensor, result, dims)
    scope, element = current_scope(), value.dtype
    if _has_sign(element):
        value = _with_sign(value, element, {"unsigned_input": ir.UnitAttr.get(scope.context)})
    return result._wrap(scope.emit(name, [scope.type(result)], [value], attributes).result, scope)


def _split(name: str, value: Any, element: DType) -> Any:
    container = Tensor if isinstance(value, Array) else Vector
    value = Tensor(value) if container is Tensor else value
    scope = current_scope()
    result = Shaped(container, scalars.scalar_class(element), split_shape(value._dims, value.dtype))
    lanes_type = with_element(scope.type(result), make_type(element, False, scope.context))
    lanes = scope.emit(name, [lanes_type], [value]).result
    return _without_sign(lanes, result) if _has_sign(element) else result._wrap(lanes, scope)


def _has_sign(element: DType) -> bool:
    """Tell whether a packed type spells out the sign of `element`, which values do not."""
    return str(element.mlir_name).startswith(("si", "ui"))


def _with_sign(value: Any, element: DType, attributes: dict[str, Any]) -> Any:
    """Convert to `element`, in a type that spells out its sign."""
    scope = current_scope()
    result = with_element(value.type, make_type(element, False, scope.context))
    return scope.emit("castir.convert", [result], [value], attributes).result


def _without_sign(value: Any, result: Any) -> Any:
    """Return integers whose sign is spelt out as the same bits of the value type `result`."""
    scope = current_scope()
    attributes = {"unsigned_result": ir.UnitAttr.get(scope.context)}
    made = scope.emit("castir.convert", [scope.type(result)], [value], attributes)
    return result._wrap(made.result, scope)
