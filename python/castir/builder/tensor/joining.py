"""Joins arrays along an axis."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir
from numpy.lib.array_utils import normalize_axis_index

from castir.builder import scalars, sizes
from castir.builder.annotations import resolve_element
from castir.builder.casts import cast
from castir.builder.numpy_functions import implements
from castir.builder.tensor.broadcasting import show
from castir.builder.tensor.indexing import with_unit_axes
from castir.builder.tensor.value import as_tensor, tensor_op, with_dims
from castir.dtypes import result_type


def _parts(name: str, arrays: Sequence[Any]) -> list[Any]:
    parts = [as_tensor(array) for array in arrays]
    if not parts:
        raise ValueError(f"need at least one array to {name}")
    return parts


def _require_agreement(name: str, parts: Sequence[Any], free: int | None) -> list[int | None]:
    """Return the static sizes of arrays that must have one shape but for the axis `free`."""
    shapes = [part._dims for part in parts]
    found = [set(dims) - {None} for dims in zip(*shapes, strict=False)]
    differ = any(len(static) > 1 for axis, static in enumerate(found) if axis != free)
    if differ or len(set(map(len, shapes))) > 1:
        raise ValueError(f"cannot {name} arrays of the shapes {' and '.join(map(show, shapes))}")
    return [next(iter(static), None) for static in found]


@implements(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0, *, dtype: Any = None) -> Any:
    """Join arrays along one of their axes."""
    parts = _parts("concatenate", arrays)
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    if not parts[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, parts[0].ndim)
    dims = _require_agreement("concatenate", parts, axis)
    if dtype is None:
        element = scalars.scalar_class(result_type(*(part.dtype for part in parts)))
    else:
        element = resolve_element(dtype)
        for part in parts:
            if not np.can_cast(part.dtype.numpy, element.dtype.numpy, "same_kind"):
                raise TypeError(f"cannot concatenate {part.dtype} as {element.dtype}; use .astype")
    shape = [sizes.size_of(parts[0], at) if size is None else size for at, size in enumerate(dims)]
    shape[axis] = functools.reduce(operator.add, (sizes.size_of(part, axis) for part in parts))
    operands = [
        with_dims(cast(part, element), [*dims[:axis], part._dims[axis], *dims[axis + 1 :]])
        for part in parts
    ]
    attributes = {"dim": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), axis)}
    return tensor_op("tensor.concat", operands, shape, element, attributes)


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0, *, dtype: Any = None) -> Any:
    """Join arrays of one shape along a new axis."""
    parts = _parts("stack", arrays)
    _require_agreement("stack", parts, None)
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    return concatenate([with_unit_axes(part, [axis]) for part in parts], axis, dtype=dtype)


def _with_rank(part: Any, least: int) -> Any:
    return with_unit_axes(part, range(least - part.ndim))


@implements(np.hstack)
def hstack(tup: Sequence[Any]) -> Any:
    """Join arrays side by side."""
    parts = [_with_rank(part, 1) for part in _parts("concatenate", tup)]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@implements(np.vstack)
def vstack(tup: Sequence[Any]) -> Any:
    """Join arrays one above another."""
    return concatenate([_with_rank(part, 2) for part in _parts("concatenate", tup)])
