"""Calls the C library for the maths that upstream expands inexactly, or not for every type."""

import math

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.execution.survey import Survey
from castir.passes.manager import register_pass, run_unverified
from castir.passes.plain.emitting import before, create, emit, replace
from castir.passes.plain.footprint import scalar_size

# LLVM has no intrinsic for these. Upstream's expm1 is `exp(x) - 1`, which is all error near zero.
_REAL = ("acosh", "asinh", "atanh", "cbrt", "erf", "erfc", "expm1", "log1p")
_COMPLEX = ("abs", "cos", "exp", "log", "pow", "sin", "sqrt", "tan", "tanh")
_NORMAL = 0x108  # LLVM's classes of negative and positive normal numbers.
_SUFFIXES = {"f32": "f", "f64": "", "f80": "l"}


@register_pass("castir-lower-maths")
def lower_maths(module: ir.Operation) -> None:
    """Lower the complex dialect's arithmetic, and the functions that need the C library."""
    survey = Survey(module)
    for op in survey.find(*(f"complex.{name}" for name in _COMPLEX)):
        part = ir.ComplexType(op.operands[0].type).element_type
        if scalar_size(part) <= 8 or (op.name == "complex.abs" and str(part) == "f80"):
            with before(op):
                replace(op, [_complex(survey, op)])
    if survey.find("complex.*"):
        run_unverified(module, "convert-complex-to-standard")
        survey = Survey(module)
    for op in survey.find(*(f"math.{name}" for name in _REAL)):
        with before(op):
            replace(op, [_real(survey, op.name.removeprefix("math."), op.operands[0])])
    for op in survey.find("math.isnormal"):
        with before(op):
            test = emit(
                "llvm.intr.is.fpclass", op.result.type, *op.operands, bit=f"{_NORMAL} : i32"
            )
            replace(op, [test])


def _call(survey: Survey, name: str, operands: list[AnyValue], result: ir.Type) -> AnyValue:
    value = survey.call(name, operands, result).result
    survey.declared[name].attributes["llvm.readnone"] = ir.UnitAttr.get()
    return value


def _resize(x: AnyValue, kind: ir.Type) -> AnyValue:
    if str(x.type) == str(kind):
        return x
    return emit(
        "arith.extf" if scalar_size(kind) > scalar_size(x.type) else "arith.truncf", kind, x
    )


def _real(survey: Survey, name: str, x: AnyValue) -> AnyValue:
    kind = x.type
    if isinstance(kind, ir.VectorType):
        lanes = create("vector.to_elements", [kind.element_type] * math.prod(kind.shape), [x])
        return emit("vector.from_elements", kind, *(_real(survey, name, y) for y in lanes.results))
    if str(kind) not in _SUFFIXES:
        wide = ir.F32Type.get() if scalar_size(kind) < 4 else ir.Type.parse("f80")
        return _resize(_real(survey, name, _resize(x, wide)), kind)
    return _call(survey, name + _SUFFIXES[str(kind)], [x], kind)


def _complex(survey: Survey, op: ir.Operation) -> AnyValue:
    """Compute in float64: C passes only those complex numbers as LLVM passes their two parts."""
    f64, kind = ir.F64Type.get(), op.result.type
    part = ir.ComplexType(op.operands[0].type).element_type
    getters = ("complex.re", "complex.im")
    if str(part) == "f80":
        return _call(survey, "hypotl", [emit(get, part, op.operands[0]) for get in getters], part)
    parts = [_resize(emit(get, part, z), f64) for z in op.operands for get in getters]
    if op.name == "complex.abs":
        return _resize(_call(survey, "hypot", parts, f64), kind)
    result = _call(survey, op.name.replace("complex.", "c"), parts, ir.ComplexType.get(f64))
    return emit("complex.create", kind, *(_resize(emit(get, f64, result), part) for get in getters))
