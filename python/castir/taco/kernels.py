"""Builds the functions of one statement."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from castir.builder import Builder, MemRef, Vector, cond, constant, index, ret
from castir.builder.annotations import subscript
from castir.builder.sizes import as_value
from castir.dtypes import DType
from castir.taco.formats import compressed
from castir.taco.iteration import Arrays, Place, Walker
from castir.taco.precision import is_complex, real_dtype
from castir.taco.schedule import Assembly, Kind, Statement, level_indices
from castir.taco.terms import Term
from castir.taco.workspace import Workspace


class Layout(NamedTuple):
    """What a kernel must know of an operand beyond its `Kind`."""

    is_wide: bool
    is_guarded: bool


def indices_of(statement: Statement) -> list[int]:
    """Return the indices whose sizes the kernel takes."""
    used = (over for node in statement.term.nodes() for over in node.indices)
    return sorted({*statement.loops, *used})


def _array(dtype: object) -> Any:
    return subscript(MemRef, (dtype, int))


def _index_array(is_wide: bool) -> Any:
    return _array("int64" if is_wide else "int32")


class Kernel:
    """The functions of a statement. Each takes a range of the outermost loop, the sizes of
    `indices_of`, and each operand's values and index arrays.

    For a dense result, `fill` then takes its values. Otherwise `count` returns how much room each
    compressed level may need, and `fill` takes the result's arrays and where that room starts, and
    returns where it stopped. It writes the length of each run, for the caller to sum into starts.
    """

    def __init__(
        self,
        statement: Statement,
        operands: Mapping[int, tuple[Kind, Layout]],
        compute: DType,
        is_wide: bool,
    ) -> None:
        self.statement, self.operands, self.compute = statement, operands, compute
        self.index_array = _index_array(is_wide)
        self.term, self.loops = statement.term, statement.loops
        self.modes = statement.result.format.modes
        self.levels = level_indices(statement.indices, statement.result.format)
        self.walker: Walker

    def build(self, builder: Builder, suffix: str = "") -> None:
        """Add the functions `fill` and, for a sparse result, `count`."""
        values = _array(self.statement.result.dtype)
        if self.statement.result.format.is_dense:
            with self._function(builder, f"fill{suffix}", values) as (place, [result]):
                self._fill_dense(place, result)
                ret()
            return
        is_listed = self.statement.assembly is Assembly.SORT
        cursors = 1 if is_listed else self.modes.count(compressed)
        arrays = len(self.levels) if is_listed else 2 * cursors
        assemble = self._list if is_listed else self._append
        with self._function(builder, f"count{suffix}") as (place, _):
            ret(*assemble(place, [], [as_value(0)] * cursors))
        extra = [values, *[self.index_array] * arrays, *[index] * cursors]
        with self._function(builder, f"fill{suffix}", *extra) as (place, rest):
            ret(*assemble(place, rest[:-cursors], rest[-cursors:]))

    @contextmanager
    def _function(
        self, builder: Builder, name: str, *extra: Any
    ) -> Iterator[tuple[Place, list[Any]]]:
        indices = indices_of(self.statement)
        types = [index] * (2 + len(indices))
        for (fmt, dtype), layout in self.operands.values():
            types += [
                _array(dtype),
                *[_index_array(layout.is_wide)] * 2 * fmt.modes.count(compressed),
            ]
        with builder.function(name, *types, *extra) as given:
            arguments = iter(given[2:])
            sizes = {over: next(arguments) for over in indices}
            operands = {}
            for slot, ((fmt, _), layout) in self.operands.items():
                values = next(arguments)
                levels = [
                    (next(arguments), next(arguments)) if mode is compressed else ()
                    for mode in fmt.modes
                ]
                operands[slot] = Arrays(fmt, values, levels, layout.is_guarded)
            window = (self.loops[0], given[0], given[1]) if self.loops else None
            self.walker = Walker(operands, sizes, self.compute, self.statement.lanes, window)
            yield self.walker.start(self.term), list(arguments)

    def _value(self, term: Term, place: Place) -> Any:
        if term.op == "load":
            return place.cursors[term].value
        if term.op in ("coordinate", "size"):
            known = place.coordinates if term.op == "coordinate" else self.walker.sizes
            return known[term.indices[0]].astype(real_dtype(self.compute))
        if term.op == "sum":
            return self._sum(term.indices[0], term.args[0], place)
        args = [self._value(arg, place) for arg in term.args]
        if term.op == "pattern":
            return (args[0] != 0).astype(real_dtype(self.compute))
        changes_nothing = term.op in ("floor", "ceil") and self.compute.kind in "biu"
        return args[0] if changes_nothing or term.op == "positive" else getattr(np, term.op)(*args)

    def _sum(self, over: int, term: Term, place: Place) -> Any:
        def add(inner: Place, total: Any) -> Any:
            value = self._value(term, inner)
            return total + (inner.lanes.total(value) if inner.lanes and not place.lanes else value)

        dtypes = {slot: kind.dtype for slot, (kind, _) in self.operands.items()}
        dtype = self.compute if is_complex(term, dtypes) else real_dtype(self.compute)
        zero = constant(0, dtype)
        if place.lanes and self.statement.lanes in term.free():
            zero = Vector.broadcast(zero, place.lanes.width)
        return self.walker.loop(over, term, add, place, zero)

    def _offset(self, indices: Sequence[int], place: Place) -> Any:
        """Return the position in the dense levels with these indices."""
        position = place.coordinates[indices[0]] if indices else as_value(0)
        for over in indices[1:]:
            position = position * self.walker.sizes[over] + place.coordinates[over]
        return position

    def _fill_dense(self, place: Place, result: Any) -> None:
        def write(place: Place, _: None) -> None:
            at, value = self._offset(self.levels, place), self._value(self.term, place)
            if self.statement.assembly is Assembly.ACCUMULATE:
                value = value + (place.lanes.load(result, at) if place.lanes else result[at])
            if place.lanes:
                place.lanes.store(result, at, value)
            else:
                result[at] = value

        self.walker.nest(self.loops, self.term, write, place, None)

    def _emit(
        self, over: int, place: Place, columns: Mapping[int, Any], values: Any, cursor: Any
    ) -> Any:
        """Write the nonzeros of the innermost loop; with no `columns`, only reserve their room."""
        if not columns:
            return cursor + self.walker.trip_bound(over, self.term, place)

        def write(place: Place, cursor: Any) -> Any:
            for over, column in columns.items():
                column[cursor] = place.coordinates[over]
            return _keep(values, cursor, self._value(self.term, place))

        return self.walker.loop(over, self.term, write, place, cursor)

    def _list(self, place: Place, arrays: Sequence[Any], cursors: list[Any]) -> list[Any]:
        columns = dict(zip(self.statement.indices, arrays[1:], strict=False))

        def emit(place: Place, cursor: Any) -> Any:
            return self._emit(self.loops[-1], place, columns, arrays[0] if arrays else None, cursor)

        return [self.walker.nest(self.loops[:-1], self.term, emit, place, cursors[0])]

    def _append(self, place: Place, arrays: Sequence[Any], cursors: list[Any]) -> list[Any]:
        first = self.modes.index(compressed)
        last, is_filling = self.levels[-1], bool(arrays)
        values, lengths, coordinates = arrays[0] if arrays else None, arrays[1::2], arrays[2::2]
        scattered = self.loops[len(self.levels) - 1 :]
        workspace = None
        if self.statement.assembly is Assembly.WORKSPACE:
            size, dtype = self.walker.sizes[last], self.statement.result.dtype
            workspace = Workspace(size, self.index_array.element, dtype if is_filling else None)

        def gather(workspace: Workspace, place: Place, cursor: Any) -> Any:
            """Add up one row in the workspace, and append it."""

            def add(place: Place, count: Any) -> Any:
                if not is_filling:
                    return count + workspace.is_new(place.coordinates[last], cursor).astype(index)
                return workspace.add(place.coordinates[last], self._value(self.term, place), count)

            def write(at: Any, value: Any, cursor: Any) -> Any:
                coordinates[-1][cursor] = at
                return _keep(values, cursor, value)

            count = self.walker.nest(scattered, self.term, add, place, as_value(0))
            return workspace.drain(count, write, cursor) if is_filling else cursor + count

        def level(depth: int, place: Place, cursors: list[Any]) -> list[Any]:
            """Append one run to the compressed level `depth`, whose cursor is the first."""
            if len(cursors) == 1 and workspace:
                return [gather(workspace, place, cursors[0])]
            if len(cursors) == 1:
                columns = {last: coordinates[-1]} if is_filling else {}
                return [self._emit(last, place, columns, values, cursors[0])]
            over = self.levels[first + depth]

            def entry(place: Place, cursors: list[Any]) -> list[Any]:
                cursor, *before = cursors
                after = level(depth + 1, place, before)
                length = after[0] - before[0]

                def write() -> None:
                    coordinates[depth][cursor] = place.coordinates[over]
                    lengths[depth + 1][cursor + 1] = length

                if is_filling:
                    cond(length > 0, write)
                return [cursor + (length > 0).astype(index), *after]

            return list(self.walker.loop(over, self.term, entry, place, cursors))

        def row(place: Place, before: list[Any]) -> list[Any]:
            after = level(0, place, before)
            if is_filling and first:
                lengths[0][self._offset(self.levels[:first], place) + 1] = after[0] - before[0]
            return after

        return list(self.walker.nest(self.levels[:first], self.term, row, place, cursors))


def _keep(values: Any, cursor: Any, value: Any) -> Any:
    """Write `value`, and return the next cursor: the same one for a zero, to be written over."""
    values[cursor] = value
    return cursor + (value != 0).astype(index)
