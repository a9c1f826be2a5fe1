"""Stores into every element of a MemRef: `x[:] = y` and `x += y`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from castir.builder.constants import operand
from castir.builder.control import fori_loop
from castir.builder.elementwise import apply, class_of, plan_for
from castir.builder.memref import MemRef, constant_memref, storable
from castir.builder.primitives import select
from castir.builder.scope import require
from castir.builder.values import Array


def _for_each(target: MemRef, body: Callable[[tuple[Any, ...]], None]) -> None:
    extents = tuple(target.shape)

    def nest(indices: tuple[Any, ...]) -> None:
        if len(indices) == len(extents):
            body(indices)
        else:
            fori_loop(0, extents[len(indices)], lambda i: nest((*indices, i)))

    nest(())


def _reader(source: Any, target: MemRef) -> Callable[[Sequence[Any]], Any]:
    """Return the function from an index of `target` to the element of `source` that goes there."""
    if isinstance(source, np.ndarray):
        source = constant_memref(source)
    elif isinstance(source, MemRef) and source is not target:
        source = source.copy()  # NumPy reads it whole before it writes, in case they overlap.
    elif not isinstance(source, Array):
        return lambda _: source
    extra = source.ndim - target.ndim
    message = f"cannot broadcast the shape {source.shape} to {target.shape}"
    stretches: list[Any] = []
    for axis, size in enumerate(source.shape):
        wanted = 1 if axis < extra else target.shape[axis - extra]
        stretch = False if size is wanted else size == 1
        fits = stretch is True or size is wanted or stretch | (size == wanted)
        if fits is False:
            raise ValueError(message)
        if fits is not True:
            require(fits, ValueError, message)
        stretches.append(True if axis < extra else stretch)

    def read(indices: Sequence[Any]) -> Any:
        own = (*[0] * extra, *indices)[-source.ndim :] if source.ndim else ()
        return source[tuple(map(_index, stretches, own))]

    return read


def _index(stretch: Any, index: Any) -> Any:
    if isinstance(stretch, bool):
        return 0 if stretch else index
    return select(stretch, 0, index)


def _source(value: Any) -> Any:
    return operand(np.array(value) if isinstance(value, (list, tuple)) else value)


def assign(target: MemRef, value: Any) -> None:
    """Store `value`, broadcast and cast, in the whole of `target`."""
    if value is target:
        return
    source = _source(value)
    if not isinstance(source, (Array, np.ndarray)):
        source = storable(source, target._element)
    read = _reader(source, target)
    _for_each(target, lambda indices: target.__setitem__(indices, read(indices)))


def update_in_place(target: MemRef, ufunc: np.ufunc, value: Any) -> None:
    """Store `ufunc(target, value)` in `target`, which must be able to hold its kind."""
    source = _source(value)
    (result,) = plan_for(ufunc, (target._element, class_of(source)), False).outputs
    if not np.can_cast(result.dtype.numpy, target.dtype.numpy, "same_kind"):
        raise TypeError(
            f"cannot store the {result.dtype} result of {ufunc.__name__} in place in a MemRef of "
            f"{target.dtype}"
        )
    read = _reader(source, target)
    _for_each(target, lambda at: target.__setitem__(at, apply(ufunc, target[at], read(at))))
