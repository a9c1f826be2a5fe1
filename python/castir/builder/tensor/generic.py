"""`generic`: a `linalg.generic` from index maps and a Python function."""

import inspect
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.builder.memref import storable
from castir.builder.scope import is_building
from castir.builder.tensor.broadcasting import conflict, show
from castir.builder.tensor.structured import generic_attributes, loops, structured
from castir.builder.tensor.value import as_tensor
from castir.errors import BuildError, entry_point

_NOT_AFFINE = (
    "an index must be affine: loop counters and Python ints, with + and -, and with *, // and % "
    "by a Python int (a positive one for // and %)"
)


class _Index:
    """An affine expression of the loop counters, as MLIR writes it."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __add__(self, other: Any) -> "_Index":
        return _Index(f"({self.text} + {_text(other)})")

    def __sub__(self, other: Any) -> "_Index":
        return _Index(f"({self.text} - {_text(other)})")

    def __rsub__(self, other: Any) -> "_Index":
        return _Index(f"({_text(other)} - {self.text})")

    def __neg__(self) -> "_Index":
        return self * -1

    def __mul__(self, other: Any) -> "_Index":
        return _Index(f"({self.text} * {_number(other)})")

    def __floordiv__(self, other: Any) -> "_Index":
        return _Index(f"({self.text} floordiv {_number(other, least=1)})")

    def __mod__(self, other: Any) -> "_Index":
        return _Index(f"({self.text} mod {_number(other, least=1)})")

    __radd__, __rmul__ = __add__, __mul__


def _number(candidate: Any, least: int = -(2**62)) -> int:
    if not isinstance(candidate, (int, np.integer)) or not least <= candidate < 2**62:
        raise TypeError(_NOT_AFFINE)
    return operator.index(candidate)


def _text(index: Any) -> str:
    return index.text if isinstance(index, _Index) else str(_number(index))


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, (list, tuple)) else [items]


def _extents(names: list[str], maps: list[list[str]], shapes: Sequence[Any]) -> list[Any]:
    """Return how far each loop runs, from the axes that it indexes alone."""
    if len(maps) != len(shapes):
        raise ValueError(f"got {len(maps)} index maps for {len(shapes)} operands")
    extents: dict[str, Any] = {}
    for number, (indices, dims) in enumerate(zip(maps, shapes, strict=True)):
        if len(indices) != len(dims):
            raise ValueError(f"operand {number} of shape {show(dims)} has {len(indices)} indices")
        for index, size in zip(indices, dims, strict=True):
            if index in names and conflict(extents.get(index), size):
                raise ValueError(
                    f"loop {names.index(index)} runs over {extents[index]} and over {size} "
                    f"elements, in operands of the shapes {' and '.join(map(show, shapes))}"
                )
            if extents.get(index) is None:
                extents[index] = size
    if missing := [loop for loop, name in enumerate(names) if name not in extents]:
        raise ValueError(f"loop {missing[0]} has no length, since it indexes no axis by itself")
    return [extents[name] for name in names]


def _results(outcome: Any, count: int) -> list[Any]:
    values = _listed(outcome)
    if len(values) != count:
        raise TypeError(f"the function returns {len(values)} values for {count} outputs")
    return values


@entry_point
def generic(
    function: Callable[..., Any], inputs: Any, outputs: Any, maps: Callable[..., Sequence[Any]]
) -> Any:
    """Return `outputs` after `function` has updated them in a nest of loops.

    `maps` takes the loop counters, and gives the index of each input and output. `function` takes
    the elements there, and gives those of the outputs. A loop that indexes no output is a
    reduction, which may run in any order. Several outputs are given in a list and come as a tuple.

    >>> a, x = np.arange(6.0).reshape(2, 3), np.ones(3)
    >>> generic(lambda a, x, y: y + a * x, [a, x], np.zeros(2), lambda i, j: [(i, j), j, i])
    array([ 3., 12.])
    """
    convert: Any = as_tensor if is_building() else np.array
    sources, targets = ([convert(x) for x in _listed(side)] for side in (inputs, outputs))
    if not targets:
        raise ValueError("ct.generic needs an output")
    names = loops(len(inspect.signature(maps).parameters))
    indices = [list(map(_text, _listed(index))) for index in maps(*map(_Index, names))]
    shapes = [getattr(x, "_dims", None) or x.shape for x in (*sources, *targets)]
    extents = _extents(names, indices, shapes)
    written = indices[len(sources) :]
    if any(
        len(set(own) & set(names)) != len(own) or set(own) != set(written[0]) for own in written
    ):
        raise ValueError("every output must be indexed by the same loop counters, once each")
    if is_building():
        reduced = [loop for loop, name in enumerate(names) if name not in written[0]]
        results = _build(
            function, sources, targets, generic_attributes(len(names), indices, reduced)
        )
    else:
        results = _run(function, sources, targets, maps, extents)
    return tuple(results) if isinstance(outputs, (list, tuple)) else results[0]


def _build(function: Any, sources: list[Any], targets: list[Any], attributes: Any) -> list[Any]:
    def body(*elements: Any) -> list[Any]:
        values = _results(function(*elements), len(targets))
        return [storable(x, target._element) for x, target in zip(values, targets, strict=True)]

    results = structured("linalg.generic", sources, targets, body, attributes)
    try:
        results[0].owner.verify()  # It finds the indices that are out of bounds of static sizes.
    except ir.MLIRError as error:  # type: ignore[attr-defined]
        raise BuildError(error.error_diagnostics[0].message) from None
    return results


def _run(
    function: Any, sources: list[Any], targets: list[Any], maps: Any, extents: list[int]
) -> list[Any]:
    for counters in itertools.product(*map(range, extents)):
        places = [tuple(_listed(index)) for index in maps(*counters)]
        if any(at < 0 for place in places for at in place):
            raise IndexError(f"the indices {places} are out of bounds")
        outcome = function(*map(operator.getitem, (*sources, *targets), places))
        values = _results(outcome, len(targets))
        for target, place, value in zip(targets, places[len(sources) :], values, strict=True):
            target[place] = np.asarray(value).astype(target.dtype)
    return targets
