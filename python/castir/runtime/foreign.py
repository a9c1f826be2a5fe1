"""NumPy views of memory that others hold: torch, DLPack, buffers and bare addresses."""

import ctypes
import sys
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from castir.dtypes.core import DType
from castir.dtypes.lookup import dtype as find_dtype
from castir.runtime.linker import capsule_pointer

# From dlpack.h.
_HOST_DEVICES = (1, 3, 11)  # The CPU, and the pinned host memory of CUDA and ROCm.
_DEVICE_NAMES = {
    2: "CUDA",
    4: "OpenCL",
    7: "Vulkan",
    8: "Metal",
    10: "ROCm",
    13: "CUDA",
    14: "oneAPI",
}
_READ_ONLY, _IS_COPY, _SUB_BYTE_PADDED = 1, 2, 4


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


def view_memory(
    address: int,
    d: DType,
    shape: Sequence[int],
    byte_strides: Sequence[int] | None,
    owner: object,
    writable: bool,
) -> NDArray[Any]:
    """Return an array over the memory at `address`, which keeps `owner` alive."""
    if not address and 0 in shape:
        return np.empty(shape, d.numpy)
    interface = {
        "version": 3,
        "data": (address, not writable),
        "shape": tuple(shape),
        "strides": None if byte_strides is None else tuple(byte_strides),
        "typestr": f"|V{d.numpy.itemsize}",
    }
    raw = np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=owner))
    return raw.view(d.numpy) if d.numpy.subdtype is None else raw[..., None].view(d.numpy.base)


def as_array(source: object) -> NDArray[Any] | None:
    """Return a plain array over the memory of `source`, or None if it is no kind of array."""
    if isinstance(source, np.ndarray):
        if type(source) is not np.ndarray and np.any(getattr(source, "_mask", False)):
            raise ValueError("the array has masked elements; call filled() first")
        return np.asarray(source)
    if isinstance(source, np.generic | int | float | complex):
        return None
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(source, torch.Tensor):
        return _from_torch(torch, source)
    if hasattr(source, "__dlpack__"):
        return _from_dlpack(source)
    try:
        return np.asarray(memoryview(source))  # type: ignore[arg-type]
    except TypeError:
        return np.asarray(source) if hasattr(source, "__array_interface__") else None


def _off_host(device: object) -> ValueError:
    return ValueError(
        f"the tensor is on the device {device}, and compiled code runs on the CPU; "
        "copy it from the GPU or other device first"
    )


def _from_torch(torch: Any, tensor: Any) -> NDArray[Any]:
    if not tensor.is_cpu:
        raise _off_host(tensor.device)
    if tensor.layout is not torch.strided:
        raise ValueError(f"the tensor has the layout {tensor.layout}; call to_dense() first")
    # Autograd would not see a write, and one to the values of a lazy conjugate would be lost.
    is_read_only = tensor.requires_grad or tensor.is_conj() or tensor.is_neg()
    if is_read_only:
        tensor = tensor.detach().resolve_conj().resolve_neg()
    numpy = find_dtype(tensor.dtype).numpy
    if numpy.isbuiltin == 1:
        array: NDArray[Any] = tensor.numpy()
    else:
        array = tensor.view(getattr(torch, f"int{8 * numpy.itemsize}")).numpy().view(numpy)
    if is_read_only:
        array.flags.writeable = False
    return array


def _from_dlpack(source: Any) -> NDArray[Any]:
    device = int(source.__dlpack_device__()[0]) if hasattr(source, "__dlpack_device__") else 1
    if device not in _HOST_DEVICES:
        raise _off_host(_DEVICE_NAMES.get(device, f"of DLPack type {device}"))
    try:
        capsule = source.__dlpack__(max_version=(1, 1))
    except TypeError:
        capsule = source.__dlpack__()
    # The capsule stays unconsumed, so its own destructor releases the tensor.
    try:
        managed = _DLManagedTensorVersioned.from_address(
            capsule_pointer(capsule, b"dltensor_versioned")
        )
    except ValueError:
        # As in NumPy: a tensor from before DLPack 1.0 cannot say that it may be written.
        tensor, flags = _DLTensor.from_address(capsule_pointer(capsule, b"dltensor")), _READ_ONLY
    else:
        if managed.major != 1:
            raise ValueError(f"DLPack {managed.major} is not supported; castir reads version 1")
        tensor, flags = managed.tensor, managed.flags
    if tensor.device_type not in _HOST_DEVICES:
        raise _off_host(
            _DEVICE_NAMES.get(tensor.device_type, f"of DLPack type {tensor.device_type}")
        )
    d = DType.from_dlpack((tensor.code, tensor.bits, tensor.lanes))
    if d.bits * d.lanes % 8 and not flags & _SUB_BYTE_PADDED:
        raise ValueError(f"the tensor has {d} packed into bytes; export it with lanes, as {d}x2")
    rank = tensor.ndim
    strides = [n * d.itemsize for n in tensor.strides[:rank]] if tensor.strides else None
    address, writable = tensor.data + tensor.byte_offset, not flags & (_READ_ONLY | _IS_COPY)
    return view_memory(address, d, tensor.shape[:rank], strides, (capsule, source), writable)
