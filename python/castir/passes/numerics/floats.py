"""Rounding to and from every narrow float format. It is written here alone, without branches.

A *code* is a format's bit pattern, held in an unsigned integer of 32 or 64 bits. All functions
work alike on scalars and vectors. Nothing here computes on subnormals, which some CPUs make slow.
"""

import math
import struct
from typing import Any

import numpy as np

from castir.dialect import Rounding
from castir.dtypes import DType, FloatFormat, Specials, float32, float64, int32, uint32, uint64
from castir.passes.typed_ops import emit_like, resize


def format_of(d: DType) -> FloatFormat:
    """Return the layout of a float dtype."""
    assert d.float_format is not None
    return d.float_format


def largest_code(form: FloatFormat) -> int:
    """Return the code of the largest finite value. The next code is infinity or NaN, if any.

    >>> hex(largest_code(format_of(DType("float8_e4m3fn"))))
    '0x7e'
    """
    reserved = {Specials.IEEE: 1 << form.mantissa_bits, Specials.NAN_ALL_ONES: 1}
    return (1 << form.exponent_bits + form.mantissa_bits) - 1 - reserved.get(form.specials, 0)


def bits_of(x: Any) -> Any:
    """Return the bits of f32 or f64 values."""
    return x.view(uint32 if x.dtype is float32 else uint64)


def _pattern(number: float, d: DType) -> int:
    return int.from_bytes(struct.pack(">f" if d is float32 else ">d", number))


def decode(code: Any, d: DType) -> Any:
    """Return the f32 values of uint32 codes of `d`, which is exact."""
    form = format_of(d)
    width, shift = form.exponent_bits + form.mantissa_bits, 23 - form.mantissa_bits
    if form.exponent_bits == 8 and form.specials is Specials.IEEE:
        return (code << shift).view(float32)
    magnitude = code & (1 << width) - 1
    bits = (magnitude << shift) + (127 - form.bias << 23)
    if form.has_zero:
        subnormal = magnitude.view(int32).astype(float32) * 2.0 ** (
            1 - form.bias - form.mantissa_bits
        )
        bits = np.where(magnitude.view(int32) < 1 << form.mantissa_bits, bits_of(subnormal), bits)
    else:
        bits = np.maximum(bits, _pattern(2.0**-form.bias, float32))
    nan, infinity = _pattern(math.nan, float32), _pattern(math.inf, float32)
    if form.specials is Specials.IEEE:
        bits = np.where(magnitude.view(int32) > largest_code(form), bits | infinity, bits)
    elif form.specials is Specials.NAN_ALL_ONES:
        bits = np.where(magnitude == largest_code(form) + 1, nan, bits)
    elif form.specials is Specials.NAN_NEGATIVE_ZERO:
        bits = np.where(code == 1 << width, nan, bits)
    if form.signed:
        bits |= code << 31 - width & 1 << 31
    return bits.view(float32)


def encode(
    x: Any,
    d: DType,
    rounding: Rounding = Rounding.nearest_even,
    saturate: bool = False,
    random_bits: Any = None,
) -> Any:
    """Return the uint32 codes of `d` for f32 or f64 values, rounded once."""
    if rounding is not Rounding.nearest_even:
        x = x.astype(float64)
    form, source, bits = format_of(d), x.dtype, bits_of(x)
    width, top = form.exponent_bits + form.mantissa_bits, source.bits - 1
    largest, infinity = largest_code(form), _pattern(math.inf, source)
    is_nan = np.isnan(x)
    is_prefix = form._replace(mantissa_bits=0) == format_of(source)._replace(mantissa_bits=0)
    if is_prefix and not saturate:
        # bfloat16 is the top of an f32: the sign rides along, and a carry gives infinity.
        quiet = bits >> top - width | 1 << form.mantissa_bits - 1
        return np.where(is_nan, quiet, _round_to_nearest(bits, source, form))

    magnitude = bits & (1 << top) - 1
    if rounding is Rounding.nearest_even:
        code = _round_to_nearest(magnitude, source, form)
    else:
        code = _round_directed(magnitude, form, random_bits)
    clamps = saturate or not form.has_nan
    code = np.minimum(code, largest if clamps or rounding is Rounding.toward_zero else largest + 1)
    if rounding is Rounding.toward_zero and not clamps:
        code = np.where(magnitude >= infinity, largest + 1, code)

    if form.specials is Specials.IEEE:
        code = np.where(is_nan, largest + 1 + (1 << form.mantissa_bits - 1), code)
    elif form.specials is Specials.NONE:
        code = np.where(is_nan, 1 << width, code)  # As in ml_dtypes, a zero of the other sign.
    elif saturate:
        code = np.where(is_nan, largest + 1, code)

    sign = bits >> top - width & 1 << width
    if not form.signed:
        outside = x < 0 if form.has_zero else x <= 0
        code = np.where(outside, 0 if saturate else largest + 1, code)
    elif form.specials is Specials.NAN_NEGATIVE_ZERO:
        code = np.where(code == 0, code, code | sign)
    else:
        code ^= sign
    return code.astype(uint32)


def _round_to_nearest(magnitude: Any, source: DType, form: FloatFormat) -> Any:
    """Round to a code without sign, as if the exponent had no upper limit."""
    wide = format_of(source)
    shift = wide.mantissa_bits - form.mantissa_bits
    rebias = wide.bias - form.bias << wide.mantissa_bits
    # A carry out of the mantissa raises the exponent. With no mantissa, the significand is odd.
    odd = magnitude >> shift & 1 if form.mantissa_bits else 1
    normal = magnitude + ((1 << shift - 1) - 1 - rebias) % (1 << source.bits) + odd >> shift
    if not form.has_zero:
        return np.where(magnitude < _pattern(1.5 * 2.0**-form.bias, source), 0, normal)
    if not rebias:
        return normal
    # The last place of this power of two is one subnormal step, so the addition does the rounding.
    anchor = 2.0 ** (1 - form.bias + shift)
    subnormal = bits_of(magnitude.view(source) + anchor) - _pattern(anchor, source)
    return np.where(magnitude.view(source) < 2.0 ** (1 - form.bias), subnormal, normal)


def _round_directed(magnitude: Any, form: FloatFormat, random_bits: Any) -> Any:
    """Round f64 magnitudes down to a code without sign, or up as the random bits say."""
    lowest = _pattern(2.0 ** (form.has_zero - form.bias), float64)
    # Far beyond every format's range, and still finite when scaled.
    magnitude = np.minimum(magnitude, _pattern(2.0**512, float64))
    if not form.has_zero:
        magnitude = np.maximum(magnitude, lowest)
    exponent = np.maximum(magnitude & 0x7FF << 52, lowest)
    per_step = ((2 * 1023 + form.mantissa_bits << 52) - exponent).view(float64)
    steps = magnitude.view(float64) * per_step
    whole = np.floor(steps)
    if random_bits is not None:
        chances = 2.0**random_bits.dtype.bits
        goes_up = np.rint((steps - whole) * chances) + random_bits.astype(float64) >= chances
        whole = np.where(goes_up, whole + 1, whole)
    significand = resize(emit_like("arith.fptosi", whole, int32), uint64)
    # The significand's leading one counts as the first exponent, which e8m0 has no need of.
    return (exponent - lowest >> 52 - form.mantissa_bits) + significand - (not form.has_zero)
