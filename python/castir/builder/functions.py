"""One `func.func`: its signature, its body while that is open, and calls to it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from mlir import ir

from castir.builder import scalars
from castir.builder.coercion import coerce, type_of_operand
from castir.builder.memref import MemRef
from castir.builder.mlir_types import DTYPE_ATTRIBUTE
from castir.builder.scope import Scope, active, current_scope
from castir.builder.tensor import Tensor
from castir.builder.value_types import STRIDED, Shaped, describe, is_scalar_class, unknown_sign
from castir.errors import BuildError, entry_point


def _element(value_type: Any) -> Any:
    return value_type.element if isinstance(value_type, Shaped) else value_type


def _signature_attributes(value_type: Any) -> dict[str, ir.Attribute]:
    """Return what a function must record because the signless type does not say it."""
    attributes: dict[str, ir.Attribute] = {}
    element = _element(value_type)
    kind = scalars.kind_of(element) if is_scalar_class(element) else "V"
    if kind == "u" or (kind == "i" and scalars.bits_of(element) == 1):
        attributes[DTYPE_ATTRIBUTE] = ir.StringAttr.get(element.dtype.name)
    return attributes


def _dim_names(parameters: Sequence[Any]) -> list[list[str]]:
    """Name the dims that must equal another, and give the rest an empty name."""
    dims = [getattr(parameter, "dims", ()) for parameter in parameters]
    variables = [dim for own in dims for dim in own if isinstance(dim, TypeVar)]
    names: dict[Any, str] = {}
    for variable in variables:
        if variable not in names and variables.count(variable) > 1:
            # Two TypeVars may have one name.
            taken = sum(other.__name__ == variable.__name__ for other in names)
            names[variable] = variable.__name__ + "'" * taken
    return [[names.get(dim, "") for dim in own] for own in dims]


class Function:
    """A function of a Builder's module. Calling it from another one's body inserts a call."""

    def __init__(
        self,
        builder: Any,
        name: str,
        parameters: Sequence[Any],
        results: Sequence[Any] | None,
        *,
        private: bool,
        location: ir.Location,
        parameter_names: Sequence[str] = (),
    ) -> None:
        for value_type in (*parameters, *(results or ())):
            if isinstance(_element(value_type), TypeVar):
                raise TypeError(f"the element type {_element(value_type)} of {name!r} is not known")
        self.name = name
        self.parameters = tuple(parameters)
        self.results = None if results is None else tuple(results)
        self.on_end: dict[Callable[[ir.Operation], None], None] = {}  # Checks of the whole body.
        # Not the Builder: a cycle would leave the context, of megabytes, to the garbage collector.
        self._module = builder.module
        self._names = parameter_names
        self._types = [value_type._mlir_type(builder.context) for value_type in parameters]
        attributes = {"sym_name": ir.StringAttr.get(name)}
        if private:
            attributes["sym_visibility"] = ir.StringAttr.get("private")
        self.op = ir.Operation.create(
            "func.func",
            attributes=attributes,
            regions=1,
            loc=location,
            ip=ir.InsertionPoint(builder.module.body),
        )
        described = [_signature_attributes(value_type) for value_type in parameters]
        for own, names in zip(described, _dim_names(parameters), strict=True):
            if any(names):
                own["castir.dims"] = ir.ArrayAttr.get([ir.StringAttr.get(n) for n in names])
        self._describe("arg_attrs", described)
        self._set_results(self.results or ())

    def _is_open(self) -> bool:
        return active.builder is not None and active.builder.module is self._module

    def _describe(self, name: str, described: Sequence[dict[str, ir.Attribute]]) -> None:
        if any(described):
            self.op.attributes[name] = ir.ArrayAttr.get([ir.DictAttr.get(d) for d in described])

    def _set_results(self, results: Sequence[Any]) -> None:
        types = [value_type._mlir_type(self._module.context) for value_type in results]
        signature = ir.FunctionType.get(self._types, types)
        self.op.attributes["function_type"] = ir.TypeAttr.get(signature)
        self._describe("res_attrs", [_signature_attributes(value_type) for value_type in results])

    def __enter__(self) -> tuple[Any, ...]:
        """Open the body, and return the arguments."""
        body, location = self.op.regions[0], self.op.location
        if not self._is_open() or len(body.blocks):
            raise BuildError(f"the body of {self.name!r} is built once, while its Builder is open")
        locations = [ir.Location.name(name, location) for name in self._names]
        block = body.blocks.append(
            *self._types, arg_locs=locations or [location] * len(self._types)
        )
        self._scope = Scope(block, self._module.context).__enter__()
        self._outer, active.function = active.function, self
        return tuple(self._scope.wrap(self.parameters, block.arguments))

    @entry_point
    def __exit__(self, exc_type: object, exc_value: object, traceback: object) -> None:
        is_built = False
        try:
            if exc_type is None:
                if not self._scope.terminated and len(self.op.regions[0].blocks) == 1:
                    self._end_without_ret()
                for check in self.on_end:
                    check(self.op)
                is_built = True
        finally:
            active.function = self._outer
            self._scope.__exit__(None, None, None)
            del self._scope, self._outer
            if not is_built:
                active.builder._discard(self)

    def _end_without_ret(self) -> None:
        block = self._scope.block
        try:
            terminator = ir.InsertionPoint.at_block_terminator(block).ref_operation
        except ValueError:
            if self.results:
                raise BuildError(f"the function {self.name!r} ends without ct.ret") from None
            self.ret(())
        else:  # Upstream's func.return.
            if self.results is None and terminator is not None:
                self.results = tuple(self._result_type(value) for value in terminator.operands)
                self._set_results(self.results)

    def _result_type(self, value: Any) -> Any:
        found = type_of_operand(value)
        if found is None:
            raise TypeError(f"a function returns numbers, arrays or values, not {value!r:.80}")
        if isinstance(value, np.ndarray):
            return Shaped(Tensor, _element(found), value.shape)
        element = _element(found)
        if is_scalar_class(element) and element._operand is None:
            # Without an attribute it reads as signed, which is suspect beside unsigned arguments.
            for other in map(_element, self.parameters):
                if _signature_attributes(other) and scalars.bits_of(other) == element._bits:
                    raise unknown_sign(element, "the function's result")
        return found

    def ret(self, values: Sequence[Any]) -> None:
        """Return from the function."""
        scope = current_scope()
        if scope.block.owner.operation != self.op:
            raise BuildError("ct.ret belongs in the function's own body, not in a loop or a branch")
        if self.results is None:
            self.results = tuple(map(self._result_type, values))
        if len(values) != len(self.results):
            raise TypeError(f"{self.name!r} has {len(self.results)} results, not {len(values)}")
        # A view is returned as it is, so that it shares the memory of what it views.
        self.results = tuple(map(with_layout_of, self.results, values))
        self._set_results(self.results)
        scope.emit("func.return", (), list(map(coerce, values, self.results)))
        scope.terminate()

    @entry_point
    def __call__(self, *arguments: Any) -> Any:
        """Insert a call, and return its result: None, a value, or a tuple of several."""
        scope = current_scope()
        if not self._is_open():
            raise BuildError(f"the function {self.name!r} belongs to another Builder")
        if self.results is None:
            raise BuildError(
                f"{self.name!r} is called before its results are known; declare them with "
                "results=, or with a return annotation on a ct.func"
            )
        if len(arguments) != len(self.parameters):
            raise TypeError(
                f"{self.name!r} takes {len(self.parameters)} arguments, not {len(arguments)}"
            )
        call = scope.emit(
            "func.call",
            [scope.type(value_type) for value_type in self.results],
            list(map(coerce, arguments, self.parameters)),
            {"callee": ir.FlatSymbolRefAttr.get(self.name)},
        )
        values = scope.wrap(self.results, call.results)
        return tuple(values) if len(values) > 1 else next(iter(values), None)

    def __repr__(self) -> str:
        return f"<function {self.name}({', '.join(map(describe, self.parameters))})>"


def with_layout_of(declared: Any, value: Any) -> Any:
    """Return the type `declared`, but strided if it is a MemRef's and `value` is a view."""
    if isinstance(value, MemRef) and value._type.layout is not None:
        if (
            isinstance(declared, Shaped)
            and declared.container is MemRef
            and declared.layout is None
        ):
            return Shaped(MemRef, declared.element, declared.dims, STRIDED)
    return declared


@entry_point
def ret(*values: Any) -> None:
    """End the function that is being built, returning values, numbers or arrays."""
    if active.function is None:
        raise BuildError("ct.ret needs a function: use it inside `with b.function(...)`")
    active.function.ret(values[0] if len(values) == 1 and type(values[0]) is tuple else values)
