"""Conversions between element types: `astype`, `view`, and those that promotion makes."""

import functools
from collections.abc import Callable
from typing import Any

from mlir import ir

from castir.builder import rules, scalars
from castir.builder.constants import literal, literal_of
from castir.builder.primitives import full_like, op, type_like
from castir.builder.scalars import bits_of, kind_of
from castir.builder.scope import current_scope, make
from castir.builder.value_types import describe, known_dtype, unknown_sign
from castir.builder.values import Array, Numeric, alias
from castir.errors import DTypeError

Conversion = Callable[[Any], Any]
_INTEGERS = "biu?"


def cast(value: Any, target: Any, *, checked: bool = False) -> Any:
    """Convert an operand's elements to the class `target`, as `astype` does.

    With `checked`, a weak integer must fit, as NumPy requires of a Python int in an expression.
    """
    if not isinstance(value, Numeric):
        return literal(value, target)
    source = value._element
    if source is target:
        return value
    if isinstance(value, Array) and not value._is_register:
        return value._map(lambda element: cast(element, target), value)
    if source._operand in rules.WEAK and checked:
        if (number := literal_of(value)) is not None:
            return full_like(value, number.item(), target)
        if source is scalars.index and kind_of(target) in "iu" and target is not scalars.i64:
            name = ir.StringAttr.get(target.dtype.name, current_scope().context)
            return op("arith.index_cast", value, result=target, attributes={"castir.checked": name})
    return conversion(source, target)(value)


def _one(name: str, target: Any) -> Conversion:
    return lambda value: make(type_like(value, target), name, (value,))


def _through(middle: Any, source: Any, target: Any) -> Conversion:
    first, second = conversion(source, middle), conversion(middle, target)
    return lambda value: second(first(value))


def _same_bits(target: Any) -> Conversion:
    return lambda value: alias(value, type_like(value, target))


@functools.cache
def conversion(source: Any, target: Any) -> Conversion:
    """Return the function that converts a scalar or a Vector from one class to another."""
    if source is target:
        return lambda value: value
    start, end = kind_of(source), kind_of(target)
    if "V" in (start, end):
        raise DTypeError(
            f"cannot convert {describe(source)} to {describe(target)}: a storage format is made "
            "and read by ct.pack and ct.unpack, or ct.quantize and ct.dequantize"
        )
    if end == "b":
        return _same_bits(target) if start == "b" else lambda value: cast(value != 0, target)
    if end == "c":
        return _to_complex(source, target)
    if start == "c":
        rules.refuse_lost_imaginary(source._operand, target.dtype)
    if start in _INTEGERS and end in _INTEGERS:
        return _between_integers(source, target)
    if "?" in (start, end):
        raise unknown_sign(source if start == "?" else target, "a conversion to or from a float")
    if scalars.index in (source, target):
        return _through(scalars.i64, source, target)
    if start == "f" and end == "f":
        return _between_floats(source, target)
    if start == "f":
        if rules.folds_safely(source.dtype):
            return _one("arith.fptosi" if end == "i" else "arith.fptoui", target)
        if bits_of(target) == 1:  # To castir.convert, i1 is bool.
            return _through(scalars.i8, source, target)
        return functools.partial(_convert, target=target, flag=end == "u" and "unsigned_result")
    if rules.folds_safely(target.dtype):
        return _one("arith.sitofp" if start == "i" else "arith.uitofp", target)
    if bits_of(source) <= 16:
        return _through(scalars.f32, source, target)
    return functools.partial(_convert, target=target, flag=start == "u" and "unsigned_input")


def _convert(value: Any, target: Any, flag: str | bool = False) -> Any:
    attributes = {flag: ir.UnitAttr.get(current_scope().context)} if flag else None
    return op("castir.convert", value, result=target, attributes=attributes)


