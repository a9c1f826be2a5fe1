"""Moves Vectors to and from memory."""

import operator
from typing import Any

import numpy as np
from mlir import ir

from castir.builder import sizes
from castir.builder.casts import cast
from castir.builder.constants import operand
from castir.builder.memref import MemRef, constant_memref
from castir.builder.primitives import select
from castir.builder.scope import is_building, make
from castir.builder.tensor.value import Tensor, segments
from castir.builder.vector import Vector, static_shape, vector_type


def _keys(array: Any, index: Any) -> tuple[Any, ...]:
    keys = index if isinstance(index, tuple) else (index,)
    if len(keys) != array.ndim or not keys:
        raise IndexError(f"lanes start at one element, so {array.ndim} indices, not {len(keys)}")
    return keys


def _past_the_end(start: int, lanes: int, size: int) -> IndexError:
    return IndexError(
        f"{lanes} lanes from index {start} are out of bounds for an axis of size {size}"
    )


def _starts(array: Any, index: Any, lanes: int, is_masked: bool) -> list[Any]:
    *outer, last = _keys(array, index)
    start, size = sizes.as_size(last), array._dims[-1]
    if type(start) is int and start < 0:
        start = sizes.position(array, len(outer), start)
    if not is_masked and type(start) is int and size is not None and start + lanes > size:
        raise _past_the_end(start, lanes, size)
    places = [sizes.position(array, axis, key) for axis, key in enumerate(outer)]
    return [sizes.as_value(place) for place in (*places, start)]


def _mask(mask: Any, lanes: int) -> Any:
    vector = Vector(mask)
    if vector.dtype != "bool" or vector.shape != (lanes,):
        raise TypeError(f"the mask must be {lanes} bools, not {vector.shape} of {vector.dtype}")
    return vector


def _is_dense(array: Any) -> bool:
    """Tell whether the last axis is known to have no gaps, as `vector.load` needs."""
    if not isinstance(array, MemRef):
        return False
    return bool(ir.MemRefType(array.type).get_strides_and_offset()[0][-1] == 1)


def _transfer(array: Any, *counts: int) -> dict[str, Any]:
    return {
        "permutation_map": ir.AffineMapAttr.get(ir.AffineMap.get_minor_identity(array.ndim, 1)),
        "in_bounds": ir.Attribute.parse("[true]"),
        "operandSegmentSizes": segments(*counts),
    }


def _numpy_places(array: Any, index: Any, lanes: int, mask: Any) -> tuple[Any, Any]:
    """Return the lanes that are in use, and the key of their elements in a NumPy array."""
    *outer, start = map(operator.index, _keys(array, index))
    size = array.shape[-1]
    used = np.arange(lanes) if mask is None else np.flatnonzero(_mask(mask, lanes))
    places = used + (start + size if start < 0 else start)
    if start < -size or (places >= size).any():
        raise _past_the_end(start, lanes, size)
    return used, (*outer, places)


def load(source: Any, index: Any, lanes: int, mask: Any, fill: Any) -> Any:
    """Return `Vector.load(source, index, lanes, mask=mask, fill=fill)`."""
    if not is_building():
        used, key = _numpy_places(source, index, lanes, mask)
        loaded = (
            np.zeros(lanes, source.dtype) if fill is None else np.full(lanes, fill, source.dtype)
        )
        loaded[used] = source[key]
        return loaded
    array = constant_memref(source) if isinstance(source, np.ndarray) else operand(source)
    if not isinstance(array, (MemRef, Tensor)):
        raise TypeError(f"a Vector is loaded from a MemRef or a Tensor, not {source!r:.80}")
    shaped = vector_type(array._element, static_shape([lanes]))
    starts = _starts(array, index, shaped.dims[0], mask is not None)
    if mask is None and _is_dense(array):
        return make(shaped, "vector.load", (array, *starts))
    padding = make(array._element, "ub.poison", ()) if not _is_dense(array) else None
    if mask is None:
        attributes = _transfer(array, 1, len(starts), 1, 0)
        return make(shaped, "vector.transfer_read", (array, *starts, padding), attributes)
    mask = _mask(mask, shaped.dims[0])
    fill = np.zeros((), array.dtype.numpy)[()] if fill is None else operand(fill)
    others = Vector.broadcast(cast(fill, array._element), shaped.dims)
    if padding is None:
        return make(shaped, "vector.maskedload", (array, *starts, mask, others))
    attributes = _transfer(array, 1, len(starts), 1, 1)
    loaded = make(shaped, "vector.transfer_read", (array, *starts, padding, mask), attributes)
    return select(mask, loaded, others)


def store(value: Any, target: Any, index: Any, mask: Any) -> None:
    """Do `Vector.store(value, target, index, mask=mask)`."""
    vector = Vector(value)
    if vector.ndim != 1:
        raise ValueError(f"a Vector of shape {vector.shape} is stored one row at a time")
    if not is_building():
        used, key = _numpy_places(target, index, len(vector), mask)
        target[key] = vector[used].astype(target.dtype)
        return
    if not isinstance(target, MemRef):
        raise TypeError(f"a Vector is stored in a MemRef, not in {target!r:.80}")
    vector = cast(vector, target._element)
    starts = _starts(target, index, len(vector), mask is not None)
    masks = [] if mask is None else [_mask(mask, len(vector))]
    if not _is_dense(target):
        attributes = _transfer(target, 1, 1, len(starts), len(masks))
        make(None, "vector.transfer_write", (vector, target, *starts, *masks), attributes)
    elif masks:
        make(None, "vector.maskedstore", (target, *starts, *masks, vector))
    else:
        make(None, "vector.store", (vector, target, *starts))
