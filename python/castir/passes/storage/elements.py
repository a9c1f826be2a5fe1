"""The stored form of each type, and the loads and stores that convert to and from it."""

from typing import Any

from mlir import ir

from castir.builder.mlir_types import DTYPE_ATTRIBUTE
from castir.casters.slots import AnyValue
from castir.dialect.ops import element_of, with_element
from castir.dialect.types import BlockType, ElementType, PackedType
from castir.passes.conversion import TypeConversion, cast
from castir.passes.failures import PassError
from castir.passes.plain.arithmetic import compare
from castir.passes.plain.emitting import copy_op, create, emit
from castir.passes.storage import views
from castir.passes.storage.views import gains_axis
from castir.passes.typed_ops import emit_like, resize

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


def is_sub_byte(element: Any) -> bool:
    return isinstance(element, ir.IntegerType | ir.FloatType) and element.width < 8


@TypeConversion
def storage(old: Any) -> ir.Type | None:
    if isinstance(old, ElementType):
        return bytes_type(old)
    if not isinstance(old, ir.MemRefType | ir.UnrankedMemRefType):
        return None
    element = storage.convert(old.element_type)
    lanes = None
    if isinstance(element, ir.VectorType) and element.rank == 1 and not element.scalable:
        lanes, element = element.shape[0], element.element_type
    if is_sub_byte(element):
        element = ir.IntegerType.get_signless(8)
    if lanes is None or isinstance(old, ir.UnrankedMemRefType):
        return with_element(old, element)
    return views.with_last_axis(old, lanes, element)


views.add_patterns(storage)


def to_bytes(value: AnyValue) -> Any:
    element = element_of(value.type)
    if not is_sub_byte(element):
        return value
    bits = ir.IntegerType.get_signless(element.width)
    if isinstance(element, ir.FloatType):
        value = emit_like("arith.bitcast", value, bits)
    return resize(cast(value, with_element(value.type, bits)), 8)


def from_bytes(stored: AnyValue, wanted: ir.Type, memref: AnyValue) -> Any:
    element = element_of(wanted)
    if not is_sub_byte(element):
        return stored
    if element == ir.IntegerType.get_signless(1) and _holds_bools(memref):
        return compare("ne", stored, 0)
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


@storage.pattern(*_ACCESSES)
def _access(op: Any, *converted: Any) -> Any:
    name, operands = op.operation.name, [*converted]
    memref_at, elements_at = _ACCESSES[name]
    memref = op.operands[memref_at]
    if not isinstance(memref.type, ir.MemRefType):
        return NotImplemented
    if elements_at == "padding":
        elements_at = 1 + memref.type.rank
    if isinstance(elements_at, int):
        operands[elements_at] = to_bytes(operands[elements_at])
    wanted = [storage.convert(result.type) for result in op.results]
    stored = [with_element(t, operands[memref_at].type.element_type) for t in wanted]
    if not gains_axis(memref.type, operands[memref_at].type):
        results = copy_op(op, operands, stored)
    elif name in _WHOLE_ELEMENT:
        access = "vector.load" if wanted else "vector.store"
        results = [*create(access, stored, [*operands, 0]).results]
    else:
        raise PassError(f"{name} cannot access {memref.type}; use memref.load or store", at=op)
    return [from_bytes(*pair, memref) for pair in zip(results, wanted, strict=True)]
