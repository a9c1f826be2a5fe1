"""Python values as attributes and back, as a field's annotation says."""

import contextlib
import enum
import functools
import inspect
import numbers
import operator
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from mlir import ir

from castir.bridge import to_attr, to_mlir
from castir.define.bases import real_class
from castir.define.constraints import (
    UNIONS,
    Bindings,
    Constraint,
    Mismatch,
    constraint_of,
    is_instance,
)
from castir.dtypes import DType, dtype
from castir.errors import DTypeError

_OF_MLIR = (ir.Type, ir.Attribute)


class _Refused(Exception):
    """A value is of the wrong kind. The codec's caller knows which field to name."""


@dataclass(frozen=True)
class Codec:
    """The two conversions of one annotation. Each raises `_Refused` for a stranger."""

    description: str
    to_attribute: Callable[[Any, ir.Context], ir.Attribute]
    from_attribute: Callable[[Any], Any]
    # Where the value is a type, or an attribute whose type is tied to a TypeVar.
    constraint: Constraint | None = None

    def encode(self, role: str, value: object, context: ir.Context) -> ir.Attribute:
        """Return `value` as an attribute; `role` names the field in an error."""
        try:
            return self._encode(value, context)
        except _Refused as refusal:
            raise self._mismatch(role, value, refusal) from None

    def decode(self, role: str, attribute: ir.Attribute) -> Any:
        """Return the Python value of `attribute`."""
        try:
            return self.from_attribute(attribute)
        except _Refused as refusal:
            raise self._mismatch(role, attribute, refusal) from None

    def bind(self, role: str, attribute: ir.Attribute, bindings: Bindings) -> None:
        """Tie the type that `attribute` is, or has, to the annotation's TypeVar."""
        if self.constraint is not None:
            is_type = isinstance(attribute, ir.TypeAttr)
            found = ir.TypeAttr(attribute).value if is_type else ir.Attribute(attribute).type
            bindings.check(role, self.constraint, found)

    def _encode(self, value: object, context: ir.Context) -> ir.Attribute:
        if isinstance(value, _OF_MLIR):
            if value.context is not context:
                raise _Refused("it belongs to another context")
            if isinstance(value, ir.Attribute):
                value = self.from_attribute(value.maybe_downcast())
        return self.to_attribute(value, context)

    def _mismatch(self, role: str, value: object, refusal: _Refused) -> Mismatch:
        shown = str(value) if isinstance(value, _OF_MLIR) else repr(value)
        reason = f": {refusal}" if refusal.args else ""
        return Mismatch(f"{role} must be {self.description}, but is {shown:.200}{reason}")


def _expect(subject: Any, kind: Any) -> Any:
    if not isinstance(subject, kind):
        raise _Refused
    return subject


def _from_int(value: Any, context: ir.Context) -> ir.Attribute:
    if type(value) is not int and isinstance(_expect(value, numbers.Integral), bool):
        raise _Refused
    if not -(2**63) <= value < 2**63:
        raise _Refused("that does not fit in 64 bits")
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64, context), int(value))


def _to_int(attribute: Any) -> int:
    # Reading a wider one would abort.
    if getattr(_expect(attribute, ir.IntegerAttr).type, "width", 64) > 64:
        raise _Refused("it is wider than 64 bits")
    value = int(attribute.value)
    if value < 0 and getattr(attribute.type, "is_unsigned", False):  # The bindings read an int64.
        raise _Refused("that does not fit in 64 bits")
    return value


def _from_float(value: Any, context: ir.Context) -> ir.Attribute:
    if type(value) is not float and isinstance(_expect(value, numbers.Real), bool):
        raise _Refused
    return ir.FloatAttr.get_f64(float(value), context)


def _to_float(attribute: Any) -> float:
    return float(attribute.value if isinstance(attribute, ir.FloatAttr) else _to_int(attribute))


def _to_str(attribute: Any) -> str:
    try:
        return str(_expect(attribute, ir.StringAttr).value_bytes, "utf-8")
    except UnicodeDecodeError:
        raise _Refused("that is not UTF-8") from None


def _from_none(value: Any, context: ir.Context) -> ir.Attribute:
    _expect(value, types.NoneType)
    return ir.UnitAttr.get(context)


def _to_none(attribute: Any) -> None:
    _expect(attribute, ir.UnitAttr)


