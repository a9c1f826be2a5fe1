"""Ufuncs as quick functions: on scalars, all that depends only on their classes is decided once."""

import functools
from collections.abc import Callable
from typing import Any

from castir.builder import casts, rules, scalars
from castir.builder.constants import as_operand, literal
from castir.builder.elementwise import apply, plan_for
from castir.builder.primitives import Op
from castir.builder.python_numbers import OPERAND_CHECKS
from castir.builder.scope import make
from castir.builder.values import Scalar
from castir.errors import at_user_line


class _Shortcuts(dict[Any, Any]):
    """By the operands' classes: how to convert each, the result's class, and the recipe in two."""

    def __init__(self, ufunc: Any, is_operator: bool) -> None:
        self.ufunc, self.is_operator = ufunc, is_operator

    def __missing__(self, key: Any) -> Any:
        self[key] = found = self._find(key if isinstance(key, tuple) else (key,))
        return found

    def _find(self, classes: tuple[Any, ...]) -> Any:
        if not all(cls in (int, float) or issubclass(cls, Scalar) for cls in classes):
            return None
        keys = [
            scalars.WeakFloat if cls is float else getattr(cls, "_element", cls) for cls in classes
        ]
        plan = plan_for(self.ufunc, tuple(keys), self.is_operator)
        name = self.ufunc.__name__
        if (
            plan.outputs != (plan.computed,)
            or plan.inputs[0]._operand is None
            or (plan.is_python and name in (*OPERAND_CHECKS, "power"))
        ):
            return None
        recipe = plan.recipe if isinstance(plan.recipe, Op) else (None, plan.recipe)
        return *map(_converter, classes, plan.inputs), plan.computed, *recipe


def _converter(cls: Any, target: Any) -> Callable[[Any], Any] | None:
    if cls is target:
        return None
    if cls in (int, float):
        return lambda number: literal(number, target)
    if cls._operand in rules.WEAK:
        return lambda value: casts.cast(value, target, checked=True)
    return casts.conversion(cls._element, target)


def unary(ufunc: Any, *, is_operator: bool = False) -> Callable[[Any], Any]:
    """Return the function that applies a ufunc to one operand."""
    shortcuts = _Shortcuts(ufunc, is_operator)

    def function(x: Any) -> Any:
        try:
            if (shortcut := shortcuts[type(x)]) is None:
                return apply(ufunc, x, is_operator=is_operator)
            convert, result, name, detail = shortcut
            x = convert(x) if convert else x
            return make(result, name, (x,), detail) if name else casts.cast(detail(x), result)
        except Exception as error:
            at_user_line(error)
            raise

    return function


def binary(ufunc: Any, *, is_operator: bool = False) -> Callable[[Any, Any], Any]:
    """Return the function that applies a ufunc to two operands, or Python's operator for it."""
    shortcuts = _Shortcuts(ufunc, is_operator)

    def function(x: Any, y: Any) -> Any:
        try:
            if (shortcut := shortcuts[type(x), type(y)]) is not None:
                left, right, result, name, detail = shortcut
                try:
                    operands = left(x) if left else x, right(y) if right else y
                except OverflowError:
                    pass  # A comparison has an answer all the same; the rest raise again.
                else:
                    if name:
                        return make(result, name, operands, detail)
                    return casts.cast(detail(*operands), result)
            if is_operator and (as_operand(x) is None or as_operand(y) is None):
                return NotImplemented
            return apply(ufunc, x, y, is_operator=is_operator)
        except Exception as error:
            at_user_line(error)
            raise

    return function


@functools.cache
def function_for(ufunc: Any) -> Callable[..., Any]:
    """Return the function that applies `ufunc` to values."""
    if ufunc.nin > 2:
        return functools.partial(apply, ufunc)
    return unary(ufunc) if ufunc.nin == 1 else binary(ufunc)
