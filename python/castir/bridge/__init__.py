"""Dtypes as MLIR types and arrays as MLIR attributes, both ways."""

from castir.bridge import attribute_casters as attribute_casters  # Registers them.
from castir.bridge.constants import from_attr, to_attr, to_dense_array, type_of
from castir.bridge.types import register_dtype, to_mlir

__all__ = ["from_attr", "register_dtype", "to_attr", "to_dense_array", "to_mlir", "type_of"]
