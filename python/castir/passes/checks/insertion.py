"""The pass that inserts checks, and the checks on functions, loops and narrowed integers."""

from mlir import ir

from castir._native.queries import find_ops, operands, ops_in
from castir.dtypes import dtype
from castir.dtypes.core import integer_range
from castir.passes.checks import accesses, shapes  # noqa: F401  They fill RULES.
from castir.passes.checks.rules import RULES, checks, name_of
from castir.passes.checks.structured import check_operands
from castir.passes.manager import register_pass
from castir.passes.plain.arithmetic import (
    Condition,
    all_of,
    any_of,
    binary,
    compare,
    is_number,
    subtract,
)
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
    width,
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
    held = integer_range(target)
    low, high = held[0], min(held[-1], 2**63 - 1)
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
    if op.name == "scf.for" and not is_number(steps[0], 1):
        require(
            _ends(op), OverflowError, "the counter of a loop would overflow after its last turn"
        )


def _ends(loop: ir.Operation) -> Condition:
    """Return whether the counter of an `scf.for` reaches its bound before it wraps round."""
    start, stop, step = operands(loop)[:3]
    is_unsigned = "unsignedCmp" in loop.attributes
    at_most, largest = ("ule", -1) if is_unsigned else ("sle", 2 ** (width(step.type) - 1) - 1)
    limit = subtract(largest, step if is_unsigned else folded(step))
    # This is enough as a rule, and can be proved.
    if (has_room := compare(at_most, folded(stop), limit)) is True:
        return True
    end = subtract(stop, 1)
    last = subtract(end, binary("arith.remui", subtract(end, start), step))
    return any_of(has_room, compare(at_most, stop, start), compare(at_most, last, limit))
