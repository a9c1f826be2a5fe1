"""Reductions along axes: sums, extremes, their positions, and statistics."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from mlir import ir
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from castir.builder import scalars, sizes
from castir.builder.annotations import resolve_element
from castir.builder.casts import cast
from castir.builder.constants import literal
from castir.builder.elementwise import apply
from castir.builder.numpy_functions import implements
from castir.builder.primitives import op, select
from castir.builder.scope import require
from castir.builder.tensor.indexing import with_unit_axes
from castir.builder.tensor.mapping import map_elements
from castir.builder.tensor.structured import (
    filled,
    generic_attributes,
    loop_index,
    loops,
    structured,
)
from castir.builder.tensor.value import as_tensor, scalar
from castir.builder.value_types import known_dtype
from castir.builder.vector import Vector, reduce_lanes
from castir.dtypes import DType
from castir.dtypes import dtype as find_dtype
from castir.dtypes.core import integer_range
from castir.errors import DTypeError


def _lowest(d: DType) -> Any:
    return -math.inf if d.is_floating_point else integer_range(d)[0]


def _highest(d: DType) -> Any:
    return math.inf if d.is_floating_point else integer_range(d)[-1]


class Reduction(NamedTuple):
    """How the reduction of one ufunc is built."""

    start: Callable[[DType], Any]  # What an accumulator holds at first.
    lanes: dict[str, str]  # The kind of `vector.reduction`, by the kind letters of the elements.
    on_floats: str | None = None  # An op to use in place of the ufunc.


_BITS = "biu"
REDUCTIONS: dict[Any, Reduction] = {
    np.add: Reduction(lambda _: 0, {"iuf": "add", "b": "or"}),
    # One bit with a sign cannot hold 1, but -1 has the same bit.
    np.multiply: Reduction(lambda d: -1 if d == "int1" else 1, {"iuf": "mul", "b": "and"}),
    np.maximum: Reduction(
        _lowest, {"i": "maxsi", "bu": "maxui", "f": "maximumf"}, "arith.maximumf"
    ),
    np.minimum: Reduction(
        _highest, {"i": "minsi", "bu": "minui", "f": "minimumf"}, "arith.minimumf"
    ),
    np.logical_or: Reduction(lambda _: False, {"b": "or"}),
    np.logical_and: Reduction(lambda _: True, {"b": "and"}),
    np.bitwise_or: Reduction(lambda _: 0, {_BITS: "or"}),
    np.bitwise_xor: Reduction(lambda _: 0, {_BITS: "xor"}),
    np.bitwise_and: Reduction(lambda d: -1 if d.is_signed else _highest(d), {_BITS: "and"}),
}


def accumulator(element: Any) -> Any:
    """Return the class in which sums of `element` are kept: floats have at least 32 bits."""
    d = known_dtype(element)
    if d.is_complex:
        return element if d.bits >= 64 else scalars.c64
    return scalars.f32 if d.is_floating_point and d.bits < 32 else element


@functools.cache
def _result_class(function: Callable[..., Any], name: str, element: Any) -> Any:
    """Return the class of what one of NumPy's reductions gives for these elements."""
    d = known_dtype(element)
    refusal = f"cannot take the {name} of {d}"
    if not d.is_scalar:
        raise DTypeError(f"{refusal}, a storage format; use ct.unpack or ct.dequantize first")
    try:
        with np.errstate(all="ignore"):
            return scalars.scalar_class(find_dtype(function(np.zeros((1, 1), d.numpy), 0).dtype))
    except TypeError:
        raise DTypeError(f"{refusal}: NumPy has no such loop; cast with .astype first") from None


def _axes(source: Any, axis: Any) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(source.ndim))
    if not source.ndim and type(axis) is int and axis in (0, -1):
        return ()  # NumPy lets this pass.
    return tuple(sorted(normalize_axis_tuple(axis, source.ndim)))


def _require_elements(source: Any, axes: Sequence[int], message: str) -> None:
    if any(source._dims[axis] == 0 for axis in axes):
        raise ValueError(message)
    for axis in axes:
        if source._dims[axis] is None:
            require(sizes.size_of(source, axis) != 0, ValueError, message)


def _others(source: Any, axes: Sequence[int]) -> list[Any]:
    return [sizes.size_of(source, axis) for axis in range(source.ndim) if axis not in axes]


