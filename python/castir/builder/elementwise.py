"""Applies a ufunc to operands: resolves its loop, casts to it and builds it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from castir.builder import rules, scalars
from castir.builder.casts import cast
from castir.builder.constants import element_of, literal_of, operand, strong
from castir.builder.primitives import Op, full_like, op, select
from castir.builder.python_numbers import OPERAND_CHECKS, check_domain
from castir.builder.scalars import bits_of, kind_of
from castir.builder.scope import make
from castir.builder.tensor import Tensor
from castir.builder.ufuncs.table import NEVER_WIDENED, RECIPES, Recipe
from castir.builder.value_types import unknown_sign
from castir.builder.values import SCALAR_CLASSES, Array
from castir.builder.vector import Vector, spread
from castir.dtypes.core import integer_range
from castir.errors import DTypeError

_STRONG = frozenset(cls for key, cls in SCALAR_CLASSES.items() if isinstance(key, str))


class Plan(NamedTuple):
    """How a ufunc is built for operands of certain classes."""

    inputs: tuple[Any, ...]  # The classes that the operands are cast to.
    recipe: Recipe
    computed: Any  # The class of an Op's result.
    outputs: tuple[Any, ...]
    is_python: bool = False  # Whether this is Python's operator on Python's numbers.


def class_of(value: Any) -> Any:
    """Return what a plan depends on: a scalar class, or `int` for an int known while building."""
    return int if type(value) is int else element_of(value)


@functools.cache
def plan_for(ufunc: Any, classes: tuple[Any, ...], is_operator: bool) -> Plan:
    """Return the plan for `ufunc`, called as a function or as Python's operator."""
    name = ufunc.__name__
    operands = tuple(int if cls is int else cls._operand for cls in classes)
    if None in operands:
        return _plan_without_sign(name, classes)
    is_python = is_operator and all(x in rules.WEAK for x in operands)
    if is_python:
        loop = rules.python_loop(ufunc, operands)
    elif is_operator and name in ("negative", "positive") and kind_of(classes[0]) in "iu":
        loop = rules.Loop(operands, operands)  # -int4(1) is an int4, though the ufunc gives int8.
    else:
        if name in rules.COMPARISONS and all(rules.rank(x) < 2 for x in operands):
            # NumPy compares a Python int exactly, whatever its size.
            operands = tuple(
                cls.dtype if cls is scalars.index else x
                for cls, x in zip(classes, operands, strict=True)
            )
        loop = rules.numpy_loop(ufunc, operands)
    inputs, outputs = (tuple(map(scalars.scalar_class, side)) for side in loop)
    if name in rules.COMPARISONS and inputs[0] is not inputs[1]:
        return Plan(inputs, functools.partial(_compare_mixed_signs, ufunc), None, outputs)
    kind = kind_of(inputs[0])
    recipe = RECIPES.get((name, kind))
    if recipe is None:
        raise DTypeError(f"castir does not support {name} on {inputs[0].dtype}")
    computed = outputs[0]
    if name not in NEVER_WIDENED and (wider := _wider_class(inputs[0])):
        computed = wider if computed is inputs[0] else computed
        inputs = (wider,) * len(inputs)
    elif not isinstance(recipe, Op) and kind in "fc":
        inputs = tuple(map(strong, inputs))
    return Plan(inputs, recipe, computed, outputs, is_python)


def _wider_class(element: Any) -> Any:
    """Return the class in which `element` computes, if arith or complex cannot work on it."""
    d = element.dtype
    if d.is_complex and d.bits < 64:
        return scalars.c64
    return scalars.f32 if d.is_floating_point and not rules.folds_safely(d) else None


def _plan_without_sign(name: str, classes: tuple[Any, ...]) -> Plan:
    unknown = next(cls for cls in classes if cls is not int and cls._operand is None)
    if name not in rules.SIGN_AGNOSTIC:
        raise unknown_sign(unknown, name)
    for cls in classes:
        if cls is not int and (kind_of(cls) not in "iu?" or bits_of(cls) != unknown._bits):
            raise unknown_sign(unknown, "its promotion")
    result = scalars.boolean if name in rules.COMPARISONS else unknown
    return Plan((unknown,) * len(classes), RECIPES[name, "i"], result, (result,))


