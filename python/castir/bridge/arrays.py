"""Users' data as NumPy arrays of a given dtype: rounded if need be, never wrapped or clipped."""

import functools
import importlib
import math
import sys
from typing import Any

import numpy as np

from castir.dtypes import DType, dtype
from castir.dtypes.core import integer_range
from castir.errors import DTypeError

Array = np.ndarray[tuple[Any, ...], np.dtype[Any]]

# Exact supersets that NumPy itself computes on, since ml_dtypes lacks some casts between its types.
_WIDE = {"i": np.int8, "u": np.uint8, "f": np.float32, "c": np.complex64}


class RangeError(DTypeError, OverflowError):
    """A value does not fit its dtype. NumPy raises OverflowError for that, so it is one too."""


def as_array(value: object) -> Array:
    """Return `value` as an array. Python ints that NumPy would round stay exact, as objects."""
    if isinstance(value, np.ndarray | np.generic):
        if np.any(getattr(value, "_mask", False)):
            raise ValueError("a constant cannot have masked elements; call filled() first")
        return np.asarray(value)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        # Through bytes, since torch converts none of ml_dtypes' types.
        flat = value.detach().cpu().resolve_conj().resolve_neg().flatten().contiguous()
        data: Array = flat.view(torch.uint8).numpy()
        return data.view(dtype(value).numpy).reshape(value.shape)
    array = np.asarray(value)
    if (
        array.dtype == np.float64
        and isinstance(value, list | tuple)
        and (abs(array) >= 2**53).any()
    ):
        objects = np.array(value, dtype=object)
        if any(isinstance(x, int | np.integer) for x in objects.flat):
            return objects
    if array.dtype.kind in "OSU" and not isinstance(value, int | list | tuple):
        raise DTypeError(f"expected a number or an array of numbers, got {value!r:.80}")
    return array


def natural_dtype(array: Array) -> DType:
    """Return the dtype of `array`; one of Python ints is 64 bits wide."""
    if array.dtype != object:
        return dtype(array.dtype)
    _require_numbers(array)
    if all(isinstance(x, int | np.integer) for x in array.flat):
        return dtype("uint64" if (array >= 2**63).any() and (array >= 0).all() else "int64")
    return dtype(complex if any(map(np.iscomplexobj, array.flat)) else float)


def _require_numbers(objects: Array) -> None:
    for item in objects.flat:
        if not isinstance(item, int | float | complex | np.number):
            raise DTypeError(f"expected a number or an array of numbers, got {item!r:.80}")


def element_shape(array: Array, d: DType) -> tuple[int, ...]:
    """Return the shape of `array` in elements of `d`: NumPy holds whole-byte lanes as an axis."""
    if d.numpy.subdtype is None:
        return array.shape
    if array.shape[-1:] != (d.lanes,):
        raise DTypeError(f"{d} needs a last axis of {d.lanes}, but the shape is {array.shape}")
    return array.shape[:-1]


def convert(array: Array, d: DType) -> Array:
    """Return the values of `array` as `d`, in any byte order, or raise if one does not fit."""
    target = d if d.numpy.subdtype is None else d.element
    source = None if array.dtype == object else dtype(array.dtype)
    if source is target:
        return array
    if not target.is_scalar or not (source is None or source.is_scalar):
        hint = "ct.pack, ct.unpack, ct.quantize and ct.dequantize convert; view reinterprets"
        raise DTypeError(f"cannot make {d} from {source or 'Python objects'} data: {hint}")
    if source is None:
        values = _from_objects(array, target)
    elif array.dtype.isbuiltin == 2 or not array.dtype.isnative:
        values = native_order(array)
        if values.dtype.isbuiltin == 2:
            values = values.astype(_WIDE[source.kind])
    else:
        values = array
    if values.dtype.kind == "c" and not target.is_complex:
        _require(values.imag == 0, values, target, "the imaginary part would be lost")
        values = values.real
    with np.errstate(all="ignore"):
        if target.component is not None:
            parts = [_to_float(x, target.component) for x in (values.real, values.imag)]
            return np.stack(parts, axis=-1).view(target.numpy)[..., 0]
        if target.is_floating_point:
            return _to_float(values, target)
        return _to_integer(values, target)


def native_order(array: Array) -> Array:
    """Return `array` in this machine's byte order, bit for bit."""
    if array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _finfo(d: DType) -> Any:
    # NumPy's own dtypes must not cost the import of ml_dtypes.
    return (np if d.numpy.isbuiltin == 1 else importlib.import_module("ml_dtypes")).finfo(d.numpy)


@functools.cache
def plain_range(d: DType) -> tuple[float, float]:
    """Return bounds within which a Python number fits a real dtype with no further check."""
    if not d.is_floating_point:
        held = integer_range(d)
        return held[0], held[-1]
    # No further than f64 holds every integer, so that an int is rounded only once.
    info = _finfo(d)
    return max(float(info.min), -(2.0**53)), min(float(info.max), 2.0**53)


def _from_objects(array: Array, target: DType) -> Array:
    _require_numbers(array)
    if target.kind in "biu":
        _require([x == x.real // 1 for x in array.flat], array, target, "it is not whole")
        return np.array([int(x.real) for x in array.flat], dtype=object).reshape(array.shape)
    wide = np.complex128 if any(map(np.iscomplexobj, array.flat)) else np.float64
    try:
        return array.astype(np.result_type(wide, (target.component or target).numpy))
    except (OverflowError, ValueError):
        raise RangeError(f"an integer does not fit {target}: it is out of range") from None


def _to_integer(values: Array, target: DType) -> Array:
    low, high = plain_range(target)
    if values.dtype.kind == "f":
        whole = np.isfinite(values) & (np.trunc(values) == values)
        _require(whole, values, target, "it is not whole")
    # As Python ints, since a comparison in floats would round the bounds.
    for extreme in (values.min(), values.max()) if values.size else ():
        if not low <= int(extreme) <= high:
            raise RangeError(f"{_show(extreme)} does not fit {target}, which holds {low} to {high}")
    if target.value_bits < 8:
        values = values.astype(np.int8)
    return values.astype(target.numpy)


def _to_float(values: Array, target: DType) -> Array:
    result = values.astype(target.numpy)
    form = target.float_format
    if form is None or (form.has_nan and form.signed and np.isfinite(result).all()):
        return result
    if not form.has_nan:
        _require(~np.isnan(values), values, target, "the format has no NaN")
    if not form.has_infinity:
        _require(~np.isinf(values), values, target, "the format has no infinity")
    if not form.signed:
        _require(~(values < 0), values, target, "the format has no sign")
    if not form.has_zero:
        _require(values != 0, values, target, "the format has no zero")
    largest = _finfo(target).max
    fits = np.isfinite(result) | ~np.isfinite(values)
    if not form.has_nan:
        # These formats saturate: refuse what would have rounded to the next power of two.
        limit = (float(largest) + 2 ** math.ceil(math.log2(largest))) / 2
        fits = (values > -limit) & (values < limit)
    _require(fits, values, target, f"the largest value is {float(largest):g}")
    return result


def _require(fits: Any, values: Array, target: DType, reason: str) -> None:
    if not np.all(fits):
        raise RangeError(f"{_show(values.flat[np.argmin(fits)])} does not fit {target}: {reason}")


def _show(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    return str(value)
