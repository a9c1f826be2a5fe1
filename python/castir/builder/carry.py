"""What crosses the edge of a region: nested tuples, lists and dicts of values and numbers."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.builder.coercion import common_type, type_of_operand
from castir.builder.sizes import Shape
from castir.builder.value_types import describe
from castir.builder.values import type_of_value, typed
from castir.errors import BuildError


class _Unused:
    def __repr__(self) -> str:
        return "UNUSED"


UNUSED: Any = _Unused()
"""Stands for a value on a path where nothing reads it, so it merges with anything."""


class Named(dict[str, Any]):
    """Python variables by name, so that an error can say which one it is about."""


_CONTAINERS = (tuple, list, dict)


def _children(tree: Any) -> dict[Any, Any] | None:
    if not isinstance(tree, _CONTAINERS) and type(tree) is not Shape:
        return None
    return tree if isinstance(tree, dict) else dict(enumerate(tree))


def _rebuild(like: Any, children: dict[Any, Any]) -> Any:
    if isinstance(like, dict):
        return type(like)(children)
    if hasattr(like, "_make"):  # A named tuple.
        return like._make(children.values())
    return list(children.values()) if isinstance(like, list) else tuple(children.values())


def zip_leaves(function: Callable[[str, Any, Any], Any], first: Any, second: Any, path: str) -> Any:
    """Return the tree of `function(path, a, b)` for the matching leaves of two trees."""
    left, right = _children(first), _children(second)
    if first is second or (left is None and right is None):
        return function(path, first, second)
    if first is UNUSED or second is UNUSED:
        keys = left or right or {}
        left, right = (dict.fromkeys(keys, UNUSED) if c is None else c for c in (left, right))
    elif left is None or right is None or left.keys() != right.keys():
        raise disagreement(path, first, second)
    like = second if first is UNUSED else first
    children = {}
    for key in left:
        inner = _name(key) if isinstance(like, Named) else f"{path}[{key!r}]"
        children[key] = zip_leaves(function, left[key], right[key], inner)
    return _rebuild(like, children)


def _name(variable: str) -> str:
    return repr(variable) if variable.isidentifier() else "the returned value"


def leaves(tree: Any) -> list[Any]:
    """Return the leaves of a tree."""
    children = _children(tree)
    if children is None:
        return [tree]
    return [leaf for child in children.values() for leaf in leaves(child)]


class Slot:
    """A leaf that the op must carry as a value, of the type `type`."""

    def __init__(self, value_type: Any, sources: Sequence[Any] = ()) -> None:
        self.type = value_type
        self.sources = sources  # What each path gives for it.


def slots_of(tree: Any) -> list[Slot]:
    """Return the distinct slots of a tree, in order."""
    if type(tree) is Slot:
        return [tree]
    return list(dict.fromkeys([leaf for leaf in leaves(tree) if type(leaf) is Slot]))


def fill(tree: Any, values: Sequence[Any]) -> Any:
    """Return `tree` with `values` in place of its slots."""
    if type(tree) is Slot:
        return values[0]
    return _fill(tree, dict(zip(slots_of(tree), values, strict=True)))


def _fill(tree: Any, by_slot: dict[Slot, Any]) -> Any:
    if type(tree) is Slot:
        return by_slot[tree]
    children = None if type(tree) is Shape else _children(tree)
    filled = {key: _fill(child, by_slot) for key, child in (children or {}).items()}
    if children is None or all(map(operator.is_, children.values(), filled.values())):
        return tree  # The same object, since a list's identity matters.
    return _rebuild(tree, filled)


def is_same(first: Any, second: Any) -> bool:
    """Tell whether two leaves are one object, or equal constants of one type."""
    if first is second:
        return True
    if type(first) is not type(second) or isinstance(first, ir.Value):
        return False
    if isinstance(first, (np.generic, float, complex)):
        return np.array(first).tobytes() == np.array(second).tobytes()
    return isinstance(first, (int, str, bytes, np.dtype, range)) and bool(first == second)


def type_of_leaf(leaf: Any) -> Any:
    """Return the value type of a leaf or a slot, or None for a Python object."""
    if isinstance(leaf, ir.Value):  # Its region may have ended, which as an operand it must not.
        return type_of_value(typed(leaf))
    return leaf.type if type(leaf) is Slot else type_of_operand(leaf)


def meet(path: str, first: Any, second: Any) -> Any:
    """Return the value type for a leaf that is `first` on one path and `second` on another."""
    types = [type_of_leaf(leaf) for leaf in (first, second) if leaf is not UNUSED]
    found = None if None in types else common_type(types[0], types[-1])
    if found is None:
        raise disagreement(path, first, second)
    return found


def disagreement(path: str, first: Any, second: Any) -> BuildError:
    """Return the error for two paths that give different types."""
    shown = []
    for tree in (first, second):
        children = _children(tree)
        if children is not None:
            shown.append(f"a {type(tree).__name__} of {len(children)}")
        else:
            value_type = type_of_leaf(tree)
            shown.append(repr(tree)[:60] if value_type is None else describe(value_type))
    return BuildError(
        f"{path} is {shown[0]} on one path and {shown[1]} on another; "
        "give it one type, with .astype or a constructor such as ct.f32(...)"
    )
