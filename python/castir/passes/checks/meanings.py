"""Reads integer values as polynomials, and conditions as claims.

An integer stands for its signed value. A sum or product that might wrap is an unknown of its own,
so that every polynomial here is exact.
"""

from typing import NamedTuple

from mlir import ir

from castir._native.queries import defining_op, operands
from castir.casters.slots import AnyValue
from castir.passes.checks.polynomials import (
    Claim,
    Place,
    Polynomial,
    Unknown,
    claim_size,
    each,
    negated,
    some,
)
from castir.passes.plain.reading import (
    Dim,
    Size,
    arguments,
    body,
    dim_read_by,
    folded,
    predicate,
    trace_size,
    width,
    yielded,
)

MAX_SIZE = 2**60  # No axis is longer, so adding a few sizes cannot wrap.
_MAX_NESTING = 32  # How far back from a value its definition is followed.
_MAX_TERMS = 12

_CHOICES = ("arith.select", "scf.if")
_INDEX_OPS = {"add": "addi", "sub": "subi", "mul": "muli", "mins": "minsi", "maxs": "maxsi"}
_ARITHMETIC = {"addi": Polynomial.__add__, "subi": Polynomial.__sub__, "muli": Polynomial.__mul__}


class Quotient(NamedTuple):
    """A floor division that is not in the IR."""

    dividend: Polynomial
    divisor: int


