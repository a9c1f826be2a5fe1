"""A dense row in which a kernel adds up values that arrive in no order."""

from collections.abc import Callable
from typing import Any

from castir.builder import Vector, alloc, cond, constant, fori_loop, index, where
from castir.dtypes import DType
from castir.syntax import func

_LANES = 32
# The longest rows to sort by insertion, and by comparing all pairs in vectors. Then radix wins.
_INSERTED, _RANKED = 16, 256
_DIGIT_BITS = 8


class Workspace:
    """A row of `size` sums of `dtype`. Without a dtype, it only counts the coordinates in use."""

    def __init__(self, size: Any, coordinate: Any, dtype: DType | None) -> None:
        self.size = size
        self.marks = alloc(size, coordinate if dtype is None else "uint8")
        self.marks.fill(0)
        if dtype is not None:
            self.marked, self.ordered = (alloc(size + _LANES, coordinate) for _ in range(2))
            self.places = alloc(max(_RANKED, 1 << _DIGIT_BITS), coordinate)
            self.sums = alloc(size, dtype)
            self.sums.fill(0)

    def is_new(self, at: Any, counted: Any) -> Any:
        """Tell whether a row meets `at` for the first time, after `counted` entries in others.

        That number differs for all rows that mark anything, so marks need no clearing.
        """
        stamp = (counted + 1).astype(self.marks.dtype)
        is_new, self.marks[at] = self.marks[at] != stamp, stamp
        return is_new

    def add(self, at: Any, value: Any, count: Any) -> Any:
        """Add `value` at `at`, where `count` coordinates were in use. Return how many are now."""

        def mark() -> Any:
            self.marks[at], self.marked[count] = 1, at
            return count + 1

        self.sums[at] += value
        return cond(self.marks[at] == 0, mark, lambda: count)

    def drain(self, count: Any, body: Callable[[Any, Any, Any], Any], carry: Any) -> Any:
        """Run `carry = body(at, sum, carry)` for those in use, in order, and clear the row."""

        def take(number: Any, carry: Any) -> Any:
            at = self.ordered[number].astype(index)
            value, self.sums[at], self.marks[at] = self.sums[at], 0, 0
            return body(at, value, carry)

        _sort(self.marked, count, self.size, self.places, self.ordered)
        return fori_loop(0, count, take, carry)


@func
def _sort(items: Any, count: index, limit: index, places: Any, ordered: Any) -> None:
    """Put the first `count` of `items`, which differ and are below `limit`, in `ordered`."""
    if count <= _INSERTED:
        _sort_by_insertion(items, count, ordered)
    elif count <= _RANKED:
        _sort_by_rank(items, count, places, ordered)
    else:
        shift = index(0)
        while (limit - 1) >> shift > 0:
            _sort_by_digit(items, count, shift, places, ordered)
            shift += _DIGIT_BITS


@func
def _sort_by_insertion(items: Any, count: index, ordered: Any) -> None:
    for at in range(count):
        item, place = items[at], at
        while place > 0 and ordered[place - 1] > item:
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = item


@func
def _sort_by_rank(items: Any, count: index, places: Any, ordered: Any) -> None:
    for first in range(0, count, _LANES):
        own = Vector.load(items, first, _LANES)
        rank = Vector.broadcast(constant(0, items.dtype), _LANES)
        for other in range(count):
            rank = where(own > items[other], rank + 1, rank)
        rank.store(places, first)
    for at in range(count):
        ordered[places[at]] = items[at]


@func
def _sort_by_digit(items: Any, count: index, shift: index, places: Any, ordered: Any) -> None:
    mask = (1 << _DIGIT_BITS) - 1
    places.fill(0)
    for at in range(count):
        places[(items[at].astype(index) >> shift) & mask] += 1
    total = constant(0, places.dtype)
    for digit in range(mask + 1):
        places[digit], total = total, total + places[digit]
    for at in range(count):
        digit = (items[at].astype(index) >> shift) & mask
        ordered[places[digit]] = items[at]
        places[digit] += 1
    for at in range(count):
        items[at] = ordered[at]
