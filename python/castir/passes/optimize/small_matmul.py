"""Lowers small matrix products, which cost less than packing their factors would.

The rows of the right factor are read where they lie, as vectors under a mask.
"""

import functools
from collections.abc import Mapping

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.optimize.host import Processor
from castir.passes.optimize.matmul import Product, multiply_add
from castir.passes.plain.arithmetic import Condition, add, all_of, compare, minimum, subtract
from castir.passes.plain.control import blocks, loop, nest
from castir.passes.plain.emitting import create, emit, integer_type, zero
from castir.passes.plain.footprint import element_size
from castir.passes.plain.generics import Access
from castir.passes.plain.reading import Size

_HEIGHT = 8  # How many rows of the result are summed at once.
_MOST_COLUMNS, _MOST_TERMS = 16, 64  # Beyond these, packing pays.


def _dense_along(access: Access, loop: int) -> bool:
    is_last = access.loops[-1:] == (loop,) and access.loops.count(loop) == 1
    return is_last and access.strides()[-1] == 1


def _right_factor(product: Product) -> Access | None:
    generic = product.generic
    return dict(zip(generic.elements, generic.inputs, strict=False)).get(product.right)


def is_small(product: Product, processor: Processor) -> Condition:
    """Return whether `lower_small_product` can compute `product`, and is the faster way."""
    generic, right = product.generic, _right_factor(product)
    if right is None or not processor.has_masks:
        return False
    if not all(_dense_along(access, product.column) for access in (right, *generic.outputs)):
        return False
    n, k = map(generic.extent, (product.column, product.depth))
    return all_of(compare("sle", n, _MOST_COLUMNS), compare("sle", k, _MOST_TERMS))


def lower_small_product(product: Product, processor: Processor) -> None:
    """Insert the loops that compute `product`."""
    generic, (row, column, depth), right = product.generic, product[3:], _right_factor(product)
    (output,), (m, n, k) = generic.outputs, map(generic.extent, product[3:])
    assert right is not None
    lanes = processor.vector_bytes // element_size(output.element_type)
    vector = ir.VectorType.get([lanes], output.element_type)
    zeros = zero(vector)

    def strip(batch: Mapping[int, Size], start: Size, stop: Size) -> None:
        mask = emit(
            "vector.create_mask", ir.VectorType.get([lanes], integer_type(1)), subtract(stop, start)
        )

        def place(access: Access, at: Mapping[int, Size]) -> list[Size]:
            return [access.array, *access.position({**batch, column: start, **at}), mask]

        def tile(top: AnyValue) -> None:
            # Past the end, the last row is computed and stored again.
            rows = [minimum(add(top, i), subtract(m, 1)) for i in range(_HEIGHT)]

            def term(at: AnyValue, *sums: AnyValue) -> list[AnyValue]:
                line = emit("vector.maskedload", vector, *place(right, {depth: at}), zeros)
                lefts = (generic.compute(product.left, {**batch, row: i, depth: at}) for i in rows)
                return [multiply_add(x, line, total) for x, total in zip(lefts, sums, strict=True)]

            places = [place(output, {row: i}) for i in rows]
            old = [emit("vector.maskedload", vector, *at, zeros) for at in places]
            for at, total in zip(places, loop(0, k, 1, term, old), strict=True):
                create("vector.maskedstore", (), [*at, total])

        loop(0, m, _HEIGHT, tile)

    nest(product.batches(), lambda batch: blocks(n, lanes, functools.partial(strip, batch)))
