"""SciPy's matrices as storage, without copies.

The owner of a matrix can write to its arrays at any time, so they are checked at each use.
"""

import importlib
import itertools
from types import ModuleType
from typing import Any

import numpy as np

from castir.builder import constant, index, minimum
from castir.errors import DTypeError
from castir.runtime.jit import jit
from castir.runtime.threads import run_parallel, thread_count
from castir.syntax import func
from castir.taco.conversion import reformat
from castir.taco.formats import Format, csc, csr
from castir.taco.precision import element_dtype
from castir.taco.storage import Storage, pack

PARALLEL_WORK = 200_000
"""With fewer stored elements, waking a thread takes longer than the work."""

_ROWS_IN_CACHE = 2048
_CANONICAL, _UNSORTED, _BAD_STARTS, _BAD_COORDINATE = range(4)
_FAULTS = {
    _BAD_STARTS: "indptr must rise from 0 to at most the length of indices and data",
    _BAD_COORDINATE: "one of its indices is out of range",
}


def scipy_module(name: str) -> ModuleType:
    """Import a part of SciPy, which is optional."""
    try:
        return importlib.import_module(f"scipy.{name}")
    except ImportError as error:
        raise ImportError(f"this needs SciPy: pip install 'castir[sparse]' ({error})") from None


@jit(boundscheck=False)
def _inspect(
    starts: Any, coordinates: Any, first: index, last: index, room: index, size: index
) -> index:
    """Return the worst that is true of the rows from `first` to `last`."""
    state = index(_CANONICAL)
    for top in range(first, last, _ROWS_IN_CACHE):
        bottom = minimum(index(top) + _ROWS_IN_CACHE, last)
        state = max(
            state, _inspect_rows(starts, coordinates, index(top), index(bottom), room, size)
        )
    return state


@func
def _inspect_rows(
    starts: Any, coordinates: Any, top: index, bottom: index, room: index, size: index
) -> index:
    start, stop = starts[top].astype(index), starts[bottom].astype(index)
    is_bad = (start < 0) | (stop > room)
    for row in range(top, bottom):
        is_bad |= starts[row] > starts[row + 1]
    if is_bad:
        return index(_BAD_STARTS)
    if start == stop:
        return index(_CANONICAL)
    # Rows are sorted if the coordinates fall only where a row begins. One loop over all of them
    # vectorises, as a loop a row would not.
    least = most = coordinates[start]
    falls = constant(0, starts.dtype)
    for at in range(start + 1, stop):
        least, most = min(least, coordinates[at]), max(most, coordinates[at])
        falls += coordinates[at] <= coordinates[at - 1]
    if least < 0 or most.astype(index) >= size:
        return index(_BAD_COORDINATE)
    for row in range(top, bottom):
        at = starts[row].astype(index)
        if start < at < starts[row + 1].astype(index):
            falls -= coordinates[at] <= coordinates[at - 1]
    return index(_CANONICAL if falls == 0 else _UNSORTED)


def checked(storage: Storage) -> Storage:
    """Return a storage that can be trusted for now, or raise if its indices are corrupt."""
    if not storage.is_shared:
        return storage
    (starts, coordinates), values = storage.indices, storage.values
    rows, room = len(starts) - 1, min(len(coordinates), len(values))
    size = storage.shape[storage.format.ordering[1]]
    if room < PARALLEL_WORK:
        state = _inspect(starts, coordinates, 0, rows, room, size)
    else:
        tasks = thread_count()
        spans = itertools.pairwise(rows * task // tasks for task in range(tasks + 1))
        state = max(
            run_parallel(_inspect, [(starts, coordinates, *span, room, size) for span in spans])
        )
    if state > _UNSORTED or starts[0]:
        raise ValueError(f"the SciPy matrix is corrupt: {_FAULTS.get(state, _FAULTS[_BAD_STARTS])}")
    if (count := starts[-1]) != len(values) or count != len(coordinates):
        values, coordinates = values[:count], coordinates[:count]
    view = Storage(storage.shape, storage.format, storage.dtype, values, (starts, coordinates))
    return pack(view.shape, view.format, view.dtype, view.entries()) if state else view


def from_scipy(matrix: Any, fmt: Format, copy: bool) -> Storage:
    """Return the storage of a SciPy matrix, which shares its arrays if they are canonical."""
    if not scipy_module("sparse").issparse(matrix) or matrix.ndim != 2:
        raise TypeError(f"expected a SciPy sparse matrix, got {matrix!r:.80}")
    dtype, shape = element_dtype(matrix.dtype), tuple(map(int, matrix.shape))
    if matrix.format not in ("csr", "csc"):
        listed = matrix.tocoo()
        for column, size in zip(listed.coords, shape, strict=True):
            if len(column) != len(listed.data) or ((column < 0) | (column >= size)).any():
                raise ValueError(f"the SciPy matrix is corrupt: {_FAULTS[_BAD_COORDINATE]}")
        return pack(shape, fmt, dtype, (list(listed.coords), listed.data))
    own = csr if matrix.format == "csr" else csc
    given = (matrix.indptr, matrix.indices, matrix.data)
    if any(array.ndim != 1 for array in given) or len(given[0]) != shape[own.ordering[0]] + 1:
        raise ValueError("the SciPy matrix is corrupt: its arrays do not fit its shape")
    if any(array.dtype.kind not in "iu" for array in given[:2]):
        raise ValueError("the SciPy matrix is corrupt: its indices are not integers")
    integer = np.int32 if given[0].dtype == given[1].dtype == np.int32 else np.int64
    *indices, values = (
        np.require(np.array(array, copy=copy or None), wanted, ["C", "A"]).view()
        for array, wanted in zip(given, (integer, integer, dtype.numpy), strict=True)
    )
    shared = Storage(shape, own, dtype, values, indices)
    shared.is_shared = True
    trusted = checked(shared)
    if own is not fmt:
        return reformat(trusted, fmt)
    return shared if not copy and trusted.indices[0] is indices[0] else trusted


def to_scipy(storage: Storage, fmt: Format) -> Any:
    """Return a SciPy array that shares the arrays of `storage`, or of a converted copy."""
    if len(storage.shape) != 2:
        raise ValueError(f"SciPy's matrices have 2 axes, and this tensor has {len(storage.shape)}")
    dtype = storage.dtype
    if dtype.numpy.type.__module__ != "numpy" or dtype == "float16":
        raise DTypeError(f"SciPy's matrices cannot hold {dtype}; assign to a float32 tensor first")
    trusted = checked(storage)
    if storage.format is fmt:
        storage.is_shared = True
    else:
        trusted = reformat(trusted, fmt)
    sparse = scipy_module("sparse")
    make = sparse.csr_array if fmt is csr else sparse.csc_array
    return make((trusted.values, *trusted.indices[::-1]), shape=storage.shape)
