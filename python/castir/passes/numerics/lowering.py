"""The pass: which types change, and in what order."""

import functools
import platform

from mlir import ir
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from castir._native.queries import find_ops
from castir.dialect.ops import element_of
from castir.passes.conversion import TypeConversion
from castir.passes.manager import register_pass
from castir.passes.numerics.c_abi import external_halves, keep_c_abi
from castir.passes.numerics.implicit import spell_out
from castir.passes.numerics.patterns import (
    PATTERNS,
    TO_INTEGER,
    define_out_of_range,
    to_bits,
)
from castir.passes.numerics.scalars import Converter
from castir.passes.numerics.tensors import expand_all

HAS_NATIVE_F16 = __cpu_features__.get("F16C", False) or platform.machine() in ("arm64", "aarch64")


@register_pass("castir-lower-numerics")
def lower_numerics(module: ir.Operation, native_f16: bool = HAS_NATIVE_F16) -> None:
    """Lower castir's ops and all arithmetic on floats narrower than f32, which become integers.

    It also defines float-to-integer conversions out of range. Run it before any pass that folds.
    `native_f16` uses the CPU's own conversions between f16 and f32.
    """
    conversion = _conversion(native_f16)
    with module.context, module.location:
        changes = conversion.changes(module)
        names = ["castir.*", *TO_INTEGER]
        if not changes and not find_ops(module, names):
            return
        spell_out(module, [*changes])
        expand_all(module, names, [*changes])
        for op in find_ops(module, [*TO_INTEGER]):
            if str(element_of(op.operands[0].type)) in ("f32", "f64", "f80"):
                define_out_of_range(op)
        external = external_halves(module, changes)
        conversion(module)
        keep_c_abi(module, external)


@functools.cache
def _conversion(native_f16: bool) -> TypeConversion:
    conversion, converter = TypeConversion(to_bits), Converter(native_f16)
    for names, pattern in PATTERNS.items():
        conversion.pattern(*names.split())(functools.partial(pattern, converter))
    return conversion
