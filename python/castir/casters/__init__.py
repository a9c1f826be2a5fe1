"""Casters keyed by TypeID, and the Context that applies castir's own."""

from castir.casters import builtin_values as builtin_values  # Registers its hook.
from castir.casters import notebook as notebook  # Likewise.
from castir.casters.context import Context
from castir.casters.registry import register_type_caster, register_value_caster, unregister_caster

__all__ = ["Context", "register_type_caster", "register_value_caster", "unregister_caster"]
