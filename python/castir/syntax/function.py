"""`ct.func`: a Python function that becomes a `func.func`."""

import ast
import functools
import itertools
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType, FunctionType, MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    TypeVar,
    overload,
)

from mlir import ir

from castir.builder.builder import Builder
from castir.builder.carry import UNUSED, Slot, fill, leaves, zip_leaves
from castir.builder.functions import Function
from castir.builder.locations import file_location
from castir.builder.scope import active, current_scope, is_building
from castir.casters.notebook import highlight
from castir.errors import BuildError, entry_point, is_internal
from castir.syntax import effects, flow, results
from castir.syntax.pickling import Picklable
from castir.syntax.rewriting import rewrite
from castir.syntax.signature import Signature, Static, dynamic_parts, is_open
from castir.syntax.source import find_definition, read_lines
from castir.syntax.variables import traced_call

_P = ParamSpec("_P")
_Q = ParamSpec("_Q")
_R = TypeVar("_R")


class Instance(NamedTuple):
    """One specialisation of a function in one module."""

    function: Function
    returned: Any  # What the function returns, with a `Slot` for each of its results in the IR.


class Func(Picklable, Generic[_P, _R]):
    """A function that `ct.func` has decorated.

    Called while building, it inserts a call. Called on NumPy's values, it runs as plain Python.
    """

    __name__: str
    __wrapped__: Any

    def __init__(self, function: Callable[_P, _R]) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"ct.func decorates a Python function, not {function!r:.80}")
        functools.update_wrapper(self, function)
        self._lines = read_lines(function)
        self._scope = _annotation_scope(function)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("signature", "_traced")}

    @functools.cached_property
    def signature(self) -> Signature:
        """The parameters and results. Annotations are read on first use, when all names exist."""
        return Signature(self.__wrapped__, self._scope)

    @functools.cached_property
    def _traced(self) -> Callable[..., Any] | None:
        """The rewritten function, or None for an external one, whose body is `...`."""
        definition = find_definition(self.__wrapped__.__code__, self._lines)
        body = definition.body
        last = body[-1].value if isinstance(body[-1], ast.Expr) else None
        is_empty = len(body) == 1 + bool(self.__doc__)
        if is_empty and isinstance(last, ast.Constant) and last.value is ...:
            return None
        return rewrite(self.__wrapped__, definition)

    @entry_point
    def build(self, *examples: Any, **keywords: Any) -> ir.Module:
        """Return a module with this function and those that it calls.

        A generic function needs an example of each argument: a number, an array or a shaped type.
        """
        with Builder() as builder:
            self.add_to(builder, *examples, **keywords)
        return builder.module

    @entry_point
    def add_to(self, builder: Builder, /, *examples: Any, **keywords: Any) -> Function:
        """Add this function, as a public one, to the module of an open Builder."""
        types, result = self.signature.specialise(self.signature.examples(examples, keywords))
        return self.instantiate(builder, types, result, private=False).function

    def instantiate(
        self, builder: Builder, types: tuple[Any, ...], result: Any, *, private: bool
    ) -> Instance:
        """Return the specialisation for these types, building it if the module lacks it."""
        instance: Instance | None = builder._instances.get((self, types))
        if instance is None:
            try:
                instance = self._build_instance(builder, types, result, private)
            except BaseException:
                builder._instances.pop((self, types), None)
                raise
        elif not private and self._traced and "sym_visibility" in instance.function.op.attributes:
            del instance.function.op.attributes["sym_visibility"]
        return instance

    def _build_instance(
        self, builder: Builder, types: tuple[Any, ...], result: Any, private: bool
    ) -> Instance:
        traced, code = self._traced, self.__wrapped__.__code__
        if traced is None and not results.is_whole(result):
            raise TypeError(f"the external function {self.__name__!r} needs a return annotation")
        parts = list(dynamic_parts(types, self.signature.names))
        with file_location(code, None, None, builder.context):
            function = builder.function(
                self._free_name(builder),
                *(value_type for value_type, _ in parts),
                results=results.flatten(result) if results.is_whole(result) else None,
                private=private or traced is None,
                names=_distinct([name for _, name in parts]),
            )
        instance = builder._instances[self, types] = Instance(function, _slots(result))
        if traced is None:
            return instance
        with builder._default_location, function as arguments:
            returned = self._trace(traced, _rebuild(types, iter(arguments)), result)
            with function.op.location:
                function.ret(results.flatten(returned))
        instance = builder._instances[self, types] = Instance(function, _slots(returned))
        return instance

    def _free_name(self, builder: Builder) -> str:
        name = self.__name__.strip("<>")
        if name not in builder.functions:
            return name
        if self._traced is None:
            raise BuildError(
                f"the module has another function named {name!r}, or other types for it"
            )
        taken = len(builder.functions)
        candidates = (f"{name}_{n}" for n in itertools.count(1 if taken < 100 else taken))
        return next(candidate for candidate in candidates if candidate not in builder.functions)

    def _trace(self, traced: Callable[..., Any], arguments: Sequence[Any], result: Any) -> Any:
        with effects.new_function(), traced_call(lambda value: results.convert(value, result)):
            try:
                returned = traced(*arguments)
            except flow.Raised as raised:  # Every path ends in a raise.
                raise raised.error.with_traceback(raised.__traceback__) from None
        return None if returned is UNUSED else returned

    @entry_point
    def __call__(self, /, *arguments: _P.args, **keywords: _P.kwargs) -> _R:
        return self.call_bound(self.signature.bind(*arguments, **keywords))  # type: ignore[no-any-return]

    def call_bound(self, given: tuple[Any, ...]) -> Any:
        """Call the function with one argument for each parameter."""
        types, result = self.signature.specialise(given)
        if not is_building():
            bound = self.signature.python.bind_partial()
            bound.arguments.update(
                zip(self.signature.names, results.convert(given, types), strict=True)
            )
            return results.convert(self.__wrapped__(*bound.args, **bound.kwargs), result)
        builder, scope = active.builder, current_scope()
        if (
            builder is None or builder.context is not scope.context or scope.is_pass
        ) and self._traced:
            # There is no module of a Builder's to add a function to, so the body goes here.
            return self._trace(self._traced, results.convert(given, types), result)
        if builder is None:
            raise BuildError(f"the external function {self.__name__!r} needs a ct.Builder")
        function, returned = self.instantiate(builder, types, result, private=True)
        made = function(*(argument for _, argument in dynamic_parts(types, given)))
        return restore(returned, made)

    if TYPE_CHECKING:

        @overload
        def __get__(self, instance: None, owner: type | None = None) -> "Func[_P, _R]": ...
        @overload
        def __get__(
            self: "Func[Concatenate[Any, _Q], _R]", instance: object, owner: type | None = None
        ) -> Callable[_Q, _R]: ...

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def _repr_html_(self) -> str | None:
        """Show the IR in a notebook, unless the function is generic."""
        is_generic = any(is_open(declared) for declared in leaves(self.signature.declared))
        return None if is_generic else highlight(self.build().operation)

    def __repr__(self) -> str:
        return f"<ct.func {self.__wrapped__.__qualname__}>"


