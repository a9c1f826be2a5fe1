"""The base classes of types and attributes."""

import inspect
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from mlir import ir

from castir._native import extensible as native
from castir.casters import run_time
from castir.define.bases import type_arguments
from castir.define.codecs import Codec, codec_of
from castir.define.constraints import Bindings, Mismatch
from castir.define.loading import Definition, add_member, require
from castir.define.members import MISSING, declare, declared_fields, name_member, run_verifier
from castir.define.subscripts import Subscripted
from castir.dialect.types import current_context
from castir.errors import entry_point


@dataclass(frozen=True)
class Kind:
    """What differs between types and attributes."""

    base: Any
    sigil: str
    name_attribute: str
    add: Callable[..., ir.TypeID]
    get: Callable[[str, str, ir.Attribute], Any]
    parameters: Callable[[Any], ir.Attribute]


@dataclass(frozen=True)
class Parameter:
    """A field of a type or an attribute, and the descriptor that reads it."""

    name: str
    index: int
    codec: Codec
    default: Any

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        parameters = ir.ArrayAttr(instance._kind.parameters(instance))
        return self.codec.from_attribute(parameters[self.index])

    @entry_point
    def __set__(self, instance: Any, value: object) -> None:
        raise AttributeError(f"{self.name} cannot be set: get another {type(instance).__name__}")


class Parametric:
    """The methods of both. The bindings allow no second base, so `_adopt` copies them."""

    _kind: ClassVar[Kind]
    _dialect: ClassVar[Definition]
    _name: ClassVar[str]
    _full_name: ClassVar[str]
    _fields: ClassVar[tuple[Parameter, ...]]
    _signature: ClassVar[inspect.Signature]

    @entry_point
    def __init__(self, cast_from: Any) -> None:
        """Cast a type or an attribute of this kind to this class. `get` makes one."""
        cls, base = type(self), self._kind.base
        if not isinstance(cast_from, base):
            raise TypeError(f"{cls.__name__}(...) casts; to make one, call {cls.__name__}.get(...)")
        if not run_time.is_of_class(cast_from, getattr(cls, "_named", cls)):
            raise ValueError(f"cannot cast {cast_from} to {cls.__name__}")
        base.__init__(self, cast_from)

    @classmethod
    @entry_point
    def get(cls, *args: Any, context: ir.Context | None = None, **kwargs: Any) -> Self:
        """Return the one instance with these fields, in `context` or else the current one."""
        if not hasattr(cls, "_signature"):
            raise TypeError(f"{cls.__name__} is abstract: derive from it with name=...")
        try:
            bound = cls._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{cls.__name__}.get(): {error}") from None
        bound.apply_defaults()
        if context is None and ir.Context.current is None:
            owned = (v for v in bound.args if isinstance(v, ir.Type | ir.Attribute))
            context = next((value.context for value in owned), None)
        context = current_context(context)
        require(cls, context)
        made = cls._make(bound.arguments.values(), context)
        chosen = made.maybe_downcast()  # The user's casters may pick a subclass.
        return chosen if isinstance(chosen, cls) else made

    def verify(self) -> object:
        """Raise, or return False, if the fields make no sense. It runs in `get` and on parsing."""
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._kind.base.__str__(self)})"

    @classmethod
    def _cast(cls, plain: Any) -> Any:
        instance = cls._kind.base.__new__(cls)
        cls._kind.base.__init__(instance, plain)
        return instance

    @classmethod
    def _make(cls, values: Iterable[object], context: ir.Context) -> Any:
        attributes, bindings = [], Bindings()
        for field, value in zip(cls._fields, values, strict=True):
            role = f"{cls._full_name}: the field {field.name!r}"
            attributes.append(field.codec.encode(role, value, context))
            field.codec.bind(role, attributes[-1], bindings)
        parameters = ir.ArrayAttr.get(attributes, context)
        made = cls._cast(cls._kind.get(cls._dialect.name, cls._name, parameters))
        if cls.verify is not Parametric.verify:
            with context:
                run_verifier(cls.verify, made)
        return made

    @classmethod
    def _read(cls, written: ir.Attribute) -> ir.Attribute:
        """Return the parameters that the parser has read, checked and with their defaults."""
        values: list[Any] = list(ir.ArrayAttr(written))
        count = len(values)
        values += (field.default for field in cls._fields[count:])
        if count > len(cls._fields) or any(value is MISSING for value in values):
            names = ", ".join(field.name for field in cls._fields)
            raise Mismatch(f"{cls._full_name} takes the parameters <{names}>, but has {count}")
        return cls._kind.parameters(cls._make(values, written.context))

    @classmethod
    def _register(cls, context: ir.Context) -> None:
        typeid = cls._kind.add(context, cls._dialect.name, cls._name, cls._read)
        run_time.bind_class(context, typeid, cls)


@entry_point
def _define(cls: Any, base: type, name: str | None) -> None:
    declare(cls, base, may_shadow=("type",))
    if name is None:
        return
    setattr(cls, cls._kind.name_attribute, name_member(cls, name, cls._kind.sigil))
    arguments, fields, parameters = type_arguments(cls), [], []
    kind: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    for index, (field, (annotation, default)) in enumerate(declared_fields(cls).items()):
        try:
            fields.append(Parameter(field, index, codec_of(annotation, arguments), default))
        except TypeError as error:
            raise TypeError(f"the field {field!r} of {cls.__name__}: {error}") from None
        if default is MISSING and index and fields[-2].default is not MISSING:
            raise TypeError(f"the field {field!r} of {cls.__name__} follows one with a default")
        parameters.append(inspect.Parameter(field, kind, default=default))
        setattr(cls, field, fields[-1])
    cls._fields, cls._signature = tuple(fields), inspect.Signature(parameters)
    cls.__match_args__ = tuple(field.name for field in fields)  # type: ignore[misc]
    run_time.declare_class(cls, cls._cast)
    add_member(cls._dialect, cls)


def _adopt(cls: type) -> None:
    for name, member in vars(Parametric).items():
        if inspect.isfunction(member) or isinstance(member, classmethod):
            setattr(cls, name, member)


if TYPE_CHECKING:

    class _Type(Parametric, ir.Type): ...

    class _Attribute(Parametric, ir.Attribute): ...

else:
    _Type, _Attribute = ir.Type, ir.Attribute


class Type(_Type):
    """The base of a dialect's types. Each annotated field is a parameter."""

    type_name: ClassVar[str]
    _kind = Kind(
        ir.Type, "!", "type_name", native.add_type, native.get_type, native.type_parameters
    )

    def __init_subclass__(cls, *, name: str | None = None) -> None:
        super().__init_subclass__()
        _define(cls, Type, name)
        if name is not None and not cls._fields:
            cls._make_type = Subscripted(cls, ())._make_type  # type: ignore[attr-defined]

    if not TYPE_CHECKING:

        @classmethod
        @entry_point
        def __class_getitem__(cls, given):
            if getattr(cls, "__parameters__", ()):  # The class is a Generic.
                return types.GenericAlias(cls, given)
            return Subscripted(cls, given if isinstance(given, tuple) else (given,))


class Attribute(_Attribute):
    """The base of a dialect's attributes. Each annotated field is a parameter."""

    attr_name: ClassVar[str]
    _kind = Kind(
        ir.Attribute,
        "#",
        "attr_name",
        native.add_attribute,
        native.get_attribute,
        native.attribute_parameters,
    )

    def __init_subclass__(cls, *, name: str | None = None) -> None:
        super().__init_subclass__()
        _define(cls, Attribute, name)


_adopt(Type)
_adopt(Attribute)
