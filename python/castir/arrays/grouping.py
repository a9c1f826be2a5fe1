"""`pack`, `unpack`, `quantize` and `dequantize`: they work along the last axis."""

from typing import Any

import numpy as np
from mlir import ir

from castir.arrays import kernels
from castir.arrays.converting import astype
from castir.arrays.running import Array, run_in_parts, to_array
from castir.builder import low_precision
from castir.dtypes import DType, float32, float64
from castir.dtypes import dtype as find_dtype
from castir.errors import DTypeError, entry_point

# Packed bytes are one stream of bits, whatever the lanes, so kernels take this many at a time.
_RUN = 64


@entry_point
def pack(x: Any, lanes: int | None = None) -> Any:
    """Pack sub-byte elements into bytes, low bits first, by default the fewest that fill them.

    >>> packed = pack(astype([1, 2, -1, 0], "int4"))
    >>> find_dtype(packed), packed.tobytes().hex()
    (ct.dtype('int4x2'), '210f')
    """
    if isinstance(x, ir.Value):
        return low_precision.pack(x, lanes)
    array = to_array(x)
    element = find_dtype(array.dtype)
    packed = low_precision.packed_dtype(element, lanes)
    result = np.empty(low_precision.joined_shape(array.shape, packed), packed.numpy)
    run = element.with_lanes(_RUN)
    _in_runs(kernels.joiner(element, run), array, element, result, run)
    return result


@entry_point
def unpack(x: Any) -> Any:
    """Give each lane of packed bytes an element of its own: the inverse of `pack`."""
    if isinstance(x, ir.Value):
        return low_precision.unpack(x)
    array = to_array(x)
    low_precision.check_group(packed := find_dtype(array.dtype), is_block=False)
    element = packed.element
    result = np.empty(low_precision.split_shape(array.shape, packed), element.numpy)
    run = element.with_lanes(_RUN)
    _in_runs(kernels.splitter(run, element), array, run, result, element)
    return result


def _in_runs(kernel: kernels.Kernel, x: Array, source: DType, out: Array, target: DType) -> None:
    """Run a kernel on every whole run of elements, then on the rest padded to one."""
    given, made = (array.ravel().view(np.uint8) for array in (x, out))
    takes, gives = (d.itemsize * _RUN // d.lanes for d in (source, target))
    runs = len(given) // takes
    arrays = given[: runs * takes].view(source.numpy), made[: runs * gives].view(target.numpy)
    run_in_parts(kernel, *arrays)
    if rest := len(given) % takes:
        padded, last = np.zeros(takes, np.uint8), np.empty(gives, np.uint8)
        padded[:rest] = given[-rest:]
        kernel(padded.view(source.numpy), last.view(target.numpy))
        made[runs * gives :] = last[: len(made) - runs * gives]


@entry_point
def quantize(x: Any, format: Any) -> Any:
    """Quantize each 32 elements to one block of an OCP MX format, such as "mxfp4".

    >>> blocks = quantize(np.linspace(0, 24, 64), "mxfp4")
    >>> blocks.shape, blocks.nbytes, dequantize(blocks)[[1, 31, 63]].tolist()
    ((2,), 34, [0.0, 12.0, 24.0])
    """
    if isinstance(x, ir.Value):
        return low_precision.quantize(x, format)
    array = to_array(x)
    source = find_dtype(array.dtype)
    block = low_precision.block_dtype(source, format)
    result = np.empty(low_precision.joined_shape(array.shape, block), block.numpy)
    if not source.is_floating_point or source.bits > 64:
        array, source = astype(array, float64), float64
    run_in_parts(kernels.joiner(source, block), array.ravel(), result.ravel())
    return result


@entry_point
def dequantize(x: Any, dtype: Any = float32) -> Any:
    """Return the values of MX blocks, in float32 or rounded from that to another float."""
    target = find_dtype(dtype)
    if not (target.is_scalar and target.is_floating_point):
        raise DTypeError(f"cannot dequantize to {target}: it gives floats")
    if isinstance(x, ir.Value):
        return low_precision.dequantize(x, target)
    array = to_array(x)
    low_precision.check_group(block := find_dtype(array.dtype), is_block=True)
    if target.bits > 64:  # A vector of long doubles has no gaps, and an array of them does.
        return astype(dequantize(array), target)
    result = np.empty(low_precision.split_shape(array.shape, block), target.numpy)
    run_in_parts(kernels.splitter(block, target), array.ravel(), result.ravel())
    return result
