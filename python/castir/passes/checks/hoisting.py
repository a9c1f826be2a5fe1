"""Removes the checks in loops: by proof, or by a guard that picks a copy of the loop without them.

When a guard fails, the loop runs with its checks, so it makes the same writes before it faults.
"""

import functools
from dataclasses import dataclass, field

from mlir import ir

from castir._native.queries import find_ops, op_names, operands, ops_in, users
from castir.casters.slots import AnyValue
from castir.passes.checks.meanings import Meanings, Quotient
from castir.passes.checks.polynomials import (
    All,
    Claim,
    Place,
    Polynomial,
    Some,
    Term,
    each,
    negated,
)
from castir.passes.checks.prover import Prover
from castir.passes.manager import register_pass
from castir.passes.plain.arithmetic import (
    Condition,
    add,
    all_of,
    any_of,
    compare,
    floor_divide,
    multiply,
    resize,
)
from castir.passes.plain.arrays import read_dim
from castir.passes.plain.control import branch
from castir.passes.plain.emitting import before, copy_ops
from castir.passes.plain.reading import Dim, Size, results

_LOOPS = ("scf.for", "scf.while")
_MAX_COPIED = 3000  # A loop with more ops than this is not copied.


@dataclass
class _Loop:
    """A loop, and the checks that a guard ahead of it can stand for."""

    op: ir.Operation
    visible: frozenset[Place]
    size: int = 0
    is_innermost: bool = True
    checks: "list[tuple[ir.Operation, Claim, _Loop]]" = field(default_factory=list)


@register_pass("castir-hoist-checks")
def hoist_checks(module: ir.Operation) -> None:
    """Take out of `scf` loops the `cf.assert`s that their bounds decide."""
    if not {"scf.for", "cf.assert"} <= op_names(module):
        return
    for function in find_ops(module, ["func.func"]):
        if any(find_ops(loop, ["cf.assert"]) for loop in find_ops(function, ["scf.for"])):
            plan = _Plan()
            plan.visit_regions(function)
            plan.apply()


class _Plan:
    """Walks one function and decides what becomes of each check."""

    def __init__(self) -> None:
        self.meanings, self.prover = Meanings(), Prover()
        self.places: list[Place] = []
        self.enclosing: list[_Loop] = []
        self.loops: list[_Loop] = []
        self.proved: list[ir.Operation] = []

    def visit_regions(self, op: ir.Operation) -> None:
        for side, region in enumerate(op.regions):
            self.places.append(Place(len(self.places)))
            self.meanings.places.update(dict.fromkeys(region.blocks, self.places[-1]))
            for block in region.blocks:
                with self.prover.scope():
                    if op.name == "scf.for":
                        self.prover.learn(self.meanings.enter_loop(op))
                    elif op.name == "scf.if" and find_ops(op, ["cf.assert"]):
                        claim = self.meanings.claim(operands(op)[0])
                        self.prover.learn(negated(claim) if side else claim)
                    self._visit_block(block)
            self.places.pop()

    def _visit_block(self, block: ir.Block) -> None:
        ops = ops_in(block)
        for loop in self.enclosing:
            loop.size += len(ops)
        for op in ops:
            name = op.name
            if name == "cf.assert":
                self._visit_check(op)
            elif name in _LOOPS:
                for loop in self.enclosing:
                    loop.is_innermost = False
                self.loops.append(_Loop(op, frozenset(self.places)))
                self.enclosing.append(self.loops[-1])
                self.visit_regions(op)
                self.enclosing.pop()
            elif len(op.regions):
                self.visit_regions(op)

    def _visit_check(self, check: ir.Operation) -> None:
        claim = self.meanings.claim(operands(check)[0])
        for loop in self.enclosing:
            if loop.op.name == "scf.for":
                guard = self.prover.guard(claim, loop.visible)
                if guard is True:
                    self.proved.append(check)
                    return
                if guard is not False:
                    loop.checks.append((check, guard, self.enclosing[-1]))
                    break
        self.prover.learn(claim, checked=True)

    def apply(self) -> None:
        """Change the IR. Guards are built first, since copying a loop replaces its results."""
        for check in self.proved:
            check.erase()
        chosen = []
        for loop in self.loops:
            # A check that has a whole loop beside it costs too little to be worth a copy.
            if loop.size <= _MAX_COPIED and any(home.is_innermost for *_, home in loop.checks):
                with before(loop.op):
                    chosen.append((loop, _evaluate(each(guard for _, guard, _ in loop.checks))))
        for loop, guard in chosen:
            _version(loop.op, guard)
            for check, *_ in loop.checks:
                check.erase()


def _version(loop: ir.Operation, guard: Condition) -> None:
    """Run `loop` if `guard` holds, and otherwise a copy of it."""
    old = results(loop)
    readers = {user for value in old for user in users(value)}

    def original() -> list[AnyValue]:
        ir.InsertionPoint.current.block.append(loop)
        return old

    with before(loop):
        new = branch(guard, original, lambda: copy_ops([loop], {}, old), [x.type for x in old])
    for reader in readers:
        for value, chosen in zip(old, new, strict=True):
            reader.replace_uses_of_with(value, chosen)


def _evaluate(claim: Claim) -> Condition:
    if isinstance(claim, Polynomial):
        return compare("sge", _compute(claim), 0)
    if isinstance(claim, Some):
        return any_of(*map(_evaluate, claim.parts))
    if not isinstance(claim, All):
        return bool(claim)
    # Of comparisons that differ only by a constant, the tightest is enough.
    tightest: dict[frozenset[tuple[Term, int]] | Claim, Claim] = {}
    for part in sorted(claim.parts, key=_slack):
        if isinstance(part, Polynomial):
            tightest.setdefault(frozenset(x for x in part.terms.items() if x[0]), part)
        else:
            tightest[part] = part
    return all_of(*map(_evaluate, tightest.values()))


def _slack(claim: Claim) -> int:
    return claim.terms.get((), 0) if isinstance(claim, Polynomial) else 0


def _compute(polynomial: Polynomial) -> Size:
    """Emit `polynomial` in an integer type that is wide enough for its value."""
    ends = [*polynomial.bounds(), *polynomial.terms.values()]
    bits = 64 * (max(end.bit_length() for end in ends) // 64 + 1)
    total: Size = 0
    for term, factor in polynomial.terms.items():
        values = (resize(_read(unknown.source), bits) for unknown in term)
        total = add(total, functools.reduce(multiply, values, factor))
    return total


def _read(source: object) -> Size:
    if isinstance(source, Quotient):
        # A dividend that does not fit is that of an empty loop, whose guard does not matter.
        return floor_divide(resize(_compute(source.dividend), 64), source.divisor)
    if isinstance(source, Dim):
        return read_dim(source)
    assert isinstance(source, ir.Value)
    return source
