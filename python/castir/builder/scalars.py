"""The value classes: one for each dtype, and those that stand for Python's own numbers."""

import functools
from typing import Any, ClassVar, NoReturn, TypeAlias

from mlir import ir

from castir.builder.kinds import Boolean, Complex, Float, Integer
from castir.builder.value_types import Foreign, unknown_sign
from castir.builder.values import SCALAR_CLASSES, Scalar
from castir.dtypes import DType

# For type checkers: what promotes to a class without changing it.
_Weak: TypeAlias = "int | index | boolean"
_Byte: TypeAlias = "_Weak | i8 | u8"
_Short: TypeAlias = "_Byte | i16 | u16"
_Float8: TypeAlias = "f8e3m4 | f8e4m3 | f8e4m3b11fnuz | f8e4m3fn | f8e4m3fnuz | f8e5m2 | f8e5m2fnuz"
_Tiny: TypeAlias = "_Float8 | f8e5m3fnu | f8e8m0fnu | f6e2m3fn | f6e3m2fn | f4e2m1fn"
_Single: TypeAlias = "_Short | _Tiny | f16 | bf16 | float"
_Double: TypeAlias = "_Single | i32 | u32 | i64 | u64 | f32"


# fmt: off
# ruff: noqa: E701
class boolean(Boolean["bool"], of="bool"): __slots__ = ()
class i1(Integer["_Weak"], of="int1"): __slots__ = ()
class i2(Integer["_Weak"], of="int2"): __slots__ = ()
class i4(Integer["_Weak"], of="int4"): __slots__ = ()
class u1(Integer["_Weak"], of="uint1"): __slots__ = ()
class u2(Integer["_Weak"], of="uint2"): __slots__ = ()
class u4(Integer["_Weak"], of="uint4"): __slots__ = ()
class i8(Integer["_Weak"], of="int8"): __slots__ = ()
class i16(Integer["_Byte"], of="int16"): __slots__ = ()
class i32(Integer["_Short"], of="int32"): __slots__ = ()
class i64(Integer["_Short | i32 | u32"], of="int64"): __slots__ = ()
class u8(Integer["_Weak"], of="uint8"): __slots__ = ()
class u16(Integer["_Weak | u8"], of="uint16"): __slots__ = ()
class u32(Integer["_Weak | u8 | u16"], of="uint32"): __slots__ = ()
class u64(Integer["_Weak | u8 | u16 | u32"], of="uint64"): __slots__ = ()
class f4e2m1fn(Float["_Weak | float"], of="float4_e2m1fn"): __slots__ = ()
class f6e2m3fn(Float["_Weak | float"], of="float6_e2m3fn"): __slots__ = ()
class f6e3m2fn(Float["_Weak | float"], of="float6_e3m2fn"): __slots__ = ()
class f8e3m4(Float["_Weak | float"], of="float8_e3m4"): __slots__ = ()
class f8e4m3(Float["_Weak | float"], of="float8_e4m3"): __slots__ = ()
class f8e4m3b11fnuz(Float["_Weak | float"], of="float8_e4m3b11fnuz"): __slots__ = ()
class f8e4m3fn(Float["_Weak | float"], of="float8_e4m3fn"): __slots__ = ()
class f8e4m3fnuz(Float["_Weak | float"], of="float8_e4m3fnuz"): __slots__ = ()
class f8e5m2(Float["_Weak | float"], of="float8_e5m2"): __slots__ = ()
class f8e5m2fnuz(Float["_Weak | float"], of="float8_e5m2fnuz"): __slots__ = ()
class f8e5m3fnu(Float["_Weak | float"], of="float8_e5m3fnu"): __slots__ = ()
class f8e8m0fnu(Float["_Weak | float"], of="float8_e8m0fnu"): __slots__ = ()
class bf16(Float["_Byte | float"], of="bfloat16"): __slots__ = ()
class f16(Float["_Byte | float"], of="float16"): __slots__ = ()
class f32(Float["_Single"], of="float32"): __slots__ = ()
class f64(Float["_Double"], of="float64"): __slots__ = ()
class f80(Float["_Double | f64"], of="longdouble"): __slots__ = ()
class c32(Complex["_Weak | complex"], of="complex32"): __slots__ = ()
class bc32(Complex["_Weak | complex"], of="bcomplex32"): __slots__ = ()
class c64(Complex["_Single | f32 | complex"], of="complex64"): __slots__ = ()
class c128(Complex["_Double | f64 | c64 | complex"], of="complex128"): __slots__ = ()
class c160(Complex["_Double | f64 | f80 | c64 | c128 | complex"], of="clongdouble"): __slots__ = ()
# fmt: on


class index(Integer["_Weak"], of="int64", weak=int):
    """A size or a position. It acts as a Python int of 64 bits does."""

    __slots__ = ()

    @classmethod
    def _mlir_type(cls, context: ir.Context) -> ir.Type:
        return ir.IndexType.get(context)


class WeakBool(boolean, of="bool", weak=bool):
    """What Python would hold as a bool, such as `i < n`."""

    __slots__ = ()


class WeakFloat(f64, of="float64", weak=float):
    """What Python would hold as a float, such as `i / n`."""

    __slots__ = ()


class WeakComplex(c128, of="complex128", weak=complex):
    """What Python would hold as a complex."""

    __slots__ = ()


class Signless(Integer[Any]):
    """An integer that castir did not make, whose sign is unknown until `.view` settles it."""

    __slots__ = ()
    _operand = None
    _bits: ClassVar[int]

    @property
    def dtype(self) -> NoReturn:  # type: ignore[override]
        """Raise, since the sign is unknown."""
        raise unknown_sign(self, "its dtype")

    @classmethod
    def _mlir_type(cls, context: ir.Context) -> ir.Type:
        return ir.IntegerType.get_signless(cls._bits, context)


@functools.cache
def signless(bits: int) -> Any:
    """Return the class of integers of this width and an unknown sign."""
    cls: Any = type(f"signless{bits}", (Signless,), {"__slots__": (), "_bits": bits})
    cls._element = cls
    return cls


def scalar_class(operand: DType | type) -> Any:
    """Return the value type of one element of a dtype, or of a weak Python type."""
    if operand not in SCALAR_CLASSES and isinstance(operand, DType):
        if operand.kind == "V":
            return Foreign(operand)
        # Packed lanes and MX blocks: they can be loaded, stored and unpacked.
        type(operand.name, (Scalar,), {"__slots__": ()}, of=operand)
    return SCALAR_CLASSES[operand]


def bits_of(element: Any) -> int:
    """Return the width of a scalar class's MLIR type."""
    return element._bits if element._operand is None else element.dtype.value_bits  # type: ignore[no-any-return]


def kind_of(element: Any) -> str:
    """Return NumPy's kind letter for a scalar class: "?" for an unknown sign, "V" for storage."""
    if element._operand is None:
        return "?"
    return element.dtype.kind if element.dtype.is_scalar else "V"
