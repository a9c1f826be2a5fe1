"""NumPy's complex functions that take more than one op."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from castir.builder import scalars
from castir.builder.casts import cast
from castir.builder.constants import literal_of
from castir.builder.primitives import full_like, op, select
from castir.builder.ufuncs.integers import by_squaring

_NAN = complex(math.nan, math.nan)


def join(like: Any, real: Any, imag: Any) -> Any:
    """Return the number of the class of `like` with these parts."""
    return op("complex.create", real, imag, result=like._element)


def in_double(name: str) -> Callable[..., Any]:
    """Return the op `name` computed in complex128, so that no cancellation shows in complex64."""

    def function(*zs: Any) -> Any:
        if zs[0].dtype.bits > 128:
            raise TypeError(f"castir does not support {name} on {zs[0].dtype}")
        return op(name, *(cast(z, scalars.c128) for z in zs))

    return function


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


def reciprocal(z: Any) -> Any:
    """Return `np.reciprocal(z)`, whose result at zero depends on NumPy's version."""
    with np.errstate(all="ignore"):
        return select(z == 0, complex(np.reciprocal(0j)), 1 / z)


def power(z: Any, exponent: Any) -> Any:
    """Return `z ** exponent`; like NumPy, multiply where the exponent is a small integer."""
    from castir.builder.control import cond, while_loop

    known = literal_of(exponent)
    if known is not None and complex(known) in range(100):
        return by_squaring(z, int(complex(known).real))
    real = exponent.real

    def step(state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        product, square, bits = state
        return select((bits & 1) != 0, product * square, product), square * square, bits >> 1

    def multiplied() -> Any:
        start = full_like(z, 1), z, cast(abs(real), scalars.i32)
        product = while_loop(lambda state: state[2] != 0, step, start)[0]
        few = select(
            real == 1, z, select(real == 2, z * z, select(real == 3, z * (z * z), product))
        )
        return select(real < 0, 1 / product, few)

    is_small_integer = (exponent.imag == 0) & (abs(real) < 100) & (np.trunc(real) == real)
    general = cond(
        is_small_integer,
        multiplied,
        lambda: cast(in_double("complex.pow")(z, exponent), z._element),
    )
    at_zero = select(real > 0, 0, full_like(z, _NAN))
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
