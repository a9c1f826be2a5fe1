"""`castir-lower-storage`: gives memrefs the layout of NumPy's arrays.

A bool or sub-byte element takes a byte. An element of several bytes or lanes, which LLVM would pad
and align, becomes a last axis.
"""

from typing import Any

from mlir import ir

from castir._native import rewrite as native
from castir.builder.mlir_types import DTYPE_ATTRIBUTE
from castir.builder.scope import Scope, current_scope
from castir.casters.slots import AnyValue
from castir.dialect.ops import element_of, with_element
from castir.dialect.types import BlockType, ElementType, PackedType
from castir.dtypes import dtype
from castir.passes import storage_views
from castir.passes.conversion import TypeConversion, cast
from castir.passes.failures import PassError
from castir.passes.manager import register_pass, run_passes
from castir.passes.raw_ops import copy_op, emit, emit_like, index_constant, load_dialects, resize
from castir.passes.storage_views import gains_axis

# For each access, the position of the memref, and of the operand that holds elements, if any.
_ACCESSES = {
    "memref.load": (0, None),
    "memref.store": (1, 0),
    "affine.load": (0, None),
    "affine.store": (1, 0),
    "affine.vector_load": (0, None),
    "affine.vector_store": (1, 0),
    "vector.load": (0, None),
    "vector.store": (1, 0),
    "vector.maskedload": (0, -1),
    "vector.maskedstore": (0, -1),
    "vector.expandload": (0, -1),
    "vector.compressstore": (0, -1),
    "vector.gather": (0, -1),
    "vector.scatter": (0, -1),
    "vector.transfer_read": (0, "padding"),
    "vector.transfer_write": (1, 0),
}
# Upstream's passes that rewrite ops which have no form on the stored types.
_SIMPLIFIERS = {
    "vector.mask": "func.func(lower-vector-mask)",
    "memref.realloc": "expand-realloc",
    "memref.reshape": "memref-expand",
}
_WHOLE_ELEMENT = ("memref.load", "memref.store", "vector.load", "vector.store")


