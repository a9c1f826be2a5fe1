"""The facts about each element type. Every map between systems is derived from these rows."""

# ruff: noqa: E501 (a row reads best on one line)

import enum
from typing import NamedTuple


class DataTypeCode(enum.IntEnum):
    """DLPack's `DLDataTypeCode`."""

    INT = 0
    UINT = 1
    FLOAT = 2
    HANDLE = 3
    BFLOAT = 4
    COMPLEX = 5
    BOOL = 6
    Float8E3M4 = 7
    Float8E4M3 = 8
    Float8E4M3B11FNUZ = 9
    Float8E4M3FN = 10
    Float8E4M3FNUZ = 11
    Float8E5M2 = 12
    Float8E5M2FNUZ = 13
    Float8E8M0FNU = 14
    Float6E2M3FN = 15
    Float6E3M2FN = 16
    Float4E2M1FN = 17
    BCOMPLEX = 18


class Specials(enum.Enum):
    """Which bit patterns of a float format are not finite numbers."""

    IEEE = "the top exponent is infinity with a zero mantissa, and NaN with any other"
    NAN_ALL_ONES = "no infinity; NaN has every exponent and mantissa bit set"
    NAN_NEGATIVE_ZERO = "no infinity and no -0; the sign bit alone is NaN"
    NONE = "every pattern is finite"

    def __repr__(self) -> str:
        return f"Specials.{self.name}"


class FloatFormat(NamedTuple):
    """A binary float layout: sign (if `signed`), exponent and mantissa, from the top bit down."""

    exponent_bits: int
    mantissa_bits: int
    bias: int
    signed: bool
    specials: Specials

    @property
    def has_zero(self) -> bool:
        """Whether the lowest exponent holds zero and the subnormals, which takes a mantissa."""
        return self.mantissa_bits > 0

    @property
    def has_infinity(self) -> bool:
        """Whether the format has infinities."""
        return self.specials is Specials.IEEE

    @property
    def has_nan(self) -> bool:
        """Whether the format has a NaN."""
        return self.specials is not Specials.NONE


class Row(NamedTuple):
    """One scalar dtype. `name` is NumPy's or ml_dtypes' own."""

    name: str
    kind: str
    value_bits: int
    bits: int
    mlir_name: str
    type_code: DataTypeCode | None
    abi_type: str | None
    hal_class: int | None  # IREE's numerical type: the top byte of a HAL element type
    float_format: FloatFormat | None = None
    component: str | None = None


_C = DataTypeCode
_IEEE, _ONES, _NEG0, _NONE = Specials
_F = FloatFormat

