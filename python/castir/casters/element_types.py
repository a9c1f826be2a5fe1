"""Makes the builtin element types of a Context usable as NumPy dtypes."""

from typing import Any

import numpy as np
from mlir import ir

from castir.casters.context import Context, on_create
from castir.casters.slots import Caster, type_slot
from castir.dtypes import SCALARS, dtype

_installed: list[ir.TypeID] = []


@property  # type: ignore[misc]
def numpy_dtype(self: ir.Type) -> np.dtype[Any]:
    """The protocol by which NumPy takes an object as a dtype."""
    return dtype(self).numpy


def _dtype_like(upstream: type[ir.Type]) -> Caster:
    members = {"__numpy_dtype__": numpy_dtype, "__slots__": (), "__module__": "castir"}
    base = ir.FloatType if upstream is ir.Type else upstream  # Only f80 has no class upstream.
    extended = type(base.__name__, (base,), members)

    def cast(plain: ir.Type) -> Any:
        return (extended if isinstance(plain.context, Context) else upstream)(plain)

    return cast


def builtin_typeids() -> list[ir.TypeID]:
    """Return the TypeIDs of the builtin element types, once a Context has been made."""
    return _installed


def _install(context: Context) -> None:
    if _installed:
        return
    # Some, such as f80, have no class to ask for a TypeID.
    names = {d.mlir_name for d in SCALARS if d.mlir_name and not d.mlir_name.startswith("!")}
    typeids = {ir.Type.parse(name, context).typeid for name in (*names, "index", "vector<1xi8>")}
    for typeid in typeids:
        slot = type_slot(typeid)
        slot.default = _dtype_like(slot.default if isinstance(slot.default, type) else ir.Type)
    _installed.extend(typeids)


on_create.append(_install)
