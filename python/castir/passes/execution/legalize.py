"""Bufferization, and the lowerings that upstream has inexact, unsafe or only with a library."""

from mlir import ir

from castir.passes.execution.survey import (
    Function,
    Survey,
    Value,
    emit,
    function_type,
    integer,
    is_public,
    is_tensor,
    ops_by_name,
    scalar_size,
    where,
)
from castir.passes.failures import PassError
from castir.passes.manager import Runner, plan, register_pass

_ONE_SHOT = (
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops"
    " function-boundary-type-conversion=identity-layout-map}"
)
_SOURCES_OF_TENSORS = ("arith.constant", "ub.poison")


@register_pass("castir-bufferize")
def bufferize(module: ir.Operation) -> None:
    """Turn tensors into memrefs. The tensor arguments of public functions are never written."""
    ops = ops_by_name(module)
    has_tensors = any(name.startswith(("tensor.", "bufferization.")) for name in ops) or any(
        is_tensor(op.result.type) for name in _SOURCES_OF_TENSORS for op in ops[name]
    )
    for function in ops["func.func"]:
        signature = function_type(function)
        tensors = [is_tensor(kind) for kind in signature.inputs]
        has_tensors = has_tensors or any(tensors) or any(map(is_tensor, signature.results))
        if any(tensors) and is_public(function):
            _protect_arguments(function, tensors)
    if not has_tensors:
        return
    passes = ["convert-elementwise-to-linalg", _ONE_SHOT]
    # Upstream would take an allocation out of a loop and leave its deallocation inside.
    if not any("dealloc" in name or "realloc" in name for name in ops):
        passes.append("func.func(buffer-loop-hoisting)")
    passes += ["bufferization-lower-deallocations", "convert-bufferization-to-memref"]
    Runner(verify=False).run(module, plan([*passes, "canonicalize", "cse"], module.name))


def _protect_arguments(function: ir.Operation, tensors: list[bool]) -> None:
    rows: list[dict[str, ir.Attribute]] = [{} for _ in tensors]
    if "arg_attrs" in function.attributes:
        old = map(ir.DictAttr, ir.ArrayAttr(function.attributes["arg_attrs"]))
        rows = [{row[i].name: row[i].attr for i in range(len(row))} for row in old]
    for row, is_protected in zip(rows, tensors, strict=True):
        if is_protected:
            row["bufferization.writable"] = ir.BoolAttr.get(False)
    function.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(row) for row in rows])


@register_pass("castir-legalize")
def legalize(module: ir.Operation) -> None:
    """Lower strided copies and `math.expm1`, and let vectors in memrefs be unaligned."""
    survey = Survey(module)
    for function in survey.defined.values():
        for copy in function.ops["memref.copy"]:
            with ir.InsertionPoint(copy), copy.location:
                _lower_copy(copy)
        for op in function.ops["math.expm1"]:
            with ir.InsertionPoint(op), op.location:
                op.result.replace_all_uses_with(_expm1(survey, op.operands[0]))
            op.erase()
        _relax_alignment(function)


def _lower_copy(copy: ir.Operation) -> None:
    """Copy with loops where upstream would call `memrefCopy`, which goes byte by byte."""
    source, target = copy.operands
    if not (isinstance(source.type, ir.MemRefType) and isinstance(target.type, ir.MemRefType)):
        return
    kinds = [ir.MemRefType(memref.type) for memref in (source, target)]
    if all(isinstance(kind.layout, ir.AffineMapAttr) for kind in kinds) and all(
        kind.affine_map == ir.AffineMap.get_identity(kind.rank) for kind in kinds
    ):
        return
    index = ir.IndexType.get()
    zero, one = integer(0), integer(1)
    sizes = [emit("memref.dim", index, source, integer(axis)) for axis in range(kinds[0].rank)]
    place, indices = ir.InsertionPoint(copy), []
    for size in sizes:
        loop = ir.Operation.create("scf.for", operands=[zero, size, one], regions=1, ip=place)
        body = loop.regions[0].blocks.append(index)
        indices.append(body.arguments[0])
        place = ir.InsertionPoint(ir.Operation.create("scf.yield", ip=ir.InsertionPoint(body)))
    with place:
        element = emit("memref.load", kinds[0].element_type, source, *indices)
        store = ir.Operation.create("memref.store", operands=[element, target, *indices])
    for op in (element.owner, store):
        _align_to_lanes(op.operation, element)
    copy.erase()


def _expm1(survey: Survey, x: Value) -> Value:
    """Call the C library: upstream's `exp(x) - 1` has no correct digit near zero."""
    kind = x.type
    if isinstance(kind, ir.VectorType):
        vector = ir.VectorType(kind)
        count = 1
        for size in vector.shape:
            count *= size
        lanes = ir.Operation.create("vector.to_elements", [vector.element_type] * count, [x])
        return emit("vector.from_elements", kind, *(_expm1(survey, y) for y in lanes.results))
    if scalar_size(kind) < 4:
        return emit("arith.truncf", kind, _expm1(survey, emit("arith.extf", ir.F32Type.get(), x)))
    name = {4: "expm1f", 8: "expm1"}.get(scalar_size(kind), "expm1l")
    return survey.call(name, [x], kind).result


def _relax_alignment(function: Function) -> None:
    for load in function.ops["memref.load"]:
        _align_to_lanes(load, load.result)
    for store in function.ops["memref.store"]:
        _align_to_lanes(store, store.operands[0])


def _align_to_lanes(access: ir.Operation, value: Value) -> None:
    # NumPy aligns an array to its scalars, and LLVM would assume the whole vector's size.
    if isinstance(value.type, ir.VectorType) and "alignment" not in access.attributes:
        size = scalar_size(ir.VectorType(value.type).element_type)
        access.attributes["alignment"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), size)


@register_pass("castir-check-lowered")
def check_lowered(module: ir.Operation) -> None:
    """Report each kind of op that is not in the LLVM dialect, by name and line."""
    ops = ops_by_name(module)
    left = [name for name in ops if not name.startswith(("llvm.", "builtin."))]
    lines = []
    for name in left or ops.keys() & {"builtin.unrealized_conversion_cast"}:
        op = ops[name][0]
        types = dict.fromkeys(str(value.type) for value in (*op.operands, *op.results))
        lines.append(f"{where(op)}error: no pass lowers '{name}' on ({', '.join(types)})")
    if lines:
        advice = "lower them with passes=, or with ct.register_lowering"
        raise PassError("\n".join([f"the module has ops that cannot run; {advice}", *lines]))
