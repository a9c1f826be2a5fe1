"""The sizes of arrays, and the positions and slices that index them."""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from mlir import ir

from castir._native.queries import defining_op, operands
from castir.builder import rules, scalars
from castir.builder.casts import cast
from castir.builder.constants import element_of, literal, literal_of, operand
from castir.builder.primitives import op, select
from castir.builder.scope import current_scope, make, require
from castir.builder.value_types import DYNAMIC, describe
from castir.builder.values import Array, Scalar, alias
from castir.errors import entry_point

Size = Any  # A Python int, or a ct.index.


class ZeroOrOne(scalars.index):
    """The size of a slice such as `x[:1]`, which is meant to broadcast though it is dynamic."""

    __slots__ = ()


def size_of(array: Any, axis: int) -> Size:
    """Return one size of an array; a dynamic one is read once wherever that stays visible."""
    static = array._dims[axis]
    if static is not None:
        return static
    known = array._sizes.get(axis)
    if known is None or known._scope.root is not current_scope().root:
        position = literal(axis, scalars.index)
        known = array._sizes[axis] = make(scalars.index, f"{array._dialect}.dim", (array, position))
    return known


class Shape(Sequence[Any]):
    """The shape of an array with dynamic sizes: like a tuple, but it reads only those in use."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array._dims)

    @entry_point
    def __getitem__(self, key: Any) -> Any:
        axes = range(len(self))
        if isinstance(key, slice):
            return tuple(size_of(self._array, axis) for axis in axes[key])
        if operator.index(key) not in range(-len(self), len(self)):
            raise IndexError(f"axis {key} is out of range for {len(self)} dimensions")
        return size_of(self._array, axes[key])

    def __iter__(self) -> Iterator[Any]:
        return (size_of(self._array, axis) for axis in range(len(self)))

    def __add__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*self, *other)

    def __radd__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*other, *self)

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, (Shape, tuple)) or len(other) != len(self):
            return False
        equal: Any = True
        for mine, theirs in zip(self, other, strict=True):
            if mine is not theirs:
                equal = (mine == theirs) if equal is True else equal & (mine == theirs)
        return equal

    def __ne__(self, other: object) -> Any:
        return (self == other) ^ True

    def __repr__(self) -> str:
        return repr(self._array._dims).replace("None", "?")


def as_size(candidate: Any, what: str = "an index") -> Size:
    """Return an integer as a Python int if it is known while building, and else as a ct.index."""
    if type(candidate) is int:
        return candidate
    if type(candidate) is scalars.index:
        return int(candidate._literal) if hasattr(candidate, "_literal") else candidate
    number = operand(candidate)
    if isinstance(number, (Array, np.ndarray)) or scalars.kind_of(element_of(number)) not in "iu?":
        kind = number._type if isinstance(number, Array) else element_of(number)
        shown = "an array" if isinstance(number, np.ndarray) else describe(kind)
        raise TypeError(f"{what} must be an integer, not {shown}")
    if (known := literal_of(number)) is not None and element_of(number)._operand is not None:
        return int(known)
    return cast(number, scalars.index)


def as_value(size: Size) -> Any:
    """Return a size or position as a ct.index."""
    return size if isinstance(size, Scalar) else literal(size, scalars.index)


def position(array: Any, axis: int, key: Any) -> Size:
    """Return an index along `axis`. Only one that is known while building may be negative."""
    at, size = as_size(key), array._dims[axis]
    if type(at) is not int:
        return at
    if size is not None and not -size <= at < size:
        raise IndexError(f"index {at} is out of bounds for axis {axis} with size {size}")
    return at if at >= 0 else size_of(array, axis) + at


def is_array(key: Any) -> bool:
    """Tell whether one item of a key is an array of positions, or a mask."""
    return isinstance(key, list) or bool(getattr(key, "ndim", 0))


def holds_array(key: Any) -> bool:
    """Tell whether a key is one of NumPy's advanced indices."""
    return any(map(is_array, key)) if isinstance(key, tuple) else is_array(key)


def is_position(key: Any) -> bool:
    """Tell whether one item of a key picks one place along an axis."""
    return not (key is None or key is ... or isinstance(key, slice) or is_array(key))


class Window(NamedTuple):
    """The part of one axis that a key selects. An integer key drops the axis."""

    offset: Size
    size: Size
    step: Size
    is_kept: bool = True


def windows(array: Any, key: Any) -> list[Window | None]:
    """Return what NumPy's basic index `key` selects of each axis, with None for each new axis."""
    keys = list(key) if isinstance(key, tuple) else [key]
    used = sum(item is not None and item is not ... for item in keys)
    if used > array.ndim:
        raise IndexError(f"too many indices: the array has {array.ndim} dimensions, not {used}")
    ellipses = [at for at, item in enumerate(keys) if item is ...]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    at = ellipses[0] if ellipses else len(keys)
    keys[at : at + 1] = [slice(None)] * (array.ndim - used)
    axes = iter(range(array.ndim))
    return [None if item is None else _window(array, next(axes), item) for item in keys]


def confuses_subview(selected: Sequence[Window | None]) -> bool:
    """Tell whether one op must not both take this slice and drop its axes."""
    cuts = [cut for cut in selected if cut is not None]
    kept = [axis for axis, cut in enumerate(cuts) if cut.is_kept]
    steps = static_sizes([cut.step for cut in cuts])
    return rules.is_ambiguous_slice(kept, static_sizes([cuts[axis].size for axis in kept]), steps)


