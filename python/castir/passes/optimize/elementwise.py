"""The loops of a generic op that has no reduction."""

from collections.abc import Mapping

from castir.casters.slots import AnyValue
from castir.passes.emitting import add, blocks, emit, loop, nest, store, subtract
from castir.passes.optimize.elementary import ELEMENTARY
from castir.passes.optimize.generics import Access, Generic, buffer
from castir.passes.reading import Size

# Operands of opposite layouts are walked in pieces of this many lines, of this many elements.
_TILE_LINES, _TILE_LENGTH = 128, 32
_STAGE_LENGTH = 256
_COSTLY_OPS = 16


def lower_map(generic: Generic, extents: Mapping[int, Size]) -> None:
    """Insert the loops `extents`, which go from the outermost to the innermost."""
    *outer, inner = extents
    orders = (access.by_stride() for access in generic.accesses)
    across = next((loops[0] for loops in orders if inner in loops[1:] and loops[0] != inner), None)
    lines = _Lines(generic, inner)

    def plane(indices: Mapping[int, Size]) -> None:
        def band(top: Size, bottom: Size) -> None:
            def tile(start: Size, stop: Size) -> None:
                loop(top, bottom, 1, lambda i: lines.run({**indices, across: i}, start, stop))

            blocks(extents[inner], _TILE_LENGTH, tile)

        if across is not None:
            blocks(extents[across], _TILE_LINES, band)
        elif lines.stages:
            blocks(extents[inner], _STAGE_LENGTH, lambda *ends: lines.run(indices, *ends))
        else:
            lines.run(indices, 0, extents[inner])

    nest({x: (0, extents[x]) for x in outer if x != across}, plane)


class _Lines:
    """Emits pieces of the innermost loop.

    LLVM leaves a loop with a strided load scalar. So ahead of costly work, such operands are
    copied to the stack.
    """

    def __init__(self, generic: Generic, inner: int) -> None:
        self.generic, self.inner = generic, inner
        names = [op.name for op in generic.ops]
        is_costly = len(names) > _COSTLY_OPS or any(name in ELEMENTARY for name in names)
        self.stages = {
            access: buffer("memref.alloca", access.element_type, _STAGE_LENGTH)
            for access in generic.inputs
            if is_costly and self._is_strided(access)
        }

    def _is_strided(self, access: Access) -> bool:
        pairs = zip(access.loops, access.strides(), strict=True)
        return any(index == self.inner and abs(stride) != 1 for index, stride in pairs)

    def run(self, outer: Mapping[int, Size], start: Size, stop: Size) -> None:
        """Compute the elements from `start` to `stop`."""
        generic, length = self.generic, subtract(stop, start)

        def gather(offset: AnyValue) -> None:
            indices = {**outer, self.inner: add(start, offset)}
            for access, stage in self.stages.items():
                store(access.load(indices), stage, offset)

        def element(offset: AnyValue) -> None:
            indices = {**outer, self.inner: add(start, offset)}
            elements = [
                emit("memref.load", x.element_type, self.stages[x], offset)
                if x in self.stages
                else x.load(indices)
                for x in generic.accesses
            ]
            generic.store(generic.inline(elements, indices), indices)

        if self.stages:
            loop(0, length, 1, gather)
        loop(0, length, 1, element)
