"""Gives values the methods of NumPy's arrays, which its scalars have too."""

from collections.abc import Callable
from typing import Any

import numpy as np

from castir.builder.constants import as_operand
from castir.builder.memref import MemRef

# These two register NumPy's functions and attach operators.
from castir.builder.tensor import joining as joining
from castir.builder.tensor import products, reductions, shapes
from castir.builder.tensor import updates as updates
from castir.builder.tensor.indexing import index, refuse_store, take
from castir.builder.tensor.value import Tensor
from castir.builder.values import Numeric
from castir.errors import entry_point


def _reshape(self: Any, *shape: Any, order: str = "C") -> Any:
    """Return the elements in a new shape, given as a tuple or as separate sizes."""
    if not shape:
        raise TypeError("reshape() needs a shape")
    return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)


def _transpose(self: Any, *axes: Any) -> Any:
    """Return the array with its axes permuted, by default reversed."""
    return shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)


def _matmul(x: Any, y: Any) -> Any:
    if as_operand(x) is None or as_operand(y) is None:
        return NotImplemented
    return products.matmul(x, y)


def _matmul_in_place(x: Any, y: Any) -> Any:
    result = products.matmul(x, y)
    updates.require_same_kind("matmul", result._element, x)
    if [size == 1 for size in result._dims] != [size == 1 for size in x._dims]:
        raise ValueError(f"cannot store a product of shape {result.shape} in place in {x.shape}")
    x[...] = result
    return x


def _clip(self: Any, min: Any = None, max: Any = None) -> Any:
    """Return the elements held between two bounds."""
    return np.clip(self, min, max)


_METHODS: dict[str, Callable[..., Any]] = {
    "sum": reductions.sum_,
    "prod": reductions.prod,
    "max": reductions.max_,
    "min": reductions.min_,
    "any": reductions.any_,
    "all": reductions.all_,
    "mean": reductions.mean,
    "var": reductions.var,
    "std": reductions.std,
    "argmax": reductions.argmax,
    "argmin": reductions.argmin,
    "reshape": _reshape,
    "ravel": shapes.ravel,
    "flatten": shapes.flatten,
    "transpose": _transpose,
    "swapaxes": shapes.swapaxes,
    "squeeze": shapes.squeeze,
    "take": take,
    "clip": _clip,
    "round": lambda self, decimals=0: np.round(self, decimals),
    "dot": products.dot,
    "__matmul__": _matmul,
    "__rmatmul__": lambda x, y: _matmul(y, x),
}
_OWN_METHODS: tuple[tuple[type, str, Callable[..., Any]], ...] = (
    (Tensor, "__getitem__", index),
    (Tensor, "__setitem__", refuse_store),
    (Tensor, "copy", shapes.copy),
    (MemRef, "__imatmul__", _matmul_in_place),
)
_PROPERTIES = {
    "T": shapes.transpose,
    "mT": shapes.matrix_transpose,
    "itemsize": lambda self: self.dtype.itemsize,
}


def _install() -> None:
    for name, method in _METHODS.items():
        setattr(Numeric, name, entry_point(method))
    for name, getter in _PROPERTIES.items():
        setattr(Numeric, name, property(entry_point(getter)))
    for cls, name, method in _OWN_METHODS:
        setattr(cls, name, entry_point(method))


_install()
