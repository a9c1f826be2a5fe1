"""Lowers matrix products to packed, cache-blocked loops round a tile that stays in registers.

A block of the right factor is copied into narrow panels that fit the second-level cache, and a few
rows of the left one into the first. Whatever computes a factor (a conversion from bf16, say) runs
during that copy.
"""

from collections.abc import Mapping
from typing import NamedTuple

from mlir import ir

from castir._native.queries import operands
from castir.casters.slots import AnyValue
from castir.passes.optimize.host import Processor
from castir.passes.plain.arithmetic import add, binary, compare, floor_divide, minimum, subtract
from castir.passes.plain.arrays import buffer, store
from castir.passes.plain.control import blocks, branch, loop, nest
from castir.passes.plain.emitting import create, emit, zero
from castir.passes.plain.footprint import element_size
from castir.passes.plain.generics import Generic
from castir.passes.plain.reading import Size, made_by

_DEPTH = 256  # How many terms of each sum one pass over the result adds.
_LEAST_WORK = 4096  # A product that is known to be smaller is left to plain loops.
_MULTIPLY = {"arith.addf": "arith.mulf", "arith.addi": "arith.muli"}


class Product(NamedTuple):
    """A generic op that adds `left * right` into its output, and the part that each loop plays."""

    generic: Generic
    left: AnyValue
    right: AnyValue
    row: int
    column: int
    depth: int

    def batches(self) -> dict[int, tuple[Size, Size]]:
        """Return the range of each of the other loops."""
        others = (x for x in range(self.generic.rank) if x not in self[3:])
        return {x: (0, self.generic.extent(x)) for x in others}


def read_product(generic: Generic) -> Product | None:
    """Return `generic` as a matrix product, if it is one that is worth blocking."""
    if len(generic.reductions) != 1 or len(generic.outputs) != 1 or generic.rank < 3:
        return None
    (output,), (depth,) = generic.outputs, generic.reductions
    total = generic.combiner(0, *_MULTIPLY)
    multiply = total and made_by(total[1], _MULTIPLY[total[0].name])
    if not multiply or str(output.element_type) not in ("f32", "f64", "i16", "i32", "i64"):
        return None
    if depth in output.loops or not generic.is_pure:
        return None
    left, right = operands(multiply)
    lefts, rights = generic.varies_with(left), generic.varies_with(right)
    own = [x for x in output.by_stride() if (x in lefts) != (x in rights)]
    own = [x for x in own if generic.static_extent(x) != 1]
    if -1 in lefts | rights or not own:
        return None
    if own[0] in lefts:
        left, right, lefts = right, left, rights
    row = next((x for x in own if x in lefts), None)
    if row is None:
        return None
    m, n, k = (generic.static_extent(x) or _LEAST_WORK for x in (row, own[0], depth))
    return Product(generic, left, right, row, own[0], depth) if m * n * k >= _LEAST_WORK else None


def lower_product(product: Product, processor: Processor) -> None:
    """Insert the loops that compute `product`."""
    kernel = _Kernel(product, processor)
    nest(product.batches(), kernel.multiply)
    create("memref.dealloc", (), [kernel.panels])


def multiply_add(scalar: AnyValue, vector: AnyValue, total: AnyValue) -> AnyValue:
    """Return `scalar * vector + total`."""
    spread = emit("vector.broadcast", vector.type, scalar)
    if isinstance(scalar.type, ir.FloatType):
        return emit("vector.fma", vector.type, spread, vector, total)
    return binary("arith.addi", binary("arith.muli", spread, vector), total)


