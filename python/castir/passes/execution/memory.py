"""Decides where each buffer lives and when it dies.

The runtime keeps a list of a call's live heap buffers, and frees what is left of it at the end.
So this pass needs no ownership analysis to be safe: it only has memory come back early.
"""

from mlir import ir

from castir.passes.execution.aliases import Aliases, Fate
from castir.passes.execution.survey import Function, Survey
from castir.passes.manager import register_pass
from castir.passes.plain.arithmetic import compare, compare_floats
from castir.passes.plain.arrays import address_of
from castir.passes.plain.control import require
from castir.passes.plain.emitting import before, create, emit, float_constant, integer_type, replace
from castir.passes.plain.footprint import static_bytes
from castir.passes.plain.reading import ancestors, is_memref, results

# The most bytes that go on the stack: for one op of each kind, and for one function.
_STACK_LIMITS = {"memref.alloca": 32 << 10, "memref.alloc": 1 << 10}
_FRAME_LIMIT = 64 << 10
_LARGEST = 2.0**62
_LOOPS = ("scf.for", "scf.while")


@register_pass("castir-manage-memory")
def manage_memory(module: ir.Operation) -> None:
    """Put small buffers on the stack and the rest on the heap, checked and freed after use."""
    survey = Survey(module)
    if not survey.find(*_STACK_LIMITS) and not survey.declared:
        return
    aliases = Aliases(survey)
    stores_memrefs = any(is_memref(store.operands[0]) for store in survey.find("memref.store"))
    can_release = not stores_memrefs and not survey.find("llvm.inttoptr")
    for function in survey.defined.values():
        outliving = _place_buffers(function, aliases)
        calls = function.find("func.call", "func.call_indirect")
        outliving += [call for call in calls if any(map(is_memref, call.results))]
        if outliving and can_release:
            _release_in_scopes(survey, function, outliving)


def _place_buffers(function: Function, aliases: Aliases) -> list[ir.Operation]:
    """Place the function's buffers, and return those that may outlive their block."""
    outliving = []
    room = _FRAME_LIMIT
    for op in function.find(*_STACK_LIMITS):
        name, limit = op.name, _STACK_LIMITS[op.name]
        kind = ir.MemRefType(op.result.type)
        fate = aliases.fate(op.result)
        last_use = _last_use(op, fate)
        size = static_bytes(kind)
        # Raw addresses of an alloca are good until its function returns.
        is_local = last_use is not None or (name == "memref.alloca" and _stays_inside(op, fate))
        if is_local and kind.has_static_shape and not op.operands and size <= min(limit, room):
            room -= size
            with ir.InsertionPoint.at_block_begin(function.entry):
                _replace(op, "memref.alloca")
            continue
        with before(op):
            _check_size(op, size)
            buffer = _replace(op, "memref.alloc")
        with ir.InsertionPoint.after(buffer), buffer.location:
            allocated = compare("ne", address_of(buffer.result), 0)
            require(allocated, MemoryError, f"cannot allocate memory for a {kind}")
        if last_use is None or not fate.users:
            outliving.append(buffer)
        else:
            with ir.InsertionPoint.after(last_use), buffer.location:
                create("memref.dealloc", (), [buffer.result])
    return outliving


def _replace(op: ir.Operation, name: str) -> ir.Operation:
    attributes = {key: op.attributes[key] for key in op.attributes}
    new = ir.Operation.create(name, [op.result.type], op.operands, attributes, loc=op.location)
    replace(op, results(new))
    return new.operation


def _last_use(op: ir.Operation, fate: Fate) -> ir.Operation | None:
    """Return the op of the same block after which the buffer is dead, if there is one."""
    if fate.freed or fate.escapes or fate.returned:
        return None
    block, last = op.block, op
    for user in fate.users:
        holder = next((outer for outer in ancestors(user) if outer.block == block), None)
        if holder is None:
            return None
        if last.is_before_in_block(holder):
            last = holder
    return None if last == block.operations[-1].operation else last


def _stays_inside(op: ir.Operation, fate: Fate) -> bool:
    """Tell whether an op runs once for each call of its function, and is not returned."""
    function = op.parent
    in_entry = function is not None and function.name == "func.func"
    return in_entry and op.block == op.block.region.blocks[0] and not (fate.returned or fate.freed)


def _check_size(op: ir.Operation, known: int) -> None:
    kind = ir.MemRefType(op.result.type)
    sizes = list(op.operands)[: sum(size < 0 for size in kind.shape)]
    if not sizes and known < _LARGEST:
        return
    f64, i64 = ir.F64Type.get(), integer_type(64)

    # In floats, the product cannot wrap round.
    total = float_constant(min(known, _LARGEST), f64)
    for size in sizes:
        is_valid = compare("sge", size, 0)
        require(is_valid, ValueError, "negative dimensions are not allowed")
        factor = emit("arith.sitofp", f64, emit("arith.index_cast", i64, size))
        total = emit("arith.mulf", f64, total, factor)
    fits = compare_floats("olt", total, float_constant(_LARGEST, f64))
    require(fits, MemoryError, f"cannot allocate memory for a {kind}: its size overflows")


def _release_in_scopes(survey: Survey, function: Function, sources: list[ir.Operation]) -> None:
    """End each iteration, and the function, by freeing the new buffers that it does not pass on."""
    loops = {outer: None for op in sources for outer in ancestors(op) if outer.name in _LOOPS}
    scopes = [
        (ir.InsertionPoint(loop), [loop.regions[-1].blocks[0].operations[-1].operation])
        for loop in loops
    ]
    if survey.callers[function.name]:
        start = ir.InsertionPoint.at_block_begin(function.entry)
        scopes.append((start, function.find("func.return")))
    for start, ends in scopes:
        with start:
            mark = survey.call("castir_mark", [], ir.IndexType.get()).result
        for end in ends:
            with before(end):
                for memref in filter(is_memref, end.operands):
                    survey.call("castir_keep", [mark, address_of(memref)])
                survey.call("castir_release", [mark])
