"""`Context`: an `ir.Context` with castir's dialect, its casters and a default location."""

import atexit
import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

from mlir import ir

from castir._native import dialect as native

# Layers above register here what each new Context needs: their casters, their dialects.
on_create: list[Callable[["Context"], None]] = []
live_contexts: "weakref.WeakSet[Context]" = weakref.WeakSet()
_hooks_lock = threading.RLock()  # The first Context installs casters, which must happen once.
os.register_at_fork(
    before=_hooks_lock.acquire,
    after_in_parent=_hooks_lock.release,
    after_in_child=_hooks_lock._at_fork_reinit,  # type: ignore[attr-defined]
)


class _Entered(threading.local):
    def __init__(self) -> None:
        # One item for each `with Context` of this thread: the location that it entered, if any.
        self.locations: list[ir.Location | None] = []


_entered = _Entered()


class Context(ir.Context):
    """An `ir.Context` in which element types are dtypes and values have operators.

    Entering it also enters an unknown location. `load_on_create_dialects` names the dialects to
    load besides castir's; the default is all of them. MLIR's own threads are off, since they would
    wait for the GIL in Python passes and verifiers, and do not survive a fork.

    >>> import castir as ct
    >>> with ct.Context():
    ...     ir.Type.parse("!castir.packed<2 x i4>").lanes
    2
    """

    def __init__(self, load_on_create_dialects: Sequence[str] | None = None) -> None:
        super().__init__(load_on_create_dialects)  # type: ignore[call-arg]
        self.enable_multithreading(False)
        native.load(self)
        self._cache: dict[Any, Any] = {}
        self._depth = 0
        with _hooks_lock:
            live_contexts.add(self)
            for hook in on_create:
                hook(self)

    @property
    def cache(self) -> dict[Any, Any]:
        """Room for types, attributes and locations of this context, kept while it is entered.

        They refer to the context in a way that the garbage collector cannot see, so keeping them
        any longer would leak it.
        """
        return self._cache if self._depth else {}

    def __enter__(self) -> Self:
        super().__enter__()
        location = None
        if ir.Location.current is None:
            location = ir.Location.unknown(self)
            location.__enter__()
        _entered.locations.append(location)
        self._depth += 1
        return self

    def __exit__(self, exc_type: object, exc_value: object, traceback: object) -> None:
        if (location := _entered.locations.pop()) is not None:
            location.__exit__(None, None, None)
        super().__exit__(None, None, None)
        self._depth -= 1
        if not self._depth:
            self._cache.clear()


@atexit.register
def _leave_contexts() -> None:
    """Leave what a notebook has entered for good: the bindings abort if it is there at exit."""
    while ir.Context.current is not None:
        for kind in (ir.InsertionPoint, ir.Location, ir.Context):
            # Only the kind that is on top of the stack can be left.
            with contextlib.suppress(RuntimeError, ValueError, TypeError):
                kind.__exit__(kind.current, None, None, None)  # type: ignore[arg-type]
