"""NumPy's complex functions that take more than one op."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from castir.builder import scalars
from castir.builder.casts import cast
from castir.builder.constants import literal_of
from castir.builder.integer_ufuncs import by_squaring
from castir.builder.primitives import op, select


def join(like: Any, real: Any, imag: Any) -> Any:
    """Return the number of the class of `like` with these parts."""
    return op("complex.create", real, imag, result=like._element)


def in_double(name: str) -> Callable[..., Any]:
    """Return the op `name` computed in complex128, so that no cancellation shows in complex64."""
    return lambda *zs: op(name, *(cast(z, scalars.c128) if z.dtype.bits < 128 else z for z in zs))


def on_parts(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return the function that applies `function` to both parts."""
    return lambda z: join(z, function(z.real), function(z.imag))


def divide(x: Any, y: Any) -> Any:
    """Return `x / y` by Smith's method, with NumPy's infinities and NaNs rather than C's."""
    swap = abs(y.real) < abs(y.imag)
    large, small = select(swap, y.imag, y.real), select(swap, y.real, y.imag)
    first, second = select(swap, x.imag, x.real), select(swap, x.real, x.imag)
    ratio = small / large
    scale = 1 / (large + small * ratio)
    real = (first + second * ratio) * scale
    imag = select(swap, first * ratio - second, second - first * ratio) * scale
    by_zero = y == 0
    return join(
        x,
        select(by_zero, x.real / abs(large), real),
        select(by_zero, x.imag / abs(large), imag),
    )


def power(z: Any, exponent: Any) -> Any:
    """Return `z ** exponent`; like NumPy, multiply where the exponent is a small integer."""
    known = literal_of(exponent)
    if known is not None and complex(known) in range(-99, 100):
        whole = int(complex(known).real)
        return by_squaring(z, whole) if whole >= 0 else 1 / by_squaring(z, -whole)
    general = cast(in_double("complex.pow")(z, exponent), z._element)
    at_zero = select(exponent.real > 0, 0, select(z == 0, complex(math.nan, math.nan), general))
    return select(exponent == 0, 1, select(z == 0, at_zero, general))


def times_i(z: Any) -> Any:
    """Return `z * 1j`, exactly."""
    return join(z, -z.imag, z.real)


def sinh(z: Any) -> Any:
    """Return the hyperbolic sine, which is `-i sin(i z)`."""
    return -times_i(np.sin(times_i(z)))


def log_in_base(base: float) -> Callable[[Any], Any]:
    """Return the logarithm for `base`."""
    return lambda z: on_parts(lambda part: part * (1 / math.log(base)))(np.log(z))


def log1p(z: Any) -> Any:
    """Return `log(1 + z)`, by NumPy's formula."""
    moved = z.real + 1
    return join(z, np.log(np.hypot(moved, z.imag)), np.arctan2(z.imag, moved))


def expm1(z: Any) -> Any:
    """Return `exp(z) - 1`, by NumPy's formula."""
    x, y = z.real, z.imag
    half = np.sin(y / 2)
    return join(z, np.expm1(x) * np.cos(y) - 2 * half * half, np.exp(x) * np.sin(y))
