"""SciPy's matrices as storage, without copies.

The owner of a matrix can write to its arrays at any time, so they are checked at each use.
"""

import importlib
from types import ModuleType
from typing import Any

import numpy as np

from castir.builder import index
from castir.errors import DTypeError
from castir.runtime.jit import jit
from castir.taco.formats import Format, csc, csr
from castir.taco.precision import element_dtype
from castir.taco.storage import Storage, pack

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
def _inspect(starts: Any, coordinates: Any, room: index, size: index) -> index:
    rows = starts.shape[0] - 1
    count = starts[rows].astype(index)
    is_bad = (starts[0] != 0) | (count > room)
    for row in range(rows):
        is_bad |= starts[row] > starts[row + 1]
    if is_bad:
        return _BAD_STARTS
    if count == 0:
        return _CANONICAL
    # Rows are sorted if the coordinates fall only where a row begins. One loop over all of them
    # vectorises, as a loop a row would not.
    least = most = coordinates[0]
    falls = index(0)
    for at in range(1, count):
        least, most = min(least, coordinates[at]), max(most, coordinates[at])
        falls += (coordinates[at] <= coordinates[at - 1]).astype(index)
    if least < 0 or most.astype(index) >= size:
        return _BAD_COORDINATE
    for row in range(rows):
        first = starts[row].astype(index)
        if 0 < first < starts[row + 1].astype(index):
            falls -= (coordinates[first] <= coordinates[first - 1]).astype(index)
    return _CANONICAL if falls == 0 else _UNSORTED


def checked(storage: Storage) -> Storage:
    """Return a storage that can be trusted for now, or raise if its indices are corrupt."""
    if not storage.is_shared:
        return storage
    starts, coordinates = storage.indices
    size = storage.shape[storage.format.ordering[1]]
    state = int(_inspect(starts, coordinates, min(len(coordinates), len(storage.values)), size))
    if state in _FAULTS:
        raise ValueError(f"the SciPy matrix is corrupt: {_FAULTS[state]}")
    count = starts[-1]
    values, indices = storage.values[:count], (starts, coordinates[:count])
    view = Storage(storage.shape, storage.format, storage.dtype, values, indices)
    return (
        view if state == _CANONICAL else pack(view.shape, view.format, view.dtype, view.entries())
    )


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
        np.require(np.array(array) if copy else array, wanted, "CAE").view()
        for array, wanted in zip(given, (integer, integer, dtype.numpy), strict=True)
    )
    shared = Storage(shape, own, dtype, values, indices)
    shared.is_shared = True
    trusted = checked(shared)
    if own is not fmt:
        return trusted.convert(fmt)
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
        trusted = trusted.convert(fmt)
    sparse = scipy_module("sparse")
    make = sparse.csr_array if fmt is csr else sparse.csc_array
    return make((trusted.values, *trusted.indices[::-1]), shape=storage.shape)
