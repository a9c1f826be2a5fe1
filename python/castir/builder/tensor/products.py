"""Matrix products."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from castir.builder import rules, scalars, sizes
from castir.builder.casts import cast
from castir.builder.constants import literal
from castir.builder.numpy_functions import implements
from castir.builder.tensor.broadcasting import (
    broadcast_shape,
    conflict,
    show,
    stretched,
    with_units,
)
from castir.builder.tensor.reductions import accumulator
from castir.builder.tensor.structured import (
    filled,
    generic_attributes,
    indexing_maps,
    loops,
    structured,
)
from castir.builder.tensor.value import as_tensor, scalar
from castir.dtypes import result_type

# By the ranks of the operands, when no batch is broadcast.
_NAMED = {
    (1, 1): "linalg.dot",
    (2, 1): "linalg.matvec",
    (1, 2): "linalg.vecmat",
    (2, 2): "linalg.matmul",
    (3, 3): "linalg.batch_matmul",
}


def _shapes(name: str, left: Any, right: Any) -> str:
    return f"cannot apply {name} to the shapes {show(left._dims)} and {show(right._dims)}"


def _require_inner_size(name: str, left: Any, right: Any) -> None:
    columns, rows = left._dims[-1], right._dims[-min(right.ndim, 2)]
    if conflict(columns, rows):
        raise ValueError(f"{_shapes(name, left, right)}: {columns} columns meet {rows} rows")


def _contract(
    left: Any, right: Any, maps: Sequence[list[str]], shape: Sequence[Any], element: Any
) -> Any:
    """Sum products over one loop, which follows the loops over `shape`."""
    wide, rank = accumulator(element), len(shape)
    inputs, maps = [cast(left, wide), cast(right, wide)], [*maps, loops(rank)]
    attributes = None
    if any("0" in indices for indices in maps):
        name, attributes = "linalg.generic", generic_attributes(rank + 1, maps, [rank])
    elif (left.ndim, right.ndim) in _NAMED and rank <= 3:
        name = _NAMED[left.ndim, right.ndim]
    else:
        name, attributes = "linalg.contract", indexing_maps(rank + 1, maps)
    totals = filled(shape, literal(0, wide))
    (product,) = structured(name, inputs, [totals], lambda x, y, sum: [sum + x * y], attributes)
    return cast(scalar(product), element)


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any, out: Any = None) -> Any:
    """Return `a @ b`. Floats accumulate in at least float32, in any order."""
    if out is not None:
        raise TypeError("castir does not support matmul with out=; write out[...] = a @ b")
    left, right = as_tensor(a), as_tensor(b)
    if not left.ndim or not right.ndim:
        raise ValueError(f"{_shapes('matmul', left, right)}: multiply by a scalar with *")
    (result,) = rules.numpy_loop(np.matmul, (left.dtype, right.dtype)).outputs
    _require_inner_size("matmul", left, right)
    left, right = with_units(left, [right.shape], 2), with_units(right, [left.shape], 2)
    batch = broadcast_shape([left, right], ignored=2)
    if batch is None:
        raise ValueError(f"{_shapes('matmul', left, right)}: the batches do not broadcast")
    rows = [sizes.size_of(left, left.ndim - 2)] if left.ndim > 1 else []
    columns = [sizes.size_of(right, right.ndim - 1)] if right.ndim > 1 else []
    shape = [*batch, *rows, *columns]
    *outer, inner = loops(len(shape) + 1)[len(batch) :]
    maps = [
        [*stretched(left._dims[:-2], batch), *outer[: len(rows)], inner],
        [*stretched(right._dims[:-2], batch), inner, *outer[len(rows) :]],
    ]
    return _contract(left, right, maps, shape, scalars.scalar_class(result))


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    """Return `np.dot(a, b)`, which unlike `@` keeps the dtype of small floats."""
    left, right = as_tensor(a), as_tensor(b)
    element = scalars.scalar_class(result_type(left.dtype, right.dtype))
    if not left.ndim or not right.ndim:
        return cast(left, element) * cast(right, element)
    _require_inner_size("dot", left, right)
    axis, own = max(right.ndim - 2, 0), left.ndim - 1
    shape = [*left.shape[:-1], *right.shape[:axis], *right.shape[axis + 1 :]]
    *outer, inner = loops(len(shape) + 1)
    maps = [[*outer[:own], inner], [*outer[own : own + axis], inner, *outer[own + axis :]]]
    if element.dtype.is_integer and element.dtype.bits < 8:  # `@` would give these int8.
        return cast(_contract(left, right, maps, shape, scalars.i8), element)
    return _contract(left, right, maps, shape, element)


@implements(np.outer)
def outer(a: Any, b: Any) -> Any:
    """Return the product of each element of `a` with each of `b`."""
    return as_tensor(a).reshape(-1)[:, None] * as_tensor(b).reshape(-1)