def shape_of_empty(array: Any, selected: Sequence[Window | None]) -> list[Size]:
    """Check the positions in a slice of an array that is known to be empty, and return its shape.

    No op can take that slice, since the verifier allows no offset into an empty axis.
    """
    for axis, cut in enumerate(cut for cut in selected if cut is not None):
        if not cut.is_kept:
            at = as_value(cut.offset)
            inside = (at >= 0) & (at < size_of(array, axis))
            require(inside, IndexError, f"index out of range for axis {axis} of an empty array")
    return [1 if cut is None else cut.size for cut in selected if cut is None or cut.is_kept]


def _window(array: Any, axis: int, key: Any) -> Window:
    if not isinstance(key, slice):
        return Window(position(array, axis, key), 1, 1, is_kept=False)
    start, stop, step = (
        None if bound is None else as_size(bound, "a slice bound")
        for bound in (key.start, key.stop, key.step)
    )
    length, step = size_of(array, axis), 1 if step is None else step
    if all(not isinstance(part, Scalar) for part in (start, stop, step, length)):
        selected = range(length)[start:stop:step]
        return Window(selected.start if selected else 0, len(selected), step if selected else 1)
    if type(step) is not int:
        require(step > 0, ValueError, "a slice step that is not a constant must be positive")
    elif step == 0:
        raise ValueError("slice step cannot be zero")
    elif step < 0:
        first = length - 1 if start is None else _clamp(start, length, -1)
        last = -1 if stop is None else _clamp(stop, length, -1)
        return Window(larger(first, 0), _count(first - last, -step), step)
    if start is None and stop is None:
        return Window(0, length if _is(step, 1) else _count(length, step), step)
    first = 0 if start is None else _clamp(start, length, 0)
    last = length if stop is None else _clamp(stop, length, 0)
    count = _count(last if _is(first, 0) else last - first, step)
    is_single = isinstance(count, Scalar) and _spans_one(start, stop)
    return Window(first, alias(count, ZeroOrOne) if is_single else count, step)


def _spans_one(start: Any, stop: Any) -> bool:
    """Tell whether a slice is written like `:1`, `-1:` or `i : i + 1`."""
    if not isinstance(stop, ir.Value):
        return not isinstance(start, ir.Value) and bool((start or 0) + 1 == (stop or 0))
    total = defining_op(stop)
    if not isinstance(start, ir.Value) or total is None or total.name != "arith.addi":
        return False
    base, addend = operands(total)
    one = defining_op(addend)
    if one is None or one.name != "arith.constant" or not ir.Value.__eq__(base, start):
        return False
    return ir.IntegerAttr(one.attributes["value"]).value == 1


def _is(size: Size, number: int) -> bool:
    return type(size) is int and size == number


def _clamp(bound: Size, length: Size, least: int) -> Size:
    """Return a slice bound as Python does: counted from the end if negative, then cut to fit."""
    if _is(bound, 0) and least == 0:
        return 0
    most = length - 1 if least else length
    if type(bound) is int:
        bound = max(-(2**62), min(bound, 2**62))
        return larger(length + bound, least) if bound < 0 else smaller(bound, most)
    return select(
        bound < 0, as_value(larger(bound + length, least)), as_value(smaller(bound, most))
    )


def _count(distance: Size, step: Size) -> Size:
    distance = larger(distance, 0)
    if _is(step, 1):
        return distance
    if type(distance) is int and type(step) is int:
        return -(-distance // step)
    return op("arith.ceildivsi", as_value(distance), as_value(step))


def larger(first: Size, second: Size) -> Size:
    """Return the larger of two sizes."""
    if type(first) is type(second) is int:
        return max(first, second)
    return op("arith.maxsi", as_value(first), as_value(second))


def smaller(first: Size, second: Size) -> Size:
    """Return the smaller of two sizes."""
    if type(first) is type(second) is int:
        return min(first, second)
    return op("arith.minsi", as_value(first), as_value(second))


def static_sizes(sizes: Sequence[Size]) -> tuple[int | None, ...]:
    """Return the sizes that are known while building, with None for the others."""
    return tuple(size if type(size) is int else None for size in sizes)


def dynamic_sizes(sizes: Sequence[Size]) -> list[Any]:
    """Return the sizes that are values."""
    return [size for size in sizes if type(size) is not int]


def remember_sizes(array: Any, sizes: Sequence[Size]) -> Any:
    """Let `array.shape` give the values that the array was made from, and return the array."""
    array._sizes = {axis: size for axis, size in enumerate(sizes) if type(size) is not int}
    return array


def as_shape(shape: Any) -> list[Size]:
    """Return the sizes of a shape argument, which is one integer or a sequence of them."""
    sizes = [
        as_size(size, "a size") for size in (shape if isinstance(shape, Sequence) else [shape])
    ]
    if any(type(size) is int and size < 0 for size in sizes):
        raise ValueError("negative dimensions are not allowed")
    if math.prod(filter(None, static_sizes(sizes))) >= 2**63:
        raise ValueError("array is too big: it would have 2**63 elements or more")
    return sizes


def slice_operands(selected: Sequence[Window]) -> tuple[list[Any], dict[str, Any], list[int]]:
    """Return the operands, the attributes and the segment sizes that say `selected` to an op."""
    operands, attributes, segments = [], {}, []
    for field, name in enumerate(("static_offsets", "static_sizes", "static_strides")):
        parts = [window[field] for window in selected]
        known = [DYNAMIC if part is None else part for part in static_sizes(parts)]
        attributes[name] = ir.DenseI64ArrayAttr.get(known)
        operands += dynamic_sizes(parts)
        segments.append(len(dynamic_sizes(parts)))
    return operands, attributes, segments
