"""Type promotion: NumPy 2's, extended to dtypes with lanes."""

import functools
from typing import Any

import numpy as np

from castir.dtypes.core import DType
from castir.dtypes.lookup import dtype
from castir.errors import DTypeError, entry_point

# NumPy 2 ignores a Python number's value, so one sample stands for each type.
_WEAK_SAMPLES: dict[type, complex] = {bool: False, int: 0, float: 0.0, complex: 0j}


@entry_point
def result_type(*operands: object) -> DType:
    """Return the dtype that NumPy 2 gives a mix of dtypes, arrays and Python numbers.

    Python numbers are weak: they take the other operand's type where it is of their kind.
    Lanes promote by their element and must agree in number; a scalar spreads over them.

    >>> result_type("int8", "uint8"), result_type("bfloat16", 1.0), result_type("int8x4", 0.5)
    (ct.dtype('int16'), ct.dtype('bfloat16'), ct.dtype('float64x4'))
    """
    if not operands:
        raise DTypeError("result_type needs at least one dtype or number")
    keys: list[Any] = [type(x) if type(x) in _WEAK_SAMPLES else dtype(x) for x in operands]
    if isinstance(keys[0], DType) and keys.count(keys[0]) == len(keys):
        return keys[0]
    return _promote(tuple(keys))


@functools.lru_cache(maxsize=4096)
def _promote(operands: tuple[DType | type, ...]) -> DType:
    strong = [x for x in operands if isinstance(x, DType)]
    for d in strong:
        if d.kind == "V":
            raise _refusal(operands, f"{d} has no arithmetic; convert it to a built-in dtype")
        if d.is_block:
            raise _refusal(operands, f"{d} is a storage format; call ct.dequantize(x) first")
        if d.lanes > 1 and d.bits < 8:
            raise _refusal(operands, f"{d} is a storage format; call ct.unpack(x) first")
    lanes = {d.lanes for d in strong} - {1}
    if len(lanes) > 1:
        raise _refusal(operands, "their numbers of lanes differ")
    samples = [x.element.numpy if isinstance(x, DType) else _WEAK_SAMPLES[x] for x in operands]
    try:
        element = dtype(np.result_type(*samples))
    except TypeError:
        wide = "complex64" if any(d.is_complex for d in strong) else "float32"
        advice = f"NumPy has no type that holds both; cast first, as in x.astype(ct.{wide})"
        raise _refusal(operands, advice) from None
    return element.with_lanes(lanes.pop()) if lanes else element


def _refusal(operands: tuple[DType | type, ...], reason: str) -> DTypeError:
    names = (x.name if isinstance(x, DType) else f"a Python {x.__name__}" for x in operands)
    return DTypeError(f"cannot promote {' and '.join(dict.fromkeys(names))}: {reason}")
