"""`ct.jit`: a `ct.func` that compiles itself for the arguments that it is called with."""

import functools
import inspect
import operator
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import MethodType
from typing import Any, NamedTuple, overload

import numpy as np
from mlir import ir

from castir.builder.builder import Builder
from castir.builder.carry import Slot, leaves
from castir.builder.functions import Function
from castir.builder.value_types import STRIDED, Shaped
from castir.casters.context import Context
from castir.casters.notebook import highlight
from castir.errors import at_user_line, entry_point
from castir.runtime.compiler import compile
from castir.runtime.entry import Entry, fast_calls, forward_to
from castir.runtime.foreign import as_array
from castir.runtime.library import CompiledFunction, Library
from castir.syntax.effects import Snapshot, jit_function
from castir.syntax.function import Func, restore
from castir.syntax.pickling import Picklable
from castir.syntax.signature import Static, dynamic_parts, types_like

_RECENT = 4  # How many specialisations a call tries in machine code before it asks Python.
_KEPT = 1024


class _Specialisation(NamedTuple):
    library: Library
    function: CompiledFunction
    result: Any  # What the return annotation says for these types.
    returned: Any  # The structure of the results, or None if the function gives it by itself.
    # Objects among the arguments, such as `self`: the code has their attributes as constants.
    snapshot: Snapshot | None


def _as_argument(argument: Any) -> Any:
    if type(argument) is tuple or (isinstance(argument, tuple) and hasattr(argument, "_make")):
        return getattr(argument, "_make", tuple)(map(_as_argument, argument))
    if isinstance(argument, np.ndarray) and argument.__array_priority__ > 0:
        raise TypeError(f"a {type(argument).__name__} has its own arithmetic; pass np.asarray(x)")
    if isinstance(argument, (np.generic, str, bytes, type, int, float, Shaped)):
        return argument
    array = as_array(argument)
    return argument if array is None else array


def _with_unit_sizes(declared: Any, value_type: Any, argument: Any) -> Any:
    """Make the sizes of 1 static, unless the annotation has the sizes: only those broadcast."""
    if isinstance(value_type, tuple) and isinstance(argument, tuple):
        parts = declared if isinstance(declared, tuple) else [declared] * len(argument)
        return types_like(value_type, map(_with_unit_sizes, parts, value_type, argument))
    is_inferred = isinstance(value_type, Shaped) and not isinstance(declared, Shaped)
    if not is_inferred or not isinstance(argument, np.ndarray):
        return value_type
    return replace(value_type, dims=tuple(1 if size == 1 else None for size in argument.shape))


def _is_flat(returned: Any) -> bool:
    if type(returned) is tuple and len(returned) > 1:
        return all(isinstance(part, Slot) for part in returned)
    return returned is None or isinstance(returned, Slot)


