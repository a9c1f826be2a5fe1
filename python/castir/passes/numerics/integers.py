"""Conversions from floats to integers that are defined for every input, and exact ones back."""

import math
from typing import Any

import numpy as np
from mlir import ir

from castir.builder.values import typed
from castir.dialect.ops import element_of
from castir.dtypes import DType, float32, float64, int32, int64, uint64
from castir.passes.numerics.floats import bits_of
from castir.passes.typed_ops import emit_like, resize


def _limits(bits: int, signed: bool) -> tuple[int, int]:
    """Return the least integer of a type, and the first one above its range."""
    return (-(1 << bits - 1), 1 << bits - 1) if signed else (0, 1 << bits)


def _truncate(x: Any, bits: int, signed: bool) -> Any:
    """Convert floats that are known to fit. Narrow results go by way of i32, as CPUs do."""
    name = "arith.fptosi" if signed or bits < 32 else "arith.fptoui"
    return resize(emit_like(name, x, ir.IntegerType.get_signless(max(bits, 32))), bits)


def wrap(x: Any, bits: int, signed: bool) -> Any:
    """Convert as NumPy does on x86: to i32 or i64, whose minimum stands for the rest, then wrap."""
    width = max(bits, 32 if bits <= 32 else 64)
    half = 2.0 ** (width - 1)
    if signed or bits < width:
        return resize(_truncate(np.where(np.abs(x) < half, x, -half), width, True), bits)
    is_high = x >= half
    low = wrap(np.where(is_high, x - half, x), bits, True)
    top_bit = resize(is_high, bits)
    return typed(low) ^ typed(top_bit) << bits - 1


def zero_outside(x: Any, bits: int, signed: bool) -> Any:
    """Convert as ml_dtypes does: what does not fit, once its fraction is dropped, becomes 0."""
    low, high = _limits(bits, signed)
    whole = np.trunc(x)
    return _truncate(np.where((whole >= float(low)) & (whole < float(high)), x, 0.0), bits, signed)


def clamp(x: Any, d: DType) -> Any:
    """Convert to the nearest end of the range what lies beyond it, and NaN to 0."""
    low, high = _limits(d.value_bits, d.is_signed)
    inside = typed(zero_outside(x, d.value_bits, d.is_signed), d)
    return np.where(x >= float(high), high - 1, np.where(x <= float(low), low, inside))


def resize_clamped(value: Any, d: DType) -> Any:
    """Convert integers, with the nearest end of the range for those beyond it."""
    source = value.dtype
    low, high = _limits(d.value_bits, d.is_signed)
    own_low, own_high = _limits(source.value_bits, source.is_signed)
    if source.value_bits < 8:
        value = resize(value, int32, signed=source.is_signed)
    if low > own_low:
        value = np.maximum(value, low)
    if high < own_high:
        value = np.minimum(value, high - 1)
    return resize(value, d, signed=source.is_signed)


def to_float(value: Any, d: DType, signed: bool) -> Any:
    """Convert integers to f32 or a wider float, to nearest."""
    return emit_like("arith.sitofp" if signed else "arith.uitofp", value, d)


def to_float_for_rounding(value: Any, signed: bool) -> Any:
    """Convert integers to floats that round to any narrower format as the integers would."""
    bits = element_of(value.type).width
    if bits <= 24:
        return to_float(resize(value, int32, signed=signed), float32, True)
    if bits > 53:
        value = resize(value, int64 if signed else uint64, signed=signed)
        # Rounding to odd: one bit remembers whether any that f64 cannot hold was set.
        sticky = (value | (value & 0x7FF) + 0x7FF) >> 11 << 11
        is_large = (value + (1 << 53)).view(uint64) >= 1 << 54 if signed else value >= 1 << 53
        value = np.where(is_large, sticky, value)
    return to_float(value, float64, signed)


def to_float64_toward_zero(value: Any, signed: bool) -> Any:
    """Convert integers to the f64 of no greater magnitude."""
    value = resize(value, int64 if signed else uint64, signed=signed)
    high, low = (
        to_float(part, float64, signed) for part in (value >> 32 << 32, value & 0xFFFFFFFF)
    )
    nearest = high + low
    lost = low - (nearest - high)
    return (bits_of(nearest) - (lost * nearest < 0).astype(uint64)).view(float64)


def narrow_to_float64(x: Any, *, to_odd: bool) -> Any:
    """Convert long doubles toward zero; `to_odd` sets the last bit of an inexact result."""
    nearest = x.astype(float64)
    back = nearest.astype(x.dtype)
    bits = bits_of(nearest) - (np.abs(back) > np.abs(x)).astype(uint64)
    if to_odd:
        bits |= ((back != x) & (np.abs(x) <= math.inf)).astype(uint64)
    return bits.view(float64)
