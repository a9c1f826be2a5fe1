"""NumPy values as MLIR attributes, and back, bit for bit."""

import math
from typing import Any

import numpy as np
from mlir import ir

from castir import dtypes
from castir._native import constants as native
from castir.bridge import storage
from castir.bridge.arrays import (
    Array,
    as_array,
    convert,
    element_shape,
    natural_dtype,
    plain_range,
)
from castir.bridge.types import make_type
from castir.dialect.types import current_context
from castir.dtypes import SCALARS, DType
from castir.dtypes.core import BY_SCALAR_TYPE
from castir.errors import DTypeError, at_user_line, entry_point

# The dtypes that a dense attribute can hold, and those that IntegerAttr or FloatAttr can.
_DENSE = frozenset(d.name for d in SCALARS if not str(d.mlir_name).startswith("!"))
_SCALAR = _DENSE - {d.name for d in SCALARS if d.is_complex}


def to_attr(
    value: object,
    dtype: object = None,
    *,
    resource: str | None = None,
    signless: bool = False,
    context: ir.Context | None = None,
) -> Any:
    """Return the attribute that holds a copy of `value`.

    A number gives an IntegerAttr or a FloatAttr, and an array or a list a dense attribute. The
    result is a `dense_resource` if `resource` names one, or if a dense attribute cannot hold the
    element type. `dtype` converts first: floats round, and a value that does not fit is an error.

    >>> with ir.Context():
    ...     print(to_attr(0.1, "bfloat16"))
    ...     print(to_attr(np.array([1, 255], np.uint8)))
    1.000980e-01 : bf16
    dense<[1, 255]> : tensor<2xui8>
    """
    try:
        attribute = None
        if resource is None and not isinstance(dtype, ir.Type):
            attribute = _plain_scalar(value, dtype, signless, context)
        if attribute is None:
            attribute = _any_constant(value, dtype, resource, signless, context)
        return attribute.maybe_downcast() if type(attribute) is ir.Attribute else attribute
    except Exception as error:
        at_user_line(error)
        raise


def _plain_scalar(
    value: Any, dtype: object, signless: bool, context: ir.Context | None
) -> ir.Attribute | None:
    """Return the attribute of a number that plainly fits, without making an array."""
    cls = type(value)
    own = BY_SCALAR_TYPE.get(cls)
    if own is None:
        return None
    d = own if dtype is None else dtypes.dtype(dtype)
    if d not in _SCALAR:
        return None
    if cls is int or cls is bool or cls is float:
        if cls is float and not d.is_floating_point:
            return None
        low, high = plain_range(d)
        if not low <= value <= high:
            return None
        value = d.numpy.type(value)
    elif d is not own:
        return None
    return native.scalar(make_type(d, signless, current_context(context)), value)


def _any_constant(
    value: object, dtype: object, resource: str | None, signless: bool, context: ir.Context | None
) -> ir.Attribute:
    if resource is not None and not isinstance(resource, str):
        raise TypeError(f"resource must be a name, got {resource!r:.80}")
    if resource == "":
        raise ValueError("the name of a resource cannot be empty")
    array, d, element = _describe(value, dtype, signless, context)
    shape = element_shape(array, d)
    if resource is not None or d not in _DENSE:
        data = storage.encode(convert(array, d), d)
        # Bytecode loads only from a buffer as aligned as its resources, and malloc gives 16.
        alignment = math.gcd(d.itemsize, 16)
        made = native.resource(_tensor(shape, element), resource, data, alignment)
        return ir.DenseResourceElementsAttr(made)  # Upstream has no caster for it.
    if array.size and not any(array.strides):
        one = convert(array[(slice(1),) * array.ndim + (...,)], d)
        if d in _SCALAR and _is_number(value, array):
            return native.scalar(element, storage.encode(one, d))
        return native.dense(_tensor(shape, element), storage.encode_splat(one, d))
    return native.dense(_tensor(shape, element), storage.encode_dense(convert(array, d), d))


def _is_number(value: object, array: Array) -> bool:
    return array.ndim == 0 and (isinstance(value, np.generic) or not hasattr(value, "shape"))


def _describe(
    value: object, dtype: object, signless: bool, context: ir.Context | None
) -> tuple[Array, DType, ir.Type]:
    """Return `value` as an array, with the dtype and the MLIR type for its elements."""
    if isinstance(value, (ir.Value, ir.Attribute, ir.Type)):
        raise DTypeError(f"expected a number or an array, got an MLIR {type(value).__name__}")
    array = as_array(value)
    d = natural_dtype(array) if dtype is None else dtypes.dtype(dtype)
    if not isinstance(dtype, ir.Type):
        return array, d, make_type(d, signless, current_context(context))
    if context is not None and dtype.context is not context:
        raise ValueError(f"the type {dtype} belongs to another context")
    # The type is kept as given: `index` and `si8` are not what their dtypes map to.
    if signless and not _is_index(dtype):
        return array, d, make_type(d, True, dtype.context)
    return array, d, dtype


