"""The annotations and defaults that declare the fields of an op."""

import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from mlir import ir

from castir.define import markers
from castir.define.codecs import Codec, codec_of
from castir.define.constraints import UNIONS, Constraint, Mismatch, constraint_of
from castir.define.members import MISSING

Region = ir.Region
Unit: TypeAlias = Annotated[bool, ir.UnitAttr]


@dataclass(frozen=True)
class _Options:
    default: Any = MISSING
    default_factory: Callable[[], object] | None = None
    kw_only: bool = False
    infer_type: bool = False


def result(*, infer_type: bool = True, init: Literal[False] = False) -> Any:
    """Mark a result whose type is inferred, so that the constructor does not ask for it.

    The type comes from the class's static method `infer_<field>`, or else from the annotation: a
    TypeVar that an operand or attribute has too, or a class with only one type. `init` is there
    for type checkers.
    """
    return _Options(infer_type=infer_type)


def region(*, init: Literal[False] = False) -> Any:
    """Tell type checkers that the constructor has no argument for this region."""
    return _Options()


def operand(*, default: Any = MISSING, kw_only: bool = False) -> Any:
    """Give an operand's options, or those of a result that is not inferred."""
    return _Options(default, kw_only=kw_only)


def attribute(
    *,
    default: Any = MISSING,
    default_factory: Callable[[], object] | None = None,
    kw_only: bool = False,
) -> Any:
    """Give an attribute's options. `default_factory` runs with the op's context entered."""
    return _Options(default, default_factory, kw_only)


Count: TypeAlias = Literal["one", "optional", "variadic"]


@dataclass(frozen=True)
class Field:
    """What every field of an op has."""

    name: str
    role: str  # How an error names it.
    default: Any
    kw_only: bool


@dataclass(frozen=True)
class ValueField(Field):
    """An operand or a result, or a group of them."""

    is_result: bool
    count: Count
    constraint: Constraint
    is_inferred: bool


@dataclass(frozen=True)
class AttributeField(Field):
    """An attribute. A unit one has no codec: it is there or not."""

    codec: Codec | None
    is_optional: bool
    default_factory: Callable[[], object] | None

    @property
    def may_be_absent(self) -> bool:
        """Whether an op without it is valid."""
        return self.is_optional or self.default is not MISSING or self.default_factory is not None

    def encode(self, value: object, context: ir.Context) -> ir.Attribute | None:
        """Return `value` as an attribute, or None if the op should have none."""
        if value is None and self.is_optional:
            return None
        if self.codec is not None:
            return self.codec.encode(self.role, value, context)
        is_set = isinstance(value, ir.UnitAttr) or _BOOL.encode(self.role, value, context)
        return ir.UnitAttr.get(context) if is_set else None

    def decode(self, attribute: ir.Attribute | None, context: ir.Context) -> Any:
        """Return the Python value of an op that has `attribute`, or none."""
        if self.codec is None:
            return attribute is not None and _UNIT.decode(self.role, attribute) is not None
        if attribute is None and not self.is_optional:
            if not self.may_be_absent:
                raise Mismatch(f"requires {self.role}")
            attribute = self.encode(self.default_value(context), context)
        return None if attribute is None else self.codec.decode(self.role, attribute)

    def default_value(self, context: ir.Context) -> object:
        """Return the value for a constructor that was given none."""
        if self.default_factory is None:
            return self.default
        with context:
            return self.default_factory()


_BOOL, _UNIT = codec_of(bool, {}), codec_of(ir.UnitAttr, {})
# Whether each annotation is of a result, and the count that it implies.
_VALUES: dict[Any, tuple[bool, Count | None]] = {
    markers.Operand: (False, None),
    markers.OptionalOperand: (False, "optional"),
    markers.VariadicOperand: (False, "variadic"),
    markers.Result: (True, None),
    ir.OpResult: (True, None),
    markers.OptionalResult: (True, "optional"),
    markers.VariadicResult: (True, "variadic"),
}


def read_field(name: str, annotation: Any, default: Any, arguments: Mapping[TypeVar, Any]) -> Field:
    """Return the field that an annotation and a default declare. A plain `Field` is a region."""
    options = default if isinstance(default, _Options) else _Options(default)
    count: Count = "one"
    parts = typing.get_args(annotation)
    if typing.get_origin(annotation) in UNIONS and types.NoneType in parts:
        others = tuple(part for part in parts if part is not types.NoneType)
        annotation, count = typing.Union[others], "optional"  # noqa: UP007
    elif options.default is None:
        count = "optional"
    item = annotation
    if typing.get_origin(annotation) in (Sequence, list, tuple) and typing.get_args(annotation):
        item = typing.get_args(annotation)[0]
    kind = typing.get_origin(item) or item
    if kind is Region:
        if item is not annotation or count != "one":
            raise TypeError("an op has a fixed number of regions; an empty one may stand for none")
        return Field(name, f"region {name!r}", MISSING, False)
    is_result, implied = _VALUES.get(kind, (False, None))
    if options.infer_type and not is_result:
        raise TypeError("ct.result() marks a ct.Result")
    if kind in _VALUES:
        count = "variadic" if item is not annotation else implied or count
        role = f"{'result' if is_result else 'operand'} {name!r}"
        constraint = constraint_of((*typing.get_args(item), Any)[0], arguments)
        default, kw_only = options.default, options.kw_only
        if options.infer_type:
            default, kw_only = None, True
        return ValueField(
            name, role, default, kw_only, is_result, count, constraint, options.infer_type
        )
    if isinstance(kind, type) and issubclass(kind, ir.Value):
        raise TypeError(f"write ct.Operand[{kind.__name__}] or ct.Result[{kind.__name__}]")
    codec = None if annotation in (Unit, ir.UnitAttr) else codec_of(annotation, arguments)
    is_optional = count == "optional" or codec is None
    role, factory = f"attribute {name!r}", options.default_factory
    return AttributeField(name, role, options.default, options.kw_only, codec, is_optional, factory)
