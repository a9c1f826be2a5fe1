"""The Python classes of the C++ dialect `castir`."""

from castir.dialect.types import BlockType, Float8E5M3FNUType, PackedType, register_dialect

__all__ = ["BlockType", "Float8E5M3FNUType", "PackedType", "register_dialect"]
