"""Tensors, and NumPy's whole-array operations as linalg on them."""

from castir.builder.tensor.mapping import map_elements
from castir.builder.tensor.value import Tensor

__all__ = ["Tensor", "map_elements"]
