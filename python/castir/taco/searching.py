"""Searching and sorting of coordinates, for kernels to call."""

from typing import Any

from castir.builder import Vector, alloc, constant, index
from castir.syntax import func

PADDING = 16
"""The spare elements that a list needs past its end, to be sorted."""

_RANKED = 256  # Up to here, comparing all pairs in vectors beats a radix sort.
_DIGIT_BITS = 8


@func
def seek(coordinates: Any, start: index, stop: index, target: index) -> index:
    """Return the first position from `start` to `stop` whose coordinate is at least `target`.

    It gallops, so a short way is quick even in a long run.
    """
    low, high, stride = start, start, index(1)
    while high < stop and coordinates[high].astype(index) < target:
        low, high, stride = high + 1, min(high + stride, stop), stride * 2
    while low < high:
        middle = (low + high) >> 1
        is_before = coordinates[middle].astype(index) < target
        low, high = (middle + 1, high) if is_before else (low, middle)
    return low


@func
def sort_distinct(items: Any, count: index, spare: Any, limit: index) -> None:
    """Sort the first `count` of `items`, which differ and are below `limit`."""
    if count <= _RANKED:
        _sort_by_rank(items, count, spare)
    else:
        shift = index(0)
        while (limit - 1) >> shift > 0:
            _sort_by_digit(items, count, spare, shift)
            shift += _DIGIT_BITS


@func
def _sort_by_rank(items: Any, count: index, spare: Any) -> None:
    ranks = alloc(_RANKED + PADDING, items.dtype)
    for first in range(0, count, PADDING):
        own = Vector.load(items, first, PADDING)
        rank = Vector.broadcast(constant(0, items.dtype), PADDING)
        for other in range(count):
            rank = rank + (own > items[other]).astype(items.dtype)
        rank.store(ranks, first)
        own.store(spare, first)
    for at in range(count):
        items[ranks[at]] = spare[at]


@func
def _sort_by_digit(items: Any, count: index, spare: Any, shift: index) -> None:
    mask = (1 << _DIGIT_BITS) - 1
    places = alloc(mask + 1, index)
    places.fill(0)
    for at in range(count):
        spare[at] = items[at]
        places[(items[at].astype(index) >> shift) & mask] += 1
    total = index(0)
    for digit in range(mask + 1):
        places[digit], total = total, total + places[digit]
    for at in range(count):
        digit = (spare[at].astype(index) >> shift) & mask
        items[places[digit]] = spare[at]
        places[digit] += 1
