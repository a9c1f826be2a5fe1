"""NumPy's floating-point functions that take more than one op."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from castir.builder import scalars
from castir.builder.casts import cast, reinterpret
from castir.builder.constants import literal_of
from castir.builder.primitives import full_like, op, select
from castir.dtypes import DType, dtype


def in_float32(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compute narrower floats in float32 and round once, as NumPy and ml_dtypes do."""

    @functools.wraps(function)
    def widened(*operands: Any) -> Any:
        return function(*(cast(x, scalars.f32) if x.dtype.bits < 32 else x for x in operands))

    return widened


@functools.cache
def _tie_winner(ufunc: np.ufunc, d: DType) -> int | None:
    """Ask NumPy which operand it gives for zeros of both signs: 0, 1, or None if the sign decides.

    That differs between dtypes, processors and versions.
    """
    zero, minus_zero = d.type(0.0), d.type(-0.0)
    signs = np.signbit([float(ufunc(zero, minus_zero)), float(ufunc(minus_zero, zero))])
    return None if signs[0] == signs[1] else int(signs[0])


def extremum(ufunc: np.ufunc, name: str, usual_zero: float) -> Callable[[Any, Any], Any]:
    """Return `np.maximum` or `np.minimum`, whose op prefers `usual_zero` to the other zero."""

    def choose(*operands: Any) -> Any:
        result = op(name, *operands)
        winner = _tie_winner(ufunc, result.dtype)
        for position, known in enumerate(map(literal_of, operands)):
            if known is not None:
                is_usual = math.copysign(1, float(known)) == math.copysign(1, usual_zero)
                if float(known) != 0 or is_usual == (position == winner):
                    return result
        if winner is None:
            return result
        return select(np.equal(*operands), operands[winner], result)

    return choose


def power(x: Any, y: Any) -> Any:
    """Return `x ** y`."""
    known = literal_of(y)
    return x * x if known is not None and float(known) == 2 else op("math.powf", x, y)


def _fmod_and_adjustment(x: Any, y: Any) -> tuple[Any, Any]:
    rest = op("arith.remf", x, y)
    return rest, (rest != 0) & ((y < 0) != (rest < 0))


@in_float32
def remainder(x: Any, y: Any) -> Any:
    """Return the remainder that has the sign of `y`."""
    rest, adjust = _fmod_and_adjustment(x, y)
    rest = select(rest == 0, np.copysign(0, y), select(adjust, rest + y, rest))
    # The sign of this NaN shows in the formats that round a NaN to a zero.
    return select(y == 0, math.nan, rest)


@in_float32
def floor_divide(x: Any, y: Any) -> Any:
    """Return the quotient that goes with `remainder`, which `floor(x / y)` can miss by one."""
    rest, adjust = _fmod_and_adjustment(x, y)
    quotient = (x - rest) / y
    quotient = select(adjust, quotient - 1, quotient)
    whole = np.floor(quotient)
    whole = select(quotient - whole > 0.5, whole + 1, whole)
    ratio = select((x == 0) & (y == 0), math.nan, x / y)
    return select(y == 0, ratio, select(quotient == 0, np.copysign(0, ratio), whole))


@in_float32
def sign(x: Any) -> Any:
    """Return -1, 0, 1 or NaN."""
    return select(x > 0, 1, select(x < 0, -1, x))


def numpy_sign(x: Any) -> Any:
    """Return `sign(x)`; NumPy's own floats give +0 for -0, and ml_dtypes' keep it."""
    return select(x == 0, 0, sign(x)) if x.dtype.numpy.isbuiltin == 1 else sign(x)


@in_float32
def signbit(x: Any) -> Any:
    """Tell whether the sign bit is set."""
    return np.copysign(1, x) < 0


def heaviside(x: Any, at_zero: Any) -> Any:
    """Return the step function."""
    return select(x > 0, 1, select(x < 0, 0, select(x == 0, at_zero, x)))


def hypot(x: Any, y: Any) -> Any:
    """Return `sqrt(x * x + y * y)` without overflow on the way."""
    if x.dtype.bits < 64:
        x, y = cast(x, scalars.f64), cast(y, scalars.f64)
        length = select(np.isinf(x) | np.isinf(y), math.inf, np.sqrt(x * x + y * y))
        return cast(length, scalars.f32)
    if x.ndim:
        raise TypeError(f"castir does not support hypot on a Vector of {x.dtype}")
    pair = op("complex.create", x, y, result=scalars.c128 if x.dtype.bits == 64 else scalars.c160)
    return op("complex.abs", pair, result=x._element)


def log_of_sum(exp: Any, log_of_base: float) -> Callable[..., Any]:
    """Return `logaddexp` for the base whose exponential is `exp`."""

    @in_float32
    def combine(x: Any, y: Any) -> Any:
        rest = np.log1p(exp(-abs(x - y)))
        if log_of_base != 1:
            rest = rest * (1 / log_of_base)
        return select(x == y, x + math.log(2) / log_of_base, op("arith.maximumf", x, y) + rest)

    return combine


def scaling(ufunc: np.ufunc) -> Callable[..., Any]:
    """Return a conversion of angles, with the factor that NumPy has for the dtype."""
    return in_float32(lambda x: x * ufunc(x.dtype.numpy.type(1)))


@in_float32
def modf(x: Any) -> tuple[Any, Any]:
    """Return the fractional and the integral part."""
    whole = np.trunc(x)
    return np.copysign(select(np.isinf(x), 0, x - whole), x), whole


def nextafter(x: Any, toward: Any) -> Any:
    """Return the neighbour of `x` on the side of `toward`."""
    if x.dtype.bits not in (16, 32, 64):
        raise TypeError(f"nextafter is not supported for {x.dtype}")
    integer = scalars.scalar_class(dtype(f"int{x.dtype.bits}"))
    bits = reinterpret(x, integer)
    step = reinterpret(select((x < toward) == (x > 0), bits + 1, bits - 1), x._element)
    least = reinterpret(full_like(bits, 1), x._element)
    moved = select(x == 0, np.copysign(least, toward), step)
    tie = toward if _tie_winner(np.nextafter, x.dtype) else x
    return select(np.isnan(x) | np.isnan(toward), math.nan, select(x == toward, tie, moved))
