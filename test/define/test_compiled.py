"""Dialects through `ct.func` and `ct.jit`, against NumPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import castir as ct

EXAMPLE = Path(__file__).parents[2] / "examples" / "fixed_point.py"


@pytest.fixture(scope="module")
def fixed():
    return runpy.run_path(str(EXAMPLE))


def test_the_example_computes_as_integers_do(fixed):
    numpy = fixed["Q16"].dtype.numpy
    x, y = np.random.default_rng(0).integers(-(2**22), 2**22, (2, 1000), dtype=np.int32)
    expected = (x.astype(np.int64) ** 2 >> 16) + y
    fixed["square_plus"](x.view(numpy), y.view(numpy))
    np.testing.assert_array_equal(y, expected)
    with pytest.raises(TypeError, match="expected the dtype q16, got int32"):
        fixed["square_plus"](x, y)


def test_a_value_class_goes_through_loops_and_branches(fixed):
    q16 = fixed["Q16"]

    @ct.jit
    def grow(a: q16, steps: int):
        total = a
        for step in range(steps):
            if step > 2:  # noqa: SIM108
                total = total * a
            else:
                total = total + a
        return total

    three = np.array([3 << 16], np.int32).view(q16.dtype.numpy)[0]
    assert grow(three, 5)["q16"] == (4 * 3 * 3 * 3) << 16


def test_a_changed_lowering_is_not_served_from_the_cache():
    class Gain(ct.Dialect, name="gain"): ...

    class Amplify(Gain.Operation, name="amplify"):
        value: ct.Operand[ct.f32]
        result: ct.Result[ct.f32] = ct.result()

    def amplify(x: ct.f32):
        return Amplify(x).result

    with pytest.raises(ct.CompileError, match=r"no pass lowers 'gain\.amplify'"):
        ct.jit(amplify)(1)
    for factor in (2, 3):

        @Gain.lowering
        @ct.pattern
        def lower(op: Amplify, factor=factor):
            return op.value * factor

        assert ct.jit(amplify)(5) == 5 * factor


def test_a_type_class_that_allows_one_type_is_an_annotation(fixed):
    q = fixed["Q"]

    @ct.func
    def double(a: q[8]):
        return a + a

    assert "(%arg0: !fixed.q<8>) -> !fixed.q<8>" in str(double.build())
