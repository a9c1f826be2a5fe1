"""Catches Python side effects in a loop or branch of the IR.

Its body runs once, while building, however often the compiled code runs it. So nothing that exists
outside the body may change: a `Snapshot` records what the body can reach, and is compared after
each statement.
"""

import collections
import contextlib
import functools
import gc
import itertools
import operator
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
from mlir import ir

from castir.errors import BuildError

# Their objects keep caches and other state that is no part of the user's program.
_LIBRARIES = sys.stdlib_module_names | {"castir", "ml_dtypes", "mlir", "numpy", "scipy", "torch"}
_CONTAINERS = (list, dict, set, collections.deque, SimpleNamespace, Iterator)
_FIXED = (tuple, frozenset, MethodType, functools.partial)
_ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None)})
_MISSING = object()

Watch = Callable[[], list[Any]]


def _is_users(module: object) -> bool:
    return module == "__main__" or str(module).partition(".")[0] not in _LIBRARIES


def _names_in(code: CodeType) -> tuple[str, ...]:
    # Not cached: comparing two code objects takes time exponential in their nesting.
    nested = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return tuple({*code.co_names, *itertools.chain.from_iterable(nested)})


def _parts(held: Any) -> list[Any]:
    parts = gc.get_referents(held)
    if isinstance(held, dict):
        parts.append(len(held))
    if isinstance(held, Iterator):
        parts += (operator.length_hint(held), repr(held))
    return parts


def _entries(namespace: Any, names: Iterable[str]) -> list[Any]:
    return [namespace.get(name, _MISSING) for name in names]


def _is_same(before: Any, after: Any) -> bool:
    return before is after or (type(before) is type(after) in _ATOMS and bool(before == after))


class Snapshot:
    """The state of every mutable Python object that can be reached from `roots`."""

    def __init__(self, roots: Iterable[Any], exempt: Iterable[CellType] = ()) -> None:
        self.arrays: list[Any] = []
        self._watched: list[tuple[str, Watch, list[Any]]] = []
        seen: dict[int, Any] = {id(cell): cell for cell in exempt}
        names: set[str] = set()
        pending = [*roots, *itertools.chain.from_iterable(map(gc.get_referents, seen.values()))]
        namespaces = []
        while pending:
            held = pending.pop()
            if type(held) in _ATOMS or id(held) in seen:
                continue
            seen[id(held)] = held
            if isinstance(held, FunctionType):
                if _is_users(held.__module__):
                    used = _names_in(held.__code__)
                    names.update(used)
                    pending += (*(held.__closure__ or ()), held.__defaults__, held.__kwdefaults__)
                    pending += self._watch("a global", _entries, held.__globals__, used)
            elif isinstance(held, (ModuleType, type)):
                if _is_users(held.__name__ if isinstance(held, ModuleType) else held.__module__):
                    namespaces.append(held)
            else:
                pending += self._visit(held)
            if not pending and namespaces:
                held = namespaces.pop()
                pending += self._watch(held.__name__, _entries, vars(held), tuple(names)) or [None]

    def _visit(self, held: Any) -> list[Any]:
        kind = type(held)
        if isinstance(held, np.ndarray):
            self.arrays.append(held)
        elif isinstance(held, _FIXED):
            return gc.get_referents(held)
        elif isinstance(held, CellType):
            return self._watch("a variable of an enclosing function", _parts, held)
        elif kind.__name__ in ("bytearray", "array"):
            self._watch(f"the {kind.__name__}", lambda data: [bytes(data)], held)
        elif isinstance(held, (ir.Value, ir.Type, ir.Attribute, ir.OpView)):
            pass
        elif isinstance(held, _CONTAINERS) or _is_users(kind.__module__):
            getattr(held, "__dict__", None)  # Python makes it on first use, which is no change.
            return self._watch(f"a {kind.__name__} from outside it", _parts, held)
        elif isinstance(held, BuiltinMethodType):
            return [held.__self__]  # Such as `append = items.append`.
        return []

    def _watch(self, what: str, read: Callable[..., list[Any]], *held: Any) -> list[Any]:
        watch = functools.partial(read, *held)
        self._watched.append((what, watch, watch()))
        return list(self._watched[-1][2])

    def change(self) -> str | None:
        """Say what has changed since the snapshot was taken, if anything."""
        for what, watch, before in self._watched:
            after = watch()
            if len(before) != len(after):
                return what
            if not all(map(operator.is_, before, after)) and not all(map(_is_same, before, after)):
                return what
        return None


class _Regions(threading.local):
    def __init__(self) -> None:
        self.snapshots: list[Snapshot] = []


_regions = _Regions()


def in_region() -> bool:
    """Tell whether the code that is being traced runs only in some cases, or many times."""
    return bool(_regions.snapshots)


def side_effect(what: str) -> BuildError:
    """Return the error for a side effect in a region."""
    return BuildError(
        f"this loop or branch is compiled, so Python would {what} once, while building, and not "
        "each time it runs; keep the data in a variable or a MemRef, or loop over ct.unroll(n)"
    )


def no_effects() -> None:
    """Raise if the innermost region has changed something outside itself."""
    if _regions.snapshots and (what := _regions.snapshots[-1].change()):
        raise side_effect(f"change {what}")


@contextlib.contextmanager
def region(code: Iterable[Any], variables: Iterable[CellType] = ()) -> Iterator[None]:
    """Guard the tracing of the functions `code`, which may assign `variables`."""
    snapshot = Snapshot(code, variables)
    # Comparing arrays would be slow, so they are made read-only. A view must be freed last.
    frozen = [array for array in snapshot.arrays if array.flags.writeable]
    frozen.sort(key=lambda array: array.base is not None)
    for array in frozen:
        array.flags.writeable = False
    _regions.snapshots.append(snapshot)
    try:
        yield
        no_effects()
    except ValueError as error:
        if frozen and "read-only" in str(error):
            raise side_effect("write to a NumPy array").with_traceback(
                error.__traceback__
            ) from None
        raise
    finally:
        _regions.snapshots.pop()
        for array in frozen:
            array.flags.writeable = True


@contextlib.contextmanager
def new_function() -> Iterator[None]:
    """Trace a function's body, which is in no region of its caller's."""
    outer, _regions.snapshots = _regions.snapshots, []
    try:
        yield
    finally:
        _regions.snapshots = outer
