"""Refuses the arithmetic on which MLIR's constant folding would end the process."""

from mlir import ir

from castir._native.queries import defining_op, find_ops, operands, types_in
from castir.passes.failures import PassError

# They have no NaN or no sign, and APFloat aborts on a result that needs one.
_INCOMPLETE = (ir.Float4E2M1FNType, ir.Float6E2M3FNType, ir.Float6E3M2FNType, ir.Float8E8M0FNUType)
_EXACT = ("arith.bitcast", "arith.constant", "arith.select")


def refuse_fatal_folds(root: ir.Operation) -> None:
    """Raise a PassError if an op computes a float of such a format from constants alone."""
    types = [kind for kind in types_in(root) if _is_incomplete(kind.maybe_downcast())]
    if not types:
        return
    known: set[ir.Operation] = set()
    for op in find_ops(root, ["arith.*", "math.*", "tensor.*", "vector.*"]):
        if not all(defining_op(value) in known for value in operands(op)):
            continue
        known.add(op)
        computes = op.name.startswith(("arith.", "math.")) and op.name not in _EXACT
        if computes and (kind := op.results[0].type) in types:
            raise PassError(
                f"MLIR's passes may abort as they fold {op.name} of constants to {kind}; "
                "run castir-lower-numerics first",
                at=op,
            )


def _is_incomplete(kind: ir.Type) -> bool:
    return isinstance(kind.element_type if isinstance(kind, ir.ShapedType) else kind, _INCOMPLETE)
