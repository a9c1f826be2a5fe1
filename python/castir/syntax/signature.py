"""From a function's annotations and the arguments of a call to the types of a specialisation."""

import inspect
import typing
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from types import FunctionType
from typing import Any, TypeVar

import numpy as np
from mlir import ir

from castir.builder import rules, scalars
from castir.builder.annotations import resolve
from castir.builder.carry import leaves
from castir.builder.coercion import type_of_operand
from castir.builder.constants import element_of, strong
from castir.builder.memref import MemRef
from castir.builder.tensor import Tensor
from castir.builder.value_types import STRIDED, Shaped, describe, is_scalar_class
from castir.builder.values import Array
from castir.errors import DTypeError


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Any = _Absent()
"""No annotation that says a type, or no example for a parameter."""


@dataclass(frozen=True)
class Static:
    """An argument that is no number or array. The function is specialised on its value."""

    key: Any
    value: Any = field(compare=False)


class _Record(tuple[Any, ...]):
    """The types of a named tuple's fields. Its class is part of the specialisation."""

    _make: Callable[[Iterable[Any]], tuple[Any, ...]]

    def __eq__(self, other: object) -> bool:
        return type(other) is _Record and self._make == other._make and tuple.__eq__(self, other)

    __hash__ = tuple.__hash__


def types_like(model: tuple[Any, ...], parts: Iterable[Any]) -> tuple[Any, ...]:
    """Return the type of a tuple; `model` is the tuple itself, or an earlier type of it."""
    if type(model) is tuple or (make := getattr(model, "_make", None)) is None:
        return tuple(parts)
    record = _Record(parts)
    record._make = make
    return record


def _static(value: Any) -> Static:
    def key(part: Any) -> Any:
        if isinstance(part, tuple):
            return type(part), *map(key, part)
        if isinstance(part, (list, dict, set)):
            raise TypeError(f"got a {type(part).__name__}; pass an array or a tuple")
        if isinstance(part, (float, complex, np.generic)):
            return type(part), np.array(part).tobytes()
        if is_dataclass(part) and not isinstance(part, type) and isinstance(part, Hashable):
            # Its own == takes 1 for 1.0, and 0.0 for -0.0.
            values = (getattr(part, each.name, None) for each in fields(part))
            return type(part), part, *(key(v) if isinstance(v, Hashable) else id(v) for v in values)
        return type(part), (part if isinstance(part, Hashable) else id(part))

    return Static(key(value), value)


def _declared(annotation: Any) -> Any:
    """Return the value type, container class or tuple of them that an annotation says."""
    if annotation is None or annotation is type(None):
        return None
    if typing.get_origin(annotation) is typing.Annotated:
        return _declared(typing.get_args(annotation)[0])
    if typing.get_origin(annotation) is tuple and ... not in typing.get_args(annotation):
        return tuple(map(_declared, typing.get_args(annotation)))
    if is_container(annotation):
        return annotation
    try:
        return resolve(annotation)
    except DTypeError:
        return ABSENT  # Such as `str`, `np.ndarray` or `Any`.


def is_container(declared: Any) -> bool:
    """Tell whether an annotation is a bare MemRef, Tensor or Vector."""
    return isinstance(declared, type) and issubclass(declared, Array)


def is_open(declared: Any) -> bool:
    """Tell whether an annotation leaves part of the type to the argument or the body."""
    element = declared.element if isinstance(declared, Shaped) else declared
    return declared is ABSENT or is_container(declared) or isinstance(element, TypeVar)


class Signature:
    """The parameters and the declared result of a function."""

    def __init__(self, function: FunctionType, scope: Mapping[str, Any]) -> None:
        self.name = function.__name__
        self.python = inspect.signature(function, follow_wrapped=False)
        if function.__code__.co_flags & inspect.CO_VARKEYWORDS:
            raise TypeError(f"{self.name}() cannot take **keywords in IR; name each parameter")
        self.names = tuple(self.python.parameters)
        scope = {**scope, **{t.__name__: t for t in getattr(function, "__type_params__", ())}}
        found = {}
        for name, annotation in function.__annotations__.items():
            while type(annotation) is str:  # Postponed, and perhaps quoted as well.
                annotation = eval(annotation, function.__globals__, scope)
            found[name] = _declared(annotation)
        self.declared = [found.get(name, ABSENT) for name in self.names]
        self.result = found.get("return", ABSENT)
        self.bind = _binder(function, self.python)

    def examples(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
        """Return the arguments of `build`, which may leave out those whose annotation is whole."""
        bound = self.python.bind_partial(*arguments, **keywords)
        bound.apply_defaults()
        return [bound.arguments.get(name, ABSENT) for name in self.names]

    def specialise(self, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], Any]:
        """Return the type of each parameter for these arguments, and the declared result's."""
        bindings: dict[TypeVar, Any] = {}
        types = []
        for name, declared, argument in zip(self.names, self.declared, arguments, strict=True):
            try:
                types.append(_parameter_type(declared, argument, bindings))
            except TypeError as error:
                raise TypeError(f"{self.name}() argument {name!r}: {error}") from None
        bindings = {variable: _settle(variable, found) for variable, found in bindings.items()}
        return _substitute(tuple(types), bindings), _substitute(self.result, bindings)


