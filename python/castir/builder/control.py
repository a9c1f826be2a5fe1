"""Structured control flow: `cond`, `fori_loop` and `while_loop`.

Outside a builder they are Python's own `if`, `for` and `while`.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

import numpy as np
from mlir import ir

from castir.builder import scalars, sizes
from castir.builder.carry import (
    UNUSED,
    Slot,
    fill,
    is_same,
    leaves,
    meet,
    slots_of,
    type_of_leaf,
    zip_leaves,
)
from castir.builder.casts import cast
from castir.builder.coercion import coerce, placeholder
from castir.builder.constants import operand
from castir.builder.primitives import op
from castir.builder.scope import Scope, active, current_scope, is_building, require
from castir.builder.values import Array
from castir.errors import BuildError, entry_point

_T = TypeVar("_T")
_CARRY = "the loop's carry"
MAX_RETRACES = 10


def truth(condition: Any) -> Any:
    """Return a condition as a Python bool if it is known while building, and else as a value."""
    if not isinstance(condition, (ir.Value, ir.OpView)):
        return bool(condition)
    value = operand(condition)
    if isinstance(value, Array):
        if any(size != 1 for size in value._dims):
            raise ValueError("the truth value of an array is ambiguous; use .any() or .all()")
        value = value[(0,) * value.ndim]
    return value if scalars.kind_of(value._element) == "b" else cast(value, scalars.boolean)


def _materialise(leaf: Any, value_type: Any) -> Any:
    return placeholder(value_type) if leaf is UNUSED else coerce(leaf, value_type)


class _Draft:
    """Blocks that are filled before the result types of their op are known."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.location = scope.location()
        self._holder = scope.emit("scf.execute_region", regions=1, location=self.location)

    def block(self, argument_types: Sequence[Any] = ()) -> tuple[Scope, list[Any]]:
        """Add a block, and return a scope for it and its arguments."""
        blocks = self._holder.regions[0].blocks
        types = [self.scope.type(value_type) for value_type in argument_types]
        block = blocks.append(*types, arg_locs=[self.location] * len(types))
        inner = self.scope.nested(block)
        return inner, inner.wrap(argument_types, block.arguments)

    def finish(
        self, name: str, slots: Sequence[Slot], operands: Sequence[Any], *blocks: Scope | None
    ) -> list[Any]:
        """Make the op, with one region for each of `blocks`, and return its results."""
        scope = self.scope
        types = [scope.type(slot.type) for slot in slots]
        made = scope.emit(name, types, operands, None, len(blocks), self.location)
        regions = made.regions
        for at, inner in enumerate(blocks):
            if inner is not None:
                inner.block.append_to(regions[at])
        return scope.wrap([slot.type for slot in slots], made.results)

    def __enter__(self) -> "_Draft":
        return self

    def __exit__(self, *_: object) -> None:
        self._holder.erase()


@entry_point
def cond(
    condition: Any,
    then: Callable[..., _T],
    otherwise: Callable[..., _T] | None = None,
    *operands: Any,
) -> _T:
    """Return `then(*operands)` if `condition` holds, and else `otherwise(*operands)`.

    Both give values of the same types, in tuples, lists or dicts if there are several.
    """
    test = truth(condition)
    branches = (then, otherwise or (lambda *_: None))
    if isinstance(test, bool):
        return branches[not test](*operands)  # type: ignore[return-value]
    with _Draft(current_scope()) as draft:
        scopes, outcomes = [], []
        for branch in branches:
            inner, _ = draft.block()
            with inner:
                outcomes.append(branch(*operands))
            scopes.append(inner)
        known: dict[tuple[int, int], Slot] = {}

        def merge(path: str, first: Any, second: Any) -> Any:
            if is_same(first, second):
                return first
            if first is UNUSED or second is UNUSED:
                used = second if first is UNUSED else first
                if not isinstance(used, ir.Value) or _is_outside(used, scopes):
                    return used
            elif first is True and second is False:
                return cast(test, scalars.WeakBool)
            slot = Slot(meet(path, first, second), (first, second))
            return known.setdefault((id(first), id(second)), slot)

        merged = zip_leaves(merge, outcomes[0], outcomes[1], "the result")
        slots = slots_of(merged)
        for side, inner in enumerate(scopes):
            with inner:
                values = [_materialise(slot.sources[side], slot.type) for slot in slots]
                inner.emit("scf.yield", (), values, location=draft.location)
        has_then, has_else = (bool(slots) or len(s.block.operations) > 1 for s in scopes)
        if not has_then and not has_else:
            return merged  # type: ignore[no-any-return]
        results = draft.finish("scf.if", slots, [test], scopes[0], scopes[1] if has_else else None)
    return fill(merged, results)  # type: ignore[no-any-return]


def _is_outside(value: Any, scopes: Sequence[Scope]) -> bool:
    home = getattr(value, "_scope", None)
    return home is not None and home.root is current_scope().root and home not in scopes


def _carry_slots(init: Any) -> Any:
    def slot_for(_: str, __: Any, leaf: Any) -> Any:
        value_type = type_of_leaf(leaf)
        return leaf if value_type is None else Slot(value_type, (leaf,))

    return zip_leaves(slot_for, UNUSED, init, _CARRY) if init is not UNUSED else init


def _widen(carry: Any, outcome: Any) -> Any:
    """Return the slots that hold both `carry` and what the body gave; None if these do."""
    changed = False

    def widen(path: str, before: Any, after: Any) -> Any:
        nonlocal changed
        if after is UNUSED or is_same(before, after):
            return before
        if before is UNUSED and type_of_leaf(after) is None:
            changed = True
            return after
        value_type = meet(path, before, after)
        if isinstance(before, Slot) and value_type == before.type:
            return before
        changed = True
        return Slot(value_type, before.sources if isinstance(before, Slot) else (before,))

    widened = zip_leaves(widen, carry, outcome, _CARRY)
    return widened if changed else None


