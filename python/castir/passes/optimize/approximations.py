"""exp, log, tanh and erf for scalars and vectors of f32 and f64, without branches or tables."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from castir.builder.primitives import full_like, op, select


class Format(NamedTuple):
    """What the approximations take from a float format."""

    numpy: Any
    integer: str
    ln2_rest: float  # log(2), less its rounded value.
    saturation: float  # From here up, erf is 1. At 3.5 times this, tanh is.
    # The rest are Chebyshev interpolants, from the constant term up.
    exp: Sequence[float]  # (exp(r) - 1 - r) / r**2, for |r| up to log(2) / 2
    log: Sequence[float]  # (2 - 2 atanh(s) / s) / s**2 in s**2, for |s| up to 3 - sqrt(8)
    erf_near: Sequence[float]  # erf(x) / x - 1 in x**2, up to x = 1
    erf_far: Sequence[float]  # erfc(x) exp(x**2) in (x - 3) / (x + 3), from there to `saturation`


# fmt: off
_FORMATS = {
    "float32": Format(
        np.float32, "int32", -1.904654299957768e-09, 4.0,
        (0.5, 0.16666576666119928, 0.04166655421298415, 0.008363232883682618,
         0.0013926250831497611),
        (-0.6666668503957586, -0.3998878056602198, -0.2957994939197279),
        (0.12837916584835093, -0.37612626666720334, 0.11283594715160218, -0.026854212010626412,
         0.005189087423433974, -0.000801686428716587, 7.875875062685488e-05),
        (0.17900114450585103, -0.32623367423291655, 0.24560599224302346, -0.15009834297159,
         0.07160350390773605, -0.02507963778089453, 0.002742749070858971),
    ),
    "float64": Format(
        np.float64, "int64", 2.3190468138462996e-17, 6.0,
        (0.5000000000000001, 0.16666666666666669, 0.041666666666623824, 0.008333333333330039,
         0.0013888888917367081, 0.00019841269863171557, 2.4801521057868204e-05,
         2.7557268276905696e-06, 2.7620201591031547e-07, 2.5100472505694996e-08),
        (-0.666666666666667, -0.39999999999899505, -0.28571428625975487, -0.2222221113479508,
         -0.18182889125261723, -0.15331721600556042, -0.14616449685043406),
        (0.12837916709551256, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777,
         0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707,
         -1.492473690741966e-05, 1.6447424703317362e-06, -1.6208483801871705e-07,
         1.3720064546777686e-08, -7.795898827002142e-10),
        (0.17900115118138996, -0.32623356004303716, 0.24560380171233195, -0.15011593650078744,
         0.07166583719774874, -0.024392499318273194, 0.004269136347508256, 0.0007077464443901538,
         -0.0005970623517093284, 4.525472635483354e-05, 6.406182073530546e-05,
         -1.284889451252353e-05, -8.008021319412685e-06, 2.023603179641757e-06,
         1.2801900862962662e-06),
    ),
}
# fmt: on


def _format(x: Any) -> tuple[Format, Any]:
    found = _FORMATS[x.dtype.name]
    return found, np.finfo(found.numpy)


def _fma(a: Any, b: Any, c: Any) -> Any:
    return op("math.fma", a, *(full_like(a, x) if isinstance(x, float) else x for x in (b, c)))


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total = full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _fma(total, x, coefficient)
    return total


def _at_most(x: Any, limit: float) -> Any:
    return select(x > limit, limit, x)  # This keeps a NaN, in one instruction.


def _power_of_two(n: Any, like: Any) -> Any:
    _, info = _format(like)
    return ((n + (info.maxexp - 1)) << info.nmant).view(like.dtype)


def _reduce(x: Any, exactly: bool = False) -> tuple[Any, Any, Any]:
    """Return n, r and p such that exp(x) is 2**n * (1 + r + r * r * p).

    Unless `exactly`, the error grows with n. That does no harm where the result tends to 1.
    """
    of, info = _format(x)
    # Adding this rounds to an integer, and leaves that in the low bits.
    shift = 1.5 * 2.0**info.nmant
    shifted = _fma(x, 1 / math.log(2), shift)
    n = shifted - shift
    r = _fma(n, -math.log(2), x)
    if exactly:
        r = _fma(n, -of.ln2_rest, r)
    whole = shifted.view(of.integer) - int(of.numpy(shift).view(of.integer))
    return whole, r, _polynomial(r, of.exp)


def exp(x: Any) -> Any:
    """Return e ** x."""
    _, info = _format(x)
    n, r, p = _reduce(_at_most(x, (info.maxexp + 1) * math.log(2)), exactly=True)
    # Scaling in two steps reaches the subnormals and infinity, and rounds once.
    half = n >> 1
    result = _fma(_fma(p, r, 1.0), r, 1.0) * _power_of_two(half, x) * _power_of_two(n - half, x)
    return select(x < (info.minexp - info.nmant - 2) * math.log(2), 0.0, result)


def log(x: Any) -> Any:
    """Return the natural logarithm of x."""
    of, info = _format(x)
    is_subnormal = x < float(info.smallest_normal)
    normal = x * select(is_subnormal, full_like(x, 2.0**info.nmant), 1.0)
    # x = 2**n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    lowest = int(of.numpy(math.sqrt(0.5)).view(of.integer))
    bits = normal.view(of.integer) - lowest
    f = ((bits & (1 << info.nmant) - 1) + lowest).view(x.dtype) - 1.0
    n = (bits >> info.nmant).astype("int32").astype(x.dtype)
    n = select(is_subnormal, n - info.nmant, n)
    # log(1 + f) = 2 atanh(s) = f - s * (f - rest), which keeps the leading term exact.
    s = f / (f + 2.0)
    square = s * s
    series = _polynomial(square, of.log)
    small = _fma(-s, _fma(series, square, f), _fma(n, of.ln2_rest, f))
    special = select(x == 0.0, -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), _fma(n, math.log(2), small), special)


def tanh(x: Any) -> Any:
    """Return the hyperbolic tangent of x."""
    of, _ = _format(x)
    n, r, p = _reduce(_at_most(abs(x), 3.5 * of.saturation) * 2.0)
    scale = _power_of_two(n, x)
    grown = _fma(scale, _fma(r * r, p, r), scale - 1.0)  # exp(2|x|) - 1
    return np.copysign(grown / (grown + 2.0), x)


def erf(x: Any) -> Any:
    """Return the error function of x."""
    of, _ = _format(x)
    a = _at_most(abs(x), of.saturation)
    square = a * a
    near = _fma(a, _polynomial(square, of.erf_near), a)
    n, r, p = _reduce(-square)
    decay = _fma(_fma(p, r, 1.0), r, 1.0) * _power_of_two(n, x)
    far = _fma(-decay, _polynomial((a - 3.0) / (a + 3.0), of.erf_far), 1.0)
    return np.copysign(select(a < 1.0, near, far), x)


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "math.exp": exp,
    "math.log": log,
    "math.tanh": tanh,
    "math.erf": erf,
}
