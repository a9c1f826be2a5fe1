"""One table of element types for NumPy, ml_dtypes, DLPack, IREE and MLIR. It imports no MLIR."""

# ruff: noqa: F403, F405

from castir.dtypes.core import MX_FORMATS as MX_FORMATS
from castir.dtypes.core import SCALARS as SCALARS
from castir.dtypes.core import DType
from castir.dtypes.literals import *
from castir.dtypes.lookup import dtype
from castir.dtypes.promotion import result_type
from castir.dtypes.table import DataTypeCode
from castir.dtypes.table import FloatFormat as FloatFormat
from castir.dtypes.table import Specials as Specials

__all__ = [
    "DType",
    "DataTypeCode",
    "bcomplex32",
    "bfloat16",
    "bool",
    "clongdouble",
    "complex32",
    "complex64",
    "complex128",
    "dtype",
    "float4_e2m1fn",
    "float4_e2m1fn_x2",
    "float4_e2m1fnx2",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3b11fnuz",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e5m3fnu",
    "float8_e8m0fnu",
    "float16",
    "float32",
    "float64",
    "int1",
    "int2",
    "int4",
    "int4x2",
    "int8",
    "int16",
    "int32",
    "int64",
    "longdouble",
    "mxfp4",
    "mxfp6_e2m3",
    "mxfp6_e3m2",
    "mxfp8_e4m3",
    "mxfp8_e5m2",
    "mxint8",
    "result_type",
    "uint1",
    "uint2",
    "uint4",
    "uint4x2",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