def _between_integers(source: Any, target: Any) -> Conversion:
    start = kind_of(source)
    if start == "?" and bits_of(target) > bits_of(source):
        raise unknown_sign(source, f"its value as {describe(target)}")
    if source is scalars.index or target is scalars.index:
        return _one("arith.index_castui" if start in "bu" else "arith.index_cast", target)
    if bits_of(target) == bits_of(source):
        return _same_bits(target)
    if bits_of(target) < bits_of(source):
        return _one("arith.trunci", target)
    return _one("arith.extsi" if start == "i" else "arith.extui", target)


def _between_floats(source: Any, target: Any) -> Conversion:
    if source.dtype is target.dtype:
        return _same_bits(target)
    in_arith = rules.folds_safely(source.dtype) and rules.folds_safely(target.dtype)
    if not in_arith or bits_of(source) == bits_of(target):
        return functools.partial(_convert, target=target)
    return _one("arith.extf" if bits_of(target) > bits_of(source) else "arith.truncf", target)


def _to_complex(source: Any, target: Any) -> Conversion:
    if kind_of(source) == "c" and source.dtype is target.dtype:
        return _same_bits(target)
    part = scalars.scalar_class(target.dtype.component)

    def convert(value: Any) -> Any:
        if isinstance(value, Array):
            raise DTypeError("a Vector cannot hold complex numbers")
        return op("complex.create", cast(real(value), part), cast(imag(value), part), result=target)

    return convert


def _part(name: str, value: Any) -> Any:
    is_weak = value._element._operand is complex
    return op(name, value, result=scalars.scalar_class(float if is_weak else value.dtype.component))


def real(value: Any) -> Any:
    """Return the real part."""
    if kind_of(value._element) != "c":
        return value
    return value._map(real, value) if isinstance(value, Array) else _part("complex.re", value)


def imag(value: Any) -> Any:
    """Return the imaginary part."""
    if isinstance(value, Array) and not value._is_register:
        return value._map(imag, value)
    return _part("complex.im", value) if kind_of(value._element) == "c" else full_like(value, 0)


def reinterpret(value: Any, target: Any) -> Any:
    """Read the bits of each element as the class `target`, as NumPy's `view` does."""
    source = value._element
    if source is target:
        return value
    start, end = kind_of(source), kind_of(target)
    if scalars.index in (source, target) and bits_of(source) == bits_of(target):
        if source is scalars.index:
            return reinterpret(cast(value, scalars.i64), target)
        return cast(reinterpret(value, scalars.i64), target)
    if bits_of(source) == bits_of(target) and start in _INTEGERS and end in _INTEGERS:
        return alias(value, type_like(value, target))
    refusal = f"cannot view {describe(source)} as {describe(target)}"
    if start == "?" and bits_of(source) != bits_of(target):
        raise DTypeError(f"{refusal}: their widths differ")
    if start != "?" and source.dtype.itemsize != known_dtype(target).itemsize:
        raise DTypeError(f"{refusal}: their sizes differ; .astype converts")
    if isinstance(value, Array) and not value._is_register:
        if value._dialect == "memref":
            raise DTypeError(f"{refusal} in a MemRef; view the elements that you load")
        return value._map(lambda element: reinterpret(element, target), value)
    if "V" in (start, end) or "c" in (start, end) or scalars.f8e5m3fnu in (source, target):
        raise DTypeError(f"{refusal}: MLIR has no bit cast for it; view the array in NumPy")
    if bits_of(source) == bits_of(target):
        return op("arith.bitcast", value, result=target)
    # One byte holds either, in its low bits.
    start_bits, end_bits = (scalars.signless(bits_of(side)) for side in (source, target))
    resize = "arith.extui" if bits_of(target) > bits_of(source) else "arith.trunci"
    bits = op("arith.bitcast", value, result=start_bits) if start == "f" else value
    if end == "b":
        return alias(bits, type_like(bits, start_bits)) != 0
    return reinterpret(op(resize, bits, result=end_bits), target)
