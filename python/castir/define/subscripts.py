"""Annotations that fix the fields of a type, such as `Quantity[ir.FloatType, "m"]`."""

import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from mlir import ir

from castir.define.constraints import Constraint, constraint_of, is_instance


@dataclass(frozen=True, repr=False)
class Subscripted:
    """The types of a class whose leading fields have these values, or meet these constraints."""

    cls: Any
    given: tuple[Any, ...]

    def __post_init__(self) -> None:
        if len(self.given) > len(self.cls._fields):
            raise TypeError(f"{self!r}: {self.cls.__name__} has {len(self.cls._fields)} fields")

    def __repr__(self) -> str:
        shown = (getattr(item, "__name__", None) or repr(item) for item in self.given)
        return f"{self.cls.__name__}[{', '.join(shown)}]"

    def __or__(self, other: object) -> Any:
        return typing.Union[self, other]  # noqa: UP007

    __ror__ = __or__

    def _constraint(self, arguments: Mapping[TypeVar, Any]) -> Constraint:
        fields = [
            (field.name, _of_field(field, item, arguments))
            for field, item in zip(self.cls._fields, self.given, strict=False)
        ]
        if any(constraint.variable for _, constraint in fields):
            raise TypeError(f"{self!r}: a TypeVar must stand for the whole type, not for a field")

        def accepts(found: Any) -> bool:
            return is_instance(found, self.cls) and all(
                constraint.accepts(getattr(found, name)) for name, constraint in fields
            )

        def make(context: ir.Context) -> Any:
            return self.cls.get(*(c.make(context) for _, c in fields if c.make), context=context)

        is_one = len(fields) == len(self.cls._fields) and all(c.make for _, c in fields)
        return Constraint(repr(self), accepts, make if is_one else None)

    def _make_type(self, context: ir.Context) -> ir.Type:
        if (make := self._constraint({}).make) is None:
            raise TypeError(f"{self!r} allows more than one type; give a value for every field")
        return make(context)


def _of_field(field: Any, item: Any, arguments: Mapping[TypeVar, Any]) -> Constraint:
    if item is Any or field.codec.constraint is not None:
        return constraint_of(item, arguments)
    return Constraint(repr(item), lambda value: value == item, lambda _: item)
