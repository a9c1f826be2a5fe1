"""Bufferization, and the lowerings that upstream has unsafe or only with a library."""

from collections.abc import Mapping

from mlir import ir

from castir._native.queries import find_ops, op_names, operands, types_in
from castir.casters.slots import AnyValue
from castir.passes.execution.survey import function_type, has_body, is_public
from castir.passes.execution.views import lower_expansions
from castir.passes.failures import PassError, where
from castir.passes.manager import register_pass, run_unverified
from castir.passes.plain.arithmetic import compare, select
from castir.passes.plain.arrays import shape_of, store
from castir.passes.plain.control import nest
from castir.passes.plain.emitting import before, emit, i64_attribute, materialize
from castir.passes.plain.footprint import scalar_size
from castir.passes.plain.reading import (
    Size,
    attribute,
    is_row_major,
    is_tensor,
    results,
    shaped_type,
)

_ONE_SHOT = (
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops"
    " function-boundary-type-conversion=identity-layout-map}"
)


def _has_type(module: ir.Operation, prefix: str) -> bool:
    return any(str(kind).startswith(prefix) for kind in types_in(module))


@register_pass("castir-bufferize")
def bufferize(module: ir.Operation) -> None:
    """Turn tensors into memrefs. The tensor arguments of public functions are never written."""
    passes: list[str] = []
    names = op_names(module)
    if _has_type(module, "tensor<"):
        for function in filter(is_public, find_ops(module, ["func.func"])):
            protect_arguments(function)
        passes += ["convert-elementwise-to-linalg", _ONE_SHOT]
        # Upstream would take an allocation out of a loop and leave its deallocation inside.
        if not any("dealloc" in name or "realloc" in name for name in names):
            passes.append("func.func(buffer-loop-hoisting)")
        passes += ["canonicalize", "cse"]
    if names & {"bufferization.clone", "bufferization.dealloc"}:
        passes += ["bufferization-lower-deallocations", "convert-bufferization-to-memref"]
    run_unverified(module, *passes)


def protect_arguments(function: ir.Operation) -> None:
    """Tell bufferization that it may not write the tensor arguments of `function`."""
    tensors = [is_tensor(kind) for kind in function_type(function).inputs]
    if not any(tensors) or not has_body(function):
        return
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
    """Rewrite the copies, expansions, switches and vector accesses that upstream lowers badly."""
    for kind in types_in(module):
        if reason := _obstacle(kind.maybe_downcast()):
            raise PassError(
                f"{kind} cannot be lowered: {reason}", at=find_ops(module, [], [kind])[0]
            )
    for copy in find_ops(module, ["memref.copy"]):
        with before(copy):
            _lower_copy(copy)
    lower_expansions(module)
    for switch in find_ops(module, ["scf.index_switch"]):
        with before(switch):
            _number_cases(switch)
    if _has_type(module, "vector<"):
        for access in find_ops(module, ["memref.load", "memref.store"]):
            _align_to_lanes(access, [*results(access), *operands(access)][0])


def _obstacle(kind: ir.Type) -> str:
    """Return why a type cannot be lowered, where upstream would abort rather than say so."""
    if isinstance(kind, ir.VectorType) and kind.scalable:
        return "scalable vectors are not supported"
    if isinstance(kind, ir.MemRefType | ir.UnrankedMemRefType):
        if not isinstance(kind.memory_space, ir.IntegerAttr | None):
            return "its memory space is not a number"
    if isinstance(kind, ir.MemRefType):
        try:
            kind.get_strides_and_offset()
        except RuntimeError:
            return "its layout has no strides; run the pass normalize-memrefs first"
    return ""


def _lower_copy(copy: ir.Operation) -> None:
    """Copy with loops where upstream would call `memrefCopy`, which goes byte by byte."""
    source, target = operands(copy)
    if not all(shaped_type(memref).has_rank for memref in (source, target)):
        return
    if is_row_major(source) and is_row_major(target):
        return

    def copy_element(at: Mapping[int, Size]) -> None:
        element = emit("memref.load", shaped_type(source).element_type, source, *at.values())
        store(element, target, *at.values())

    nest({axis: (0, size) for axis, size in enumerate(shape_of(source))}, copy_element)
    copy.erase()


def _number_cases(switch: ir.Operation) -> None:
    """Switch on the place of a case in the list, since upstream keeps only 32 bits of its value."""
    (value,), cases = operands(switch), list(attribute(switch, "cases"))
    place: Size = len(cases)
    for number, case in enumerate(cases):
        place = select(compare("eq", value, case), number, place)
    switch.operands[0] = materialize(place)
    switch.attributes["cases"] = ir.DenseI64ArrayAttr.get(list(range(len(cases))))


def _align_to_lanes(access: ir.Operation, value: AnyValue) -> None:
    # NumPy aligns an array to its scalars, and LLVM would assume the whole vector's size.
    if isinstance(value.type, ir.VectorType) and "alignment" not in access.attributes:
        size = scalar_size(ir.VectorType(value.type).element_type)
        access.attributes["alignment"] = i64_attribute(size)


@register_pass("castir-check-lowered")
def check_lowered(module: ir.Operation) -> None:
    """Report each kind of op that is not in the LLVM dialect, by name and line."""
    names = sorted(op_names(module))
    left = [name for name in names if not name.startswith(("llvm.", "builtin."))]
    lines = []
    for name in left or {"builtin.unrealized_conversion_cast"}.intersection(names):
        op = find_ops(module, [name])[0]
        types = dict.fromkeys(str(value.type) for value in (*op.operands, *op.results))
        lines.append(f"{where(op.location)}error: no pass lowers '{name}' on ({', '.join(types)})")
    if lines:
        advice = "lower them with passes=, or with ct.register_lowering"
        raise PassError("\n".join([f"the module has ops that cannot run; {advice}", *lines]))