def _fold(ufunc: Any, source: Any, axes: Sequence[int], start: Any = None) -> Any:
    """Reduce some axes away, in the type of the elements. Without axes left it is a scalar."""
    row, element = REDUCTIONS[ufunc], source._element
    kind = scalars.kind_of(element)
    if isinstance(source, Vector) and len(axes) == source.ndim and start is None:
        return reduce_lanes(source, next(v for k, v in row.lanes.items() if kind in k))

    def combine(x: Any, total: Any) -> list[Any]:
        if row.on_floats and kind == "f":
            return [op(row.on_floats, total, x)]
        return [cast(apply(ufunc, total, x), element)]

    first = literal(row.start(element.dtype), element) if start is None else cast(start, element)
    source = as_tensor(source)
    totals = filled(_others(source, axes), first)
    if not axes:
        return scalar(map_elements(lambda x, total: combine(x, total)[0], source, totals))
    attributes = {"dimensions": ir.DenseI64ArrayAttr.get(list(axes))}
    return scalar(structured("linalg.reduce", [source], [totals], combine, attributes)[0])


def _shaped_as(result: Any, axes: Sequence[int], keepdims: bool) -> Any:
    return with_unit_axes(as_tensor(result), axes) if keepdims and axes else result


def _operand(a: Any, out: Any = None, where: Any = True) -> Any:
    if out is not None or where is not True:
        raise TypeError(
            "castir does not support out= or where= in a reduction; assign the result with "
            "out[...] =, and mask with np.where"
        )
    return a if isinstance(a, Vector) else as_tensor(a)


def _converted(source: Any, element: Any) -> Any:
    """Return the elements as `element`, and then in the type that accumulates those."""
    return cast(cast(source, element), accumulator(element))


def reduce(
    ufunc: Any,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: bool = True,
) -> Any:
    """Return `ufunc.reduce(a, axis)`."""
    source = _operand(a, out, where)
    axes, name = _axes(source, axis), ufunc.__name__
    given = source._element if dtype is None else resolve_element(dtype)
    element = _result_class(ufunc.reduce, f"{name}.reduce", given)
    if dtype is not None:
        element = given
    if ufunc.identity is None:
        if element.dtype.is_complex:
            raise DTypeError(f"castir does not support {name} on {element.dtype}")
        if initial is None:
            message = f"zero-size array to reduction operation {name} which has no identity"
            _require_elements(source, axes, message)
    start = None if initial is None else element(initial)
    total = _fold(ufunc, _converted(source, element), axes, start)
    return _shaped_as(cast(total, element), axes, keepdims)


for _ufunc in REDUCTIONS:
    implements((_ufunc, "reduce"))(functools.partial(reduce, _ufunc))


@implements(np.sum)
def sum_(a: Any, axis: Any = None, *options: Any, **named: Any) -> Any:
    """Return the sum along some axes. Floats accumulate in at least float32, in any order."""
    return reduce(np.add, a, axis, *options, **named)


@implements(np.prod)
def prod(a: Any, axis: Any = None, *options: Any, **named: Any) -> Any:
    """Return the product along some axes."""
    return reduce(np.multiply, a, axis, *options, **named)


@implements(np.max, np.amax)
def max_(a: Any, axis: Any = None, *options: Any, **named: Any) -> Any:
    """Return the greatest element along some axes, or NaN if there is one."""
    return reduce(np.maximum, a, axis, None, *options, **named)


@implements(np.min, np.amin)
def min_(a: Any, axis: Any = None, *options: Any, **named: Any) -> Any:
    """Return the least element along some axes, or NaN if there is one."""
    return reduce(np.minimum, a, axis, None, *options, **named)


@implements(np.any)
def any_(a: Any, axis: Any = None, *options: Any, **named: Any) -> Any:
    """Tell whether some element is true, along some axes."""
    return reduce(np.logical_or, a, axis, bool, *options, **named)


