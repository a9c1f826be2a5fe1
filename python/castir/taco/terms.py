"""The tree of a right side, apart from its data, and what follows from its zeros."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

_T = TypeVar("_T")

ADDITIVE = ("add", "subtract")


class Term(NamedTuple):
    """A node. Indices are numbered from 0 within one assignment.

    | op | meaning |
    |---|---|
    | "load" | the element `indices` of the operand `slot` |
    | "coordinate", "size" | the value, or the extent, of the one index in `indices` |
    | "sum" | the sum of the one argument over `indices` |
    | "pattern" | 1 where the one argument is not zero |
    | the name of a NumPy ufunc | that function of `args` |
    """

    op: str
    args: tuple["Term", ...] = ()
    indices: tuple[int, ...] = ()
    slot: int = -1

    def nodes(self) -> Iterator["Term"]:
        """Yield this node and all those below it."""
        yield self
        for arg in self.args:
            yield from arg.nodes()

    def loads(self) -> list["Term"]:
        """Return the distinct loads, from left to right."""
        return list(dict.fromkeys(node for node in self.nodes() if node.op == "load"))

    def free(self) -> frozenset[int]:
        """Return the indices that the value depends on."""
        if not self.args:
            return frozenset(() if self.op == "size" else self.indices)
        return free_in(self.args).difference(self.indices)

    def factors(self) -> list["Term"]:
        """Return the terms that this is the product of."""
        if self.op != "multiply":
            return [self]
        return [factor for arg in self.args for factor in arg.factors()]

    def map(self, function: Callable[["Term"], "Term"]) -> "Term":
        """Return the node with `function` applied to each argument."""
        return self._replace(args=tuple(map(function, self.args)))

    def substitute(self, replacements: dict["Term", "Term"]) -> "Term":
        """Return the tree with some nodes replaced."""
        return replacements.get(self) or self.map(lambda arg: arg.substitute(replacements))

    def fold(
        self,
        leaf: Callable[["Term"], _T],
        union: Callable[[_T, _T], _T],
        intersection: Callable[[_T, _T], _T],
    ) -> _T:
        """Combine a fact about where each leaf may be nonzero into that fact about the tree.

        A quotient follows its numerator, since divisors are checked for zeros beforehand.
        """
        if not self.args:
            return leaf(self)
        if self.op not in (*ADDITIVE, "multiply"):
            return self.args[0].fold(leaf, union, intersection)
        left, right = (arg.fold(leaf, union, intersection) for arg in self.args)
        return union(left, right) if self.op in ADDITIVE else intersection(left, right)

    def is_confined(self, confines: Callable[["Term"], bool]) -> bool:
        """Tell whether the value is zero wherever all the leaves that `confines` picks are."""
        return bool(self.fold(confines, operator.and_, operator.or_))

    def is_spanned(self) -> bool:
        """Tell whether operands that have all its indices bound the number of its nonzeros."""
        free = self.free()
        return len(free) < 2 or self.is_confined(lambda leaf: free <= leaf.free())


def free_in(terms: Iterable[Term]) -> frozenset[int]:
    """Return the indices that any of `terms` depends on."""
    return frozenset().union(*(term.free() for term in terms))


def product(factors: Iterable[Term]) -> Term:
    """Multiply `factors`, from the left."""
    return functools.reduce(lambda left, right: Term("multiply", (left, right)), factors)


def summed(indices: Iterable[int], term: Term) -> Term:
    """Sum `term` over `indices`, which it need not depend on."""
    wanted, free = set(indices), term.free()
    term = product([term, *(Term("size", (), (index,)) for index in sorted(wanted - free))])
    return Term("sum", (term,), tuple(sorted(wanted & free))) if wanted & free else term


def with_sums(term: Term, indices: frozenset[int]) -> Term:
    """Sum each of `indices` over the smallest subtree that holds all its uses."""
    inside = [arg.free() & indices for arg in term.args]
    here = {index for index in indices if sum(index in used for used in inside) != 1}
    args = (with_sums(arg, used - here) for arg, used in zip(term.args, inside, strict=True))
    return summed(here, term._replace(args=tuple(args)))
