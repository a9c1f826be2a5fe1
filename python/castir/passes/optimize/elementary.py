"""Replaces exp, log, tanh and erf on f32 and f64 with branch-free code that vectorises."""

from mlir import ir

from castir._native.queries import find_ops
from castir.passes.manager import register_pass
from castir.passes.optimize.host import processor
from castir.passes.plain.emitting import replace

ELEMENTARY = ("math.exp", "math.log", "math.tanh", "math.erf")


@register_pass("castir-expand-elementary")
def expand_elementary(module: ir.Operation, target: str = "") -> None:
    """Inline the functions of `approximations`. Without FMA they stay calls of the C library."""
    ops = find_ops(module, ELEMENTARY)
    if not ops or not processor(target).has_fma:
        return
    # The typed builder takes a while to import, and most modules do not get here.
    from castir.builder.scope import Scope
    from castir.builder.values import typed
    from castir.passes.optimize import approximations

    for op in ops:
        of_type = op.result.type
        element = of_type.element_type if isinstance(of_type, ir.VectorType) else of_type
        if isinstance(element, ir.F32Type | ir.F64Type):
            with Scope.before(op):
                replace(op, [approximations.FUNCTIONS[op.name](typed(op.operands[0]))])
