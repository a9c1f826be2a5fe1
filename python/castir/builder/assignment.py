"""Stores into every element of a MemRef: `x[:] = y`, `x += y` and `np.add(x, y, out=x)`.

As in NumPy, the source is read whole before the target is written, so the two may overlap.
"""

import functools
from typing import Any

import numpy as np

from castir.builder import elementwise
from castir.builder.casts import cast
from castir.builder.elementwise import apply, power_operator
from castir.builder.memref import MemRef, storable
from castir.builder.numpy_functions import implements
from castir.builder.scope import require
from castir.builder.tensor.broadcasting import conflict, show
from castir.builder.tensor.indexing import is_same_size, with_unit_axes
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


def assign_where(target: MemRef, key: Any, value: Any) -> None:
    """Do `target[mask] = number`."""
    mask = None if isinstance(key, tuple) else as_tensor(key)
    if mask is None or mask.dtype != "bool" or np.ndim(as_array(value)):
        raise TypeError(
            "with an array as the index, castir can only store one number under a mask; "
            "use a loop, or x[...] = np.where(...)"
        )
    message = f"a mask of shape {show(mask._dims)} does not match the shape {show(target._dims)}"
    if mask.ndim > target.ndim or any(map(conflict, mask._dims, target._dims)):
        raise IndexError(message)
    for own, size in zip(mask.shape, target.shape, strict=False):
        if not is_same_size(own, size):
            require(own == size, IndexError, message)
    mask = with_unit_axes(mask, range(mask.ndim, target.ndim))
    assign(target, elementwise.where(mask, storable(value, target._element), target))


def _fill(target: MemRef, number: Any) -> None:
    with Body([number, target]) as body:
        body.trace(lambda x, _: [x])
        body.finish("linalg.fill", [number], [target])


def _require_fit(dims: Any, target: MemRef, extra: int = 0) -> None:
    wanted = (1,) * extra + target._dims
    pairs = zip(dims[::-1], wanted[::-1], strict=False)
    if len(dims) > len(wanted) or any(own != 1 and conflict(own, size) for own, size in pairs):
        raise ValueError(f"cannot broadcast the shape {show(dims)} to {show(target._dims)}")


def _store_result(name: str, target: Any, result: Any, where: Any = True) -> None:
    if not isinstance(target, MemRef):
        raise TypeError(
            f"{name} can write only to a MemRef, not to {target!r:.60}; assign its result to a name"
        )
    require_same_kind(name, result._element, target)
    _require_fit(result._dims, target)
    if where is not True:
        result = elementwise.where(where, cast(result, target._element), target)
    assign(target, result)


def update_in_place(target: MemRef, ufunc: np.ufunc, value: Any) -> None:
    """Store `ufunc(target, value)` in `target`, which must be able to hold its kind."""
    compute = power_operator if ufunc is np.power else functools.partial(apply, ufunc)
    _store_result(ufunc.__name__, target, compute(target, as_array(value)))


def call_with_output(ufunc: np.ufunc, *inputs: Any, **options: Any) -> Any:
    """Return `ufunc(*inputs, out=..., where=...)`."""
    if "out" not in options or not options.keys() <= {"out", "where"}:
        given = ", ".join(f"{option}=" for option in options)
        raise TypeError(f"castir does not support {ufunc.__name__} with {given}")
    results, targets = apply(ufunc, *inputs), options["out"]
    for target, result in zip(targets, results if ufunc.nout > 1 else [results], strict=True):
        _store_result(ufunc.__name__, target, result, options.get("where", True))
    return targets if ufunc.nout > 1 else targets[0]


for _ufunc in vars(np).values():
    if isinstance(_ufunc, np.ufunc):
        implements((_ufunc, "__call__"))(functools.partial(call_with_output, _ufunc))
