"""Python's and NumPy's containers, where they meet values: subscripts, `in`, `is`, `match`."""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from mlir import ir

from castir.builder import scalars
from castir.builder.carry import leaves
from castir.builder.casts import cast
from castir.builder.control import cond, fori_loop, truth
from castir.builder.memref import constant_memref
from castir.builder.values import Array, Numeric
from castir.dtypes import DType
from castir.errors import BuildError
from castir.syntax.effects import read_only
from castir.syntax.sequences import Counted, as_counted
from castir.syntax.variables import tracing


def has_values(tree: Any) -> bool:
    """Tell whether something is, or holds, what is not known while building."""
    return any(isinstance(leaf, (ir.Value, Counted)) for leaf in leaves(tree))


class _Captured:
    """A NumPy array that the function indexes: with a value, it is a constant of the module."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __getitem__(self, key: Any) -> Any:
        if not has_values(_parts(key)):
            return self._array[key]
        part = constant_memref(self._array)[key]
        if isinstance(part, Array):  # It views a copy, which a later write would not reach.
            tracing.guards.enter_context(read_only([self._array]))
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        if has_values((_parts(key), value)):
            raise BuildError(
                "a NumPy array from outside the function is a constant; to store in it, pass it "
                "as an argument or copy it with ct.MemRef(array)"
            )
        self._array[key] = value


class _Keyed:
    """A mapping that the function subscripts."""

    def __init__(self, mapping: Any) -> None:
        self._mapping = mapping

    def __getitem__(self, key: Any) -> Any:
        return self._mapping[keyed([key])[0]]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._mapping[keyed([key])[0]] = value

    def __delitem__(self, key: Any) -> None:
        del self._mapping[keyed([key])[0]]


def keyed(keys: Any) -> Any:
    """Return a set, a dict or a list of keys. A value's hash does not tell what it will equal."""
    if any(isinstance(leaf, Numeric) for leaf in leaves([*keys])):
        raise BuildError(
            "a value is not known while building, so it cannot be looked up as a key, or be one"
        )
    return keys


def _parts(key: Any) -> list[Any]:
    keys = key if isinstance(key, tuple) else (key,)
    return [(k.start, k.stop, k.step) if isinstance(k, slice) else k for k in keys]


def indexable(container: Any) -> Any:
    """Return what the rewritten code subscripts in place of `container`."""
    if isinstance(container, np.ndarray):
        return _Captured(container)
    return _Keyed(container) if isinstance(container, Mapping) else container


def combine(conditions: Iterable[Any], *, need_all: bool) -> Any:
    """Return `all` or `any` of the conditions; one that is a value does not cut it short."""
    pending = []
    for condition in map(truth, conditions):
        if not isinstance(condition, bool):
            pending.append(cast(condition, scalars.WeakBool))
        elif condition is not need_all:
            return condition
    return functools.reduce(operator.and_ if need_all else operator.or_, pending or [need_all])


def search(conditions: Any, *, need_all: bool) -> Any:
    """Return `all` or `any` of an iterable. A generator runs only as far as it does in Python."""

    def joined(*parts: Any) -> Any:
        return combine(parts, need_all=need_all)

    if has_values(conditions) and (items := as_counted(conditions)) is not None:
        return fori_loop(0, items.length, lambda i, found: joined(found, items.at(i)), need_all)
    if not isinstance(conditions, Iterator):
        return combine(conditions, need_all=need_all)
    found: Any = need_all
    is_exhausted = False

    def ask_next() -> Any:
        nonlocal is_exhausted
        asked = [*itertools.islice(conditions, 1)]
        is_exhausted = not asked
        return joined(*asked)

    sides = (ask_next, lambda: False) if need_all else (lambda: True, ask_next)
    while not is_exhausted and found is not (not need_all):
        found = cond(found, *sides)
    return found


def is_in(item: Any, container: Any) -> Any:
    """Return `item in container`, which a set would answer from a value's hash."""
    if isinstance(container, range) and has_values(item):
        if not container:
            return False
        lowest, highest = sorted((container[0], container[-1]))
        on_grid = item % container.step == container.start % container.step
        return combine((lowest <= item, item <= highest, on_grid), need_all=True)
    if isinstance(container, Array) or (isinstance(container, np.ndarray) and has_values(item)):
        return cast(np.any(container == item), scalars.WeakBool)
    if has_values(item) or (isinstance(container, (tuple, list, set)) and has_values([*container])):
        return combine((_equal(item, member) for member in container), need_all=False)
    return item in container


def _equal(first: Any, second: Any) -> Any:
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        return combine(map(_equal, first, second), need_all=True)
    return first is second or first == second


def identical(first: Any, second: Any) -> Any:
    """Return `first is second`."""
    if any(isinstance(side, np.dtype) for side in (first, second)):  # A value's is a DType.
        first, second = (side.numpy if type(side) is DType else side for side in (first, second))
    value, other = (first, second) if isinstance(first, Numeric) else (second, first)
    if value is other or not isinstance(value, Numeric):
        return value is other
    if type(other) is bool or type(value) is type(other) is scalars.WeakBool:
        return type(value) is scalars.WeakBool and value == other
    if isinstance(other, (Numeric, np.ndarray, np.generic, int, float, complex)):
        raise BuildError("compiled code has no identity of numbers or arrays; use == or a flag")
    return False


def matched(subject: Any) -> Any:
    """Return the subject of a `match`, which runs while building."""
    if has_values(subject):
        raise BuildError("`match` needs a subject that is known while building; use if and elif")
    return subject
