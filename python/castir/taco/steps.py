"""The steps of a plan that need no kernel of their own."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from castir.taco.conversion import reformat
from castir.taco.formats import Format
from castir.taco.sharing import checked
from castir.taco.storage import Storage

Slots: TypeAlias = dict[int, Storage]

SWEEP_LIMIT = 2**30
"""The most elements of a sparse operand that are visited whether they are stored or not."""

_SEARCH_LIMIT = 2**22  # The most elements of a divisor that are computed only to look for zeros.


class Step(Protocol):
    """Computes one slot from earlier ones."""

    def run(self, slots: Slots, sizes: Sequence[int]) -> None:
        """Fill its slot. `sizes` has the extent of each index."""

    def parts(self) -> Iterator["Step"]:
        """Yield itself and the steps within it."""


class Convert(NamedTuple):
    """Copies a tensor into another format."""

    source: int
    format: Format
    slot: int

    def run(self, slots: Slots, sizes: Sequence[int]) -> None:
        slots[self.slot] = reformat(checked(slots[self.source]), self.format)

    def parts(self) -> Iterator[Step]:
        yield self


class Divisor(NamedTuple):
    """A factor of a denominator. If it has `steps`, they compute it over `indices`."""

    steps: Sequence[Step]
    slot: int
    indices: tuple[int, ...]

    def has_zero(self, slots: Slots, sizes: Sequence[int]) -> bool:
        """Tell whether it is known to be zero somewhere."""
        if math.prod(sizes[index] for index in self.indices) > _SEARCH_LIMIT:
            return False
        for step in self.steps:
            step.run(slots, sizes)
        divisor = checked(slots[self.slot])
        return len(divisor.values) < math.prod(divisor.shape) or not divisor.values.all()


class Divide(NamedTuple):
    """A statement with quotients. As 0 / 0 is NaN, it is sparse only if no divisor has a zero."""

    divisors: Sequence[Divisor]
    sparse_operands: Sequence[int]
    sparse_steps: Sequence[Step]
    dense_steps: Sequence[Step]
    dense_slot: int
    slot: int

    def run(self, slots: Slots, sizes: Sequence[int]) -> None:
        is_dense = any(divisor.has_zero(slots, sizes) for divisor in self.divisors)
        for operand in self.sparse_operands if is_dense else ():
            if math.prod(shape := slots[operand].shape) > SWEEP_LIMIT:
                raise ValueError(
                    "a divisor is zero somewhere, and 0 / 0 is NaN, so a sparse operand of shape "
                    f"{list(shape)} would have to be made dense; multiply by reciprocals instead"
                )
        for step in self.dense_steps if is_dense else self.sparse_steps:
            step.run(slots, sizes)
        if is_dense:
            slots[self.slot] = slots[self.dense_slot]

    def parts(self) -> Iterator[Step]:
        yield self
        for step in self.sparse_steps:
            yield from step.parts()