def _binder(function: FunctionType, signature: inspect.Signature) -> Callable[..., tuple[Any, ...]]:
    """Return a function with the same parameters that returns them: 20 times `bind`'s speed."""
    bare = [p.replace(annotation=p.empty, default=p.empty) for p in signature.parameters.values()]
    names = "".join(f"{parameter.name}," for parameter in bare)
    binder: FunctionType = eval(f"lambda {str(inspect.Signature(bare))[1:-1]}: ({names})")
    binder.__defaults__, binder.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    binder.__qualname__ = function.__qualname__
    return binder


def _argument_type(argument: Any) -> Any:
    """Return the value type of an argument, or of a type given as an example; else None."""
    if isinstance(argument, Shaped):
        return argument
    if isinstance(argument, np.ndarray):
        layout = None if argument.flags.c_contiguous else STRIDED
        return Shaped(MemRef, element_of(argument), (None,) * argument.ndim, layout)
    found = type_of_operand(argument)
    if not isinstance(found, Shaped) or found.container._is_register:
        return found
    layout = STRIDED if found.container is MemRef and found.layout is not None else found.layout
    return found if found.container is Tensor else replace(found, layout=layout)


def _parameter_type(declared: Any, argument: Any, bindings: dict[TypeVar, Any]) -> Any:
    is_tuple = isinstance(argument, tuple) and not isinstance(declared, Shaped)
    if is_tuple and (
        isinstance(declared, tuple)
        or any(isinstance(x, (np.ndarray, ir.Value)) for x in leaves(argument))
    ):
        parts = declared if isinstance(declared, tuple) else (ABSENT,) * len(argument)
        if len(parts) != len(argument):
            raise TypeError(f"expected a tuple of {len(parts)}, got one of {len(argument)}")
        pairs = zip(parts, argument, strict=True)
        return types_like(argument, (_parameter_type(d, a, bindings) for d, a in pairs))
    if isinstance(declared, tuple):
        if argument is not ABSENT:
            raise TypeError(f"expected a tuple, got {type(argument).__name__}")
        return tuple(_parameter_type(part, ABSENT, bindings) for part in declared)
    element = declared.element if isinstance(declared, Shaped) else declared
    if argument is ABSENT:
        if is_open(declared):
            raise TypeError("its type is not declared in full, so pass an example of it")
        return declared
    given = _argument_type(argument)
    if declared is ABSENT or declared is None:
        return _static(argument) if given is None else given
    if isinstance(declared, Shaped) or is_container(declared):
        if not isinstance(given, Shaped):
            raise TypeError(f"expected an array, got {type(argument).__name__}")
        if is_container(declared):
            declared = Shaped(declared, given.element, given.dims)
        if declared.container is MemRef and declared.layout is None and given.container is MemRef:
            declared = replace(declared, layout=given.layout)
        given = given.element
    if isinstance(element, TypeVar):
        if not is_scalar_class(given):
            raise TypeError(f"expected a number, got {type(argument).__name__}")
        known = bindings.setdefault(element, given)
        merged = rules.merged(known._operand, given._operand)
        if merged is None:
            raise TypeError(f"{element} is {describe(known)} elsewhere, and {describe(given)} here")
        bindings[element] = known if known is given else scalars.scalar_class(merged)
    return declared


def _settle(variable: TypeVar, found: Any) -> Any:
    """Return the class for a TypeVar, after checking it against its bound or its constraints."""
    element = strong(found)
    bound = variable.__bound__
    allowed = variable.__constraints__ or typing.get_args(bound) or ([bound] if bound else [])
    classes = tuple(
        typing.get_origin(c) or c for c in allowed if isinstance(typing.get_origin(c) or c, type)
    )
    if classes and not issubclass(element, classes) and element.dtype.numpy.type not in classes:
        names = " or ".join(cls.__name__ for cls in classes)
        raise TypeError(f"{variable} must be {names}, not {element.__name__}")
    return element


def _substitute(declared: Any, bindings: Mapping[TypeVar, Any]) -> Any:
    if isinstance(declared, tuple):
        return types_like(declared, [_substitute(part, bindings) for part in declared])
    if isinstance(declared, Shaped) and isinstance(declared.element, TypeVar):
        element = bindings.get(declared.element)
        return ABSENT if element is None else declared.with_element(element)
    return bindings.get(declared, ABSENT) if isinstance(declared, TypeVar) else declared


def dynamic_parts(types: Sequence[Any], *trees: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """Yield each type that is a parameter in the IR, with what matches it in each of `trees`."""
    for value_type, *parts in zip(types, *trees, strict=True):
        if isinstance(value_type, tuple):
            count = len(value_type)
            yield from dynamic_parts(
                value_type, *(p if isinstance(p, tuple) else [p] * count for p in parts)
            )
        elif not isinstance(value_type, Static):
            yield value_type, *parts
