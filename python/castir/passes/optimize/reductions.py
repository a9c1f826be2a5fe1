"""The innermost loops of a reduction, with its accumulators in registers."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

from mlir import ir

from castir._native.queries import defining_op, operands
from castir.casters.slots import AnyValue
from castir.passes.optimize.fastmath import set_flags
from castir.passes.plain.arithmetic import (
    add,
    binary,
    compare,
    compare_floats,
    is_number,
    minimum,
    resize,
    select,
    subtract,
)
from castir.passes.plain.control import blocks, branch, loop, nest
from castir.passes.plain.emitting import constant, emit, float_constant, integer_type, materialize
from castir.passes.plain.generics import Generic
from castir.passes.plain.reading import PREDICATES, Size, folded, made_by, predicate

_INTEGER = ("addi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui")
_FLOAT = ("addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf")
COMMUTATIVE = tuple(f"arith.{name}" for name in _INTEGER + _FLOAT)
_FLOAT_EXTREMES = ("arith.maximumf", "arith.minimumf")
_MANTISSA_BITS = {"f32": 23, "f64": 52}

# How many terms are added in plain vector lanes, or searched at once for the best.
_CHUNK = 1024

# For the comparison by which an argmax or argmin takes a new value: the op that finds the best.
_BEST = {
    ("arith.cmpf", "ugt"): "arith.maximumf",
    ("arith.cmpf", "ult"): "arith.minimumf",
    ("arith.cmpi", "sgt"): "arith.maxsi",
    ("arith.cmpi", "slt"): "arith.minsi",
    ("arith.cmpi", "ugt"): "arith.maxui",
    ("arith.cmpi", "ult"): "arith.minui",
}


def reduce_along(
    generic: Generic, extents: Mapping[int, Size], outer: Mapping[int, Size]
) -> list[AnyValue]:
    """Run the reduction loops `extents` at the indices `outer`, and return the new outputs."""
    initial = [access.load(outer) for access in generic.outputs]
    if len(extents) == 1 and (best := _read_search(generic)):
        return _search(generic, best, *next(iter(extents.items())), outer, initial)
    if truth := _read_truth(generic):
        return [_any_or_all(generic, *truth, extents, outer, *initial)]
    ranges: dict[int, tuple[Size, Size]] = {x: (0, extent) for x, extent in extents.items()}
    extreme = generic.combiner(0, *_FLOAT_EXTREMES) if len(initial) == 1 else None
    if extreme and generic.is_pure and -1 not in generic.varies_with(extreme[1]):
        name, term = extreme[0].name, extreme[1]
        return [_extreme(name, ranges, lambda at: generic.compute(term, {**outer, **at}), *initial)]
    for number in range(len(initial)):
        if found := generic.combiner(number, "arith.addf", "arith.mulf"):
            set_flags(found[0], "reassoc")

    def step(inner: Mapping[int, Size], *carried: AnyValue) -> list[AnyValue]:
        indices = {**outer, **inner}
        return generic.inline([*(x.load(indices) for x in generic.inputs), *carried], indices)

    count = math.prod(n if isinstance(n, int) else math.inf for n in extents.values())
    is_sum = all(generic.combiner(number, "arith.addf") for number in range(len(initial)))
    if count <= _CHUNK or not is_sum:
        return nest(ranges, step, initial)
    return sum_in_chunks(extents, _CHUNK, step, initial)


def sum_in_chunks(
    extents: Mapping[int, Size],
    length: int,
    step: Callable[..., list[AnyValue]],
    initial: Sequence[AnyValue],
) -> list[AnyValue]:
    """Run `step(indices, *sums)` over `extents`, so that the error does not grow with the count.

    Each chunk is summed from zero, and what adding it to the total loses is carried beside that.
    """
    *others, last = extents
    zeros = [float_constant(-0.0, value.type) for value in initial]

    def line(indices: Mapping[int, Size], *carried: AnyValue) -> list[AnyValue]:
        def chunk(start: Size, stop: Size, *state: AnyValue) -> list[AnyValue]:
            terms = loop(start, stop, 1, lambda i, *sums: step({**indices, last: i}, *sums), zeros)
            pairs = map(_add_exactly, state[::2], state[1::2], terms)
            return [value for pair in pairs for value in pair]

        return blocks(extents[last], length, chunk, carried)

    start = [value for pair in zip(initial, zeros, strict=True) for value in pair]
    state = nest({x: (0, extents[x]) for x in others}, line, start)
    return list(map(_corrected, state[::2], state[1::2]))


def _add_exactly(total: AnyValue, error: AnyValue, term: AnyValue) -> tuple[AnyValue, AnyValue]:
    """Add `term` to `total`, and what that loses to `error` (Knuth's two-sum)."""
    plus, minus = (functools.partial(binary, name) for name in ("arith.addf", "arith.subf"))
    rounded = plus(total, term)
    taken = minus(rounded, total)
    return rounded, plus(error, plus(minus(total, minus(rounded, taken)), minus(term, taken)))


def _corrected(total: AnyValue, error: AnyValue) -> AnyValue:
    # The error is NaN once the total is not finite, and adding a zero could change a zero's sign.
    matters = compare_floats("one", error, float_constant(0.0, error.type))
    return materialize(select(matters, binary("arith.addf", total, error), total))


def _extreme(
    name: str,
    ranges: Mapping[int, tuple[Size, Size]],
    term: Callable[[Mapping[int, Size]], AnyValue],
    initial: AnyValue,
) -> AnyValue:
    """Combine `initial` and each term by `name`, which gives the same in any order."""
    of_type = initial.type
    if name not in _FLOAT_EXTREMES or str(of_type) not in _MANTISSA_BITS:
        return nest(ranges, lambda at, best: [binary(name, best, term(at))], [initial])[0]
    # LLVM vectorises this only on integers. So floats become integers that sort alike (or in
    # reverse, for a minimum), and then the NaNs at the low end wrap round to the high end.
    bits, nans = int(str(of_type)[1:]), 2 ** _MANTISSA_BITS[str(of_type)] - 1
    reverse = -(name == "arith.minimumf")

    def flip_negative(number: AnyValue) -> AnyValue:
        sign = binary("arith.shrsi", number, bits - 1)
        return binary("arith.xori", number, binary("arith.andi", sign, 2 ** (bits - 1) - 1))

    def key(value: AnyValue) -> AnyValue:
        ordered = flip_negative(emit("arith.bitcast", integer_type(bits), value))
        return binary("arith.subi", binary("arith.xori", ordered, reverse), nans)

    best = _extreme("arith.maxsi", ranges, lambda at: key(term(at)), key(initial))
    ordered = binary("arith.xori", binary("arith.addi", best, nans), reverse)
    return emit("arith.bitcast", of_type, flip_negative(ordered))


def _read_truth(generic: Generic) -> tuple[str, AnyValue] | None:
    """If `generic` is an any or an all that is kept in a byte, return its op and its term."""
    stored = made_by(generic.yielded[0], "arith.extui")
    combine = stored and made_by(operands(stored)[0], "arith.ori", "arith.andi")
    if not combine or len(generic.outputs) != 1 or not generic.is_pure:
        return None
    old, term = sorted(operands(combine), key=lambda x: -1 not in generic.varies_with(x))
    read = made_by(old, "arith.cmpi")
    if read is None or predicate(read) != "ne" or -1 in generic.varies_with(term):
        return None
    byte, zero = operands(read)
    is_plain = byte == generic.accumulators[0] and is_number(folded(zero), 0)
    return (combine.name, term) if is_plain else None


def _any_or_all(
    generic: Generic,
    name: str,
    term: AnyValue,
    extents: Mapping[int, Size],
    outer: Mapping[int, Size],
    initial: AnyValue,
) -> AnyValue:
    """Combine bytes, which vectorises, and pass over the chunks that follow the answer."""
    *others, last = extents
    byte = initial.type

    def line(indices: Mapping[int, Size], answer: AnyValue) -> list[AnyValue]:
        def read(at: Mapping[int, Size]) -> AnyValue:
            return emit("arith.extui", byte, generic.compute(term, {**outer, **indices, **at}))

        def chunk(start: Size, stop: Size, old: AnyValue) -> list[AnyValue]:
            def combined() -> list[AnyValue]:
                return [_extreme(name, {last: (start, stop)}, read, old)]

            is_open = compare("eq" if name == "arith.ori" else "ne", old, 0)
            return branch(is_open, combined, lambda: [old], [byte])

        return blocks(extents[last], 8 * _CHUNK, chunk, [answer])

    first = emit("arith.extui", byte, materialize(compare("ne", initial, 0)))
    return nest({x: (0, extents[x]) for x in others}, line, [first])[0]


def _read_search(generic: Generic) -> str | None:
    """If `generic` is an argmax or an argmin, return the op that combines its values."""
    choices = [made_by(value, "arith.select") for value in generic.yielded]
    if len(choices) != 2 or choices[0] is None or choices[1] is None:
        return None
    (better, value, best), (also, place, old_place) = map(operands, (choices[0], choices[1]))
    if [better, best, old_place] != [also, *generic.accumulators] or not generic.is_pure:
        return None
    if -1 in generic.varies_with(value) | generic.varies_with(place):
        return None
    test = defining_op(better)
    if isinstance(value.type, ir.FloatType):
        both = made_by(better, "arith.andi")
        test, settled = (made_by(x, "arith.cmpf") for x in operands(both)) if both else (None, None)
        if settled is None or (predicate(settled), operands(settled)) != ("ord", [best, best]):
            return None
    if test is None or test.name not in PREDICATES or operands(test) != [value, best]:
        return None
    return _BEST.get((test.name, predicate(test)))


def _search(
    generic: Generic,
    combine: str,
    along: int,
    extent: Size,
    outer: Mapping[int, Size],
    initial: Sequence[AnyValue],
) -> list[AnyValue]:
    """Find the chunk with the best value, then its place there: LLVM vectorises both loops."""
    chosen_value, chosen_place = (operands(x)[1] for x in map(defining_op, generic.yielded) if x)
    is_float = isinstance(chosen_value.type, ir.FloatType)

    def value_at(index: Size) -> AnyValue:
        return generic.compute(chosen_value, {**outer, along: index})

    def chunk(start: Size, stop: Size, best: AnyValue, where: AnyValue) -> list[AnyValue]:
        new = _extreme(combine, {along: (start, stop)}, lambda at: value_at(at[along]), best)
        if is_float:
            changed = compare_floats("une", new, best)
            improved = binary("arith.andi", changed, compare_floats("ord", best, best))
        else:
            improved = materialize(compare("ne", new, best), integer_type(1))
        return [new, materialize(select(improved, start, where))]

    best, start = blocks(extent, _CHUNK, chunk, [initial[0], constant(-1)])

    def earliest(offset: AnyValue, first: AnyValue) -> list[AnyValue]:
        value = value_at(add(start, offset))
        # A chunk holds a NaN only if that is its best value.
        if is_float:
            found = binary(
                "arith.ori", compare_floats("oeq", value, best), compare_floats("uno", value, value)
            )
        else:
            found = materialize(compare("eq", value, best), integer_type(1))
        return [binary("arith.minsi", first, select(found, resize(offset, 32), _CHUNK))]

    def located() -> list[AnyValue]:
        length = minimum(subtract(extent, start), _CHUNK)
        (first,) = loop(0, length, 1, earliest, [constant(_CHUNK, integer_type(32))])
        indices = {**outer, along: add(start, emit("arith.index_cast", start.type, first))}
        return [generic.compute(value, indices) for value in (chosen_value, chosen_place)]

    types = [value.type for value in initial]
    return branch(compare("sge", start, 0), located, lambda: initial, types)
