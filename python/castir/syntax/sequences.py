"""The iterables that a `for` turns into a loop of the IR."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from mlir import ir

from castir.builder import sizes
from castir.builder.control import trip_count
from castir.builder.memref import constant_memref
from castir.builder.scope import require
from castir.builder.values import Array
from castir.dtypes.lookup import find_numpy
from castir.errors import BuildError
from castir.syntax import effects


class Counted:
    """A sequence whose length may be a value: `item(i)` for each `i` in `range(*bounds)`."""

    def __init__(
        self, bounds: tuple[Any, Any, Any], item: Callable[[Any], Any] | None = None
    ) -> None:
        self.bounds = bounds
        self.item = item or (lambda i: i)

    @property
    def length(self) -> Any:
        """The number of items."""
        lower, upper, step = self.bounds
        if sizes.static_sizes([lower, step]) == (0, 1):
            return sizes.larger(upper, 0)
        return sizes.larger(trip_count(lower, upper, step), 0)

    def at(self, position: Any) -> Any:
        """Return the item at a position from 0."""
        lower, _, step = self.bounds
        is_plain = sizes.static_sizes([lower, step]) == (0, 1)
        return self.item(position if is_plain else lower + position * step)

    def claim(self) -> "Counted":
        """Return the sequence, in order to go over it."""
        return self

    def __iter__(self) -> Iterator[Any]:
        if None in sizes.static_sizes(self.claim().bounds):
            raise _unknown_length()
        return map(self.item, range(*self.bounds))

    def __bool__(self) -> bool:
        raise _unknown_length()

    def __eq__(self, other: object) -> bool:
        raise _unknown_length()

    __hash__ = object.__hash__


class _Once(Counted):
    """A Python iterator, such as `zip(x, y)`, which is empty once it has been gone over."""

    def __init__(self, *sequence: Any) -> None:
        super().__init__(*sequence)
        self._home: object = effects.current_region()

    def claim(self) -> Counted:
        if self._home is not effects.current_region():
            raise BuildError(
                "an iterator is used up as it runs, so it can be gone over only once, and not in "
                "an inner loop or branch; call enumerate, zip or reversed in the `for` itself"
            )
        self._home = self
        return self


def _unknown_length() -> BuildError:
    return BuildError(
        "the length of this sequence is not known while building, so only a `for` statement can "
        "go over it"
    )


def unrolled(iterable: Any) -> Any:
    """Return what a comprehension goes over, which it does while building."""
    return as_counted(iterable) if isinstance(iterable, Array) else iterable


def _is_counted(iterable: Any) -> bool:
    if isinstance(iterable, np.ndarray):
        return find_numpy(iterable.dtype) is not None
    return isinstance(iterable, (Counted, Array, range))


def as_counted(iterable: Any) -> Counted | None:
    """Return a range or an array as a `Counted`, and None for what is unrolled while building."""
    if not _is_counted(iterable):
        return None
    if isinstance(iterable, Counted):
        return iterable.claim()
    if isinstance(iterable, range):
        return Counted((iterable.start, iterable.stop, iterable.step))
    if isinstance(iterable, np.ndarray):
        iterable = constant_memref(iterable)
    if not iterable.ndim:
        raise TypeError("iteration over a 0-d array")
    return Counted((0, iterable.shape[0], 1), iterable.__getitem__)


def _is_ir(iterable: Any) -> bool:
    return isinstance(iterable, (Counted, Array))


def counted_range(*bounds: Any) -> Any:
    """Return `range(*bounds)`."""
    if not any(isinstance(bound, ir.Value) for bound in bounds) or not 1 <= len(bounds) <= 3:
        return range(*bounds)
    given = [sizes.as_size(bound, "a bound of range") for bound in bounds]
    lower, upper, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
    return Counted((lower, upper, step))


def counted_enumerate(iterable: Any, start: Any = 0) -> Any:
    """Return `enumerate(iterable, start)`."""
    if not _is_ir(iterable) or (items := as_counted(iterable)) is None:
        return enumerate(iterable, start)
    first = sizes.as_size(start)
    is_plain = sizes.static_sizes([first]) == (0,)
    return _Once((0, items.length, 1), lambda i: (i if is_plain else first + i, items.at(i)))


def counted_zip(*iterables: Any, strict: bool = False) -> Any:
    """Return `zip(*iterables)`."""
    if not any(map(_is_ir, iterables)) or not all(map(_is_counted, iterables)):
        return zip(*iterables, strict=strict)
    sequences = [part for part in map(as_counted, iterables) if part is not None]
    length, *others = (sequence.length for sequence in sequences)
    for other in others:
        if strict:
            require(sizes.as_value(length) == other, ValueError, "zip() arguments differ in length")
        else:
            length = sizes.smaller(length, other)
    return _Once((0, length, 1), lambda i: tuple(sequence.at(i) for sequence in sequences))


def counted_reversed(iterable: Any) -> Any:
    """Return `reversed(iterable)`."""
    if isinstance(iterable, range):
        backwards = iterable[::-1]
        return _Once((backwards.start, backwards.stop, backwards.step))
    if not _is_ir(iterable) or (items := as_counted(iterable)) is None:
        return reversed(iterable)
    return _Once((items.length - 1, -1, -1), items.at)
