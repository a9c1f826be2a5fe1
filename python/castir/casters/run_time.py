"""Dispatch for types and attributes that are defined at run time.

Their TypeID differs in each context, and a later context may get the same one for something else.
So the casters of such a TypeID last only as long as its context.
"""

import weakref
from typing import Any

from mlir import ir

from castir.casters.slots import Caster, Slot, type_slots, unchanged, value_slots

_Meanings = dict[ir.TypeID, tuple[Slot, Slot]]


def _meanings(context: ir.Context) -> _Meanings:
    meanings: _Meanings | None = vars(context).get("_castir_slots")
    if meanings is None:
        meanings = vars(context)["_castir_slots"] = {}
        # This runs before MLIR frees the context, and so before its TypeIDs can be given out again.
        weakref.finalize(context, _release, meanings).atexit = False
    return meanings


def _install(typeid: ir.TypeID, cast_type: Caster, cast_value: Caster) -> None:
    ir.register_type_caster(typeid, replace=True)(cast_type)
    ir.register_value_caster(typeid, replace=True)(cast_value)


def _release(meanings: _Meanings) -> None:
    for typeid in meanings:
        _install(typeid, unchanged, unchanged)


def _bind(context: ir.Context, typeid: ir.TypeID, slots: tuple[Slot, Slot]) -> None:
    _meanings(context)[typeid] = slots
    _install(typeid, slots[0].cast_type, slots[1].cast_value)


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


def is_of_class(subject: Any, cls: type) -> bool:
    """Tell whether a type or an attribute is one of the declared class `cls`."""
    slots = _meanings(subject.context).get(subject.typeid)
    return slots is not None and slots[0] is type_slots.get(cls)