@implements(np.all)
def all_(a: Any, axis: Any = None, *options: Any, **named: Any) -> Any:
    """Tell whether every element is true, along some axes."""
    return reduce(np.logical_and, a, axis, bool, *options, **named)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Return the number of true elements along some axes."""
    return sum_(cast(_operand(a), scalars.boolean), axis, keepdims=keepdims)


def _count(source: Any, axes: Sequence[int]) -> Any:
    return math.prod(sizes.size_of(source, axis) for axis in axes)


def _average(source: Any, axes: Sequence[int], element: Any, count: Any) -> Any:
    """Return the sum along `axes` over `count`, as the class `element`."""
    total = _fold(np.add, _converted(source, element), axes)
    if scalars.kind_of(total._element) not in "fc":
        total = cast(total, scalars.f64)
    return cast(total / count, element)


@implements(np.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False
) -> Any:
    """Return the mean along some axes."""
    source = _operand(a, out)
    axes, element = _axes(source, axis), _result_class(np.mean, "mean", source._element)
    element = element if dtype is None else resolve_element(dtype)
    return _shaped_as(_average(source, axes, element, _count(source, axes)), axes, keepdims)


@implements(np.var)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> Any:
    """Return the variance along some axes, with `ddof` fewer degrees of freedom than elements."""
    source = _operand(a, out)
    axes, element = _axes(source, axis), _result_class(np.var, "variance", source._element)
    element = element if dtype is None else resolve_element(dtype)
    if scalars.kind_of(element) not in "fc":
        raise DTypeError(f"castir does not support a variance in {element.dtype}; use .astype")
    centre = mean(source, axes, dtype)
    offsets = source - _shaped_as(centre, axes, keepdims=len(axes) < source.ndim)
    if offsets.dtype.is_complex:
        squares = map_elements(lambda z: z.real * z.real + z.imag * z.imag, offsets)
    else:
        squares = offsets * offsets
    count = _count(source, axes)
    freedom = sizes.larger(count - sizes.as_size(ddof, "ddof"), 0) if ddof else count
    return _shaped_as(_average(squares, axes, element, freedom), axes, keepdims)


@implements(np.std)
def std(a: Any, *options: Any, **named: Any) -> Any:
    """Return the standard deviation along some axes."""
    return np.sqrt(var(a, *options, **named))


# arith.cmpf's predicates.
_ORDERED, _UNORDERED_OR = 7, {np.greater: 9, np.less: 11}


def _position(beats: Any, a: Any, axis: Any, keepdims: bool) -> Any:
    """Return where the first element is that no other beats. A NaN beats every number."""
    name, start = ("argmax", _lowest) if beats is np.greater else ("argmin", _highest)
    source = as_tensor(a)
    if scalars.kind_of(source._element) in "cV":
        raise DTypeError(f"castir does not support {name} on {source.dtype}")
    axes = _axes(source, axis if axis is None else normalize_axis_index(axis, source.ndim or 1))
    _require_elements(source, axes, f"attempt to get {name} of an empty sequence")
    source, along = (source, axes[0]) if len(axes) == 1 else (source.reshape(-1), 0)
    element = accumulator(source._element)

    def step(x: Any, best: Any, at: Any) -> list[Any]:
        if element.dtype.is_floating_point:
            wins = op(
                "arith.cmpf", x, best, result=scalars.boolean, attributes=_UNORDERED_OR[beats]
            )
            wins &= op("arith.cmpf", best, best, result=scalars.boolean, attributes=_ORDERED)
        else:
            wins = beats(x, best)
        return [select(wins, x, best), select(wins, cast(loop_index(along), scalars.i64), at)]

    shape, every = _others(source, [along]), loops(source.ndim)
    kept = every[:along] + every[along + 1 :]
    inputs = [cast(source, element)]
    firsts = literal(start(element.dtype), element), literal(0, scalars.i64)
    attributes = generic_attributes(source.ndim, [every, kept, kept], [along])
    outputs = [filled(shape, first) for first in firsts]
    _, positions = structured("linalg.generic", inputs, outputs, step, attributes)
    return _shaped_as(scalar(positions), axes, keepdims)


@implements(np.argmax)
def argmax(a: Any, axis: int | None = None, out: None = None, *, keepdims: bool = False) -> Any:
    """Return the position of the first greatest element along an axis, or in the whole array."""
    return _position(np.greater, _operand(a, out), axis, keepdims)


@implements(np.argmin)
def argmin(a: Any, axis: int | None = None, out: None = None, *, keepdims: bool = False) -> Any:
    """Return the position of the first least element along an axis, or in the whole array."""
    return _position(np.less, _operand(a, out), axis, keepdims)
