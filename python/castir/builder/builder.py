"""`Builder`: makes a module, one function at a time."""

import contextlib
import weakref
from collections.abc import Sequence
from typing import Any, Self

from mlir import ir

from castir._native.values import take_body
from castir.builder.annotations import resolve
from castir.builder.functions import Function
from castir.builder.scope import active, memo_of
from castir.casters.context import Context
from castir.errors import BuildError, entry_point


def _keep_ops_with_context(module: ir.Module) -> None:
    """Make `f.build().body.operations[0]` safe: an op holds its context but not its module."""
    handle, attributes = module.operation._CAPIPtr, vars(module.context)
    weakref.finalize(module, lambda: attributes.update(_ops=take_body(handle))).atexit = False


class Builder:
    """Builds an `ir.Module`, which is verified when the `with` block ends.

    It works in `context`, or in the current `ct.Context`, or else in a new one.

    >>> import castir as ct
    >>> with ct.Builder() as b, b.function("twice", ct.f32) as (x,):
    ...     ct.ret(x + x)
    >>> print(b.module.body.operations[0])
    func.func @twice(%arg0: f32) -> f32 {
      %0 = arith.addf %arg0, %arg0 : f32
      return %0 : f32
    }
    """

    @entry_point
    def __init__(self, context: ir.Context | None = None) -> None:
        current = ir.Context.current
        is_shared = context is not None or isinstance(current, Context)
        if context is None:
            context = current if isinstance(current, Context) else Context()
        elif not isinstance(context, ir.Context):
            raise TypeError(f"expected an ir.Context, got {context!r:.80}")
        self.context: ir.Context = context
        self.module: ir.Module = ir.Module.create(memo_of(context).sites.locate())
        if not is_shared:
            _keep_ops_with_context(self.module)
        self._default_location = self.module.operation.location
        self.functions: dict[str, Function] = {}
        self._instances: dict[Any, Any] = {}  # The specialisations of ct.funcs that it holds.
        self._broadcasts = False  # Whether a dynamic size would broadcast if it were a static 1.
        self._entered: contextlib.ExitStack | None = None

    @entry_point
    def __enter__(self) -> Self:
        if self._entered is not None:
            raise BuildError("this Builder is open already")
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.context)
            stack.enter_context(self._default_location)
            stack.callback(vars(active).update, builder=active.builder, function=active.function)
            active.builder, active.function = self, None
            self._entered = stack.pop_all()
        return self

    @entry_point
    def __exit__(self, exc_type: object, exc_value: object, traceback: object) -> None:
        entered, self._entered = self._entered, None
        if entered is not None:
            entered.close()
        if exc_type is None:
            try:
                self.module.operation.verify()
            except ir.MLIRError as error:  # type: ignore[attr-defined]
                raise BuildError(str(error)) from None

    @entry_point
    def function(
        self,
        name: str,
        *parameters: Any,
        results: Any = None,
        private: bool = False,
        names: Sequence[str] = (),
    ) -> Function:
        """Add a function; `with` opens its body and gives its arguments.

        A type is a value class, a shaped type, a dtype or an MLIR type. The results are those of
        `ct.ret`, unless `results` declares them, as recursion needs. `names` names the parameters.
        """
        if active.builder is not self:
            raise BuildError("enter the Builder first: `with ct.Builder() as b:`")
        if not isinstance(name, str) or not name:
            raise TypeError(f"a function's name is a string that is not empty, not {name!r:.80}")
        if name in self.functions:
            raise BuildError(f"the module has a function named {name!r} already")
        if names and len(names) != len(parameters):
            raise ValueError(f"got {len(names)} names for {len(parameters)} parameters")
        if results is not None:
            results = [*map(resolve, results if isinstance(results, (list, tuple)) else [results])]
        location = ir.Location.current
        if location is None or location is self._default_location:
            location = memo_of(self.context).sites.locate()
        function = self.functions[name] = Function(
            self,
            name,
            [resolve(parameter) for parameter in parameters],
            results,
            private=private,
            location=location,
            parameter_names=names,
        )
        return function

    @entry_point
    def declare(self, name: str, *parameters: Any, results: Any = ()) -> Function:
        """Add an external function, which `ct.compile` finds in a library or as a callback."""
        return self.function(name, *parameters, results=results, private=True)

    @entry_point
    def call(self, name: str, *arguments: Any) -> Any:
        """Insert a call of the module's function `name`, and return its result or results."""
        if name not in self.functions:
            raise BuildError(f"the module has no function named {name!r}")
        return self.functions[name](*arguments)

    def _discard(self, function: Function) -> None:
        """Drop a function whose body failed, so that the module stays valid."""
        del self.functions[function.name]
        function.op.erase()

    def _locate(self, op: Any) -> None:
        """Give the user's line to an op from an upstream builder, which had only the default."""
        if op.location == self._default_location:
            op.location = memo_of(self.context).sites.locate()