def _is_index(mlir_type: ir.Type) -> bool:
    return bool(mlir_type.typeid == ir.IndexType.static_typeid)


def _tensor(shape: tuple[int, ...], element: ir.Type) -> ir.Type:
    try:
        return ir.RankedTensorType.get(shape, element, loc=ir.Location.unknown(element.context))
    except ir.MLIRError:  # type: ignore[attr-defined]
        raise DTypeError(f"a tensor cannot hold elements of type {element}") from None


@entry_point
def type_of(
    value: object,
    dtype: object = None,
    *,
    signless: bool = False,
    context: ir.Context | None = None,
) -> Any:
    """Return the MLIR type of a value: a tensor for an array or a list, a scalar for a number.

    >>> with ir.Context():
    ...     print(type_of(np.zeros((2, 3), dtypes.bfloat16)), type_of(1.5))
    tensor<2x3xbf16> f64
    """
    array, d, element = _describe(value, dtype, signless, context)
    shape = element_shape(array, d)
    return (element if _is_number(value, array) else _tensor(shape, element)).maybe_downcast()


@entry_point
def to_dense_array(
    values: object,
    dtype: object = None,
    *,
    signless: bool = False,
    context: ir.Context | None = None,
) -> Any:
    """Return a one-dimensional run of numbers as a dense array attribute, as ops take for sizes.

    >>> with ir.Context():
    ...     print(to_dense_array([4, 2], "int32"))
    array<i32: 4, 2>
    """
    array, d, element = _describe(values, dtype, signless, context)
    if array.ndim != 1:
        raise ValueError(f"a dense array has one dimension, but the shape is {array.shape}")
    if d not in _SCALAR or d.bits < 8 or _is_index(element):
        raise DTypeError(
            f"a dense array holds bools, or built-in integers or floats of whole bytes, "
            f"not {element}; use ct.to_attr"
        )
    data = storage.encode(convert(array, d), d)
    return native.dense_array(element, array.size, data).maybe_downcast()


@entry_point
def from_attr(attr: ir.Attribute, dtype: object = None) -> Any:
    """Return a copy of what a constant attribute holds, as a NumPy array or scalar.

    It reads integers, floats, dense and splat elements, resources and dense arrays. A signless
    integer reads as signed, unless `dtype` restores another sign.

    >>> with ir.Context():
    ...     from_attr(ir.Attribute.parse("dense<[1, -1]> : tensor<2xi8>"), "uint8")
    array([  1, 255], dtype=uint8)
    """
    if not isinstance(attr, ir.Attribute):
        raise TypeError(f"expected an ir.Attribute, got {attr!r:.80}")
    stored = native.read(attr)
    if stored is None:
        raise TypeError(
            f"cannot read {attr!s:.80}: it is not an integer, a float, dense elements, "
            "a resource or a dense array"
        )
    form, mlir_type, buffer = stored
    data = np.frombuffer(buffer or b"", np.uint8)
    shape, element = ((), mlir_type) if form in ("scalar", "array") else _split(mlir_type)
    d = _stored_dtype(element, dtype)
    if form == "array":
        shape = (data.size // storage.stored_size(d),)
    # MLIR checks neither the size of a resource nor that of a user's NumPy dtype.
    if form == "resource" or d.kind == "V":
        needed = storage.stored_size(d) * (1 if form == "splat" else math.prod(shape))
        if buffer is None and needed:
            raise ValueError(f"{attr} has no data: it was elided, or its resource was not loaded")
        if data.size != needed:
            raise ValueError(f"{attr!s:.200} needs {needed} bytes as {d}, but has {data.size}")
    if form in ("dense", "splat"):
        return storage.decode_dense(data, d, shape, form == "splat")
    values = storage.decode(data, d)
    return values[0] if form == "scalar" else values.reshape(shape + d.numpy.shape)


def _split(mlir_type: ir.Type) -> tuple[tuple[int, ...], ir.Type]:
    shaped = ir.ShapedType(mlir_type)
    is_vector = mlir_type.typeid == ir.VectorType.static_typeid
    if not shaped.has_static_shape or (is_vector and ir.VectorType(mlir_type).scalable):
        raise ValueError(f"cannot read a constant of {mlir_type}: its shape is not fixed")
    return tuple(shaped.shape), shaped.element_type


def _stored_dtype(element: ir.Type, asked: object) -> DType:
    d = dtypes.dtype(element)
    if asked is None or (wanted := dtypes.dtype(asked)) is d:
        return d
    if wanted.is_scalar and d.numpy.subdtype is not None:
        wanted = wanted.with_lanes(d.lanes)
    signless = make_type(d, True, element.context)
    has_no_sign = signless == element or _is_index(element)
    if wanted is d or (has_no_sign and make_type(wanted, True, element.context) == signless):
        return wanted
    raise DTypeError(
        f"cannot read {element} elements as {wanted}: dtype= only gives a signless integer its "
        "sign; call astype or view on the result"
    )
