"""Applies a function of scalars to each element of arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.builder import scalars
from castir.builder.casts import cast
from castir.builder.constants import element_of, operand, strong
from castir.builder.tensor.broadcasting import broadcast_shape, show, stretched, with_units
from castir.builder.tensor.structured import Body, generic_attributes, loops
from castir.builder.tensor.value import as_tensor, empty
from castir.builder.values import Array, Scalar

# linalg's named ops, by the one op that is their body.
_NAMED = {
    inner: f"linalg.{name}"
    for name, bodies in {
        "add": "arith.addf arith.addi complex.add",
        "sub": "arith.subf arith.subi complex.sub",
        "mul": "arith.mulf arith.muli complex.mul",
        "div": "arith.divf",
        "max": "arith.maxsi",
        "min": "arith.minsi",
        "negf": "arith.negf",
        "select": "arith.select",
        "abs": "math.absf",
        "ceil": "math.ceil",
        "floor": "math.floor",
        "exp": "math.exp",
        "log": "math.log",
        "sqrt": "math.sqrt",
        "tanh": "math.tanh",
        "erf": "math.erf",
        "powf": "math.powf",
    }.items()
    for inner in bodies.split()
}


def map_elements(function: Callable[..., Any], *operands: Any) -> Any:
    """Return the Tensor of `function` of each element of the operands, broadcast together.

    Numbers and scalars reach the function as they are. If it returns a tuple, so does this.
    """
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
        maps = [stretched(x._dims, shape) for x in (*inputs, *outputs)]
        is_plain = all(indices == loops(len(shape)) for indices in maps)
        if is_plain and (name := _named_op(body.block, yielded)):
            results = body.finish(name, inputs, outputs)
        else:
            attributes = generic_attributes(len(shape), maps)
            results = body.finish("linalg.generic", inputs, outputs, attributes)
    return tuple(results) if is_tuple else results[0]


def _strong(number: Any) -> Any:
    """Return an element with the type that it has in an array."""
    if isinstance(number, ir.Value) and not isinstance(number, Scalar):
        return number
    return cast(number, strong(element_of(number)))


def _named_op(block: ir.Block, yielded: Sequence[Any]) -> str | None:
    """Return the named op that has this block for its body, if there is one."""
    if len(yielded) == len(block.arguments) == len(block.operations) == 1:
        return "linalg.copy" if ir.Value.__eq__(yielded[0], block.arguments[0]) else None
    if len(block.operations) != 2 or len(yielded) != 1:
        return None
    inner, element = block.operations[0].operation, yielded[0]._element
    # On one bit the named ops mean `or` and `and`, and they know only the builtin element types.
    if inner.name not in _NAMED or scalars.bits_of(element) == 1 or element is scalars.f8e5m3fnu:
        return None
    used = [*inner.operands, yielded[0]]
    expected = [*block.arguments, inner.result]
    is_same = len(used) == len(expected) and all(map(ir.Value.__eq__, used, expected))
    return _NAMED[inner.name] if is_same else None
