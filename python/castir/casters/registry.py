"""Registering and removing the user's casters."""

import weakref
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from mlir import ir

from castir._native import dialect as native
from castir.casters import run_time
from castir.casters.slots import (
    Caster,
    Entry,
    Slot,
    concrete_classes,
    type_slot,
    type_slots,
    value_slot,
    value_slots,
)
from castir.errors import entry_point

Key: TypeAlias = type[ir.Type] | ir.Type | ir.TypeID
_C = TypeVar("_C", bound=Caster)

# The slots of run-time TypeIDs belong to their contexts, so this holds them only while needed.
_in_use: set[Slot] = set()


@entry_point
def register_type_caster(
    key: Key,
    *,
    when: Callable[[Any], object] | None = None,
    replace: bool = False,
    context: ir.Context | None = None,
) -> Callable[[_C], _C]:
    """Return a decorator that makes a class or a function the caster for a kind of type.

    `key` is a type class, a type or a TypeID. Casters with `when`, a predicate on the type, share
    a key: the newest that matches wins. A key has one caster without `when`, unless `replace` is
    set. `context` confines the caster to that context.
    """
    return _decorator("type", key, when, replace, context)


@entry_point
def register_value_caster(
    key: Key,
    *,
    when: Callable[[Any], object] | None = None,
    replace: bool = False,
    context: ir.Context | None = None,
) -> Callable[[_C], _C]:
    """Like `register_type_caster`, for values. `key` and `when` concern the value's type."""
    return _decorator("value", key, when, replace, context)


@entry_point
def unregister_caster(caster: Caster) -> None:
    """Remove every registration of `caster`, for types and for values."""
    if not _remove(lambda entry: entry.caster == caster):
        raise ValueError(f"{caster!r} is not a registered caster")


def _remove(unwanted: Callable[[Entry], bool]) -> bool:
    changed = [slot for slot in tuple(_in_use) if slot.remove(unwanted)]
    _in_use.difference_update(slot for slot in changed if not slot.entries)
    return bool(changed)


def _slots(kind: str, key: Key, context: ir.Context | None) -> tuple[list[Slot], ir.Context | None]:
    """Return the slots that `key` stands for, and the context that a caster is confined to."""
    table, take = (type_slots, type_slot) if kind == "type" else (value_slots, value_slot)
    if isinstance(key, type) and issubclass(key, ir.Type):
        declared = [table[base] for base in key.__mro__ if base in table][:1]
        found = declared or [take(typeid) for typeid, _ in list(concrete_classes(key))]
        if not found:
            raise TypeError(f"{key.__name__} has no TypeID: pass one of its instances")
        return list(dict.fromkeys(found)), context
    home = context or ir.Context.current
    if isinstance(key, ir.Type):
        # Downcasting imports the dialect's module, which must not find its slot taken.
        home, key = key.context, key.maybe_downcast().typeid
    if not isinstance(key, ir.TypeID):
        raise TypeError(f"a caster's key is a type class, a type or a TypeID, not {key!r}")
    if home is not None and native.is_run_time_typeid(key, home):
        return [run_time.slots_of(home, key)[kind == "value"]], home
    return [take(key)], context


def _decorator(
    kind: str,
    key: Key,
    when: Callable[[Any], object] | None,
    replace: bool,
    context: ir.Context | None,
) -> Callable[[_C], _C]:
    if when is not None and not callable(when):
        raise TypeError(f"when= takes a predicate on the type, not {when!r}")
    if context is not None and not isinstance(context, ir.Context):
        raise TypeError(f"context= takes an ir.Context, not {context!r}")
    slots, context = _slots(kind, key, context)
    home = None if context is None else weakref.ref(context)

    def is_rival(entry: Entry) -> bool:
        return when is None and entry.when is None and entry.context == home

    @entry_point
    def register(caster: _C) -> _C:
        if not callable(caster):
            raise TypeError(f"a caster is a class or a function, not {caster!r}")
        entry = Entry(caster, when, home)
        if not replace and any(
            (slot.claimed and when is None and home is None) or any(map(is_rival, slot.entries))
            for slot in slots
        ):
            raise RuntimeError(
                f"a {kind} caster is already registered for {key!r}: "
                "pass when= to share it, or replace=True"
            )
        for slot in slots:
            slot.remove(is_rival)
            slot.add(entry)
        _in_use.update(slots)
        if home is not None and (owner := home()) is not None:
            weakref.finalize(owner, _remove, lambda other: other.context is home)
        return caster

    return register
