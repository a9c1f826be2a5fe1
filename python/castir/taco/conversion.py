"""Copies a storage into another format."""

from typing import Any

import numpy as np

from castir.builder import index
from castir.runtime.jit import jit
from castir.taco.formats import Format, compressed, csr, dense
from castir.taco.storage import Storage, allocate, from_array, pack


def reformat(source: Storage, fmt: Format) -> Storage:
    """Return the elements of `source`, whose indices can be trusted, in new arrays."""
    own, shape, dtype = source.format, source.shape, source.dtype
    if fmt.is_dense:
        return from_array(source.to_array(), fmt, dtype)
    rows = shape[fmt.ordering[0]]
    if own.modes == fmt.modes == csr.modes and own is not fmt:
        starts, (_, old) = allocate(rows + 2, source.indices[0].dtype), source.indices
        coordinates, values = np.empty_like(old), np.empty_like(source.values)
        _transpose(*source.indices, source.values, starts, coordinates, values)
        return Storage(shape, fmt, dtype, values, (starts[:-1], coordinates))
    is_listed = own.modes[:2] == (compressed, compressed)
    if is_listed and fmt is Format((dense, *own.modes[1:]), own.ordering):
        _, listed, old, *rest = source.indices
        starts = allocate(rows + 1, old.dtype)
        starts[1:][listed] = np.diff(old)
        indices = [np.cumsum(starts, out=starts), *(array.copy() for array in rest)]
        return Storage(shape, fmt, dtype, source.values.copy(), indices)
    return pack(shape, fmt, dtype, source.nonzeros())


@jit(boundscheck=False)
def _transpose(
    starts: Any, columns: Any, values: Any, new_starts: Any, rows: Any, new_values: Any
) -> None:
    """A counting sort. `new_starts` begins as zeros, and has a spare element at its end."""
    for at in range(columns.shape[0]):
        new_starts[columns[at].astype(index) + 2] += 1
    for column in range(2, new_starts.shape[0]):
        new_starts[column] += new_starts[column - 1]
    # Each column's cursor is one place on, so it ends as the start of the next column.
    for row in range(starts.shape[0] - 1):
        for at in range(starts[row], starts[row + 1]):
            cursor = columns[at].astype(index) + 1
            place = new_starts[cursor]
            new_starts[cursor] = place + 1
            rows[place], new_values[place] = row, values[at]