def _yield(inner: Scope, carry: Any, arguments: Sequence[Any], outcome: Any, at: Any) -> None:
    given = dict(zip(slots_of(carry), arguments, strict=True))

    def collect(_: str, slot: Any, leaf: Any) -> None:
        if isinstance(slot, Slot) and leaf is not UNUSED:
            given[slot] = coerce(leaf, slot.type)

    zip_leaves(collect, carry, outcome, _CARRY)
    inner.emit("scf.yield", (), list(given.values()), location=at)


class tracing_again:
    """Counts the loops that are being traced anew, one within another: each doubles the work."""

    def __init__(self, is_again: bool = True) -> None:
        self.step = int(is_again)

    def __enter__(self) -> None:
        if active.retraces + self.step > MAX_RETRACES:
            raise BuildError(
                f"more than {MAX_RETRACES} nested loops start from Python numbers that turn out to "
                "be values; start them from typed ones, such as ct.f32(0)"
            )
        active.retraces += self.step

    def __exit__(self, *_: object) -> None:
        active.retraces -= self.step


def _loop(
    name: str,
    bounds: Sequence[Any],
    test: Callable[[Any], Any] | None,
    body: Callable[..., Any],
    init: Any,
) -> Any:
    """Build an scf.for over `bounds`, or an scf.while on `test`.

    The body is traced again whenever it shows that a Python number in the carry has a wider type.
    """
    scope, carry = current_scope(), _carry_slots(init)
    counter = [scalars.index] if bounds else []
    for attempt in itertools.count():
        with tracing_again(attempt > 0), _Draft(scope) as draft:
            slots = slots_of(carry)
            types = [slot.type for slot in slots]
            regions = []
            if test is not None:
                before, arguments = draft.block(types)
                with before:
                    condition = cast(truth(test(fill(carry, arguments))), scalars.boolean)
                    before.emit("scf.condition", (), [condition, *arguments])
                regions.append(before)
            inner, arguments = draft.block(counter + types)
            carried = arguments[len(counter) :]
            with inner:
                outcome = body(*arguments[: len(counter)], fill(carry, carried))
                widened = _widen(carry, outcome)
                if widened is None:
                    _yield(inner, carry, carried, outcome, draft.location)
            if widened is None:
                starts = [_materialise(slot.sources[0], slot.type) for slot in slots]
                return fill(carry, draft.finish(name, slots, [*bounds, *starts], *regions, inner))
        carry = widened


def trip_count(start: Any, stop: Any, step: Any) -> Any:
    """Return `len(range(start, stop, step))`, or a number below zero where that is 0."""
    if not any(isinstance(bound, ir.Value) for bound in (start, stop, step)):
        return len(range(start, stop, step))
    if type(step) is not int:
        require(step != 0, ValueError, "range() arg 3 must not be zero")
    elif step == 0:
        raise ValueError("range() arg 3 must not be zero")
    elif abs(step) == 1:
        return stop - start if step > 0 else start - stop
    distance = stop - start
    if isinstance(distance, ir.Value):
        require((distance < 0) == (stop < start), OverflowError, "range() spans more than 63 bits")
    return op("arith.ceildivsi", sizes.as_value(distance), sizes.as_value(step))


@overload
def fori_loop(lower: Any, upper: Any, body: Callable[[Any], None], *, step: Any = 1) -> None: ...
@overload
def fori_loop(
    lower: Any, upper: Any, body: Callable[[Any, _T], _T], init: _T, *, step: Any = 1
) -> _T: ...
@entry_point
def fori_loop(
    lower: Any, upper: Any, body: Callable[..., Any], init: Any = UNUSED, *, step: Any = 1
) -> Any:
    """Return `init` after `init = body(i, init)` for each `i` in `range(lower, upper, step)`.

    `init` is a value, or a tuple, list or dict of them. Without it, the body takes `i` alone.
    """
    if init is UNUSED:
        body, init = functools.partial(_without_carry, body), None
    if not is_building():
        for i in range(lower, upper, step):
            init = body(i, init)
        return init
    lower, upper, step = (sizes.as_size(bound, "a loop's bound") for bound in (lower, upper, step))
    if type(step) is int and step > 0:
        return _loop("scf.for", [*map(sizes.as_value, (lower, upper, step))], None, body, init)

    def counted(count: Any, carry: Any) -> Any:
        is_down = type(step) is int and step == -1
        return body(lower - count if is_down else lower + count * step, carry)

    return fori_loop(0, trip_count(lower, upper, step), counted, init)


def _without_carry(body: Callable[[Any], Any], i: Any, _: None) -> None:
    if any(isinstance(leaf, (ir.Value, np.generic, int, float)) for leaf in leaves(body(i))):
        raise TypeError("the loop's body returns a value, but no init was given to carry it")


@entry_point
def while_loop(test: Callable[[_T], Any], body: Callable[[_T], _T], init: _T) -> _T:
    """Return `init` after `init = body(init)` for as long as `test(init)` holds."""
    if is_building():
        return _loop("scf.while", (), test, body, init)  # type: ignore[no-any-return]
    while test(init):
        init = body(init)
    return init


def unroll(*bounds: int) -> tuple[int, ...]:
    """Return the numbers of `range(*bounds)`; a `for` over them in a ct.func is unrolled."""
    return tuple(range(*bounds))
