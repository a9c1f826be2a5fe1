"""The globals of a module: their total size, and writes to the read-only ones."""

from collections import defaultdict
from collections.abc import Collection

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.execution.aliases import Aliases
from castir.passes.execution.survey import Survey, referent, top_level
from castir.passes.failures import PassError
from castir.passes.plain.arithmetic import compare, subtract
from castir.passes.plain.arrays import address_of
from castir.passes.plain.control import require
from castir.passes.plain.emitting import before
from castir.passes.plain.footprint import static_bytes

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


def guard_constants(survey: Survey, callbacks: Collection[str]) -> dict[str, set[int]]:
    """Make a write to a constant global a fault; the hardware would end the process.

    Return what may be views of one: the results of each function, and the arguments of each
    callback.
    """
    globals_ = top_level(survey.module, "memref.global")
    waiting: list[tuple[str, AnyValue, ir.Operation]] = [
        (function.name, op.result, op)
        for function in survey.defined.values()
        for op in function.find("memref.get_global")
        if "constant" in globals_[referent(op, "name")].attributes
    ]
    if not waiting:
        return {}
    aliases = Aliases(survey)
    views: dict[str, set[int]] = defaultdict(set)
    seen: set[tuple[AnyValue, str]] = set()
    writes: dict[tuple[ir.Operation, int, str], ir.Operation] = {}
    while waiting:
        name, value, getter = waiting.pop()
        symbol = referent(getter, "name")
        if (ir.Value(value), symbol) in seen:
            continue
        seen.add((ir.Value(value), symbol))
        fate = aliases.fate(value)
        is_lost = fate.escapes
        for op, place in fate.writes:
            if op.name != "func.call":
                # Operand 0 of a store is the value, in a memref of memrefs.
                if op.name.startswith(("memref.", "vector.")) and (op.name, place) != (
                    "memref.store",
                    0,
                ):
                    writes[op, place, symbol] = getter
            elif (callee := referent(op)) in survey.defined:
                if aliases.arguments[callee][place].written:
                    waiting.append((callee, survey.defined[callee].entry.arguments[place], getter))
            elif callee in callbacks:
                views[callee].add(place)
            else:
                is_lost = True
        # Writes that cannot be followed do no harm in ordinary memory.
        if is_lost and "constant" in globals_[symbol].attributes:
            del globals_[symbol].attributes["constant"]
        if isinstance(value.owner, ir.Block):
            continue  # The caller's own analysis follows what comes back from a call.
        views[name] |= fate.returned
        waiting += [
            (caller, call.results[index], getter)
            for index in fate.returned
            for caller in survey.callers[name]
            for call in survey.defined[caller].find("func.call")
            if referent(call) == name
        ]
    for (op, place, _), getter in writes.items():
        with before(op):
            _require_outside(op.operands[place], getter)
    return views


def _require_outside(target: AnyValue, getter: ir.Operation) -> None:
    kind = ir.MemRefType(getter.result.type)
    constant = getter.clone().result
    distance = subtract(address_of(target), address_of(constant))
    is_outside = compare("uge", distance, static_bytes(kind))
    require(is_outside, ValueError, "cannot write to a constant array, which is read-only; copy it")
