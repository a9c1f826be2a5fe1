"""`astype`."""

import warnings
from typing import Any

import numpy as np
from mlir import ir

from castir.arrays import kernels
from castir.arrays.running import PARALLEL_SIZE, Array, run_in_parts, to_array
from castir.builder import low_precision
from castir.builder.constants import operand
from castir.dialect import Rounding
from castir.dtypes import DType
from castir.dtypes import dtype as find_dtype
from castir.errors import DTypeError, at_user_line
from castir.runtime.foreign import as_array

# For conversions that have run before: by the classes of the two NumPy dtypes and the options.
_known: dict[tuple[Any, ...], kernels.Kernel] = {}
# Below this many elements, the order of the loops does not matter.
_CACHED_SIZE = 4096


def astype(
    x: Any,
    dtype: Any,
    *,
    saturate: bool = False,
    rounding: Rounding | str = "nearest_even",
    random_bits: Any = None,
    rng: Any = None,
    out: Any = None,
) -> Any:
    """Convert an array, a number or an IR value to `dtype`, as `x.astype` does in ml_dtypes.

    `saturate` turns what is out of range into the nearest finite value. `rounding` applies to
    floats: "nearest_even", "toward_zero" or "stochastic". The last takes `random_bits`, integers
    of 8, 16 or 32 bits, or for arrays draws them from `rng`, a NumPy generator or a seed.

    >>> astype(np.array([0.3, 500.0]), "float8_e4m3fn").tolist()
    [0.3125, nan]
    >>> astype([0.3, 500.0], "float8_e4m3fn", saturate=True, rounding="toward_zero").tolist()
    [0.28125, 448.0]
    """
    try:
        target = find_dtype(dtype)
        is_number = False
        if type(x) is not np.ndarray:
            is_number = isinstance(x, np.generic | int | float | complex)
            x = operand(x) if isinstance(x, ir.Value) else to_array(x)
        if target.kind not in "cb" and find_dtype(x.dtype).is_complex:
            message = f"converting {x.dtype} to {target} discards the imaginary part"
            warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
        if isinstance(x, np.ndarray) and out is None and random_bits is None and rng is None:
            source, numpy, flags = x.dtype, target.numpy, x.flags
            strided_rank = 0 if flags.forc else x.ndim
            kernel = _known.get((type(source), type(numpy), saturate, rounding, strided_rank))
            if kernel and source.isnative and flags.aligned:
                result = np.empty_like(x, numpy)
                if strided_rank:
                    _run_strided(kernel, x, result)
                elif x.size < PARALLEL_SIZE:
                    kernel(x.ravel("K"), result.ravel("K"))
                else:
                    run_in_parts(kernel, x.ravel("K"), result.ravel("K"))
                return result[()] if is_number else result
        how = Rounding(rounding), bool(saturate)
        if not isinstance(x, ir.Value) and not isinstance(random_bits, ir.Value):
            result = _astype_array(x, target, *how, random_bits, rng, out)
            return result[()] if is_number and out is None else result
        if rng is not None or (out is not None and not isinstance(out, ir.Value)):
            raise TypeError("an IR value takes random_bits and not rng, and only a MemRef as out")
        converted = low_precision.astype(x, target, *how, random_bits)
        if out is None:
            return converted
        _check_out(out, target)
        out[...] = converted
        return out
    except Exception as error:
        at_user_line(error)
        raise


def _check_out(out: Any, target: DType) -> None:
    if find_dtype(out.dtype) is not target:
        raise DTypeError(f"out must have the dtype {target}, not {find_dtype(out.dtype)}")


def _astype_array(
    x: Any, target: DType, rounding: Rounding, saturate: bool, random_bits: Any, rng: Any, out: Any
) -> Any:
    array = to_array(x)
    source, bits, others = find_dtype(array.dtype), None, []
    if rng is not None and (random_bits is not None or rounding is not Rounding.stochastic):
        raise ValueError("rng is for rounding='stochastic' without random_bits")
    if rounding is Rounding.stochastic and random_bits is None:
        random_bits = np.random.default_rng(rng).integers(
            1 << 32, size=array.shape, dtype=np.uint32
        )
    if random_bits is not None:
        others = [np.broadcast_to(to_array(random_bits), array.shape)]
        bits = find_dtype(others[0].dtype)
    low_precision.check_conversion(source, target, rounding, bits)

    destination = None if out is None else _destination(out, array.shape, target)
    result = destination
    if result is None or not _is_direct(result, array, *others):
        result = np.empty_like(array, target.numpy)
    arrays = [array, result, *others]
    is_flat = all(a.flags.c_contiguous for a in arrays) or all(a.flags.f_contiguous for a in arrays)
    strided_rank = 0 if is_flat else array.ndim
    kernel = kernels.converter(source, target, rounding, saturate, bits, strided_rank)
    if bits is None:
        key = type(array.dtype), type(result.dtype), saturate, rounding.value, strided_rank
        _known[key] = kernel
    if is_flat:
        run_in_parts(kernel, *(a.ravel("K") for a in arrays))
    else:
        _run_strided(kernel, *arrays)

    if destination is None:
        return result
    if result is not destination:
        destination[...] = result
    return out


def _run_strided(kernel: kernels.Kernel, *arrays: Array) -> None:
    result = arrays[1]
    if result.size < _CACHED_SIZE or (result.flags.c_contiguous and result.size < PARALLEL_SIZE):
        kernel(*arrays)
        return
    # The loops follow the result's memory. Axes of one element go last but for the innermost,
    # where they neither hinder vectors nor leave the threads nothing to share.
    long = [axis for axis in range(result.ndim) if result.shape[axis] > 1]
    long.sort(key=lambda axis: -abs(result.strides[axis]))
    order = [*long[:-1], *(axis for axis in range(result.ndim) if axis not in long), long[-1]]
    run_in_parts(kernel, *(array.transpose(order) for array in arrays))


def _destination(out: Any, shape: tuple[int, ...], target: DType) -> Array:
    destination = as_array(out)
    if destination is None:
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    _check_out(destination, target)
    if destination.shape != shape:
        raise ValueError(f"out must have the shape {shape}, not {destination.shape}")
    if not destination.flags.writeable:
        raise ValueError("out is read-only")
    return destination


def _is_direct(out: Array, *inputs: Array) -> bool:
    """Tell whether a kernel can write straight to `out` while it reads `inputs`."""
    is_regular = not any(stride % out.itemsize for stride in out.strides)
    overlaps = any(np.may_share_memory(out, array) for array in inputs)
    return is_regular and out.flags.aligned and out.dtype.isnative and not overlaps
