"""What crosses the edge of a region: nested tuples, lists and dicts of values and numbers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from mlir import ir

from castir.builder.coercion import common_type, type_of_operand
from castir.builder.sizes import Shape
from castir.builder.values import describe
from castir.errors import BuildError


class _Unused:
    def __repr__(self) -> str:
        return "UNUSED"


UNUSED: Any = _Unused()
"""Stands for a value on a path where nothing reads it, so it merges with anything."""


class Named(dict[str, Any]):
    """Python variables by name, so that an error can say which one it is about."""


def _children(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, dict):
        return tree
    return dict(enumerate(tree)) if isinstance(tree, (tuple, list, Shape)) else None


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


def leaves(tree: Any) -> Iterator[Any]:
    """Yield the leaves of a tree."""
    children = _children(tree)
    if children is None:
        yield tree
    else:
        for child in children.values():
            yield from leaves(child)


class Slot:
    """A leaf that the op must carry as a value, of the type `type`."""

    def __init__(self, value_type: Any, sources: Sequence[Any] = ()) -> None:
        self.type = value_type
        self.sources = sources  # What each path gives for it.


def slots_of(tree: Any) -> list[Slot]:
    """Return the distinct slots of a tree, in order."""
    return list(dict.fromkeys(leaf for leaf in leaves(tree) if isinstance(leaf, Slot)))


def fill(tree: Any, values: Sequence[Any]) -> Any:
    """Return `tree` with `values` in place of its slots."""
    by_slot = dict(zip(slots_of(tree), values, strict=True))
    if not by_slot:
        return tree
    return _fill(tree, by_slot)


def _fill(tree: Any, by_slot: dict[Slot, Any]) -> Any:
    if isinstance(tree, Slot):
        return by_slot[tree]
    children = _children(tree) if not isinstance(tree, Shape) else None
    if children is None or not any(isinstance(leaf, Slot) for leaf in leaves(tree)):
        return tree  # The same object, since a list's identity matters.
    return _rebuild(tree, {key: _fill(child, by_slot) for key, child in children.items()})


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
    return leaf.type if isinstance(leaf, Slot) else type_of_operand(leaf)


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
