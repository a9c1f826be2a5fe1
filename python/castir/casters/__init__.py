"""Casters keyed by TypeID, and the Context that applies castir's own."""

from castir.casters import element_types as element_types  # Registers its hook.
from castir.casters import notebook as notebook  # Likewise.
from castir.casters.context import Context
from castir.casters.registry import register_type_caster, register_value_caster, unregister_caster

__all__ = ["Context", "register_type_caster", "register_value_caster", "unregister_caster"]