def bytes_type(element: ElementType) -> ir.Type:
    """Return the `i8`, or the vector of them, that holds a value of one of castir's types."""
    bits = 8
    if isinstance(element, PackedType):
        bits = element.lanes * element.element_type.width
    elif isinstance(element, BlockType):
        bits = element.size * element.element_type.width + element.scale_type.width
    byte = ir.IntegerType.get_signless(8, element.context)
    return byte if bits == 8 else ir.VectorType.get([bits // 8], byte)


def _is_sub_byte(element: Any) -> bool:
    return isinstance(element, ir.IntegerType | ir.FloatType) and element.width < 8


@TypeConversion
def _storage(old: Any) -> ir.Type | None:
    if isinstance(old, ElementType):
        return bytes_type(old)
    if not isinstance(old, ir.MemRefType | ir.UnrankedMemRefType):
        return None
    element = _storage.convert(old.element_type)
    lanes = None
    if isinstance(element, ir.VectorType) and element.rank == 1 and not element.scalable:
        lanes, element = element.shape[0], element.element_type
    if _is_sub_byte(element):
        element = ir.IntegerType.get_signless(8)
    if lanes is None or isinstance(old, ir.UnrankedMemRefType):
        return with_element(old, element)
    return storage_views.with_last_axis(old, lanes, element)


storage_views.add_patterns(_storage)


@register_pass("castir-lower-storage")
def lower_storage(module: ir.Operation) -> None:
    """Keep bool, sub-byte and castir elements in bytes, as NumPy does. It follows bufferization."""
    with module.context, module.location:
        changes = _storage.changes(module)
        if not changes:
            return
        load_dialects(module.context, "arith", "memref", "vector")
        if passes := [name for op, name in _SIMPLIFIERS.items() if native.find_ops(module, [op])]:
            run_passes(module, *passes, verify=False, reproducer=False)
        memrefs = [old for old in changes if isinstance(old.maybe_downcast(), ir.MemRefType)]
        if native.find_ops(module, ["linalg.*"]):
            for op in native.find_ops(module, types=memrefs):
                if op.name.startswith("linalg."):
                    _prepare_linalg(op)
            for op in native.find_ops(module, types=memrefs):
                if op.name == "linalg.generic":
                    _store_bytes_in_body(op)
        _storage(module)
        for function in native.find_ops(module, ["func.func"]):
            _forget_narrow_dtypes(function)


def _forget_narrow_dtypes(function: Any) -> None:
    """Drop the sub-byte dtypes that are noted on memrefs which now hold bytes."""
    signature = function.attributes["function_type"].value
    for name, types in (("arg_attrs", signature.inputs), ("res_attrs", signature.results)):
        if name not in function.attributes:
            continue
        notes = [{entry.name: entry.attr for entry in each} for each in function.attributes[name]]
        for note, noted_type in zip(notes, types, strict=True):
            is_memref = isinstance(noted_type, ir.MemRefType | ir.UnrankedMemRefType)
            if (
                is_memref
                and DTYPE_ATTRIBUTE in note
                and dtype(note[DTYPE_ATTRIBUTE].value).bits < 8
            ):
                del note[DTYPE_ATTRIBUTE]
        function.attributes[name] = ir.ArrayAttr.get([*map(ir.DictAttr.get, notes)])


def _to_bytes(value: AnyValue) -> Any:
    element = element_of(value.type)
    if not _is_sub_byte(element):
        return value
    bits = ir.IntegerType.get_signless(element.width)
    if isinstance(element, ir.FloatType):
        value = emit_like("arith.bitcast", value, bits)
    return resize(cast(value, with_element(value.type, bits)), 8)


def _from_bytes(stored: AnyValue, wanted: ir.Type, memref: AnyValue) -> Any:
    element = element_of(wanted)
    if not _is_sub_byte(element):
        return stored
    if element == ir.IntegerType.get_signless(1) and _holds_bools(memref):
        zero: ir.Attribute = ir.IntegerAttr.get(element_of(stored.type), 0)
        if isinstance(stored.type, ir.VectorType):
            zero = ir.DenseElementsAttr.get_splat(stored.type, zero)
        zeros = emit("arith.constant", stored.type, value=zero)
        return emit("arith.cmpi", wanted, stored, zeros, predicate="1 : i64")
    # ml_dtypes leaves the upper bits unspecified.
    bits = resize(stored, element.width)
    if isinstance(element, ir.FloatType):
        return emit("arith.bitcast", wanted, bits)
    return cast(bits, wanted)


def _holds_bools(memref: Any) -> bool:
    """Tell bool, where any non-zero byte is true, from a one-bit integer that a function takes."""
    while not isinstance(owner := ir.Value(memref).owner, ir.Block):
        if not owner.operands or not isinstance(owner.operands[0].type, ir.ShapedType):
            return True
        memref = owner.operands[0]
    arguments = owner.owner.attributes.get("arg_attrs")
    if arguments is None or owner != owner.region.blocks[0]:
        return True
    attributes = arguments[ir.BlockArgument(memref).arg_number]
    return DTYPE_ATTRIBUTE not in attributes or "int1" not in attributes[DTYPE_ATTRIBUTE].value


@_storage.pattern(*_ACCESSES)
def _access(op: Any, *converted: Any) -> Any:
    name, operands = op.operation.name, [*converted]
    memref_at, elements_at = _ACCESSES[name]
    memref = op.operands[memref_at]
    if not isinstance(memref.type, ir.MemRefType):
        return NotImplemented
    if elements_at == "padding":
        elements_at = 1 + memref.type.rank
    if isinstance(elements_at, int):
        operands[elements_at] = _to_bytes(operands[elements_at])
    wanted = [_storage.convert(result.type) for result in op.results]
    stored = [with_element(t, operands[memref_at].type.element_type) for t in wanted]
    if not gains_axis(memref.type, operands[memref_at].type):
        results = copy_op(op, operands, stored)
    elif name in _WHOLE_ELEMENT:
        access = "vector.load" if wanted else "vector.store"
        results = [*current_scope().emit(access, stored, [*operands, index_constant(0)]).results]
    else:
        raise PassError(f"{name} cannot access {memref.type}; use memref.load or store", at=op)
    return [_from_bytes(*pair, memref) for pair in zip(results, wanted, strict=True)]


def _prepare_linalg(op: ir.Operation) -> None:
    if any(gains_axis(value.type, _storage.convert(value.type)) for value in op.operands) or (
        op.name != "linalg.generic" and not native.generalize(op)
    ):
        native.linalg_to_loops(op)


def _store_bytes_in_body(op: ir.Operation) -> None:
    """Make the body of a linalg.generic take and yield bytes for its sub-byte memrefs."""
    body = op.regions[0].blocks[0]
    terminator = body.operations[len(body.operations) - 1]
    with Scope.before(body.operations[0]):
        for operand, argument in zip(op.operands, body.arguments, strict=True):
            element = argument.type
            if isinstance(operand.type, ir.MemRefType) and _is_sub_byte(element):
                uses = [(use.owner, use.operand_number) for use in argument.uses]
                argument.set_type(ir.IntegerType.get_signless(8))
                value = _from_bytes(argument, element, operand)
                for user, position in uses:
                    user.operands[position] = value
    with Scope.before(terminator):
        for position, value in enumerate([*terminator.operands]):
            terminator.operands[position] = _to_bytes(value)
