"""Applies a function of scalars to each element of arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.builder.casts import cast, imag, real
from castir.builder.constants import element_of, operand, strong
from castir.builder.memref import MemRef
from castir.builder.tensor.broadcasting import broadcast_shape, show, stretched, with_units
from castir.builder.tensor.structured import Body, generic_attributes
from castir.builder.tensor.value import as_tensor, empty, snapshot
from castir.builder.values import Array, Scalar


def map_elements(function: Callable[..., Any], *operands: Any) -> Any:
    """Return the Tensor of `function` of each element of the operands, broadcast together.

    Numbers and scalars reach the function as they are. If it returns a tuple, so does this.
    """
    if function in (real, imag) and isinstance(operands[0], MemRef):
        operands = (snapshot(operands[0], may_be_view=operands[0].dtype.is_complex),)
    given = {id(x): x for x in operands if isinstance(x, (Array, np.ndarray))}
    tensors = {key: as_tensor(x) for key, x in given.items()}
    shapes = [tensor.shape for tensor in tensors.values()]
    tensors = {key: with_units(tensor, shapes) for key, tensor in tensors.items()}
    inputs = [tensors[id(x)] for x in operands if id(x) in tensors]
    shape = broadcast_shape(inputs)
    if shape is None:
        shown = " and ".join(show(x._dims) for x in inputs)
        raise ValueError(f"operands could not be broadcast together with shapes {shown}")
    is_tuple = False

    def on_elements(*elements: Any) -> list[Any]:
        nonlocal is_tuple
        each = map(_strong, elements)
        outcome = function(*(next(each) if id(x) in tensors else x for x in operands))
        is_tuple = isinstance(outcome, tuple)
        return [_strong(operand(x)) for x in (outcome if is_tuple else [outcome])]

    with Body(inputs) as body:
        yielded = body.trace(on_elements)
        outputs = [empty(shape, value._element) for value in yielded]
        if _is_copy(body.block, yielded):
            results = body.finish("linalg.copy", inputs, outputs)
        else:  # Not linalg.add and its like: later versions of MLIR have dropped them.
            maps = [stretched(x._dims, shape) for x in (*inputs, *outputs)]
            attributes = generic_attributes(len(shape), maps)
            results = body.finish("linalg.generic", inputs, outputs, attributes)
    return tuple(results) if is_tuple else results[0]


def _strong(number: Any) -> Any:
    """Return an element with the type that it has in an array."""
    if isinstance(number, ir.Value) and not isinstance(number, Scalar):
        return number
    return cast(number, strong(element_of(number)))


def _is_copy(block: ir.Block, yielded: Sequence[Any]) -> bool:
    is_bare = len(yielded) == len(block.arguments) == len(block.operations) == 1
    return is_bare and bool(ir.Value.__eq__(yielded[0], block.arguments[0]))
