"""What follows from a statement's loops for the code that runs them."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from castir.taco.formats import compressed, csc, csr
from castir.taco.schedule import Assembly, Kind, Statement, is_walked, level_indices
from castir.taco.terms import Term


class Traits(NamedTuple):
    """Facts about one statement."""

    is_overwritten: bool  # Every element of the result is stored, so it need not start as zeros.
    is_divisible: bool  # Ranges of the outermost loop may run side by side.
    lead: int | None  # The slot of a sparse operand whose rows show where the work lies.
    guardable: int | None  # The slot of an operand that may be checked as it is read.
    sweeps: Sequence[tuple[int, ...]]  # Indices of sparse tensors whose zeros are not skipped.


def traits_of(statement: Statement, kinds: Sequence[Kind]) -> Traits:
    """Work out the traits of `statement`, whose operands are of these kinds."""
    indices, result, loops, term, assembly, _ = statement
    formats = {load: kinds[load.slot].format for load in term.loads()}
    sparse = {
        load: level_indices(load.indices, fmt) for load, fmt in formats.items() if not fmt.is_dense
    }

    def skips(among: Sequence[int], leaf: Term) -> bool:
        return leaf in sparse and any(is_walked(leaf, formats[leaf], index) for index in among)

    # A level that is compressed, or lies below one that is, may lack some coordinates.
    gapped = {
        index
        for load, levels in sparse.items()
        for index in levels[formats[load].modes.index(compressed) :]
    }
    sweeps = [
        tuple(load.free())
        for load in sparse
        if not term.is_confined(functools.partial(skips, load.indices))
    ]
    if not result.format.is_dense:
        sweeps.append(
            tuple(
                index
                for index in indices
                if not term.is_confined(functools.partial(skips, [index]))
            )
        )
    # Checking as it reads is nearly free, but does not see whether the indices are in order. They
    # need not be in the one sparse factor of a dense result, if its entries are added up.
    guardable = None
    if len(sparse) == 1 and result.format.is_dense:
        ((load, levels),) = sparse.items()
        is_matrix = formats[load] in (csr, csc) and len(load.free()) == 2
        adds_up = assembly is Assembly.ACCUMULATE or levels[-1] not in loops
        guardable = load.slot if is_matrix and adds_up and _is_factor(load, term) else None
    return Traits(
        is_overwritten=assembly is Assembly.STORE and gapped.isdisjoint(loops),
        is_divisible=bool(loops) and (loops[0] in indices or assembly is Assembly.SORT),
        lead=next((load.slot for load, levels in sparse.items() if levels[0] in loops[:1]), None),
        guardable=guardable,
        sweeps=[swept for swept in sweeps if swept],
    )


def _is_factor(load: Term, term: Term) -> bool:
    if term.op in ("sum", "multiply"):
        return any(_is_factor(load, arg) for arg in term.args)
    return term == load
