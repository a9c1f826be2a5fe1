"""Rewrite patterns: functions that build the replacement of an op."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, get_args, get_origin, overload

from mlir import ir

from castir._native import tooling
from castir._native.queries import find_ops
from castir._native.values import is_visible
from castir.builder.scope import Scope
from castir.casters.handles import is_live, live_operation
from castir.casters.slots import AnyValue
from castir.errors import BuildError, entry_point
from castir.passes.failures import PassError, name_at

Root: TypeAlias = str | type[ir.OpView]

# Patterns are taken to loop after this many rewrites, plus so many for each op at the start.
_SPARE_REWRITES = 10_000
_REWRITES_PER_OP = 32


@dataclass(frozen=True)
class _Rule:
    function: Callable[[Any], object]
    roots: tuple[str, ...]
    benefit: int


class Patterns:
    """A pass that applies patterns until none matches. `a + b` has the patterns of both."""

    def __init__(self, rules: Iterable[_Rule]) -> None:
        self._rules = sorted(rules, key=lambda rule: -rule.benefit)
        self.roots = frozenset(name for rule in self._rules for name in rule.roots)
        self.__name__ = "+".join(_name(rule) for rule in self._rules)

    def __add__(self, other: "Patterns") -> "Patterns":
        if not isinstance(other, Patterns):
            return NotImplemented
        return Patterns([*self._rules, *other._rules])

    @entry_point
    def __call__(self, module: ir.Module | ir.Operation | ir.OpView) -> int:
        """Rewrite the ops within `module`, and return how many rewrites there were."""
        root = live_operation(module)
        by_name: dict[str, list[_Rule]] = {}
        for rule in self._rules:
            for name in rule.roots:
                by_name.setdefault(name, []).append(rule)
        with root.context:
            ops = _find(root, self.roots)
            limit, total = _SPARE_REWRITES + _REWRITES_PER_OP * len(ops), 0
            while fired := _sweep(ops, by_name):
                total += len(fired)
                if total > limit:
                    names = ", ".join(dict.fromkeys(map(_name, fired)))
                    raise PassError(f"the patterns do not settle: {names} keeps matching", root)
                ops = _find(root, self.roots)
        return total


_Decorator: TypeAlias = Callable[[Callable[[Any], object]], Patterns]


@overload
def pattern(*roots: Root, benefit: int = 1) -> _Decorator: ...  # type: ignore[overload-overlap]
@overload
def pattern(function: Callable[[Any], object], /) -> Patterns: ...
@entry_point
def pattern(*roots: Any, benefit: int = 1) -> Any:
    """Make a function into a pass that rewrites the ops of some classes or names.

    With no `roots`, they are the annotation of its parameter. It builds ahead of the op, and
    returns the new value, values or op; `[]` to erase the op; the op itself after changing it in
    place; or None for no match. Of the patterns for one op, the highest `benefit` goes first.

    >>> import castir as ct
    >>> @pattern("arith.negf")
    ... def drop(op):
    ...     return op.operands[0]
    >>> with ct.Context():
    ...     drop(ir.Module.parse("%0 = arith.constant 1.0 : f32  %1 = arith.negf %0 : f32"))
    1
    """
    if len(roots) == 1 and not isinstance(roots[0], str | type) and callable(roots[0]):
        return pattern(benefit=benefit)(roots[0])

    @entry_point
    def decorate(function: Callable[[Any], object]) -> Patterns:
        parameters = list(inspect.signature(function, eval_str=not roots).parameters.values())
        if not parameters or any(p.default is p.empty for p in parameters[1:]):
            raise TypeError("a pattern takes one argument, the op, and returns its replacement")
        names = tuple(name for root in roots or [parameters[0].annotation] for name in _names(root))
        patterns = Patterns([_Rule(function, names, benefit)])
        functools.update_wrapper(patterns, function, updated=())
        return patterns

    return decorate


def _names(root: Any) -> list[str]:
    name = getattr(get_origin(root) or root, "OPERATION_NAME", root)
    if isinstance(name, str) and "." in name:
        return [name]
    if get_args(root):
        return [name for choice in get_args(root) for name in _names(choice)]
    if root is inspect.Parameter.empty:
        raise TypeError("say which ops the pattern matches: @ct.pattern(Add), or `op: Add`")
    raise TypeError(f'a pattern matches a class of ops or a name like "arith.addi", not {root!r}')


def _name(rule: _Rule) -> str:
    return getattr(rule.function, "__name__", repr(rule.function))


class _CheckedScope(Scope):
    """A pass's scope for the user's code, whose values may be stale or out of place."""

    def check(self, value: AnyValue) -> None:
        if getattr(value, "_scope", None) is self:
            return
        if not is_visible(value, self.block, self.ref_operation, True):
            raise BuildError(
                "this value is not defined ahead of the op that the pattern rewrites, or its op "
                "is gone"
            )


def _find(root: ir.Operation, names: Iterable[str]) -> list[ir.Operation]:
    ops = find_ops(root, list(names))
    return ops[1:] if ops and ops[0] == root else ops


def _sweep(ops: Sequence[ir.Operation], by_name: dict[str, list[_Rule]]) -> list[_Rule]:
    """Offer each op to its rules, and return the rule of each rewrite."""
    fired = []
    for op in ops:
        if not is_live(op):  # An earlier rewrite erased it.
            continue
        for rule in by_name.get(op.name, ()):
            if _apply(rule, op):
                fired.append(rule)
                break
    return fired


def _apply(rule: _Rule, op: ir.Operation) -> bool:
    previous, name, location = tooling.previous_op(op), op.name, op.location
    scope = _CheckedScope(op, op.context, location=location)
    try:
        with scope:
            view = op.opview
            answer = rule.function(view)
            if answer is view or answer is op or not is_live(op):
                return True
            if answer is None:
                return not tooling.discard_new_ops(op, previous)
            _replace(op, answer, scope)
            return True
    except Exception as error:
        if is_live(op):
            tooling.discard_new_ops(op, previous)
        error.add_note(f"In the pattern {_name(rule)}, on the {name_at(name, location)}")
        raise


def _replace(op: ir.Operation, answer: Any, scope: Scope) -> None:
    if isinstance(answer, ir.Value):
        values = [answer]
    elif isinstance(answer, ir.Operation | ir.OpView):
        values = list(live_operation(answer).results)
    elif isinstance(answer, Sequence) and all(isinstance(item, ir.Value) for item in answer):
        values = list(answer)
    else:
        raise TypeError(
            f"a pattern returns a value, a list of values, an op or None, not {answer!r:.80}"
        )
    for value in values:
        scope.check(value)
    if tooling.replace_op(op, values):
        op._set_invalid()
        return
    if not values:
        raise BuildError("the op cannot be erased, because its results are in use")
    old, new = (", ".join(str(v.type) for v in group) for group in (list(op.results), values))
    raise BuildError(
        f"the op has results of the types ({old}), and its replacement ({new}); "
        "to change types, use ct.TypeConversion"
    )
