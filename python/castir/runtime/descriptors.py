"""Arrays as MLIR's memref descriptors and back, for those who run code with an engine of theirs."""

import ctypes
import functools
from typing import Any

from numpy.typing import NDArray

from castir.bridge.arrays import element_shape
from castir.dtypes.core import DType
from castir.dtypes.lookup import dtype as find_dtype
from castir.errors import entry_point
from castir.runtime.foreign import as_array, view_memory
from castir.runtime.support.layout import MAX_RANK


@functools.cache
def ranked_descriptor(rank: int) -> Any:
    """Return the ctypes structure of a ranked memref. Its fields are named as upstream's are."""
    fields: list[tuple[str, Any]] = [
        ("allocated", ctypes.c_void_p),
        ("aligned", ctypes.c_void_p),
        ("offset", ctypes.c_int64),
        ("shape", ctypes.c_int64 * rank),
        ("strides", ctypes.c_int64 * rank),
    ]
    return type(f"MemRefDescriptor{rank}D", (ctypes.Structure,), {"_fields_": fields})


class UnrankedDescriptor(ctypes.Structure):
    """An unranked memref: a rank, and the address of a ranked descriptor."""

    _fields_ = (("rank", ctypes.c_int64), ("descriptor", ctypes.c_void_p))


def _stride(d: DType) -> int:
    size = d.numpy.itemsize
    # LLVM pads a vector to a power of two.
    return size if d.numpy.subdtype is None else 1 << (size - 1).bit_length()


@entry_point
def to_descriptor(array: object, dtype: object = None, *, ranked: bool = True) -> Any:
    """Return the ctypes memref descriptor of an array. It shares the memory and keeps it alive.

    `dtype` is needed only for lanes, where the last axis is to be read as one vector.

    >>> import numpy as np
    >>> descriptor = to_descriptor(np.zeros((2, 3), "float32").T)
    >>> list(descriptor.shape), list(descriptor.strides)
    ([3, 2], [1, 3])
    """
    view = as_array(array)
    if view is None:
        raise TypeError(f"expected an array, got {type(array).__name__}")
    d = find_dtype(view.dtype if dtype is None else dtype)
    if find_dtype(view.dtype) is not find_dtype(d.numpy.base):
        raise TypeError(f"the array has the dtype {view.dtype}, not {d}; use astype or view")
    if not view.dtype.isnative or not view.flags.aligned:
        cause = "data is not aligned" if view.dtype.isnative else "byte order is not native"
        raise ValueError(f"the array's {cause}; pass array.astype('{d.element}')")
    shape, stride = element_shape(view, d), _stride(d)
    splits_lanes = view.ndim > len(shape) and view.strides[-1] != view.itemsize
    steps = view.strides[: len(shape)]
    if view.size and (
        splits_lanes or any(s % stride for s, n in zip(steps, shape, strict=True) if n > 1)
    ):
        raise ValueError(f"the strides {view.strides} are not whole elements of {stride} bytes")
    data = view.ctypes.data
    result = ranked_descriptor(len(shape))(data, data, 0, shape, tuple(s // stride for s in steps))
    result.owner, result.dtype, result.writable = view, d, view.flags.writeable
    if not ranked:
        inner, result = result, UnrankedDescriptor(len(shape), ctypes.addressof(result))
        result.owner, result.dtype, result.writable = inner, d, inner.writable
    return result


@entry_point
def from_descriptor(descriptor: Any, dtype: object = None) -> NDArray[Any]:
    """Return an array over the memory of a ctypes descriptor, ranked or not, or a pointer to one.

    It takes upstream's descriptors too. The array keeps the descriptor alive, and frees nothing.

    >>> import numpy as np
    >>> from_descriptor(to_descriptor(np.arange(4)[::-2], ranked=False))
    array([3, 1])
    """
    owner = descriptor
    while isinstance(descriptor, ctypes._Pointer):
        descriptor = descriptor.contents
    if not isinstance(descriptor, ctypes.Structure):
        raise TypeError(f"expected a ctypes memref descriptor, got {type(descriptor).__name__}")
    if dtype is None and (dtype := getattr(descriptor, "dtype", None)) is None:
        raise TypeError("this descriptor does not know its dtype; pass one")
    address, rank = ctypes.addressof(descriptor), (ctypes.sizeof(descriptor) - 24) // 16
    if hasattr(descriptor, "descriptor"):
        address, rank = descriptor.descriptor, descriptor.rank
    if not address or not 0 <= rank <= MAX_RANK:
        raise ValueError("the descriptor is not filled in")
    d = find_dtype(dtype)
    if _stride(known := getattr(descriptor, "dtype", d)) != _stride(d):
        raise TypeError(f"the descriptor's elements are {known}, which has another size than {d}")
    return read_descriptor(
        address, rank, d, _stride(d), owner, getattr(descriptor, "writable", True)
    )


def read_descriptor(
    address: int, rank: int, d: DType, stride: int, owner: object, writable: bool
) -> NDArray[Any]:
    """Return an array over the memory that the ranked descriptor at `address` describes."""
    fields = ranked_descriptor(rank).from_address(address)
    shape = list(fields.shape)
    if not fields.aligned and 0 not in shape:
        raise ValueError("the descriptor is not filled in: its data pointer is null")
    data = (fields.aligned or 0) + fields.offset * stride
    return view_memory(data, d, shape, [n * stride for n in fields.strides], owner, writable)
