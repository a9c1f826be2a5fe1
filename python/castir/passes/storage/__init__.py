"""`castir-lower-storage`: gives memrefs the layout of NumPy's arrays.

A bool or sub-byte element takes a byte. An element of several bytes or lanes, which LLVM would pad
and align, becomes a last axis.
"""

from castir.passes.storage.lowering import lower_storage

__all__ = ["lower_storage"]
