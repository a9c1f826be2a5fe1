"""The pass that inserts checks, and the checks on functions, loops and narrowed integers."""

from mlir import ir

from castir._native.queries import find_ops, operands, ops_in
from castir.dtypes import dtype
from castir.passes.checks import accesses, shapes  # noqa: F401  They fill RULES.
from castir.passes.checks.rules import RULES, checks, name_of
from castir.passes.checks.structured import check_operands
from castir.passes.manager import register_pass
from castir.passes.plain.arithmetic import all_of, compare
from castir.passes.plain.arrays import size_of
from castir.passes.plain.control import require
from castir.passes.plain.emitting import before
from castir.passes.plain.reading import (
    Dim,
    arguments,
    attribute,
    body,
    folded,
    mixed,
    operand_groups,
)

# These may hold nothing but the ops that they are for.
_CLOSED_REGIONS = ("scf.forall.in_parallel", "vector.mask")


@register_pass("castir-insert-checks")
def insert_checks(module: ir.Operation) -> None:
    """Put a `cf.assert` ahead of each op that could reach outside an array.

    Run it before anything folds or fuses, and after `lower-affine`. It
    passes over an op with the attribute `castir.unchecked`, and all that is nested in one.
    """
    for op in find_ops(module, [*RULES, "linalg.*"]):
        rule = RULES.get(op.name, check_operands)
        if _is_exempt(op) or (rule is check_operands and not len(op.regions)):
            continue
        parent = op.parent
        is_confined = parent is not None and parent.name in _CLOSED_REGIONS
        with ir.InsertionPoint(parent if parent and is_confined else op), op.location:
            rule(op)


def _is_exempt(op: ir.Operation | None) -> bool:
    while op is not None and "castir.unchecked" not in op.attributes:
        op = op.parent
    return op is not None


@checks("func.func")
def _named_dims(function: ir.Operation) -> None:
    described = attribute(function, "arg_attrs")
    if described is None or not len(function.regions[0].blocks):
        return
    entry = body(function)
    first: dict[str, tuple[Dim, str]] = {}
    with before(ops_in(entry)[0]), function.location:
        for number, (array, facts) in enumerate(zip(arguments(entry), described, strict=True)):
            if "castir.dims" not in facts:
                continue
            for axis, name in enumerate(facts["castir.dims"]):
                here = Dim(array, axis), f"axis {axis} of {name_of(array, f'argument {number}')}"
                dim, where = first.setdefault(name.value, here)
                if name.value and dim is not here[0]:
                    message = f"{where} and {here[1]} must have the same size, {name.value}"
                    same = compare("eq", size_of(array, axis), size_of(*dim))
                    require(same, ValueError, message)


@checks("arith.index_cast")
def _narrowed(op: ir.Operation) -> None:
    if (name := attribute(op, "castir.checked")) is None:
        return
    target, number = dtype(name.value), folded(operands(op)[0])
    low = -(1 << target.value_bits - 1) if target.is_signed else 0
    high = min(low + (1 << target.value_bits), 2**63) - 1
    fits = all_of(compare("sge", number, low), compare("sle", number, high))
    require(fits, OverflowError, f"Python integer out of bounds for {target}")


@checks("scf.for", "scf.parallel", "scf.forall")
def _steps(op: ir.Operation) -> None:
    if op.name == "scf.for":
        steps = [folded(operands(op)[2])]
    elif op.name == "scf.parallel":
        steps = list(map(folded, operand_groups(op)[2]))
    else:
        steps = mixed(attribute(op, "staticStep"), operand_groups(op)[2])
    predicate = "ne" if "unsignedCmp" in op.attributes else "sgt"
    positive = all_of(*(compare(predicate, step, 0) for step in steps))
    require(positive, ValueError, "the step of a loop must be positive")
