"""Getting users' data into a kernel, and sharing large arrays among threads."""

import itertools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from castir.arrays.kernels import Kernel
from castir.bridge.arrays import native_order
from castir.runtime.foreign import as_array
from castir.runtime.threads import run_parallel, thread_count

Array: TypeAlias = NDArray[Any]

# Below this many elements, waking a thread costs more than it saves.
PARALLEL_SIZE = 1 << 19
_PARTS_PER_THREAD = 4  # So that a thread that starts late takes fewer.


def to_array(source: object) -> Array:
    """Return anything array-like as an aligned array in native byte order, if possible a view."""
    array = source if type(source) is np.ndarray else as_array(source)
    if array is None:
        array = np.asarray(source)
    array = native_order(array)
    return array if array.flags.aligned else array.copy()


def run_in_parts(kernel: Kernel, *arrays: Array) -> None:
    """Run `kernel` on arrays whose first axes correspond, each a multiple of the shortest."""
    size = max(array.size for array in arrays)
    if size < PARALLEL_SIZE or (threads := thread_count()) == 1:
        kernel(*arrays)
        return
    length = min(map(len, arrays))
    parts = min(threads * _PARTS_PER_THREAD, 2 * size // PARALLEL_SIZE, length)
    bounds = [length * part // parts for part in range(parts + 1)]
    calls = [
        tuple(array[len(array) // length * start : len(array) // length * stop] for array in arrays)
        for start, stop in itertools.pairwise(bounds)
    ]
    run_parallel(kernel, calls)
