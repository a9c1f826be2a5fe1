"""A module's functions, and the means to add calls of external code."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mlir import ir

from castir._native.queries import find_ops
from castir.casters.slots import AnyValue
from castir.passes.plain.emitting import create


def symbol_name(op: ir.Operation) -> str:
    """Return the name that a function or a global defines."""
    return ir.StringAttr(op.attributes["sym_name"]).value


def referent(op: ir.Operation, attribute: str = "callee") -> str:
    """Return the name that a call, or another op's `attribute`, refers to."""
    return ir.FlatSymbolRefAttr(op.attributes[attribute]).value


def function_type(op: ir.Operation) -> ir.FunctionType:
    """Return the type of a `func.func`."""
    return ir.FunctionType(ir.TypeAttr(op.attributes["function_type"]).value)


def is_public(op: ir.Operation) -> bool:
    """Tell whether a symbol is visible outside its module."""
    attributes = op.attributes
    return (
        "sym_visibility" not in attributes
        or ir.StringAttr(attributes["sym_visibility"]).value == "public"
    )


def has_body(op: ir.Operation) -> bool:
    """Tell a function's definition from its declaration."""
    return len(op.regions[0].blocks) > 0


def top_level(module: ir.Operation, name: str) -> dict[str, ir.Operation]:
    """Return the module's symbols that are `name` ops."""
    ops = (op.operation for op in module.regions[0].blocks[0])
    return {symbol_name(op): op for op in ops if op.name == name}


class Function:
    """A function with a body."""

    def __init__(self, op: ir.Operation) -> None:
        self.op = op
        self.name = symbol_name(op)
        self.entry = op.regions[0].blocks[0]
        self.callees = {referent(call) for call in self.find("func.call")}

    def find(self, *names: str) -> list[ir.Operation]:
        """Return the ops in the function that have one of `names`."""
        return find_ops(self.op, names)


class Survey:
    """A module's functions, and who calls whom."""

    def __init__(self, module: ir.Operation) -> None:
        self.module = module
        functions = top_level(module, "func.func")
        self.defined = {name: Function(op) for name, op in functions.items() if has_body(op)}
        self.declared = {name: op for name, op in functions.items() if name not in self.defined}
        self.callers: defaultdict[str, list[str]] = defaultdict(list)
        for function in self.defined.values():
            for callee in function.callees:
                self.callers[callee].append(function.name)

    def find(self, *names: str) -> list[ir.Operation]:
        """Return the ops in the module that have one of `names`."""
        return find_ops(self.module, names)

    def with_callers(self, names: Iterable[str]) -> set[str]:
        """Return `names` and all the functions that call them, directly or not."""
        found = set(names)
        waiting = list(found)
        while waiting:
            new = set(self.callers[waiting.pop()]) - found
            found |= new
            waiting += new
        return found

    def recursive(self) -> set[str]:
        """Return the functions whose calls may nest without end."""
        open_calls = {
            name: len(f.callees & self.defined.keys()) + bool(f.find("func.call_indirect"))
            for name, f in self.defined.items()
        }
        ended = [name for name, count in open_calls.items() if not count]
        while ended:
            for caller in self.callers[ended.pop()]:
                open_calls[caller] -= 1
                if not open_calls[caller]:
                    ended.append(caller)
        return {name for name, count in open_calls.items() if count}

    def call(self, name: str, operands: Sequence[AnyValue], *results: ir.Type) -> ir.Operation:
        """Call an external function at the insertion point, and declare it if need be."""
        if name not in self.declared:
            signature = ir.FunctionType.get([value.type for value in operands], list(results))
            attributes = {
                "sym_name": ir.StringAttr.get(name),
                "sym_visibility": ir.StringAttr.get("private"),
                "function_type": ir.TypeAttr.get(signature),
            }
            with ir.InsertionPoint(self.module.regions[0].blocks[0]):
                self.declared[name] = create("func.func", (), (), 1, **attributes).operation
        return create("func.call", results, operands, callee=ir.FlatSymbolRefAttr.get(name))
