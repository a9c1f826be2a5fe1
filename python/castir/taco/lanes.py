"""Loops that take a dense index a vector at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from castir.builder import Vector, fori_loop, where

# Wide tiles keep several registers busy. What they leave is done in narrow ones, under a mask.
_WIDE, _NARROW = 32, 16


class Lanes(NamedTuple):
    """A run of `width` coordinates, of which `mask` may leave out the last."""

    width: int
    mask: Any = None

    def load(self, array: Any, at: Any) -> Any:
        """Read the lanes that start at `array[at]`."""
        return Vector.load(array, at, self.width, mask=self.mask)

    def store(self, array: Any, at: Any, value: Any) -> None:
        """Write a vector, or one scalar in each lane, from `array[at]` on."""
        Vector.broadcast(value, self.width).store(array, at, mask=self.mask)

    def total(self, value: Any) -> Any:
        """Add the lanes up, in any order."""
        kept = value if self.mask is None else where(self.mask, value, 0)
        return kept.reduce(np.add).astype(value.dtype)


def tile_loop(start: Any, stop: Any, body: Callable[[Any, Lanes, Any], Any], carry: Any) -> Any:
    """Return `carry` after `carry = body(first, lanes, carry)` for each tile of a range."""

    def wide(first: Any, carry: Any) -> Any:
        return body(first, Lanes(_WIDE), carry)

    def narrow(first: Any, carry: Any) -> Any:
        return body(first, Lanes(_NARROW, Vector.mask(stop - first, _NARROW)), carry)

    rest = stop - ((stop - start) & (_WIDE - 1))
    return fori_loop(
        rest, stop, narrow, fori_loop(start, rest, wide, carry, step=_WIDE), step=_NARROW
    )