def restore(returned: Any, made: Any) -> Any:
    """Return the results of a call, which are None, one or a tuple, in the structure `returned`."""
    return fill(returned, made if isinstance(made, tuple) else [made] * (made is not None))


def _slots(returned: Any) -> Any:
    return zip_leaves(
        lambda _, __, leaf: leaf if leaf is None else Slot(None), UNUSED, returned, ""
    )


def _rebuild(types: Sequence[Any], arguments: Any) -> tuple[Any, ...]:
    make: Callable[..., tuple[Any, ...]] = getattr(types, "_make", tuple)
    return make(
        _rebuild(t, arguments)
        if isinstance(t, tuple)
        else t.value
        if isinstance(t, Static)
        else next(arguments)
        for t in types
    )


def _distinct(names: Sequence[str]) -> list[str]:
    return [f"{n}_{i}" if names.count(n) > 1 else n for i, n in enumerate(names)]


def _annotation_scope(function: FunctionType) -> Mapping[str, Any]:
    """Keep the local variables that postponed annotations name, since no closure holds them."""
    texts = " ".join(a for a in function.__annotations__.values() if type(a) is str)
    scope: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe(1) if texts else None
    while frame is not None:
        name = frame.f_code.co_qualname
        if not is_internal(frame.f_code) and function.__qualname__.startswith(f"{name}."):
            found = frame.f_locals
            scope = {n: found[n] for n in re.findall(r"\w+", texts) if n in found} | scope
        frame = frame.f_back
    return scope


@entry_point
def func(function: Callable[_P, _R]) -> Func[_P, _R]:
    """Make a Python function build IR: its `if`, `for` and `while` work on values.

    >>> import castir as ct
    >>> @ct.func
    ... def twice(x: ct.f32) -> ct.f32:
    ...     return x + x
    >>> print(twice.build().body.operations[0])
    func.func @twice(%arg0: f32) -> f32 {
      %0 = arith.addf %arg0, %arg0 : f32
      return %0 : f32
    }
    """
    return Func(function)
