"""Dispatch for types and attributes that are defined at run time.

Their TypeID differs in each context, and a later context may get the same one for something else.
So the slot holds one shared dispatcher, and each context says what its own TypeIDs mean.
"""

from typing import Any

from mlir import ir

from castir.casters.slots import AnyValue, Caster, Slot, type_slots, unchanged, value_slots

_UNKNOWN = (Slot(), Slot())


def _meanings(context: ir.Context) -> dict[ir.TypeID, tuple[Slot, Slot]]:
    meanings: dict[ir.TypeID, tuple[Slot, Slot]] = vars(context).setdefault("_castir_slots", {})
    return meanings


def _cast_type(plain: ir.Type) -> Any:
    return _meanings(plain.context).get(plain.typeid, _UNKNOWN)[0].cast_type(plain)


def _cast_value(plain: AnyValue) -> Any:
    try:
        typeid = plain.type.typeid
    except Exception:  # A type caster failed; it will again, visibly, when the user asks the type.
        return plain
    return _meanings(plain.context).get(typeid, _UNKNOWN)[1].cast_value(plain)


def _bind(context: ir.Context, typeid: ir.TypeID, slots: tuple[Slot, Slot]) -> None:
    _meanings(context)[typeid] = slots
    ir.register_type_caster(typeid, replace=True)(_cast_type)
    ir.register_value_caster(typeid, replace=True)(_cast_value)


def slots_of(context: ir.Context, typeid: ir.TypeID) -> tuple[Slot, Slot]:
    """Return the type slot and the value slot of a run-time `typeid` of `context`."""
    if typeid not in _meanings(context):
        _bind(context, typeid, (Slot(), Slot()))
    return _meanings(context)[typeid]


def declare_class(cls: type, cast: Caster, cast_value: Caster = unchanged) -> None:
    """Make `cls` a key for casters; `cast` and `cast_value` apply where the user has none."""
    type_slots[cls] = Slot(cast, claimed=True)
    value_slots[cls] = Slot(cast_value)


def bind_class(context: ir.Context, typeid: ir.TypeID, cls: type) -> None:
    """Say that in `context`, `typeid` is the type or attribute of the declared class `cls`."""
    _bind(context, typeid, (type_slots[cls], value_slots[cls]))
