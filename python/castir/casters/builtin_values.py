"""Hands the values of builtin types, in a Context, to the layer that has classes for them."""

from typing import Any

from mlir import ir

from castir.casters.context import Context, on_create
from castir.casters.element_types import builtin_typeids
from castir.casters.slots import AnyValue, Caster, value_slot

caster: Caster | None = None
"""What casts such a value. The builder sets it."""

_installed: list[ir.TypeID] = []


def cast(plain: AnyValue) -> Any:
    """Cast a value if it belongs to a Context."""
    return caster(plain) if caster and isinstance(plain.context, Context) else plain


def _install(_: Context) -> None:
    if not _installed:
        _installed.extend((ir.MemRefType.static_typeid, ir.RankedTensorType.static_typeid))
        for typeid in (*_installed, *builtin_typeids()):
            value_slot(typeid).default = cast


on_create.append(_install)
