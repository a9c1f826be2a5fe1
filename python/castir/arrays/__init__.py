"""Conversions of whole arrays. Inside a `ct.func` the same functions take values."""

from castir.arrays.converting import astype
from castir.arrays.grouping import dequantize, pack, quantize, unpack

__all__ = ["astype", "dequantize", "pack", "quantize", "unpack"]
