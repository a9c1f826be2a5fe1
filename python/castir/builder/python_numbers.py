"""Where Python's own numbers raise and NumPy's do not, for the values that stand for them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from castir.builder import scalars
from castir.builder.constants import literal_of
from castir.builder.scope import require


def _expect(value: Any, holds: Callable[[Any], Any], error: type[Exception], message: str) -> None:
    known = literal_of(value)
    if known is None or not holds(known):
        require(holds(value), error, message)


def _check_divisor(_: Any, divisor: Any) -> None:
    _expect(divisor, lambda y: y != 0, ZeroDivisionError, "division by zero")


def _check_count(_: Any, count: Any) -> None:
    _expect(count, lambda n: n >= 0, ValueError, "negative shift count")


OPERAND_CHECKS: dict[str, Callable[[Any, Any], None]] = {
    **dict.fromkeys(("divide", "floor_divide", "remainder", "divmod"), _check_divisor),
    **dict.fromkeys(("left_shift", "right_shift"), _check_count),
}


# An infinity from these is an overflow. From the others it is a pole, as in `log(0)`.
_GROWING = ("pow", "exp", "exp2", "expm1", "sinh", "cosh", "hypot", "degrees")


def check_domain(result: Any, operands: Sequence[Any], what: str) -> None:
    """Raise in the compiled code, as `math` does, where finite operands give no finite result."""
    if scalars.kind_of(result._element) != "f":
        return
    excused = np.isfinite(result)
    for operand in operands:
        if literal_of(operand) is None or not np.isfinite(literal_of(operand)):
            excused |= ~np.isfinite(operand)
    if what.removeprefix("math.") in _GROWING:
        require(excused | np.isnan(result), OverflowError, f"{what}: the result is too large")
    require(excused, ValueError, f"{what}: the result is not a real number")
