"""`ct.exp` and its like: NumPy's functions, with the static type of their operand kept."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numpy as np
from mlir import ir

from castir.builder import elementwise
from castir.builder.scalars import boolean
from castir.builder.shortcuts import function_for
from castir.builder.values import Array, Numeric, Scalar
from castir.errors import at_user_line, entry_point

_V = TypeVar("_V", bound=Numeric)
_IR = (ir.Value, ir.OpView, ir.Operation)


class _SpecialFunction:
    """A function that NumPy lacks, with the loops of `np.cbrt`: every real float."""

    nin = nout = 1
    resolve_dtypes = np.cbrt.resolve_dtypes

    def __init__(self, on_floats: Callable[[float], float]) -> None:
        self.__name__ = on_floats.__name__
        self._on_floats = np.vectorize(on_floats, otypes=[float])

    def __call__(self, x: Any) -> Any:
        _, result = self.resolve_dtypes((np.asarray(x).dtype, None))
        return self._on_floats(np.asarray(x, float)).astype(result)[()]


def _wrap(ufunc: Any) -> Any:
    on_values = function_for(ufunc)

    def function(*operands: Any) -> Any:
        try:
            if len(operands) != ufunc.nin:
                raise TypeError(f"{ufunc.__name__} takes {ufunc.nin} operands, got {len(operands)}")
            if isinstance(operands[0], _IR) or isinstance(operands[-1], _IR):
                return on_values(*operands)
            return ufunc(*operands)
        except Exception as error:
            at_user_line(error)
            raise

    function.__name__ = function.__qualname__ = ufunc.__name__
    function.__doc__ = f"Return the elementwise `{ufunc.__name__}` of values or of NumPy's arrays."
    return function


class _Unary:
    @overload
    def __call__(self, x: _V, /) -> _V: ...
    @overload
    def __call__(self, x: Any, /) -> Any: ...
    def __call__(self, x: Any, /) -> Any: ...


class _Binary:
    @overload
    def __call__(self, x: _V, y: _V | float, /) -> _V: ...
    @overload
    def __call__(self, x: float, y: _V, /) -> _V: ...
    @overload
    def __call__(self, x: Any, y: Any, /) -> Any: ...
    def __call__(self, x: Any, y: Any, /) -> Any: ...


class _Test:
    @overload
    def __call__(self, x: Scalar, /) -> boolean: ...
    @overload
    def __call__(self, x: Any, /) -> Any: ...
    def __call__(self, x: Any, /) -> Any: ...


abs: _Unary = _wrap(np.absolute)
sign: _Unary = _wrap(np.sign)
square: _Unary = _wrap(np.square)
floor: _Unary = _wrap(np.floor)
ceil: _Unary = _wrap(np.ceil)
trunc: _Unary = _wrap(np.trunc)
rint: _Unary = _wrap(np.rint)
sqrt: _Unary = _wrap(np.sqrt)
cbrt: _Unary = _wrap(np.cbrt)
exp: _Unary = _wrap(np.exp)
exp2: _Unary = _wrap(np.exp2)
expm1: _Unary = _wrap(np.expm1)
log: _Unary = _wrap(np.log)
log2: _Unary = _wrap(np.log2)
log10: _Unary = _wrap(np.log10)
log1p: _Unary = _wrap(np.log1p)
sin: _Unary = _wrap(np.sin)
cos: _Unary = _wrap(np.cos)
tan: _Unary = _wrap(np.tan)
sinh: _Unary = _wrap(np.sinh)
cosh: _Unary = _wrap(np.cosh)
tanh: _Unary = _wrap(np.tanh)
arcsin: _Unary = _wrap(np.arcsin)
arccos: _Unary = _wrap(np.arccos)
arctan: _Unary = _wrap(np.arctan)
arcsinh: _Unary = _wrap(np.arcsinh)
arccosh: _Unary = _wrap(np.arccosh)
arctanh: _Unary = _wrap(np.arctanh)
erf: _Unary = _wrap(_SpecialFunction(math.erf))
erfc: _Unary = _wrap(_SpecialFunction(math.erfc))
maximum: _Binary = _wrap(np.maximum)
minimum: _Binary = _wrap(np.minimum)
power: _Binary = _wrap(np.power)
arctan2: _Binary = _wrap(np.arctan2)
hypot: _Binary = _wrap(np.hypot)
copysign: _Binary = _wrap(np.copysign)
logaddexp: _Binary = _wrap(np.logaddexp)
isnan: _Test = _wrap(np.isnan)
isinf: _Test = _wrap(np.isinf)
isfinite: _Test = _wrap(np.isfinite)


@overload
def where(condition: Array, chosen: Any, other: Any, /) -> Any: ...
@overload
def where(condition: Any, chosen: _V, other: _V | complex, /) -> _V: ...
@overload
def where(condition: Any, chosen: complex, other: _V, /) -> _V: ...
@overload
def where(condition: Any, chosen: Any, other: Any, /) -> Any: ...
@entry_point
def where(condition: Any, chosen: Any, other: Any, /) -> Any:
    """Return `chosen` where `condition` holds and `other` elsewhere; both are evaluated."""
    if isinstance(condition, ir.Value) or any(isinstance(x, ir.Value) for x in (chosen, other)):
        return elementwise.where(condition, chosen, other)
    return np.where(condition, chosen, other)[()]


@entry_point
def clip(x: _V, low: Any, high: Any, /) -> _V:
    """Return `x` held between `low` and `high`, either of which may be None."""
    return cast(_V, np.clip(cast(Any, x), low, high))
