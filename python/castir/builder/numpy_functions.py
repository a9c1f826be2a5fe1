"""NumPy's functions that are no plain ufunc calls, and the table that NumPy's protocols look in."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from castir.builder import casts, scalars
from castir.builder.constants import element_of, operand
from castir.builder.elementwise import apply, where
from castir.builder.rules import promote
from castir.dtypes import result_type

_F = TypeVar("_F", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""By NumPy function, by generalised ufunc such as `np.matmul`, or by `(ufunc, method name)`."""


def implements(*keys: Any) -> Callable[[_F], _F]:
    """Return a decorator that makes a function castir's version of some of NumPy's."""

    def register(function: _F) -> _F:
        FUNCTIONS.update(dict.fromkeys(keys, function))
        return function

    return register


implements(np.where)(where)
implements(np.real)(casts.real)
implements(np.imag)(casts.imag)
implements(np.astype)(lambda x, dtype, *, copy=True: x.astype(dtype, copy=copy))
implements(np.shape)(lambda x: x.shape)
implements(np.ndim)(lambda x: x.ndim)
implements(np.iscomplexobj)(lambda x: x.dtype.is_complex)
implements(np.result_type)(lambda *operands: result_type(*operands).numpy)


@implements(np.clip)
def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """Return `x` held between two bounds, either of which may be None."""
    low, high = (a_min if min is None else min), (a_max if max is None else max)
    d = element_of(operand(x)).dtype
    if d.is_integer and d.bits >= 8:
        # NumPy drops a Python int that no value of the dtype could pass.
        low = None if type(low) is int and low <= np.iinfo(d.numpy).min else low
        high = None if type(high) is int and high >= np.iinfo(d.numpy).max else high
    if low is None and high is None:
        return x._snapshot()
    if low is not None and high is not None:
        x = _promoted(x, low, high)
    if low is not None:
        x = apply(np.maximum, x, low)
    return x if high is None else apply(np.minimum, x, high)


def _promoted(x: Any, *others: Any) -> Any:
    common = promote(element_of(operand(value))._operand for value in (x, *others))
    return casts.cast(x, scalars.scalar_class(common)) if hasattr(x, "_element") else x


@implements(np.round, np.around)
def round_half_even(x: Any, decimals: int = 0) -> Any:
    """Return `x` rounded to a number of decimal places."""
    if x.dtype.is_integer and decimals >= 0:
        return x._snapshot()
    if decimals == 0:
        return np.rint(x)
    if not x.dtype.is_floating_point:
        raise TypeError(f"castir does not support rounding {x.dtype} to {decimals} decimals")
    factor = 10.0 ** abs(decimals)
    return np.rint(x * factor) / factor if decimals > 0 else np.rint(x / factor) * factor


@implements(np.angle)
def angle(z: Any) -> Any:
    """Return the argument of a complex number."""
    return np.arctan2(z.imag, z.real)


implements(np.isposinf)(lambda x: np.isinf(x) & (x > 0))
implements(np.isneginf)(lambda x: np.isinf(x) & (x < 0))
