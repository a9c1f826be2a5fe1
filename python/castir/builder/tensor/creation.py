"""Makes new Tensors. Outside a builder these functions are NumPy's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from mlir import ir

from castir.builder import scalars, sizes
from castir.builder.annotations import resolve_element
from castir.builder.casts import cast
from castir.builder.constants import element_of, strong, tensor_constant
from castir.builder.control import trip_count
from castir.builder.memref import MemRef, alloc
from castir.builder.numpy_functions import implements
from castir.builder.scope import is_building
from castir.builder.tensor.shapes import stretch
from castir.builder.tensor.structured import filled, tabulated
from castir.builder.tensor.value import as_array, as_tensor
from castir.builder.values import Array, Scalar
from castir.errors import entry_point


def _numpy_dtype(dtype: Any) -> Any:
    return None if dtype is None else resolve_element(dtype).dtype.numpy


@entry_point
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    """Return a Tensor that repeats a number or an array, by default with the dtype of that."""
    if not is_building():
        return np.full(shape, fill_value, _numpy_dtype(dtype))
    value, extents = as_array(fill_value), sizes.as_shape(shape)
    element = strong(element_of(value) if dtype is None else resolve_element(dtype))
    if np.ndim(value):
        return np.copy(stretch(cast(as_tensor(value), element), extents))
    number = value if isinstance(value, Scalar) or not isinstance(value, ir.Value) else value[()]
    return filled(extents, cast(number, element, checked=True))


def _known(number: int, dtype: Any) -> Any:
    """Return 0 or 1 as NumPy has it in a dtype, which may be unable to hold it."""
    return (np.ones if number else np.zeros)((), _numpy_dtype(dtype))[()]


@entry_point
def zeros(shape: Any, dtype: Any = float) -> Any:
    """Return a Tensor of zeros. A size is an int or a `ct.index`."""
    return full(shape, _known(0, dtype))


@entry_point
def ones(shape: Any, dtype: Any = float) -> Any:
    """Return a Tensor of ones."""
    return full(shape, _known(1, dtype))


@entry_point
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    """Return the Tensor of the numbers from `start` up to `stop`. Values must be integers."""
    if stop is None:
        start, stop = 0, start
    if not is_building():
        return np.arange(start, stop, step, dtype=_numpy_dtype(dtype))
    bounds = start, stop, step
    element = scalars.i64 if dtype is None else strong(resolve_element(dtype))
    if not any(isinstance(bound, ir.Value) for bound in bounds):
        # NumPy's floats come from repeated steps, whose rounding only NumPy itself gives.
        if element is not scalars.i64 or not all(type(bound) is int for bound in bounds):
            return tensor_constant(np.arange(*bounds, dtype=_numpy_dtype(dtype)))
    elif dtype is None and any(element_of(as_array(bound)) is scalars.u64 for bound in bounds):
        element = scalars.f64  # What int64 and uint64 promote to.
    if scalars.kind_of(element) == "b":
        raise TypeError("castir does not support arange of bool")
    start, stop, step = (sizes.as_size(bound, "with values, a bound of arange") for bound in bounds)
    first, stride = sizes.static_sizes([start, step])

    def number(position: Any) -> Any:
        position = position if stride == 1 else position * step
        return cast(position if first == 0 else start + position, element)

    return tabulated([sizes.larger(trip_count(start, stop, step), 0)], number)


def array(value: Any, dtype: Any = None) -> Any:
    """Return `np.array(value)` for values: a new MemRef, since it may be stored into."""
    source = as_tensor(value)
    return (source if dtype is None else cast(source, resolve_element(dtype)))._stored()


def asarray(value: Any, dtype: Any = None) -> Any:
    """Return `np.asarray(value)` for values: an array that has the dtype already stays itself."""
    is_kept = isinstance(value, Array) and (
        dtype is None or resolve_element(dtype) is value._element
    )
    return value if is_kept else array(value, dtype)


@implements(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    """Return an array of the kind, shape and dtype of `a` that repeats `fill_value`."""
    shape, dtype = a.shape if shape is None else shape, a._element if dtype is None else dtype
    if not isinstance(a, MemRef):
        return full(shape, fill_value, dtype)
    made = alloc(shape, dtype)
    made[...] = fill_value
    return made


def _like(number: int) -> Callable[..., Any]:
    def like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
        value = _known(number, a._element if dtype is None else dtype)
        return full_like(a, value, value.dtype, shape=shape)

    return like


implements(np.zeros_like, np.empty_like)(_like(0))
implements(np.ones_like)(_like(1))
