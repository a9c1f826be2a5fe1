"""Gives an array's elements another shape or order of axes. On a MemRef the result is a view."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from castir.builder import sizes
from castir.builder.memref import MemRef
from castir.builder.numpy_functions import implements
from castir.builder.scope import require
from castir.builder.tensor.broadcasting import (
    conflict,
    note_assumption,
    show,
    stretched,
    with_units,
)
from castir.builder.tensor.indexing import expand, is_same_size, reassociation, take
from castir.builder.tensor.memory import is_evenly_spaced, reshaped_view
from castir.builder.tensor.structured import filled, generic_attributes, loops, moved
from castir.builder.tensor.value import as_tensor, empty, snapshot, tensor_op, with_dims

implements(np.take)(take)
implements(np.size)(lambda a, axis=None: product(a.shape) if axis is None else a.shape[axis])


def _viewable(a: Any) -> Any:
    return a if isinstance(a, MemRef) else as_tensor(a)


def product(factors: Sequence[Any]) -> Any:
    """Return the product of some sizes, which is static if they are or if one is 0."""
    static = math.prod(size for size in factors if type(size) is int)
    dynamic = sizes.dynamic_sizes(factors)
    if not static or not dynamic:
        return static
    total = math.prod(dynamic[1:], start=dynamic[0])
    return total if static == 1 else total * static


def _without_common(old: Sequence[Any], new: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Drop the dynamic sizes that two shapes share, so that what is left may be static."""
    left, right = list(old), []
    for size in new:
        shared = [at for at, other in enumerate(left) if other is size and type(size) is not int]
        if shared:
            del left[shared[0]]
        else:
            right.append(size)
    return left, right


def _resolve(source: Any, requested: Any) -> list[Any]:
    """Return a new shape for `source` with its -1 worked out, and check the number of elements."""
    given = requested if isinstance(requested, (Sequence, np.ndarray)) else [requested]
    shape = [sizes.as_size(size, "a size") for size in given]
    dims = sizes.static_sizes(shape)
    if dims.count(-1) > 1:
        raise ValueError("can only specify one unknown dimension")
    known = sizes.as_shape([size for size, dim in zip(shape, dims, strict=True) if dim != -1])
    message = f"cannot reshape an array of shape {show(source._dims)} into {show(dims)}"

    def check(condition: Any) -> None:
        if condition is False:
            raise ValueError(message)
        if condition is not True:
            require(condition, ValueError, message)

    for size in sizes.dynamic_sizes(known):
        check(size > 0 if -1 in dims else size >= 0)
    own, others = _without_common(source.shape, known)
    if isinstance(source, MemRef) and len(known) > 1 and sizes.dynamic_sizes(others):
        # A product that wraps round would give a view that reaches past the memory.
        check(math.prod(known, start=1.0) < 2.0**63)
    old, new = product(own), product(others)
    if -1 not in dims:
        if not is_same_size(old, new):
            check(product(source.shape) == product(known))
    elif is_same_size(new, 1):
        shape[dims.index(-1)] = old
    else:
        check(not is_same_size(new, 0) and old % new == 0)
        shape[dims.index(-1)] = old // new
    return shape


@implements(np.reshape)
def reshape(a: Any, shape: Any, order: str = "C") -> Any:
    """Return the elements, in row-major order, in a new shape. One size may be -1."""
    if order != "C":
        raise TypeError(f"castir does not support order={order!r}; transpose first")
    source = _viewable(a)
    new = _resolve(source, shape)
    if len(new) == source.ndim and all(map(is_same_size, source.shape, new)):
        return source
    if isinstance(source, MemRef):
        if is_evenly_spaced(source):
            return reshaped_view(source, new)
        source = snapshot(source, may_be_view=True)
    return _regroup(source, new)


def _shared(old: Sequence[Any], new: Sequence[Any], most: int) -> int:
    """Return how many sizes two shapes start with in common."""
    return next((n for n in range(most) if not is_same_size(old[n], new[n])), most)


def _regroup(source: Any, new: Sequence[Any]) -> Any:
    """Merge the axes in which two shapes differ, and split them again."""
    old, element, dims = list(source.shape), source._element, sizes.static_sizes(new)
    if 0 in dims or 0 in source._dims:
        return empty(new, element)
    if not new:
        units = with_dims(source, [1] * len(old))
        return tensor_op("tensor.collapse_shape", [units], [], element, reassociation([]))
    if not old:
        return with_dims(expand(source, [], [1] * len(new)), dims)
    most = min(len(old), len(new)) - 1
    head = _shared(old, new, most)
    tail = _shared(old[::-1], new[::-1], most - head)

    def groups(rank: int) -> list[range]:
        alone = [range(axis, axis + 1) for axis in range(rank)]
        return [*alone[:head], range(head, rank - tail), *alone[rank - tail :]]

    def merged(shape: Sequence[Any]) -> list[Any]:
        return [product(shape[group.start : group.stop]) for group in groups(len(shape))]

    if len(old) > head + tail + 1:
        attributes = reassociation(groups(len(old)))
        source = tensor_op("tensor.collapse_shape", [source], merged(old), element, attributes)
    if len(new) == head + tail + 1:
        return with_dims(source, dims)
    return expand(with_dims(source, sizes.static_sizes(merged(new))), groups(len(new)), new)


