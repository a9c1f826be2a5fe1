"""Stores into every element of a MemRef: `x[:] = y` and `x += y`.

As in NumPy, the source is read whole before the target is written, so the two may overlap.
"""

from typing import Any

import numpy as np

from castir.builder.elementwise import apply, class_of, plan_for, power_operator
from castir.builder.memref import MemRef, storable
from castir.builder.tensor.broadcasting import conflict, show
from castir.builder.tensor.shapes import stretch
from castir.builder.tensor.structured import Body
from castir.builder.tensor.updates import require_same_kind
from castir.builder.tensor.value import as_array, as_tensor, store
from castir.builder.values import Array


def assign(target: MemRef, value: Any) -> None:
    """Store `value`, broadcast and cast, in the whole of `target`."""
    if value is target:
        return
    source = as_array(value)
    if not isinstance(source, (Array, np.ndarray)):
        _fill(target, storable(source, target._element))
        return
    tensor = as_tensor(source)
    extra = max(tensor.ndim - target.ndim, 0)
    _require_fit(tensor._dims, target, extra)
    if extra:
        tensor = tensor.squeeze(tuple(range(extra)))
    if tensor._element != target._element:
        tensor = tensor._map(lambda element: storable(element, target._element), tensor)
    store(stretch(tensor, tuple(target.shape)), target)


def _fill(target: MemRef, number: Any) -> None:
    with Body([number, target]) as body:
        body.trace(lambda x, _: [x])
        body.finish("linalg.fill", [number], [target])


def _require_fit(dims: Any, target: MemRef, extra: int = 0) -> None:
    wanted = (1,) * extra + target._dims
    pairs = zip(dims[::-1], wanted[::-1], strict=False)
    if len(dims) > len(wanted) or any(own != 1 and conflict(own, size) for own, size in pairs):
        raise ValueError(f"cannot broadcast the shape {show(dims)} to {show(target._dims)}")


def update_in_place(target: MemRef, ufunc: np.ufunc, value: Any) -> None:
    """Store `ufunc(target, value)` in `target`, which must be able to hold its kind."""
    source = as_array(value)
    (result,) = plan_for(ufunc, (target._element, class_of(source)), False).outputs
    require_same_kind(ufunc.__name__, result, target)
    _require_fit(source._dims if isinstance(source, Array) else np.shape(source), target)
    is_power = ufunc is np.power
    assign(target, power_operator(target, source) if is_power else apply(ufunc, target, source))
