"""Splits an assignment into steps, each a conversion or one nest of loops.

Temporaries are chosen so that no step does more work than its sparse operands call for.
"""

from collections.abc import Iterable, Sequence

from castir.dtypes import DType
from castir.taco.formats import Format, ModeFormat, compressed, dense
from castir.taco.launch import Compute
from castir.taco.precision import is_complex, real_dtype
from castir.taco.schedule import (
    Assembly,
    Kind,
    Scheduler,
    Statement,
    is_concordant,
    is_strided,
    is_walked,
)
from castir.taco.steps import Convert, Divide, Divisor, Step
from castir.taco.terms import ADDITIVE, Term, free_in, product, summed

_MOST_DISTRIBUTED = 3  # Each such factor doubles the number of kernels.


class Planner:
    """Makes the steps of one assignment. Each step's result goes in a new slot."""

    def __init__(self, kinds: list[Kind], compute: DType, is_vast: bool) -> None:
        self.kinds, self.compute = kinds, compute
        self.is_vast = is_vast  # An axis is too long for a dense temporary.
        self.steps: list[Step] = []

    def assign(self, indices: tuple[int, ...], fmt: Format, term: Term) -> Term:
        """Add the steps that compute `term` in the format `fmt`, and return a load of it."""
        return self._statement(indices, fmt, self._prepare(term, indices))

    def _is_sparse(self, term: Term) -> bool:
        return any(not self.kinds[load.slot].format.is_dense for load in term.loads())

    def _branch(self) -> "Planner":
        return Planner(self.kinds, self.compute, self.is_vast)

    def _new_slot(self, fmt: Format, dtype: DType) -> int:
        self.kinds.append(Kind(fmt, dtype))
        return len(self.kinds) - 1

    def _temporary(self, term: Term) -> Term:
        """Compute `term` ahead, and return a load of it."""
        if term.op == "load":
            return term
        # Sparse operands go first, so that the temporary's levels follow theirs.
        loads = sorted(term.loads(), key=lambda load: not self._is_sparse(load))
        seen = [load.indices[a] for load in loads for a in self.kinds[load.slot].format.ordering]
        free = term.free()
        indices = tuple(index for index in dict.fromkeys([*seen, *sorted(free)]) if index in free)
        factors = self._prepare(term, indices)
        modes: list[ModeFormat] = []
        for index in indices:

            def skips(leaf: Term, index: int = index) -> bool:
                if leaf.op != "load" or index not in leaf.indices:
                    return False
                fmt = self.kinds[leaf.slot].format
                is_long = self.is_vast or bool(modes)
                return is_walked(leaf, fmt, index) or (is_long and not fmt.is_dense)

            is_sparse = compressed in modes or product(factors).is_confined(skips)
            modes.append(compressed if is_sparse else dense)
        return self._statement(indices, Format(modes), factors)

    def _prepare(self, term: Term, indices: tuple[int, ...]) -> list[Term]:
        """Return factors whose product, summed over all but `indices`, is `term`."""
        factors = _open_sums(term)
        hidden = free_in(factors).difference(indices)
        is_sampled = self._is_sparse(term)
        masks = [factor for factor in factors if factor.op == "load" and self._is_sparse(factor)]
        factors = [self._without_sums(factor, is_sampled, masks) for factor in factors]
        while hidden:
            if spread := self._distribute(factors, hidden):
                return [self._without_sums(spread, is_sampled)]
            group = self._contraction(factors, hidden, indices)
            if not group:
                break
            others = [factor for at, factor in enumerate(factors) if at not in group]
            inner = product(factors[at] for at in group)
            done = (hidden & inner.free()) - free_in(others)
            others.insert(min(group), self._temporary(summed(done, inner)))
            factors, hidden = others, hidden - done
        return factors

    def _without_sums(self, term: Term, is_sampled: bool, masks: Sequence[Term] = ()) -> Term:
        """Replace sums by temporaries, but for dense ones that are wanted only here and there.

        `term` is multiplied by each of `masks`, so it does not matter where one of them is zero.
        """
        if term.op != "sum":
            masks = () if term.op == "divide" else masks
            return term.map(lambda arg: self._without_sums(arg, is_sampled, masks))
        if not is_sampled or term.is_spanned():
            return self._temporary(term)
        if self._is_sparse(term):
            wanted = [Term("pattern", (mask,)) for mask in masks if mask.free() <= term.free()]
            return self._temporary(product([*wanted, term]))
        inner = self._without_sums(term.args[0], is_sampled)
        for index in term.indices[::-1]:
            inner = summed([index], inner)
        return inner

    def _distribute(self, factors: Sequence[Term], hidden: frozenset[int]) -> Term | None:
        """Turn the likes of `(A[i, j] + u[i]) * x[j]` into two sums, so that A stays sparse."""
        wide = [at for at, factor in enumerate(factors) if self._fills_in(factor, factors)]
        if not 0 < len(wide) <= _MOST_DISTRIBUTED:
            return None
        before, factor, after = factors[: wide[0]], factors[wide[0]], factors[wide[0] + 1 :]

        def spread(parts: Term) -> Term:
            return parts.map(lambda part: summed(hidden, product([*before, part, *after])))

        return factor.map(spread) if factor.op == "negative" else spread(factor)

    def _fills_in(self, factor: Term, factors: Sequence[Term]) -> bool:
        """Tell whether `factor` adds a broadcast term to a sparse one, and nothing samples it."""
        parts = factor.args[0] if factor.op == "negative" else factor
        if parts.op not in ADDITIVE or not self._is_sparse(parts) or parts.is_spanned():
            return False
        return not any(self._samples(other, parts.free()) for other in factors)

    def _samples(self, factor: Term, indices: frozenset[int]) -> bool:
        """Tell whether `factor` is zero but at the entries of sparse operands with `indices`."""
        return factor.is_confined(lambda leaf: indices <= leaf.free() and self._is_sparse(leaf))

    def _contraction(
        self, factors: Sequence[Term], hidden: frozenset[int], indices: tuple[int, ...]
    ) -> list[int]:
        """Return which factors to multiply and sum ahead, if that saves a loop."""
        options = []
        for index in sorted(hidden):
            used = free_in(factor for factor in factors if index in factor.free())
            if used >= free_in(factors).union(indices):
                continue
            group = [
                at
                for at, factor in enumerate(factors)
                if index in factor.free()
                or (len(factor.free()) > 1 and factor.free() <= used and self._is_sparse(factor))
            ]
            inner = Term("sum", (product(factors[at] for at in group),), (index,))
            grows = not inner.is_spanned()
            others = (factor for at, factor in enumerate(factors) if at not in group)
            if grows and any(
                len(inner.free() & f.free()) > 1 and self._is_sparse(f) for f in others
            ):
                continue
            is_sparse = self._is_sparse(inner)
            sparse_count = sum(self._is_sparse(factors[at]) for at in group)
            options.append((grows, grows and not is_sparse, len(inner.free()), sparse_count, group))
        return min(options)[-1] if options else []

    def _statement(self, indices: tuple[int, ...], fmt: Format, factors: Sequence[Term]) -> Term:
        """Add one nest of loops, with a dense stand-in for when it would divide by zero."""
        term = product(factors)
        quotients = [node for node in term.nodes() if node.op == "divide"]
        if not quotients or not self._is_sparse(term):
            return self._loops(indices, fmt, factors)
        divisors: list[Divisor] = []
        term = self._with_divisors(term, divisors)
        sparse, full = self._branch(), self._branch()
        result = sparse._loops(indices, fmt, term.factors())
        filled = {
            load: full._convert(load, Format([dense] * len(load.indices)))
            for load in term.loads()
            if self._is_sparse(load)
        }
        stand_in = full._loops(indices, fmt, term.substitute(filled).factors())
        operands = [load.slot for load in filled]
        step = Divide(divisors, operands, sparse.steps, full.steps, stand_in.slot, result.slot)
        self.steps.append(step)
        return result

    def _with_divisors(self, term: Term, divisors: list[Divisor]) -> Term:
        """Make each factor of each denominator a tensor that can be searched for zeros."""
        if term.op != "divide":
            return term.map(lambda arg: self._with_divisors(arg, divisors))
        parts = []
        for factor in term.args[1].factors():
            if factor.is_spanned() or self._is_sparse(factor):
                factor = self._temporary(factor)
                is_diagonal = len(factor.free()) < len(factor.indices)
                if is_diagonal:
                    factor = self._temporary(Term("positive", (factor,)))
                divisors.append(Divisor([], factor.slot, ()))
            else:
                trial = self._branch()
                slot = trial._temporary(factor).slot
                divisors.append(Divisor(trial.steps, slot, tuple(factor.free())))
            parts.append(factor)
        return Term("divide", (self._with_divisors(term.args[0], divisors), product(parts)))

    def _loops(self, indices: tuple[int, ...], fmt: Format, factors: Sequence[Term]) -> Term:
        dtypes = [kind.dtype for kind in self.kinds]
        dtype = self.compute if is_complex(product(factors), dtypes) else real_dtype(self.compute)
        has_lanes = self.compute.kind in "iuf" and self.compute.value_bits in (8, 16, 32, 64)
        statement, order = Scheduler(
            indices,
            Kind(fmt, dtype),
            factors,
            self.kinds,
            has_lanes=has_lanes,
            is_vast=self.is_vast,
        ).best()
        term = statement.term
        term = term.substitute({x: self._arrange(x, order, statement.lanes) for x in term.loads()})
        term = term.substitute({load: self._index_directly(load, term) for load in term.loads()})
        # Loops append to dense levels with compressed ones below; other formats are converted.
        first = fmt.modes.index(compressed) if not fmt.is_dense else fmt.order
        direct = Format([dense] * first + [compressed] * (fmt.order - first), fmt.ordering)
        made = Kind(fmt if statement.assembly is Assembly.SORT else direct, dtype)
        statement = statement._replace(term=term, result=made)
        return self._convert(self._compute(statement, self.compute), fmt)

    def _compute(self, statement: Statement, compute: DType) -> Term:
        slot = self._new_slot(*statement.result)
        self.steps.append(Compute(statement, self.kinds, compute, slot))
        return Term("load", (), statement.indices, slot)

    def _arrange(self, load: Term, order: Sequence[int], lanes: int | None) -> Term:
        """Return `load`, of a copy if the loops would go against the operand's levels."""
        fmt, dtype = self.kinds[load.slot]
        if not fmt.is_dense and not is_concordant(load, fmt, order):
            ordering = sorted(range(fmt.order), key=lambda axis: order.index(load.indices[axis]))
            first = compressed if self.is_vast else dense
            return self._convert(load, Format([first, *[compressed] * (fmt.order - 1)], ordering))
        if not is_strided(load, fmt, lanes):
            return load
        ordering = sorted(fmt.ordering, key=lambda axis: load.indices[axis] == lanes)
        moved = Kind(Format(fmt.modes, ordering), dtype)
        loops = _distinct(load.indices[axis] for axis in ordering)
        return self._compute(
            Statement(load.indices, moved, loops, load, Assembly.STORE, None), dtype
        )

    def _index_directly(self, load: Term, term: Term) -> Term:
        """Make a first level dense if each row of another operand would search it again."""
        fmt = self.kinds[load.slot].format
        if self.is_vast or fmt.modes[:1] != (compressed,) or dense in fmt.modes:
            return load
        index = load.indices[fmt.ordering[0]]

        def leads(leaf: Term) -> bool:
            if leaf.op != "load":
                return False
            own = self.kinds[leaf.slot].format
            return is_walked(leaf, own, index) and leaf.indices[own.ordering[0]] != index

        if not term.is_confined(leads):
            return load
        return self._convert(load, Format([dense, *fmt.modes[1:]], fmt.ordering))

    def _convert(self, load: Term, fmt: Format) -> Term:
        if self.kinds[load.slot].format is fmt:
            return load
        slot = self._new_slot(fmt, self.kinds[load.slot].dtype)
        self.steps.append(Convert(load.slot, fmt, slot))
        return load._replace(slot=slot)


def _distinct(indices: Iterable[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(indices))


def _open_sums(term: Term) -> list[Term]:
    """Return the factors of a product, with those of the sums in it."""
    if term.op in ("sum", "multiply"):
        return [factor for arg in term.args for factor in _open_sums(arg)]
    return [term]
