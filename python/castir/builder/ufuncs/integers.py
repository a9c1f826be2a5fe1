"""NumPy's integer functions that take more than one op.

arith leaves division by zero and INT_MIN / -1 undefined. Compiling gives them NumPy's results in
anyone's module, so nothing here guards a division.
"""

from collections.abc import Callable
from typing import Any

from castir.builder import scalars
from castir.builder.casts import cast
from castir.builder.constants import literal_of
from castir.builder.primitives import full_like, op, select
from castir.builder.scope import require
from castir.builder.values import Array

UNSIGNED_LESS = 6  # The predicate of arith.cmpi.


def identity(x: Any) -> Any:
    """Return `x`."""
    return x


def always(answer: bool) -> Callable[[Any], Any]:
    """Return the function that gives `answer` for any operand."""
    return lambda x: full_like(x, answer, scalars.boolean)


def negative(x: Any) -> Any:
    """Return `-x`."""
    return op("arith.subi", full_like(x, 0), x)


def invert(x: Any) -> Any:
    """Return `~x`."""
    ones = -1 if scalars.kind_of(x._element) == "i" else (1 << scalars.bits_of(x._element)) - 1
    return op("arith.xori", x, full_like(x, ones))


def sign(x: Any) -> Any:
    """Return -1, 0 or 1."""
    return cast(x > 0, x._element) - cast(x < 0, x._element)


def remainder(x: Any, y: Any) -> Any:
    """Return the remainder that has the sign of `y`."""
    rest = op("arith.remsi", x, y)
    divisor = literal_of(y)
    if divisor is not None and int(divisor) > 0:
        differs = rest < 0
    else:
        differs = (rest != 0) & (op("arith.xori", rest, y) < 0)
    return select(differs, rest + y, rest)


def shift(name: str) -> Callable[[Any, Any], Any]:
    """Return the shift for the op `name`, which NumPy defines for every count."""

    def shifted(x: Any, count: Any) -> Any:
        bits, known = scalars.bits_of(x._element), literal_of(count)
        if known is not None and 0 <= int(known) < bits:
            return op(name, x, count)
        if name == "arith.shrsi":
            return op(name, x, op("arith.minui", count, full_like(x, bits - 1)))
        fits = op(
            "arith.cmpi",
            count,
            full_like(x, bits),
            result=scalars.boolean,
            attributes=UNSIGNED_LESS,
        )
        return select(fits, op(name, x, count), 0)

    return shifted


def by_squaring(x: Any, exponent: int) -> Any:
    """Return `x` to a power that is known while building and is not negative."""
    result = None
    while exponent:
        if exponent & 1:
            result = x if result is None else result * x
        exponent >>= 1
        if exponent:
            x = x * x
    return full_like(x, 1) if result is None else result


def power(x: Any, exponent: Any) -> Any:
    """Return `x ** exponent`, wrapping on overflow."""
    message = "integers to negative integer powers are not allowed"
    if (known := literal_of(exponent)) is not None:
        if int(known) < 0:
            raise ValueError(message)
        return by_squaring(x, int(known))
    if x._element is scalars.index:
        return cast(power(cast(x, scalars.i64), cast(exponent, scalars.i64)), scalars.index)
    if x.dtype.is_signed:
        require(every(exponent >= 0), ValueError, message)
        return op("math.ipowi", x, exponent)
    # math.ipowi would read the top bit as a sign.
    half = op("math.ipowi", x, op("arith.shrui", exponent, full_like(x, 1)))
    return half * half * select((exponent & 1) != 0, x, 1)


def every(condition: Any) -> Any:
    """Return a scalar condition, or the conjunction of a Vector's."""
    return condition.all() if condition.ndim else condition


def bitwise_count(x: Any) -> Any:
    """Return the number of ones in the magnitude of `x`."""
    return op("math.ctpop", abs(x))


def gcd(x: Any, y: Any) -> Any:
    """Return the greatest common divisor, by Euclid's algorithm on the magnitudes."""
    from castir.builder.control import while_loop

    if isinstance(x, Array):
        raise TypeError("gcd and lcm loop, so they do not work on a Vector")
    return while_loop(
        lambda pair: pair[1] != 0,
        lambda pair: (pair[1], op("arith.remui", *pair)),
        (abs(x), abs(y)),
    )[0]


def lcm(x: Any, y: Any) -> Any:
    """Return the least common multiple."""
    return op("arith.divui", abs(x), gcd(x, y)) * abs(y)
