"""Turns `cf.assert` and runaway recursion into calls that leave the kernel with an exception."""

import builtins
from typing import NamedTuple

from mlir import ir

from castir.passes.emitting import Condition, before, constant, create
from castir.passes.execution.survey import Survey, Value
from castir.passes.failures import PassError, source_position
from castir.passes.manager import register_pass

_TABLE = "castir.faults"


class Fault(NamedTuple):
    """What to raise, and where it happened. `file` is empty if the op had no location."""

    error: str
    message: str
    function: str = ""
    file: str = ""
    line: int = 0


def require(condition: Condition, error: type[Exception], message: str) -> None:
    """Create a `cf.assert` that raises `error`."""
    if isinstance(condition, bool):
        condition = constant(int(condition), ir.IntegerType.get_signless(1))
    attributes = {"msg": message, "castir.error": error.__name__}
    texts = {key: ir.StringAttr.get(text) for key, text in attributes.items()}
    create("cf.assert", (), [condition], 0, **texts)


@register_pass("castir-lower-faults")
def lower_faults(module: ir.Operation) -> None:
    """Call `castir_check` for each `cf.assert`, and `castir_check_stack` on recursion.

    Their last argument is an index into the module's attribute `castir.faults`.
    """
    survey = Survey(module)
    numbers = {fault: number for number, fault in enumerate(read_faults(module))}

    def number(error: str, message: str, function: str, location: ir.Location) -> Value:
        file, line, _ = source_position(location) or ("", 0, 0)
        return constant(
            numbers.setdefault(Fault(error, message, function, file, line), len(numbers))
        )

    recursive = survey.recursive()
    for name, function in survey.defined.items():
        for op in function.find("cf.assert"):
            message = ir.StringAttr(op.attributes["msg"]).value_bytes.decode(errors="replace")
            with before(op):
                fault = number(_error_name(op), message, name, op.location)
                survey.call("castir_check", [op.operands[0], fault])
            op.erase()
        if name in recursive:
            location = function.op.location
            with ir.InsertionPoint.at_block_begin(function.entry), location:
                fault = number("RecursionError", "maximum recursion depth exceeded", name, location)
                survey.call("castir_check_stack", [fault])
            # As a loop, a runaway recursion would never end.
            no_loop = ir.Attribute.parse('[["disable-tail-calls", "true"]]')
            function.op.attributes["passthrough"] = no_loop
    if numbers:
        rows = ([ir.StringAttr.get(str(item)) for item in fault] for fault in numbers)
        module.attributes[_TABLE] = ir.ArrayAttr.get([ir.ArrayAttr.get(row) for row in rows])


def _error_name(op: ir.Operation) -> str:
    if "castir.error" not in op.attributes:
        return "AssertionError"
    attribute = op.attributes["castir.error"]
    name = ir.StringAttr(attribute).value if isinstance(attribute, ir.StringAttr) else ""
    error = getattr(builtins, name, None)
    if not (isinstance(error, type) and issubclass(error, Exception)):
        raise PassError(f"castir.error = {attribute} names no builtin exception", at=op)
    return name


def read_faults(module: ir.Operation) -> list[Fault]:
    """Return the table that `lower_faults` left on `module`."""
    faults = []
    for row in ir.ArrayAttr(module.attributes[_TABLE]) if _TABLE in module.attributes else ():
        error, message, function, file, line = (ir.StringAttr(x).value for x in ir.ArrayAttr(row))
        faults.append(Fault(error, message, function, file, int(line)))
    return faults
