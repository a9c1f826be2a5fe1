"""Runs a statement's kernel: compiles it, makes room for its result and shares out the rows."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from castir.builder import Builder
from castir.casters.context import Context
from castir.dtypes import DType
from castir.runtime.compiler import compile
from castir.runtime.threads import run_parallel, thread_count
from castir.taco.formats import compressed, csc, csr
from castir.taco.kernels import Kernel, Layout, indices_of
from castir.taco.precision import Array
from castir.taco.schedule import Assembly, Kind, Statement, is_walked, level_indices
from castir.taco.sharing import checked
from castir.taco.steps import SWEEP_LIMIT, Slots, Step
from castir.taco.storage import NARROW_LIMIT, Storage, allocate, pack
from castir.taco.terms import Term

_PARALLEL_WORK = 200_000  # With fewer stored elements, waking a thread takes longer than the work.
_TASKS_PER_THREAD = 4


class Compute:
    """The step that runs one statement."""

    def __init__(
        self, statement: Statement, kinds: Sequence[Kind], dtype: DType, slot: int
    ) -> None:
        self.statement, self.dtype, self.slot = statement, dtype, slot
        term, loops, assembly = statement.term, statement.loops, statement.assembly
        self.kinds = {load.slot: kinds[load.slot] for load in term.loads()}
        self.indices = indices_of(statement)
        self.levels = level_indices(statement.indices, statement.result.format)
        sparse = [load for load in term.loads() if not kinds[load.slot].format.is_dense]
        swept = {index for index in self.indices if not self._skips(index)}
        self.is_overwritten = assembly is Assembly.STORE and swept.issuperset(loops)
        self.is_divisible = bool(loops) and (loops[0] in self.levels or assembly is Assembly.SORT)
        # The sparse operands whose zeros the loops do not skip.
        self.swept = [
            load
            for load in sparse
            if len(load.free()) > 1 and not term.is_confined(self._samples(load))
        ]
        # The operand whose rows show where the work lies.
        self.lead = next(
            (load.slot for load in sparse if self._levels(load)[:1] == [*loops[:1]]), None
        )
        # One sparse factor of a dense result can be checked as it is read, which is nearly free.
        # Unlike other statements, that one is still right if the indices have lost their order.
        self.guardable = None
        if len(sparse) == 1 and statement.result.format.is_dense:
            (load,) = sparse
            is_plain = kinds[load.slot].format in (csr, csc) and len(load.free()) == 2
            adds_up = assembly is Assembly.ACCUMULATE or self._levels(load)[-1] not in loops
            if is_plain and adds_up and _is_linear(term, load):
                self.guardable = load.slot
        self._functions: dict[tuple[bool, ...], tuple[Any, Any]] = {}

    def _levels(self, load: Term) -> list[int]:
        return level_indices(load.indices, self.kinds[load.slot].format)

    def _skips(self, index: int) -> bool:
        """Tell whether the loop over `index` may leave coordinates out."""
        return any(
            compressed in fmt.modes[: len(levels) - levels[::-1].index(index)]
            for load in self.statement.term.loads()
            if index in (levels := self._levels(load)) and (fmt := self.kinds[load.slot].format)
        )

    def _samples(self, load: Term) -> Any:
        """Return a test for the leaves that skip some of the index space of `load`."""
        return lambda leaf: (
            leaf.op == "load"
            and any(is_walked(leaf, self.kinds[leaf.slot].format, index) for index in load.indices)
        )

    def parts(self) -> Iterator[Step]:
        yield self

    def build(self, builder: Builder, suffix: str, variant: Sequence[bool] = ()) -> None:
        """Add the kernel to a module. `variant` is whether the result's indices are wide, then each
        operand's `Layout`; by default that of the first kernel that was compiled."""
        flags = itertools.chain(variant or next(iter(self._functions), ()), itertools.repeat(False))
        is_wide = next(flags)
        operands = {s: (kind, Layout(next(flags), next(flags))) for s, kind in self.kinds.items()}
        Kernel(self.statement, operands, self.dtype, is_wide).build(builder, suffix)

    def _compiled(self, variant: tuple[bool, ...]) -> tuple[Any, Any]:
        if variant not in self._functions:
            with Builder(Context()) as builder:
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
            if operand.is_shared and slot != self.guardable:
                operand = slots[slot] = checked(operand)
            arguments += (operand.values, *operand.indices)
            layouts += (operand.is_wide, operand.is_shared)
            work += len(operand.values)
        for load in self.swept:
            _require_affordable(slots[load.slot].shape, work)
        indices, (fmt, dtype), loops = self.statement[:3]
        shape = tuple([sizes[index] for index in indices])
        length = sizes[loops[0]] if loops else 0
        if not fmt.is_dense:
            windows = self._windows(slots, length, work, 1)
            slots[self.slot] = self._assemble(shape, windows, arguments, layouts)
            return
        count = math.prod(shape)
        is_blank = self.is_overwritten and count < NARROW_LIMIT
        values = np.empty(count, dtype.numpy) if is_blank else allocate(count, dtype.numpy)
        fill = self._compiled((False, *layouts))[1]
        if work + count < _PARALLEL_WORK:
            fill(0, length, *arguments, values)
        else:
            windows = self._windows(slots, length, work + count, _TASKS_PER_THREAD)
            run_parallel(fill, [(*window, *arguments, values) for window in windows])
        slots[self.slot] = Storage(shape, fmt, dtype, values)

    def _windows(self, slots: Slots, length: int, work: int, share: int) -> list[tuple[int, int]]:
        """Cut the outermost loop into `share` ranges a thread, of about equal work."""
        if work < _PARALLEL_WORK or not self.is_divisible or (threads := thread_count()) == 1:
            return [(0, length)]
        tasks = min(threads * share, 2 * work // _PARALLEL_WORK)
        cuts = [length * task // tasks for task in range(1, tasks)]
        if self.lead is not None and (lead := slots[self.lead]).format.modes[1:2] == (compressed,):
            is_listed = lead.format.modes[0] is compressed
            starts = lead.indices[2 * is_listed]
            shares = np.arange(1, tasks) * int(starts[-1]) // tasks
            rows = starts[:-1].searchsorted(shares.astype(starts.dtype))
            if not is_listed or len(starts) > 1:
                cuts = sorted(
                    (lead.indices[1].take(rows, mode="clip") if is_listed else rows).tolist()
                )
        return list(itertools.pairwise([0, *cuts, length]))

    def _assemble(
        self,
        shape: tuple[int, ...],
        windows: list[tuple[int, int]],
        arguments: list[Any],
        layouts: list[bool],
    ) -> Storage:
        """Give each window the room that it may need, fill them, and close the gaps."""
        fmt, dtype = self.statement.result
        is_wide = max(shape) >= NARROW_LIMIT
        count = self._compiled((is_wide, *layouts))[0]
        starts = [(0,) * fmt.order]
        for needed in run_parallel(count, [(*window, *arguments) for window in windows]):
            starts.append(tuple([a + b for a, b in zip(starts[-1], _ints(needed), strict=False)]))
        room = starts.pop()
        is_wide = is_wide or room[-1] >= NARROW_LIMIT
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
        stops = [
            _ints(stop) for stop in run_parallel(self._compiled((is_wide, *layouts))[1], calls)
        ]
        for level, own in enumerate(by_level):
            spans = [(start[level], stop[level]) for start, stop in zip(starts, stops, strict=True)]
            for array in own:
                _close_gaps(array, spans, len(array) - room[level])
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


def _is_linear(term: Term, load: Term) -> bool:
    if term.op in ("sum", "multiply"):
        return any(_is_linear(arg, load) for arg in term.args)
    return term == load


def _require_affordable(shape: Sequence[int], stored: int) -> None:
    if math.prod(shape) > max(SWEEP_LIMIT, stored):
        raise ValueError(
            f"the expression is not zero where its sparse operand of shape {list(shape)} is, so it "
            f"would visit all {math.prod(shape):,} elements; the limit is {SWEEP_LIMIT:,}"
        )
