"""The pass behind `fastmath=True`."""

from mlir import ir

from castir._native.queries import find_ops
from castir.passes.manager import register_pass

# Without `nnan` and `ninf`, so that NaNs and infinities still give what NumPy gives.
FAST = "reassoc,contract,nsz,arcp,afn"

_ARITH = ("addf", "subf", "mulf", "divf", "negf", "maximumf", "minimumf", "maxnumf", "minnumf")
_OPS = (*(f"arith.{name}" for name in _ARITH), "math.*", "vector.reduction")
_COMPLEX = ("complex.add", "complex.sub", "complex.mul")


def set_flags(op: ir.Operation, flags: str) -> None:
    """Give `op` these fast-math flags."""
    op.attributes["fastmath"] = ir.Attribute.parse(f"#arith.fastmath<{flags}>")


@register_pass("castir-allow-fast-math")
def allow_fast_math(module: ir.Operation) -> None:
    """Let arithmetic on f32 and f64 be reordered and fused.

    Run it before small floats are lowered: their conversions rely on exact rounding.
    """
    for op in find_ops(module, [*_OPS, *_COMPLEX]):
        element = op.results[0].type
        while isinstance(element, ir.ShapedType | ir.ComplexType):
            element = element.element_type
        if isinstance(element, ir.F32Type | ir.F64Type) and "fastmath" in op.attributes:
            # `fast` and `none` cannot stand in a list.
            own = str(op.attributes["fastmath"]).partition("<")[2].rstrip(">")
            if own != "fast":
                set_flags(op, FAST if own == "none" else f"{own},{FAST}")
