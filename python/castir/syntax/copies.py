"""Catches changes to a list or dict that a loop or branch of the IR has copied.

A variable that holds one list or another, depending on the path, gets a new list of merged values.
In Python it would still be one of the two, and a change to either would show in both.
"""

import operator
from collections.abc import Iterator
from types import CodeType
from typing import Any

from castir.builder.carry import Named
from castir.errors import BuildError, traceback_at
from castir.syntax.effects import Snapshot


def _mutables(tree: Any) -> Iterator[Any]:
    if isinstance(tree, (list, dict)) and not isinstance(tree, Named):
        yield tree
    if isinstance(tree, (list, dict, tuple)):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _mutables(child)


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def older(tree: Any, region: Snapshot) -> list[Any]:
    """Return the lists and dicts in `tree` that were there before the region."""
    return [container for container in _mutables(tree) if container in region]


class Copies:
    """The lists and dicts of one function that must stay as they are."""

    def __init__(self) -> None:
        self._kept: list[tuple[Any, list[Any], CodeType]] = []

    def note(self, originals: Any, merged: Any, statement: CodeType) -> None:
        """Note that a statement has given `merged` in place of `originals`."""
        before, after = ({id(c): c for c in _mutables(tree)} for tree in (originals, merged))
        if before.keys() - after.keys():
            for key in before.keys() ^ after.keys():
                container = before[key] if key in before else after[key]
                self._kept.append((container, _items(container), statement))

    def check(self) -> None:
        """Raise at the statement that copied a container which has since been changed."""
        for container, before, code in self._kept:
            after = _items(container)
            if len(before) != len(after) or not all(map(operator.is_, before, after)):
                kind = type(container).__name__
                raise BuildError(
                    f"which {kind} this gives is not known while building, so none of them can "
                    f"be changed later; make a new {kind}, or keep the data in a MemRef"
                ).with_traceback(traceback_at(code.co_filename, code.co_firstlineno, code.co_name))
