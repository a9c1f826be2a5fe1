"""Chooses the order of a statement's loops.

A kernel serves every shape, so orders are compared on one imagined problem: large sparse operands
with a few entries in each row, and short axes wherever only dense operands use an index.
"""

import enum
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from castir.dtypes import DType
from castir.taco.formats import Format, compressed, csr, dense
from castir.taco.terms import Term, free_in, product, summed

_LONG_AXIS, _SHORT_AXIS, _ROW_LENGTH = 1000.0, 32.0, 8.0
# The cost of moving one entry: by sorting, between CSR and CSC, and within a dense array.
_SORTING, _COUNTING, _TRANSPOSING = 30.0, 15.0, 0.5
_LANES = 8.0  # The gain of vectors.
_SEARCHED_DEPTH = 6  # With more indices, the outer loops are fixed one at a time.


class Kind(NamedTuple):
    """All that a plan knows of a tensor."""

    format: Format
    dtype: DType


class Assembly(enum.Enum):
    """How values reach the result. Each has its cost for one value."""

    STORE = 0.0  # Into a dense result, once for each element.
    APPEND = 0.1  # To compressed levels, in their order.
    ACCUMULATE = 1.0  # Into a dense result, by adding.
    WORKSPACE = 3.0  # Into a dense row, which is then appended.
    SORT = _SORTING  # To a list of entries, which is then sorted.


class Statement(NamedTuple):
    """`result[indices] = term`, as one nest of loops."""

    indices: tuple[int, ...]
    result: Kind
    loops: tuple[int, ...]  # The loops around the write, outermost first.
    term: Term  # Each of its sums has one index.
    assembly: Assembly
    lanes: int | None  # The index that is taken a vector at a time.


def level_indices(indices: Sequence[int], fmt: Format) -> list[int]:
    """Return the index of each level."""
    return [indices[axis] for axis in fmt.ordering]


def is_concordant(load: Term, fmt: Format, order: Sequence[int]) -> bool:
    """Tell whether loops in `order` reach each compressed level after those above it."""
    levels = level_indices(load.indices, fmt)
    return all(
        order.index(above) < order.index(index)
        for level, index in enumerate(levels)
        if fmt.modes[level] is compressed and index not in levels[:level]
        for above in levels[:level]
    )


def is_strided(load: Term, fmt: Format, lanes: int | None) -> bool:
    """Tell whether the elements of a vector of `load` would lie apart."""
    return lanes in load.indices and level_indices(load.indices, fmt)[-1] != lanes


def is_walked(load: Term, fmt: Format, index: int) -> bool:
    """Tell whether a loop over `index` can skip to the stored coordinates of `load`."""
    levels = level_indices(load.indices, fmt)
    return index in levels and fmt.modes[levels.index(index)] is compressed


