"""The Python classes of the C++ dialect `castir`."""

from castir.dialect.attributes import Rounding, RoundingAttr
from castir.dialect.ops import ConvertOp, DequantizeOp, PackOp, QuantizeOp, UnpackOp
from castir.dialect.ops import convert as convert
from castir.dialect.ops import dequantize as dequantize
from castir.dialect.ops import pack as pack
from castir.dialect.ops import quantize as quantize
from castir.dialect.ops import unpack as unpack
from castir.dialect.types import BlockType, Float8E5M3FNUType, PackedType, register_dialect

__all__ = [
    "BlockType",
    "ConvertOp",
    "DequantizeOp",
    "Float8E5M3FNUType",
    "PackOp",
    "PackedType",
    "QuantizeOp",
    "Rounding",
    "RoundingAttr",
    "UnpackOp",
    "register_dialect",
]
