"""Polynomials over integers that are unknown until run time, and claims about their signs."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

_numbers = itertools.count()


@dataclass(eq=False)
class Unknown:
    """An integer between `low` and `high`, with what its definition tells of it."""

    source: object  # What computes it at run time.
    place: "Place"
    low: int
    high: int
    facts: "list[Polynomial]" = field(default_factory=list)  # None of them is negative.
    # It equals one of these polynomials, and then the claim beside that one holds.
    cases: "list[tuple[Polynomial, Claim]]" = field(default_factory=list)
    unwrapped: "Polynomial | None" = None  # It equals this, if this is between `low` and `high`.
    number: int = field(default_factory=lambda: next(_numbers))

    def order(self) -> tuple[int, int]:
        """Sort so that an unknown follows those that it is defined from."""
        return self.place.depth, self.number


@dataclass(eq=False)
class Place:
    """A region of a function."""

    depth: int


Term: TypeAlias = tuple[Unknown, ...]


class Polynomial:
    """A sum of products of unknowns, in arithmetic that does not wrap."""

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Term, int]) -> None:
        self.terms = {term: factor for term, factor in terms.items() if factor}

    @classmethod
    def of(cls, item: "Polynomial | Unknown | int") -> "Polynomial":
        """Return `item` as a polynomial."""
        if isinstance(item, Polynomial):
            return item
        return cls({(): item} if isinstance(item, int) else {(item,): 1})

    def __add__(self, other: "Polynomial | int") -> "Polynomial":
        terms = dict(self.terms)
        for term, factor in Polynomial.of(other).terms.items():
            terms[term] = terms.get(term, 0) + factor
        return Polynomial(terms)

    def __neg__(self) -> "Polynomial":
        return self * -1

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return self + -other

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        if isinstance(other, int):
            return Polynomial({term: factor * other for term, factor in self.terms.items()})
        terms: dict[Term, int] = {}
        for (left, a), (right, b) in itertools.product(self.terms.items(), other.terms.items()):
            term = tuple(sorted(left + right, key=Unknown.order))
            terms[term] = terms.get(term, 0) + a * b
        return Polynomial(terms)

    def unknowns(self) -> set[Unknown]:
        """Return the unknowns that occur."""
        return {unknown for term in self.terms for unknown in term}

    def constant(self) -> int | None:
        """Return the value, if no unknown occurs."""
        return None if any(self.terms) else self.terms.get((), 0)

    def bounds(self) -> tuple[int, int]:
        """Return a least and a greatest value, from the bounds of each unknown."""
        lowest = highest = 0
        for term, factor in self.terms.items():
            low = high = factor
            for x in term:
                corners = low * x.low, low * x.high, high * x.low, high * x.high
                low, high = min(corners), max(corners)
            lowest, highest = lowest + low, highest + high
        return lowest, highest

    def slope(self, unknown: Unknown) -> "Polynomial | None":
        """Return what `unknown` is multiplied by, or None if it is raised to a power."""
        terms = {}
        for term, factor in self.terms.items():
            if term.count(unknown) > 1:
                return None
            if unknown in term:
                terms[tuple(x for x in term if x is not unknown)] = factor
        return Polynomial(terms)

    def reduced(self) -> "Polynomial":
        """Return a polynomial with the least factors that is negative exactly when this one is."""
        common = math.gcd(*(factor for term, factor in self.terms.items() if term))
        return Polynomial({t: f // common for t, f in self.terms.items()}) if common > 1 else self


@dataclass(frozen=True)
class All:
    """Each of some claims holds."""

    parts: "tuple[Claim, ...]"


@dataclass(frozen=True)
class Some:
    """At least one of some claims holds."""

    parts: "tuple[Claim, ...]"


# A polynomial claims that it is not negative. None is a condition that is not understood.
Claim: TypeAlias = Polynomial | All | Some | bool | None


def _join(kind: type[All] | type[Some], decisive: bool, claims: Iterable[Claim]) -> Claim:
    parts: list[Claim] = []
    for claim in claims:  # They may be computed on demand, so stop at the first that decides.
        if claim is decisive:
            return decisive
        if not isinstance(claim, bool):
            parts += claim.parts if isinstance(claim, kind) else [claim]
    return kind(tuple(parts)) if len(parts) > 1 else parts[0] if parts else not decisive


def each(claims: Iterable[Claim]) -> Claim:
    """Return the conjunction of `claims`."""
    return _join(All, False, claims)


def some(claims: Iterable[Claim]) -> Claim:
    """Return the disjunction of `claims`."""
    return _join(Some, True, claims)


def negated(claim: Claim) -> Claim:
    """Return the opposite of `claim`."""
    if isinstance(claim, All | Some):
        return (some if isinstance(claim, All) else each)(map(negated, claim.parts))
    if isinstance(claim, Polynomial):
        return -claim - 1
    return None if claim is None else not claim


def claim_size(claim: Claim) -> int:
    """Count the comparisons in `claim`."""
    return sum(map(claim_size, claim.parts)) if isinstance(claim, All | Some) else 1
