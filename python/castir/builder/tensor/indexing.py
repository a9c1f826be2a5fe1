"""Reads elements and slices of a Tensor, and gathers by an array of positions."""

from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from mlir import ir
from numpy.lib.array_utils import normalize_axis_index

from castir.builder import scalars, sizes
from castir.builder.casts import cast
from castir.builder.constants import element_of
from castir.builder.primitives import select
from castir.builder.scope import make
from castir.builder.tensor.mapping import map_elements
from castir.builder.tensor.structured import Body, generic_attributes, loop_index, loops, tabulated
from castir.builder.tensor.value import as_array, as_tensor, empty, scalar, segments, tensor_op
from castir.builder.value_types import DYNAMIC


def element_at(source: Any, position: Sequence[Any]) -> Any:
    """Return one element."""
    return make(source._element, "tensor.extract", (source, *map(sizes.as_value, position)))


def index(source: Any, key: Any) -> Any:
    """Return `source[key]`."""
    if sizes.holds_array(key):
        return gather(source, key)
    keys = tuple(map(scalar, key if isinstance(key, tuple) else (key,)))
    selected = sizes.windows(source, keys)
    cuts = [window for window in selected if window is not None]
    kept = [window for window in selected if window is None or window.is_kept]
    if not kept and not any(item is ... for item in keys):
        return element_at(source, [cut.offset for cut in cuts])
    if 0 in source._dims:
        return empty(sizes.shape_of_empty(source, selected), source._element)
    result = _slice(source, [_forwards(cut) for cut in cuts])
    backwards = [_is_backwards(cut) for cut in cuts if cut.is_kept]
    if any(backwards):
        result = reversed_along(result, [axis for axis, flag in enumerate(backwards) if flag])
    return with_unit_axes(result, [axis for axis, window in enumerate(kept) if window is None])


def refuse_store(*_: Any) -> NoReturn:
    """Raise for `source[key] = value`."""
    raise TypeError(
        "a Tensor is immutable, and an expression on arrays gives one; "
        "store into ct.MemRef(t), which is a writable copy, or use np.where"
    )


def _is_backwards(cut: sizes.Window) -> bool:
    return type(cut.step) is int and cut.step < 0


def _forwards(cut: sizes.Window) -> sizes.Window:
    """Return the same elements in rising order: tensor's ops do not define negative strides."""
    if not _is_backwards(cut):
        return cut
    lowest = cut.offset + sizes.larger(cut.size - 1, 0) * cut.step
    return sizes.Window(lowest, cut.size, -cut.step)


def _slice(source: Any, cuts: Sequence[sizes.Window]) -> Any:
    if all(_is_whole(source, axis, cut) for axis, cut in enumerate(cuts)):
        return source
    shape = [cut.size for cut in cuts if cut.is_kept]
    if sizes.confuses_subview(cuts):  # Bufferization makes a subview of a slice.
        part = _slice(source, [cut._replace(is_kept=True) for cut in cuts])
        dropped = [axis for axis, cut in enumerate(cuts) if not cut.is_kept]
        groups = reassociation(groups_around(len(cuts), dropped))
        return tensor_op("tensor.collapse_shape", [part], shape, source._element, groups)
    operands, attributes, counts = sizes.slice_operands(cuts)
    attributes["operandSegmentSizes"] = segments(1, *counts)
    operands = [source, *operands]
    return tensor_op("tensor.extract_slice", operands, shape, source._element, attributes)


def _is_whole(source: Any, axis: int, cut: sizes.Window) -> bool:
    starts_at_zero = sizes.static_sizes([cut.offset, cut.step]) == (0, 1)
    return cut.is_kept and starts_at_zero and is_same_size(cut.size, sizes.size_of(source, axis))


def is_same_size(first: Any, second: Any) -> bool:
    """Tell whether two sizes are known to be equal while building."""
    return first is second or (type(first) is type(second) is int and first == second)


