"""The arrays behind a tensor, and conversion to and from lists of entries."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from castir.dtypes import DType
from castir.taco.formats import Format, compressed, dense
from castir.taco.precision import Array, cast
from castir.taco.sorting import Entries, sort_entries, sum_runs

Shape: TypeAlias = tuple[int, ...]

NARROW_LIMIT = 2**31 - 1
AXIS_LIMIT = 2**62
_CACHE_LINE = 64


class Storage:
    """A tensor's entries, level by level, sorted and without duplicates.

    A position in a dense level is its parent's position times the level's size, plus the
    coordinate. A compressed level has two of `indices`: its parent's position `p` owns the
    positions `starts[p]` to `starts[p + 1]`, whose coordinates are in the second. The positions of
    the last level index `values`. All of `indices` are int32, or all are int64.

    Nothing here writes to a storage once it is made. Its `indices` are trusted unless it
    `is_shared` with a SciPy matrix, whose owner may.
    """

    __slots__ = ("dtype", "format", "indices", "is_shared", "is_wide", "shape", "values")

    def __init__(
        self, shape: Shape, fmt: Format, dtype: DType, values: Array, indices: Sequence[Array] = ()
    ) -> None:
        self.shape, self.format, self.dtype = shape, fmt, dtype
        self.values, self.indices = values, indices
        self.is_wide = bool(indices) and indices[0].itemsize == 8
        self.is_shared = False

    def __reduce__(self) -> tuple[Any, ...]:
        state = (None, {"is_shared": self.is_shared})
        return Storage, (self.shape, self.format, self.dtype, self.values, self.indices), state

    def entries(self) -> Entries:
        """Return the stored entries in the order of the levels. The arrays may be its own."""
        arrays, count = iter(self.indices), 1
        columns: list[Array] = []
        for mode, axis in zip(self.format.modes, self.format.ordering, strict=True):
            lengths: Array | int = self.shape[axis]
            if mode is dense:
                own = np.tile(np.arange(self.shape[axis] if count else 0), count)
            else:
                starts = next(arrays)
                lengths, own = np.diff(starts), next(arrays)[: starts[-1]]
            columns, count = [*(np.repeat(column, lengths) for column in columns), own], len(own)
        return [columns[level] for level in np.argsort(self.format.ordering)], self.values[:count]

    def nonzeros(self) -> Entries:
        """Return the entries, without the zeros that a dense last level is filled with."""
        if self.format.is_dense and self.shape:
            array = self.to_array()
            columns = np.nonzero(array)
            return list(columns), array[columns]
        columns_, values = self.entries()
        if self.format.modes[-1:] != (dense,):
            return columns_, values
        kept = np.flatnonzero(values)
        return [column[kept] for column in columns_], values[kept]

    def to_array(self) -> Array:
        """Return all the elements: a view if every level is dense."""
        ordering = self.format.ordering
        if not self.format.is_dense:
            columns, values = self.entries()
            array = allocate(math.prod(self.shape), values.dtype).reshape(self.shape)
            array[tuple(columns)] = values
            return array
        array = self.values.reshape([self.shape[axis] for axis in ordering])
        return array.transpose(sorted(range(len(ordering)), key=ordering.__getitem__))


def allocate(count: int, dtype: np.dtype[Any] | type) -> Array:
    """Return `count` zeros. Where NumPy would call the size invalid, this is out of memory too."""
    if count >= 2**56:
        raise MemoryError(f"cannot allocate {count} elements; use compressed levels")
    return np.zeros(count, dtype)


def index_dtype(*extents: int) -> type:
    """Return the narrowest type for coordinates and positions up to `extents`."""
    return np.int32 if max(extents, default=0) < NARROW_LIMIT else np.int64


def from_array(array: Array, fmt: Format, dtype: DType) -> Storage:
    """Return a copy of `array` in the dense format `fmt`."""
    # Rows that start on a cache line take fewer of them.
    spare = np.empty(array.size * dtype.itemsize + _CACHE_LINE, np.uint8)
    skipped = -spare.ctypes.data % _CACHE_LINE
    storage = Storage(
        array.shape, fmt, dtype, spare[skipped : skipped - _CACHE_LINE].view(dtype.numpy)
    )
    storage.to_array()[...] = array
    return storage


def pack(shape: Shape, fmt: Format, dtype: DType, entries: Entries) -> Storage:
    """Store entries that are in range, in any order, in new arrays. Duplicates are summed."""
    sizes = [shape[axis] for axis in fmt.ordering]
    columns, values = sort_entries(sizes, [entries[0][axis] for axis in fmt.ordering], entries[1])
    # For each level, whether an entry differs from the one before in it or in a level above.
    is_first = np.zeros(len(values), bool)
    is_first[:1] = True
    changes = list(itertools.accumulate(columns, _changes, initial=is_first))
    if not changes[-1].all():
        kept = changes[-1]
        values = sum_runs(values, kept, dtype)
        columns, changes = ([array[kept] for array in arrays] for arrays in (columns, changes))
    index = index_dtype(len(values), *sizes)
    indices: list[Array] = []
    # The level above has `count` positions. Those in use are `parents`, and the entries of each
    # begin at `firsts`.
    count, parents, firsts = 1, np.zeros(min(len(values), 1), np.intp), np.flatnonzero(changes[0])
    for level, (mode, size) in enumerate(zip(fmt.modes, sizes, strict=True)):
        is_last = level == fmt.order - 1
        if is_last:
            own, children = columns[level], firsts
        else:
            children, firsts = firsts, np.flatnonzero(changes[level + 1])
            own, children = columns[level][firsts], np.searchsorted(firsts, children)
        lengths = np.diff(children, append=len(own))
        if mode is compressed:
            starts = allocate(count + 1, index)
            starts[parents + 1] = lengths
            indices += [np.cumsum(starts, out=starts), own.astype(index)]
            count, parents = len(own), np.arange(0 if is_last else len(own))
        else:
            count, parents = count * size, np.repeat(parents * size, lengths) + own
    stored = cast(values, dtype)
    if fmt.modes[-1:] != (compressed,):
        filled = allocate(count, dtype.numpy)
        filled[parents] = stored
        return Storage(shape, fmt, dtype, filled, indices)
    is_own = not np.may_share_memory(stored, entries[1])
    return Storage(shape, fmt, dtype, stored if is_own else stored.copy(), indices)


def _changes(above: Array, column: Array) -> Array:
    changed = above.copy()
    changed[1:] |= column[1:] != column[:-1]
    return changed
