import numpy as np
import pytest
from mlir import ir

import castir as ct


@pytest.fixture
def to_fixed_point():
    """A conversion of f32 to integers with eight bits of fraction."""

    @ct.TypeConversion
    def conversion(type):
        return ct.int64 if isinstance(type, ir.F32Type) else None

    @conversion.constant
    def _(attribute, new_type):
        return (np.asarray(ct.from_attr(attribute)) * 256).astype(np.int64)[()]

    conversion.pattern("arith.mulf")(lambda op, a, b: a * b >> 8)
    conversion.pattern("arith.addf")(lambda op, a, b: a + b)
    return conversion


def test_calls_blocks_loops_globals_and_named_ops_follow(context, to_fixed_point):
    module = ir.Module.parse("""
      memref.global "private" constant @weights : memref<2xf32> = dense<[0.5, -1.25]>
      func.func private @square(%x: f32) -> f32 {
        cf.br ^second(%x : f32)
      ^last(%z: f32):
        return %z : f32
      ^second(%y: f32):
        %0 = arith.mulf %y, %y : f32
        cf.br ^last(%0 : f32)
      }
      func.func @run(%x: memref<2xf32>, %dot: memref<f32>) -> f32 {
        %weights = memref.get_global @weights : memref<2xf32>
        linalg.dot ins(%x, %weights : memref<2xf32>, memref<2xf32>) outs(%dot : memref<f32>)
        %start = arith.constant 1.5 : f32
        %total = affine.for %i = 0 to 2 iter_args(%sum = %start) -> f32 {
          %0 = affine.load %x[%i] : memref<2xf32>
          %1 = func.call @square(%0) : (f32) -> f32
          %2 = arith.addf %sum, %1 : f32
          affine.yield %2 : f32
        }
        return %total : f32
      }""")
    ct.run_passes(module, to_fixed_point)
    assert "f32" not in str(module) and "unrealized" not in str(module)
    dot = np.zeros((), np.int64)
    assert ct.compile(module).run(np.array([2, -3]) * 256, dot) / 256 == 14.5
    assert dot / 256 == 4.75


def test_what_is_left_is_listed_by_name_and_line(context, to_fixed_point):
    module = ir.Module.parse("""func.func @f(%x: f32) -> f32 {
        %0 = math.sin %x : f32 loc("model.py":7:1)
        %1 = arith.addf %0, %0 : f32
        %2 = math.cos %1 : f32 loc("model.py":9:2)
        return %2 : f32 }""")
    message = "model.py:7:1: .* math.sin, which uses f32\n  nor math.cos at model.py:9:2"
    with pytest.raises(ct.CompileError, match=message):
        to_fixed_point(module)
    assert module.operation.verify()


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (lambda op, x: x.astype(ct.int8), "gave i8, not i64"),
        (lambda op, x: (x, x), "returned 2 values for its 1 results"),
        (lambda op, x: NotImplemented, "no pattern converts arith.negf"),
    ],
)
def test_a_wrong_pattern_is_an_error(context, to_fixed_point, pattern, message):
    module = ir.Module.parse("%0 = ub.poison : f32  %1 = arith.negf %0 : f32")
    to_fixed_point.pattern("arith.negf")(pattern)
    with pytest.raises(ct.CompileError, match=message):
        to_fixed_point(module)


def test_patterns_may_build_ops_that_other_patterns_convert(context, to_fixed_point):
    context.allow_unregistered_dialects = True
    module = ir.Module.parse("""func.func @run() -> i32 {
        %0 = "unregistered.first"() : () -> i32
        return %0 : i32 }""")
    to_fixed_point.pattern("unregistered.second")(lambda op: 42)
    to_fixed_point.pattern("unregistered.first")(
        lambda op: ir.Operation.create("unregistered.second", [op.result.type])
    )
    to_fixed_point(module)
    assert ct.compile(module).run() == 42


def test_a_constant_of_another_width_needs_a_rule(context):
    widen = ct.TypeConversion(lambda type: ct.float64 if isinstance(type, ir.F32Type) else None)
    with pytest.raises(ct.CompileError, match=r"cannot keep this constant's bits as f64"):
        widen(ir.Module.parse("%0 = arith.constant 1.0 : f32"))


def test_a_result_that_would_be_converted_again_is_refused(context):
    double = ct.TypeConversion(
        lambda type: (
            ir.IntegerType.get_signless(2 * type.width) if ct.dtype(type).is_integer else None
        )
    )
    with pytest.raises(ct.CompileError, match="i8 converts to i16, which would be converted again"):
        double(ir.Module.parse("%0 = ub.poison : i8"))