@implements(np.ravel)
def ravel(a: Any) -> Any:
    """Return the elements in one axis."""
    source = _viewable(a)
    if isinstance(source, MemRef) and not is_evenly_spaced(source, by_one=True):
        source = snapshot(
            source, may_be_view=True
        )  # Unlike reshape, ravel never gives a strided view.
    return reshape(source, -1)


def flatten(a: Any) -> Any:
    """Return a copy of the elements in one axis."""
    return reshape(copy(a), -1)


@implements(np.copy)
def copy(a: Any) -> Any:
    """Return a new array with the same elements."""
    if isinstance(a, MemRef):
        return a.copy()
    source = as_tensor(a)
    return moved("linalg.copy", source, tuple(source.shape))


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    """Return the array with its axes permuted, by default reversed."""
    source = _viewable(a)
    order = normalize_axis_tuple(range(source.ndim)[::-1] if axes is None else axes, source.ndim)
    if len(order) != source.ndim:
        raise ValueError(f"the axes {axes} do not match an array of {source.ndim} dimensions")
    if order == tuple(range(source.ndim)):
        return source
    if isinstance(source, MemRef):
        return source.transpose(order)
    shape = [sizes.size_of(source, axis) for axis in order]
    permutation = {"permutation": ir.DenseI64ArrayAttr.get(list(order))}
    return moved("linalg.transpose", source, shape, permutation)


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    """Return the array with two axes exchanged."""
    order = list(range(a.ndim))
    first, second = (normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(a, order)


@implements(np.matrix_transpose)
def matrix_transpose(a: Any) -> Any:
    """Return the array with its last two axes exchanged."""
    return swapaxes(a, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    """Return the array with some axes moved to new places."""
    # The sizes of a probe that holds nothing say where each axis goes.
    return transpose(a, np.moveaxis(np.empty(range(a.ndim)), source, destination).shape)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    """Return the array with new axes of size 1."""
    rank = a.ndim + (len(axis) if isinstance(axis, (tuple, list)) else 1)
    new = normalize_axis_tuple(axis, rank)
    return _viewable(a)[(*(None if at in new else slice(None) for at in range(rank)), ...)]


@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    """Return the array without some axes of size 1, by default all of them."""
    source = _viewable(a)
    if axis is None and None in source._dims:
        raise ValueError(f"which sizes of {show(source._dims)} are 1 is not known; give the axis")
    units = [at for at, size in enumerate(source._dims) if size == 1]
    dropped = units if axis is None else normalize_axis_tuple(axis, source.ndim)
    message = "cannot select an axis to squeeze out which has size not equal to one"
    for at in dropped:
        if conflict(source._dims[at], 1):
            raise ValueError(message)
        if source._dims[at] is None:
            require(source.shape[at] == 1, ValueError, message)
    return source[(*(0 if at in dropped else slice(None) for at in range(source.ndim)), ...)]


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    """Return the array with the order of some axes reversed, by default all."""
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return _viewable(m)[tuple(slice(None, None, -1 if at in axes else 1) for at in range(m.ndim))]


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Any:
    """Return the Tensor that repeats `array` to fill a shape."""
    source = snapshot(array, may_be_view=True) if isinstance(array, MemRef) else as_tensor(array)
    return stretch(source, sizes.as_shape(shape))


def stretch(source: Any, shape: Sequence[Any]) -> Any:
    """Broadcast a Tensor to a shape."""
    source = with_units(source, [shape])
    dims, added = sizes.static_sizes(shape), len(shape) - source.ndim
    pairs = list(zip(source._dims, dims[added:], strict=False))
    message = f"cannot broadcast the shape {show(source._dims)} to {show(dims)}"
    if added < 0 or any(own != 1 and conflict(own, wanted) for own, wanted in pairs):
        raise ValueError(message)
    ends = zip(source.shape, shape[added:], strict=True)
    if any(type(own) is not int and own is not wanted for own, wanted in ends):
        note_assumption()
    if not added and all(own != 1 or wanted == 1 for own, wanted in pairs):
        for axis, (own, wanted) in enumerate(zip(source.shape, shape, strict=True)):
            if not is_same_size(own, wanted):
                require(own == wanted, ValueError, f"{message}: the sizes on axis {axis} differ")
        return with_dims(source, dims)
    if not source.ndim:
        return filled(shape, source[()])
    if added and source._dims == dims[added:]:
        attributes = {"dimensions": ir.DenseI64ArrayAttr.get(list(range(added)))}
        return moved("linalg.broadcast", source, shape, attributes)
    maps = [stretched(source._dims, shape), loops(len(shape))]
    return moved("linalg.generic", source, shape, generic_attributes(len(shape), maps))
