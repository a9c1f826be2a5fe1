"""Packed lanes and MX blocks, one at a time: between a vector of elements and one of bytes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.builder.values import typed
from castir.dtypes import DType, float32, int32, uint8, uint32
from castir.passes.numerics import floats
from castir.passes.plain.emitting import emit, integer_type
from castir.passes.typed_ops import emit_like, resize

_SCALE = DType("float8_e8m0fnu")
_NAN_SCALE, _SCALE_BIAS = 255, 127
_INT8_STEP = 2.0**-6  # An MXINT8 element is a fixed-point number in [-2, 2).


def unpack(data: Any, bits: int, lanes: int, start: int = 0) -> Any:
    """Return as uint32 the `lanes` codes of `bits` bits that begin at byte `start` of `data`."""
    at, shifts = zip(*(divmod(8 * start + lane * bits, 8) for lane in range(lanes)), strict=True)
    codes = resize(_shuffle(data, data, at), uint32)
    if 8 % bits:  # Some lanes go on into the next byte.
        following = [min(byte + 1, at[-1]) for byte in at]
        codes |= resize(_shuffle(data, data, following), uint32) << 8
    if bits == 8:
        return codes
    return (
        emit_like("arith.shrui", codes, uint32, _vector_constant(shifts, uint32)) & (1 << bits) - 1
    )


def pack(codes: Any, bits: int) -> Any:
    """Return the bytes of uint32 codes of `bits` bits, the first in the low bits."""
    lanes = codes.shape[0]
    if bits == 8:
        return resize(codes, uint8)
    shifts = _vector_constant((lane * bits % 8 for lane in range(lanes)), uint32)
    shifted = emit_like("arith.shli", codes, uint32, shifts)
    # The lanes of `pieces` that each byte is made of: those that begin in it, and one that spills.
    pieces = resize(shifted, uint8), resize(shifted >> 8, uint8)
    parts: list[list[int]] = [[] for _ in range(lanes * bits // 8)]
    for lane in range(lanes):
        byte, shift = divmod(lane * bits, 8)
        parts[byte].append(lane)
        if shift + bits > 8:
            parts[byte + 1].append(lanes + lane)
    data = _shuffle(*pieces, [part[0] for part in parts])
    for turn in range(1, max(map(len, parts))):
        # A byte with fewer parts takes its last one again, which changes nothing.
        data |= _shuffle(*pieces, [part[min(turn, len(part) - 1)] for part in parts])
    return data


def quantize(x: Any, element: DType) -> Any:
    """Return the bytes of the MX block for a vector of f32 or f64."""
    wide, bits = floats.format_of(x.dtype), floats.bits_of(x)
    magnitudes = bits & (1 << x.dtype.bits - 1) - 1
    largest = emit(
        "vector.reduction", bits.type.element_type, magnitudes, kind="#vector.kind<maxui>"
    )
    largest = typed(largest, bits.dtype)
    infinity = floats.largest_code(wide) + 1

    top = 0
    if element.float_format is not None:
        form = element.float_format
        top = (floats.largest_code(form) >> form.mantissa_bits) - form.bias
    exponent = (largest >> wide.mantissa_bits).astype(int32) + (_SCALE_BIAS - wide.bias - top)
    scale: Any = np.minimum(np.maximum(exponent, 0), _NAN_SCALE - 1).view(uint32)
    scale = np.where(largest >= infinity, _NAN_SCALE - 1, scale)
    scaled = x * floats.decode(2 * _SCALE_BIAS - scale, _SCALE).astype(x.dtype)

    is_nan = largest > infinity
    if element.float_format is None:
        steps: Any = scaled * (1 / _INT8_STEP)
        steps = np.where(steps > -128, np.where(steps < 127, steps, 127), -128)
        codes = emit_like("arith.fptosi", np.rint(steps), uint32)
    else:
        codes = floats.encode(scaled, element, saturate=True)
    # The elements of a NaN block mean nothing, and are all zero so that equal blocks look equal.
    data = pack(codes & np.where(is_nan, 0, scale | 0xFF), element.bits)
    scale = np.where(is_nan, _NAN_SCALE, scale).astype(uint8)
    scales = typed(emit("vector.broadcast", data.type, scale), uint8)
    return _shuffle(scales, data, [0, *range(data.shape[0], 2 * data.shape[0])])


def dequantize(data: Any, element: DType, size: int) -> Any:
    """Return the vector of f32 that the bytes of an MX block stand for."""
    byte = ir.IntegerType.get_signless(8)
    scale = emit("vector.extract", byte, data, static_position="array<i64: 0>")
    codes = unpack(data, element.bits, size, start=1)
    if element.float_format is None:
        values = resize(resize(codes, 8), int32, signed=True).astype(float32) * _INT8_STEP
    else:
        values = floats.decode(codes, element)
    return values * floats.decode(resize(scale, uint32), _SCALE)


def _vector_constant(numbers: Iterable[int], d: DType) -> Any:
    """Return a vector of integers."""
    array: Any = np.fromiter(numbers, d.numpy)
    result = ir.VectorType.get(array.shape, integer_type(d.bits))
    return typed(
        emit("arith.constant", result, value=ir.DenseElementsAttr.get(array, type=result)), d
    )


def _shuffle(first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """Return the chosen lanes of two vectors, counted through the first and on into the second."""
    result = ir.VectorType.get([len(lanes)], first.type.element_type)
    mask = ir.DenseI64ArrayAttr.get([*lanes])
    return typed(emit("vector.shuffle", result, first, second, mask=mask), first.dtype)
