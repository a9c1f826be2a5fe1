"""Conversion between any two dtypes, on scalars or vectors whose small floats are held as bits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir

from castir.bridge.types import make_type
from castir.builder.values import typed
from castir.dialect import Rounding
from castir.dtypes import DType, float16, float32, float64, uint16, uint32
from castir.passes.numerics import floats, integers
from castir.passes.plain.emitting import emit, float_constant
from castir.passes.typed_ops import emit_like, resize


def is_small(d: DType) -> bool:
    """Tell whether `d` is a float narrower than f32, or a complex number of them."""
    part = d.component or d
    return part.is_floating_point and part.bits < 32


@dataclass(frozen=True)
class Converter:
    """Builds conversions for one kind of CPU."""

    native_f16: bool  # Whether it has instructions between f16 and f32.

    def widen(self, value: Any, d: DType) -> Any:
        """Return values of the float or complex `d`, in f32 parts if they are small."""
        if not is_small(d):
            return typed(value)
        if d.is_complex:
            real, imaginary = self._parts(value, d)
            return _join(real, imaginary, float32)
        if d is float16 and self.native_f16:
            return emit_like("arith.extf", emit_like("arith.bitcast", value, float16), float32)
        return floats.decode(resize(value, uint32), d)

    def convert(
        self,
        value: Any,
        source: DType,
        target: DType,
        rounding: Rounding = Rounding.nearest_even,
        saturate: bool = False,
        random_bits: Any = None,
    ) -> Any:
        """Convert as `castir.convert` does."""
        if source is target and not saturate:
            return value
        how = rounding, saturate, random_bits
        if source.is_complex or target.is_complex:
            return self._convert_complex(value, source, target, *how)
        if not source.is_floating_point:
            value = typed(value, source)
            if target.is_floating_point:
                return self._from_integer(value, target, *how)
            if target.is_bool:
                return resize(value, DType(f"uint{max(source.value_bits, 8)}")) != 0
            if saturate and not source.is_bool:
                return integers.resize_clamped(value, target)
            return resize(value, target, signed=source.is_signed)
        x = self.widen(value, source)
        if target.is_floating_point:
            return self._from_float(x, target, *how)
        if target.is_bool:
            return x != 0
        if saturate:
            return integers.clamp(x, target)
        return to_integer(x, source, target.value_bits, target.is_signed)

    def _from_float(
        self, x: Any, target: DType, rounding: Rounding, saturate: bool, random_bits: Any
    ) -> Any:
        is_plain = rounding is Rounding.nearest_even and not saturate
        if target is float16 and x.dtype is float32 and is_plain and self.native_f16:
            return emit_like("arith.bitcast", emit_like("arith.truncf", x, float16), uint16)
        if not is_small(target) and (
            rounding is Rounding.nearest_even or x.dtype.bits <= target.bits
        ):
            return _saturated(x.astype(target)) if saturate else x.astype(target)
        if x.dtype.bits > 64:
            x = integers.narrow_to_float64(x, to_odd=target is not float64)
        if target is float64:
            return _saturated(x) if saturate else x
        code = floats.encode(x, target, rounding, saturate, random_bits)
        return code.view(float32) if target is float32 else resize(code, target.bits)

    def _from_integer(
        self, value: Any, target: DType, rounding: Rounding, saturate: bool, random_bits: Any
    ) -> Any:
        signed = value.dtype.is_signed
        if target is float64 and rounding is Rounding.toward_zero:
            return integers.to_float64_toward_zero(value, signed)
        if not is_small(target) and (rounding is Rounding.nearest_even or target.bits > 64):
            return integers.to_float(value, target, signed)
        x = integers.to_float_for_rounding(value, signed)
        return self._from_float(x, target, rounding, saturate, random_bits)

    def _parts(self, value: Any, d: DType) -> list[Any]:
        """Return the real and imaginary parts of a complex value, widened."""
        assert d.component is not None
        if is_small(d):
            halves = (value, typed(value, uint32) >> 16)
            return [self.widen(resize(half, 16), d.component) for half in halves]
        part = make_type(d.component, True, value.context)
        return [typed(emit(name, part, value)) for name in ("complex.re", "complex.im")]

    def _convert_complex(self, value: Any, source: DType, target: DType, *how: Any) -> Any:
        if source.is_complex:
            parts = self._parts(value, source)
            if target.is_bool:
                return (parts[0] != 0) | (parts[1] != 0)
            if target.is_integer and not how[1]:
                return to_integer(parts[0], source, target.value_bits, target.is_signed)
            source = parts[0].dtype
        else:
            parts = [value]
        if target.component is None:
            return self.convert(parts[0], source, target, *how)
        parts = [self.convert(part, source, target.component, *how) for part in parts]
        if not is_small(target):
            imaginary = parts[1] if parts[1:] else float_constant(0.0, parts[0].type)
            return _join(parts[0], imaginary, target.component)
        real = resize(parts[0], uint32)
        return real | resize(parts[1], uint32) << 16 if parts[1:] else real


def to_integer(x: Any, source: DType, bits: int, signed: bool) -> Any:
    """Convert widened floats of `source` by the rule of the library that owns the pair of types."""
    is_numpy = bits >= 8 and (source is float16 or not is_small(source))
    return (integers.wrap if is_numpy else integers.zero_outside)(x, bits, signed)


def _saturated(x: Any) -> Any:
    largest = np.finfo(x.dtype.numpy).max
    return np.where(x > largest, largest, np.where(x < -largest, -largest, x))


def _join(real: Any, imaginary: Any, part: DType) -> Any:
    result = ir.ComplexType.get(make_type(part, True, real.context))
    return typed(emit("complex.create", result, real, imaginary))
