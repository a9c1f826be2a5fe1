"""The control-flow functions, which outside a builder are their own oracle."""

from typing import NamedTuple

import numpy as np
import pytest

import castir as ct


class Pair(NamedTuple):
    low: object
    high: object


def program(x, n):
    def widen(i, state):
        pair = state["pair"]
        low = ct.cond(x[i] < pair.low, lambda: x[i], lambda: pair.low)
        return {"pair": Pair(low, np.maximum(pair.high, x[i])), "sum": [state["sum"][0] + x[i]]}

    state = ct.fori_loop(n - 1, -1, widen, {"pair": Pair(x[0], x[0]), "sum": [0.0]}, step=-1)
    halved, count = ct.while_loop(
        lambda c: c[0] > 1, lambda c: (c[0] / 2, c[1] + 1), (state["pair"].high, 0)
    )
    ct.fori_loop(0, n, lambda i: x.__setitem__(i, -x[i]), step=2)
    return *state["pair"], state["sum"][0], halved, count, ct.cond(n > 3, abs, np.negative, x[0])


@pytest.mark.parametrize("n", [1, 2, 5])
def test_against_plain_python(n, assert_same):
    with ct.Builder() as b, b.function("f", ct.MemRef[ct.f32, int], int) as arguments:
        ct.ret(program(*arguments))
    ours = np.array([3, -2, 40, 0.5, 9], np.float32)
    theirs = ours.copy()
    assert_same(ct.compile(b.module).f(ours, n), program(theirs, n))
    assert_same(ours, theirs)


def test_disagreements_leave_a_valid_module(raises_at):
    with ct.Builder() as b, b.function("f", ct.f32, ct.i32) as (x, n):
        with raises_at("ct.cond", ct.BuildError, "float32 on one path and int32 on another"):
            ct.cond(x > 0, lambda: x, lambda: n)
        with raises_at("ct.cond", ct.BuildError, "a tuple of 2 on one path and float32"):
            ct.cond(x > 0, lambda: (x, x), lambda: x)
        with raises_at("ct.cond", ct.BuildError, "a Python float on one path and int32"):
            ct.cond(x > 0, lambda: 0.5, lambda: n)
        with raises_at("ct.fori_loop", ct.BuildError, "int32 on one path and float64"):
            ct.fori_loop(0, n, lambda i, t: t + x, n)
        with raises_at("ct.fori_loop", TypeError, "no init"):
            ct.fori_loop(0, n, lambda i: x)
        with raises_at("ct.fori_loop", ValueError, "must not be zero"):
            ct.fori_loop(0, n, lambda i: None, step=0)
    assert "scf" not in str(b.module)


def test_a_range_that_spans_too_much_raises():
    with ct.Builder() as b, b.function("count", int) as (n,):
        ct.ret(ct.fori_loop(-n, n, lambda i, count: count + 1, 0, step=n // 2))
    count = ct.compile(b.module).count
    assert count(10) == len(range(-10, 10, 5))
    with pytest.raises(OverflowError, match="more than 63 bits"):
        count(2**63 - 1)


def test_python_floats_raise_as_pythons_do():
    power = ct.jit(lambda x, y: x**y)
    assert power(2.0, -1.0) == 0.5
    with pytest.raises(OverflowError):
        power(1e300, 3.0)
    with pytest.raises(ValueError, match="not a real number"):
        power(-1.0, 0.5)
