"""Keeps f16 and bf16 in the signatures of external functions."""

from typing import Any

from mlir import ir

from castir._native.queries import find_ops
from castir.passes.plain.emitting import before, copy_op, emit, replace


def _is_half(mlir_type: ir.Type) -> bool:
    return isinstance(mlir_type, ir.F16Type | ir.BF16Type)


def external_halves(module: ir.Operation, changes: dict[ir.Type, ir.Type]) -> dict[str, Any]:
    """Return, by name, the external functions that take or give f16 or bf16, and their types."""
    found = {}
    op: Any
    for op in find_ops(module, ["func.func"]) if changes else ():
        old = op.attributes["function_type"].value
        if not op.regions[0].blocks and any(map(_is_half, (*old.inputs, *old.results))):
            new: Any = changes[old]
            inputs, results = (
                [a if _is_half(a) else b for a, b in zip(*sides, strict=True)]
                for sides in ((old.inputs, new.inputs), (old.results, new.results))
            )
            found[op.attributes["sym_name"].value] = op, ir.FunctionType.get(inputs, results)
    return found


def keep_c_abi(module: ir.Operation, external: dict[str, Any]) -> None:
    """Give external functions their halves back: C passes those in the float registers."""
    for op, signature in external.values():
        op.attributes["function_type"] = ir.TypeAttr.get(signature)

    def bitcasts(values: Any, types: Any) -> list[Any]:
        pairs = zip(values, types, strict=True)
        return [x if x.type == t else emit("arith.bitcast", t, x) for x, t in pairs]

    call: Any
    for call in find_ops(module, ["func.call"]) if external else ():
        if (callee := call.attributes["callee"].value) in external:
            signature = external[callee][1]
            with before(call):
                made = copy_op(call, bitcasts(call.operands, signature.inputs), signature.results)
                replace(call, bitcasts(made, call.results.types))
