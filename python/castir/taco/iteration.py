"""Loops over the coordinates at which a term may be nonzero.

Every load has a cursor, which sinks through its tensor's levels as their indices get values. A loop
over an index steps through the compressed levels that are next for it: through the union of those
that are added, and by leaps through the intersection of those that are multiplied.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from castir.builder import cond, fori_loop, index, u64, while_loop
from castir.builder.primitives import select
from castir.builder.scope import require
from castir.builder.sizes import as_value, larger, smaller
from castir.dtypes import DType
from castir.syntax import func
from castir.taco.formats import Format
from castir.taco.lanes import Lanes, tile_loop
from castir.taco.precision import real_dtype
from castir.taco.schedule import level_indices
from castir.taco.terms import Term

CORRUPT = "the indices of a matrix that is shared with SciPy are out of range"


class Arrays(NamedTuple):
    """An operand's storage, as the arguments of a kernel."""

    format: Format
    values: Any
    levels: Sequence[tuple[Any, ...]]  # The starts and coordinates of each; empty if it is dense.
    is_guarded: bool  # Each index must be checked as it is read.


class Cursor(NamedTuple):
    """How far one load has got."""

    depth: int = 0  # The number of levels that it has passed.
    position: Any = 0  # Meaningless where the tensor has no entry.
    is_stored: Any = True
    value: Any = None


class Place(NamedTuple):
    """What is known at one depth of the nest."""

    coordinates: Mapping[int, Any]
    cursors: Mapping[Term, Cursor]
    lanes: Lanes | None = None


class Head(NamedTuple):
    """The next entry of a run."""

    position: Any
    coordinate: Any


class Run(NamedTuple):
    """The part of a compressed level that one parent owns. Past it, the coordinate is `end`."""

    coordinates: Any
    start: Any
    stop: Any

    def head(self, position: Any, end: Any) -> Head:
        """Return the entry at `position`."""
        found = cond(
            position < self.stop, lambda: self.coordinates[position].astype(index), lambda: end
        )
        return Head(position, found)

    def step(self, head: Head, at: Any, end: Any) -> Head:
        """Pass `head` if its coordinate is `at`."""
        return cond(head.coordinate == at, lambda: self.head(head.position + 1, end), lambda: head)

    def catch_up(self, head: Head, at: Any, end: Any) -> Head:
        """Return the first entry from `head` on whose coordinate is at least `at`."""

        def leap() -> Head:
            return self.head(seek(self.coordinates, head.position + 1, self.stop, at), end)

        return cond(head.coordinate < at, leap, lambda: head)


Body: TypeAlias = Callable[[Place, Any], Any]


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


def _either(first: Any, second: Any) -> Any:
    return True if first is True or second is True else first | second


def _both(first: Any, second: Any) -> Any:
    return second if first is True else first if second is True else first & second


def is_below(value: Any, limit: Any) -> Any:
    """Tell with one comparison whether `0 <= value < limit`."""
    return value.astype(u64) < limit.astype(u64)


