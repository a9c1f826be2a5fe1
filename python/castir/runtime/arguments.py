"""The slow path of a call: it converts an argument that the support code declines, or says why."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from castir.bridge import arrays
from castir.dtypes.lookup import find_numpy
from castir.runtime import support
from castir.runtime.foreign import as_array
from castir.runtime.program import Routine
from castir.runtime.signature import Parameter
from castir.runtime.stubs import is_by_value
from castir.runtime.support import layout
from castir.runtime.support.layout import DYNAMIC, PACKED, PLAN_BYTES, SLOT_BYTES, Mismatch

__all__ = ["adapt", "as_array", "to_value", "view_arrays"]

# A number of each kind becomes one of the kinds that it maps to.
_CONVERSIONS = {"b": "biufc", "i": "biufc", "u": "biufc", "f": "fc", "c": "c"}


@functools.cache
def _unbox() -> Callable[..., int]:
    word = ctypes.c_void_p
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object, word, word, word)
    return prototype(support.address("castir_unbox"))


def view_arrays(routine: Routine, given: Sequence[object]) -> list[object]:
    """Put NumPy views in the place of other arrays: often nothing more is needed."""
    values = list(given)
    for index, parameter in enumerate(routine.signature.arguments):
        if type(values[index]) is not np.ndarray and parameter.is_array:
            try:
                values[index] = as_array(values[index])
            except (TypeError, ValueError):  # `adapt` meets it again, and names the argument.
                break
    return values


def adapt(name: str, routine: Routine, plan: bytes, given: Sequence[object]) -> list[object]:
    """Return arguments that fit `plan`, or raise an error that names the one that cannot."""
    scratch = ctypes.create_string_buffer(routine.slot_bytes)
    summary = ctypes.create_string_buffer(8 * len(layout.SUMMARY))
    slots = id(plan) + layout.BYTES_DATA + PLAN_BYTES
    unbox = _unbox()
    values, scattered = list(given), []

    def mismatch(index: int) -> int:
        return unbox(values[index], slots + index * SLOT_BYTES, scratch, summary)

    def refuse(index: int, error: Exception) -> Exception:
        kind = next(
            k for k in (OverflowError, TypeError, ValueError, Exception) if isinstance(error, k)
        )
        parameter = routine.signature.arguments[index]
        return kind(f"{name}() argument {index + 1} ({parameter.name}: {parameter.text}): {error}")

    for index, parameter in enumerate(routine.signature.arguments):
        try:
            if type(values[index]) is not np.ndarray or not parameter.is_array:
                if not parameter.is_array and not mismatch(index):
                    continue
                values[index] = to_value(values[index], parameter)
            if reason := mismatch(index):
                if reason != Mismatch.LAYOUT:
                    raise _explain(Mismatch(reason), values[index], parameter)
                scattered.append(index)
        except (TypeError, ValueError, OverflowError) as error:
            raise refuse(index, error) from None
    # A copy is as good as the array, unless the function could tell the difference.
    for index in scattered:
        array: Any = values[index]
        parameter, stride = routine.signature.arguments[index], routine.places[index].stride
        others: list[Any] = [values[other] for other in routine.written if other != index]
        if index in routine.written:
            obstacle = "the function writes to it"
        elif index in routine.returned:
            obstacle = "the function returns a view of it"
        elif parameter.form == "memref" and any(np.may_share_memory(array, x) for x in others):
            obstacle = "it overlaps an array that the function writes to"
        else:
            values[index], obstacle = packed_copy(array, parameter, stride), "that would not fit"
        if mismatch(index):
            raise refuse(index, _explain_layout(array, parameter, stride, obstacle))
    return values


def packed_copy(array: NDArray[Any], parameter: Parameter, stride: int) -> NDArray[Any]:
    """Return a copy in C order, with `stride` bytes from each element to the next."""
    if stride <= parameter.element.numpy.itemsize:
        return array.copy()
    *shape, lanes = array.shape
    copy = np.empty((*shape, stride // array.itemsize), array.dtype)[..., :lanes]
    copy[...] = array
    return copy


def to_value(value: object, parameter: Parameter) -> Any:
    """Return `value` as an array, or as the NumPy scalar of the parameter's dtype."""
    d = parameter.element
    array = as_array(value)
    if parameter.is_array:
        # NumPy gives a scalar where a 0-d array would be.
        if isinstance(value, np.generic) and parameter.form == "tensor":
            return np.asarray(value)
        if array is None and parameter.form == "tensor" and parameter.shape == ():
            return np.asarray(to_value(value, parameter._replace(form="scalar")))
        if array is None:
            raise TypeError(f"expected an array of {d}, got {type(value).__name__}")
        return array
    if is_by_value(parameter):
        if array is None and isinstance(value, list | tuple) and d.is_scalar:
            return arrays.convert(arrays.as_array(value), d)
        if array is None and not isinstance(value, np.generic):
            raise TypeError(f"expected an array of {d}, got {type(value).__name__}")
        return np.asarray(value) if array is None else array
    if array is None:
        if not isinstance(value, int | float | complex | np.generic):
            if not hasattr(value, "__index__"):
                raise TypeError(f"expected a number, got {type(value).__name__}")
            value = value.__index__()
        array = np.asarray(value)
    if array.ndim:
        raise TypeError(f"expected a number, got an array of shape {array.shape}")
    source = find_numpy(array.dtype)
    kind = "i" if isinstance(value, int) else source.kind if source and source.is_scalar else "V"
    if d.kind not in _CONVERSIONS.get(kind, ""):
        raise TypeError(f"expected {d}, got {source or array.dtype}; convert it yourself")
    return d.numpy.type(arrays.convert(array, d)[()])


def _explain(reason: Mismatch, array: Any, parameter: Parameter) -> Exception:
    d = parameter.element
    sizes = ["?" if size == DYNAMIC else str(size) for size in parameter.shape or ()]
    sizes = ["..."] if parameter.shape is None else sizes
    sizes += map(str, d.numpy.shape)
    shape = f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"
    if reason is Mismatch.RANK:
        return TypeError(
            f"expected rank {len(sizes)}, shape {shape}; got rank {array.ndim}, shape {array.shape}"
        )
    if reason is Mismatch.SHAPE:
        return ValueError(f"expected the shape {shape}, got {array.shape}")
    if reason is Mismatch.READ_ONLY:
        return ValueError("the array is read-only, and the function needs it writable; pass a copy")
    if reason is Mismatch.ALIGNMENT:
        return ValueError(f"the array's data is not aligned for {d}; pass a copy")
    found = find_numpy(array.dtype)
    if found in (d, d.element) and not array.dtype.isnative:
        return ValueError(f"the array's byte order is not native; pass array.astype('{d.element}')")
    wanted = d.element if d.numpy.subdtype else d
    return TypeError(f"expected the dtype {wanted}, got {found or array.dtype}; use astype or view")


def _explain_layout(array: Any, parameter: Parameter, stride: int, obstacle: str) -> Exception:
    if stride > parameter.element.numpy.itemsize:
        wanted = f"{stride} bytes from each vector to the next"
    elif all(given == PACKED for given in parameter.strides):
        wanted = "a C-contiguous layout"
    else:
        strides = (f"k*{stride}" if n == DYNAMIC else str(n * stride) for n in parameter.strides)
        wanted = f"a layout with the byte strides ({', '.join(strides)})"
    return ValueError(
        f"expected {wanted}, got the strides {array.strides}; no copy is made, since {obstacle}"
    )
