"""The typing rules: which dtypes an operation computes in and gives. They need no MLIR.

An operand is described by its DType, or by `bool`, `int`, `float` or `complex` if it is weak: a
Python number, or a value that stands for one.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from castir.dtypes import DType, dtype, result_type
from castir.dtypes.core import integer_range
from castir.errors import DTypeError

Operand: TypeAlias = DType | type

_BY_RANK: tuple[type, ...] = (bool, int, float, complex)
WEAK = frozenset(_BY_RANK)  # A tuple would find int64 in it, which equals `int`.
_KIND_RANK = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}

COMPARISONS = frozenset({"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"})
# What gives the same bits for signed and unsigned integers of one width.
SIGN_AGNOSTIC = frozenset(
    {"add", "subtract", "multiply", "negative", "positive", "square", "left_shift", "invert"}
    | {"bitwise_and", "bitwise_or", "bitwise_xor", "equal", "not_equal"}
)
_BITWISE = frozenset({"bitwise_and", "bitwise_or", "bitwise_xor"})


class Loop(NamedTuple):
    """The types that the operands are cast to, and those of the results."""

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]


def describe(operand: Operand) -> str:
    """Name an operand in a message."""
    return operand.name if isinstance(operand, DType) else f"a Python {operand.__name__}"


@functools.cache
def numpy_loop(ufunc: Any, operands: tuple[Operand, ...]) -> Loop:
    """Return the loop that NumPy picks for `ufunc`.

    >>> numpy_loop(np.add, (dtype("int8"), dtype("uint8"))).outputs
    (ct.dtype('int16'),)
    """
    if not any(isinstance(operand, DType) for operand in operands):
        operands = tuple(map(dtype, operands))
    for operand in operands:
        if isinstance(operand, DType) and not operand.is_scalar:
            raise _refusal(ufunc, operands, f"{operand} is a storage format; {_way_out(operand)}")
    given = [dtype(x).numpy if x is bool or isinstance(x, DType) else x for x in operands]
    try:
        found = [dtype(x) for x in ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))]
    except TypeError:
        raise _refusal(ufunc, operands, "NumPy has no such loop; cast with .astype first") from None
    return Loop(tuple(found[: ufunc.nin]), tuple(found[ufunc.nin :]))


@functools.cache
def python_loop(ufunc: Any, operands: tuple[type, ...]) -> Loop:
    """Return the types of Python's own operator for `ufunc`, on Python numbers.

    >>> python_loop(np.add, (bool, bool)).outputs, python_loop(np.divide, (int, int)).outputs
    ((<class 'int'>,), (<class 'float'>,))
    """
    widest = max(operands, key=_BY_RANK.index)
    if widest is bool and ufunc.__name__ not in _BITWISE:
        widest = int
    if widest is complex and ufunc.__name__ in COMPARISONS - {"equal", "not_equal"}:
        raise _refusal(ufunc, operands, "complex numbers have no order")
    loop = numpy_loop(ufunc, (widest,) * len(operands))
    inputs, outputs = (tuple(_BY_RANK[rank(d)] for d in side) for side in loop)
    return Loop(inputs, outputs)


def rank(operand: Operand) -> int:
    """Order the kinds: 0 for bool, 1 for integers, 2 for floats and 3 for complex numbers."""
    return _KIND_RANK[operand.kind] if isinstance(operand, DType) else _BY_RANK.index(operand)


def merged(first: Operand, second: Operand) -> Operand | None:
    """Return the type of a variable that holds either, or None if there is no such type.

    A weak operand takes the type of the other, unless that would drop its kind.

    >>> merged(float, dtype("float32")), merged(float, dtype("int32")), merged(int, float)
    (ct.dtype('float32'), None, <class 'float'>)
    """
    if first is second:
        return first
    weak, other = (second, first) if isinstance(first, DType) else (first, second)
    if isinstance(weak, DType):
        return None
    if isinstance(other, DType):
        return other if other.is_scalar and rank(weak) <= rank(other) else None
    return max(weak, other, key=rank)


def promote(operands: Iterable[Operand]) -> DType:
    """Return the dtype that NumPy promotes the operands to."""
    return result_type(*(x(0) if isinstance(x, type) else x for x in operands))


def folds_safely(d: DType) -> bool:
    """Tell whether arith may work on the float `d`: its folders abort without a NaN and a sign."""
    return d.float_format is not None and d.float_format.signed and d.float_format.has_nan


def is_ambiguous_slice(
    kept: Sequence[int], sizes: Sequence[int | None], steps: Sequence[int | None]
) -> bool:
    """Tell whether upstream could mistake which axes a slice drops. None is a dynamic number.

    It guesses from the strides. If one of the axes `kept`, which have these `sizes`, has size 1 or
    folds to it, a wrong guess gives other elements and a failed one aborts.
    """
    dropped = set(range(len(steps))) - set(kept)
    if not dropped or not {1, None} & set(sizes):
        return False
    return any(step != 1 for step in steps) or (len(kept) > 1 and kept[1] < max(dropped))


def to_numpy(number: Any, d: DType) -> Any:
    """Convert a Python or NumPy number to a NumPy scalar of `d`, as `astype` would.

    A Python number must fit an integer dtype, and a complex one cannot become real.
    """
    if not d.is_scalar:
        raise DTypeError(f"cannot make {d} from a number; {_way_out(d)}")
    is_python = type(number) in WEAK
    source = type(number) if is_python else dtype(number)
    refuse_lost_imaginary(source, d)
    if is_python and d.is_integer and int(number) not in integer_range(d):
        raise OverflowError(f"Python {type(number).__name__} {number} is out of bounds for {d}")
    if is_python and d.is_integer:
        number = int(number)
    elif type(number) is int and number.bit_length() > 63:
        number = float(number)
    # Holding back a warning of overflow costs more than all the rest.
    if type(number) in (int, float) and d.bits >= 32 and abs(number) < 1e38 and not d.is_complex:
        return d.numpy.type(number)
    with np.errstate(all="ignore"):
        return np.asarray(number).astype(d.numpy)[()]


def refuse_lost_imaginary(source: Operand, target: DType) -> None:
    """Raise if converting `source` to `target` would drop an imaginary part."""
    if (source is complex or getattr(source, "is_complex", False)) and target.kind not in "cb":
        raise TypeError(
            f"cannot convert {describe(source)} to {target}: the imaginary part would be lost; "
            "use value.real"
        )


def _way_out(d: DType) -> str:
    if d.is_block:
        return "use ct.quantize and ct.dequantize"
    return "use ct.pack and ct.unpack" if d.is_packed else "its values come from arrays"


def _refusal(ufunc: Any, operands: tuple[Operand, ...], reason: str) -> DTypeError:
    names = " and ".join(map(describe, operands))
    return DTypeError(f"cannot apply {ufunc.__name__} to {names}: {reason}")