def reversed_along(source: Any, axes: Collection[int]) -> Any:
    """Return a Tensor with the order of some axes reversed."""
    shape = tuple(source.shape)
    last = {axis: shape[axis] - 1 for axis in axes}

    def read(*position: Any) -> Any:
        return element_at(source, [last[a] - i if a in last else i for a, i in enumerate(position)])

    return tabulated(shape, read)


def reassociation(groups: Sequence[Sequence[int]]) -> dict[str, Any]:
    """Return the attribute that says which axes a reshape merges or splits."""
    return {"reassociation": ir.Attribute.parse(str([list(group) for group in groups]))}


def expand(source: Any, groups: Sequence[Sequence[int]], shape: Sequence[Any]) -> Any:
    """Split each axis of `source` into one group of the axes of `shape`."""
    static = [DYNAMIC if size is None else size for size in sizes.static_sizes(shape)]
    attributes = {**reassociation(groups), "static_output_shape": ir.DenseI64ArrayAttr.get(static)}
    operands = [source, *sizes.dynamic_sizes(shape)]
    return tensor_op("tensor.expand_shape", operands, shape, source._element, attributes)


def with_unit_axes(source: Any, axes: Collection[int]) -> Any:
    """Return a Tensor that has new axes of size 1, at these places of the result."""
    if not axes:
        return source
    rank, old = source.ndim + len(axes), iter(source.shape)
    shape = [1 if axis in axes else next(old) for axis in range(rank)]
    return expand(source, groups_around(rank, axes), shape)


def groups_around(rank: int, units: Collection[int]) -> list[range]:
    """Group the axes so that each group has exactly one that is not among `units`."""
    starts = [axis for axis in range(rank) if axis not in units]
    return list(map(range, [0, *starts[1:]], [*starts[1:], rank])) if starts else []


def gather(array: Any, key: Any) -> Any:
    """Return `array[key]`, for a key that holds an array of positions."""
    source, keys = as_tensor(array), key if isinstance(key, tuple) else (key,)
    others = [item for item in keys if not sizes.is_array(item)]
    if len(others) + 1 == len(keys) and all(isinstance(item, slice) for item in others):
        axis = [sizes.is_array(item) for item in keys].index(True)
        return take(source[(*keys[:axis], slice(None), *keys[axis + 1 :])], keys[axis], axis)
    if len(keys) != source.ndim or not all(map(sizes.is_position, others)):
        raise TypeError(
            "an index may hold one array among slices, or an array or an integer for every axis; "
            "use np.take for the rest"
        )
    shape = tuple(source.shape)

    def read(*numbers: Any) -> Any:
        return element_at(source, list(map(_from_either_end, numbers, shape)))

    return map_elements(read, *map(_positions, keys))


def _positions(given: Any) -> Any:
    positions = as_array(given)
    if scalars.kind_of(element_of(positions)) not in "iu":
        raise TypeError(
            "an array that is an index must hold integers; the size of what a mask selects is "
            "not known, so use np.where"
        )
    return positions


def _from_either_end(number: Any, length: Any) -> Any:
    at = cast(number, scalars.index)
    return select(at < 0, at + length, at) if element_of(number).dtype.is_signed else at


def take(a: Any, indices: Any, axis: int | None = None) -> Any:
    """Return the elements at `indices` along an axis, as `np.take` does."""
    source, chosen = as_tensor(a), _positions(indices)
    if axis is None:
        source, axis = source.reshape(-1), 0
    axis, chosen = normalize_axis_index(axis, source.ndim), as_tensor(chosen)
    length, end = sizes.size_of(source, axis), axis + chosen.ndim
    shape = [*source.shape[:axis], *chosen.shape, *source.shape[axis + 1 :]]

    def read(number: Any) -> list[Any]:
        at = _from_either_end(number, length)
        outer, inner = range(axis), range(end, len(shape))
        return [element_at(source, [*map(loop_index, outer), at, *map(loop_index, inner)])]

    every = loops(len(shape))
    attributes = generic_attributes(len(shape), [every[axis:end], every])
    with Body([chosen]) as body:
        body.trace(read)
        output = empty(shape, source._element)
        return scalar(body.finish("linalg.generic", [chosen], [output], attributes)[0])
