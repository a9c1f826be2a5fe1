"""What an annotation allows of an MLIR type."""

import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

from mlir import ir

from castir.bridge.types import to_mlir
from castir.builder.value_types import Shaped
from castir.builder.values import Scalar, Value
from castir.define.bases import real_class
from castir.dtypes import DType
from castir.errors import BuildError

UNIONS = (typing.Union, types.UnionType)
_CONTAINERS = {"MemRef": ir.MemRefType, "Tensor": ir.RankedTensorType, "Vector": ir.VectorType}


class Mismatch(BuildError):
    """An operand, a result or a field is not what its annotation says."""


@dataclass(frozen=True)
class Constraint:
    """A set of MLIR types."""

    description: str
    accepts: Callable[[Any], object]
    make: Callable[[ir.Context], ir.Type] | None = None  # Where the set has one member.
    variable: TypeVar | None = None
    dtype: DType | None = None  # Gives a value the sign that its signless type lacks.


def is_instance(subject: object, cls: Any) -> bool:
    """Like isinstance, but a class that was defined again still stands for its name."""
    name = getattr(cls, "_full_name", None)
    return isinstance(subject, cls) or (
        name is not None and getattr(subject, "_full_name", None) == name
    )


def constraint_of(annotation: Any, arguments: Mapping[TypeVar, Any]) -> Constraint:
    """Read an annotation. `arguments` holds what a subclass has put for TypeVars."""
    annotation = real_class(annotation)
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in (Any, ir.Type):
        return Constraint("a type", lambda _: True)
    if isinstance(annotation, TypeVar):
        return _variable(annotation, arguments)
    if origin is Annotated:
        return _with_predicates(constraint_of(parts[0], arguments), parts[1:])
    if origin in UNIONS:
        return _any_of([constraint_of(part, arguments) for part in parts])
    if isinstance(annotation, type) and issubclass(annotation, ir.Type):
        name = annotation.__name__
        return Constraint(name, lambda found: is_instance(found, annotation), _maker(annotation))
    if hasattr(annotation, "_constraint"):
        return annotation._constraint(arguments)  # type: ignore[no-any-return]
    if isinstance(annotation, Shaped):
        return _shaped(annotation, arguments)
    if isinstance(annotation, DType):
        return _exactly(lambda c: to_mlir(annotation, signless=True, context=c), annotation)
    if isinstance(annotation, type) and issubclass(annotation, ir.Value):
        if isinstance(dtype := getattr(annotation, "dtype", None), DType):
            if issubclass(annotation, Scalar):
                return _exactly(annotation._mlir_type, dtype, annotation.__name__)
            return constraint_of(dtype, arguments)
        if issubclass(annotation, Value) and annotation.__name__ in _CONTAINERS:
            return constraint_of(_CONTAINERS[annotation.__name__], arguments)
    raise TypeError(
        f"{annotation!r} does not describe MLIR types; use a class such as ir.FloatType or ct.f32, "
        "a dtype, a TypeVar, a union of those, or Annotated[ir.Type, predicate]"
    )


def _variable(variable: TypeVar, arguments: Mapping[TypeVar, Any]) -> Constraint:
    others = {key: value for key, value in arguments.items() if key is not variable}
    if isinstance(given := arguments.get(variable), TypeVar):
        return _variable(given, others)
    choices = [given] if given else variable.__constraints__ or [variable.__bound__ or Any]
    return replace(_any_of([constraint_of(c, others) for c in choices]), variable=variable)


def _any_of(choices: list[Constraint]) -> Constraint:
    if len(choices) == 1:
        return choices[0]
    description = " or ".join(choice.description for choice in choices)
    return Constraint(description, lambda found: any(c.accepts(found) for c in choices))


def _with_predicates(base: Constraint, notes: tuple[Any, ...]) -> Constraint:
    tests = [note for note in notes if callable(note)]
    names = "".join(f" that satisfies {getattr(test, '__name__', test)}" for test in tests)
    return replace(
        base,
        description=base.description + names,
        accepts=lambda found: base.accepts(found) and all(test(found) for test in tests),
    )


def _exactly(make: Callable[[ir.Context], ir.Type], dtype: DType, name: str = "") -> Constraint:
    signed = dtype.is_scalar and dtype.is_integer and name != "index"
    return Constraint(
        name or dtype.name,
        lambda found: ir.Type.__eq__(found, make(found.context)),
        make,
        dtype=dtype if signed else None,
    )


def _shaped(shaped: Shaped, arguments: Mapping[TypeVar, Any]) -> Constraint:
    element = constraint_of(shaped.element, arguments)
    if element.variable is not None:
        raise TypeError(f"{shaped}: a TypeVar must stand for the whole type, not for its element")

    def accepts(found: Any) -> bool:
        return bool(
            isinstance(found, _CONTAINERS[shaped.container.__name__])
            and found.rank == len(shaped.sizes)
            and all(ours in (None, its) for ours, its in zip(shaped.sizes, found.shape))  # noqa: B905
            and element.accepts(found.element_type)
        )

    make = None if None in shaped.sizes else shaped._mlir_type
    return Constraint(repr(shaped), accepts, make, dtype=element.dtype)


def _maker(cls: Any) -> Callable[[ir.Context], ir.Type] | None:
    """Return the constructor of a class of types that has one member."""
    is_float = issubclass(cls, ir.FloatType) and hasattr(cls, "get")
    if is_float or cls in (ir.IndexType, ir.NoneType) or getattr(cls, "_fields", None) == ():
        return lambda context: cls.get(context=context)
    return None


class Bindings(dict[TypeVar, tuple[ir.Type, str]]):
    """The type that each TypeVar stands for in one op or type, and the field that gave it."""

    def check(self, role: str, constraint: Constraint, found: ir.Type) -> None:
        """Raise unless `found`, the type of what `role` names, meets `constraint`."""
        if not constraint.accepts(found):
            raise Mismatch(f"{role} must be {constraint.description}, but is {found}")
        if constraint.variable is not None:
            first, source = self.setdefault(constraint.variable, (found, role))
            if not ir.Type.__eq__(first, found):
                raise Mismatch(f"{role} must have the type of {source}, {first}, but has {found}")
