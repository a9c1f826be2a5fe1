from fractions import Fraction
from typing import Literal

import numpy as np
import pytest

import castir as ct
from castir.dtypes import SCALARS

V = ct.Vector


def test_a_vector_type_is_a_dtype_with_lanes():
    assert ct.dtype(V[ct.f32, Literal[4]]) == "float32x4"

    @ct.jit
    def f(v: V[ct.f32, Literal[4]]) -> V[ct.f32, Literal[4]]:
        return v * v

    np.testing.assert_array_equal(f(np.arange(4, dtype=np.float32)), [0, 1, 4, 9])


def test_lanes(agrees, numbers):
    def f(x, i):
        v = V.load(x, (1, 2), 4)
        grid = V(x[:2, :4].reshape(2, 4))
        return (
            v * 2 + np.arange(4, dtype=np.int8),
            np.where(v > 0, v, x[0, 0]),
            grid - v,
            v[i],
            v[-1],
            v[::-2],
            V.extract(grid, 1),
            grid[i],
            grid[1, i],
            V.insert(v, i, 2.5),
            V.insert(grid, 0, v),
            V.broadcast(x[0, 0], 3),
            V.broadcast(v, (2, 4)),
            V([x[0, 0], x[0, 1]]),
            V([1, 2]),
            V.mask(i, 4),
            V.reduce(v, np.multiply),
            V.fma(v, v, 1),
            grid.sum(),
            grid.max(axis=0),
            v.mean(),
            v.argmin(),
            (v > -9).all(),
            v @ v,
            ct.Tensor(grid).T,
            ct.MemRef(v),
        )

    agrees(f, numbers(3, 8), 1)


def masked_loop(x, out):
    total = V.broadcast(x[0], 8)
    for i in range(0, len(x), 8):
        mask = V.mask(len(x) - i, 8)
        v = V.load(x, i, 8, mask=mask, fill=x[1])
        V.store(v, out, i, mask=mask)
        total = np.maximum(total, v)
    V.store(V.load(x, -4, 4)[::-1], out, 0)
    return total.max(), total.min(), total.any(), V.load(x, 1, 2).sum()


@pytest.mark.parametrize("d", [d for d in SCALARS if not d.is_complex and d.bits <= 64], ids=str)
def test_masked_loads_and_stores_of_every_dtype(agrees, numbers, d):
    def f(x, out):
        mask = V.mask(len(x) - 8, 8)
        whole, rest = V.load(x, 0, 8), V.load(x, 8, 8, mask=mask, fill=x[1])
        V.store(rest, out, 0)
        V.store(whole, out, 8, mask=mask)
        return whole.max(), rest.min(), whole.all(), V.load(x, 1, 2).sum()

    x = (
        numbers(13, dtype=d, low=1, high=3)
        if d == "float8_e8m0fnu"
        else numbers(13, dtype=d, low=0, high=2)
    )
    agrees(f, x, np.zeros_like(x), opt_level=0)


def test_masked_loops_over_any_memory(agrees, numbers):
    agrees(masked_loop, numbers(13), np.zeros(13))
    agrees(masked_loop, numbers(26)[::-2], np.zeros((13, 3), np.int32)[:, 1])
    agrees(lambda t: V.load(t, (1, 1), 2), numbers(2, 4), form="dynamic tensor")


@pytest.mark.parametrize("step", [1, 2])
def test_lanes_out_of_bounds_raise(step):
    def load(x, i, count):
        return V.load(x, i, 4, mask=V.mask(count, 4))

    def store(x, i):
        V.store(V.broadcast(1.0, 4), x, i)

    x = np.zeros(6 * step)[::step]
    for wrap in (ct.jit, lambda function: function):
        assert wrap(load)(x, 4, 2).shape == (4,)
        with pytest.raises(IndexError):
            wrap(load)(x, 4, 3)
        with pytest.raises(IndexError):
            wrap(store)(x, 3)
        with pytest.raises(IndexError):
            wrap(lambda x, i: V.load(x, 0, 4)[i])(x, 4)
    assert not x.any()


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_fma_rounds_once(name):
    x, y = np.random.default_rng(0).random((2, 8)).astype(name)
    exact = [Fraction(float(a)) * Fraction(float(b)) - Fraction(float(a * b)) for a, b in zip(x, y)]  # noqa: B905

    def f(x, y):
        a, b = V.load(x, 0, 8), V.load(y, 0, 8)
        return ct.fma(a, b, -(a * b)), ct.fma(x, y, -(x * y)), ct.fma(a[0], b[0], -(a[0] * b[0]))

    for lanes, array, first in (f(x, y), ct.jit(f)(x, y)):
        assert lanes.dtype == array.dtype == first.dtype == name
        assert lanes.tolist() == array.tolist() == exact and float(first) == exact[0] != 0
