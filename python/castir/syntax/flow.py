"""What the rewritten `if`, `and`, `or`, `not`, `assert`, `raise` and `return` call."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from castir.builder import scalars
from castir.builder.carry import UNUSED, Named
from castir.builder.casts import cast
from castir.builder.constants import literal
from castir.builder.control import cond, truth
from castir.builder.scope import require
from castir.syntax import copies, effects
from castir.syntax.containers import has_values
from castir.syntax.variables import Variables, tracing

__all__ = ["both", "branch", "check", "choose", "either", "negate", "raising", "returning", "shown"]

_UNBOUND = object()


class Raised(BaseException):
    """Ends the tracing of a region at a `raise`, which the compiled code will carry out."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def branch(
    test: Any,
    then: Callable[[], None],
    otherwise: Callable[[], None],
    holder: Callable[[], Any],
    jumped: str,
    needed: Sequence[str],
    *needed_after_jump: Sequence[str],
) -> None:
    """Run an `if` statement that may assign the variables of `holder`.

    The `needed` ones are read next. But if a side sets the flag `jumped`, what is read is that
    side's entry in `needed_after_jump`.
    """
    condition = truth(test)
    if isinstance(condition, bool):
        return then() if condition else otherwise()
    variables = Variables(holder)
    before = variables.read()
    live = sorted({*needed}.union(*needed_after_jump))
    outcomes: list[Named] = []
    raised: list[Raised] = []
    originals: list[Any] = []

    def trace(side: Callable[[], None]) -> Named:
        variables.write(before)
        outcome = Named(dict.fromkeys(live, UNUSED))
        try:
            with effects.region([side], variables.cells.values()) as region:
                side()
        except Raised as stop:
            raised.append(stop)
        else:
            after = variables.read()
            flag = after.get(jumped, False)
            names = {*(() if flag is True else needed)}
            names.update(() if flag is False else needed_after_jump[len(outcomes)])
            outcome.update((name, after.get(name, _UNBOUND)) for name in names)
            originals.extend(copies.older(outcome, region))
        outcomes.append(outcome)
        if len(outcomes) == 2:
            for name in [n for n in live if any(each[n] is _UNBOUND for each in outcomes)]:
                del outcomes[0][name], outcomes[1][name]
        return outcome

    merged = cond(condition, lambda: trace(then), lambda: trace(otherwise))
    if len(raised) == 2:
        raise raised[0]
    tracing.copies.note(tuple(originals), merged, holder.__code__)
    line = holder.__code__.co_firstlineno
    variables.settle(merged, live, f"is defined on only one path of the statement at line {line}")
    return None


def choose(test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """Return `then() if test else otherwise()`."""
    condition = truth(test)
    if isinstance(condition, bool):
        return then() if condition else otherwise()

    originals: list[Any] = []

    def trace(side: Callable[[], Any]) -> Any:
        try:
            with effects.region([side]) as region:
                outcome = side()
        except Raised:
            return UNUSED
        originals.extend(copies.older(outcome, region))
        return outcome

    merged = cond(condition, lambda: trace(then), lambda: trace(otherwise))
    tracing.copies.note(tuple(originals), merged, then.__code__)
    return merged


def both(first: Any, second: Callable[[], Any]) -> Any:
    """Return `first and second()`."""
    return choose(first, second, lambda: False if type(first) is scalars.WeakBool else first)


def either(first: Any, second: Callable[[], Any]) -> Any:
    """Return `first or second()`."""
    return choose(first, lambda: True if type(first) is scalars.WeakBool else first, second)


def negate(value: Any) -> Any:
    """Return `not value`."""
    condition = truth(value)
    return (
        not condition if isinstance(condition, bool) else cast(condition, scalars.WeakBool) ^ True
    )


def check(test: Any, message: Callable[[], Any]) -> None:
    """Run an `assert`."""
    condition = truth(test)
    if condition is True or not __debug__:
        return
    texts: list[Any] = []
    cond(condition, lambda: None, lambda: texts.append(message()))  # It may index out of range.
    [text] = texts
    if condition is False:
        raise raising(AssertionError() if text is None else AssertionError(text))
    require(condition, AssertionError, "assertion failed" if text is None else str(text))


class _Placeholder(str):
    def __format__(self, _: str) -> str:
        return str(self)

    __repr__ = str.__str__


def shown(field: Any, source: str) -> Any:
    """Return a field of a message's f-string. One that is not known while building stays code."""
    return _Placeholder(f"{{{source}}}") if has_values(field) else field


def raising(error: Any) -> BaseException:
    """Return what `raise error` is to raise while building."""
    error = error() if isinstance(error, type) else error
    if not effects.in_region() or not isinstance(error, Exception):
        return error  # type: ignore[no-any-return]
    # Compiled code raises the builtin exceptions, so a class of the user's gives its nearest.
    kind = next(c for c in type(error).__mro__ if getattr(builtins, c.__name__, None) is c)
    text = str(error) if kind is type(error) else f"{type(error).__name__}: {error}"
    require(literal(False, scalars.boolean), kind, text)
    return Raised(error)


def returning(value: Any) -> Any:
    """Convert a returned value to the function's annotation, so that all paths agree."""
    return tracing.convert_result(value)
