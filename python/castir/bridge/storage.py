"""The bytes that MLIR stores for an array, and back.

They are NumPy's, in row-major order, but for three things: an f80 has no padding, the unused bits
of a sub-byte element are zero, and a dense attribute packs one-bit elements eight to a byte.
"""

import math

import numpy as np

from castir.bridge.arrays import Array, native_order
from castir.dtypes import DType

_F80_BYTES = 10


def _has_f80(d: DType) -> bool:
    return d.kind in "fc" and (d.component or d).value_bits == 80


def _is_sub_byte(d: DType) -> bool:
    """Tell whether each byte holds one value that does not fill it."""
    return d.value_bits < 8 and not (d.is_packed or d.is_block)


def stored_size(d: DType) -> int:
    """Return the bytes of one element, where it is not bit-packed."""
    return d.lanes * d.value_bits // 8 if _has_f80(d) else d.itemsize


def encode(array: Array, d: DType) -> Array:
    """Return the stored bytes of `array`, which has dtype `d`. They may share its memory."""
    data = np.ascontiguousarray(native_order(array)).reshape(-1).view(np.uint8)
    if _has_f80(d):
        return np.ascontiguousarray(data.reshape(-1, 16)[:, :_F80_BYTES]).reshape(-1)
    # ml_dtypes leaves the upper bits of a sub-byte element unspecified; MLIR compares raw bytes.
    if _is_sub_byte(d) and data.size and data.max() >> d.value_bits:
        return _low_bits(data, d)
    return data


def _low_bits(data: Array, d: DType) -> Array:
    if d.is_bool:
        return np.not_equal(data, 0).view(np.uint8)
    return data & np.uint8((1 << d.value_bits) - 1)


def decode(data: Array, d: DType) -> Array:
    """Return a new, flat array of `d` from stored bytes."""
    if _has_f80(d):
        padded = np.zeros((data.size // _F80_BYTES, 16), np.uint8)
        padded[:, :_F80_BYTES] = data.reshape(-1, _F80_BYTES)
        data = padded.reshape(-1)
    else:
        data = _low_bits(data, d) if _is_sub_byte(d) else data.copy()
    return data.view(d.numpy.base)


def encode_splat(one: Array, d: DType) -> Array:
    """Return the bytes of a dense attribute that repeats one element."""
    data = encode(one, d)
    # MLIR knows a one-bit splat by a byte of equal bits.
    return data * np.uint8(255) if d.value_bits == 1 else data


def encode_dense(array: Array, d: DType) -> Array:
    """Return the bytes of a dense attribute."""
    data = encode(array, d)
    if d.value_bits == 1:
        return np.packbits(data, bitorder="little")
    size = stored_size(d)
    # MLIR finds a splat too, but with one memcmp for each element.
    if data.size > 4096 and size in (1, 2, 4, 8):
        words = data.view(f"u{size}")
        if words[0] == words[words.size // 2] == words[-1] and words.min() == words.max():
            return data[:size]
    return data


def decode_dense(data: Array, d: DType, shape: tuple[int, ...], is_splat: bool) -> Array:
    """Return a new array from the bytes of a dense attribute."""
    if is_splat:
        element = decode(data[:1] & 1 if d.value_bits == 1 else data, d)
        return np.broadcast_to(element.reshape(()), shape).copy()
    if d.value_bits == 1:
        bits = np.unpackbits(data, count=math.prod(shape), bitorder="little")
        return bits.view(d.numpy).reshape(shape)
    return decode(data, d).reshape(shape)
