"""How many bytes the elements of a memref take."""

import math

from mlir import ir


def scalar_size(kind: ir.Type) -> int:
    """Return the bytes that an integer, a float or an index takes in a memref, or else 8."""
    if isinstance(kind, ir.IntegerType):
        return _power_of_two(-(-ir.IntegerType(kind).width // 8))
    if isinstance(kind, ir.FloatType):
        return _power_of_two(-(-ir.FloatType(kind).width // 8))
    return 8


def element_size(kind: ir.Type) -> int:
    """Return the distance in bytes between two elements of a memref, as LLVM lays them out."""
    if isinstance(kind, ir.ComplexType):
        return 2 * scalar_size(ir.ComplexType(kind).element_type)
    if isinstance(kind, ir.VectorType):
        vector = ir.VectorType(kind)
        *rows, lanes = vector.shape or [1]
        size = _power_of_two(lanes * scalar_size(vector.element_type))
        for count in rows:
            size *= count
        return size
    if isinstance(kind, ir.MemRefType):
        return 8 * (3 + 2 * ir.MemRefType(kind).rank)
    return 16 if isinstance(kind, ir.UnrankedMemRefType) else scalar_size(kind)


def static_bytes(kind: ir.MemRefType) -> int:
    """Return the bytes of a memref whose dynamic sizes are all 1."""
    return element_size(kind.element_type) * math.prod(size for size in kind.shape if size >= 0)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