# fmt: off
ROWS = (
    Row("bool",               "b", 1,   8,   "i1",                _C.BOOL,              "i1",           0x13),
    Row("int8",               "i", 8,   8,   "i8",                _C.INT,               "i8",           0x11),
    Row("int16",              "i", 16,  16,  "i16",               _C.INT,               "i16",          0x11),
    Row("int32",              "i", 32,  32,  "i32",               _C.INT,               "i32",          0x11),
    Row("int64",              "i", 64,  64,  "i64",               _C.INT,               "i64",          0x11),
    Row("uint8",              "u", 8,   8,   "ui8",               _C.UINT,              "i8",           0x12),
    Row("uint16",             "u", 16,  16,  "ui16",              _C.UINT,              "i16",          0x12),
    Row("uint32",             "u", 32,  32,  "ui32",              _C.UINT,              "i32",          0x12),
    Row("uint64",             "u", 64,  64,  "ui64",              _C.UINT,              "i64",          0x12),
    Row("float16",            "f", 16,  16,  "f16",               _C.FLOAT,             "f16",          0x21, _F(5, 10, 15, True, _IEEE)),
    Row("float32",            "f", 32,  32,  "f32",               _C.FLOAT,             "f32",          0x21, _F(8, 23, 127, True, _IEEE)),
    Row("float64",            "f", 64,  64,  "f64",               _C.FLOAT,             "f64",          0x21, _F(11, 52, 1023, True, _IEEE)),
    # x87's format also stores the integer bit, between the exponent and the mantissa.
    Row("longdouble",         "f", 80,  128, "f80",               None,                 None,           None, _F(15, 63, 16383, True, _IEEE)),
    Row("complex64",          "c", 64,  64,  "complex<f32>",      _C.COMPLEX,           "complex<f32>", 0x23, component="float32"),
    Row("complex128",         "c", 128, 128, "complex<f64>",      _C.COMPLEX,           "complex<f64>", 0x23, component="float64"),
    Row("clongdouble",        "c", 160, 256, "complex<f80>",      None,                 None,           None, component="longdouble"),
    Row("bfloat16",           "f", 16,  16,  "bf16",              _C.BFLOAT,            None,           0x22, _F(8, 7, 127, True, _IEEE)),
    Row("float8_e3m4",        "f", 8,   8,   "f8E3M4",            _C.Float8E3M4,        None,           None, _F(3, 4, 3, True, _IEEE)),
    Row("float8_e4m3",        "f", 8,   8,   "f8E4M3",            _C.Float8E4M3,        None,           None, _F(4, 3, 7, True, _IEEE)),
    Row("float8_e4m3b11fnuz", "f", 8,   8,   "f8E4M3B11FNUZ",     _C.Float8E4M3B11FNUZ, None,           None, _F(4, 3, 11, True, _NEG0)),
    Row("float8_e4m3fn",      "f", 8,   8,   "f8E4M3FN",          _C.Float8E4M3FN,      None,           0x25, _F(4, 3, 7, True, _ONES)),
    Row("float8_e4m3fnuz",    "f", 8,   8,   "f8E4M3FNUZ",        _C.Float8E4M3FNUZ,    None,           0x27, _F(4, 3, 8, True, _NEG0)),
    Row("float8_e5m2",        "f", 8,   8,   "f8E5M2",            _C.Float8E5M2,        None,           0x24, _F(5, 2, 15, True, _IEEE)),
    Row("float8_e5m2fnuz",    "f", 8,   8,   "f8E5M2FNUZ",        _C.Float8E5M2FNUZ,    None,           0x26, _F(5, 2, 16, True, _NEG0)),
    Row("float8_e5m3fnu",     "f", 8,   8,   "!castir.f8E5M3FNU", None,                 None,           None, _F(5, 3, 15, False, _ONES)),
    Row("float8_e8m0fnu",     "f", 8,   8,   "f8E8M0FNU",         _C.Float8E8M0FNU,     None,           0x28, _F(8, 0, 127, False, _ONES)),
    Row("float6_e2m3fn",      "f", 6,   6,   "f6E2M3FN",          _C.Float6E2M3FN,      None,           None, _F(2, 3, 1, True, _NONE)),
    Row("float6_e3m2fn",      "f", 6,   6,   "f6E3M2FN",          _C.Float6E3M2FN,      None,           None, _F(3, 2, 3, True, _NONE)),
    Row("float4_e2m1fn",      "f", 4,   4,   "f4E2M1FN",          _C.Float4E2M1FN,      None,           None, _F(2, 1, 1, True, _NONE)),
    Row("int1",               "i", 1,   1,   "si1",               _C.INT,               None,           None),
    Row("int2",               "i", 2,   2,   "i2",                _C.INT,               None,           None),
    Row("int4",               "i", 4,   4,   "i4",                _C.INT,               None,           0x11),
    Row("uint1",              "u", 1,   1,   "ui1",               _C.UINT,              None,           None),
    Row("uint2",              "u", 2,   2,   "ui2",               _C.UINT,              None,           None),
    Row("uint4",              "u", 4,   4,   "ui4",               _C.UINT,              None,           0x12),
    Row("complex32",          "c", 32,  32,  "complex<f16>",      _C.COMPLEX,           None,           None, component="float16"),
    Row("bcomplex32",         "c", 32,  32,  "complex<bf16>",     _C.BCOMPLEX,          None,           None, component="bfloat16"),
)
# fmt: on

# The OCP Microscaling formats: a block is one shared scale, then its elements, packed.
MX_BLOCK_SIZE = 32
MX_SCALE = "float8_e8m0fnu"
MX_ELEMENTS = {
    "mxfp4": "float4_e2m1fn",
    "mxfp6_e2m3": "float6_e2m3fn",
    "mxfp6_e3m2": "float6_e3m2fn",
    "mxfp8_e4m3": "float8_e4m3fn",
    "mxfp8_e5m2": "float8_e5m2",
    "mxint8": "int8",
}

HAL_SIGNLESS_INTEGER = 0x10
MAX_LANES = 65535  # DLPack stores the count in 16 bits.
