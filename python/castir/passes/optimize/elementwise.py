"""The loops of a generic op that has no reduction.

Operands of opposite layouts are walked in tiles. LLVM leaves a loop with a strided load scalar, so
ahead of costly work such operands are copied to the stack, a tile at a time.
"""

from collections.abc import Mapping

from castir.casters.slots import AnyValue
from castir.passes.optimize.elementary import ELEMENTARY
from castir.passes.plain.arithmetic import add, subtract
from castir.passes.plain.arrays import buffer, store
from castir.passes.plain.control import blocks, nest
from castir.passes.plain.emitting import emit
from castir.passes.plain.generics import Access, Generic
from castir.passes.plain.reading import Size

_TILE, _STAGED_TILE = (256, 16), (128, 64)
_LINE = 256
_COSTLY_OPS = 16


def lower_map(generic: Generic, extents: Mapping[int, Size]) -> None:
    """Insert the loops `extents`, which go from the outermost to the innermost."""
    inner = list(extents)[-1]
    names = [op.name for op in generic.ops]
    is_costly = len(names) > _COSTLY_OPS or any(name in ELEMENTARY for name in names)
    strided = [access for access in generic.accesses if _is_strided(access, inner)]
    across = [x.by_stride()[0] for x in strided if x.by_stride()[0] != inner]
    if across:
        tile = dict(zip((across[0], inner), _STAGED_TILE if is_costly else _TILE, strict=True))
    else:
        tile = {inner: _LINE} if is_costly and strided else {}
    stages = {
        access: buffer("memref.alloca", access.element_type, *tile.values())
        for access in strided
        if is_costly and access in generic.inputs
    }

    def split(corner: Mapping[int, Size], lengths: Mapping[int, Size]) -> None:
        if len(lengths) == len(tile):
            _run_tile(generic, stages, corner, lengths)
            return
        index = list(tile)[len(lengths)]

        def piece(start: Size, stop: Size) -> None:
            split({**corner, index: start}, {**lengths, index: subtract(stop, start)})

        blocks(extents[index], tile[index], piece)

    nest({x: (0, n) for x, n in extents.items() if x not in tile}, lambda at: split(at, {}))


def _is_strided(access: Access, inner: int) -> bool:
    pairs = zip(access.loops, access.strides(), strict=True)
    return any(index == inner and abs(stride) != 1 for index, stride in pairs)


def _run_tile(
    generic: Generic,
    stages: Mapping[Access, AnyValue],
    corner: Mapping[int, Size],
    lengths: Mapping[int, Size],
) -> None:
    """Compute the elements that lie within `lengths` of `corner`."""

    def indices(offsets: Mapping[int, Size]) -> dict[int, Size]:
        return {**corner, **{x: add(corner[x], offset) for x, offset in offsets.items()}}

    def gather(offsets: Mapping[int, Size]) -> None:
        for access, stage in stages.items():
            store(access.load(indices(offsets)), stage, *(offsets[x] for x in lengths))

    def element(offsets: Mapping[int, Size]) -> None:
        at = indices(offsets)
        elements = [
            emit("memref.load", x.element_type, stages[x], *offsets.values())
            if x in stages
            else x.load(at)
            for x in generic.accesses
        ]
        generic.store(generic.inline(elements, at), at)

    if stages:
        nest({x: (0, lengths[x]) for x in reversed(list(lengths))}, gather)
    nest({x: (0, length) for x, length in lengths.items()}, element)