def _compare_mixed_signs(ufunc: Any, x: Any, y: Any) -> Any:
    """Compare an int64 and a uint64, which no dtype holds both of."""
    signed, when_negative = (x, ufunc(-1, 0)) if x.dtype.is_signed else (y, ufunc(0, -1))
    as_unsigned = ufunc(cast(x, scalars.u64), cast(y, scalars.u64))
    return select(signed < 0, bool(when_negative), as_unsigned)


def _mapped(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Return `function` mapped over the operands if one is held in memory, and else None."""
    if any(isinstance(x, Array) and not x._is_register for x in operands) or (
        any(isinstance(x, np.ndarray) for x in operands)
        and not any(isinstance(x, Vector) for x in operands)
    ):
        mapped = Tensor._map(function, *operands)
        # As in NumPy, a result without dimensions is a scalar.
        if isinstance(mapped, tuple):
            return tuple(part if part.ndim else part[()] for part in mapped)
        return mapped if mapped.ndim else mapped[()]
    return None


def apply(ufunc: Any, *operands: Any, is_operator: bool = False) -> Any:
    """Return `ufunc(*operands)`; with `is_operator`, weak operands give what Python's would."""
    operands = tuple(map(operand, operands))
    if (mapped := _mapped(functools.partial(apply, ufunc), operands)) is not None:
        return mapped
    name = ufunc.__name__
    is_operator &= not any(isinstance(x, Array) for x in operands)
    if is_operator and name == "power" and type(operands[1]) is int and operands[1] < 0:
        if operands[0]._element in (scalars.WeakBool, scalars.index):
            operands = operands[0], float(operands[1])
    plan = plan_for(ufunc, tuple(map(class_of, operands)), is_operator)
    if name in rules.COMPARISONS and (settled := _settled(ufunc, operands, plan)) is not None:
        return settled
    inputs = spread(operands, plan.inputs)
    if plan.is_python and name in OPERAND_CHECKS:
        OPERAND_CHECKS[name](*inputs)
    if isinstance(plan.recipe, Op):
        results = op(
            plan.recipe.name, *inputs, result=plan.computed, attributes=plan.recipe.predicate
        )
    else:
        results = plan.recipe(*inputs)
    if len(plan.outputs) > 1:
        return tuple(map(cast, results, plan.outputs))
    if plan.is_python and name == "power" and literal_of(operands[1]) != 2:
        check_domain(results, inputs, "pow")
    return cast(results, plan.outputs[0])


def _settled(ufunc: Any, operands: Sequence[Any], plan: Plan) -> Any:
    """Return the constant result of comparing with a Python int that the other side cannot be."""
    for position, (number, element) in enumerate(zip(operands, plan.inputs, strict=True)):
        if type(number) is not int or kind_of(element) not in "iu?":
            continue
        if element._operand is None:
            if number not in range(1 << (element._bits - 1)):
                raise unknown_sign(element, f"a comparison with {number}")
        elif number not in integer_range(element.dtype):
            signs = [0, 0]
            signs[position] = 1 if number > 0 else -1
            return full_like(operands[1 - position], bool(ufunc(*signs)), plan.outputs[0])
    return None


def where(condition: Any, chosen: Any, other: Any) -> Any:
    """Return `np.where(condition, chosen, other)`."""
    cls = type(chosen)
    if cls is type(other) and cls in _STRONG and isinstance(condition, scalars.boolean):
        return make(cls, "arith.select", (condition, chosen, other))
    operands = tuple(map(operand, (condition, chosen, other)))
    if (mapped := _mapped(where, operands)) is not None:
        return mapped
    first, second = (element_of(x) for x in operands[1:])
    if None in (first._operand, second._operand):
        element = _plan_without_sign("add", tuple(map(class_of, operands[1:]))).computed
    else:
        element = scalars.scalar_class(rules.promote((first._operand, second._operand)))
    return op("arith.select", *spread(operands, (scalars.boolean, element, element)))


def power_operator(base: Any, exponent: Any) -> Any:
    """Return `base ** exponent`; on an array, NumPy's operator picks other ufuncs for some."""
    if isinstance(base, Array) and type(exponent) in (int, float):
        inexact = kind_of(base._element) in "fc" and base.dtype.numpy.isbuiltin == 1
        if type(exponent) is int and exponent == 2:
            return apply(np.square, base)
        if inexact and (exponent == 0.5 or (type(exponent) is int and exponent == -1)):
            return apply(np.sqrt if exponent > 0 else np.reciprocal, base)
    return apply(np.power, base, exponent, is_operator=True)
