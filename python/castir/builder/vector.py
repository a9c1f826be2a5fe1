"""`Vector`: a fixed number of lanes in a register."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, TypeVarTuple

import numpy as np
from mlir import ir

from castir.builder.casts import cast
from castir.builder.constants import literal
from castir.builder.scope import make
from castir.builder.values import Array, Numeric, Shaped

_Element = TypeVar("_Element")
_Dims = TypeVarTuple("_Dims")

if TYPE_CHECKING:

    class _Base(Array, Generic[_Element, *_Dims]): ...
else:
    _Base = Array


class Vector(_Base):
    """A value of type `vector<4xf32>`."""

    __slots__ = ()
    _is_register = True

    @classmethod
    def _shaped_type(cls, shaped: Shaped, element: ir.Type) -> ir.Type:
        return ir.VectorType.get(list(shaped.dims), element)


def spread(operands: Sequence[Any], elements: Sequence[Any]) -> list[Any]:
    """Cast each operand to its element class and, if any is a Vector, to that one's shape."""
    shapes = {x._dims for x in operands if isinstance(x, Vector)}
    if not shapes:
        return [
            cast(x, element, checked=True) for x, element in zip(operands, elements, strict=True)
        ]
    dims = np.broadcast_shapes(*shapes)
    spread_out = []
    for x, element in zip(operands, elements, strict=True):
        shaped = Shaped(Vector, element, dims)
        if not isinstance(x, Numeric):
            spread_out.append(literal(x, element, shaped))
            continue
        x = cast(x, element, checked=True)
        fits = isinstance(x, Vector) and x._dims == dims
        spread_out.append(x if fits else make(shaped, "vector.broadcast", (x,)))
    return spread_out
