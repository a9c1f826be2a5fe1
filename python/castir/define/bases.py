"""Lets the classes of a dialect have several bases, such as `Generic[T]`.

The bindings' metaclass refuses a second base and cannot be subclassed. So `Units.Operation`, and
each abstract class derived from it, is an ordinary class that stands for the real one.
"""

import inspect
import sys
import types
from typing import Any, TypeVar, get_args, get_origin

from castir.errors import at_user_line, entry_point, is_internal


class StandIn(type):
    """The metaclass of such a base. Deriving from it with `name=` gives a real class."""

    _real: Any
    _cell: Any

    def __new__(
        metaclass, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **options: Any
    ) -> Any:
        real_bases = tuple(base._resolve() if isinstance(base, StandIn) else base for base in bases)
        first = next(real for real, base in zip(real_bases, bases, strict=True) if real is not base)
        bindings: Any = type(first)
        try:
            real = bindings.__new__(bindings, name, real_bases, namespace, **options)
        except Exception as error:
            at_user_line(error)
            raise
        bindings.__init__(real, name, (first,), namespace)
        return real if "name" in options else stand_in(real, namespace.get("__classcell__"))

    def __init__(cls, /, *_: Any, **__: Any) -> None:
        pass

    def _resolve(cls) -> type:
        # Python has checked by now that the cell, which `super()` reads, holds the stand-in.
        if cls._cell is not None:
            cls._cell.cell_contents = cls._real
        return cls._real  # type: ignore[no-any-return]

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls._real)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(real_class(subclass), cls._real)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls._real, name)

    def __getitem__(cls, arguments: Any) -> types.GenericAlias:
        return types.GenericAlias(cls, arguments)

    @entry_point
    def __call__(cls, *_: Any, **__: Any) -> Any:
        raise TypeError(f"{cls.__qualname__} is abstract: derive from it with name=...")


def stand_in(real: type, cell: Any = None) -> Any:
    """Return the class that stands for `real` among the bases of a class statement."""
    members = {key: getattr(real, key) for key in ("__module__", "__qualname__", "__doc__")}
    if cell is not None:
        members["__classcell__"] = cell
    return type.__new__(StandIn, real.__name__, (), {**members, "_real": real, "_cell": cell})


def real_class(cls: Any) -> Any:
    """Return the class that `cls` stands for, or else `cls`."""
    return cls._real if isinstance(cls, StandIn) else cls


def own_annotations(cls: type) -> dict[str, Any]:
    """Return the evaluated annotations of a class whose class statement is running."""
    frame = sys._getframe()
    while frame.f_back and (
        is_internal(frame.f_code) or frame.f_globals.get("__name__") == "types"
    ):
        frame = frame.f_back
    parameters = {p.__name__: p for p in vars(cls).get("__type_params__", ())}
    names = {**frame.f_locals, **parameters, cls.__name__: cls}
    return inspect.get_annotations(cls, globals=frame.f_globals, locals=names, eval_str=True)


def type_arguments(cls: type) -> dict[TypeVar, Any]:
    """Return what `cls` and its bases put for their bases' TypeVars, as in `Binary[Quantity]`."""
    arguments: dict[TypeVar, Any] = {}
    for ancestor in reversed(cls.__mro__):
        for base in vars(ancestor).get("__orig_bases__", ()):
            parameters = getattr(get_origin(base), "__parameters__", ())
            pairs = zip(parameters, get_args(base), strict=False)
            arguments.update(pair for pair in pairs if pair[0] is not pair[1])
    return arguments