class Walker:
    """Emits the loops of one kernel."""

    def __init__(
        self,
        operands: Mapping[int, Arrays],
        sizes: Mapping[int, Any],
        compute: DType,
        lanes: int | None,
        window: tuple[int, Any, Any] | None,
    ) -> None:
        self.operands, self.sizes, self.compute, self.lanes = operands, sizes, compute, lanes
        self.window = window  # An index, and the range of it that this call is to cover.

    def start(self, term: Term) -> Place:
        """Return the place outside all loops."""
        return self._read(term, Place({}, dict.fromkeys(term.loads(), Cursor())))

    def nest(self, indices: Sequence[int], term: Term, body: Body, place: Place, carry: Any) -> Any:
        """Return `carry` after `carry = body(place, carry)` within a loop for each of `indices`."""
        if not indices:
            return body(place, carry)

        def inner(place: Place, carry: Any) -> Any:
            return self.nest(indices[1:], term, body, place, carry)

        return self.loop(indices[0], term, inner, place, carry)

    def loop(self, over: int, term: Term, body: Body, place: Place, carry: Any) -> Any:
        """Run `body` at each coordinate of `over` where `term` may be nonzero, in rising order."""
        (low, high), runs = self._range(over), self._runs(over, term, place)

        def visit(at: Any, moved: Mapping[Term, Cursor], lanes: Lanes | None, carry: Any) -> Any:
            inner = Place({**place.coordinates, over: at}, {**place.cursors, **moved}, lanes)
            return self._enter(term, body, inner, carry)

        if over == self.lanes:
            return tile_loop(low, high, lambda at, lanes, carry: visit(at, {}, lanes, carry), carry)
        if not runs:
            return fori_loop(low, high, lambda at, carry: visit(at, {}, place.lanes, carry), carry)
        if len(runs) > 1 or not term.is_confined(runs.__contains__):
            return self._merge(over, term, runs, place, visit, carry)
        ((load, run),) = runs.items()

        def step(position: Any, carry: Any) -> Any:
            at = run.coordinates[position].astype(index)
            if self.operands[load.slot].is_guarded:
                require(is_below(at, high), ValueError, CORRUPT)
            cursor = Cursor(place.cursors[load].depth + 1, position)
            return visit(at, {load: cursor}, place.lanes, carry)

        return fori_loop(run.start, run.stop, step, carry)

    def trip_bound(self, over: int, term: Term, place: Place) -> Any:
        """Return a number that is at least how often `loop` would run its body."""
        (low, high), runs = self._range(over), self._runs(over, term, place)

        def length(leaf: Term) -> Any:
            if leaf in runs:
                return runs[leaf].stop - runs[leaf].start
            return self._if_stored(leaf, place, high - low, 0)

        return smaller(term.fold(length, operator.add, smaller), high - low)

    def _range(self, over: int) -> tuple[Any, Any]:
        if self.window and self.window[0] == over:
            return self.window[1:]
        return as_value(0), self.sizes[over]

    def _if_stored(self, leaf: Term, place: Place, chosen: Any, other: Any) -> Any:
        is_stored = place.cursors[leaf].is_stored if leaf.op == "load" else True
        return chosen if is_stored is True else select(is_stored, chosen, other)

    def _runs(self, over: int, term: Term, place: Place) -> dict[Term, Run]:
        """Return the compressed levels that a loop over `over` steps through."""
        runs = {}
        for load in term.loads():
            cursor, operand = place.cursors[load], self.operands[load.slot]
            below = level_indices(load.indices, operand.format)[cursor.depth :]
            if below[:1] == [over] and operand.levels[cursor.depth]:
                run = _run(operand, cursor)
                if self.window and self.window[0] == over:
                    run = Run(run.coordinates, *(seek(*run, end) for end in self.window[1:]))
                runs[load] = run
        return runs

    def _merge(
        self,
        over: int,
        term: Term,
        runs: Mapping[Term, Run],
        place: Place,
        visit: Callable[..., Any],
        carry: Any,
    ) -> Any:
        low, high = self._range(over)
        lagging = [load for load in runs if load in _lagging(term)]

        def bound(heads: Mapping[Term, Head], least: Any) -> Any:
            """Return a coordinate from `least` on, before which the term is zero."""

            def first(leaf: Term) -> Any:
                if leaf in heads:
                    return heads[leaf].coordinate
                return self._if_stored(leaf, place, least, high)

            return term.fold(first, smaller, larger)

        def step(state: tuple[Any, dict[Term, Head], Any]) -> tuple[Any, dict[Term, Head], Any]:
            at, heads, carry = state
            heads = heads | {load: runs[load].catch_up(heads[load], at, high) for load in lagging}
            moved = {
                load: Cursor(place.cursors[load].depth + 1, head.position, head.coordinate == at)
                for load, head in heads.items()
            }
            carry = visit(at, moved, place.lanes, carry)
            heads = {load: run.step(heads[load], at, high) for load, run in runs.items()}
            return bound(heads, at + 1), heads, carry

        heads = {load: run.head(run.start, high) for load, run in runs.items()}
        return while_loop(lambda state: state[0] < high, step, (bound(heads, low), heads, carry))[2]

    def _enter(self, term: Term, body: Body, place: Place, carry: Any) -> Any:
        """Move the cursors down as far as they can go, and run `body` unless `term` is zero."""
        cursors = dict(place.cursors)
        for load in term.loads():
            cursors[load] = self._sink(load, cursors[load], place.coordinates)
        is_stored = term.fold(
            lambda leaf: cursors[leaf].is_stored if leaf in cursors else True, _either, _both
        )
        for load in term.loads():
            if term.is_confined(load.__eq__):
                cursors[load] = cursors[load]._replace(is_stored=True)
        inside = place._replace(cursors=cursors)
        return cond(is_stored, lambda: body(self._read(term, inside), carry), lambda: carry)

    def _sink(self, load: Term, cursor: Cursor, coordinates: Mapping[int, Any]) -> Cursor:
        operand = self.operands[load.slot]
        for over in level_indices(load.indices, operand.format)[cursor.depth :]:
            if over not in coordinates:
                break
            at, depth = coordinates[over], cursor.depth
            if not operand.levels[depth]:
                position = cursor.position * self.sizes[over] + at if depth else at
                cursor = Cursor(depth + 1, position, cursor.is_stored)
            else:  # A diagonal: its coordinate is known before the level is reached.
                run = _run(operand, cursor)
                head = run.head(seek(*run, at), at + 1)
                cursor = Cursor(depth + 1, head.position, head.coordinate == at)
        return cursor

    def _read(self, term: Term, place: Place) -> Place:
        """Load each value in the outermost loop that fixes it."""
        cursors = dict(place.cursors)
        for load in term.loads():
            cursor = cursors[load]
            if cursor.value is None and cursor.depth == len(load.indices):
                lanes = place.lanes if self.lanes in load.indices else None
                cursors[load] = cursor._replace(value=self._value(load, cursor, lanes))
        return place._replace(cursors=cursors)

    def _value(self, load: Term, cursor: Cursor, lanes: Lanes | None) -> Any:
        values = self.operands[load.slot].values
        dtype = self.compute if values.dtype.is_complex else real_dtype(self.compute)
        if lanes:
            return lanes.load(values, cursor.position).astype(dtype)
        zero = dtype.numpy.type(0)
        return cond(cursor.is_stored, lambda: values[cursor.position].astype(dtype), lambda: zero)


def _run(operand: Arrays, cursor: Cursor) -> Run:
    starts, coordinates = operand.levels[cursor.depth]
    parent = as_value(cursor.position)
    following = parent + 1
    if cursor.is_stored is not True:  # Reading the first start twice gives an empty run.
        parent, following = (select(cursor.is_stored, at, 0) for at in (parent, following))
    start, stop = (starts[at].astype(index) for at in (parent, following))
    if operand.is_guarded:
        room = smaller(coordinates.shape[0], operand.values.shape[0])
        require(is_below(stop, room + 1), ValueError, CORRUPT)
        require(start.astype(u64) <= stop.astype(u64), ValueError, CORRUPT)
    return Run(coordinates, start, stop)


def _lagging(term: Term) -> set[Term]:
    """Return the loads that the loop may leave behind, since they alone do not make it stop."""
    if term.op == "multiply":
        return set(term.loads())
    if term.op == "divide":
        return _lagging(term.args[0]).union(term.args[1].loads())
    return set().union(*map(_lagging, term.args))
