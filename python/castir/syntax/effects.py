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
import threading
from collections.abc import Callable, Iterable, Iterator
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
from mlir import ir

from castir.errors import BuildError, is_library, traceback_at
from castir.syntax.pickling import Picklable

_CONTAINERS = (list, dict, set, collections.deque, SimpleNamespace, Iterator)
_FIXED = (tuple, frozenset, MethodType, functools.partial, classmethod, staticmethod, property)
_ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None)})
_MISSING = object()

Watch = Callable[[], list[Any]]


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
    """The state of every mutable Python object that can be reached from `roots`.

    Of classes and modules, only the attributes count that `reader` or a reached function names.
    The objects of libraries are left out: their caches are no part of the user's program.
    """

    def __init__(
        self, roots: Iterable[Any], exempt: Iterable[CellType] = (), reader: CodeType | None = None
    ) -> None:
        self.arrays: list[Any] = []
        self._watched: list[tuple[str, Watch, list[Any]]] = []
        self._seen: dict[int, Any] = {id(cell): cell for cell in exempt}
        self._owners: dict[int, str] = {}  # The class of the object that has each __dict__.
        self._names = set(_names_in(reader) if reader else ())
        self._namespaces: list[tuple[Any, set[str]]] = []  # Each with the names that are watched.
        pending = [*roots, *gc.get_referents(*self._seen.values())]
        while pending or (pending := self._visit_namespaces()):
            held = pending.pop()
            if type(held) not in _ATOMS and id(held) not in self._seen:
                self._seen[id(held)] = held
                pending += self._visit(held)

    def __contains__(self, held: object) -> bool:
        return id(held) in self._seen

    def _visit_namespaces(self) -> list[Any]:
        found = []
        for held, watched in self._namespaces:
            if names := tuple(self._names - watched):
                watched.update(names)
                found += self._watch(held.__name__, _entries, vars(held), names)
        return found

    def _visit(self, held: Any) -> list[Any]:
        kind = type(held)
        if isinstance(held, FunctionType):
            if not is_library(held.__module__):
                used = _names_in(held.__code__)
                self._names.update(used)
                own = [*(held.__closure__ or ()), held.__defaults__, held.__kwdefaults__]
                return own + self._watch("a global", _entries, held.__globals__, used)
        elif isinstance(held, (ModuleType, type)):
            if not is_library(held.__module__ if isinstance(held, type) else held.__name__):
                self._namespaces.append((held, set()))
                return list(held.__bases__) if isinstance(held, type) else []
        elif isinstance(held, Picklable):  # A ct.func or a ct.jit function.
            return [vars(held).get("__wrapped__")]
        elif isinstance(held, np.ndarray):
            self.arrays.append(held)
        elif isinstance(held, _FIXED):
            return gc.get_referents(held)
        elif isinstance(held, CellType):
            return self._watch("a variable of an enclosing function", _parts, held)
        elif kind.__name__ in ("bytearray", "array"):
            self._watch(f"the {kind.__name__}", lambda data: [bytes(data)], held)
        elif isinstance(held, (ir.Value, ir.Type, ir.Attribute, ir.OpView)):
            pass
        elif isinstance(held, _CONTAINERS) or not is_library(kind.__module__):
            # Python makes the __dict__ on first use, which is no change.
            if (attributes := getattr(held, "__dict__", None)) is not None:
                self._owners[id(attributes)] = kind.__name__
            name = self._owners.get(id(held), kind.__name__)
            return self._watch(f"a {name} from outside it", _parts, held)
        elif isinstance(held, (BuiltinMethodType, MethodWrapperType)):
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
        self.is_jit = False


_regions = _Regions()


def in_region() -> bool:
    """Tell whether the code that is being traced runs only in some cases, or many times."""
    return bool(_regions.snapshots)


def current_region() -> Snapshot | None:
    """Return what identifies the innermost region, or None outside all."""
    return _regions.snapshots[-1] if _regions.snapshots else None


def in_jit() -> bool:
    """Tell whether the code that is being traced stands for every call of a Python function."""
    return _regions.is_jit


def side_effect(what: str) -> BuildError:
    """Return the error for a side effect in a region or a ct.jit function."""
    if in_jit() and not in_region():
        return BuildError(
            f"this function is compiled, so Python would {what} once, while building, and not "
            "at each call; do that outside, and pass the data as an argument"
        )
    return BuildError(
        f"this loop or branch is compiled, so Python would {what} once, while building, and not "
        "each time it runs; keep the data in a variable or a MemRef, or loop over ct.unroll(n)"
    )


def no_effects() -> None:
    """Raise if the innermost region has changed something outside itself."""
    if _regions.snapshots and (what := _regions.snapshots[-1].change()):
        raise side_effect(f"change {what}")


@contextlib.contextmanager
def read_only(arrays: Iterable[Any]) -> Iterator[None]:
    """Refuse writes to arrays, which it would be slow to compare."""
    frozen = [array for array in arrays if array.flags.writeable]
    frozen.sort(key=lambda array: array.base is not None)  # A view must be freed last.
    for array in frozen:
        array.flags.writeable = False
    try:
        yield
    except ValueError as error:
        if frozen and "read-only" in str(error):
            raise side_effect("write to a NumPy array").with_traceback(
                error.__traceback__
            ) from None
        raise
    finally:
        for array in frozen:
            array.flags.writeable = True


@contextlib.contextmanager
def region(code: Iterable[Any], variables: Iterable[CellType] = ()) -> Iterator[Snapshot]:
    """Guard the tracing of the functions `code`, which may assign `variables`."""
    snapshot = Snapshot(code, variables)
    _regions.snapshots.append(snapshot)
    try:
        with read_only(snapshot.arrays):
            yield snapshot
        no_effects()
    finally:
        _regions.snapshots.pop()


@contextlib.contextmanager
def jit_function(function: FunctionType, objects: list[Any]) -> Iterator[Snapshot]:
    """Guard the tracing of a ct.jit function, and give the state of its static arguments."""
    code, snapshot = function.__code__, Snapshot(objects, reader=function.__code__)
    outer, _regions.is_jit = _regions.is_jit, True
    try:
        with read_only(Snapshot([function, *objects]).arrays):
            yield snapshot
        if what := snapshot.change():
            where = traceback_at(code.co_filename, code.co_firstlineno, code.co_name)
            raise side_effect(f"change {what}").with_traceback(where)
    finally:
        _regions.is_jit = outer


@contextlib.contextmanager
def new_function() -> Iterator[None]:
    """Trace a function's body, which is in no region of its caller's."""
    outer, _regions.snapshots = _regions.snapshots, []
    try:
        yield
    finally:
        _regions.snapshots = outer
