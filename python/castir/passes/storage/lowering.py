"""The pass itself."""

from typing import Any

from mlir import ir

from castir._native.queries import find_ops
from castir.builder.mlir_types import DTYPE_ATTRIBUTE
from castir.dtypes import dtype
from castir.passes.manager import register_pass, run_unverified
from castir.passes.storage.elements import storage
from castir.passes.storage.structured import adapt_linalg

# Upstream's passes that rewrite ops which have no form on the stored types.
_SIMPLIFIERS = {
    "vector.mask": "func.func(lower-vector-mask)",
    "memref.realloc": "expand-realloc",
    "memref.reshape": "memref-expand",
}


@register_pass("castir-lower-storage")
def lower_storage(module: ir.Operation) -> None:
    """Keep bool, sub-byte and castir elements in bytes, as NumPy does. It follows bufferization."""
    with module.context, module.location:
        changes = storage.changes(module)
        if not changes:
            return
        if passes := [name for op, name in _SIMPLIFIERS.items() if find_ops(module, [op])]:
            run_unverified(module, *passes)
        if find_ops(module, ["linalg.*"]):
            adapt_linalg(module, [t for t in changes if t.typeid == ir.MemRefType.static_typeid])
        storage(module)
        for function in find_ops(module, ["func.func"]):
            _forget_narrow_dtypes(function)


def _forget_narrow_dtypes(function: Any) -> None:
    """Drop the sub-byte dtypes that are noted on memrefs which now hold bytes."""
    signature = function.attributes["function_type"].value
    for name, types in (("arg_attrs", signature.inputs), ("res_attrs", signature.results)):
        if name not in function.attributes:
            continue
        notes = [{entry.name: entry.attr for entry in each} for each in function.attributes[name]]
        for note, noted_type in zip(notes, types, strict=True):
            if (
                isinstance(noted_type, ir.MemRefType | ir.UnrankedMemRefType)
                and DTYPE_ATTRIBUTE in note
                and dtype(note[DTYPE_ATTRIBUTE].value).bits < 8
            ):
                del note[DTYPE_ATTRIBUTE]
        function.attributes[name] = ir.ArrayAttr.get([*map(ir.DictAttr.get, notes)])
