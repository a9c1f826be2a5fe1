"""`Dialect`, the class that a user's dialect derives from."""

from typing import Any, ClassVar, TypeAlias, TypeVar

from mlir import ir

from castir.define import loading, operation, parametric
from castir.define.bases import stand_in
from castir.dialect.types import current_context
from castir.errors import entry_point
from castir.passes.manager import Pass
from castir.passes.registry import register_lowering

_P = TypeVar("_P", bound=Pass)


class Dialect:
    """A dialect. Its types, attributes and ops derive from its `Type`, `Attribute` and `Operation`.

    Every `ct.Context` has it, even one that was made earlier. If the name is defined again, new
    contexts have the new definition.

    >>> import castir as ct
    >>> class Paint(Dialect, name="paint"): ...
    >>> class Shade(Paint.Type, name="shade"):
    ...     level: int
    >>> with ct.Context():
    ...     ir.Type.parse("!paint.shade<3>").level
    3
    """

    Type: TypeAlias = parametric.Type
    Attribute: TypeAlias = parametric.Attribute
    Operation: TypeAlias = operation.Operation

    name: ClassVar[str]
    DIALECT_NAMESPACE: ClassVar[str]
    _definition: ClassVar[loading.Definition]

    @entry_point
    def __init_subclass__(cls, *, name: str) -> None:
        cls._definition = loading.define_dialect(name, cls.__module__)
        cls.name = cls.DIALECT_NAMESPACE = name
        for base in (Dialect.Type, Dialect.Attribute, Dialect.Operation):
            members: dict[str, Any] = {
                "_dialect": cls._definition,
                "__doc__": base.__doc__,
                "__module__": cls.__module__,
                "__qualname__": f"{cls.__qualname__}.{base.__name__}",
            }
            setattr(cls, base.__name__, stand_in(type(base.__name__, (base,), members)))

    @classmethod
    @entry_point
    def load(cls, context: ir.Context | None = None) -> None:
        """Load the dialect into a plain `ir.Context`, and turn that context's threads off."""
        context = current_context(context)
        context.enable_multithreading(False)
        loading.load(cls._definition, context)

    @classmethod
    @entry_point
    def lowering(cls, lowering: _P) -> _P:
        """Have `ct.compile` and `ct.jit` run the decorated pass where the dialect is used."""
        register_lowering(cls.name, lowering)
        return lowering
