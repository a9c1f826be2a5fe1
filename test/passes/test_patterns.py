import numpy as np
import pytest
from mlir import ir
from mlir.dialects import arith

import castir as ct
from castir.testing import filecheck


class Powers(ct.Dialect, name="powers"): ...


class Power(Powers.Operation, name="power", traits=[ct.Pure]):
    base: ct.Operand[ct.f32]
    exponent: int
    result: ct.Result[ct.f32] = ct.result()


@Powers.lowering
@ct.pattern
def peel(op: Power):
    if op.exponent == 0:
        return ct.f32(1)
    return op.base * Power(op.base, op.exponent - 1).result


def power_module(exponent):
    with ct.Builder() as builder, builder.function("f", ct.f32) as (x,):
        ct.ret(Power(-x, exponent).result)
    return builder.module


@pytest.fixture
def module(context):
    return power_module(2)


def test_new_ops_are_rewritten_in_turn_and_keep_the_location(module):
    body = module.body.operations[0].body.blocks[0]
    location = body.operations[1].location
    assert peel(module) == 3
    assert [op.location for op in body if op.name == "arith.mulf"] == [location] * 2
    filecheck(module)
    # CHECK-NOT: powers.power
    # CHECK-COUNT-2: arith.mulf


def test_compile_runs_the_lowering():
    assert ct.compile(power_module(41)).f(2) == np.float32(-2) ** 41


def test_what_only_the_old_op_used_goes_with_it(context):
    assert "negf" not in str(ct.run_passes(power_module(0), peel))


def test_benefit_no_match_and_changes_in_place(module):
    @ct.pattern(Power, benefit=2)
    def halve(op):
        _ = op.base + 1
        if op.exponent == 2:
            op.exponent = 1
            return op
        return None

    before = str(module)
    assert ct.pattern(Power)(lambda op: (op.base + 1, None)[1])(module) == 0
    assert str(module) == before
    assert (peel + halve)(module) == 3
    assert str(module).count("mulf") == 1


def test_upstream_ops_by_class_union_and_name(module):
    @ct.pattern
    def by_union(op: arith.NegFOp | arith.AddFOp):
        return 0 - op.operand

    assert by_union(module) == 1
    assert ct.pattern("arith.subf")(lambda op: arith.AddFOp(op.lhs, op.rhs).result)(module) == 1
    assert "addf" in str(module) and module.operation.verify()


def test_ops_within_an_erased_op_are_skipped(context):
    module = ir.Module.parse("module { module { module {} } }")
    assert ct.pattern("builtin.module")(lambda op: [])(module) == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda op: op.base.astype(ct.f64), r"types \(f32\), and its replacement \(f64\)"),
        (lambda op: [op.base, op.base], r"its replacement \(f32, f32\)"),
        (lambda op: [], "its results are in use"),
        (lambda op: True, "a pattern returns"),
        (lambda op: op.result + 1, "not defined ahead of the op"),
        (lambda op: op.result, "not defined ahead of the op"),
    ],
)
def test_a_bad_rewrite_changes_nothing(module, function, message):
    before = str(module)
    with pytest.raises(TypeError, match=message) as caught:
        ct.pattern(Power)(function)(module)
    assert f"on the powers.power at {__file__}:" in caught.value.__notes__[0]
    assert str(module) == before


def test_a_replaced_op_is_stale(module):
    kept = []
    ct.pattern(Power)(lambda op: kept.append(op) or op.base)(module)
    with pytest.raises(ct.BuildError, match="stale"):
        _ = kept[0].exponent


def test_patterns_that_loop_are_stopped(module):
    @ct.pattern
    def restless(op: Power):
        return op

    with pytest.raises(ct.PassError, match="restless keeps matching"):
        restless(module)


def test_bad_patterns():
    with pytest.raises(TypeError, match="say which ops"):
        ct.pattern(lambda op: None)
    with pytest.raises(TypeError, match="one argument"):
        ct.pattern(Power)(lambda op, rewriter: None)
    with pytest.raises(TypeError, match="not 'addi'"):
        ct.pattern("addi")(lambda op: None)