class Scheduler:
    """Compares the loop orders of `result[indices] = sum(product(factors))`."""

    def __init__(
        self,
        indices: tuple[int, ...],
        result: Kind,
        factors: Sequence[Term],
        kinds: Sequence[Kind],
        *,
        has_lanes: bool,
        is_vast: bool,
    ) -> None:
        self.indices, self.result, self.factors, self.kinds = indices, result, factors, kinds
        self.has_lanes, self.is_vast = has_lanes, is_vast
        self.term = product(factors)
        self.formats = {load: kinds[load.slot].format for load in self.term.loads()}
        self.long = free_in(load for load, fmt in self.formats.items() if not fmt.is_dense)
        self.levels = level_indices(indices, result.format)
        self.everything = [*self.levels, *sorted(self.term.free().difference(indices))]

    def best(self) -> tuple[Statement, tuple[int, ...]]:
        """Return the cheapest statement, and the order of all its indices."""
        fixed: tuple[int, ...] = ()
        rest = self.everything
        while len(rest) > _SEARCHED_DEPTH:
            moved = [(index, *(other for other in rest if other != index)) for index in rest]
            first, *rest = min(moved, key=lambda order: self._cost(fixed + order))
            fixed += (first,)
        order = min((fixed + order for order in itertools.permutations(rest)), key=self._cost)
        loops = self._loops(order)
        term, factors = None, list(self.factors)
        for index in order[len(loops) :][::-1]:  # A factor stays outside the sums that it can.
            inside = [factor for factor in factors if index in factor.free()]
            factors = [factor for factor in factors if index not in factor.free()]
            term = summed([index], product([*inside, *([term] if term else [])]))
        term = product([*factors, *([term] if term else [])])
        assembly = self._assembly(loops)
        return Statement(
            self.indices, self.result, loops, term, assembly, self._lanes(order)
        ), order

    def _loops(self, order: tuple[int, ...]) -> tuple[int, ...]:
        return order[: max((order.index(index) + 1 for index in self.indices), default=0)]

    def _assembly(self, loops: tuple[int, ...]) -> Assembly:
        scatters = len(loops) > len(self.levels)
        if self.result.format.is_dense:
            return Assembly.ACCUMULATE if scatters else Assembly.STORE
        if list(loops[: len(self.levels) - 1]) != self.levels[:-1]:
            return Assembly.SORT
        if not scatters:
            return Assembly.APPEND
        return Assembly.SORT if self.is_vast else Assembly.WORKSPACE

    def _lane_candidates(self, order: tuple[int, ...]) -> Iterator[int]:
        loops = self._loops(order)
        if loops and self.result.format.is_dense and loops[-1] == self.levels[-1]:
            yield loops[-1]
        yield from order[len(loops) :][-1:]
        yield from (node.indices[0] for node in self.term.nodes() if node.op == "sum")

    def _lanes(self, order: tuple[int, ...]) -> int | None:
        options = [
            (cost, index)
            for index in (self._lane_candidates(order) if self.has_lanes else ())
            if (cost := self._transposing(index)) is not None
        ]
        return min(options, key=operator.itemgetter(0))[1] if options else None

    def _transposing(self, lanes: int) -> float | None:
        """Return the cost of making every load contiguous along `lanes`; None if it cannot be."""
        if lanes in self.long or Term("coordinate", (), (lanes,)) in self.term.nodes():
            return None
        cost = 0.0
        for load, fmt in self.formats.items():
            if lanes not in load.indices:
                continue
            stored = self.kinds[load.slot].dtype
            if load.indices.count(lanes) > 1 or stored.value_bits not in (8, 16, 32, 64):
                return None
            if is_strided(load, fmt, lanes):
                if load.free() >= {*self.everything, lanes}:  # Read once, so no copy pays.
                    return None
                cost += _TRANSPOSING * self._stored(load)
        return cost

    def _extent(self, index: int) -> float:
        return _LONG_AXIS if index in self.long else _SHORT_AXIS

    def _fan_out(self, load: Term, index: int, outside: Sequence[int]) -> float:
        """Return how many coordinates of `index` a leaf has within the loops `outside`."""
        fmt = self.formats.get(load)
        if fmt is None or index not in load.indices:
            return self._extent(index)
        level = sum(other in outside for other in load.indices)
        if fmt.modes[level] is dense:
            return self._extent(index)
        return _ROW_LENGTH if level else _LONG_AXIS / 2

    def _stored(self, load: Term) -> float:
        count, levels = 1.0, list(dict.fromkeys(load.indices))
        for level, index in enumerate(levels):
            count *= self._fan_out(load, index, levels[:level])
        return count

    def _cost(self, order: tuple[int, ...]) -> float:
        loops, lanes = self._loops(order), self._lanes(order)
        cost = 0.0 if lanes is None else self._transposing(lanes) or 0.0
        count = 1.0
        for depth, index in enumerate(order):

            def fan_out(leaf: Term, index: int = index, depth: int = depth) -> float:
                return self._fan_out(leaf, index, order[:depth])

            trips = min(self.term.fold(fan_out, operator.add, min), self._extent(index))
            count *= trips / _LANES if index == lanes else trips
            cost += count
            if depth == len(loops) - 1:
                cost += count * self._assembly(loops).value
        for load, fmt in self.formats.items():
            if not fmt.is_dense and not is_concordant(load, fmt, order):
                cost += (_COUNTING if fmt.modes == csr.modes else _SORTING) * self._stored(load)
            elif order and lanes is None and is_strided(load, fmt, order[-1]):
                cost += count * _TRANSPOSING
        return cost
