"""The globals of a module: their total size, and where the read-only ones may turn up."""

from collections import defaultdict

from mlir import ir

from castir.passes.execution.aliases import Aliases
from castir.passes.execution.survey import Survey, referent, static_bytes, top_level
from castir.passes.failures import PassError

MOST_BYTES = 2_000_000_000  # Code reaches its data by 32-bit offsets.


def _global_types(module: ir.Operation) -> list[tuple[ir.Operation, ir.MemRefType]]:
    ops = top_level(module, "memref.global").values()
    return [(op, ir.MemRefType(ir.TypeAttr(op.attributes["type"]).value)) for op in ops]


def check_globals_fit(module: ir.Operation) -> None:
    """Refuse a module whose globals are too large to load."""
    total = 0
    for op, kind in _global_types(module):
        total += static_bytes(kind)
        if total > MOST_BYTES:
            limit = f"the module's globals and constants exceed {MOST_BYTES:,} bytes"
            raise PassError(f"{limit}; pass the largest as arguments", at=op)


def keeps_buffers(module: ir.Operation) -> bool:
    """Tell whether a global can hold a buffer from one call to the next."""
    return any("memref<" in str(kind.element_type) for _, kind in _global_types(module))


def follow_constants(survey: Survey) -> dict[str, set[int]]:
    """Return the results of each function that may be views of a constant global.

    A write to read-only memory would end the process. So a sure write is an error, and a constant
    that only may be written is put in ordinary memory.
    """
    globals_ = top_level(survey.module, "memref.global")
    waiting = [
        (function.name, op.result, globals_[referent(op, "name")])
        for function in survey.defined.values()
        for op in function.find("memref.get_global")
        if "constant" in globals_[referent(op, "name")].attributes
    ]
    if not waiting:
        return {}
    aliases = Aliases(survey)
    results: dict[str, set[int]] = defaultdict(set)
    seen = set()
    while waiting:
        name, value, origin = waiting.pop()
        fate = aliases.fate(value)
        if fate.written and "constant" in origin.attributes:
            if (
                all(op.name.startswith(("memref.", "vector.")) for op in fate.users)
                and not fate.escapes
            ):
                message = f"{name} writes to a constant array; copy it first"
                raise PassError(message, at=value.owner.operation)
            del origin.attributes["constant"]
        for index in fate.returned:
            results[name].add(index)
            if (name, index, origin) not in seen:
                seen.add((name, index, origin))
                waiting += [
                    (caller, call.results[index], origin)
                    for caller in survey.callers[name]
                    for call in survey.defined[caller].find("func.call")
                    if referent(call) == name
                ]
    return results
