"""Proves claims from facts, by eliminating one unknown at a time (Fourier-Motzkin)."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from castir.passes.checks.polynomials import (
    All,
    Claim,
    Place,
    Polynomial,
    Some,
    Unknown,
    each,
    negated,
    some,
)

# These bound the work for one claim, so that compile time stays linear.
_MAX_STEPS = 120
_MAX_FACTS = 6
# A guard may allow for every value that data of a narrow type can have.
_NARROW = 2**16


class Prover:
    """The facts that hold at one point of a function."""

    def __init__(self) -> None:
        # Each fact is filed under its last unknown, with whether a check is what ensures it.
        self._facts: dict[Unknown, list[tuple[Polynomial, bool]]] = defaultdict(list)
        self._filed: list[Unknown] = []
        self._steps = 0

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget, at the end, what is assumed within."""
        count = len(self._filed)
        yield
        while len(self._filed) > count:
            self._facts[self._filed.pop()].pop()

    def assume(self, claim: Claim, checked: bool = False) -> None:
        """Take `claim` as true from here on."""
        if isinstance(claim, All):
            for part in claim.parts:
                self.assume(part, checked)
        elif isinstance(claim, Some) and len(claim.parts) == 2:
            # `i != 0` tells something where `i < 0` is impossible.
            for one, other in (claim.parts, claim.parts[::-1]):
                if isinstance(one, Polynomial) and self._claim(negated(one), ()) is True:
                    return self.assume(other, checked)
        elif isinstance(claim, Polynomial) and (unknowns := claim.unknowns()):
            last = max(unknowns, key=Unknown.order)
            self._facts[last].append((claim, checked))
            self._filed.append(last)
        return None

    def learn(self, claim: Claim, checked: bool = False) -> None:
        """Assume `claim`, with a fresh allowance of work."""
        self._steps = _MAX_STEPS // 4
        self.assume(claim, checked)

    def guard(self, claim: Claim, visible: Collection[Place] = ()) -> Claim:
        """Return a claim that implies `claim` and has only unknowns from the `visible` places.

        That is True if `claim` is proved, and False if nothing was found.
        """
        if isinstance(claim, All):
            return each(self.guard(part, visible) for part in claim.parts)
        if isinstance(claim, Some):
            return some(self.guard(part, visible) for part in claim.parts)
        self._steps = _MAX_STEPS
        proved = self._claim(claim, ())
        self._steps = _MAX_STEPS
        return proved if proved is True or not visible else self._claim(claim, visible)

    def _claim(self, claim: Claim, visible: Collection[Place]) -> Claim:
        if isinstance(claim, All | Some):
            join = each if isinstance(claim, All) else some
            return join(self._claim(part, visible) for part in claim.parts)
        return self._not_negative(claim, visible) if isinstance(claim, Polynomial) else bool(claim)

    def _not_negative(self, goal: Polynomial, visible: Collection[Place]) -> Claim:
        low, high = goal.bounds()
        self._steps -= 1
        if low >= 0 or high < 0 or self._steps < 0:
            return low >= 0
        goal = goal.reduced()
        hidden = [unknown for unknown in goal.unknowns() if unknown.place not in visible]
        if not hidden:
            return goal
        return some(self._without(max(hidden, key=Unknown.order), goal, visible))

    def _without(
        self, unknown: Unknown, goal: Polynomial, visible: Collection[Place]
    ) -> Iterator[Claim]:
        """Yield the outcome of each way to take `unknown` out of `goal`."""
        if (slope := goal.slope(unknown)) is None:
            return
        # The goal is linear in the unknown, so it is least at one end of its range.
        low, high = slope.bounds()
        ends = (1,) if low >= 0 else (-1,) if high <= 0 else (1, -1)
        yield each(some(self._at_end(unknown, goal, slope, sign, visible)) for sign in ends)

        def at(value: Polynomial) -> Claim:
            return self._not_negative(goal + slope * (value - Polynomial.of(unknown)), visible)

        def in_case(value: Polynomial, condition: Claim) -> Iterator[Claim]:
            with self.scope():
                self.assume(condition)
                outcome = at(value)
            yield outcome
            yield self._claim(negated(condition), visible)

        if (exact := unknown.unwrapped) is not None:
            if (outcome := at(exact)) is not False:
                fits = All((exact - unknown.low, -exact + unknown.high))
                yield each([outcome, self._claim(fits, visible)])
        elif unknown.cases:
            yield each(some(in_case(*case)) for case in unknown.cases)

    def _at_end(
        self,
        unknown: Unknown,
        goal: Polynomial,
        slope: Polynomial,
        sign: int,
        visible: Collection[Place],
    ) -> Iterator[Claim]:
        """Yield the outcome at each lower bound of `unknown`, or each upper one if `sign` is -1."""
        # That an index fits one array is a poor guess at whether it fits another.
        assumed = self._facts[unknown][-_MAX_FACTS:]
        facts = [fact for fact, checked in reversed(assumed) if not (checked and visible)]
        facts += unknown.facts
        is_defined = unknown.facts or unknown.cases
        if not visible or (unknown.high - unknown.low < _NARROW and not is_defined):
            number = Polynomial.of(unknown)
            facts.append(number - unknown.low if sign > 0 else -number + unknown.high)
        for fact in facts:
            weight = fact.slope(unknown)
            if weight is not None and (scale := (weight.constant() or 0) * sign) > 0:
                rest = goal * scale - fact * slope * sign + (scale - 1)
                yield self._not_negative(rest, visible)
