"""What the rewritten `for` and `while` call."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mlir import ir

from castir.builder import control, sizes
from castir.builder.carry import UNUSED, Named
from castir.builder.control import truth
from castir.builder.scope import current_scope
from castir.syntax import copies, effects, flow
from castir.syntax.sequences import as_counted
from castir.syntax.variables import Variables, tracing

# A `while` on Python values is unrolled. Past this many copies of its body it becomes a loop.
MAX_UNROLLED = 256


class _Loop:
    """One loop statement.

    Of the variables that the body assigns, the `entering` ones are read by the next iteration or
    when the loop runs out, and the `leaving` ones only after a break. The flag `stop` ends it.
    """

    def __init__(
        self,
        body: Callable[..., None],
        holder: Callable[[], Any],
        entering: Sequence[str],
        leaving: Sequence[str],
        stop: str | None,
    ) -> None:
        self.body, self.holder, self.variables = body, holder, Variables(holder)
        self.carried, self.leaving, self.stop = (*entering, *leaving), leaving, stop
        self.before = self.variables.read(entering)
        self._lost: set[str] = set()
        self._originals = [*self.before.values()]

    def stopped(self) -> Any:
        """Return whether the loop has been left, as a Python bool or a value."""
        return self.stop is not None and truth(self.variables.read([self.stop])[self.stop])

    def start(self, *, runs: bool) -> Named:
        """Return the initial carry. A loop that surely `runs` may be the first to define a name."""
        names = self.carried if runs else (*self.before, *self.leaving)
        return Named({name: self.before.get(name, UNUSED) for name in names})

    def enter(self, carry: Named) -> None:
        """Set the variables as an iteration finds them."""
        self.variables.write({name: carry[name] for name in carry if name in self.before})

    def trace(self, carry: Named, *item: Any) -> Named:
        """Trace the body, and return the next carry."""
        self.enter(carry)
        try:
            with effects.region([self.body], self.variables.cells.values()) as region:
                self.body(*item)
        except flow.Raised:
            return Named(dict.fromkeys(carry, UNUSED))
        after = self.variables.read(carry)
        self._originals += copies.older(after, region)
        self._lost = carry.keys() - after.keys()
        return Named({name: after.get(name, UNUSED) for name in carry})

    def goes_on(self, carry: Named, test: Callable[[], Any]) -> Any:
        """Return the loop's condition, which is not evaluated after a break."""
        self.enter(carry)
        return flow.both(flow.negate(self.stopped()), test)

    def finish(self, carry: Named) -> None:
        """Set the variables as the loop leaves them."""
        line = self.body.__code__.co_firstlineno
        unset = {n for n in carry if carry[n] is UNUSED and n not in (*self.before, *self.leaving)}
        values = {name: carry[name] for name in carry if name not in self._lost | unset}
        tracing.copies.note(tuple(self._originals), carry, self.holder.__code__)
        self.variables.settle(
            values, self.carried, f"may not be defined by the loop at line {line}"
        )


def for_loop(iterable: Any, source: Callable[[], Any] | None, *statement: Any) -> None:
    """Run a `for`: over a range or an array as a loop of the IR, and else unrolled.

    If the loop has a `break`, `source` holds the variables that the iterable was made from.
    """
    loop, items = _Loop(*statement), as_counted(iterable)
    if items is None:
        return _unroll(loop, iterable, source)
    lower, upper, step = items.bounds
    is_static = None not in sizes.static_sizes(items.bounds)
    init = loop.start(runs=is_static and items.length > 0)
    if loop.stop is None:
        return loop.finish(
            control.fori_loop(
                lower, upper, lambda i, carry: loop.trace(carry, items.item(i)), init, step=step
            )
        )
    stop = loop.stop
    is_forward = type(step) is int and step > 0
    first, end, stride = items.bounds if is_forward else (0, items.length, 1)

    def test(state: tuple[Any, Named]) -> Any:
        return (state[0] < end) & flow.negate(state[1][stop])

    def body(state: tuple[Any, Named]) -> tuple[Any, Named]:
        i, carry = state
        outcome = loop.trace(carry, items.item(i) if is_forward else items.at(i))
        return i + stride, outcome

    return loop.finish(control.while_loop(test, body, (first, init))[1])


def _unroll(loop: _Loop, iterable: Any, source: Callable[[], Any] | None) -> None:
    outside = None
    for item in iterable:
        if outside and (what := outside.change()):
            raise effects.side_effect(f"go on past the break, and change {what}")
        run = functools.partial(loop.body, item)
        going = flow.negate(loop.stopped())
        flow.branch(going, run, lambda: None, loop.holder, "", loop.carried, (), ())
        if (stopped := loop.stopped()) is True:
            break
        if stopped is not False and source and isinstance(iterable, Iterator):
            outside = effects.Snapshot([source])


def while_loop(test: Callable[[], Any], *statement: Any) -> None:
    """Run a `while`: while building if only Python values decide it, and else in the IR."""
    loop = _Loop(*statement)
    iterations = _run_while_building(loop, test)
    if iterations is None:
        return

    def traced_test() -> Any:
        with effects.region([test], loop.variables.cells.values()):
            return truth(test())

    init = loop.start(runs=iterations > 0)
    with control.tracing_again(iterations > 0):
        carry = control.while_loop(lambda c: loop.goes_on(c, traced_test), loop.trace, init)
    loop.finish(carry)


def _run_while_building(loop: _Loop, test: Callable[[], Any]) -> int | None:
    """Run the loop in Python. If it turns out to need the IR, undo that and say how far it got."""
    scope = current_scope()
    snapshot = effects.Snapshot([loop.body, test], loop.variables.cells.values())
    marker = scope.emit("builtin.unrealized_conversion_cast")
    iterations = copies = 0
    try:
        with scope.nested() as trial:
            while copies <= MAX_UNROLLED:
                going = loop.stopped()
                going = not going and truth(test()) if isinstance(going, bool) else going
                if not isinstance(going, bool):
                    break
                if not going:
                    iterations = -1
                    break
                loop.body()
                iterations += 1
                copies += _next(marker) is not None
        if iterations < 0:
            scope.adopt(trial)
            return None
        emitted = [marker]
        while (following := _next(emitted[-1])) is not None:
            emitted.append(following)
        for op in reversed(emitted[1:]):
            op.erase()
    finally:
        marker.erase()
    if what := snapshot.change():
        raise effects.side_effect(f"change {what}")
    return iterations


def _next(op: ir.Operation) -> ir.Operation | None:
    """Return the op after `op`, unless the place where ops are inserted comes first."""
    following, end = ir.InsertionPoint.after(op).ref_operation, current_scope().ref_operation
    return None if following is None or (end is not None and following == end) else following