def _as_dtype(value: object) -> DType:
    try:
        return dtype(value)
    except DTypeError as error:
        raise _Refused(error) from None


_PLAIN: dict[Any, Codec] = {
    bool: Codec(
        "bool",
        lambda value, context: ir.BoolAttr.get(bool(_expect(value, bool | np.bool_)), context),
        lambda attribute: _expect(attribute, ir.BoolAttr).value,
    ),
    int: Codec("int", _from_int, _to_int),
    float: Codec("float", _from_float, _to_float),
    str: Codec("str", lambda v, c: ir.StringAttr.get(_expect(v, str).encode(), c), _to_str),
    DType: Codec(
        "a dtype",
        lambda value, context: ir.StringAttr.get(_as_dtype(value).name, context),
        lambda attribute: _as_dtype(_to_str(attribute)),
    ),
    types.NoneType: Codec("None", _from_none, _to_none),
}

# The attribute classes whose `get` takes a Python value and a context.
_FROM_PYTHON: tuple[Any, ...] = (
    ir.DenseBoolArrayAttr,
    ir.DenseI8ArrayAttr,
    ir.DenseI16ArrayAttr,
    ir.DenseI32ArrayAttr,
    ir.DenseI64ArrayAttr,
    ir.DenseF32ArrayAttr,
    ir.DenseF64ArrayAttr,
    ir.FlatSymbolRefAttr,
    ir.SymbolRefAttr,
)


def _natural(value: Any, context: ir.Context) -> ir.Attribute:
    """Return the attribute that a Python value is when no annotation says more."""
    if isinstance(value, _OF_MLIR):
        if value.context is not context:
            raise _Refused("it belongs to another context")
        return value if isinstance(value, ir.Attribute) else ir.TypeAttr.get(value, context)
    if isinstance(value, list | tuple):
        return ir.ArrayAttr.get([_natural(item, context) for item in value], context)
    if isinstance(value, dict):
        items = {_expect(key, str): _natural(item, context) for key, item in value.items()}
        return ir.DictAttr.get(items, context)
    if isinstance(value, np.ndarray | np.generic):
        with context, ir.Location.unknown(context):
            return to_attr(value)  # type: ignore[no-any-return]
    if isinstance(value, ir.AffineMap):
        return ir.AffineMapAttr.get(value)
    if value is None or type(value) not in _PLAIN:
        raise _Refused
    return _PLAIN[type(value)].to_attribute(value, context)


def _attribute(cls: Any) -> Codec:
    def check(attribute: Any) -> Any:
        if not is_instance(attribute, cls):
            raise _Refused
        return attribute

    def to_attribute(value: Any, context: ir.Context) -> Any:
        if cls in _FROM_PYTHON and not isinstance(value, ir.Attribute):
            is_path = cls is ir.SymbolRefAttr and isinstance(value, str)
            try:
                return cls.get([value] if is_path else value, context)
            except (TypeError, ValueError, RuntimeError):
                raise _Refused from None
        if cls is ir.FloatAttr and type(value) is int:
            value = float(value)
        return check(_natural(value, context).maybe_downcast())

    return Codec(cls.__name__, to_attribute, check)


def _type(constraint: Constraint) -> Codec:
    def check(found: Any) -> Any:
        if not constraint.accepts(found):
            raise _Refused
        return found

    def to_attribute(value: Any, context: ir.Context) -> ir.Attribute:
        return ir.TypeAttr.get(check(_expect(as_type(value, context), ir.Type)), context)

    return Codec(
        constraint.description,
        to_attribute,
        lambda attribute: check(_expect(attribute, ir.TypeAttr).value),
        constraint,
    )


def as_type(value: Any, context: ir.Context) -> Any:
    """Return the MLIR type of a type, a dtype or a class such as `ct.f32`, or else `value`."""
    if isinstance(value, ir.Type):
        return ir.Type(value).maybe_downcast()
    if hasattr(value, "_mlir_type") and not isinstance(value, ir.Value):
        return value._mlir_type(context).maybe_downcast()
    if hasattr(value, "_make_type"):
        return value._make_type(context)
    if isinstance(value, DType | np.dtype):
        return to_mlir(value, signless=True, context=context)
    return value


