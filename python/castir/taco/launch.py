"""Runs a statement's kernel: compiles it, makes room for its result and shares out the rows."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.builder import Builder
from castir.casters.context import Context
from castir.dtypes import DType
from castir.runtime.compiler import compile
from castir.runtime.threads import run_parallel, thread_count
from castir.taco.formats import compressed
from castir.taco.kernels import Kernel, Layout, indices_of
from castir.taco.precision import Array
from castir.taco.schedule import Assembly, Kind, Statement
from castir.taco.sharing import PARALLEL_WORK, checked
from castir.taco.steps import SWEEP_LIMIT, Slots, Step
from castir.taco.storage import NARROW_LIMIT, Storage, allocate, pack
from castir.taco.traits import traits_of

# More tasks than threads even out their speeds, but each hand-over takes the GIL.
_TASKS_PER_THREAD, _LONG_TASK = 4, 2_000_000


class Compute:
    """The step that runs one statement."""

    def __init__(
        self, statement: Statement, kinds: Sequence[Kind], dtype: DType, slot: int
    ) -> None:
        self.statement, self.dtype, self.slot = statement, dtype, slot
        self.kinds = {load.slot: kinds[load.slot] for load in statement.term.loads()}
        self.indices, self.traits = indices_of(statement), traits_of(statement, kinds)
        self._functions: dict[tuple[bool, ...], tuple[Any, Any]] = {}

    def parts(self) -> Iterator[Step]:
        yield self

    def build(self, builder: Builder, suffix: str, variant: Sequence[bool] = ()) -> None:
        """Add the kernel to a module.

        `variant` says whether the result's indices are wide, and then each operand's `Layout`. By
        default it is the first that was compiled.
        """
        flags = itertools.chain(variant or next(iter(self._functions), ()), itertools.repeat(False))
        is_wide = next(flags)
        operands = {s: (kind, Layout(next(flags), next(flags))) for s, kind in self.kinds.items()}
        with ir.Location.name("castir.taco"):  # A kernel serves every line with its expression.
            Kernel(self.statement, operands, self.dtype, is_wide).build(builder, suffix)

    def _compiled(self, variant: tuple[bool, ...]) -> tuple[Any, Any]:
        if variant not in self._functions:
            with Builder(Context(())) as builder:
                self.build(builder, "", variant)
            library = compile(builder.module, boundscheck=False)
            self._functions[variant] = getattr(library, "count", None), library["fill"]
        return self._functions[variant]

    def run(self, slots: Slots, sizes: Sequence[int]) -> None:
        arguments: list[Any] = [sizes[index] for index in self.indices]
        layouts: list[bool] = []
        work = 0
        for slot in self.kinds:
            operand = slots[slot]
            if operand.is_shared and slot != self.traits.guardable:
                operand = slots[slot] = checked(operand)
            arguments += (operand.values, *operand.indices)
            layouts += (operand.is_wide, operand.is_shared)
            work += len(operand.values)
        indices, (fmt, dtype), loops = self.statement[:3]
        shape = tuple([sizes[index] for index in indices])
        count = math.prod(shape) if fmt.is_dense else 0
        for swept in self.traits.sweeps:
            _require_affordable([sizes[index] for index in swept], work + count)
        length = sizes[loops[0]] if loops else 0
        if not fmt.is_dense:
            windows = self._windows(slots, length, work, 1)
            is_wide = max(shape) >= NARROW_LIMIT
            slots[self.slot] = self._assemble(shape, windows, arguments, layouts, is_wide)
            return
        is_blank = self.traits.is_overwritten and count < NARROW_LIMIT
        values = np.empty(count, dtype.numpy) if is_blank else allocate(count, dtype.numpy)
        fill = self._compiled((False, *layouts))[1]
        if work + count < PARALLEL_WORK:
            fill(0, length, *arguments, values)
        else:
            windows = self._windows(slots, length, work + count, _TASKS_PER_THREAD)
            run_parallel(fill, [(*window, *arguments, values) for window in windows])
        slots[self.slot] = Storage(shape, fmt, dtype, values)

    def _windows(self, slots: Slots, length: int, work: int, share: int) -> list[tuple[int, int]]:
        """Cut the outermost loop into `share` ranges a thread, of about equal work."""
        if work < PARALLEL_WORK or not self.traits.is_divisible or (threads := thread_count()) == 1:
            return [(0, length)]
        tasks = min(threads, 2 * work // PARALLEL_WORK) * min(share, 1 + work // _LONG_TASK)
        cuts = [length * task // tasks for task in range(1, tasks)]
        lead = None if self.traits.lead is None else slots[self.traits.lead]
        if lead and lead.format.modes[1:2] == (compressed,) and len(lead.values):
            is_listed = lead.format.modes[0] is compressed
            starts = lead.indices[2 * is_listed]
            shares = np.arange(1, tasks) * int(starts[-1]) // tasks
            rows = starts[:-1].searchsorted(shares.astype(starts.dtype))
            cuts = sorted((lead.indices[1].take(rows, mode="clip") if is_listed else rows).tolist())
        return list(itertools.pairwise([0, *cuts, length]))

    def _assemble(
        self,
        shape: tuple[int, ...],
        windows: list[tuple[int, int]],
        arguments: list[Any],
        layouts: list[bool],
        is_wide: bool,
    ) -> Storage:
        """Give each window the room that it may need, fill them, and close the gaps."""
        fmt, dtype = self.statement.result
        count, fill = self._compiled((is_wide, *layouts))
        starts = [(0,) * fmt.order]
        for needed in run_parallel(count, [(*window, *arguments) for window in windows]):
            starts.append(tuple([a + b for a, b in zip(starts[-1], _ints(needed), strict=False)]))
        room = starts.pop()
        if room[-1] >= NARROW_LIMIT and not is_wide:
            return self._assemble(shape, windows, arguments, layouts, True)
        index = np.int64 if is_wide else np.int32
        values = np.empty(room[-1], dtype.numpy)
        if is_listed := self.statement.assembly is Assembly.SORT:
            arrays = [np.empty(room[0], index) for _ in shape]
            by_level = [[values, *arrays]]
        else:
            rows = math.prod([shape[axis] for axis in fmt.ordering[: -len(room)]])
            lengths = [allocate(above + 1, index) for above in (rows, *room[:-1])]
            columns = [np.empty(size, index) for size in room]
            arrays = [array for pair in zip(lengths, columns, strict=True) for array in pair]
            by_level = [[*pair] for pair in zip(columns, [*lengths[1:], values], strict=True)]
        calls = [
            (*window, *arguments, values, *arrays, *start[: len(room)])
            for window, start in zip(windows, starts, strict=True)
        ]
        stops = [_ints(stop) for stop in run_parallel(fill, calls)]
        moves = []
        for level, own in enumerate(by_level):
            spans = [(start[level], stop[level]) for start, stop in zip(starts, stops, strict=True)]
            if len(spans) > 1 or spans[0][1] != room[level]:
                moves += [(array, spans, len(array) - room[level]) for array in own]
        if len(windows) > 1:
            run_parallel(_close_gaps, moves)
        else:
            for move in moves:
                _close_gaps(*move)
        if is_listed:
            return pack(shape, fmt, dtype, (arrays, values))
        if fmt.modes[0] is compressed:  # All the windows share its one run.
            lengths[0][1] = len(columns[0])
        for array in lengths:
            np.add.accumulate(array, out=array, dtype=index)
        return Storage(shape, fmt, dtype, values, arrays)


def _ints(results: Any) -> list[int]:
    return [int(result) for result in results] if isinstance(results, tuple) else [int(results)]


def _close_gaps(array: Array, spans: Sequence[tuple[int, int]], skipped: int) -> None:
    """Keep the first `skipped` elements and `spans` of the rest, and free what is left."""
    end = skipped + spans[0][1]
    for start, stop in spans[1:]:
        if skipped + start != end:
            array[end : end + stop - start] = array[skipped + start : skipped + stop]
        end += stop - start
    if end != len(array):
        array.resize(end, refcheck=False)


def _require_affordable(extents: Sequence[int], stored: int) -> None:
    if math.prod(extents) > max(SWEEP_LIMIT, stored):
        raise ValueError(
            f"the expression is not sparse: it would visit all {' x '.join(map(str, extents))} "
            f"elements of a sparse tensor, and the limit is {SWEEP_LIMIT:,}"
        )
