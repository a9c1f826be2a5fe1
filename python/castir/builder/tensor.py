"""`Tensor`: an immutable array."""

from mlir import ir

from castir.builder.values import Array, Shaped


class Tensor(Array):
    """A value of type `tensor<?x4xf32>`."""

    __slots__ = ()

    @classmethod
    def _shaped_type(cls, shaped: Shaped, element: ir.Type) -> ir.Type:
        return ir.RankedTensorType.get(shaped.mlir_sizes, element)
