"""From MLIR types to value types, and the casters that type upstream's values in a Context."""

import contextlib
from typing import Any

from mlir import ir

from castir.builder import scalars
from castir.builder.memref import MemRef
from castir.builder.scope import UPSTREAM, Watch, active
from castir.builder.tensor import Tensor
from castir.builder.value_types import DYNAMIC, STRIDED, Foreign, Shaped
from castir.builder.vector import Vector
from castir.casters import builtin_values
from castir.casters.slots import AnyValue
from castir.dtypes import dtype
from castir.errors import DTypeError

DTYPE_ATTRIBUTE = "castir.dtype"


def read_type(mlir_type: ir.Type, sign: object = None, *, signed: bool = False) -> Any:
    """Return the value type of the values of `mlir_type`.

    A signless integer takes the dtype `sign`. Without one its sign is unknown, unless `signed`
    says to read it as `ct.dtype` does. That also reads `ui8` as `ct.u8`, which is `i8` in the IR.
    """
    for upstream, container in _CONTAINERS:
        if isinstance(mlir_type, upstream) or mlir_type.typeid == upstream.static_typeid:
            return _read_shaped(upstream(mlir_type), container, sign, signed)
    return _read_element(mlir_type, sign, signed)


_CONTAINERS: tuple[tuple[Any, Any], ...] = (
    (ir.MemRefType, MemRef),
    (ir.RankedTensorType, Tensor),
    (ir.VectorType, Vector),
)
_INDEX, _INTEGER = ir.IndexType.static_typeid, ir.IntegerType.static_typeid


def _read_element(mlir_type: ir.Type, sign: object, signed: bool) -> Any:
    typeid = mlir_type.typeid
    if typeid == _INDEX:
        return scalars.index
    if typeid == _INTEGER:
        integer = ir.IntegerType(mlir_type)
        if not integer.is_signless and not signed:
            return Foreign(mlir_type)  # arith has no ops on it.
        if sign is not None:
            element = scalars.scalar_class(dtype(sign))
            if scalars.kind_of(element) not in "biu" or scalars.bits_of(element) != integer.width:
                raise DTypeError(f"a value of type {mlir_type} cannot hold {dtype(sign)}")
            return element
        if not signed and integer.width > 1:
            return scalars.signless(integer.width)
    try:
        found = dtype(mlir_type)
    except DTypeError:
        if typeid == _INTEGER and integer.is_signless:
            return scalars.signless(integer.width)
        return Foreign(mlir_type)
    return scalars.scalar_class(found)


def _read_shaped(shaped: Any, container: Any, sign: object, signed: bool) -> Any:
    element = _read_element(shaped.element_type, sign, signed)
    if isinstance(element, Foreign) and isinstance(element.type, ir.Type):
        return Foreign(shaped)
    if container is Vector and shaped.scalable:
        return Foreign(shaped)
    dims = tuple(None if size == DYNAMIC else size for size in shaped.shape)
    plain = Shaped(container, element, dims)
    if container is MemRef:
        if shaped.memory_space is None and ir.AffineMapAttr.static_typeid == shaped.layout.typeid:
            identity = ir.AffineMap.get_identity(len(dims), shaped.context)
            if shaped.affine_map == identity:
                return plain
        strided = Shaped(MemRef, element, dims, STRIDED)
        if strided._mlir_type(shaped.context) == shaped:
            return strided
    elif container is Vector or shaped.encoding is None:
        return plain
    return Shaped(container, element, dims, shaped)


def _recorded_sign(plain: AnyValue) -> str | None:
    """Return the dtype that a function's argument has in its `castir.dtype` attribute."""
    if not isinstance(plain, ir.BlockArgument):
        return None
    block = plain.owner
    attributes: Any = block.owner.attributes
    if "arg_attrs" not in attributes or block != block.region.blocks[0]:
        return None
    own = attributes["arg_attrs"][plain.arg_number]
    return own[DTYPE_ATTRIBUTE].value if DTYPE_ATTRIBUTE in own else None


def cast_value(plain: AnyValue) -> Any:
    """Give castir's class to a value that upstream returns in a Context."""
    context = plain.context
    mlir_type = plain.type
    value_type = context.cache.get(mlir_type)
    if value_type is None:
        value_type = context.cache[mlir_type] = read_type(mlir_type)
    if isinstance(value_type, Foreign):
        return plain
    element = getattr(value_type, "element", value_type)
    if scalars.kind_of(element) in "?b" and (sign := _recorded_sign(plain)):
        with contextlib.suppress(DTypeError):  # Compiling reports an attribute that does not fit.
            value_type = read_type(mlir_type, sign)
    builder = active.builder
    if builder is None or builder.context is not context or not isinstance(plain, ir.OpResult):
        return value_type._wrap(plain, UPSTREAM)
    owner = plain.owner
    builder._locate(owner)
    return value_type._wrap(plain, Watch(owner, keep=builder.module))


builtin_values.caster = cast_value