class _Kernel:
    """Emits one product of two matrices, given the buffers that all of a batch share."""

    def __init__(self, product: Product, processor: Processor) -> None:
        self.product, generic = product, product.generic
        self.element = element = generic.outputs[0].element_type
        self.is_float = isinstance(element, ir.FloatType)
        itemsize = element_size(element)
        self.height = processor.tile_rows
        self.width = processor.tile_vectors * processor.vector_bytes // itemsize
        self.vector = ir.VectorType.get([self.width], element)
        most_panels = processor.cache_bytes // (_DEPTH * self.width * itemsize)
        self.block_width = most_panels * self.width
        self.m, self.n, self.k = map(generic.extent, product[3:])
        count = minimum(floor_divide(add(self.n, self.width - 1), self.width), most_panels)
        self.panels = buffer("memref.alloc", element, count, minimum(self.k, _DEPTH), self.width)
        self.rows = buffer("memref.alloca", element, self.height, _DEPTH)
        self.tile = buffer("memref.alloca", element, self.height, self.width)

    def multiply(self, batch: Mapping[int, Size]) -> None:
        """Emit the product at the indices `batch`."""
        row, column, depth = self.product[3:]

        def columns(left: Size, right: Size) -> None:
            def terms(first: Size, last: Size) -> None:
                count, span = subtract(last, first), subtract(right, left)

                def pack_panel(start: Size, stop: Size) -> None:
                    corner = {**batch, depth: first, column: add(left, start)}
                    panel = floor_divide(start, self.width)
                    self._pack_panel(panel, corner, count, subtract(stop, start))

                def rows(top: Size, bottom: Size) -> None:
                    height = subtract(bottom, top)
                    self._pack_rows({**batch, row: top, depth: first}, height, count)

                    def tile(start: Size, stop: Size) -> None:
                        corner = {**batch, row: top, column: add(left, start)}
                        sums = self._sums(floor_divide(start, self.width), count)
                        self._add_tile(sums, corner, height, subtract(stop, start))

                    blocks(span, self.width, tile)

                blocks(span, self.width, pack_panel)
                blocks(self.m, self.height, rows)

            blocks(self.k, _DEPTH, terms)

        blocks(self.n, self.block_width, columns)

    def _pack(
        self,
        factor: AnyValue,
        corner: Mapping[int, Size],
        lengths: dict[int, Size],
        target: list[Size],
    ) -> None:
        """Copy a rectangle of a factor into `target`: a memref and its leading indices."""
        generic = self.product.generic

        def copy(offsets: Mapping[int, Size]) -> None:
            indices = {**corner, **{x: add(corner[x], offset) for x, offset in offsets.items()}}
            value = generic.compute(factor, indices)
            store(value, *target, *(offsets[x] for x in lengths))

        nest({x: (0, length) for x, length in lengths.items()}, copy)

    def _clear(self, ranges: dict[int, tuple[Size, Size]], target: list[Size]) -> None:
        # The padding reaches no result, but leftover subnormals in it would be slow.
        nest(ranges, lambda at: store(zero(self.element), *target, at[0], at[1]))

    def _pack_panel(
        self, panel: Size, corner: Mapping[int, Size], count: Size, width: Size
    ) -> None:
        def pack(length: Size) -> None:
            lengths = {self.product.depth: count, self.product.column: length}
            self._pack(self.product.right, corner, lengths, [self.panels, panel])

        def partly() -> None:
            self._clear({0: (0, count), 1: (0, self.width)}, [self.panels, panel])
            pack(width)

        branch(compare("eq", width, self.width), lambda: pack(self.width), partly)

    def _pack_rows(self, corner: Mapping[int, Size], height: Size, count: Size) -> None:
        lengths = {self.product.row: height, self.product.depth: count}
        self._pack(self.product.left, corner, lengths, [self.rows])
        self._clear({0: (height, self.height), 1: (0, _DEPTH)}, [self.rows])

    def _sums(self, panel: Size, count: Size) -> list[AnyValue]:
        """Multiply the packed rows by one panel, and return a vector for each row."""

        def term(k: AnyValue, *sums: AnyValue) -> list[AnyValue]:
            right = emit("vector.load", self.vector, self.panels, panel, k, 0)
            lefts = (emit("memref.load", self.element, self.rows, i, k) for i in range(len(sums)))
            return [multiply_add(x, right, total) for x, total in zip(lefts, sums, strict=True)]

        return loop(0, count, 1, term, [zero(self.vector)] * self.height)

    def _add(self, left: AnyValue, right: AnyValue) -> AnyValue:
        return binary("arith.addf" if self.is_float else "arith.addi", left, right)

    def _add_tile(
        self, sums: list[AnyValue], corner: Mapping[int, Size], height: Size, width: Size
    ) -> None:
        (output,), (row, column, _) = self.product.generic.outputs, self.product[3:]
        for i, total in enumerate(sums):
            create("vector.store", (), [total, self.tile, i, 0])

        def element(at: Mapping[int, Size]) -> None:
            indices = {**corner, row: add(corner[row], at[0]), column: add(corner[column], at[1])}
            term = emit("memref.load", self.element, self.tile, at[0], at[1])
            output.store(self._add(output.load(indices), term), indices)

        def line(i: AnyValue) -> None:
            position = output.position({**corner, row: add(corner[row], i)})
            old = emit("vector.load", self.vector, output.array, *position)
            term = emit("vector.load", self.vector, self.tile, i, 0)
            create("vector.store", (), [self._add(old, term), output.array, *position])

        is_dense = output.loops[-1] == column and output.strides()[-1] == 1
        branch(
            is_dense and compare("eq", width, self.width),
            lambda: loop(0, height, 1, line),
            lambda: nest({0: (0, height), 1: (0, width)}, element),
        )
