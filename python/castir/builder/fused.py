"""`fma`: a product and a sum that round once."""

import ctypes
import functools
from typing import Any, TypeVar

import numpy as np
from mlir import ir

from castir.builder import scalars
from castir.builder.casts import cast
from castir.builder.constants import element_of, operand
from castir.builder.primitives import op
from castir.builder.rules import promote
from castir.builder.tensor import map_elements
from castir.builder.tensor.value import scalar
from castir.builder.values import Array
from castir.builder.vector import spread
from castir.dtypes import DType, dtype
from castir.errors import DTypeError, entry_point

_T = TypeVar("_T")


def _common_dtype(operands: Any) -> DType:
    d = promote(element_of(x)._operand or element_of(x).dtype for x in operands)
    if not d.is_floating_point or d.bits > 64:
        raise DTypeError(f"fma takes floats of up to 64 bits, not {d}; write x * y + z")
    return d


@functools.cache
def _from_libm(wide: DType) -> Any:
    """Return C's fma as a function of arrays; Python has none before 3.13."""
    name, c_type = ("fma", ctypes.c_double) if wide.bits == 64 else ("fmaf", ctypes.c_float)
    function = ctypes.CFUNCTYPE(c_type, c_type, c_type, c_type)((name, ctypes.CDLL(None)))
    return np.vectorize(function, otypes=[wide.numpy])


@entry_point
def fma(x: _T, y: Any, z: Any, /) -> _T:
    """Return `x * y + z` with no rounding of the product. Narrower floats compute in float32.

    >>> fma(0.1, 10.0, -1.0), 0.1 * 10.0 - 1.0
    (np.float64(5.551115123125783e-17), 0.0)
    """
    result: _T = _fma(*map(operand, (x, y, z)))
    return result


def _fma(*operands: Any) -> Any:
    d = _common_dtype(operands)
    wide = d if d.bits == 64 else dtype("float32")
    if not any(isinstance(given, ir.Value) for given in operands):
        arrays = (np.asarray(given).astype(d.numpy).astype(wide.numpy) for given in operands)
        return _from_libm(wide)(*arrays).astype(d.numpy)[()]
    registers = [given._is_register for given in operands if isinstance(given, Array)]
    if not all(registers) or (not registers and any(map(np.ndim, operands))):
        return scalar(map_elements(_fma, *operands))
    element = scalars.scalar_class(d)
    inputs = [cast(x, scalars.scalar_class(wide)) for x in spread(operands, [element] * 3)]
    return cast(op("vector.fma" if registers else "math.fma", *inputs), element)
