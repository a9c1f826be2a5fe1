"""NumPy's broadcasting, on shapes whose sizes may be values.

Only a size that is 1 while building stretches. The compiled code checks that the others agree.
"""

from collections.abc import Sequence
from typing import Any

from castir.builder import sizes
from castir.builder.scope import active, require
from castir.builder.tensor.value import with_dims

Dims = Sequence[int | None]


def show(dims: Dims) -> str:
    """Write a shape for a message, with ? for each dynamic size."""
    return repr(tuple(dims)).replace("None", "?")


def conflict(first: int | None, second: int | None) -> bool:
    """Tell whether two sizes are known to differ."""
    return first is not None and second is not None and first != second


def broadcast_dims(*shapes: Dims) -> tuple[int | None, ...] | None:
    """Return the static sizes that some shapes broadcast to, or None if they cannot.

    >>> broadcast_dims((None, 1), (4,)), broadcast_dims((None,), (3,)), broadcast_dims((2,), (3,))
    ((None, 4), (3,), None)
    """
    result = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        found = {dims[axis] for dims in shapes if len(dims) >= -axis} - {1}
        static = found - {None}
        if len(static) > 1:
            return None
        result.append(next(iter(static or found), 1))
    return tuple(result)


def broadcast_shape(arrays: Sequence[Any], ignored: int = 0) -> list[Any] | None:
    """Return the shape that the arrays, less their last `ignored` axes, broadcast to, or None."""
    shapes = [array._dims[: max(array.ndim - ignored, 0)] for array in arrays]
    dims = broadcast_dims(*shapes)
    if dims is None:
        return None

    shape = []
    for axis, size in enumerate(dims, -len(dims)):
        dynamic = [
            sizes.size_of(array, len(own) + axis)
            for array, own in zip(arrays, shapes, strict=True)
            if len(own) >= -axis and own[axis] is None
        ]
        shape.append(dynamic[0] if size is None else size)
        if any(other is not shape[-1] for other in dynamic):
            note_assumption()
    return shape


def with_units(source: Any, others: Sequence[Sequence[Any]], ignored: int = 0) -> Any:
    """Make the size of a slice such as `x[:1]` a static 1 where another shape stretches it."""
    if not any(isinstance(size, sizes.ZeroOrOne) for size in source._sizes.values()):
        return source
    shape = list(source.shape)
    for axis in range(-source.ndim, -ignored):
        size = shape[axis]
        met = [other[axis] for other in others if len(other) >= -axis]
        if isinstance(size, sizes.ZeroOrOne) and not all(map(_is_at_most_one, met)):
            require(size == 1, ValueError, "cannot broadcast a slice that has turned out empty")
            shape[axis] = 1
    return sizes.remember_sizes(with_dims(source, sizes.static_sizes(shape)), shape)


def _is_at_most_one(size: Any) -> bool:
    return isinstance(size, sizes.ZeroOrOne) or (type(size) is int and size == 1)


def note_assumption() -> None:
    """Record that a dynamic size was taken not to be 1, so that ct.jit specialises where it is."""
    if active.builder is not None:
        active.builder._broadcasts = True


def stretched(dims: Dims, shape: Sequence[Any]) -> list[str]:
    """Return how the loops over `shape` index an operand that is broadcast to it."""
    target = sizes.static_sizes(shape)
    return [
        "0" if size == 1 and target[loop] != 1 else f"d{loop}"
        for loop, size in enumerate(dims, len(shape) - len(dims))
    ]