class Meanings:
    """What the integers and conditions of one function mean."""

    def __init__(self) -> None:
        self.places: dict[ir.Block, Place] = {}
        self._known: dict[AnyValue | Dim, Polynomial] = {}
        self._claims: dict[AnyValue, Claim] = {}
        self._nesting = 0

    def _place(self, value: AnyValue) -> Place:
        op = defining_op(value)
        block = ir.BlockArgument(value).owner if op is None else op.block
        return self.places.get(block) or Place(2**30)

    def _unknown(self, value: AnyValue, low: int | None = None, high: int | None = None) -> Unknown:
        limit = 1 << width(value.type) - 1
        low = -limit if low is None else max(low, -limit)
        high = limit - 1 if high is None else min(high, limit - 1)
        return Unknown(value, self._place(value), low, high)

    def number(self, item: "Size | Dim") -> Polynomial:
        """Return the value of a scalar integer."""
        if isinstance(item, int):
            return Polynomial.of(item)
        if item not in self._known:
            self._nesting += 1
            self._known[item] = Polynomial.of(self._read(item))
            self._nesting -= 1
        return self._known[item]

    def _read(self, value: "AnyValue | Dim") -> Polynomial | Unknown | int:
        if isinstance(value, Dim):
            return Unknown(value, self._place(value.array), 0, MAX_SIZE)
        op = defining_op(value)
        if op is None or self._nesting > _MAX_NESTING or width(value.type) == 1:
            return self._unknown(value)
        if isinstance(known := folded(value), int):
            return known
        if dim := dim_read_by(value):
            return self.number(trace_size(*dim))
        dialect, _, name = op.name.partition(".")
        if op.name in _CHOICES:
            condition, *sides = self._choice(op, value)
            return self._one_of(value, condition, *map(self.number, sides))
        inputs = operands(op)
        name = _INDEX_OPS.get(name, name) if dialect == "index" else name
        if dialect not in ("arith", "index") or not all(map(_is_integer, inputs)):
            return self._unknown(value)
        if len(inputs) == 1:
            return self._cast(name, value, inputs[0])
        if len(inputs) == 2 and len(op.results) == 1:
            return self._binary(name, value, *map(self.number, inputs))
        return self._unknown(value)

    def _wrapped(self, value: AnyValue, exact: Polynomial) -> Polynomial | Unknown:
        unknown, (low, high) = self._unknown(value), exact.bounds()
        if len(exact.terms) > _MAX_TERMS or any(len(term) > 3 for term in exact.terms):
            return unknown
        unknown.unwrapped = exact
        return exact if unknown.low <= low and high <= unknown.high else unknown

    def _cast(self, name: str, value: AnyValue, source: AnyValue) -> Polynomial | Unknown:
        if name in ("extsi", "trunci", "index_cast", "casts"):
            return self._wrapped(value, self.number(source))
        if name in ("extui", "index_castui", "castu"):
            number, bits = self.number(source), width(source.type)
            if number.bounds()[0] >= 0 or bits >= width(value.type):
                return self._wrapped(value, number)
            return self._unknown(value, 0, (1 << bits) - 1)
        return self._unknown(value)

    def _binary(
        self, name: str, value: AnyValue, left: Polynomial, right: Polynomial
    ) -> Polynomial | Unknown:
        if name in _ARITHMETIC:
            return self._wrapped(value, _ARITHMETIC[name](left, right))
        (low, high), (right_low, right_high) = left.bounds(), right.bounds()
        if name in ("minsi", "maxsi"):
            pick, sign = (min, -1) if name == "minsi" else (max, 1)
            result = self._one_of(value, (left - right) * sign, left, right)
            result.low, result.high = pick(low, right_low), pick(high, right_high)
            result.facts = [(Polynomial.of(result) - side) * sign for side in (left, right)]
            return result
        if name == "andi" and right_low >= 0:
            return self._unknown(value, 0, right_high)
        if name in ("ori", "xori") and low >= 0 and right_low >= 0:
            return self._unknown(value, 0, 2 ** max(high, right_high).bit_length() - 1)
        divisor = right.constant() or 0
        if name in ("shli", "shrsi", "shrui") and 0 < divisor < width(value.type):
            if name == "shli":
                return self._wrapped(value, left * (1 << divisor))
            name, divisor = "floordivsi" if name == "shrsi" else "divui", 1 << divisor
        if divisor > 0 and (name == "floordivsi" or (name in ("divsi", "divui") and low >= 0)):
            return _as_quotient(self._unknown(value), left, divisor)
        if divisor > 0 and name == "ceildivsi":
            return _as_quotient(self._unknown(value), left + (divisor - 1), divisor)
        # A remainder by zero is undefined, so a divisor that is not negative is positive.
        if right_low >= 0 and (name == "remui" or (name == "remsi" and low >= 0)):
            result = self._unknown(value, 0, max(right_high - 1, 0))
            result.facts = [right - Polynomial.of(result) - 1]
            return result
        return self._unknown(value)

    def _choice(self, op: ir.Operation, value: AnyValue) -> tuple[Claim, AnyValue, AnyValue]:
        """Return the condition of an `arith.select` or `scf.if`, and the two sides of `value`."""
        condition, *sides = operands(op)
        if op.name == "scf.if":
            number = ir.OpResult(value).result_number
            sides = [yielded(body(op, side))[number] for side in (0, 1)]
        return self.claim(condition), sides[0], sides[1]

    def _one_of(
        self, value: AnyValue, condition: Claim, chosen: Polynomial, otherwise: Polynomial
    ) -> Unknown:
        ends = *chosen.bounds(), *otherwise.bounds()
        result = self._unknown(value, min(ends), max(ends))
        result.cases = [(chosen, condition), (otherwise, negated(condition))]
        return result

    def enter_loop(self, op: ir.Operation) -> Claim:
        """Learn the range of the index of an `scf.for`, and return what entering it shows."""
        if "unsignedCmp" in op.attributes:
            return True
        start, stop, step = map(self.number, operands(op)[:3])
        last, stride = stop - 1, step.constant() or 1
        if stride > 1 and (last - start).bounds()[1] < 2**63:
            span = last - start
            place = max((x.place for x in span.unknowns()), key=_depth, default=None)
            steps: Unknown | int = (span.constant() or 0) // stride
            if place is not None:
                steps = Unknown(Quotient(span, stride), place, -(2**63), 2**63)
                _as_quotient(steps, span, stride)
            last = start + Polynomial.of(steps) * stride
        value = arguments(body(op))[0]
        index = self._unknown(value, start.bounds()[0], stop.bounds()[1] - 1)
        number = self._known[value] = Polynomial.of(index)
        index.facts = [number - start, last - number]
        return stop - start - 1

    def claim(self, condition: AnyValue) -> Claim:
        """Return what an `i1` being true is the same as."""
        if condition not in self._claims:
            self._nesting += 1
            deep = self._nesting > _MAX_NESTING
            claim = None if deep else self._read_claim(condition)
            self._claims[condition] = claim if claim_size(claim) <= 64 else None
            self._nesting -= 1
        return self._claims[condition]

    def _read_claim(self, condition: AnyValue) -> Claim:
        if (op := defining_op(condition)) is None:
            return None
        name, inputs = op.name, operands(op)
        if isinstance(known := folded(condition), int):
            return bool(known)
        if name in ("arith.andi", "arith.ori"):
            return (each if name == "arith.andi" else some)(map(self.claim, inputs))
        if name == "arith.xori" and self.claim(inputs[1]) is True:
            return negated(self.claim(inputs[0]))
        if name in _CHOICES:
            test, *sides = self._choice(op, condition)
            chosen, otherwise = map(self.claim, sides)
            if chosen is True or otherwise is True:
                return each([some([negated(test), chosen]), some([test, otherwise])])
            return some([each([test, chosen]), each([negated(test), otherwise])])
        if name == "arith.cmpi":
            return _comparison(predicate(op), *map(self.number, inputs))
        return None


def _depth(place: Place) -> int:
    return place.depth


def _is_integer(value: AnyValue) -> bool:
    return isinstance(value.type, ir.IntegerType | ir.IndexType)


def _as_quotient(result: Unknown, dividend: Polynomial, divisor: int) -> Unknown:
    result.low, result.high = (end // divisor for end in dividend.bounds())
    remainder = dividend - Polynomial.of(result) * divisor
    result.facts = [remainder, -remainder + (divisor - 1)]
    return result


def _comparison(name: str, left: Polynomial, right: Polynomial) -> Claim:
    if name in ("eq", "ne"):
        equal = each([left - right, right - left])
        return equal if name == "eq" else negated(equal)
    if name[1] == "g":
        left, right = right, left
    ordered = right - left - (name[2] == "t")
    if name[0] == "s":
        return ordered
    # Read as unsigned, a negative number is greater than all others.
    return some([each([left, ordered]), None if right.bounds()[0] < 0 else False])