def _choice(description: str, choices: Mapping[Any, Any]) -> Codec:
    """Return the codec of a few values, given what each is written as."""
    written = _union([_PLAIN[kind] for kind in _PLAIN if kind in map(type, choices)])

    def to_attribute(value: Any, context: ir.Context) -> ir.Attribute:
        for key, choice in choices.items():
            if value is choice or (type(value) is type(key) and value == key):
                return written.to_attribute(key, context)
        raise _Refused

    def from_attribute(attribute: Any) -> Any:
        if (key := written.from_attribute(attribute)) not in choices:
            raise _Refused
        return choices[key]

    listed = ", ".join(map(repr, choices))
    return Codec(f"{description}one of {listed}", to_attribute, from_attribute)


def _flags(cls: Any) -> Codec:
    def to_attribute(value: Any, context: ir.Context) -> ir.Attribute:
        return ir.StringAttr.get("|".join(flag.name for flag in _expect(value, cls)), context)

    def from_attribute(attribute: Any) -> Any:
        names = {*_to_str(attribute).split("|")} - {""}
        if not names <= cls.__members__.keys():
            raise _Refused
        return functools.reduce(operator.or_, (cls[name] for name in names), cls(0))

    return Codec(cls.__name__, to_attribute, from_attribute)


def _union(codecs: list[Codec]) -> Codec:
    def first(direction: str, *arguments: Any) -> Any:
        for codec in codecs:
            with contextlib.suppress(_Refused):
                return getattr(codec, direction)(*arguments)
        raise _Refused

    # An int is a float too, so it must be tried first.
    codecs = sorted(codecs, key=lambda codec: codec is _PLAIN[float])
    return Codec(
        " or ".join(codec.description for codec in codecs),
        lambda value, context: first("to_attribute", value, context),
        lambda attribute: first("from_attribute", attribute),
    )


def _sequence(kind: type, codecs: list[Codec], is_fixed: bool) -> Codec:
    def paired(items: Any) -> Any:
        if is_fixed and len(items) != len(codecs):
            raise _Refused
        return zip(codecs if is_fixed else codecs * len(items), items, strict=True)

    def to_attribute(value: Any, context: ir.Context) -> ir.Attribute:
        items = value.tolist() if isinstance(value, np.ndarray) else value
        pairs = paired(_expect(items, list | tuple | range))
        return ir.ArrayAttr.get([codec._encode(item, context) for codec, item in pairs], context)

    def from_attribute(attribute: Any) -> Any:
        pairs = paired(list(_expect(attribute, ir.ArrayAttr)))
        return kind(codec.from_attribute(item) for codec, item in pairs)

    names = [codec.description for codec in codecs] + ["..."] * (not is_fixed)
    return Codec(f"[{', '.join(names)}]", to_attribute, from_attribute)


def codec_of(annotation: Any, arguments: Mapping[TypeVar, Any]) -> Codec:
    """Read the annotation of a field."""
    annotation = real_class(annotation)
    origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in _PLAIN:
        return _PLAIN[origin]
    if origin is Any:
        return _attribute(ir.Attribute)
    if origin in UNIONS:
        return _union([codec_of(part, arguments) for part in parts])
    if origin is Literal:
        return _choice("", {part: part for part in parts})
    if origin in (tuple, list, Sequence):
        is_fixed = origin is tuple and bool(parts) and ... not in parts
        items = [codec_of(part, arguments) for part in (parts if is_fixed else (*parts, Any)[:1])]
        return _sequence(list if origin is list else tuple, items, is_fixed)
    if origin is Annotated and (base := codec_of(parts[0], arguments)).constraint is None:
        tied = [constraint_of(part, arguments) for part in parts if isinstance(part, TypeVar)]
        return replace(base, constraint=tied[0] if tied else None)
    if inspect.isclass(origin) and issubclass(origin, enum.Flag):
        return _flags(origin)
    if inspect.isclass(origin) and issubclass(origin, enum.Enum):
        return _choice(f"{origin.__name__}, ", origin.__members__)
    if inspect.isclass(origin) and issubclass(origin, ir.Attribute):
        return _attribute(origin)
    try:
        return _type(constraint_of(annotation, arguments))
    except TypeError:
        raise TypeError(
            f"{inspect.formatannotation(annotation)} cannot be stored in the IR; use int, float, "
            "bool, str, an enum, a Literal, a class of types or attributes, or a tuple or union"
        ) from None
