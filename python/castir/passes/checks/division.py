"""Makes integer division total: no operands raise a signal or leave the result undefined."""

from collections.abc import Sequence

from mlir import ir

from castir._native.queries import find_ops, operands, users
from castir.casters.slots import AnyValue
from castir.passes.manager import register_pass
from castir.passes.plain.arithmetic import all_of, any_of, binary, compare, select
from castir.passes.plain.emitting import before, constant, materialize, replace
from castir.passes.plain.reading import attribute, folded

_STEMS = ("divs", "divu", "rems", "remu", "ceildivs", "ceildivu", "floordivs")
# The index dialect's ops become arith's, since their own lowering overflows near INT_MIN.
_DIVISIONS = {name: f"arith.{s}i" for s in _STEMS for name in (f"arith.{s}i", f"index.{s}")}
_AFFINE = {
    ir.AffineAddExpr: "arith.addi",
    ir.AffineMulExpr: "arith.muli",
    ir.AffineFloorDivExpr: "arith.floordivsi",
    ir.AffineCeilDivExpr: "arith.ceildivsi",
}


@register_pass("castir-guard-division")
def guard_division(module: ir.Operation) -> None:
    """Give NumPy's results where MLIR has none: 0 for a zero divisor, and INT_MIN / -1 wraps."""
    for op in find_ops(module, [*_DIVISIONS, "math.ipowi"]):
        left, right = operands(op)
        if isinstance(left.type, ir.RankedTensorType) or "castir.unchecked" in op.attributes:
            continue
        known = folded(right)
        with before(op):
            if op.name == "math.ipowi":
                # Upstream computes 0 ** -1 as 1 / 0. A base of 2 gives 0 as well.
                divides = all_of(compare("eq", left, 0), compare("slt", right, 0))
                op.operands[0] = materialize(select(divides, 2, left))
            elif not isinstance(known, int) or known in (0, -1):
                replace(op, [_divide(_DIVISIONS[op.name], left, right)])
            elif op.name.startswith("index."):
                replace(op, [binary(_DIVISIONS[op.name], left, right)])


def _divide(name: str, left: AnyValue, right: AnyValue) -> AnyValue:
    by_zero = compare("eq", right, 0)
    negates = name.endswith("si") and compare("eq", right, -1)
    result = binary(name, left, select(any_of(by_zero, negates), 1, right))
    if ".rem" in name:
        return result
    signed = (
        select(negates, binary("arith.subi", 0, result), result) if negates is not False else result
    )
    return materialize(select(by_zero, 0, signed))


@register_pass("castir-expand-affine-apply")
def expand_affine_apply(module: ir.Operation) -> None:
    """Write `affine.apply` with arith's divisions, which are defined for any sign of divisor.

    Only results that no affine op reads are replaced: those must stay valid dims and symbols.
    """
    for op in reversed(find_ops(module, ["affine.apply"])):
        if any(user.name.startswith("affine.") for user in users(op.result)):
            continue
        function, inputs = attribute(op, "map").value, operands(op)
        with before(op):
            replace(op, [_evaluate(function.results[0], inputs, inputs[function.n_dims :])])


def _evaluate(
    expression: ir.AffineExpr, dims: Sequence[AnyValue], symbols: Sequence[AnyValue]
) -> AnyValue:
    if isinstance(expression, ir.AffineConstantExpr):
        return constant(expression.value)
    if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
        return (dims if isinstance(expression, ir.AffineDimExpr) else symbols)[expression.position]
    assert isinstance(expression, ir.AffineBinaryExpr)
    left, right = (_evaluate(side, dims, symbols) for side in (expression.lhs, expression.rhs))
    if not isinstance(expression, ir.AffineModExpr):
        return binary(_AFFINE[type(expression)], left, right)
    remainder = binary("arith.remsi", left, right)
    opposite = compare("slt", binary("arith.xori", remainder, right), 0)
    moves = all_of(compare("ne", remainder, 0), opposite)
    return materialize(select(moves, binary("arith.addi", remainder, right), remainder))