@fast_calls
class Jit(Entry, Picklable):
    """A function that `ct.jit` has decorated.

    A call goes straight to the machine code that ran last, which checks the arguments, and hands
    them on if they are not for it.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        func = function if isinstance(function, Func) else Func(function)
        self.__setstate__({"_as_func": func, "_options": options})
        functools.update_wrapper(self, func.__wrapped__)

    def __getstate__(self) -> dict[str, Any]:
        compiled = ("_specialisations", "_recent", "_bound", "_broadcasts", "_locks")
        return {name: value for name, value in vars(self).items() if name not in compiled}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._as_func: Func[..., Any]
        self._options: dict[str, Any]
        self._specialisations: dict[tuple[Any, ...], _Specialisation] = {}
        self._recent: tuple[tuple[CompiledFunction, tuple[type | None, ...], bool], ...] = ()
        self._bound: Callable[..., Any] = self._dispatch  # It takes every parameter by position.
        self._broadcasts = False
        self._locks: dict[int, threading.RLock] = {}
        self._target = forward_to(self._call)

    @entry_point
    def build(self, *examples: Any, **keywords: Any) -> ir.Module:
        """Return the function's module. A generic function needs examples of its arguments."""
        return self._as_func.build(*map(_as_argument, examples), **keywords)

    @entry_point
    def add_to(self, builder: Builder, /, *examples: Any, **keywords: Any) -> Function:
        """Add this function, as a public one, to the module of an open Builder."""
        return self._as_func.add_to(builder, *examples, **keywords)

    @entry_point
    def compile(self, *examples: Any, **keywords: Any) -> Library:
        """Compile for such arguments without running; the result shows the IR and the assembly."""
        given = self._as_func.signature.examples(examples, keywords)
        return self._specialise([*map(_as_argument, given)])[1].library

    def _call(self, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self._bound(*self._as_func.signature.bind(*arguments, **keywords))
        except Exception as error:
            at_user_line(error)
            raise

    def _dispatch(self, *given: Any) -> Any:
        if any(isinstance(leaf, ir.Value) for leaf in leaves(given)):
            return self._as_func.call_bound(given)
        arguments = [*map(_as_argument, given)]
        # Threads that call at once wait for one compile. A forked child gets a lock of its own.
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            types, found = self._specialise(arguments)
        parts = list(dynamic_parts(types, arguments))
        is_plain = not any(isinstance(value_type, (tuple, Static)) for value_type in types)
        if is_plain and found.returned is None and all(map(operator.is_, arguments, given)):
            self._try_first(found.function, types, arguments)
        made = found.function(*(argument for _, argument in parts))
        return made if found.returned is None else restore(found.returned, made)

    def _specialise(self, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], _Specialisation]:
        signature = self._as_func.signature
        types, result = signature.specialise(arguments)
        if self._broadcasts:
            types = tuple(map(_with_unit_sizes, signature.declared, types, arguments))
        found = self._specialisations.get(types)
        if found is None or (found.snapshot and found.snapshot.change()):
            objects = [part.value for part in leaves(types) if isinstance(part, Static)]
            with (
                jit_function(self.__wrapped__, objects) as snapshot,
                Builder(self._context()) as builder,
            ):
                function, returned = self._as_func.instantiate(
                    builder, types, result, private=False
                )
            if builder._broadcasts and not self._broadcasts:
                self._broadcasts = True
                return self._specialise(arguments)
            library = compile(builder.module, **self._options)
            found = self._specialisations[types] = _Specialisation(
                library,
                library[function.name],
                result,
                None if _is_flat(returned) else returned,
                snapshot if objects else None,
            )
            if len(self._specialisations) > _KEPT:
                self._specialisations.pop(next(iter(self._specialisations)), None)
        return types, found

    def _context(self) -> Context:
        """Loading every dialect takes longer than a hit in the cache, and most cannot compile."""
        if self._options.keys() & {"passes", "pipeline"}:
            return Context()
        context = Context(())
        for name in ("affine", "index", "llvm"):  # The builder loads the others that can.
            context.get_dialect_descriptor(name)
        context.allow_unregistered_dialects = True  # An op of any other would abort.
        return context

    def _try_first(
        self, function: CompiledFunction, types: Sequence[Any], arguments: Sequence[Any]
    ) -> None:
        signature = self._as_func.signature
        # Where the annotation does not fix a scalar's type, its Python class has chosen it.
        exact = tuple(
            None if declared is value_type else type(argument)
            for declared, value_type, argument in zip(
                signature.declared, types, arguments, strict=True
            )
        )
        is_strided = any(isinstance(t, Shaped) and t.layout == STRIDED for t in types)
        key = function, exact, is_strided
        if self._recent[:1] == (key,):
            return
        self._recent = (key, *(other for other in self._recent if other != key))[:_RECENT]

        def chain(last: Callable[..., Any]) -> Entry:
            for function, exact, is_strided in reversed(self._recent):
                last = Entry.of(function.target(last, exact, is_strided, self._broadcasts))
            return last  # type: ignore[return-value]

        self._bound = chain(self._dispatch)
        if all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in signature.python.parameters.values()):
            self._target = chain(self._call)._target

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def _repr_html_(self) -> str | None:
        """Show the IR in a notebook: of the latest specialisation, if there is one."""
        if not self._specialisations:
            return self._as_func._repr_html_()
        with Builder() as builder:
            types = next(reversed(self._specialisations))
            result = self._specialisations[types].result
            self._as_func.instantiate(builder, types, result, private=False)
        return highlight(builder.module.operation)

    def __repr__(self) -> str:
        return f"<ct.jit {self.__wrapped__.__qualname__}>"


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Jit: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Jit]: ...
@entry_point
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a Python function when it is called, for the types and layouts of its arguments.

    The options, such as `fastmath` and `boundscheck`, are those of `ct.compile`.

    >>> import castir as ct
    >>> @ct.jit
    ... def count_positive(x):
    ...     count = 0
    ...     for value in x:
    ...         if value > 0:
    ...             count += 1
    ...     return count
    >>> count_positive(np.array([3.0, -1.0, 2.0]))
    np.int64(2)
    """
    inspect.signature(compile).bind(None, **options)
    return functools.partial(jit, **options) if function is None else Jit(function, options)
