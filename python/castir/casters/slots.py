"""The dispatchers that sit in upstream's caster tables.

Upstream keeps one type caster and one value caster for each TypeID, for the whole process, and
cannot remove either. castir puts a dispatcher in that slot and keeps the choices behind it.
"""

import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from sys import _getframe
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from mlir import ir

from castir.errors import is_internal

if TYPE_CHECKING:
    AnyValue: TypeAlias = Any  # To type checkers, castir's values are no `ir.Value`s.
else:
    AnyValue = ir.Value

Caster: TypeAlias = Callable[[Any], Any]


class Entry(NamedTuple):
    """One caster that a user registered."""

    caster: Caster
    when: Callable[[Any], object] | None
    context: weakref.ref[ir.Context] | None


def unchanged(subject: Any) -> Any:
    """The caster of something that has no class of its own."""
    return subject


class Slot:
    """The choice of casters for the types, or the values, of one TypeID."""

    __slots__ = ("claimed", "default", "entries")

    def __init__(self, default: Caster = unchanged, *, claimed: bool = False) -> None:
        self.default = default
        self.claimed = claimed  # Whether `default` counts as a registered caster.
        self.entries: tuple[Entry, ...] = ()  # In the order in which they are tried.

    def add(self, entry: Entry) -> None:
        """Add `entry`: predicates go first, newest ahead, then a context's own, then the rest."""
        self.entries = tuple(
            sorted(
                (entry, *self.entries),
                key=lambda e: 0 if e.when else 1 if e.context else 2,
            )
        )

    def remove(self, unwanted: Callable[[Entry], bool]) -> bool:
        """Drop the entries that are `unwanted`, and tell whether there were any."""
        before = self.entries
        self.entries = tuple(entry for entry in before if not unwanted(entry))
        return len(self.entries) < len(before)

    def _choose(self, of_type: ir.Type) -> Caster | None:
        for entry in self.entries:
            applies = entry.context is None or entry.context() is of_type.context
            if applies and (entry.when is None or entry.when(of_type)):
                return entry.caster
        return None

    def cast_type(self, plain: ir.Type) -> Any:
        """Downcast a type. An exception leaves through the bindings as usual."""
        known = self.default(plain)
        if self.entries and (caster := self._choose(known)):
            return _checked(caster, known, ir.Type)
        return known

    def cast_value(self, plain: AnyValue) -> Any:
        """Downcast a value."""
        if "<uncast>" in _getframe(1).f_globals:
            return plain
        try:
            if self.entries and (caster := self._choose(plain.type)):
                return _checked(caster, plain, ir.Value)
            return self.default(plain)
        except BaseException as error:
            # The bindings abort the process if anything leaves a value caster.
            _report(error)
            return plain


def read_uncast(module_globals: dict[str, Any]) -> None:
    """Let the code of one module get plain values, because it knows their classes already."""
    module_globals["<uncast>"] = True


read_uncast(globals())


def plain_result(op: ir.Operation) -> AnyValue:
    """Return the result of `op` without running any caster."""
    return op.result


def _checked(caster: Caster, subject: Any, base: type) -> Any:
    result = caster(subject)
    if not isinstance(result, base):
        raise TypeError(f"the caster {caster!r} returned {result!r}, not an ir.{base.__name__}")
    return result


def _report(error: BaseException) -> None:
    details = "".join(traceback.format_exception(error))
    level = next(
        (
            depth
            for depth, (frame, _) in enumerate(traceback.walk_stack(_getframe()), 1)
            if not is_internal(frame.f_code) and not is_upstream(frame.f_globals)
        ),
        1,
    )
    try:
        message = f"a value caster failed, so the value stays a plain ir.Value:\n{details}"
        warnings.warn(message, RuntimeWarning, stacklevel=level)
    except BaseException:  # The filters turned the warning into an exception.
        traceback.print_exc()


def is_upstream(frame_globals: dict[str, Any]) -> bool:
    """Tell whether a frame with these globals runs code of the `mlir` package."""
    return str(frame_globals.get("__name__")).startswith("mlir.")


def concrete_classes(base: type[ir.Type]) -> Iterator[tuple[ir.TypeID, type[ir.Type]]]:
    """Yield `base` and its subclasses that stand for one TypeID each, bases first."""
    typeid = getattr(base, "static_typeid", None)
    if isinstance(typeid, ir.TypeID):
        yield typeid, base
    else:
        for subclass in base.__subclasses__():
            yield from concrete_classes(subclass)


# A key is a TypeID, or the class of a type that is defined at run time, whose TypeIDs come and go.
type_slots: dict[object, Slot] = {}
value_slots: dict[object, Slot] = {}


def type_slot(typeid: ir.TypeID, default: Caster | None = None) -> Slot:
    """Return the type slot of `typeid`, taking it over from upstream if need be."""
    if typeid not in type_slots:
        # Upstream does not give out the caster that is replaced, but it is always this class.
        own = default or next(
            (cls for known, cls in concrete_classes(ir.Type) if known == typeid), unchanged
        )
        slot = type_slots[typeid] = Slot(own)
        ir.register_type_caster(typeid, replace=True)(slot.cast_type)
    return type_slots[typeid]


def value_slot(typeid: ir.TypeID) -> Slot:
    """Return the value slot of `typeid`, taking it over from upstream if need be."""
    if typeid not in value_slots:
        slot = value_slots[typeid] = Slot()
        ir.register_value_caster(typeid, replace=True)(slot.cast_value)
    return value_slots[typeid]
