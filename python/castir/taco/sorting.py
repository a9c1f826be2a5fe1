"""Sorts lists of entries, and sums their duplicates."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from castir.dtypes import DType
from castir.runtime.threads import run_parallel
from castir.taco.precision import Array, accumulator, cast

Entries: TypeAlias = tuple[list[Array], Array]  # One array of coordinates an axis, and the values.

_CHUNK = 2**16  # So many entries stay in the cache through several of NumPy's passes.


def _in_chunks(work: Callable[[slice], None], count: int) -> None:
    run_parallel(work, [(slice(at, min(at + _CHUNK, count)),) for at in range(0, count, _CHUNK)])


def sort_entries(sizes: Sequence[int], columns: Sequence[Array], values: Array) -> Entries:
    """Sort entries by their coordinates, the first column first. Equal ones keep their order."""
    count = len(values)
    if count < 2 or not columns or _is_sorted(columns):
        return list(columns), values
    # Sorting numbers is several times faster than argsort or lexsort. So a key holds an entry's
    # place below as many bits of its coordinates as fit, and each round sorts by higher ones.
    place_bits = (count - 1).bit_length()
    widths = [(size - 1).bit_length() for size in sizes]
    for low in range(0, sum(widths), 64 - place_bits):
        columns, values = _sort_by_bits(columns, values, widths, low, place_bits)
    return list(columns), values


def _is_sorted(columns: Sequence[Array]) -> bool:
    for stop in (_CHUNK, None):  # A look at the start settles most that are not.
        in_order = np.True_
        for column in columns[::-1]:
            before, after = column[:stop][:-1], column[:stop][1:]
            in_order = (before < after) | ((before == after) & in_order)
        if not in_order.all():
            return False
    return True


def _sort_by_bits(
    columns: Sequence[Array], values: Array, widths: Sequence[int], low: int, place_bits: int
) -> Entries:
    """Sort by the bits from `low` up of the coordinates, taken as one long number."""
    keys = np.zeros(len(values), np.uint64)
    shifts = [sum(widths[axis + 1 :]) - low for axis in range(len(columns))]
    ordered, moved = [np.empty_like(column) for column in columns], np.empty_like(values)

    def make_keys(part: slice) -> None:
        key = keys[part]
        for column, shift in zip(columns, shifts, strict=True):
            bits = column[part].astype(np.uint64)
            key |= (np.left_shift if shift >= 0 else np.right_shift)(bits, abs(shift), out=bits)
        key <<= place_bits
        key |= np.arange(part.start, part.stop, dtype=np.uint64)

    def move(part: slice) -> None:
        places = (keys[part] & (2**place_bits - 1)).view(np.int64)
        values.take(places, out=moved[part], mode="clip")
        for column, new, shift, width in zip(columns, ordered, shifts, widths, strict=True):
            if shift >= 0 and place_bits + shift + width <= 64:  # All of it is in the key.
                new[part] = (keys[part] >> (place_bits + shift)) & (2**width - 1)
            else:
                column.take(places, out=new[part], mode="clip")

    _in_chunks(make_keys, len(keys))
    keys.sort()
    _in_chunks(move, len(keys))
    return ordered, moved


def sum_runs(values: Array, is_first: Array, dtype: DType) -> Array:
    """Add each value that is not the first of its run to the one that is."""
    wide, repeats = cast(values, accumulator(dtype)), np.flatnonzero(~is_first)
    sums = wide[is_first]
    with np.errstate(all="ignore"):
        np.add.at(sums, repeats - np.arange(1, len(repeats) + 1), wide[repeats])
    return sums
