"""A caster for dense attributes, in place of upstream's.

Those raise TypeError for an element type that has no class of its own (complex numbers, or an
array of f16), from every call that would return the attribute.
"""

from typing import Any

from mlir import ir

from castir._native import constants as native


def _cast(attribute: ir.Attribute) -> Any:
    return getattr(ir, native.class_name(attribute))(attribute)


# Attribute casters share the table of type casters.
for _typeid in (native.dense_typeid(), native.dense_array_typeid()):
    ir.register_type_caster(_typeid, replace=True)(_cast)
