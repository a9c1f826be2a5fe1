"""Turns `cf.assert` and runaway recursion into calls that leave the kernel with an exception."""

import builtins
from typing import Any, NamedTuple

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.execution.survey import Function, Survey, function_type, referent
from castir.passes.failures import PassError, source_position
from castir.passes.manager import register_pass
from castir.passes.plain.arithmetic import add
from castir.passes.plain.emitting import before, constant, create, replace

_TABLE = "castir.faults"
_GUARDED = "castir.guarded."
_LEAST_FRAME = 16


class Fault(NamedTuple):
    """What to raise, and where it happened. `file` is empty if the op had no location."""

    error: str
    message: str
    function: str = ""
    file: str = ""
    line: int = 0


@register_pass("castir-lower-faults")
def lower_faults(module: ir.Operation) -> None:
    """Call `castir_check` for each `cf.assert`, and `castir_check_stack` on recursion.

    Their last argument is an index into the module's attribute `castir.faults`.
    """
    survey = Survey(module)
    numbers = {fault: number for number, fault in enumerate(read_faults(module))}

    def number(error: str, message: str, function: str, location: ir.Location) -> AnyValue:
        file, line, _ = source_position(location) or ("", 0, 0)
        return constant(
            numbers.setdefault(Fault(error, message, function, file, line), len(numbers))
        )

    recursive = survey.recursive()
    for name, function in survey.defined.items():
        for op in function.find("cf.assert"):
            message = ir.StringAttr(op.attributes["msg"]).value_bytes.decode(errors="replace")
            with before(op):
                failure = number(_error_name(op), message, name, op.location)
                survey.call("castir_check", [op.operands[0], failure])
            op.erase()
        if name in recursive:
            fault = ("RecursionError", "maximum recursion depth exceeded", name)
            with ir.InsertionPoint.at_block_begin(function.entry), function.op.location:
                _guard_stack(survey, function, recursive, number(*fault, function.op.location))
    if numbers:
        rows = ([ir.StringAttr.get(str(item)) for item in fault] for fault in numbers)
        module.attributes[_TABLE] = ir.ArrayAttr.get([ir.ArrayAttr.get(row) for row in rows])


def _guard_stack(survey: Survey, function: Function, recursive: set[str], fault: AnyValue) -> None:
    """Have `function` take the stack's limit as an argument, since looking it up is slow."""
    index, old_type = ir.IndexType.get(), function_type(function.op)
    limit = function.entry.add_argument(index, function.op.location)
    survey.call("castir_check_stack", [limit, fault])
    # LLVM turns tail calls into loops, where the stack stands still: so the limit comes to it.
    nearer = add(limit, _LEAST_FRAME)
    for call in function.find("func.call"):
        if referent(call) in recursive:
            with before(call):
                types = [result.type for result in call.results]
                replace(call, _call_guarded(referent(call), [*call.operands, nearer], types))

    attributes = function.op.attributes
    if function.find("func.call_indirect"):
        # Such a call looks the limit up afresh, so as a loop it would never end.
        attributes["passthrough"] = ir.Attribute.parse('[["disable-tail-calls", "true"]]')
    with ir.InsertionPoint(function.op):
        outer = create("func.func", (), (), 1, **{key: attributes[key] for key in attributes})
    body = outer.regions[0].blocks.append(*old_type.inputs)
    with ir.InsertionPoint(body):
        operands = [*body.arguments, survey.call("castir_stack_limit", [], index).result]
        create("func.return", (), _call_guarded(function.name, operands, list(old_type.results)))
    if "arg_attrs" in attributes:
        del attributes["arg_attrs"]
    new_type = ir.FunctionType.get([*old_type.inputs, index], list(old_type.results))
    attributes["function_type"] = ir.TypeAttr.get(new_type)
    attributes["sym_name"] = ir.StringAttr.get(_GUARDED + function.name)
    attributes["sym_visibility"] = ir.StringAttr.get("private")


def _call_guarded(name: str, operands: list[Any], types: list[ir.Type]) -> list[AnyValue]:
    callee = ir.FlatSymbolRefAttr.get(_GUARDED + name)
    return list(create("func.call", types, operands, callee=callee).results)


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
